// The crate's opening example includes this file too.

use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator};
use serde_json::{Value, json};

/// Creates a VM with this `ssh-keys` metadata, and returns its address.
pub(crate) async fn create(emulator: &Emulator, ssh_keys: &str) -> String {
    let vm = json!({
        "name": "vm",
        "machineType": format!("zones/{DEMO_ZONE}/machineTypes/e2-medium"),
        "disks": [{
            "boot": true,
            "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"},
        }],
        "networkInterfaces": [{"network": "global/networks/default"}],
        "metadata": {"items": [{"key": "ssh-keys", "value": ssh_keys}]},
    });

    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let endpoint = emulator.endpoint();
    let zone = format!("{endpoint}/compute/v1/projects/{DEMO_PROJECT}/zones/{DEMO_ZONE}");
    let operation = send(http.post(format!("{zone}/instances")).json(&vm)).await;
    let operation = operation["name"].as_str().unwrap();
    send(http.post(format!("{zone}/operations/{operation}/wait"))).await;
    let vm = send(http.get(format!("{zone}/instances/vm"))).await;

    vm["networkInterfaces"][0]["networkIP"]
        .as_str()
        .unwrap()
        .into()
}

async fn send(request: reqwest::RequestBuilder) -> Value {
    let response = request.bearer_auth("token").send().await.unwrap();
    let answer: Value = response.json().await.unwrap();
    assert!(answer.get("error").is_none(), "{answer}");
    answer
}
