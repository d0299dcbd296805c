use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::net::TcpStream;

use crate::example;

async fn first_line(source: impl AsyncRead + Unpin) -> String {
    let mut lines = BufReader::new(source).lines();
    lines.next_line().await.unwrap().unwrap()
}

#[tokio::test]
async fn each_client_of_the_local_port_reaches_the_vm() {
    let mut forward = example("iap_forward");
    let mut forward = forward.stdout(Stdio::piped()).spawn().unwrap();
    let announcement = first_line(forward.stdout.take().unwrap()).await;
    let address = announcement.strip_prefix("Listening on ").unwrap();

    for _ in 0..2 {
        let greeting = first_line(TcpStream::connect(address).await.unwrap()).await;
        assert!(greeting.starts_with("SSH-2.0-"), "{greeting}");
    }

    #[cfg(unix)]
    {
        let interrupt = format!("kill -INT {}", forward.id().unwrap());
        let mut shell = tokio::process::Command::new("sh");
        shell.args(["-c", &interrupt]).status().await.unwrap();
        assert!(forward.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn a_closed_port_is_reported_before_listening() {
    let output = example("iap_forward").args(["web", "81"]).output().await;
    let output = output.unwrap();

    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]));
    let report = String::from_utf8(output.stderr).unwrap();
    for expected in ["web:81", "code 4003", "firewall"] {
        assert!(report.contains(expected), "{report}");
    }
}
