//! Rollouts that outlast their caller.
//! <https://github.com/hashicorp/terraform-provider-google/issues/16770>

use std::time::Duration;

use gcp_emulator::{BusyMessage, Fault, InjectedFault};
use gke_nodepool::{
    Action, Allow, Applied, ApplyError, ApplyOutcome, BlueGreenPhase, ErrorKind, InProgress,
    NodePools, Plan, PoolEvent,
};
use serde_json::{Value, json};

use crate::faults::{UPDATE, is_started, is_waiting, three_updates, until};
use crate::support::{CLUSTER, Gke, POOL, with_events};

const STORED_HANDLE: &str = include_str!("stored/handle-1.json");
const STORED_PLAN: &str = include_str!("stored/plan-1.json");

/// A rollout, and a step after it.
fn larger() -> Value {
    json!({"nodeCount": 3, "config": {"machineType": "e2-standard-4"}})
}

async fn blue_green() -> (Gke, InjectedFault) {
    let gke = Gke::start().await;
    let pool = json!({"initialNodeCount": 2, "upgradeSettings": {"strategy": "BLUE_GREEN"}});
    gke.emulator.put_node_pool(POOL, pool).unwrap();
    let stall = gke.emulator.inject(Fault::stall_operation(UPDATE)).unwrap();
    (gke, stall)
}

/// A pool whose upgrade to a larger machine soaks until the fault is lifted.
pub(crate) async fn soaking() -> (Gke, InjectedFault, InProgress) {
    let (gke, stall) = blue_green().await;
    let apply = gke
        .pools
        .apply(gke.plan(larger()).await, Allow::RecreateNodes);
    let handle = in_progress(apply.return_at_soak().await);
    (gke, stall, handle)
}

fn in_progress(outcome: Result<ApplyOutcome, ApplyError>) -> InProgress {
    match outcome.unwrap() {
        ApplyOutcome::InProgress(handle) => handle,
        other => panic!("{other:?}"),
    }
}

/// Attaches with nothing but the handle's text.
fn attach_elsewhere(gke: &Gke, handle: &InProgress) -> Action<Applied, ApplyError> {
    let text = serde_json::to_string(handle).unwrap();
    NodePools::new(&gke.emulator.cloud()).attach(serde_json::from_str(&text).unwrap())
}

#[tokio::test]
async fn a_deadline_gives_the_operation_the_phase_and_the_node_counts() {
    let (gke, _stall) = blue_green().await;
    let apply = gke
        .pools
        .apply(gke.plan(larger()).await, Allow::RecreateNodes);
    let hour = Duration::from_secs(3600);
    let mut running = apply.return_after(hour).start();
    let started = json!(until(&mut running, is_started).await);
    let phase = until(&mut running, |event| {
        matches!(event, PoolEvent::PhaseReached { .. })
    })
    .await;
    assert_eq!(
        json!(phase),
        json!({"event": "phase-reached", "phase": "NODE_POOL_SOAKING"})
    );
    tokio::time::pause();
    tokio::time::advance(hour).await;
    tokio::time::resume();
    let handle = in_progress(running.finish().await);
    let operation = started["operation"].as_str().unwrap();
    assert_eq!(handle.operation(), Some(operation));
    assert_eq!(
        handle.to_string(),
        format!(
            "{POOL}: in progress, 0 of 2 steps done, {operation}, phase NODE_POOL_SOAKING, 1 of 2 nodes done"
        )
    );
    assert_eq!(
        handle.steps().to_string(),
        "unfinished: update machineType (recreates 2 nodes)\nnot started: update nodeCount (keeps nodes)"
    );
}

#[tokio::test]
async fn another_process_follows_the_operation_and_sends_only_the_remaining_steps() {
    let (gke, stall, handle) = soaking().await;
    assert_eq!(handle.phase(), Some(&BlueGreenPhase::Soaking));
    let again = in_progress(attach_elsewhere(&gke, &handle).return_at_soak().await);
    assert_eq!(again, handle);

    let mut running = attach_elsewhere(&gke, &again).start();
    until(&mut running, is_started).await;
    stall.lift();
    let pool = running.finish().await.unwrap();
    assert_eq!(
        (pool.config().machine_type(), pool.total_node_count()),
        (Some("e2-standard-4"), Some(3))
    );
    assert_eq!(pool.steps().done(), handle.plan().steps());

    attach_elsewhere(&gke, &handle).await.unwrap();
    assert_eq!(gke.writes(), ["update", "setSize"]);
}

#[tokio::test]
async fn a_plan_that_ends_in_time_is_done() {
    let gke = Gke::with_pool().await;
    let apply = gke
        .pools
        .apply(gke.plan(larger()).await, Allow::RecreateNodes);
    let outcome = apply
        .return_at_soak()
        .return_after(Duration::MAX)
        .await
        .unwrap();
    assert_eq!(
        serde_json::from_value::<ApplyOutcome>(json!(outcome)).unwrap(),
        outcome
    );
    assert!(matches!(outcome, ApplyOutcome::Done(pool) if pool.steps().done().len() == 2));
}

#[tokio::test]
async fn a_deadline_before_any_write_leaves_every_step_to_the_handle() {
    let gke = Gke::with_pool().await;
    let blocker = gke
        .emulator
        .start_cluster_operation(CLUSTER, BusyMessage::IncompatibleOperation)
        .unwrap();
    let apply = gke.pools.resize(POOL, 3, Allow::KeepNodes);
    let mut running = apply.return_after(Duration::MAX).start();
    until(&mut running, is_waiting).await;
    running.cancel_handle().cancel();
    let error = running.finish().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);

    let handle = error.in_progress().unwrap().clone();
    let handle = in_progress(gke.pools.attach(handle).return_after(Duration::ZERO).await);
    assert_eq!(
        (handle.operation(), handle.steps().not_started().len()),
        (None, 1)
    );
    blocker.finish();
    assert_eq!(
        attach_elsewhere(&gke, &handle)
            .await
            .unwrap()
            .total_node_count(),
        Some(3)
    );
}

#[tokio::test]
async fn a_request_that_was_in_flight_is_sent_again_only_if_it_never_arrived() {
    for (fault, updates) in [(Fault::stall_reply(UPDATE), 3), (Fault::stall(UPDATE), 4)] {
        let gke = Gke::with_pool().await;
        let stall = gke.emulator.inject(fault.nth(2)).unwrap();
        let running = gke
            .pools
            .apply(gke.plan(three_updates()).await, Allow::RecreateNodes)
            .start();
        stall.struck().await;
        running.cancel_handle().cancel();
        let error = running.finish().await.unwrap_err();
        let handle = error.in_progress().unwrap();
        assert_eq!(error.steps().unfinished(), handle.plan().steps().get(1));
        attach_elsewhere(&gke, handle).await.unwrap();
        assert!(gke.plan(three_updates()).await.is_empty());
        assert_eq!(gke.writes().len(), updates);
    }
}

#[tokio::test]
async fn losing_sight_of_an_operation_leaves_a_handle() {
    let gke = Gke::with_pool().await;
    gke.emulator
        .inject(Fault::refuse("container.operations.get", 403, "forbidden"))
        .unwrap();
    let error = gke
        .pools
        .resize(POOL, 3, Allow::KeepNodes)
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.steps().failed()),
        (ErrorKind::Permission, None)
    );
    attach_elsewhere(&gke, error.in_progress().unwrap())
        .await
        .unwrap();
    assert_eq!(gke.writes(), ["setSize"]);
}

#[tokio::test]
async fn a_remaining_step_that_has_become_worse_is_not_sent() {
    let (gke, stall, handle) = soaking().await;
    gke.pools.complete_upgrade(POOL).await.unwrap();
    stall.lift();
    gke.emulator
        .set_node_pool_size(POOL, "us-central1-a", 9)
        .unwrap();
    let error = attach_elsewhere(&gke, &handle).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.steps().done().len()),
        (ErrorKind::Conflict, 1)
    );
    assert_eq!(gke.writes(), ["update", "completeUpgrade"]);
}

#[tokio::test]
async fn a_handle_with_another_pools_operation_is_refused() {
    let (gke, _stall, handle) = soaking().await;
    let other = gke
        .emulator
        .start_cluster_operation(CLUSTER, BusyMessage::IncompatibleOperation)
        .unwrap();
    let mut stored = json!(handle);
    stored["pending"]["operation"] = json!(other.name());
    let error = gke
        .pools
        .attach(serde_json::from_value(stored).unwrap())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert_eq!(gke.writes(), ["update"]);
}

#[test]
fn a_damaged_handle_is_refused_with_its_cause() {
    let cases = [
        ("/formatVersion", json!(2), "formatVersion is 2"),
        ("/stepsDone", json!(3), "stepsDone is 3"),
        ("/stepsDone", json!(2), "every step of the plan is done"),
        ("/allow", json!("keep-nodes"), "keep-nodes does not allow"),
        (
            "/pending/operation",
            json!("../clusters/demo"),
            "operation name",
        ),
        (
            "/pending/operation",
            json!("operation-1:cancel"),
            "operation name",
        ),
        (
            "/pending/operation",
            json!("operation-1?alt=x"),
            "operation name",
        ),
        ("/pending/operation", json!(""), "operation name"),
    ];
    for (place, value, cause) in cases {
        let mut stored: Value = serde_json::from_str(STORED_HANDLE).unwrap();
        *stored.pointer_mut(place).unwrap() = value;
        let error = serde_json::from_value::<InProgress>(stored).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_handle_of_format_1_is_attached_to_after_gke_has_forgotten_its_operation() {
    let gke = Gke::start().await;
    let upgraded = json!({"initialNodeCount": 2, "config": {"machineType": "e2-standard-4"}});
    gke.emulator.put_node_pool(POOL, upgraded).unwrap();
    let handle: InProgress = serde_json::from_str(STORED_HANDLE).unwrap();
    assert_eq!(
        (handle.allow(), handle.nodes_done(), handle.nodes_total()),
        (Allow::RecreateNodes, Some(1), Some(2))
    );
    let (pool, events) = with_events(gke.pools.attach(handle)).await;
    assert_eq!(pool.unwrap().total_node_count(), Some(3));
    assert_eq!(events[1].to_string(), "step 1 of 2 is done");
    assert_eq!(gke.writes(), ["setSize"]);
}

#[tokio::test]
async fn a_plan_of_format_1_is_applied() {
    let gke = Gke::with_pool().await;
    let mut stored: Value = serde_json::from_str(STORED_PLAN).unwrap();
    stored["etag"] = gke.emulator.node_pool(POOL).unwrap()["etag"].take();
    let plan: Plan = serde_json::from_value(stored).unwrap();
    gke.pools.apply(plan, Allow::RecreateNodes).await.unwrap();
    assert!(gke.plan(larger()).await.is_empty());
}

#[tokio::test]
async fn a_pool_with_a_host_maintenance_policy_stays_on_v1beta1_across_a_handle() {
    let gke = Gke::start().await;
    let want = json!({"config": {"hostMaintenancePolicy": {"maintenanceInterval": "PERIODIC"}}});
    let stall = gke
        .emulator
        .inject(Fault::stall_operation("container.nodePools.create"))
        .unwrap();
    let mut running = gke
        .pools
        .apply(gke.plan(want.clone()).await, Allow::KeepNodes)
        .start();
    until(&mut running, is_started).await;
    running.cancel_handle().cancel();
    let error = running.finish().await.unwrap_err();
    stall.lift();
    let pool = attach_elsewhere(&gke, error.in_progress().unwrap())
        .await
        .unwrap();
    assert_eq!(
        pool.as_json()["config"]["hostMaintenancePolicy"],
        want["config"]["hostMaintenancePolicy"]
    );
    let requests = gke.emulator.requests();
    let mut to_gke = requests
        .iter()
        .filter(|request| request.method().starts_with("container."));
    assert!(to_gke.all(|request| request.path().starts_with("/v1beta1/")));
    assert_eq!(gke.writes(), ["create"]);
}
