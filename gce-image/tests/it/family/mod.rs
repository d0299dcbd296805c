mod copies;
mod plans;
mod shares;

use gcp_emulator::Emulator;
use gcp_types::Service;
use gcp_types::internal::send_json;
use serde_json::{Value, json};
use wiremock::http::Method;

const IMAGES: &str = "projects/demo-project/global/images";

/// An emulator whose family `web` holds `web-1` to `web-{count}`, the last being the newest.
async fn family_of(count: usize) -> Emulator {
    let emulator = crate::support::recorder().await;
    for number in 1..=count {
        let image = json!({"name": format!("web-{number}"), "family": "web"});
        emulator.add_image("demo-project", image).unwrap();
    }
    emulator
}

/// A call about an image by another of the project's users: a POST if it has a body.
async fn call(emulator: &Emulator, rest: &str, body: Option<Value>) -> Value {
    let method = if body.is_some() {
        Method::POST
    } else {
        Method::GET
    };
    let (cloud, path) = (emulator.cloud(), format!("/compute/v1/{IMAGES}/{rest}"));
    send_json(&cloud, Service::Compute, method, &path, body.as_ref())
        .await
        .unwrap()
}

fn count(emulator: &Emulator, method: &str) -> usize {
    let requests = emulator.requests();
    requests
        .iter()
        .filter(|request| request.method() == method)
        .count()
}
