//! Waiting for one claim, and reading its pool on demand.

use std::time::Duration;

use gcp_emulator::Fault;
use gke_nodepool::{Allow, DesiredPool, ErrorKind, Status};

use super::{CREATE, Rig, id, pool};

/// Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

impl Rig {
    async fn settled(&self) -> Option<Status> {
        self.fleet
            .wait_until_settled("web", PATIENCE)
            .await
            .unwrap()
    }
}

#[tokio::test]
async fn a_change_is_held_approved_and_waited_for_and_so_is_a_retirement() {
    let rig = Rig::start().await;
    rig.want("web", 3);
    assert!(rig.settled().await.unwrap().is_ready());

    rig.want("web", 1);
    let needed = rig.settled().await.unwrap().needs_consent().unwrap();
    assert_eq!((needed, rig.nodes("web")), (Allow::RemoveNodes, Some(3)));
    let approved = DesiredPool::builder(pool("web", 1)).allow(needed).build();
    rig.fleet.set(rig.claim("web", approved)).unwrap();
    assert!(rig.settled().await.unwrap().is_ready());
    assert_eq!(rig.nodes("web"), Some(1));

    rig.fleet.retire("web").unwrap();
    assert_eq!((rig.settled().await, rig.nodes("web")), (None, None));
}

#[tokio::test]
async fn a_wait_goes_on_through_an_outage_but_ends_at_a_lasting_refusal() {
    let rig = Rig::start().await;
    let _outage = rig.inject(Fault::refuse(CREATE, 503, "backendError").times(1));
    rig.want("web", 1);
    assert!(rig.settled().await.unwrap().is_ready());

    let _denial = rig.inject(Fault::refuse(
        "container.nodePools.delete",
        403,
        "forbidden",
    ));
    rig.fleet.retire("web").unwrap();
    let refused = rig.settled().await.unwrap();
    assert_eq!(refused.error_kind(), Some(ErrorKind::Permission));
}

#[tokio::test]
async fn a_refresh_finds_drift_before_the_interval_is_over() {
    let rig = Rig::start().await;
    rig.want("web", 3);
    assert!(rig.settled().await.unwrap().is_ready());
    let emulator = &rig.gke.emulator;
    emulator
        .set_node_pool_size(&id("web"), "us-central1-a", 1)
        .unwrap();
    rig.fleet.refresh("web").unwrap();
    assert!(rig.settled().await.unwrap().is_ready());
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
