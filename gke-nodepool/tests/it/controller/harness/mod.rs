//! Real Kubernetes beside the emulator. The tests of the `controller` example use this too.

mod account;
mod admin;
mod server;
mod site;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gcp_emulator::InjectedFault;
use serde_json::{Value, json};

pub(crate) use account::{Account, Grant, LEASE};
pub(crate) use admin::{Admin, Crd, deploy_file};
pub(crate) use site::Site;

pub(crate) const CRD: &str = "containernodepools.container.cnrm.cloud.google.com";
pub(crate) const CLUSTER: &str = "projects/demo-project/locations/us-central1-a/clusters/demo";
pub(crate) const PROJECT_ID: &str = "cnrm.cloud.google.com/project-id";
pub(crate) const INTERVAL: &str = "cnrm.cloud.google.com/reconcile-interval-in-seconds";
pub(crate) const UPDATE: &str = "container.nodePools.update";

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn shared(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("INTEROP_SHARED").unwrap()).join(path)
}

/// Looks until `look` succeeds. Its error says what it saw instead.
pub(crate) async fn eventually<T, Seen: Display>(
    what: &str,
    mut look: impl AsyncFnMut() -> Result<T, Seen>,
) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match look().await {
            Ok(found) => return found,
            Err(seen) => assert!(Instant::now() < deadline, "never true: {what}\n{seen:#}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Waits until a call has met the fault.
pub(crate) async fn struck(fault: &InjectedFault) {
    let arrived = async || (fault.strikes() > 0).then_some(()).ok_or("no call");
    eventually("the call arrives", arrived).await;
}

/// The path of the pool that [`manifest`] describes.
pub(crate) fn pool_path(name: &str) -> String {
    format!("{CLUSTER}/nodePools/{name}")
}

/// A pool of two nodes in the emulator's cluster.
pub(crate) fn manifest(name: &str) -> Value {
    json!({
        "apiVersion": "container.cnrm.cloud.google.com/v1beta1",
        "kind": "ContainerNodePool",
        "metadata": {"name": name},
        "spec": {
            "location": "us-central1-a",
            "clusterRef": {"external": "demo"},
            "nodeCount": 2,
            "nodeConfig": {"machineType": "e2-medium"},
        },
    })
}

/// A patch for an object.
pub(crate) fn machine_type(name: &str) -> Value {
    json!({"spec": {"nodeConfig": {"machineType": name}}})
}

pub(crate) fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

/// The message of the object's Ready condition.
pub(crate) fn message(object: &Value) -> &str {
    let condition = &object["status"]["conditions"][0];
    condition["message"].as_str().unwrap()
}
