//! Outside judges: gcloud, Google's description of the API, and recordings of the real GKE.

mod recordings;

use std::process::Stdio;

use gcp_emulator::{BusyMessage, Fault};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{CLUSTER, Gke, LOCATION, POOL, POOLS};

/// The standard output of a program that must succeed.
async fn run(command: &mut Command, input: &[u8]) -> String {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    stdout
}

async fn gcloud_node_pools(gke: &Gke, arguments: &str) -> String {
    let mut command = Command::new("gcloud");
    command
        .args(["container", "node-pools"])
        .args(arguments.split(' '))
        .args([
            "--project=demo-project",
            "--cluster=demo",
            "--location=us-central1-a",
            "--format=json",
        ])
        .env("CLOUDSDK_AUTH_ACCESS_TOKEN", "any")
        .env(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER",
            format!("{}/", gke.emulator.endpoint()),
        );
    run(&mut command, b"").await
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
    let pool: Value = serde_json::from_str(&gcloud_node_pools(&gke, "describe web").await).unwrap();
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

    let exchanges = serde_json::to_vec(&gke.emulator.requests()).unwrap();
    run(
        Command::new("python3").args(["../scripts/check_discovery.py", "container", "v1"]),
        &exchanges,
    )
    .await;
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

#[tokio::test]
#[ignore = "needs google-cloud-container: run scripts/interop"]
async fn the_field_table_agrees_with_googles_packages() {
    let published = run(Command::new("python3").arg("../scripts/gke_schema.py"), b"").await;
    let table = std::fs::read_to_string("src/gke/schema.json").unwrap();
    let [table, published] = [table, published].map(|text| serde_json::from_str(&text).unwrap());
    assert_within(&table, &published, "");
}
