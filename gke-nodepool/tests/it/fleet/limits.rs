//! GKE's limits, which the emulator enforces too.

use gke_nodepool::ErrorKind;

use super::*;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

fn waiting_for(rig: &Rig, limit: &str) -> usize {
    NAMES.iter().filter(|name| rig.says(name, limit)).count()
}

fn refusals(rig: &Rig) -> usize {
    let requests = rig.gke.emulator.requests();
    requests
        .iter()
        .filter(|it| it.status() == Some(429))
        .count()
}

#[tokio::test]
async fn a_full_cluster_queues_its_pools_and_holds_up_no_other() {
    let rig = Rig::with(Fleet::builder().operations_per_cluster(2).start().unwrap()).await;
    rig.gke
        .emulator
        .limit_cluster_operations(CLUSTER, 2)
        .unwrap();
    let stall = rig.inject(Fault::stall_operation(CREATE).times(2));
    NAMES.iter().for_each(|name| rig.want(name, 1));
    until(|| waiting_for(&rig, "limit on operations") == 3 && stall.strikes() == 2).await;

    rig.add_cluster("other");
    let elsewhere = pool_with("web", json!({"cluster": "other"}));
    rig.fleet.set(rig.claim("elsewhere", elsewhere)).unwrap();
    until(|| rig.says("elsewhere", "UpToDate")).await;
    assert_eq!(rig.calls(CREATE), 3);

    stall.lift();
    rig.all_ready().await;
    assert_eq!((rig.calls(CREATE), refusals(&rig)), (6, 0));
}

#[tokio::test]
async fn writes_beyond_the_limit_wait_for_the_next_minute() {
    let rig = Rig::with(Fleet::builder().writes_per_minute(3).start().unwrap()).await;
    rig.gke
        .emulator
        .limit_gke_writes(3, Duration::from_secs(60));
    NAMES.iter().for_each(|name| rig.want(name, 1));
    until(|| waiting_for(&rig, "limit on writes") == 2 && waiting_for(&rig, "UpToDate") == 3).await;
    assert_eq!(rig.calls(CREATE), 3);

    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(90)).await;
    tokio::time::resume();
    rig.all_ready().await;
    assert_eq!((rig.calls(CREATE), refusals(&rig)), (5, 0));
}

#[tokio::test]
async fn a_lower_limit_at_gke_is_waited_out() {
    let mut rig = Rig::start().await;
    rig.gke
        .emulator
        .limit_cluster_operations(CLUSTER, 1)
        .unwrap();
    let stall = rig.inject(Fault::stall_operation(CREATE));
    rig.want("a", 1);
    stall.struck().await;
    rig.want("b", 1);
    let waiting = rig.update(|it| it.claim() == "b").await;
    assert!(waiting.error().is_none() && refusals(&rig) > 0, "{waiting}");
    stall.lift();
    rig.all_ready().await;
}

#[tokio::test]
async fn a_limit_of_zero_is_refused() {
    for (started, limit) in [
        (
            Fleet::builder().writes_per_minute(0).start(),
            "writes_per_minute",
        ),
        (
            Fleet::builder().operations_per_cluster(0).start(),
            "operations_per_cluster",
        ),
    ] {
        let error = started.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.message().contains(limit), "{error}");
    }
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_keeps_its_place_in_the_cluster() {
    let rig = Rig::with(Fleet::builder().operations_per_cluster(1).start().unwrap()).await;
    rig.inject(Fault::lose_reply(CREATE));
    rig.want("a", 1);
    let reads = rig.inject(Fault::stall("container.operations.list").nth(2));
    until(|| rig.fleet.status("a").is_some()).await;
    reads.struck().await;
    rig.want("b", 1);
    until(|| rig.says("b", "limit on operations")).await;
    reads.lift();
    rig.all_ready().await;
}
