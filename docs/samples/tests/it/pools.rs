//! Specs, plans and rollouts of node pools.

use gcp_emulator::{Emulator, Fault};
use gke_nodepool::{Allow, CancelHandle, NodeConfig, NodePoolSpec, NodePools};
use serde_json::{Value, json};

use crate::folder::in_folder;
use crate::pages;
use crate::printed::assert_printed;
use crate::support::{bodies, recorder};

pub(crate) const WEB: &str =
    "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/web";
pub(crate) const MAIN: &str = "projects/acme-prod/locations/us-central1/clusters/main";
const UPDATE: &str = "container.nodePools.update";

/// An emulator with the empty cluster [`MAIN`], and with [`WEB`] on three `e2-medium` nodes.
pub(crate) async fn gke() -> (Emulator, NodePools) {
    let emulator = recorder().await;
    emulator.put_cluster(MAIN, json!({})).unwrap();
    emulator.put_node_pool(WEB, small_pool()).unwrap();
    let pools = NodePools::new(&emulator.cloud());
    (emulator, pools)
}

fn small_pool() -> Value {
    json!({"initialNodeCount": 3, "config": {"machineType": "e2-medium"}})
}

/// [`WEB`] on `e2-standard-4`.
pub(crate) fn larger() -> NodePoolSpec {
    let nodes = NodeConfig::builder().machine_type("e2-standard-4").build();
    let spec = NodePoolSpec::builder().project("demo-project");
    let spec = spec.location("us-central1-a").cluster("demo").name("web");
    spec.config(nodes).build().unwrap()
}

#[track_caller]
pub(crate) fn assert_enlarged(emulator: &Emulator) {
    let pool = emulator.node_pool(WEB).unwrap();
    assert_eq!(pool["config"]["machineType"], "e2-standard-4");
}

#[tokio::test]
async fn the_readme_enlarges_a_pool() {
    let (emulator, _) = gke().await;
    pages::readme::enlarge(&emulator.cloud()).await.unwrap();
    assert_printed("~ machineType e2-medium -> e2-standard-4 (recreates 3 nodes)");
    assert_enlarged(&emulator);
}

#[tokio::test]
async fn the_crates_readme_enlarges_a_pool() {
    let (emulator, _) = gke().await;
    let (cloud, spec) = (emulator.cloud(), larger());
    let converge = pages::gke_nodepool_readme::converge(&cloud, &spec);
    converge.await.unwrap();
    assert_printed("~ machineType e2-medium -> e2-standard-4 (recreates 3 nodes)");
    assert_enlarged(&emulator);
}

#[tokio::test]
async fn a_pool_is_made_and_then_listed() {
    let (emulator, pools) = gke().await;
    let pool = pages::node_pools::converge(&emulator.cloud()).await;
    let pool = emulator.node_pool(pool.unwrap().id()).unwrap();
    assert_eq!(pool["autoscaling"]["maxNodeCount"], 5);
    assert_eq!(pool["config"]["labels"]["tier"], "api");

    pages::node_pools::print_sizes(&pools).await.unwrap();
    assert_printed(r#"of Some("e2-standard-4")"#);
}

async fn create(spec: NodePoolSpec) -> Value {
    let (emulator, pools) = gke().await;
    let plan = pools.plan(&spec).await.unwrap();
    let applied = pools.apply(plan, Allow::KeepNodes).await.unwrap();
    emulator.node_pool(applied.into_pool().id()).unwrap()
}

#[tokio::test]
async fn gke_takes_the_batch_pool() {
    let pool = create(pages::node_pool_specs::batch_pool().unwrap()).await;
    assert_eq!(pool["config"]["spot"], true);
    assert_eq!(pool["upgradeSettings"]["strategy"], "BLUE_GREEN");
    assert_eq!(pool["networkConfig"]["enablePrivateNodes"], true);
}

#[tokio::test]
async fn gke_takes_an_overlay() {
    let pool = create(pages::node_pool_specs::with_more_logs().unwrap()).await;
    assert_eq!(pool["config"]["kubeletConfig"]["containerLogMaxFiles"], 10);
}

#[tokio::test]
async fn a_rollout_without_gpus_fits() {
    let (emulator, pools) = gke().await;
    let fits = pages::node_pool_plans::fits(&pools, &larger(), 0).await;
    assert!(fits.unwrap());
    assert_printed("recreates 3 nodes");
    assert!(bodies(&emulator, UPDATE).is_empty());
}

#[tokio::test]
async fn a_rollout_reports_its_result() {
    let (emulator, pools) = gke().await;
    let (plan, cancel) = (pools.plan(&larger()).await.unwrap(), CancelHandle::new());
    let rollout = pages::node_pool_rollouts::roll_out(&pools, plan, &cancel);
    rollout.await.unwrap();
    assert_printed("web has Some(3) nodes");
    assert_enlarged(&emulator);
}

#[test]
fn a_soaking_rollout_is_finished_from_its_file() {
    in_folder(&[], async {
        let (emulator, pools) = gke().await;
        let mut pool = small_pool();
        pool["upgradeSettings"] = json!({"strategy": "BLUE_GREEN"});
        emulator.put_node_pool(WEB, pool).unwrap();
        let soak = emulator.inject(Fault::stall_operation(UPDATE)).unwrap();
        let plan = pools.plan(&larger()).await.unwrap();
        let begin = pages::node_pool_rollouts::begin(&pools, plan);
        begin.await.unwrap();

        soak.lift();
        let pools = NodePools::new(&emulator.cloud());
        let finish = pages::node_pool_rollouts::finish_in_another_process(&pools);
        finish.await.unwrap();
        assert_enlarged(&emulator);
        assert_eq!(bodies(&emulator, UPDATE).len(), 1);
    });
}

#[tokio::test]
async fn a_pool_is_replaced_by_one_of_spot_nodes() {
    let (emulator, pools) = gke().await;
    let cluster = "projects/acme/locations/us-central1/clusters/prod";
    let web = format!("{cluster}/nodePools/web");
    emulator.put_cluster(cluster, json!({})).unwrap();
    emulator.put_node_pool(&web, small_pool()).unwrap();
    pages::replacing_pools::move_to_spot(&pools).await.unwrap();
    assert_eq!(emulator.node_pool(&web).unwrap()["config"]["spot"], true);
}
