//! Pools that are no longer wanted.

use gcp_emulator::Fault;
use gke_nodepool::{DeletionPolicy, DesiredPool, ErrorKind, Reason};
use serde_json::json;

use super::{DELETE, Keeper, assert_fails, blue_green, larger, reason, want};
use crate::faults::UPDATE;
use crate::support::{POOL, spec};

#[tokio::test]
async fn a_retired_pool_is_deleted_once_with_a_status_or_without() {
    for is_status_lost in [false, true] {
        let mut keeper = Keeper::keeping(json!({})).await;
        let stall = keeper.inject(Fault::stall_operation(DELETE));
        for _ in 0..2 {
            keeper.status.take_if(|_| is_status_lost);
            let pass = keeper.retiring_pass(&want(json!({}))).await;
            assert_eq!(reason(&pass), Reason::Deleting);
            assert!(!pass.is_retired() && pass.status().operation().is_some());
        }
        stall.lift();
        let pass = keeper.retire(&want(json!({}))).await;
        assert!(pass.is_retired() && pass.come_back_in().is_none());
        let line = "Deleting: finished, the pool is gone";
        assert_eq!(pass.status().to_string(), line);
        assert!(pass.status().external_ref().is_none() && keeper.live().is_null());
        assert_eq!(keeper.gke.writes(), ["delete"]);
    }
}

#[tokio::test]
async fn an_abandoned_pool_takes_no_call() {
    let mut keeper = Keeper::finding(json!({})).await;
    let desired = DesiredPool::builder(spec(json!({}))).deletion_policy(DeletionPolicy::Abandon);
    assert!(keeper.retiring_pass(&desired.build()).await.is_retired());
    assert!(keeper.gke.emulator.requests().is_empty());
}

#[tokio::test]
async fn a_missing_pool_or_cluster_counts_as_retired() {
    for fields in [json!({}), json!({"cluster": "gone"})] {
        let mut keeper = Keeper::start().await;
        assert!(keeper.retiring_pass(&want(fields)).await.is_retired());
        assert!(keeper.gke.writes().is_empty());
    }
}

#[tokio::test]
async fn a_deletion_is_sent_again_only_if_it_failed() {
    for (fault, deletions) in [
        (Fault::lose_reply(DELETE), 1),
        (Fault::refuse(DELETE, 403, "forbidden"), 2),
        (Fault::fail_operation(DELETE, "INTERNAL_ERROR"), 2),
    ] {
        let mut keeper = Keeper::keeping(json!({})).await;
        keeper.inject(fault);
        let pass = keeper.retire(&want(json!({}))).await;
        assert_eq!(reason(&pass), Reason::DeleteFailed);
        assert!(keeper.retire(&want(json!({}))).await.is_retired());
        assert_eq!(keeper.gke.writes(), vec!["delete"; deletions]);
    }
}

#[tokio::test]
async fn a_deletion_waits_for_a_rollout_that_renews_the_pools_groups() {
    let mut keeper = Keeper::keeping(blue_green()).await;
    let stall = keeper.inject(Fault::stall_operation(UPDATE));
    let rollout = keeper.pass(&want(larger())).await;
    let pass = keeper.retiring_pass(&want(larger())).await;
    assert_eq!(pass.status().operation(), rollout.status().operation());
    stall.lift();
    assert!(keeper.retire(&want(larger())).await.is_retired());
    assert_eq!(keeper.gke.writes(), ["update", "delete"]);
}

#[tokio::test]
async fn another_pool_under_the_same_name_is_not_deleted() {
    let mut keeper = Keeper::keeping(json!({})).await;
    keeper.gke.pools.delete(POOL).await.unwrap();
    keeper.gke.converge(&spec(json!({}))).await;
    for _ in 0..2 {
        let pass = keeper.retire(&want(json!({}))).await;
        assert_fails(&pass, ErrorKind::Conflict, "made anew");
    }
    assert_eq!(keeper.gke.writes(), ["delete", "create"]);
}

#[tokio::test]
async fn a_pool_that_is_swapped_during_the_pass_is_not_deleted() {
    let keeper = Keeper::keeping(json!({})).await;
    let stall = keeper.inject(Fault::stall_reply("container.operations.list"));
    let swap = async {
        stall.struck().await;
        keeper.gke.pools.delete(POOL).await.unwrap();
        keeper.put(json!({}));
        stall.lift();
    };
    let desired = want(json!({}));
    let pass = keeper.gke.pools.retire(&desired, keeper.status.as_ref());
    let (pass, ()) = tokio::join!(pass, swap);
    assert_eq!(pass.status().to_string(), "Deleting: the pool is changing");
    assert_eq!(keeper.gke.writes(), ["delete"]);
}
