//! Trouble that people have reported with other tools, on the emulator.

use gke_nodepool::{Allow, ErrorKind, Impact};
use serde_json::{Value, json};

use super::{at, blue_green, cards, nested, taint};
use crate::support::{CLUSTER, Gke, POOL, spec, try_spec};

async fn with_pool(fields: Value) -> Gke {
    let gke = Gke::start().await;
    gke.emulator.put_node_pool(POOL, fields).unwrap();
    gke
}

/// The body of each write, without its etag.
fn bodies(gke: &Gke) -> Vec<Value> {
    let requests = gke.emulator.requests();
    let writes = requests.iter().filter(|request| request.verb() != "GET");
    let mut bodies: Vec<_> = writes.map(|request| request.body().clone()).collect();
    for body in &mut bodies {
        body.as_object_mut().unwrap().remove("etag");
    }
    bodies
}

fn autoscaled(min: u32, max: u32) -> Value {
    json!({"autoscaling": {"enabled": true, "minNodeCount": min, "maxNodeCount": max}})
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/3570
#[tokio::test]
async fn taints_and_machines_are_changed_in_place() {
    let gke = Gke::with_pool().await;
    let taints = json!([taint("a", "NO_SCHEDULE")]);
    let machine = json!({"machineType": "e2-standard-4", "diskSizeGb": 50});
    for (want, impact, rollouts) in [
        (at("config.taints", taints.clone()), Impact::KeepNodes, 0),
        (at("config", machine), Impact::RecreateNodes, 1),
    ] {
        assert_eq!(gke.plan(want.clone()).await.impact(), impact);
        gke.converge(&spec(want)).await;
        assert_eq!(gke.emulator.node_recreations(POOL), Some(rollouts));
    }
    assert_eq!(gke.writes(), ["update", "update"]);
    let machine = json!({"machineType": "e2-standard-4", "diskSizeGb": "50"});
    assert_eq!(bodies(&gke), [at("taints.taints", taints), machine]);
}

// https://github.com/pulumi/pulumi-gcp/issues/255
#[tokio::test]
async fn a_pool_is_not_replaced_without_consent() {
    let gke = Gke::with_pool().await;
    let plan = gke
        .plan(json!({"config": {"spot": true, "tags": ["a"]}}))
        .await;
    assert!(
        plan.to_string()
            .contains("spot false -> true (needs a new pool)")
    );
    let error = gke
        .pools
        .apply(plan, Allow::RecreateNodes)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConsentRequired);
    assert!(error.to_string().contains("spot"), "{error}");
    assert!(gke.writes().is_empty());
}

// https://github.com/pulumi/pulumi-google-native/issues/404
#[tokio::test]
async fn a_small_change_is_one_call_of_its_own() {
    let gke = with_pool(autoscaled(1, 3)).await;
    gke.converge(&spec(autoscaled(0, 3))).await;
    assert_eq!(gke.writes(), ["setAutoscaling"]);

    let gke = Gke::with_pool().await;
    gke.converge(&spec(json!({"nodeCount": 3}))).await;
    assert_eq!(gke.writes(), ["setSize"]);
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/142
#[tokio::test]
async fn a_version_that_gke_moved_on_is_left_with_a_notice() {
    let gke = with_pool(json!({"version": "1.33.4-gke.2"})).await;
    for (version, notices) in [("1.33.2-gke.1", 1), ("1.33", 0), ("1.3", 1)] {
        let want = json!({"version": version});
        assert_eq!(
            gke.plan(want.clone()).await.notices().len(),
            notices,
            "{version}"
        );
        gke.converge(&spec(want)).await;
    }
    assert!(gke.writes().is_empty());
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/163
#[tokio::test]
async fn turning_autoscaling_off_keeps_the_nodes_that_it_added() {
    let gke = with_pool(autoscaled(1, 5)).await;
    gke.emulator
        .set_node_pool_size(POOL, "us-central1-a", 3)
        .unwrap();
    gke.converge(&spec(json!({"nodeCount": 2}))).await;
    let off = spec(json!({"initialNodeCount": 2, "autoscaling": {"enabled": false}}));
    assert_eq!(gke.pools.plan(&off).await.unwrap().spec(), &off);
    assert_eq!(gke.converge(&off).await.total_node_count(), Some(3));
    assert_eq!(gke.writes(), ["setAutoscaling"]);
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/7262
#[tokio::test]
async fn autoscaling_is_off_when_the_spec_says_so_and_only_then() {
    let zeros = gke_nodepool::Autoscaling::per_zone(0, 0);
    let zeros = json!({"autoscaling": zeros});
    for off in [at("autoscaling.enabled", json!(false)), zeros.clone()] {
        let gke = with_pool(autoscaled(1, 5)).await;
        gke.converge(&spec(json!({}))).await;
        gke.converge(&spec(off)).await;
        assert_eq!(bodies(&gke), [at("autoscaling.enabled", json!(false))]);
    }
    let created = Gke::start().await.converge(&spec(zeros)).await;
    assert_ne!(created.as_json()["autoscaling"]["enabled"], true);
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/3480
#[tokio::test]
async fn what_gke_starts_to_return_brings_no_update() {
    let kubelet = json!({"insecureKubeletReadonlyPortEnabled": true, "invented": {"a": 1}});
    let gke = with_pool(json!({"invented": 1, "config": {"kubeletConfig": kubelet}})).await;
    for config in [
        json!({}),
        json!({"kubeletConfig": {}, "linuxNodeConfig": {}, "gvnic": {}}),
    ] {
        gke.converge(&spec(at("config", config))).await;
    }
    assert!(gke.writes().is_empty());
}

// https://github.com/hashicorp/terraform-provider-google/pull/21082
#[tokio::test]
async fn gkes_resource_labels_are_not_drift() {
    let gke = Gke::start().await;
    let team = |name: &str| at("config.resourceLabels.team", json!(name));
    let pool = gke.converge(&spec(team("a"))).await;
    let labels = &pool.as_json()["config"]["resourceLabels"];
    assert_eq!(labels["goog-gke-node-pool-provisioning-model"], "on-demand");
    assert_eq!(gke.plan(team("b")).await.impact(), Impact::RecreateNodes);
}

// https://github.com/hashicorp/terraform-provider-google/issues/7928
#[tokio::test]
async fn the_gpu_taint_may_be_declared_or_left_out() {
    let [gpu, old, new] = ["nvidia.com/gpu", "old", "new"].map(|key| taint(key, "NO_SCHEDULE"));
    let with = |taints: Value| {
        let gpus = ("config.accelerators", cards("nvidia-tesla-t4", 1));
        spec(nested([gpus, ("config.taints", taints)]))
    };
    // GKE adds the taint only where other pods have somewhere else to go.
    for (has_other_pool, declared, writes) in [
        (true, json!([old]), 1),
        (true, json!([gpu, old]), 1),
        (false, json!([old, gpu]), 2),
    ] {
        let gke = Gke::start().await;
        if has_other_pool {
            let other = format!("{CLUSTER}/nodePools/other");
            gke.emulator.put_node_pool(&other, json!({})).unwrap();
        }
        gke.converge(&with(declared)).await;
        assert_eq!(gke.writes().len(), writes);
        let pool = gke.converge(&with(json!([new]))).await;
        assert_eq!(pool.as_json()["config"]["taints"], json!([new, gpu]));
    }
}

// https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/252
#[tokio::test]
async fn the_gvisor_label_is_neither_drift_nor_sent() {
    let gke = Gke::start().await;
    for tier in ["a", "b"] {
        let taints = [taint(tier, "NO_SCHEDULE")];
        let config = json!({"sandboxConfig": {"type": "GVISOR"}, "labels": {"tier": tier}, "taints": taints});
        let pool = gke.converge(&spec(at("config", config))).await;
        assert_eq!(
            pool.as_json()["config"]["labels"]["sandbox.gke.io/runtime"],
            "gvisor"
        );
    }
    assert_eq!(gke.writes(), ["create", "update", "update"]);
    assert!(!json!(bodies(&gke)).to_string().contains("sandbox.gke.io"));
}

// https://github.com/hashicorp/terraform-provider-google/issues/25757
#[tokio::test]
async fn a_blue_green_pool_is_created_with_one_kind_of_batch() {
    for policy in [
        json!({"batchNodeCount": 2}),
        json!({"batchPercentage": 0.3}),
    ] {
        let gke = Gke::start().await;
        let settings = blue_green(policy);
        gke.converge(&spec(at("upgradeSettings", settings.clone())))
            .await;
        assert_eq!(bodies(&gke)[0]["nodePool"]["upgradeSettings"], settings);
    }
    let both = blue_green(json!({"batchNodeCount": 2, "batchPercentage": 0.3}));
    let error = try_spec(at("upgradeSettings", both)).unwrap_err();
    assert!(error.to_string().contains("exclude each other"), "{error}");
}
