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
    keeper.put(json!({}));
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
