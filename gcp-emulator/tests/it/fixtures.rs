//! An emulator with a client for its Compute API, and valid request bodies to vary.

use std::ops::Deref;

use gcp_emulator::{Emulator, Guest, ResourceKind};
use serde_json::{Value, json};

use crate::api::{Answer, Api};

pub(crate) const ZONE: &str = "demo-project/zones/us-central1-a";
pub(crate) const INSTANCES: &str = "demo-project/zones/us-central1-a/instances";
pub(crate) const DISKS: &str = "demo-project/zones/us-central1-a/disks";
pub(crate) const REGION: &str = "demo-project/regions/us-central1";
pub(crate) const REGION_DISKS: &str = "demo-project/regions/us-central1/disks";
pub(crate) const IMAGES: &str = "demo-project/global/images";
pub(crate) const DEBIAN: &str = "projects/debian-cloud/global/images/family/debian-12";

/// Its paths are relative to `/compute/v1/projects/`.
pub(crate) struct Compute {
    pub(crate) emulator: Emulator,
    api: Api,
}

impl Deref for Compute {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Compute {
    pub(crate) async fn start() -> Self {
        Self::on(
            Emulator::builder()
                .guest(Guest::Recorder)
                .start()
                .await
                .unwrap(),
        )
    }

    pub(crate) fn on(emulator: Emulator) -> Self {
        let api = Api::new(&emulator, "/compute/v1/projects/");
        Self { emulator, api }
    }

    /// The operation once it has ended, well or not.
    pub(crate) async fn wait(&self, operation: &Value) -> Value {
        let ended = self
            .post(&format!("{}/wait", relative(operation)), json!({}))
            .await
            .ok();
        assert_eq!(ended["status"], "DONE");
        ended
    }

    /// Waits for the operation in `answer`, which must succeed.
    pub(crate) async fn done(&self, answer: Answer) -> Value {
        let ended = self.wait(&answer.ok()).await;
        assert_eq!(ended["error"], Value::Null);
        ended
    }

    /// Posts a change and waits for it to succeed.
    pub(crate) async fn change(&self, path: &str, body: Value) -> Value {
        self.done(self.post(path, body).await).await
    }

    pub(crate) async fn remove(&self, path: &str) {
        self.done(self.delete(path).await).await;
    }

    pub(crate) async fn read(&self, collection: &str, name: &str) -> Value {
        self.get(&format!("{collection}/{name}")).await.ok()
    }

    /// Makes GKE create an instance group of this size.
    pub(crate) fn add_node_pool(&self, nodes: u64) {
        let pool = "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/p";
        self.emulator
            .put_node_pool(pool, json!({"initialNodeCount": nodes}))
            .unwrap();
    }

    pub(crate) fn names(&self, kind: ResourceKind) -> Vec<String> {
        let resources = self
            .emulator
            .resources()
            .into_iter()
            .filter(|resource| resource.kind() == kind);
        resources
            .map(|resource| resource.name().to_owned())
            .collect()
    }
}

/// A resource's path for [`Compute`].
pub(crate) fn relative(resource: &Value) -> &str {
    resource["selfLink"]
        .as_str()
        .unwrap()
        .split_once("/projects/")
        .unwrap()
        .1
}

/// A Debian VM with an external address, whose boot disk has its name and goes with it.
pub(crate) fn vm(name: &str) -> Value {
    json!({
        "name": name,
        "machineType": "zones/us-central1-a/machineTypes/e2-medium",
        "disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": DEBIAN}}],
        "networkInterfaces": [{"accessConfigs": [{}]}],
    })
}

/// `body` with `value` at a dotted path, such as `disks.0.boot`.
pub(crate) fn with(mut body: Value, path: &str, value: impl Into<Value>) -> Value {
    let place = path
        .split('.')
        .fold(&mut body, |parent, step| match step.parse::<usize>() {
            Ok(index) => &mut parent[index],
            Err(_) => &mut parent[step],
        });
    *place = value.into();
    body
}

pub(crate) fn image_of_disk(name: &str, disk: &str) -> Value {
    json!({"name": name, "sourceDisk": format!("projects/{DISKS}/{disk}")})
}

pub(crate) fn on_machine(vm: Value, machine: &str) -> Value {
    with(
        vm,
        "machineType",
        format!("zones/us-central1-a/machineTypes/{machine}"),
    )
}

pub(crate) fn with_disk(mut vm: Value, attachment: Value) -> Value {
    vm["disks"].as_array_mut().unwrap().push(attachment);
    vm
}

/// A disk for [`REGION_DISKS`], in the zones with these letters.
pub(crate) fn regional_disk(name: &str, letters: [&str; 2]) -> Value {
    json!({
        "name": name,
        "sizeGb": 10,
        "type": "regions/us-central1/diskTypes/pd-balanced",
        "replicaZones": letters.map(|letter| format!("zones/us-central1-{letter}")),
    })
}
