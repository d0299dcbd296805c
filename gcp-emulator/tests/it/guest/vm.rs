//! Makes VMs that the test's key can log in to.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use gcp_emulator::{Emulator, Guest};
use russh::keys::{Algorithm, PrivateKey};
use serde_json::{Value, json};

use super::client::Client;
use crate::fixtures::{self, Compute, DEBIAN, IMAGES, INSTANCES, image_of_disk, with};

pub(super) const USER: &str = "tester";
pub(super) static KEY: LazyLock<PrivateKey> = LazyLock::new(new_key);

pub(super) fn new_key() -> PrivateKey {
    PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519).unwrap()
}

pub(super) fn key_line(user: &str, key: &PrivateKey) -> String {
    format!("{user}:{}", key.public_key().to_openssh().unwrap())
}

/// Asks again and again until there is an answer.
pub(super) async fn eventually<T>(mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let patiently = async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    let answer = tokio::time::timeout(Duration::from_secs(60), patiently).await;
    answer.expect("it never happened")
}

pub(super) async fn compute(guest: Guest) -> Arc<Compute> {
    let emulator = Emulator::builder().guest(guest).start().await.unwrap();
    Arc::new(Compute::on(emulator))
}

/// The test's key comes first, unless `metadata` has its own `ssh-keys`.
fn items(metadata: &[(&str, &str)]) -> Vec<Value> {
    let keys = key_line(USER, &KEY);
    let mut all = std::collections::BTreeMap::from([("ssh-keys", keys.as_str())]);
    all.extend(metadata.iter().copied());
    let item = |(key, value)| json!({"key": key, "value": value});
    all.into_iter().map(item).collect()
}

pub(super) struct Vm {
    compute: Arc<Compute>,
    name: String,
    pub(super) address: SocketAddr,
}

impl Vm {
    /// A VM named `vm`, on an emulator of its own.
    pub(super) async fn start(guest: Guest, metadata: &[(&str, &str)]) -> Self {
        Self::insert(compute(guest).await, "vm", DEBIAN, metadata).await
    }

    pub(super) async fn insert(
        compute: Arc<Compute>,
        name: &str,
        image: &str,
        metadata: &[(&str, &str)],
    ) -> Self {
        let body = with(fixtures::vm(name), "metadata.items", items(metadata));
        let body = with(body, "disks.0.initializeParams.sourceImage", image);
        compute.change(INSTANCES, body).await;
        let instance = compute.read(INSTANCES, name).await;
        let ip = instance["networkInterfaces"][0]["networkIP"].as_str();
        Self {
            address: SocketAddr::new(ip.unwrap().parse().unwrap(), compute.emulator.ssh_port()),
            name: name.to_owned(),
            compute,
        }
    }

    pub(super) fn emulator(&self) -> &Emulator {
        &self.compute.emulator
    }

    fn path(&self, rest: &str) -> String {
        format!("{INSTANCES}/{}{rest}", self.name)
    }

    pub(super) async fn get(&self, rest: &str) -> Value {
        self.compute.get(&self.path(rest)).await.ok()
    }

    /// Calls a method such as `stop`, and waits for its operation.
    pub(super) async fn call(&self, method: &str, body: Value) {
        self.compute
            .change(&self.path(&format!("/{method}")), body)
            .await;
    }

    pub(super) async fn delete(&self) {
        self.compute.remove(&self.path("")).await;
    }

    pub(super) async fn set_metadata(&self, metadata: &[(&str, &str)]) {
        let fingerprint = &self.get("").await["metadata"]["fingerprint"];
        let body = json!({"fingerprint": fingerprint, "items": items(metadata)});
        self.call("setMetadata", body).await;
    }

    /// Stops this VM, makes an image of its disk, and starts a VM from the image.
    pub(super) async fn successor(&self, name: &str, metadata: &[(&str, &str)]) -> Self {
        self.call("stop", json!({})).await;
        self.compute
            .change(IMAGES, image_of_disk(name, &self.name))
            .await;
        let image = format!("global/images/{name}");
        Self::insert(Arc::clone(&self.compute), name, &image, metadata).await
    }

    /// The serial console, as soon as it shows `text`.
    pub(super) async fn console_with(&self, text: &str) -> String {
        eventually(async || {
            let output = self.get("/serialPort").await;
            let console = output["contents"].as_str()?;
            console.contains(text).then(|| console.to_owned())
        })
        .await
    }

    /// Each published host key, as `ALGORITHM BLOB`.
    pub(super) async fn published_host_keys(&self) -> Vec<String> {
        let path = self.path("/getGuestAttributes?queryPath=hostkeys/");
        let answer = self.compute.get(&path).await.json;
        let items = answer["queryValue"]["items"]
            .as_array()
            .into_iter()
            .flatten();
        let line = |item: &Value| {
            Some(format!(
                "{} {}",
                item["key"].as_str()?,
                item["value"].as_str()?
            ))
        };
        items.filter_map(line).collect()
    }

    pub(super) async fn admits(&self, user: &str, key: &PrivateKey) -> bool {
        let mut client = Client::connect(self.address).await.unwrap();
        client.log_in(user, key).await.unwrap()
    }

    /// Logs in as soon as the guest allows it.
    pub(super) async fn log_in(&self) -> Client {
        eventually(async || {
            let mut client = Client::connect(self.address).await.ok()?;
            client.log_in(USER, &KEY).await.ok()?.then_some(client)
        })
        .await
    }
}
