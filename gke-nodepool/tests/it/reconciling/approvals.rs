//! Consent to one plan.

use gcp_emulator::Fault;
use gke_nodepool::{Allow, Approval, DesiredPool, ErrorKind, Reconciled};
use serde_json::{Value, json};

use super::{CREATE, DELETE, Keeper, assert_fails, assert_ready, larger, machine};
use crate::faults::UPDATE;
use crate::support::{CLUSTER, POOL, merged, spec};

const SET_SIZE: &str = "container.nodePools.setSize";
const SET_AUTOSCALING: &str = "container.nodePools.setAutoscaling";

fn three_nodes() -> Value {
    json!({"initialNodeCount": 3})
}

fn nodes(count: u32) -> Value {
    json!({"nodeCount": count})
}

/// A resize, and then a rollout.
fn fewer_and_larger() -> Value {
    merged(nodes(1), larger())
}

fn spot() -> Value {
    json!({"config": {"spot": true}})
}

fn with(approval: Option<&Approval>, fields: Value) -> DesiredPool {
    let desired = DesiredPool::builder(spec(fields)).maybe_approval(approval.cloned());
    serde_json::from_value(json!(desired.build())).unwrap()
}

#[track_caller]
fn assert_held(pass: &Reconciled) {
    assert_fails(pass, ErrorKind::ConsentRequired, "does not allow");
}

impl Keeper {
    /// The pool with these fields, and an approval of the plan that is held for it.
    async fn approve(&mut self, fields: Value) -> DesiredPool {
        let held = self.rest(&with(None, fields.clone())).await;
        assert_held(&held);
        with(Some(&Approval::new(held.plan().unwrap().clone())), fields)
    }

    /// Has the approval taken up by a pass whose write meets an outage.
    async fn fail_at(&mut self, method: &str, desired: &DesiredPool) {
        self.inject(Fault::refuse(method, 503, "backendError").times(1));
        assert_fails(&self.settle(desired).await, ErrorKind::Unavailable, "503");
    }

    fn resize_from_outside(&self, nodes: u64) {
        let emulator = &self.gke.emulator;
        let resized = emulator.set_node_pool_size(POOL, "us-central1-a", nodes);
        resized.unwrap();
    }

    fn nodes(&self) -> u64 {
        let sizes = self.gke.emulator.node_pool_sizes(POOL);
        sizes.unwrap().values().sum()
    }

    fn machine_type(&self) -> Value {
        self.live()["config"]["machineType"].take()
    }
}

#[tokio::test]
async fn a_plan_found_at_adoption_is_carried_out_through_failures_and_harmless_drift() {
    let mut keeper = Keeper::finding(three_nodes()).await;
    let tags = |tag| json!({"config": {"tags": [tag]}});
    let approved = keeper.approve(merged(fewer_and_larger(), tags("a"))).await;
    keeper.fail_at(SET_SIZE, &approved).await;
    keeper.gke.converge(&spec(tags("b"))).await;
    keeper.inject(Fault::fail_operation(SET_SIZE, "INTERNAL_ERROR").times(1));
    assert!(keeper.settle(&approved).await.error().is_some());
    keeper.fail_at(UPDATE, &approved).await;

    assert_ready(&keeper.rest(&approved).await);
    assert_eq!(keeper.nodes(), 1);
    assert_eq!(keeper.gke.emulator.node_recreations(POOL), Some(1));
}

#[tokio::test]
async fn the_same_drift_is_held_when_it_comes_back_with_a_status_or_without() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let approved = keeper.approve(larger()).await;
    assert_ready(&keeper.rest(&approved).await);
    keeper.gke.converge(&spec(machine("e2-medium"))).await;
    for is_status_lost in [false, true] {
        keeper.status.take_if(|_| is_status_lost);
        let pass = keeper.rest(&approved).await;
        assert_fails(&pass, ErrorKind::ConsentRequired, "approval does not cover");
        assert_eq!(keeper.machine_type(), "e2-medium");
    }
}

#[tokio::test]
async fn a_step_that_is_undone_before_the_next_pass_is_not_sent_again() {
    let mut keeper = Keeper::keeping(three_nodes()).await;
    let approved = keeper.approve(nodes(1)).await;
    assert!(keeper.pass(&approved).await.status().operation().is_some());
    keeper.let_gke_finish().await;
    keeper.gke.converge(&spec(nodes(3))).await;
    assert_held(&keeper.rest(&approved).await);
    assert_eq!(keeper.nodes(), 3);
}

#[tokio::test]
async fn a_step_whose_reply_was_lost_is_not_sent_again_once_it_is_undone() {
    let autoscaled_to = |most| json!({"autoscaling": {"enabled": true, "maxNodeCount": most}});
    for (method, before, after) in [
        (SET_SIZE, nodes(3), nodes(1)),
        (SET_AUTOSCALING, autoscaled_to(5), autoscaled_to(1)),
    ] {
        let mut keeper = Keeper::keeping(three_nodes()).await;
        keeper.gke.converge(&spec(before.clone())).await;
        let approved = keeper.approve(after).await;
        let lost = keeper.inject(Fault::lose_reply(method).times(1));
        assert!(!keeper.pass(&approved).await.status().is_ready());
        assert_eq!(lost.strikes(), 1);
        keeper.let_gke_finish().await;
        keeper.gke.converge(&spec(before)).await;
        assert_held(&keeper.rest(&approved).await);
    }
}

#[tokio::test]
async fn a_status_from_before_a_step_does_not_send_it_again_once_it_is_undone() {
    for (method, before, after) in [
        (SET_SIZE, nodes(3), nodes(1)),
        (UPDATE, machine("e2-medium"), larger()),
    ] {
        let mut keeper = Keeper::keeping(three_nodes()).await;
        let approved = keeper.approve(after).await;
        keeper.inject(Fault::refuse(method, 403, "forbidden").times(1));
        assert!(keeper.settle(&approved).await.error().is_some());
        let stale = keeper.status.clone();
        assert_ready(&keeper.rest(&approved).await);

        keeper.gke.converge(&spec(before)).await;
        keeper.status = stale;
        assert_held(&keeper.rest(&approved).await);
    }
}

#[tokio::test]
async fn a_plan_that_has_gone_stale_never_counts() {
    let mut keeper = Keeper::keeping(three_nodes()).await;
    let approved = keeper.approve(nodes(1)).await;
    for size in [5, 3] {
        keeper.resize_from_outside(size);
        assert_held(&keeper.rest(&approved).await);
    }
    assert!(keeper.gke.writes().is_empty());

    let approved = keeper.approve(nodes(1)).await;
    let tagged = spec(json!({"config": {"tags": ["a"]}}));
    keeper.gke.converge(&tagged).await;
    assert_held(&keeper.rest(&approved).await);
    assert_eq!(keeper.nodes(), 3);
}

#[tokio::test]
async fn other_drift_is_held_and_ends_the_approval() {
    // A resize of more nodes than was shown, and one that was not shown at all.
    for fields in [fewer_and_larger(), merged(nodes(3), larger())] {
        let mut keeper = Keeper::keeping(three_nodes()).await;
        let first = if fields["nodeCount"] == 1 {
            SET_SIZE
        } else {
            UPDATE
        };
        let approved = keeper.approve(fields).await;
        keeper.fail_at(first, &approved).await;
        for size in [9, 3] {
            keeper.resize_from_outside(size);
            assert_held(&keeper.rest(&approved).await);
            assert_eq!(keeper.nodes(), size);
        }
        assert_eq!(keeper.machine_type(), "e2-medium");
    }
}

#[tokio::test]
async fn a_field_that_someone_has_given_a_third_value_is_held() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let approved = keeper.approve(larger()).await;
    // After an outage, the other rollout would be taken for our own.
    keeper.inject(Fault::refuse(UPDATE, 403, "forbidden").times(1));
    assert!(keeper.settle(&approved).await.error().is_some());
    keeper.gke.converge(&spec(machine("e2-standard-8"))).await;
    assert_held(&keeper.rest(&approved).await);
    assert_eq!(keeper.machine_type(), "e2-standard-8");
}

#[tokio::test]
async fn another_spec_or_a_withdrawal_ends_it_for_good() {
    for is_withdrawn in [false, true] {
        let mut keeper = Keeper::keeping(three_nodes()).await;
        let approved = keeper.approve(larger()).await;
        keeper.fail_at(UPDATE, &approved).await;
        let other = match is_withdrawn {
            true => with(None, larger()),
            false => with(approved.approval(), merged(nodes(3), larger())),
        };
        for desired in [other, approved] {
            assert_held(&keeper.rest(&desired).await);
        }
        assert_eq!(keeper.machine_type(), "e2-medium");
    }
}

#[tokio::test]
async fn a_pool_that_someone_made_anew_is_not_covered() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let approved = keeper.approve(larger()).await;
    keeper.fail_at(UPDATE, &approved).await;
    keeper.gke.pools.delete(POOL).await.unwrap();
    keeper.gke.converge(&spec(json!({}))).await;
    assert_held(&keeper.rest(&approved).await);
    assert_eq!(keeper.machine_type(), "e2-medium");
}

#[tokio::test]
async fn a_replacement_runs_to_its_end_with_the_resize_that_follows_it() {
    let mut keeper = Keeper::keeping(three_nodes()).await;
    let approved = keeper.approve(merged(spot(), nodes(1))).await;
    keeper.fail_at(CREATE, &approved).await;
    keeper.fail_at(DELETE, &approved).await;
    assert_ready(&keeper.rest(&approved).await);
    assert_eq!(keeper.live()["config"]["spot"], true);
    assert_eq!(keeper.nodes(), 1);

    keeper.resize_from_outside(3);
    assert_held(&keeper.rest(&approved).await);
}

#[tokio::test]
async fn the_resize_after_a_replacement_covers_the_nodes_of_added_zones() {
    let mut keeper = Keeper::keeping(three_nodes()).await;
    let zones = json!({"locations": ["us-central1-a", "us-central1-b", "us-central1-c"]});
    let fields = merged(merged(spot(), nodes(1)), zones);
    let approved = keeper.approve(fields).await;
    assert_ready(&keeper.rest(&approved).await);
    assert_eq!(keeper.nodes(), 3);
}

#[tokio::test]
async fn the_resize_after_a_replacement_does_not_cover_nodes_that_were_added_meanwhile() {
    let mut keeper = Keeper::keeping(three_nodes()).await;
    let approved = keeper.approve(merged(spot(), nodes(5))).await;
    keeper.fail_at(DELETE, &approved).await;
    keeper.resize_from_outside(8);
    assert_held(&keeper.rest(&approved).await);
    assert_eq!(keeper.live()["config"]["spot"], true);
    assert_eq!(keeper.nodes(), 8);
}

#[tokio::test]
async fn a_half_done_replacement_whose_approval_is_lost_waits_for_one_of_its_own() {
    let mut keeper = Keeper::keeping(three_nodes()).await;
    let approved = keeper.approve(spot()).await;
    keeper.fail_at(DELETE, &approved).await;
    keeper.status = None;
    let held = keeper.rest(&approved).await;
    assert_held(&held);
    assert_eq!(held.status().needs_consent(), Some(Allow::ReplacePool));
    assert_eq!(keeper.gke.pools.list(CLUSTER).await.unwrap().len(), 2);

    let approved = keeper.approve(spot()).await;
    assert_ready(&keeper.rest(&approved).await);
    assert_eq!(keeper.gke.pools.list(CLUSTER).await.unwrap().len(), 1);
}
