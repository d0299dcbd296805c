//! Resize, delete, cancel, roll back and complete.

use gcp_emulator::Fault;
use gke_nodepool::{Allow, ErrorKind};
use serde_json::{Value, json};

use crate::faults::{UPDATE, is_started, until};
use crate::handles::soaking;
use crate::support::{Gke, POOL};

const CANCEL: &str = "container.operations.cancel";
const COMPLETE: &str = "container.nodePools.completeUpgrade";
const ROLLBACK: &str = "container.nodePools.rollback";

/// No trouble, a lost reply and a lost request, each with the number of requests that it takes.
fn troubles(method: &str) -> [(Option<Fault>, usize); 3] {
    [
        (None, 1),
        (Some(Fault::lose_reply(method)), 1),
        (Some(Fault::refuse(method, 503, "backendError")), 2),
    ]
}

fn inject(gke: &Gke, fault: Option<Fault>) {
    if let Some(fault) = fault {
        gke.emulator.inject(fault).unwrap();
    }
}

fn bodies(gke: &Gke, method: &str) -> Vec<Value> {
    let requests = gke.emulator.requests();
    let calls = requests.iter().filter(|request| request.method() == method);
    calls.map(|request| request.body().clone()).collect()
}

#[tokio::test]
async fn a_resize_is_one_write_and_a_shrink_needs_consent() {
    let method = "container.nodePools.setSize";
    for (fault, requests) in troubles(method) {
        let gke = Gke::with_pool().await;
        inject(&gke, fault);
        let resize = |size, allow| gke.pools.resize(POOL, size, allow);
        let error = resize(0, Allow::KeepNodes).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.steps().not_started().len()),
            (ErrorKind::ConsentRequired, 1)
        );
        assert!(
            resize(2, Allow::KeepNodes)
                .await
                .unwrap()
                .steps()
                .done()
                .is_empty()
        );
        assert_eq!(
            resize(0, Allow::RemoveNodes)
                .await
                .unwrap()
                .total_node_count(),
            Some(0)
        );
        assert_eq!(
            bodies(&gke, method),
            vec![json!({"nodeCount": 0}); requests]
        );
    }
}

#[tokio::test]
async fn a_resize_that_would_not_hold_is_refused() {
    let refusal = async |gke: &Gke| {
        gke.pools
            .resize(POOL, 5, Allow::RemoveNodes)
            .await
            .unwrap_err()
            .kind()
    };
    let gke = Gke::start().await;
    assert_eq!(refusal(&gke).await, ErrorKind::NotFound);
    let autoscaled = json!({"autoscaling": {"enabled": true, "maxNodeCount": 3}});
    gke.emulator.put_node_pool(POOL, autoscaled).unwrap();
    assert_eq!(refusal(&gke).await, ErrorKind::Conflict);
    assert!(gke.writes().is_empty());
    assert_eq!(refusal(&soaking().await.0).await, ErrorKind::Busy);
}

#[tokio::test]
async fn budgets_are_switched_on_before_the_deletion() {
    for (fault, requests) in troubles(UPDATE) {
        let gke = Gke::with_pool().await;
        inject(&gke, fault);
        assert!(gke.pools.delete_respecting_budgets(POOL).await.unwrap());
        assert!(!gke.pools.delete_respecting_budgets(POOL).await.unwrap());
        assert_eq!(gke.writes()[requests..], ["delete"]);
        assert_eq!(
            bodies(&gke, UPDATE)[0]["nodeDrainConfig"],
            json!({"respectPdbDuringNodePoolDeletion": true})
        );
    }
}

#[tokio::test]
async fn a_pool_is_deleted_only_once_it_respects_budgets() {
    let gke = Gke::with_pool().await;
    gke.emulator
        .inject(Fault::fail_operation(UPDATE, "INTERNAL_ERROR"))
        .unwrap();
    gke.pools.delete_respecting_budgets(POOL).await.unwrap_err();
    assert_eq!(gke.writes(), ["update"]);

    let respectful = json!({"nodeDrainConfig": {"respectPdbDuringNodePoolDeletion": true}});
    gke.emulator.put_node_pool(POOL, respectful).unwrap();
    assert!(gke.pools.delete_respecting_budgets(POOL).await.unwrap());
    assert_eq!(gke.writes(), ["update", "delete"]);
}

#[tokio::test]
async fn completing_ends_the_soak() {
    for (fault, requests) in troubles(COMPLETE) {
        let (gke, _stall, _) = soaking().await;
        inject(&gke, fault);
        assert!(gke.pools.complete_upgrade(POOL).await.unwrap());
        assert_eq!(gke.emulator.node_recreations(POOL), Some(1));
        assert!(!gke.pools.complete_upgrade(POOL).await.unwrap());
        assert_eq!(bodies(&gke, COMPLETE).len(), requests);
    }
}

#[tokio::test]
async fn a_surge_upgrade_has_no_soak_to_complete() {
    let gke = Gke::with_pool().await;
    gke.emulator.inject(Fault::stall_operation(UPDATE)).unwrap();
    let plan = gke.plan(json!({"config": {"diskSizeGb": 50}})).await;
    let mut running = gke.pools.apply(plan, Allow::RecreateNodes).start();
    until(&mut running, is_started).await;
    let error = gke.pools.complete_upgrade(POOL).await.unwrap_err();
    assert!(
        error.message().contains("not in the soak phase") && !error.outcome_is_unknown(),
        "{error}"
    );
}

#[tokio::test]
async fn an_upgrade_that_was_cancelled_at_gke_is_a_failed_step_and_not_a_cancelled_wait() {
    for (fault, requests) in troubles(CANCEL) {
        let (gke, _stall, handle) = soaking().await;
        inject(&gke, fault);
        assert!(gke.pools.cancel_upgrade(POOL).await.unwrap());
        assert!(!gke.pools.cancel_upgrade(POOL).await.unwrap());
        assert_eq!(bodies(&gke, CANCEL).len(), requests);

        let error = gke.pools.attach(handle.clone()).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.in_progress()),
            (ErrorKind::Conflict, None)
        );
        assert_eq!(error.steps().failed(), handle.plan().steps().first());
        assert!(error.to_string().contains("stopped at GKE"), "{error}");
        assert_eq!(gke.writes().len(), 1 + requests);
    }
}

#[tokio::test]
async fn a_rollback_undoes_a_cancelled_upgrade_and_never_waits_for_a_running_one() {
    for (fault, requests) in troubles(ROLLBACK) {
        let (gke, _stall, _) = soaking().await;
        inject(&gke, fault);
        assert_eq!(
            gke.pools.rollback(POOL).await.unwrap_err().kind(),
            ErrorKind::Busy
        );
        gke.pools.cancel_upgrade(POOL).await.unwrap();
        let pool = gke.pools.rollback(POOL).await.unwrap();
        assert_eq!(
            (pool.config().machine_type(), pool.total_node_count()),
            (Some("e2-medium"), Some(2))
        );
        assert_eq!(
            bodies(&gke, ROLLBACK),
            vec![json!({"respectPdb": true}); requests]
        );
    }
}

#[tokio::test]
async fn a_rollback_that_fails_is_an_error() {
    let gke = Gke::with_pool().await;
    gke.emulator
        .inject(Fault::fail_operation(ROLLBACK, "QUOTA_EXCEEDED"))
        .unwrap();
    let error = gke.pools.rollback_ignoring_budgets(POOL).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Quota);
    assert_eq!(bodies(&gke, ROLLBACK), [json!({"respectPdb": false})]);
}

#[tokio::test]
async fn a_missing_pool_is_not_one_without_an_upgrade() {
    let gke = Gke::start().await;
    for action in [
        gke.pools.cancel_upgrade(POOL),
        gke.pools.complete_upgrade(POOL),
    ] {
        assert_eq!(action.await.unwrap_err().kind(), ErrorKind::NotFound);
    }
}
