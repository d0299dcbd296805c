//! Slips and second thoughts that must cost no pool.

use gcp_emulator::Fault;
use serde_json::json;

use super::deleting::inherit;
use super::{DELETION_POLICY, Running};
use crate::controller::harness::{CLUSTER, PROJECT_ID, Site, manifest, message, pool_path, struck};

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_misspelt_abandon_costs_no_pool() {
    let site = Site::new("misspelt").await;
    let controller = Running::at(&site).await;
    let misspelt_key = "cnrm.cloud.google.com/deletion-polcy";
    for (name, key, value) in [
        ("value", DELETION_POLICY, "abandn"),
        ("key", misspelt_key, "abandon"),
    ] {
        site.add_pool(name).await;
        site.annotate(name, key, value).await;
        site.start_deleting(name).await;
        let held = site.reason(name, "DeleteFailed").await;
        assert!(message(&held).contains(key), "{held:#}");

        let mended = json!({misspelt_key: null, DELETION_POLICY: "abandon"});
        let patch = json!({"metadata": {"annotations": mended}});
        site.patch(name, patch).await;
        site.gone(name).await;
    }
    assert_eq!(site.cloud_writes(), ["create", "create"]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn an_object_that_is_pointed_at_another_pool_leaves_that_one_alone() {
    let site = Site::new("repointed").await;
    site.emulator.add_project("other-project").unwrap();
    let other = json!({"initialNodeCount": 7});
    let put = site.emulator.put_node_pool(&pool_path("other"), other);
    put.unwrap();
    let controller = Running::at(&site).await;
    site.add_pool("web").await;

    site.annotate("web", PROJECT_ID, "other-project").await;
    site.reason("web", "UpdateFailed").await;
    let renamed = json!({
        "metadata": {"annotations": {PROJECT_ID: null}},
        "spec": {"resourceID": "other"},
    });
    site.patch("web", renamed).await;
    let refused = site.reason("web", "UpdateFailed").await;
    assert!(message(&refused).contains("nodePools/web"), "{refused:#}");

    site.start_deleting("web").await;
    site.reason("web", "DeleteFailed").await;
    assert_eq!(site.cloud_writes(), ["create"]);
    let restored = json!({"spec": {"resourceID": null}});
    site.patch("web", restored).await;
    site.gone("web").await;
    assert_eq!(site.pool("web"), None);
    assert!(site.pool("other").is_some());
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn an_object_without_a_claim_deletes_only_the_pool_in_its_status() {
    let site = Site::new("unclaimed").await;
    let namesake = CLUSTER.replace("clusters/demo", "clusters/main");
    site.emulator.put_cluster(&namesake, json!({})).unwrap();
    for pool in [pool_path("other"), format!("{namesake}/nodePools/orphan")] {
        let put = site
            .emulator
            .put_node_pool(&pool, json!({"initialNodeCount": 7}));
        put.unwrap();
    }
    let edits = [
        ("renamed", json!({"resourceID": "other"})),
        // The ContainerCluster `main`, whose resourceID was `demo`, has been deleted first.
        (
            "orphan",
            json!({"clusterRef": {"external": null, "name": "main"}}),
        ),
    ];
    for (name, spec) in &edits {
        inherit(&site, name, "delete").await;
        site.patch(name, json!({"spec": spec})).await;
        site.start_deleting(name).await;
    }
    // As `kubectl get -o yaml` in another cluster gives it. No controller here has seen it.
    let mut copy = manifest("other");
    copy["metadata"]["finalizers"] = json!(["gke-nodepool/finalizer"]);
    site.apply(&copy).await;
    site.start_deleting("other").await;

    let controller = Running::at(&site).await;
    site.reason("renamed", "DeleteFailed").await;
    for name in ["orphan", "other"] {
        site.gone(name).await;
        site.event(name, "Abandoned").await;
    }
    controller.stop().await;
    assert_eq!(site.cloud_writes(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn an_abandon_that_comes_in_the_middle_of_a_pass_still_counts() {
    let site = Site::new("last-moment").await;
    let controller = Running::at(&site).await;
    site.add_pool("web").await;
    let last_look = Fault::stall("container.nodePools.get");
    let last_look = site.emulator.inject(last_look).unwrap();

    site.start_deleting("web").await;
    struck(&last_look).await;
    site.annotate("web", DELETION_POLICY, "abandon").await;
    last_look.lift();
    site.gone("web").await;
    controller.stop().await;
    assert_eq!(site.cloud_writes(), ["create"]);
}
