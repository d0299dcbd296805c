//! Shutdown, and the start after it.

use futures_util::{FutureExt, StreamExt};
use gke_nodepool::{ErrorKind, Status};

use super::*;

#[tokio::test]
async fn shutdown_waits_for_a_write_and_the_next_fleet_carries_on_from_its_status() {
    let mut rig = Rig::start().await;
    let answer = rig.inject(Fault::stall_reply(CREATE));
    rig.want("web", 1);
    answer.struck().await;
    assert!(
        tokio::time::timeout(OFTEN, rig.fleet.shutdown())
            .await
            .is_err()
    );
    answer.lift();
    soon(rig.fleet.shutdown()).await;

    let last = rig.updates.next_update().await.unwrap();
    assert!(last.status().operation().is_some(), "{last}");
    assert!(rig.updates.next_update().await.is_none());
    let claim = rig.claim("web", pool("web", 1));
    assert_eq!(
        rig.fleet.set(claim.clone()).unwrap_err().kind(),
        ErrorKind::Cancelled
    );

    let stored = serde_json::to_string(last.status()).unwrap();
    let status: Status = serde_json::from_str(&stored).unwrap();
    (rig.fleet, rig.updates) = Fleet::builder().start().unwrap();
    rig.fleet.set(claim.last_status(status)).unwrap();
    rig.all_ready().await;
    assert_eq!(rig.gke.writes(), ["create"]);
}

#[tokio::test]
async fn shutdown_does_not_wait_for_a_read_and_no_write_follows() {
    let rig = Rig::start().await;
    let read = rig.inject(Fault::stall(LIST));
    rig.want("web", 1);
    read.struck().await;
    soon(rig.fleet.shutdown()).await;
    read.lift();
    tokio::time::sleep(OFTEN).await;
    assert_eq!(rig.gke.emulator.requests().len(), 1);
}

#[tokio::test]
async fn dropping_the_fleet_ends_the_stream_and_deletes_nothing() {
    let rig = Rig::start().await;
    rig.want("web", 1);
    rig.all_ready().await;
    drop(rig.fleet);
    assert_eq!(soon(rig.updates.count()).await, 1);
    assert_eq!(rig.gke.writes(), ["create"]);
}

#[tokio::test]
async fn a_fleet_runs_without_a_listener() {
    let mut rig = Rig::start().await;
    (rig.fleet, _) = Fleet::builder().start().unwrap();
    rig.want("web", 1);
    rig.all_ready().await;
    assert_eq!(rig.nodes("web"), Some(1));
}

#[test]
fn a_fleet_needs_a_runtime_and_stops_with_it() {
    assert_eq!(
        Fleet::builder().start().unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let (fleet, mut updates) = runtime
        .block_on(async { Fleet::builder().start() })
        .unwrap();
    drop(runtime);
    assert!(fleet.shutdown().now_or_never().is_some());
    assert!(matches!(updates.next_update().now_or_never(), Some(None)));
}
