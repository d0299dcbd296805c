//! Waiting for one claim, and reading its pool on demand.

use std::time::Duration;

use gcp_emulator::Fault;
use gke_nodepool::{Allow, Approval, DesiredPool, ErrorKind, Result, Settled, StatusUpdate};

use super::{CREATE, Rig, id, pool, soon, until};

/// Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

impl Rig {
    async fn settled(&self, name: &str) -> Result<Settled> {
        self.fleet.wait_until_settled(name, PATIENCE).await
    }

    async fn ready(&self) {
        let settled = self.settled("web").await;
        assert!(matches!(settled, Ok(Settled::Ready(_))), "{settled:?}");
    }

    async fn not_ready(&self) -> StatusUpdate {
        match self.settled("web").await {
            Ok(Settled::NotReady(update)) => update,
            other => panic!("{other:?}"),
        }
    }

    fn resize_from_outside(&self, name: &str, nodes: u64) {
        let emulator = &self.gke.emulator;
        let resized = emulator.set_node_pool_size(&id(name), "us-central1-a", nodes);
        resized.unwrap();
    }
}

#[tokio::test]
async fn an_approval_outlasts_an_outage_and_does_not_cover_the_same_drift_again() {
    let rig = Rig::start().await;
    rig.seed(&pool("web", 3));
    rig.want("web", 1);
    for _ in 0..2 {
        let held = rig.not_ready().await;
        assert_eq!(held.status().needs_consent(), Some(Allow::RemoveNodes));
        assert_eq!(rig.nodes("web"), Some(3));

        let outage = Fault::refuse("container.nodePools.setSize", 503, "backendError");
        let outage = rig.inject(outage.times(1));
        let approval = Approval::new(held.plan().unwrap().clone());
        let approved = DesiredPool::builder(pool("web", 1)).approval(approval);
        rig.fleet.set(rig.claim("web", approved.build())).unwrap();
        rig.ready().await;
        assert_eq!((rig.nodes("web"), outage.strikes()), (Some(1), 1));

        rig.resize_from_outside("web", 3);
        rig.fleet.refresh("web").unwrap();
    }
}

#[tokio::test]
async fn a_retired_claim_is_told_from_one_that_is_forgotten_or_was_never_set() {
    let rig = Rig::start().await;
    let unknown = async |name| rig.settled(name).await.unwrap_err().kind() == ErrorKind::NotFound;
    rig.want("web", 1);
    rig.ready().await;
    rig.fleet.retire("web").unwrap();
    assert!(unknown("wbe").await);
    // The second wait begins after the retirement has ended.
    for _ in 0..2 {
        assert!(matches!(rig.settled("web").await, Ok(Settled::Retired)));
        assert_eq!(rig.nodes("web"), None);
    }

    rig.want("web", 1);
    rig.ready().await;
    rig.fleet.forget("web");
    assert!(unknown("web").await);
}

#[tokio::test]
async fn claims_that_are_refreshed_without_a_pause_still_converge() {
    let rig = Rig::start().await;
    let names = ["web", "api"];
    names.iter().for_each(|name| rig.want(name, 2));
    soon(async {
        while !names.iter().all(|name| rig.says(name, "UpToDate")) {
            for name in names {
                rig.fleet.refresh(name).unwrap();
            }
            tokio::task::yield_now().await;
        }
    })
    .await;
    assert_eq!(names.map(|name| rig.nodes(name)), [Some(2); 2]);
    assert_eq!(rig.calls(CREATE), 2);
}

#[tokio::test]
async fn a_pass_that_has_read_the_pool_already_does_not_answer_a_refresh() {
    let rig = Rig::start().await;
    rig.want("web", 3);
    rig.ready().await;
    let slow = rig.inject(Fault::stall_reply("compute.instanceGroupManagers.get").times(1));
    rig.fleet.refresh("web").unwrap();
    until(|| slow.strikes() == 1).await;
    rig.resize_from_outside("web", 1);
    rig.fleet.refresh("web").unwrap();
    slow.lift();
    rig.ready().await;
    assert_eq!(rig.nodes("web"), Some(3));
}

#[tokio::test]
async fn a_wait_goes_on_through_an_outage_but_ends_at_a_lasting_refusal() {
    let rig = Rig::start().await;
    let _outage = rig.inject(Fault::refuse(CREATE, 503, "backendError").times(1));
    rig.want("web", 1);
    rig.ready().await;

    let _denial = rig.inject(Fault::refuse(
        "container.nodePools.delete",
        403,
        "forbidden",
    ));
    rig.fleet.retire("web").unwrap();
    let refused = rig.not_ready().await;
    assert_eq!(refused.error().unwrap().kind(), ErrorKind::Permission);
}

#[tokio::test]
async fn a_refresh_finds_drift_before_the_interval_is_over() {
    let rig = Rig::start().await;
    rig.want("web", 3);
    rig.ready().await;
    rig.resize_from_outside("web", 1);
    rig.fleet.refresh("web").unwrap();
    rig.ready().await;
    assert_eq!(rig.nodes("web"), Some(3));
    assert_eq!(
        rig.fleet.refresh("other").unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn a_wait_ends_at_its_timeout_and_at_a_shutdown() {
    let rig = Rig::start().await;
    let _stall = rig.inject(Fault::stall_operation(CREATE));
    rig.want("web", 1);
    let wait = |timeout| rig.fleet.wait_until_settled("web", timeout);
    let late = wait(Duration::from_millis(50)).await;
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Timeout);
    let (stopped, ()) = tokio::join!(wait(PATIENCE), rig.fleet.shutdown());
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
}
