//! One bad pool holds up no other.

use gke_nodepool::{ErrorKind, Reason};
use tokio::time::Instant;

use super::*;

#[tokio::test]
async fn stalled_failing_and_homeless_pools_hold_up_no_other() {
    let mut rig = Rig::start().await;
    rig.add_cluster("silent");
    rig.inject(
        Fault::stall(LIST)
            .path_containing("clusters/silent")
            .always(),
    );
    for (name, fault) in [
        ("stalled", Fault::stall("container.nodePools.setSize")),
        (
            "denied",
            Fault::refuse("container.nodePools.setSize", 403, "forbidden"),
        ),
    ] {
        rig.seed(&pool(name, 1));
        rig.inject(fault.path_containing(name).always());
        rig.want(name, 2);
    }
    for cluster in ["silent", "missing"] {
        let spec = pool_with("web", json!({"cluster": cluster}));
        rig.fleet.set(rig.claim(cluster, spec)).unwrap();
    }
    rig.want("good", 1);

    let denied = rig.update(|it| it.claim() == "denied").await;
    assert_eq!(denied.error().unwrap().kind(), ErrorKind::Permission);
    until(|| rig.says("good", "UpToDate") && rig.says("missing", "DependencyNotFound")).await;
    assert_eq!(
        ["silent", "stalled"].map(|it| rig.fleet.status(it)),
        [None, None]
    );
}

#[tokio::test]
async fn the_pools_of_an_unreadable_cluster_back_off_together_and_recover() {
    let mut rig = Rig::start().await;
    let started = Instant::now();
    let claims =
        ["a", "b", "c"].map(|name| rig.claim(name, pool_with(name, json!({"cluster": "late"}))));
    assert!(rig.fleet.replace_all(claims).is_empty());
    let update = rig.update(|_| true).await;
    assert_eq!(
        update.status().condition().reason(),
        Reason::DependencyNotFound
    );

    until(|| rig.calls(LIST) >= 4).await;
    // The three pauses are at least 250, 375 and 750 ms.
    assert!(started.elapsed() >= Duration::from_millis(1_375));
    rig.add_cluster("late");
    rig.all_ready().await;
    assert_eq!(rig.calls(CREATE), 3);
}

#[tokio::test]
async fn a_creation_whose_answer_is_lost_is_not_sent_again() {
    let rig = Rig::start().await;
    rig.inject(Fault::lose_reply(CREATE));
    rig.want("web", 1);
    rig.all_ready().await;
    assert_eq!(rig.gke.writes(), ["create"]);
}
