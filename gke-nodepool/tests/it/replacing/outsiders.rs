//! Other people, and the autoscaler, change the pools during a replacement.

use futures_util::future::join_all;
use gcp_emulator::{Fault, Request};
use serde_json::json;

use super::calls::{CREATE, DELETE, at_last_of, rehearse, up_to_each_write};
use super::case::{NAMED, PREFIXED, ZONES};
use super::stage::{DRIVERS, Driver, Stage};
use crate::support::{CLUSTER, POOL};

fn up_to_each_delete(calls: &[Request]) -> impl Iterator<Item = &[Request]> {
    up_to_each_write(calls).filter(|calls| calls.last().unwrap().method() == DELETE)
}

/// Holds the read that comes last before the last of `calls`.
fn before_the_last_look(calls: &[Request]) -> Fault {
    at_last_of(&calls[..calls.len() - 1], Fault::stall)
}

/// The pool that the process is about to delete: the one that another succeeds.
fn doomed(stage: &Stage, is_first_hop: bool) -> String {
    let mut paths = stage.pools().into_keys();
    paths.find(|path| (path == POOL) == is_first_hop).unwrap()
}

#[tokio::test]
async fn a_pool_that_was_made_again_under_the_same_name_is_not_deleted() {
    for case in [NAMED, PREFIXED, NAMED.delete_first()] {
        for driver in DRIVERS {
            let calls = rehearse(case, driver).await;
            for (hop, calls) in up_to_each_delete(&calls).enumerate() {
                let stage = Stage::set(case, driver).await;
                let mut theirs = None;
                let make_again = async {
                    let path = doomed(&stage, hop == 0);
                    stage.client().delete(path.as_str()).await.unwrap();
                    stage
                        .emulator
                        .put_node_pool(&path, json!({"initialNodeCount": 7}))
                        .unwrap();
                    theirs = stage.pools().remove_entry(&path);
                };
                let ended = stage
                    .run_with(&case.spot(), before_the_last_look(calls), make_again)
                    .await;
                let (path, theirs) = theirs.unwrap();
                assert_eq!(
                    stage.emulator.node_pool(&path),
                    Some(theirs),
                    "{ended:?}: {}",
                    stage.story()
                );
            }
        }
    }
}

#[tokio::test]
async fn a_successor_that_is_deleted_at_the_last_moment_stops_the_delete() {
    for driver in DRIVERS {
        let calls = rehearse(NAMED, driver).await;
        for (hop, calls) in up_to_each_delete(&calls).enumerate() {
            let stage = Stage::set(NAMED, driver).await;
            let delete_successor = async {
                stage
                    .client()
                    .delete(doomed(&stage, hop != 0).as_str())
                    .await
                    .unwrap();
            };
            let ended = stage
                .run_with(&NAMED.spot(), before_the_last_look(calls), delete_successor)
                .await;
            if ended.is_err() {
                stage.finish(&NAMED.spot()).await;
            }
            stage.assert_replaced().await;
        }
    }
}

#[tokio::test]
async fn an_old_pool_that_grows_meanwhile_is_matched_before_it_goes() {
    for driver in DRIVERS {
        // The second is the last moment at which the autoscaler can act.
        for pause in [CREATE, "container.nodePools.setAutoscaling"] {
            let stage = Stage::set(NAMED, driver).await;
            let grow = async {
                stage
                    .emulator
                    .set_node_pool_size(POOL, ZONES[0], 6)
                    .unwrap();
                stage.emulator.take_fewest_running_nodes(CLUSTER).unwrap();
            };
            stage
                .run_with(&NAMED.spot(), Fault::stall(pause), grow)
                .await
                .unwrap();
            stage.assert_capacity_held([6, 3]);
            stage.assert_replaced().await;
        }
    }
}

#[tokio::test]
async fn an_old_pool_that_someone_else_deletes_is_still_succeeded() {
    for case in [NAMED, PREFIXED] {
        for driver in DRIVERS {
            let stage = Stage::set(case, driver).await;
            let delete = async { assert!(stage.client().delete(POOL).await.unwrap()) };
            stage
                .run_with(&case.spot(), Fault::stall_reply(CREATE), delete)
                .await
                .unwrap();
            stage.assert_replaced().await;
        }
    }
}

#[tokio::test]
async fn a_process_that_wakes_after_another_has_finished_deletes_nothing() {
    for case in [NAMED, PREFIXED] {
        let calls = rehearse(case, Driver::Apply).await;
        let trial = |calls| async move {
            let stage = Stage::set(case, Driver::Apply).await;
            let spec = case.spot();
            let ended = stage
                .run_with(&spec, before_the_last_look(calls), stage.finish(&spec))
                .await;
            assert_eq!(
                stage.count(DELETE),
                case.hops(),
                "{ended:?}: {}",
                stage.story()
            );
            stage.assert_replaced().await;
        };
        join_all(up_to_each_delete(&calls).map(trial)).await;
    }
}
