//! Writes that must not be sent a second time.

use gcp_emulator::Fault;
use gke_nodepool::{DesiredPool, ErrorKind, Reason};
use serde_json::{Value, json};

use super::{
    Keeper, assert_fails, assert_ready, blue_green, insist_on, larger, machine, reason, want,
};
use crate::faults::UPDATE;
use crate::support::{POOL, spec};

fn updates(keeper: &Keeper) -> usize {
    let writes = keeper.gke.writes();
    writes.iter().filter(|write| *write == "update").count()
}

/// A pool whose rollout to a larger machine an operator has just cancelled.
async fn cancelled(pool: Value) -> Keeper {
    let mut keeper = Keeper::keeping(pool).await;
    keeper.inject(Fault::stall_operation(UPDATE));
    let pass = keeper.pass(&want(larger())).await;
    assert_eq!(reason(&pass), Reason::Updating);
    assert!(keeper.gke.pools.cancel_upgrade(POOL).await.unwrap());
    keeper
}

#[tokio::test]
async fn an_update_that_leaves_the_same_difference_is_reported_until_the_spec_changes() {
    let tags = |tag: &str| json!({"config": {"tags": [tag]}});
    for (first, second, field) in [
        (tags("a"), tags("b"), "config.tags"),
        (larger(), machine("e2-standard-8"), "config.machineType"),
    ] {
        let mut keeper = Keeper::keeping(json!({})).await;
        let pass = keeper.pass(&want(first.clone())).await;
        assert_eq!(reason(&pass), Reason::Updating);
        keeper.let_gke_finish().await;
        // As if GKE had taken the update and ignored it.
        keeper.put(json!({}));

        let pass = keeper.rest(&want(first)).await;
        let words = format!("still differs in {field}");
        assert_fails(&pass, ErrorKind::Conflict, &words);
        assert_eq!(updates(&keeper), 1);
        assert_ready(&keeper.rest(&want(second)).await);
        assert_eq!(updates(&keeper), 2);
    }
}

#[tokio::test]
async fn a_change_that_someone_undid_between_two_passes_is_drift() {
    let mut keeper = Keeper::keeping(json!({"initialNodeCount": 1})).await;
    let desired = want(json!({"nodeCount": 3}));
    assert_eq!(reason(&keeper.pass(&desired).await), Reason::Updating);
    keeper.let_gke_finish().await;
    keeper.gke.converge(&spec(json!({"nodeCount": 1}))).await;
    assert_ready(&keeper.rest(&desired).await);
    assert_eq!(keeper.gke.writes(), ["setSize"; 3]);
}

#[tokio::test]
async fn a_cancelled_rollout_is_not_ready_and_not_repeated_even_after_its_rollback() {
    for pool in [json!({}), blue_green()] {
        let mut keeper = cancelled(pool).await;
        let pass = keeper.rest(&want(larger())).await;
        assert_fails(&pass, ErrorKind::Conflict, "part old and part new");
        assert!(pass.plan().unwrap().is_empty());

        keeper.gke.pools.rollback(POOL).await.unwrap();
        let pass = keeper.rest(&want(larger())).await;
        assert_fails(&pass, ErrorKind::Conflict, "was cancelled");
        assert_eq!(updates(&keeper), 1);

        assert_ready(&keeper.rest(&want(machine("e2-standard-8"))).await);
        assert_eq!(updates(&keeper), 2);
    }
}

#[tokio::test]
async fn a_rollback_that_no_pass_saw_holds_the_rollout_whatever_was_lost() {
    // Nothing, the write's reply, the result of the pass that sent it, and the whole status.
    for lost in ["/nothing", "/memory/sent/operation", "/memory/sent", ""] {
        let mut keeper = cancelled(json!({})).await;
        keeper.gke.pools.rollback(POOL).await.unwrap();
        let mut status = json!(keeper.status);
        status.pointer_mut(lost).map(Value::take);
        keeper.status = serde_json::from_value(status).unwrap();
        let pass = keeper.rest(&insist_on(larger())).await;
        assert_fails(&pass, ErrorKind::Conflict, "change the spec to go on");
        assert_eq!(updates(&keeper), 1);
    }
}

#[tokio::test]
async fn a_spec_that_goes_back_after_a_rollback_is_ready_and_may_try_again() {
    let mut keeper = cancelled(json!({})).await;
    keeper.gke.pools.rollback(POOL).await.unwrap();
    assert_ready(&keeper.rest(&want(machine("e2-medium"))).await);
    assert_ready(&keeper.rest(&want(larger())).await);
    assert_eq!(updates(&keeper), 2);
}

#[tokio::test]
async fn a_new_spec_rolls_over_a_cancelled_rollout() {
    let mut keeper = cancelled(json!({})).await;
    assert_ready(&keeper.rest(&want(machine("e2-standard-8"))).await);
    assert_eq!(updates(&keeper), 2);
}

#[tokio::test]
async fn a_stopped_rollout_is_forgotten_with_its_pool() {
    let mut keeper = cancelled(json!({})).await;
    assert!(!keeper.rest(&want(larger())).await.status().is_ready());
    keeper.gke.pools.delete(POOL).await.unwrap();
    keeper.gke.converge(&spec(larger())).await;
    assert_ready(&keeper.rest(&want(larger())).await);
}

#[tokio::test]
async fn a_rollout_that_failed_is_held_and_says_why() {
    let mut keeper = Keeper::keeping(json!({})).await;
    keeper.inject(Fault::fail_operation(UPDATE, "QUOTA_EXCEEDED"));
    let pass = keeper.rest(&want(larger())).await;
    assert_fails(&pass, ErrorKind::Conflict, "GCE_QUOTA_EXCEEDED");
    assert_eq!(updates(&keeper), 1);
}

#[tokio::test]
async fn an_observed_pool_is_not_ready_after_a_cancelled_rollout() {
    let observing = |fields| {
        DesiredPool::builder(spec(fields))
            .observe_only(true)
            .build()
    };
    for is_status_lost in [false, true] {
        let mut keeper = cancelled(json!({})).await;
        assert!(!keeper.rest(&want(larger())).await.status().is_ready());
        keeper.status.take_if(|_| is_status_lost);
        for desired in [observing(larger()), want(larger())] {
            let pass = keeper.rest(&desired).await;
            assert_fails(&pass, ErrorKind::Conflict, "part old and part new");
        }
        keeper.gke.pools.rollback(POOL).await.unwrap();
        assert_ready(&keeper.rest(&observing(machine("e2-medium"))).await);
    }
}
