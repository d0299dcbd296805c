use std::time::Duration;

use gcp_emulator::{BusyMessage, Emulator, Fault, InjectedFault};
use serde_json::{Value, json};

use super::{CLUSTER, Gke, LOCATION, POOL, POOLS, operation_path};

fn stall(gke: &Gke, method: &str) -> InjectedFault {
    gke.emulator
        .inject(Fault::stall_operation(format!(
            "container.nodePools.{method}"
        )))
        .unwrap()
}

fn blue_green_pool() -> Value {
    json!({"initialNodeCount": 2, "upgradeSettings": {"strategy": "BLUE_GREEN"}})
}

fn new_machines() -> Value {
    json!({"machineType": "e2-standard-4"})
}

fn metric<'a>(operation: &'a Value, name: &str) -> &'a Value {
    let metrics = operation["progress"]["metrics"].as_array().unwrap();
    &metrics
        .iter()
        .find(|metric| metric["name"] == name)
        .unwrap()["intValue"]
}

#[tokio::test]
async fn a_pool_shows_its_running_operation_and_takes_no_other() {
    let gke = Gke::start().await;
    let creating = stall(&gke, "create");
    let operation = gke.create(json!({})).await.ok();
    assert_eq!(gke.pool().await["status"], "PROVISIONING");
    gke.api.delete(POOL).await.assert_refused(
        400,
        "failedPrecondition",
        operation["name"].as_str().unwrap(),
    );
    gke.cancel(&operation)
        .await
        .assert_refused(400, "failedPrecondition", "only node upgrades");
    gke.wait(&gke.create(json!({"name": "other"})).await.ok())
        .await;
    creating.lift();
    gke.wait(&operation).await;

    let _deleting = stall(&gke, "delete");
    gke.api.delete(POOL).await.ok();
    assert_eq!(gke.pool().await["status"], "STOPPING");
    let list = gke.api.get(&format!("{LOCATION}/operations")).await.ok();
    let statuses: Vec<_> = list["operations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| &found["status"])
        .collect();
    assert_eq!(statuses, ["DONE", "DONE", "RUNNING"]);
}

#[tokio::test]
async fn a_cluster_operation_blocks_every_pool_in_either_wording() {
    let gke = Gke::start().await;
    for (message, words, reason) in [
        (
            BusyMessage::IncompatibleOperation,
            "incompatible operation",
            json!("CLUSTER_ALREADY_HAS_OPERATION"),
        ),
        (BusyMessage::CurrentlyUpgrading, "is currently", Value::Null),
    ] {
        let blocker = gke
            .emulator
            .start_cluster_operation(CLUSTER, message)
            .unwrap();
        let refusal = gke.create(json!({})).await;
        refusal.assert_refused(400, "failedPrecondition", words);
        refusal.assert_refused(400, "failedPrecondition", blocker.name());
        assert_eq!(refusal.json["error"]["status"], "FAILED_PRECONDITION");
        assert_eq!(refusal.json["error"]["details"][0]["reason"], reason);

        let path = format!("{LOCATION}/operations/{}", blocker.name());
        assert_eq!(gke.api.get(&path).await.ok()["status"], "RUNNING");
        blocker.finish();
        assert_eq!(gke.api.get(&path).await.ok()["status"], "DONE");
    }
    gke.create(json!({})).await.ok();
}

#[tokio::test]
async fn one_operation_above_the_cap_is_refused_until_another_ends() {
    let gke = Gke::start().await;
    gke.emulator.limit_cluster_operations(CLUSTER, 1).unwrap();
    let creating = stall(&gke, "create");
    let first = gke.create(json!({"name": "first"})).await.ok();
    gke.create(json!({})).await.assert_refused(
        429,
        "rateLimitExceeded",
        "concurrent operations quota of 1",
    );
    assert_eq!(
        gke.api.get(POOLS).await.ok()["nodePools"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    creating.lift();
    gke.wait(&first).await;
    gke.create(json!({})).await.ok();
}

#[tokio::test]
async fn a_stockout_leaves_the_pool_in_error_until_it_is_deleted() {
    let gke = Gke::start().await;
    gke.emulator
        .inject(Fault::stockout("container.nodePools.create"))
        .unwrap();
    let operation = gke.wait(&gke.create(json!({})).await.ok()).await;
    assert_eq!(operation["error"]["code"], 8);
    let pool = gke.pool().await;
    assert_eq!(pool["status"], "ERROR");
    assert_eq!(pool["conditions"][0]["code"], "GCE_STOCKOUT");
    gke.wait(&gke.api.delete(POOL).await.ok()).await;
    assert_eq!(gke.emulator.node_pool(POOL), None);
}

#[tokio::test]
async fn a_failed_update_changes_nothing() {
    let gke = Gke::with_pool(blue_green_pool()).await;
    let before = gke.pool().await;
    gke.emulator
        .inject(Fault::fail_operation(
            "container.nodePools.update",
            "INTERNAL",
        ))
        .unwrap();
    let operation = gke.wait(&gke.update(new_machines()).await.ok()).await;
    assert_eq!(operation["error"]["code"], 13);
    let mut after = gke.pool().await;
    after["etag"] = before["etag"].clone();
    assert_eq!(after, before);
    assert_eq!(gke.emulator.node_recreations(POOL), Some(0));
}

#[tokio::test]
async fn a_rollout_counts_its_nodes() {
    let gke = Gke::with_pool(json!({"initialNodeCount": 3})).await;
    let updating = stall(&gke, "update");
    let operation = gke.update(new_machines()).await.ok();
    let running = gke.api.get(&operation_path(&operation)).await.ok();
    assert_eq!(metric(&running, "NODES_TOTAL"), "3");
    assert_eq!(metric(&running, "NODES_DONE"), "2");
    assert_eq!(gke.pool().await["status"], "RECONCILING");
    updating.lift();
    assert_eq!(metric(&gke.wait(&operation).await, "NODES_DONE"), "3");
    gke.cancel(&operation)
        .await
        .assert_refused(400, "failedPrecondition", "it is done");
}

#[tokio::test]
async fn an_operation_of_a_day_has_only_begun() {
    let emulator = Emulator::builder()
        .operation_time(Duration::from_secs(86_400))
        .start()
        .await
        .unwrap();
    emulator.put_node_pool(POOL, blue_green_pool()).unwrap();
    let gke = Gke::on(emulator);
    let operation = gke.update(new_machines()).await.ok();
    let running = gke.api.get(&operation_path(&operation)).await.ok();
    assert_eq!(metric(&running, "NODES_DONE"), "0");
    assert_eq!(
        gke.pool().await["updateInfo"]["blueGreenInfo"]["phase"],
        "CREATING_GREEN_POOL"
    );
    gke.call("completeUpgrade", json!({}))
        .await
        .assert_refused(400, "failedPrecondition", "soak");
}

#[tokio::test]
async fn a_soaking_rollout_has_both_colours_until_it_is_completed() {
    let gke = Gke::with_pool(blue_green_pool()).await;
    let _soaking = stall(&gke, "update");
    let operation = gke.update(new_machines()).await.ok();
    let soaking = gke.pool().await;
    let info = &soaking["updateInfo"]["blueGreenInfo"];
    assert_eq!(info["phase"], "NODE_POOL_SOAKING");
    assert_eq!(gke.sizes(&soaking).await, [2, 2]);

    assert_eq!(gke.call("completeUpgrade", json!({})).await.ok(), json!({}));
    assert_eq!(gke.wait(&operation).await.get("error"), None);
    assert_eq!(
        gke.pool().await["instanceGroupUrls"],
        info["greenInstanceGroupUrls"]
    );
    assert_eq!(
        gke.group(&info["blueInstanceGroupUrls"][0]).await.status,
        404
    );
    assert_eq!(gke.emulator.node_recreations(POOL), Some(1));
}

#[tokio::test]
async fn a_cancelled_rollout_can_be_rolled_back_and_a_finished_one_cannot() {
    let gke = Gke::with_pool(blue_green_pool()).await;
    let mut before = gke.pool().await;
    let _updating = stall(&gke, "update");
    let operation = gke.update(new_machines()).await.ok();
    assert_eq!(gke.cancel(&operation).await.ok(), json!({}));
    assert_eq!(gke.wait(&operation).await["error"]["code"], 10);
    assert_eq!(gke.pool().await["config"]["machineType"], "e2-standard-4");
    assert_eq!(gke.emulator.node_recreations(POOL), Some(0));

    gke.pool_after(gke.update(json!({"tags": {"tags": ["later"]}})).await)
        .await;
    before["config"]["tags"] = json!(["later"]);
    let back = gke
        .pool_after(gke.call("rollback", json!({"respectPdb": true})).await)
        .await;
    assert_eq!(back["config"], before["config"]);
    assert_eq!(back["instanceGroupUrls"], before["instanceGroupUrls"]);

    gke.pool_after(gke.update(new_machines()).await).await;
    let kept = gke.pool_after(gke.call("rollback", json!({})).await).await;
    assert_eq!(kept["config"]["machineType"], "e2-standard-4");
}
