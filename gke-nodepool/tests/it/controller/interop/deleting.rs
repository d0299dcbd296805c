//! What `kubectl delete` does to the pool.

use gcp_emulator::Fault;
use serde_json::{Value, json};

use super::{DELETION_POLICY, Running, under_each_crd};
use crate::controller::harness::{Crd, Site, annotated, manifest, message, pool_path};

const DELETE: &str = "container.nodePools.delete";

/// A pool and its object, as Config Connector leaves them.
pub(super) async fn inherit(site: &Site, name: &str, policy: &str) {
    let pool = json!({"initialNodeCount": 2});
    site.emulator.put_node_pool(&pool_path(name), pool).unwrap();
    let mut object = annotated(manifest(name), DELETION_POLICY, policy);
    object["metadata"]["finalizers"] = json!([
        "cnrm.cloud.google.com/finalizer",
        "cnrm.cloud.google.com/deletion-defender",
    ]);
    site.apply(&object).await;
    let status = json!({
        "observedGeneration": 1,
        "instanceGroupUrls": site.pool(name).unwrap()["instanceGroupUrls"],
        "conditions": [{
            "type": "Ready",
            "status": "True",
            "reason": "UpToDate",
            "message": "The resource is up to date",
            "lastTransitionTime": "2026-01-02T03:04:05Z",
        }],
    });
    site.patch_status(name, status).await;
}

fn finalizers(object: &Value) -> usize {
    let finalizers = object["metadata"]["finalizers"].as_array();
    finalizers.map_or(0, Vec::len)
}

under_each_crd!(the_object_stays_until_its_pool_is_gone);
async fn the_object_stays_until_its_pool_is_gone(crd: Crd) {
    let site = Site::with(crd, "delete").await;
    let controller = Running::at(&site).await;
    assert_eq!(finalizers(&site.add_pool("web").await), 1);
    let refusal = Fault::refuse(DELETE, 403, "forbidden").always();
    let refusal = site.emulator.inject(refusal).unwrap();

    site.start_deleting("web").await;
    site.reason("web", "DeleteFailed").await;
    let deletion = site.emulator.inject(Fault::stall_operation(DELETE));
    refusal.lift();
    site.reason("web", "Deleting").await;
    assert!(site.pool("web").is_some());

    deletion.unwrap().lift();
    site.gone("web").await;
    assert_eq!(site.pool("web"), None);
    controller.stop().await;
}

under_each_crd!(an_abandoned_pool_stays_and_others_finalizers_too);
async fn an_abandoned_pool_stays_and_others_finalizers_too(crd: Crd) {
    let site = Site::with(crd, "abandon").await;
    let controller = Running::at(&site).await;
    let mut object = manifest("web");
    object["metadata"]["finalizers"] = json!(["example.com/backup"]);
    site.apply(&object).await;
    site.ready("web").await;

    site.annotate("web", DELETION_POLICY, "abandon").await;
    site.start_deleting("web").await;
    let left = site.when("web", "is let go", |o| finalizers(o) == 1).await;

    assert_eq!(left["metadata"]["finalizers"][0], "example.com/backup");
    controller.stop().await;
    assert_eq!(site.cloud_writes(), ["create"]);
}

under_each_crd!(config_connectors_finalizers_hold_up_neither_delete_nor_abandon);
async fn config_connectors_finalizers_hold_up_neither_delete_nor_abandon(crd: Crd) {
    let site = Site::with(crd, "inherited").await;
    for (name, policy) in [
        ("deleted", "delete"),
        ("abandoned", "abandon"),
        ("deleted-early", "delete"),
        ("abandoned-early", "abandon"),
    ] {
        inherit(&site, name, policy).await;
    }
    // Between the two controllers, when ours can no longer add its own finalizer.
    site.start_deleting("deleted-early").await;
    site.start_deleting("abandoned-early").await;

    let controller = Running::at(&site).await;
    for name in ["deleted", "abandoned"] {
        let is_taken_over = |o: &Value| o["status"]["observedState"].is_object();
        site.when(name, "is taken over", is_taken_over).await;
        site.ready(name).await;
        site.delete(name).await;
        site.gone(&format!("{name}-early")).await;
    }

    let exists = |name| site.pool(name).is_some();
    assert_eq!(["deleted", "deleted-early"].map(exists), [false; 2]);
    assert_eq!(["abandoned", "abandoned-early"].map(exists), [true; 2]);
    assert_eq!(site.cloud_writes(), ["delete", "delete"]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn an_invalid_object_says_why_and_can_be_deleted() {
    let site = Site::new("invalid").await;
    let controller = Running::at(&site).await;
    site.add_pool("spoilt").await;
    let spoil = json!({"spec": {"nodeCount": -1}});
    site.patch("spoilt", spoil).await;
    let mut stillborn = manifest("stillborn");
    stillborn["spec"]["nodeCount"] = (-1).into();
    site.apply(&stillborn).await;

    for name in ["spoilt", "stillborn"] {
        let failed = site.reason(name, "UpdateFailed").await;
        assert!(message(&failed).contains("spec.nodeCount"), "{failed:#}");
        site.delete(name).await;
    }
    assert_eq!(site.cloud_writes(), ["create", "delete"]);
    controller.stop().await;
}
