use std::process::Stdio;

use gcp_emulator::{Emulator, Fault, Guest, ResourceKind};
use reqwest::{Client, Method, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::example;

struct Service {
    process: Child,
    client: Client,
    url: String,
    token: String,
}

impl Service {
    async fn start(arguments: &[&str]) -> Self {
        let mut command = example("platform_service");
        command.args(arguments).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = lines.next_line().await.unwrap().unwrap();
        let announcement: Value = serde_json::from_str(&line).unwrap();
        Self {
            process,
            client: Client::builder().no_proxy().build().unwrap(),
            url: announcement["url"].as_str().unwrap().to_owned(),
            token: announcement["token"].as_str().unwrap().to_owned(),
        }
    }

    async fn send(&self, method: Method, path: &str, body: Value) -> Response {
        let request = self.client.request(method, format!("{}{path}", self.url));
        let request = request.bearer_auth(&self.token).json(&body);
        request.send().await.unwrap()
    }

    async fn get(&self, path: &str) -> Response {
        self.send(Method::GET, path, json!({})).await
    }

    async fn status(&self, method: Method, path: &str, body: Value) -> u16 {
        self.send(method, path, body).await.status().as_u16()
    }

    async fn listen(&self) -> Listener {
        Listener(self.get("/events").await, Vec::new())
    }
}

struct Listener(Response, Vec<u8>);

impl Listener {
    /// `None` if the stream ends first.
    async fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        loop {
            let Some(end) = self.1.iter().position(|byte| *byte == b'\n') else {
                self.1.extend(self.0.chunk().await.unwrap()?);
                continue;
            };
            let line: Vec<u8> = self.1.drain(..=end).collect();
            let data = line.strip_prefix(b"data:");
            let event = data.map(|data| serde_json::from_slice(data).unwrap());
            if let Some(event) = event.filter(&is_wanted) {
                return Some(event);
            }
        }
    }

    async fn results(&mut self) -> Value {
        let event = self.until(|event| event["results"].is_array()).await;
        event.unwrap()["results"].clone()
    }
}

fn one_build(from: Value) -> Value {
    json!({"builds": [{"name": "web", "from": from, "commands": ["true"]}]})
}

#[tokio::test]
async fn it_builds_an_image_on_another_and_runs_no_command_on_this_machine() {
    let service = Service::start(&[]).await;
    let mut events = service.listen().await;
    let folder = tempfile::tempdir().unwrap();
    let (secret, mark) = (folder.path().join("secret"), folder.path().join("mark"));
    std::fs::write(&secret, "of the host").unwrap();
    let commands = [
        format!("cat {}", secret.display()),
        format!("touch {}", mark.display()),
    ];
    let request = json!({"builds": [
        {"name": "web", "from": {"build": "base"}, "commands": commands},
        {"name": "base", "from": {"family": "debian-12"}, "commands": commands},
    ]});

    assert_eq!(service.status(Method::POST, "/builds", request).await, 202);
    let last = events.until(|event| {
        assert!(!event.to_string().contains("of the host"));
        event["results"].is_array()
    });
    let last = last.await.unwrap();

    assert_eq!(last["results"][0]["image"]["family"], "web", "{last}");
    assert_eq!(last["results"][1]["image"]["family"], "base");
    let shown: Value = service.get("/builds/1").await.json().await.unwrap();
    assert_eq!(shown, last);
    assert!(!mark.exists());
}

#[tokio::test]
async fn it_makes_and_retires_a_pool() {
    let service = Service::start(&[]).await;
    let mut events = service.listen().await;
    let pool = json!({"machine_type": "e2-medium", "node_count": 2});

    assert_eq!(service.status(Method::PUT, "/pools/web", pool).await, 202);
    events.until(|event| event["ready"] == true).await.unwrap();
    let shown: Value = service.get("/pools/web").await.json().await.unwrap();
    assert_eq!(shown["status"]["condition"]["reason"], "UpToDate");

    let retire = service.status(Method::DELETE, "/pools/web", json!({}));
    assert_eq!(retire.await, 202);
    events.until(|it| it["retired"] == true).await.unwrap();
    assert_eq!(service.get("/pools/web").await.status(), 404);
}

#[tokio::test]
async fn bad_requests_are_refused() {
    let service = Service::start(&[]).await;
    let mut with_script = one_build(json!({"family": "debian-12"}));
    with_script["builds"][0]["script"] = "setup.sh".into();
    let pool = json!({"machine_type": "e2-medium", "node_count": 1});

    for (method, path, body, status) in [
        (Method::POST, "/builds", with_script, 422),
        (
            Method::POST,
            "/builds",
            one_build(json!({"build": "web"})),
            400,
        ),
        (
            Method::POST,
            "/builds",
            one_build(json!({"family": "../x"})),
            400,
        ),
        (Method::DELETE, "/builds/7", json!({}), 404),
        (Method::PUT, "/pools/No_Name", pool, 400),
        (Method::DELETE, "/pools/none", json!({}), 404),
    ] {
        assert_eq!(service.status(method, path, body).await, status, "{path}");
    }
    let without_token = service.client.get(format!("{}/events", service.url));
    assert_eq!(without_token.send().await.unwrap().status(), 401);
}

#[cfg(unix)]
#[tokio::test]
async fn a_cancel_and_a_shutdown_each_delete_the_vm() {
    let emulator = Emulator::builder().guest(Guest::Recorder);
    let emulator = emulator.start().await.unwrap();
    let arguments = ["--endpoint", emulator.endpoint(), "--access-token", "t"];
    let mut service = Service::start(&arguments).await;
    let mut events = service.listen().await;

    for is_shutdown in [false, true] {
        // The VM is not ready until the build is cancelled, so nothing dials it.
        let creating = Fault::stall_operation("compute.instances.insert");
        let creating = emulator.inject(creating).unwrap();
        let request = one_build(json!({"family": "debian-12"}));
        assert_eq!(service.status(Method::POST, "/builds", request).await, 202);
        creating.struck().await;

        if is_shutdown {
            let kill = format!("kill -TERM {}", service.process.id().unwrap());
            let mut shell = tokio::process::Command::new("sh");
            shell.args(["-c", &kill]).status().await.unwrap();
        } else {
            let cancel = service.status(Method::DELETE, "/builds/1", json!({}));
            assert_eq!(cancel.await, 202);
        }
        let is_settling = |event: &Value| event["event"]["event"]["event"] == "settling";
        events.until(is_settling).await.unwrap();
        if is_shutdown {
            let late = one_build(json!({"family": "debian-12"}));
            assert_eq!(service.status(Method::POST, "/builds", late).await, 503);
        }
        creating.lift();

        assert_eq!(events.results().await[0]["kind"], "cancelled");
        let remains = emulator.resources();
        assert!(remains.iter().all(|it| it.kind() == ResourceKind::Cluster));
    }

    assert_eq!(events.until(|_| true).await, None);
    assert_eq!(service.process.wait().await.unwrap().code(), Some(0));
    let requests = emulator.requests();
    let insert = requests
        .iter()
        .find(|it| it.method() == "compute.instances.insert");
    assert!(insert.unwrap().body()["serviceAccounts"].is_null());
}
