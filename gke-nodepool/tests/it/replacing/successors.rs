//! Successors that fail, come late, or belong to someone else.

use gcp_emulator::Fault;
use gke_nodepool::{Allow, DesiredPool};
use serde_json::json;

use super::calls::{CREATE, DELETE, INSTANCES, at_last_of, rehearse, up_to_each_write};
use super::case::{NAMED, PREFIXED, ZONES};
use super::stage::{DRIVERS, Driver, Stage};
use crate::support::{CLUSTER, POOL};

#[tokio::test]
async fn a_failed_successor_leaves_the_old_pool_alone_and_is_made_once() {
    for case in [NAMED, PREFIXED, NAMED.delete_first()] {
        for driver in DRIVERS {
            let stage = Stage::set(case, driver).await;
            stage.inject(Fault::stockout(CREATE));
            for _ in 0..3 {
                let error = stage.run(&case.spot()).await.unwrap_err();
                assert!(error.contains("enough resources"), "{error}");
            }
            stage.assert_old_pool_untouched();
            assert_eq!(stage.writes().len(), 1, "{}", stage.story());

            stage
                .client()
                .delete(stage.successor().as_str())
                .await
                .unwrap();
            stage.finish(&case.spot()).await;
            stage.assert_replaced().await;
        }
    }
}

#[tokio::test]
async fn a_failed_second_hop_leaves_the_interim_pool_serving() {
    for driver in DRIVERS {
        let stage = Stage::set(NAMED, driver).await;
        stage.inject(Fault::stockout(CREATE).nth(2));
        for _ in 0..3 {
            stage.run(&NAMED.spot()).await.unwrap_err();
        }
        stage.assert_capacity_held([2, 3]);
        let interim = &stage.pools()[&stage.successor()];
        assert_eq!(interim["autoscaling"]["enabled"], true, "{}", stage.story());
        assert_eq!([CREATE, DELETE].map(|method| stage.count(method)), [2, 1]);

        stage.client().delete(POOL).await.unwrap();
        stage.finish(&NAMED.spot()).await;
        stage.assert_replaced().await;
    }
}

#[tokio::test]
async fn a_write_that_is_refused_once_is_taken_up_by_the_next_run() {
    for driver in DRIVERS {
        let calls = rehearse(PREFIXED, driver).await;
        let trial = |calls| async move {
            let stage = Stage::set(PREFIXED, driver).await;
            stage.inject(at_last_of(calls, |method| {
                Fault::refuse(method, 403, "forbidden")
            }));
            stage.run(&PREFIXED.spot()).await.unwrap_err();
            stage.finish(&PREFIXED.spot()).await;
            stage.assert_replaced().await;
        };
        futures_util::future::join_all(up_to_each_write(&calls).map(trial)).await;
    }
}

#[tokio::test]
async fn the_old_pool_waits_for_the_last_node_of_a_running_successor() {
    for driver in DRIVERS {
        let stage = Stage::set(PREFIXED, driver).await;
        let spec = PREFIXED.spot();
        stage.emulator.hold_new_nodes();
        assert!(
            stage
                .kill_at(&stage.inject(Fault::stall(INSTANCES)), &spec)
                .await
        );
        for (zone, nodes) in ZONES.into_iter().zip([3, 2]) {
            stage
                .emulator
                .set_running_nodes(&stage.successor(), zone, nodes)
                .unwrap();
        }
        let release = async {
            stage.assert_old_pool_untouched();
            stage.emulator.release_nodes();
        };
        stage
            .run_with(&spec, Fault::stall(INSTANCES).nth(7), release)
            .await
            .unwrap();
        stage.assert_replaced().await;
    }
}

#[tokio::test]
async fn nodes_that_cannot_be_counted_are_not_taken_to_run() {
    for method in [INSTANCES, "compute.instanceGroupManagers.get"] {
        for driver in DRIVERS {
            let stage = Stage::set(NAMED, driver).await;
            for method in [method, "compute.instanceGroupManagers.list"] {
                stage.inject(Fault::refuse(method, 403, "forbidden").always());
            }
            stage.run(&NAMED.spot()).await.unwrap_err();
            stage.assert_old_pool_untouched();
        }
    }
}

#[tokio::test]
async fn a_strangers_pool_with_the_successors_name_is_left_alone() {
    for case in [NAMED, PREFIXED] {
        for driver in DRIVERS {
            let stage = Stage::set(case, driver).await;
            let mut stranger = None;
            let take_the_name = async {
                let create = stage.writes().pop().unwrap();
                let name = create.body()["nodePool"]["name"].as_str().unwrap();
                let path = format!("{CLUSTER}/nodePools/{name}");
                let alike =
                    json!({"initialNodeCount": 3, "locations": ZONES, "config": {"spot": true}});
                stage.emulator.put_node_pool(&path, alike).unwrap();
                stranger = stage.pools().remove_entry(&path);
            };
            stage
                .run_with(&case.spot(), Fault::stall(CREATE), take_the_name)
                .await
                .unwrap_err();
            stage.run(&case.spot()).await.unwrap_err();
            stage.assert_old_pool_untouched();

            let desired = DesiredPool::builder(case.spot())
                .allow(Allow::ReplacePool)
                .build();
            retire(&stage, &desired).await;
            assert_eq!(Vec::from_iter(stage.pools()), [stranger.unwrap()]);
        }
    }
}

#[tokio::test]
async fn retiring_half_way_leaves_no_pool() {
    for case in [NAMED, PREFIXED] {
        let calls = rehearse(case, Driver::Apply).await;
        let trial = |calls| async move {
            let stage = Stage::set(case, Driver::Apply).await;
            let kill = stage.inject(at_last_of(calls, Fault::stall_reply));
            assert!(stage.kill_at(&kill, &case.spot()).await);
            retire(&stage, &case.spot().into()).await;
            assert!(stage.pools().is_empty(), "{}", stage.story());
        };
        futures_util::future::join_all(up_to_each_write(&calls).map(trial)).await;
    }
}

async fn retire(stage: &Stage, desired: &DesiredPool) {
    let (pools, mut last) = (stage.client(), None);
    for _ in 0..20 {
        let pass = pools.retire(desired, last.as_ref()).await;
        if pass.is_retired() {
            return;
        }
        last = Some(pass.into_status());
    }
    panic!("{last:?}: {}", stage.story());
}
