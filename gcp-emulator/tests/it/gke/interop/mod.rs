//! Outside judges: gcloud, Google's description of the API, and recordings of the real GKE.

mod recordings;

use std::process::Command;

use gcp_emulator::{BusyMessage, Fault};
use serde_json::{Value, json};

use super::{CLUSTER, Gke, LOCATION, POOL, POOLS};
use crate::peers::{check_discovery, gcloud};

async fn gcloud_node_pools(gke: &Gke, arguments: &str) -> Value {
    let line = format!("container node-pools {arguments} --cluster=demo --location=us-central1-a");
    gcloud(&gke.emulator, &line).await
}

#[tokio::test]
#[ignore = "needs gcloud: run scripts/interop"]
async fn gcloud_creates_updates_describes_and_deletes_a_pool() {
    let gke = Gke::start().await;
    gcloud_node_pools(
        &gke,
        "create web --num-nodes=2 --machine-type=e2-standard-4 --node-taints=a=b:NoSchedule",
    )
    .await;
    gcloud_node_pools(&gke, "update web --node-labels=team=shop").await;
    let pool = gcloud_node_pools(&gke, "describe web").await;
    assert_eq!(pool, gke.pool().await);
    assert_eq!(pool["config"]["machineType"], "e2-standard-4");
    assert_eq!(pool["config"]["labels"], json!({"team": "shop"}));
    assert_eq!(pool["config"]["taints"][0]["effect"], "NO_SCHEDULE");
    assert_eq!(gke.sizes(&pool).await, [2]);
    gcloud_node_pools(&gke, "delete web").await;
    assert_eq!(gke.emulator.node_pool(POOL), None);
}

#[tokio::test]
#[ignore = "needs google-api-python-client: run scripts/interop"]
async fn every_method_keeps_to_the_discovery_document() {
    let gke = Gke::start().await;
    gke.emulator
        .inject(Fault::stockout("container.nodePools.create"))
        .unwrap();
    gke.wait(&gke.create(json!({"name": "failed"})).await.ok())
        .await;
    let gpus = json!([{"acceleratorType": "nvidia-l4", "acceleratorCount": "1"}]);
    let pool = json!({
        "initialNodeCount": 2,
        "config": {"machineType": "g2-standard-4", "accelerators": gpus},
        "upgradeSettings": {"strategy": "BLUE_GREEN"},
    });
    gke.pool_after(gke.create(pool).await).await;
    for (verb, request) in [
        ("setSize", json!({"nodeCount": 3})),
        (
            "setAutoscaling",
            json!({"autoscaling": {"enabled": true, "maxNodeCount": 5}}),
        ),
        ("setManagement", json!({"management": {"autoRepair": true}})),
    ] {
        gke.pool_after(gke.call(verb, request).await).await;
    }

    gke.emulator
        .inject(Fault::stall_operation("container.nodePools.update").always())
        .unwrap();
    let cancelled = gke.update(json!({"diskSizeGb": "50"})).await.ok();
    gke.cancel(&cancelled).await.ok();
    gke.wait(&cancelled).await;
    gke.pool_after(gke.call("rollback", json!({})).await).await;
    let completed = gke.update(json!({"nodeVersion": "1.34"})).await.ok();
    let blocker = gke
        .emulator
        .start_cluster_operation(CLUSTER, BusyMessage::IncompatibleOperation)
        .unwrap();
    let lists = ["clusters", "operations", "serverConfig"].map(|rest| format!("{LOCATION}/{rest}"));
    for path in lists.iter().map(String::as_str).chain([CLUSTER, POOLS]) {
        gke.api.get(path).await.ok();
    }
    blocker.finish();
    gke.call("completeUpgrade", json!({})).await.ok();
    gke.wait(&completed).await;
    gke.wait(&gke.api.delete(POOL).await.ok()).await;

    let requests = json!(gke.emulator.requests());
    check_discovery("container", &requests).await.unwrap();
}

/// Google keeps adding fields and enum values, so only what the table has is compared.
fn assert_within(table: &Value, published: &Value, at: &str) {
    match table {
        Value::Object(entries) => {
            assert!(published.is_object(), "{at}");
            for (key, value) in entries {
                assert_within(value, &published[key], &format!("{at}/{key}"));
            }
        }
        Value::Null => {}
        _ => assert_eq!(table, published, "{at}"),
    }
}

#[test]
#[ignore = "needs google-cloud-container: run scripts/interop"]
fn the_field_table_agrees_with_googles_packages() {
    let script = Command::new("python3")
        .arg("../scripts/gke_schema.py")
        .output()
        .unwrap();
    assert!(
        script.status.success(),
        "{}",
        String::from_utf8_lossy(&script.stderr)
    );
    let table = std::fs::read("src/gke/schema.json").unwrap();
    let [table, published] =
        [table, script.stdout].map(|json| serde_json::from_slice(&json).unwrap());
    assert_within(&table, &published, "");
}
