use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::example;

async fn serve(emulator: &mut Command) -> (Child, Value) {
    let mut server = emulator.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let first_line = lines.next_line().await.unwrap().unwrap();
    (server, serde_json::from_str(&first_line).unwrap())
}

#[tokio::test]
async fn it_serves_the_demo_project_at_the_endpoint_on_its_first_line() {
    let arguments = ["--operation-time", "1h", "--guest", "recorder"];
    let (_server, announcement) = serve(example("emulator").args(arguments)).await;
    assert_eq!(announcement["guest"], "recorder");
    assert!(announcement["ssh_port"].as_u64().unwrap() > 0);

    let endpoint = announcement["endpoint"].as_str().unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async |path: &str| -> Value {
        let request = client.get(format!("{endpoint}/{path}")).bearer_auth("any");
        request.send().await.unwrap().json().await.unwrap()
    };
    let family = get("compute/v1/projects/debian-cloud/global/images/family/debian-12").await;
    assert_eq!(family["status"], "READY");
    let cluster = get("v1/projects/demo-project/locations/us-central1-a/clusters/demo").await;
    assert_eq!(cluster["status"], "RUNNING");

    let disks = "compute/v1/projects/demo-project/zones/us-central1-a/disks";
    let insert = client
        .post(format!("{endpoint}/{disks}"))
        .json(&json!({"name": "d"}));
    insert.bearer_auth("any").send().await.unwrap();
    assert_eq!(get(&format!("{disks}/d")).await["status"], "CREATING");
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_ends_it_cleanly() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut server, _) = serve(example("emulator").env("TMPDIR", scratch.path())).await;
    let kill = format!("kill -TERM {}", server.id().unwrap());
    Command::new("sh")
        .args(["-c", &kill])
        .status()
        .await
        .unwrap();

    assert_eq!(server.wait().await.unwrap().code(), Some(0));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_a_taken_port_with_1() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (option, value, code) in [
        ("--guest", "qemu", 2),
        ("--operation-time", "soon", 2),
        ("--port", &port, 1),
    ] {
        let output = example("emulator")
            .args([option, value])
            .output()
            .await
            .unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(String::from_utf8(output.stderr).unwrap().contains(value));
        assert!(output.stdout.is_empty());
    }
}
