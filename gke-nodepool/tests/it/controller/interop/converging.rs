//! From `kubectl apply` to Ready, and staying there.

use gcp_emulator::Fault;
use serde_json::json;

use super::{Running, under_each_crd};
use crate::controller::harness::{
    CRD, Crd, INTERVAL, Site, UPDATE, annotated, eventually, machine_type, manifest, message,
    pool_path, shared,
};

/// The sample as Config Connector's reference page prints it: a pool, and its cluster.
fn basic_sample() -> String {
    let page = std::fs::read_to_string(shared("spec/config-connector-nodepool.txt")).unwrap();
    let (_, rest) = page.split_once("\nBasic Node Pool\n").unwrap();
    let (sample, _) = rest.split_once("\nSole Tenant Node Pool\n").unwrap();
    sample.to_owned()
}

under_each_crd!(the_basic_sample_becomes_ready);
async fn the_basic_sample_becomes_ready(crd: Crd) {
    let name = "containernodepool-sample-basic";
    let cluster = "projects/demo-project/locations/us-east1-c/clusters/containernodepool-dep-basic";
    let site = Site::with(crd, "sample").await;
    site.emulator.put_cluster(cluster, json!({})).unwrap();
    let controller = Running::at(&site).await;

    let apply = ["apply", "--namespace=sample", "-f", "-"];
    let applied = site.admin.try_kubectl(&apply, &basic_sample()).await;
    match crd {
        Crd::ConfigConnectors => drop(applied.unwrap()),
        // kubectl applies the pool, and complains of the cluster, whose kind this server lacks.
        Crd::Generated => assert!(applied.unwrap_err().contains("\"ContainerCluster\"")),
    }
    let wait = ["wait", "--for=condition=Ready", "--timeout=60s", CRD, name];
    site.kubectl(&wait, "").await;

    let path = format!("{cluster}/nodePools/{name}");
    let pool = site.emulator.node_pool(&path).unwrap();
    assert_eq!(pool["config"]["machineType"], "n1-standard-1");
    assert_eq!(pool["config"]["tags"], json!(["tagone", "tagtwo"]));
    assert_eq!(pool["autoscaling"]["maxNodeCount"], 3);
    assert_eq!(site.cloud_writes(), ["create"]);

    let object = site.ready(name).await;
    let status = &object["status"];
    assert_eq!(object["metadata"]["generation"], 1, "the spec is untouched");
    assert_eq!(status["observedState"]["version"], pool["version"]);
    assert_eq!(status["instanceGroupUrls"], pool["instanceGroupUrls"]);
    let group = status["managedInstanceGroupUrls"][0].as_str().unwrap();
    assert!(group.contains("/us-east1-c/instanceGroups/"), "{group}");
    assert!(status["operation"].is_null(), "{status}");

    let table = site.kubectl(&["get", "gcpcontainernodepools"], "").await;
    assert!(table.contains("UpToDate"), "{table}");
    assert_eq!(site.event(name, "UpToDate").await["type"], "Normal");
    let description = site.kubectl(&["describe", CRD, name], "").await;
    let (_, events) = description.split_once("\nEvents:").unwrap();
    assert!(events.contains("UpToDate"), "{description}");
    controller.stop().await;
}

under_each_crd!(an_edit_is_one_rollout_and_shows_while_it_runs);
async fn an_edit_is_one_rollout_and_shows_while_it_runs(crd: Crd) {
    let site = Site::with(crd, "edit").await;
    let controller = Running::at(&site).await;
    site.add_pool("web").await;

    let rollout = site.emulator.inject(Fault::stall_operation(UPDATE));
    let mut edited = manifest("web");
    edited["spec"]["nodeConfig"]["machineType"] = "e2-standard-4".into();
    site.apply(&edited).await;
    let updating = site.reason("web", "Updating").await;
    assert_eq!(updating["status"]["observedGeneration"], 2);
    assert!(updating["status"]["operation"].is_string(), "{updating:#}");

    rollout.unwrap().lift();
    let done = site.ready("web").await;
    assert!(done["status"]["operation"].is_null(), "{done:#}");
    let config = &site.pool("web").unwrap()["config"];
    assert_eq!(config["machineType"], "e2-standard-4");
    assert_eq!(site.cloud_writes(), ["create", "update"]);
    controller.stop().await;
}

under_each_crd!(outside_drift_is_undone_and_a_deleted_pool_comes_back);
async fn outside_drift_is_undone_and_a_deleted_pool_comes_back(crd: Crd) {
    let site = Site::with(crd, "drift").await;
    let controller = Running::at(&site).await;
    site.apply(&annotated(manifest("web"), INTERVAL, "1")).await;
    site.ready("web").await;
    let path = pool_path("web");
    let is_restored = async || {
        let pool = site.pool("web").unwrap_or_default();
        let sizes = site.emulator.node_pool_sizes(&path).unwrap_or_default();
        let holds = pool["config"]["machineType"] == "e2-medium" && sizes.values().eq(&[2]);
        holds.then_some(()).ok_or(pool)
    };

    let mut drifted = site.pool("web").unwrap();
    drifted["config"]["machineType"] = "e2-small".into();
    site.emulator.put_node_pool(&path, drifted).unwrap();
    eventually("the machine type is restored", is_restored).await;
    let resized = site.emulator.set_node_pool_size(&path, "us-central1-a", 5);
    resized.unwrap();
    eventually("the size is restored", is_restored).await;
    super::pools(&site).delete(path.as_str()).await.unwrap();
    eventually("the pool is back", is_restored).await;

    site.ready("web").await;
    assert_eq!(
        site.cloud_writes(),
        ["create", "update", "setSize", "delete", "create"]
    );
    controller.stop().await;
}

under_each_crd!(ten_idle_passes_write_nothing_but_lease_renewals);
async fn ten_idle_passes_write_nothing_but_lease_renewals(crd: Crd) {
    let site = Site::with(crd, "idle").await;
    let controller = Running::at(&site).await;
    site.apply(&annotated(manifest("web"), INTERVAL, "1")).await;
    site.ready("web").await;
    site.event("web", "UpToDate").await;
    site.looks(1).await;

    let object = site.object("web").await;
    let before = controller.account.writes().len();
    // The eleventh has begun, so ten have ended.
    site.looks(11).await;

    let writes = &controller.account.writes()[before..];
    assert!(!writes.is_empty(), "the Lease is renewed");
    assert!(writes.iter().all(|c| c.resource == "leases"), "{writes:#?}");
    assert_eq!(site.object("web").await, object);
    assert_eq!(site.cloud_writes(), ["create"]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_restarted_controller_rewrites_nothing() {
    let site = Site::new("restart").await;
    let first = Running::at(&site).await;
    site.apply(&annotated(manifest("web"), INTERVAL, "1")).await;
    let object = site.ready("web").await;
    first.stop().await;

    let second = Running::named(&site, "second").await;
    site.looks(2).await;
    assert_eq!(second.account.writes_beside_the_lease(), []);
    assert_eq!(site.ready("web").await["status"], object["status"]);
    assert_eq!(site.cloud_writes(), ["create"]);
    second.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_refusal_shows_in_the_status_and_holds_up_no_other_pool() {
    let site = Site::new("refusal").await;
    let controller = Running::at(&site).await;
    site.add_pool("web").await;
    let refusal = Fault::refuse(UPDATE, 403, "forbidden").message("ask the platform team");
    let refusal = site.emulator.inject(refusal.always()).unwrap();

    site.patch("web", machine_type("e2-standard-4")).await;
    let failed = site.reason("web", "UpdateFailed").await;
    assert!(
        message(&failed).contains("ask the platform team"),
        "{failed:#}"
    );
    assert_eq!(site.event("web", "UpdateFailed").await["type"], "Warning");
    site.add_pool("batch").await;

    refusal.lift();
    site.ready("web").await;
    assert_eq!(site.emulator.node_recreations(&pool_path("web")), Some(1));
    controller.stop().await;
}
