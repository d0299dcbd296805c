//! The notice of a machine or accelerator type that a zone lacks.

use gcp_emulator::Fault;
use gke_nodepool::Plan;
use serde_json::{Value, json};

use crate::support::{CLUSTER, Gke, POOL, spec};

const MACHINES: &str = "compute.machineTypes.get";

/// The emulator offers these in us-central1-a, and not in us-central1-c.
fn gpus() -> Value {
    json!({
        "machineType": "a3-highgpu-8g",
        "accelerators": [{"acceleratorType": "nvidia-h100-80gb", "acceleratorCount": "8"}],
    })
}

fn warnings(plan: &Plan) -> Vec<String> {
    let notices = plan
        .notices()
        .iter()
        .filter(|notice| notice.message().contains("not offered"));
    notices
        .map(|notice| {
            notice
                .to_string()
                .replace("; choose another type or other zones", "")
        })
        .collect()
}

/// The look-ups so far, each as `zone/collection/name`.
fn look_ups(gke: &Gke) -> Vec<String> {
    let requests = gke.emulator.requests();
    let of_types = requests
        .iter()
        .filter(|request| request.method().ends_with("Types.get"));
    let mut paths: Vec<_> = of_types
        .map(|request| request.path().split_once("/zones/").unwrap().1.to_owned())
        .collect();
    paths.sort();
    paths
}

#[tokio::test]
async fn a_new_pool_without_zones_is_checked_in_the_clusters() {
    let gke = Gke::start().await;
    let zones = json!({"locations": ["us-central1-a", "us-central1-c"]});
    gke.emulator.put_cluster(CLUSTER, zones).unwrap();
    let expected = [
        "config.machineType: machine type a3-highgpu-8g is not offered in us-central1-c",
        "config.accelerators: accelerator type nvidia-h100-80gb is not offered in us-central1-c",
    ];
    assert_eq!(
        warnings(&gke.plan(json!({"config": gpus()})).await),
        expected
    );
}

#[tokio::test]
async fn a_misspelt_machine_type_is_noticed_and_a_custom_one_is_not() {
    let gke = Gke::with_pool().await;
    let plan = gke
        .plan(json!({"config": {"machineType": "e2-standrad-4"}}))
        .await;
    assert_eq!(
        warnings(&plan),
        ["config.machineType: machine type e2-standrad-4 is not offered in us-central1-a"]
    );
    let plan = gke
        .plan(json!({"config": {"machineType": "n2-custom-4-8192"}}))
        .await;
    assert_eq!(warnings(&plan), [""; 0]);
}

#[tokio::test]
async fn only_what_a_plan_newly_asks_of_a_zone_is_looked_up() {
    let gke = Gke::start().await;
    gke.emulator
        .put_node_pool(POOL, json!({"config": gpus()}))
        .unwrap();
    let _ = gke.plan(json!({"config": gpus(), "nodeCount": 3})).await;
    let _ = gke.plan(json!({"name": "defaults"})).await;
    assert_eq!(
        (look_ups(&gke).len(), gke.reads().get("clusters.get")),
        (0, None)
    );

    let _ = gke
        .plan(json!({"locations": ["us-central1-a", "us-central1-c"]}))
        .await;
    let _ = gke
        .plan(json!({"config": {"machineType": "n1-standard-8"}}))
        .await;
    let expected = [
        "us-central1-a/machineTypes/n1-standard-8",
        "us-central1-c/acceleratorTypes/nvidia-h100-80gb",
        "us-central1-c/machineTypes/a3-highgpu-8g",
    ];
    assert_eq!(look_ups(&gke), expected);
}

#[tokio::test]
async fn many_plans_share_their_look_ups() {
    let gke = Gke::start().await;
    let zones = json!({"locations": ["us-central1-a", "us-central1-c"]});
    gke.emulator.put_cluster(CLUSTER, zones).unwrap();
    let specs = ["a", "b", "c"].map(|name| spec(json!({"name": name, "config": gpus()})));
    for plan in gke.pools.plan_all(&specs).await {
        assert_eq!(warnings(&plan.unwrap()).len(), 2);
    }
    let once = json!({"nodePools.list": 1, "clusters.get": 1, "machineTypes.get": 2, "acceleratorTypes.get": 2});
    assert_eq!(gke.reads(), once);
}

#[tokio::test]
async fn a_refused_look_up_is_no_failure_and_no_warning() {
    for method in [MACHINES, "container.clusters.get"] {
        let gke = Gke::start().await;
        let refusal = gke
            .emulator
            .inject(Fault::refuse(method, 403, "forbidden"))
            .unwrap();
        let plan = gke
            .plan(json!({"config": {"machineType": "e2-standrad-4"}}))
            .await;
        assert_eq!(
            (refusal.strikes(), plan.steps().len(), warnings(&plan).len()),
            (1, 1, 0)
        );
    }
}

#[tokio::test]
async fn a_look_up_that_never_answers_does_not_hold_the_plan() {
    let gke = Gke::with_pool().await;
    let stall = gke.emulator.inject(Fault::stall(MACHINES)).unwrap();
    let skip_ahead = async {
        stall.struck().await;
        tokio::time::pause();
    };
    let (plan, ()) = tokio::join!(
        gke.plan(json!({"config": {"machineType": "e2-small"}})),
        skip_ahead
    );
    assert_eq!((plan.steps().len(), look_ups(&gke).len()), (1, 1));
}
