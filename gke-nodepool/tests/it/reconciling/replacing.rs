//! Changes that need a new pool.

use std::time::Instant;

use gcp_emulator::Fault;
use gke_nodepool::{
    Allow, DesiredPool, ErrorKind, NodeConfig, NodePoolSpec, ObservedPool, PoolStatus,
    ProvisioningModel, Reason,
};
use serde_json::{Value, json};

use super::{CREATE, DELETE, Keeper, allowing, assert_fails, assert_ready, pause, reason, want};
use crate::support::{CLUSTER, POOL, spec};

fn spot() -> Value {
    json!({"config": {"spot": true}})
}

fn replacing() -> DesiredPool {
    allowing(Allow::ReplacePool, spot())
}

async fn keeping_two_nodes() -> Keeper {
    Keeper::keeping(json!({"initialNodeCount": 2})).await
}

impl Keeper {
    /// The cluster's pools, once GKE is at work on none.
    async fn idle_pools(&self) -> Vec<ObservedPool> {
        let is_idle = |pool: &ObservedPool| {
            matches!(pool.status(), Some(PoolStatus::Running | PoolStatus::Error))
        };
        let start = Instant::now();
        loop {
            let pools = self.gke.pools.list(CLUSTER).await.unwrap();
            if pools.iter().all(is_idle) {
                return pools;
            }
            pause(start, "an operation").await;
        }
    }

    /// Lets one more write of the replacement end, and tells whether any is left.
    async fn step(&mut self) -> bool {
        assert_eq!(reason(&self.pass(&replacing()).await), Reason::Updating);
        self.idle_pools().await;
        !self.gke.plan(spot()).await.is_empty()
    }

    fn count(&self, call: &str) -> usize {
        self.gke.writes().iter().filter(|it| *it == call).count()
    }
}

#[tokio::test]
async fn a_half_done_replacement_is_never_ready_or_missing_and_needs_no_status() {
    let observing = DesiredPool::builder(spec(spot())).observe_only(true);
    let observing = observing.build();
    for is_status_lost in [false, true] {
        let mut keeper = keeping_two_nodes().await;
        while keeper.step().await {
            keeper.status.take_if(|_| is_status_lost);
            let pools = &keeper.gke.pools;
            let held = pools.reconcile(&want(spot()), keeper.status.as_ref()).await;
            assert_fails(&held, ErrorKind::ConsentRequired, "half done");
            let seen = pools.reconcile(&observing, None).await;
            assert_eq!(reason(&seen), Reason::Unmanaged);
            assert!(seen.status().external_ref().is_some(), "{}", seen.status());
        }
        assert_ready(&keeper.rest(&replacing()).await);
        assert_eq!((keeper.count("create"), keeper.count("delete")), (2, 2));
        assert_eq!(keeper.idle_pools().await.len(), 1);
        assert_eq!(keeper.live()["config"]["spot"], true);
    }
}

#[tokio::test]
async fn a_successor_under_another_name_is_changed_and_retired_as_our_own() {
    let api = |model: ProvisioningModel, machine_type: &str| {
        let config = NodeConfig::builder()
            .provisioning_model(model)
            .machine_type(machine_type);
        let spec = NodePoolSpec::builder()
            .project("demo-project")
            .location("us-central1-a")
            .cluster("demo")
            .name_prefix("api-")
            .config(config.build());
        let desired = DesiredPool::builder(spec.build().unwrap());
        desired.allow(Allow::ReplacePool).build()
    };
    let mut keeper = Keeper::start().await;
    let before = keeper
        .settle(&api(ProvisioningModel::OnDemand, "e2-medium"))
        .await;
    let after = keeper
        .settle(&api(ProvisioningModel::Spot, "e2-medium"))
        .await;
    assert_ready(&after);
    assert_ne!(
        after.status().external_ref(),
        before.status().external_ref()
    );

    let larger = api(ProvisioningModel::Spot, "e2-standard-4");
    assert_ready(&keeper.rest(&larger).await);
    assert!(keeper.retire(&larger).await.is_retired());
    assert!(keeper.idle_pools().await.is_empty());
    assert_eq!((keeper.count("create"), keeper.count("delete")), (2, 2));
}

#[tokio::test]
async fn retiring_at_any_point_of_a_replacement_leaves_no_pool() {
    for steps in 1.. {
        let mut keeper = keeping_two_nodes().await;
        let mut has_more = true;
        for _ in 0..steps {
            has_more = keeper.step().await;
        }
        let pass = keeper.retire(&replacing()).await;
        assert!(pass.is_retired(), "after {steps}: {}", pass.status());
        assert!(keeper.idle_pools().await.is_empty());
        if !has_more {
            break;
        }
    }
}

#[tokio::test]
async fn a_failed_successor_is_reported_and_the_old_pool_stays() {
    let mut keeper = keeping_two_nodes().await;
    let before = keeper.live();
    keeper.inject(Fault::stockout(CREATE));
    for _ in 0..3 {
        let pass = keeper.settle(&replacing()).await;
        assert_fails(&pass, ErrorKind::Stockout, "GCE_STOCKOUT");
    }
    assert_eq!(keeper.live(), before);
    assert_eq!(keeper.gke.writes(), ["create"]);
}

#[tokio::test]
async fn a_write_that_fails_is_reported_before_it_is_sent_again() {
    let mut keeper = keeping_two_nodes().await;
    keeper.inject(Fault::fail_operation(DELETE, "INTERNAL_ERROR"));
    let pass = keeper.settle(&replacing()).await;
    assert_eq!(reason(&pass), Reason::UpdateFailed);
    assert_eq!(keeper.count("delete"), 1);
    assert_ready(&keeper.settle(&replacing()).await);
}

#[tokio::test]
async fn a_replacement_that_leaves_the_same_difference_is_not_repeated() {
    let mut keeper = keeping_two_nodes().await;
    while keeper.step().await {}
    let mark = keeper.live()["config"]["metadata"].take();
    keeper.put(json!({"config": {"metadata": mark}}));
    let pass = keeper.rest(&replacing()).await;
    assert_fails(&pass, ErrorKind::Conflict, "still differs in config.spot");
}

#[tokio::test]
async fn a_stranger_that_takes_the_name_half_way_is_not_retired() {
    let mut keeper = keeping_two_nodes().await;
    assert!(keeper.step().await);
    keeper.gke.pools.delete(POOL).await.unwrap();
    keeper.put(json!({}));
    let pass = keeper.retire(&replacing()).await;
    assert_fails(&pass, ErrorKind::Conflict, "made anew");
    assert_eq!(keeper.idle_pools().await[0].id().to_string(), POOL);
}

#[tokio::test]
async fn a_pool_made_anew_at_any_point_of_a_replacement_is_not_ours() {
    for (steps, is_status_lost) in [(0, false), (1, false), (2, false), (2, true)] {
        let mut keeper = keeping_two_nodes().await;
        if steps == 0 {
            keeper.inject(Fault::refuse(CREATE, 403, "QUOTA_EXCEEDED"));
            assert!(keeper.pass(&replacing()).await.error().is_some());
        }
        for step in 0..steps {
            keeper.status.take_if(|_| is_status_lost && step > 0);
            keeper.step().await;
        }
        for pool in keeper.idle_pools().await {
            let id = pool.id().to_string();
            keeper.gke.pools.delete(id.as_str()).await.unwrap();
        }
        keeper.put(json!({}));
        let writes = keeper.gke.writes();
        let pass = keeper.retire(&replacing()).await;
        assert_fails(&pass, ErrorKind::Conflict, "made anew");
        let pass = keeper.rest(&replacing()).await;
        assert_fails(&pass, ErrorKind::ConsentRequired, "when it was adopted");
        assert_eq!(keeper.gke.writes(), writes);
    }
}

#[tokio::test]
async fn a_spec_that_is_renamed_at_any_point_of_a_replacement_is_refused() {
    let renamed = allowing(Allow::ReplacePool, json!({"name": "api"}));
    let mut keeper = keeping_two_nodes().await;
    while keeper.step().await {
        let writes = keeper.gke.writes();
        assert_fails(&keeper.pass(&renamed).await, ErrorKind::Conflict, POOL);
        assert_fails(&keeper.retire(&renamed).await, ErrorKind::Conflict, POOL);
        assert_eq!(keeper.gke.writes(), writes);
    }
    assert_ready(&keeper.rest(&replacing()).await);
}

#[tokio::test]
async fn a_write_of_a_replacement_that_leaves_no_trace_is_held() {
    let mut keeper = keeping_two_nodes().await;
    let before = keeper.live();
    while keeper.live()["config"]["labels"] == before["config"]["labels"] {
        keeper.step().await;
    }
    let updates = keeper.count("update");
    for _ in 0..2 {
        // As if something took the note off the old pool at once.
        keeper.put(json!({"initialNodeCount": 2}));
        keeper.step().await;
    }
    let noted = keeper.live()["config"]["labels"].take();
    keeper.put(json!({"initialNodeCount": 2}));
    let pass = keeper.rest(&replacing()).await;
    assert_fails(&pass, ErrorKind::Conflict, "keeps reporting success");
    assert_eq!(keeper.count("update"), updates + 2);

    keeper.put(json!({"initialNodeCount": 2, "config": {"labels": noted}}));
    assert_ready(&keeper.settle(&replacing()).await);
}

#[tokio::test]
async fn a_stored_plan_does_not_take_over_the_replacement_of_another_spec() {
    let mut keeper = keeping_two_nodes().await;
    let other = json!({"config": {"preemptible": true}});
    let stored = keeper.gke.plan(other).await;
    assert_eq!(stored.impact(), gke_nodepool::Impact::ReplacePool);
    keeper.step().await;
    let applied = keeper.gke.pools.apply(stored, Allow::ReplacePool).await;
    assert_eq!(applied.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(keeper.gke.writes(), ["create"]);
}
