//! The annotations that say how far the controller may go.

use serde_json::{Value, json};

use super::{ALLOW, Running};
use crate::controller::harness::{
    INTERVAL, Site, annotated, machine_type, manifest, message, pool_path,
};

fn put_other_machines(site: &Site) {
    let pool = json!({"initialNodeCount": 2, "config": {"machineType": "e2-small"}});
    let put = site.emulator.put_node_pool(&pool_path("web"), pool);
    put.unwrap();
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn keep_nodes_holds_a_rollout_back() {
    let site = Site::new("keep-nodes").await;
    let controller = Running::at(&site).await;
    let careful = annotated(manifest("web"), ALLOW, "keep-nodes");
    site.apply(&careful).await;
    site.ready("web").await;

    site.patch("web", machine_type("e2-standard-4")).await;
    let refused = site.reason("web", "UpdateFailed").await;
    assert!(message(&refused).contains("machineType"), "{refused:#}");
    assert_eq!(site.cloud_writes(), ["create"]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn adoption_disturbs_no_node_without_consent_even_after_a_restart() {
    let site = Site::new("adopt").await;
    put_other_machines(&site);
    let first = Running::at(&site).await;
    site.apply(&annotated(manifest("web"), INTERVAL, "1")).await;
    let held = site.reason("web", "UpdateFailed").await;
    assert!(message(&held).contains("machineType"), "{held:#}");
    first.stop().await;

    let second = Running::named(&site, "second").await;
    site.looks(2).await;
    assert!(site.cloud_writes().is_empty());

    let consent = "gke-nodepool/disrupt-on-adoption";
    site.annotate("web", consent, "true").await;
    site.ready("web").await;
    assert_eq!(site.cloud_writes(), ["update"]);
    second.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn an_observer_reports_drift_and_neither_changes_nor_deletes() {
    let site = Site::new("observe").await;
    put_other_machines(&site);
    let controller = Running::at(&site).await;
    let observed = annotated(manifest("web"), "gke-nodepool/observe-only", "true");
    site.apply(&observed).await;

    let has_status = |o: &Value| o["status"]["conditions"][0]["status"] == "False";
    let drifted = site.when("web", "is not ready", has_status).await;
    assert!(message(&drifted).contains("machineType"), "{drifted:#}");
    site.delete("web").await;
    assert!(site.cloud_writes().is_empty());
    controller.stop().await;
}
