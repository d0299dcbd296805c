//! Refusals, failures, lost replies and lost statuses.

use std::time::Duration;

use gcp_emulator::{BusyMessage, Fault};
use gke_nodepool::{ErrorKind, Reason};
use serde_json::json;

use super::{CREATE, Keeper, assert_fails, assert_ready, insist_on, larger, reason, want};
use crate::faults::{UPDATE, three_updates};
use crate::support::CLUSTER;

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_sent_again() {
    let mut keeper = Keeper::start().await;
    let autoscaled = json!({"autoscaling": {"enabled": true, "maxNodeCount": 3}});
    let edits = [
        ("create", json!({})),
        (
            "setManagement",
            json!({"management": {"autoRepair": false}}),
        ),
        ("update", larger()),
        ("setSize", json!({"nodeCount": 2})),
        ("setAutoscaling", autoscaled),
    ];
    for (call, fields) in edits.clone() {
        keeper.inject(Fault::lose_reply(format!("container.nodePools.{call}")));
        let desired = want(fields);
        let pass = keeper.pass(&desired).await;
        assert!(pass.error().unwrap().outcome_is_unknown());
        assert_ready(&keeper.rest(&desired).await);
    }
    assert_eq!(keeper.gke.writes(), edits.map(|(call, _)| call));
}

#[tokio::test]
async fn a_write_that_never_arrived_is_sent_by_the_next_pass() {
    let mut keeper = Keeper::keeping(json!({})).await;
    keeper.inject(Fault::refuse(UPDATE, 503, "backendError"));
    let pass = keeper.pass(&want(larger())).await;
    assert_eq!(reason(&pass), Reason::UpdateFailed);
    assert_ready(&keeper.rest(&want(larger())).await);
    assert_eq!(keeper.gke.writes(), ["update", "update"]);
}

#[tokio::test]
async fn without_a_status_a_running_rollout_is_found_and_not_sent_again() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let stall = keeper.inject(Fault::stall_operation(UPDATE));
    let first = keeper.pass(&want(larger())).await;
    keeper.status = None;
    let second = keeper.pass(&want(larger())).await;
    assert_eq!(second.status().operation(), first.status().operation());
    stall.lift();
    assert_ready(&keeper.rest(&want(larger())).await);
    assert_eq!(keeper.gke.writes(), ["update"]);
}

#[tokio::test]
async fn a_caller_that_keeps_no_status_still_sends_each_write_once() {
    let mut keeper = Keeper::finding(json!({})).await;
    let desired = insist_on(three_updates());
    for _ in 0..3 {
        assert_eq!(reason(&keeper.pass(&desired).await), Reason::Updating);
        keeper.status = None;
        keeper.let_gke_finish().await;
    }
    assert_ready(&keeper.pass(&desired).await);
    assert_eq!(keeper.gke.writes(), ["update"; 3]);
}

#[tokio::test]
async fn a_busy_cluster_is_no_failure() {
    let mut keeper = Keeper::start().await;
    let (emulator, form) = (&keeper.gke.emulator, BusyMessage::IncompatibleOperation);
    let blocker = emulator.start_cluster_operation(CLUSTER, form).unwrap();
    let pass = keeper.pass(&want(json!({}))).await;
    assert_eq!(reason(&pass), Reason::Updating);
    assert!(pass.error().is_none());
    assert!(pass.status().to_string().contains(blocker.name()));
    blocker.finish();
    assert_ready(&keeper.rest(&want(json!({}))).await);
}

#[tokio::test]
async fn an_operation_that_keeps_failing_is_sent_ever_more_rarely() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let desired = want(json!({"config": {"tags": ["a"]}}));
    keeper.inject(Fault::fail_operation(UPDATE, "INTERNAL_ERROR").times(5));
    let mut pauses = Vec::new();
    for _ in 0..5 {
        let pass = keeper.settle(&desired).await;
        assert_eq!(reason(&pass), Reason::UpdateFailed);
        pauses.extend(pass.come_back_in());
    }
    assert!(pauses[4] >= Duration::from_secs(3), "{pauses:?}");
    assert_ready(&keeper.rest(&desired).await);
}

#[tokio::test]
async fn a_lack_of_quota_is_named_and_tried_again_slowly() {
    let mut keeper = Keeper::start().await;
    let why = "Insufficient regional quota to satisfy request";
    keeper.inject(Fault::refuse(CREATE, 403, "forbidden").message(why));
    let pass = keeper.pass(&want(json!({}))).await;
    assert_fails(&pass, ErrorKind::Quota, why);
    assert!(pass.come_back_in().unwrap() >= Duration::from_secs(45));
}

#[tokio::test]
async fn a_pool_that_met_a_stockout_is_reported_and_not_created_again() {
    let mut keeper = Keeper::start().await;
    keeper.inject(Fault::stockout(CREATE));
    let pass = keeper.settle(&want(json!({}))).await;
    assert_fails(&pass, ErrorKind::Stockout, "creating the pool");
    let line = pass.status().to_string();
    assert_eq!(line.matches("GCE_STOCKOUT").count(), 1, "{line}");
    let pass = keeper.rest(&want(json!({}))).await;
    assert_fails(&pass, ErrorKind::Other, "GCE_STOCKOUT");
    assert_eq!(keeper.gke.writes(), ["create"]);
}

#[tokio::test]
async fn a_failed_read_keeps_what_was_observed_and_is_not_taken_for_a_missing_pool() {
    let mut keeper = Keeper::keeping(json!({})).await;
    keeper.inject(Fault::refuse("container.nodePools.list", 403, "forbidden"));
    let pass = keeper.pass(&want(json!({}))).await;
    assert_fails(&pass, ErrorKind::Permission, "listing the node pools");
    assert_eq!(pass.status().instance_group_urls().len(), 1);
    assert!(keeper.gke.writes().is_empty());
}

#[tokio::test]
async fn a_pass_ends_though_google_never_answers() {
    let keeper = Keeper::start().await;
    let stall = keeper.inject(Fault::stall("container.nodePools.list").always());
    let desired = want(json!({}));
    let two_minutes = async {
        stall.struck().await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(120)).await;
        tokio::time::resume();
    };
    let (pass, ()) = tokio::join!(keeper.gke.pools.reconcile(&desired, None), two_minutes);
    assert_eq!(reason(&pass), Reason::UpdateFailed);
    assert!(pass.come_back_in().is_some());
}
