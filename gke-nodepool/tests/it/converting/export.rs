//! A live pool as a manifest.

use gke_nodepool::NodePoolSpec;
use serde_json::{Value, json};

use super::{EXTRA_FIELDS, leaves, object, samples, spec_of};
use crate::support::{Gke, POOL, spec};

/// Exports a pool, and checks that its YAML plans no change.
async fn export(gke: &Gke, pool: &str) -> (Value, NodePoolSpec) {
    let manifest = gke.pools.export(pool).await.unwrap();
    let spec = spec_of(manifest.to_yaml());
    let plan = gke.pools.plan(&spec).await.unwrap();
    assert!(plan.is_empty(), "{}\n{plan}", manifest.to_yaml());
    (manifest.to_json(), spec)
}

async fn export_of(live: Value) -> Value {
    let gke = Gke::start().await;
    gke.emulator.put_node_pool(POOL, live).unwrap();
    export(&gke, POOL).await.0
}

/// The pool's values, without what differs between any two pools or clusters.
fn settings(gke: &Gke, pool: &str) -> Vec<(String, Value)> {
    let mut pool = gke.emulator.node_pool(pool).unwrap();
    for pointer in [
        "/etag",
        "/instanceGroupUrls",
        "/networkConfig/podRange",
        "/networkConfig/podIpv4CidrBlock",
    ] {
        pool.pointer_mut(pointer).map(Value::take);
    }
    let metadata = pool["config"]["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| !key.starts_with("gke-nodepool-"));
    leaves(&pool)
}

#[tokio::test]
async fn an_export_plans_no_change_and_makes_the_same_pool_again() {
    for fields in samples::all() {
        let (here, there) = (Gke::start().await, Gke::start().await);
        let original = spec_of(object(fields));
        let pool = here.converge(&original).await.id().to_string();
        let (manifest, exported) = export(&here, &pool).await;
        assert_eq!(manifest["metadata"]["annotations"].get(EXTRA_FIELDS), None);
        there.converge(&exported).await;
        assert_eq!(settings(&there, &pool), settings(&here, &pool));
    }
}

#[tokio::test]
async fn a_pool_of_defaults_has_only_its_place_and_size() {
    assert_eq!(
        export_of(json!({"initialNodeCount": 2})).await,
        object(json!({"nodeCount": 2}))
    );
}

#[tokio::test]
async fn what_gke_adds_is_left_out() {
    let gke = Gke::start().await;
    gke.emulator
        .put_node_pool(&POOL.replace("/web", "/system"), json!({}))
        .unwrap();
    let config = json!({
        "machineType": "g2-standard-4",
        "sandboxConfig": {"type": "GVISOR"},
        "accelerators": [{"acceleratorType": "nvidia-l4", "acceleratorCount": "1"}],
    });
    let live = gke.converge(&spec(json!({"config": config}))).await;
    assert_eq!(
        live.as_json()["config"]["taints"].as_array().unwrap().len(),
        2
    );
    let (manifest, _) = export(&gke, POOL).await;
    let keys: Vec<&String> = manifest["spec"]["nodeConfig"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(keys.len(), 3, "{keys:?}");
}

#[tokio::test]
async fn a_taint_like_gkes_stays_on_a_pool_that_would_not_get_it() {
    let taints = json!([{"key": "kubernetes.io/arch", "value": "arm64", "effect": "NO_SCHEDULE"}]);
    let manifest = export_of(json!({"config": {"taints": taints}})).await;
    assert_eq!(manifest["spec"]["nodeConfig"]["taint"], taints);
}

#[tokio::test]
async fn a_size_that_is_uneven_or_autoscaled_is_not_kept_up() {
    let autoscaled =
        json!({"initialNodeCount": 2, "autoscaling": {"enabled": true, "maxNodeCount": 4}});
    assert_eq!(
        export_of(autoscaled).await,
        object(json!({"initialNodeCount": 2, "autoscaling": {"maxNodeCount": 4}}))
    );

    let gke = Gke::start().await;
    let live = json!({"initialNodeCount": 2, "locations": ["us-central1-a", "us-central1-b"]});
    gke.emulator.put_node_pool(POOL, live).unwrap();
    gke.emulator
        .set_node_pool_size(POOL, "us-central1-b", 5)
        .unwrap();
    assert_eq!(export(&gke, POOL).await.0["spec"].get("nodeCount"), None);
}

#[tokio::test]
async fn fields_without_a_type_travel_in_the_annotation() {
    let manifest =
        export_of(json!({"config": {"flexStart": true, "newThing": {"level": 2}}})).await;
    let extra = manifest["metadata"]["annotations"][EXTRA_FIELDS]
        .as_str()
        .unwrap();
    let expected =
        json!({"config": {"flexStart": true}, "overlay": {"config": {"newThing": {"level": 2}}}});
    assert_eq!(extra.parse::<Value>().unwrap(), expected);
}
