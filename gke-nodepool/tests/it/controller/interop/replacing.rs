//! Changes that need a new pool.

use gcp_emulator::ResourceKind;
use serde_json::{Value, json};

use super::{ALLOW, DELETION_POLICY, Running, under_each_crd};
use crate::controller::harness::{
    CLUSTER, Crd, Site, annotated, eventually, manifest, message, pool_path,
};

fn spot() -> Value {
    json!({"spec": {"nodeConfig": {"spot": true}}})
}

fn pool_names(site: &Site) -> Vec<String> {
    let resources = site.emulator.resources();
    let pools = resources
        .iter()
        .filter(|r| r.kind() == ResourceKind::NodePool);
    pools.map(|pool| pool.name().to_owned()).collect()
}

/// Goes as far as a successor whose nodes do not come up.
async fn begin_replacing(site: &Site, object: Value) {
    site.apply(&annotated(object, ALLOW, "replace-pool")).await;
    site.ready("web").await;
    site.emulator.hold_new_nodes();
    site.patch("web", spot()).await;
    eventually("the successor exists", async || {
        let count = pool_names(site).len();
        (count == 2).then_some(()).ok_or(count)
    })
    .await;
    site.reason("web", "Updating").await;
}

under_each_crd!(a_pool_is_replaced_only_by_annotation);
async fn a_pool_is_replaced_only_by_annotation(crd: Crd) {
    let site = Site::with(crd, "replace").await;
    let controller = Running::at(&site).await;
    site.add_pool("web").await;

    site.patch("web", spot()).await;
    let refused = site.reason("web", "UpdateFailed").await;
    assert!(message(&refused).contains("spot"), "{refused:#}");
    assert_eq!(site.cloud_writes(), ["create"]);

    site.emulator.take_fewest_running_nodes(CLUSTER).unwrap();
    site.annotate("web", ALLOW, "replace-pool").await;
    let status = site.ready("web").await["status"].take();
    let pool = site.pool("web").unwrap();
    assert_eq!(pool["config"]["spot"], true);
    assert_eq!(status["instanceGroupUrls"], pool["instanceGroupUrls"]);
    assert_eq!(pool_names(&site), ["web"]);
    let fewest = site.emulator.take_fewest_running_nodes(CLUSTER).unwrap();
    assert_eq!(fewest["us-central1-a"], 2);

    // The new pool is known for the object's own.
    site.delete("web").await;
    assert_eq!(pool_names(&site), [""; 0]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn deleting_first_is_a_second_annotation() {
    let site = Site::new("delete-first").await;
    let controller = Running::at(&site).await;
    let object = annotated(manifest("web"), "gke-nodepool/replacement", "delete-first");
    site.apply(&object).await;
    site.ready("web").await;
    site.patch("web", spot()).await;
    site.reason("web", "UpdateFailed").await;
    assert_eq!(site.cloud_writes(), ["create"]);

    site.emulator.take_fewest_running_nodes(CLUSTER).unwrap();
    site.annotate("web", ALLOW, "replace-pool").await;
    site.ready("web").await;
    let fewest = site.emulator.take_fewest_running_nodes(CLUSTER).unwrap();
    assert_eq!(fewest.values().sum::<u64>(), 0);
    let running = site.emulator.running_nodes(&pool_path("web")).unwrap();
    assert_eq!(running["us-central1-a"], 2);
    assert_eq!(site.pool("web").unwrap()["config"]["spot"], true);
    assert_eq!(pool_names(&site), ["web"]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn the_next_leader_finishes_the_replacement_of_a_pool_with_a_prefix() {
    let site = Site::new("prefix").await;
    let first = Running::at(&site).await;
    let mut object = manifest("web");
    object["spec"]["namePrefix"] = "web-".into();
    begin_replacing(&site, object).await;
    first.stop().await;

    let second = Running::named(&site, "second").await;
    site.looks(2).await;
    assert_eq!(site.cloud_writes(), ["create", "create"]);
    site.emulator.release_nodes();
    let status = site.ready("web").await["status"].take();

    let [name]: [String; 1] = pool_names(&site).try_into().unwrap();
    assert_eq!(site.pool(&name).unwrap()["config"]["spot"], true);
    assert_eq!(status["externalRef"], pool_path(&name));
    assert_eq!(
        site.cloud_writes()
            .iter()
            .filter(|w| *w == "create")
            .count(),
        2
    );
    site.delete("web").await;
    assert_eq!(pool_names(&site), [""; 0]);
    second.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn an_object_deleted_half_way_takes_both_pools_or_neither() {
    for (policy, pools_left) in [("delete", 0), ("abandon", 2)] {
        let site = Site::new(&format!("half-way-{policy}")).await;
        let controller = Running::at(&site).await;
        begin_replacing(&site, annotated(manifest("web"), DELETION_POLICY, policy)).await;
        site.delete("web").await;
        controller.stop().await;
        assert_eq!(pool_names(&site).len(), pools_left, "{policy}");
    }
}
