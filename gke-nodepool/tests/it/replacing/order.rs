//! Report 2: replacing a pool must not take its workloads down.

use gcp_emulator::Fault;
use gke_nodepool::{Allow, DesiredPool};
use serde_json::json;

use super::calls::{CREATE, DELETE};
use super::case::{NAMED, PREFIXED};
use super::stage::{DRIVERS, Driver, Stage};
use crate::support::{POOL, merged};

#[tokio::test]
async fn without_consent_nothing_is_written_and_the_field_is_named() {
    let stage = Stage::set(NAMED, Driver::Apply).await;
    let pools = stage.client();
    let plan = pools.plan(&NAMED.spot()).await.unwrap();
    assert!(plan.to_string().contains("config.spot"), "{plan}");
    pools.apply(plan, Allow::RecreateNodes).await.unwrap_err();

    let desired = DesiredPool::builder(NAMED.spot())
        .allow(Allow::RecreateNodes)
        .disrupt_on_adoption(true);
    let pass = pools.reconcile(&desired.build(), None).await;
    assert!(!pass.status().is_ready());
    assert!(
        pass.status().condition().message().contains("config.spot"),
        "{:?}",
        pass.status()
    );
    assert!(stage.writes().is_empty(), "{}", stage.story());
}

#[tokio::test]
async fn consent_that_is_withdrawn_half_way_stops_the_writes() {
    let stage = Stage::set(NAMED, Driver::Apply).await;
    assert!(
        stage
            .kill_at(&stage.inject(Fault::stall_reply(CREATE)), &NAMED.spot())
            .await
    );
    let pools = stage.client();
    let plan = pools.plan(&NAMED.spot()).await.unwrap();
    pools.apply(plan, Allow::RecreateNodes).await.unwrap_err();
    let desired = || DesiredPool::builder(NAMED.spot()).disrupt_on_adoption(true);
    for desired in [
        desired().allow(Allow::RecreateNodes).build(),
        desired()
            .allow(Allow::ReplacePool)
            .observe_only(true)
            .build(),
    ] {
        assert!(!pools.reconcile(&desired, None).await.status().is_ready());
    }
    assert_eq!(stage.writes().len(), 1, "{}", stage.story());
}

#[tokio::test]
async fn a_prefix_takes_one_hop_and_a_name_takes_two() {
    for case in [NAMED, PREFIXED] {
        for driver in DRIVERS {
            let stage = Stage::set(case, driver).await;
            stage.finish(&case.spot()).await;
            stage.assert_replaced().await;
            assert_eq!(
                [CREATE, DELETE].map(|method| stage.count(method)),
                [case.hops(); 2]
            );
            assert_eq!(stage.pools().contains_key(POOL), !case.has_prefix);
            for create in stage
                .writes()
                .iter()
                .filter(|write| write.method() == CREATE)
            {
                let pool = &create.body()["nodePool"];
                assert_eq!(pool["initialNodeCount"], 3, "the fuller zone's live size");
                assert_ne!(pool["autoscaling"]["enabled"], true);
                assert!(pool["name"].as_str().unwrap().starts_with("web"));
            }
        }
    }
}

#[tokio::test]
async fn each_delete_finds_budgets_respected_and_a_full_successor_that_does_not_autoscale() {
    for (case, hop) in [(PREFIXED, 1), (NAMED, 1), (NAMED, 2)] {
        for driver in DRIVERS {
            let stage = Stage::set(case, driver).await;
            let look = async {
                let delete = stage.writes().pop().unwrap();
                let pools = stage.pools();
                assert_eq!(pools.len(), 2);
                for (path, pool) in pools {
                    assert_ne!(pool["autoscaling"]["enabled"], true, "{path}");
                    if delete.path().ends_with(&path) {
                        let drain = &pool["nodeDrainConfig"];
                        assert_eq!(drain["respectPdbDuringNodePoolDeletion"], true, "{path}");
                    } else {
                        assert_eq!(pool["status"], "RUNNING");
                        let running = stage.emulator.running_nodes(&path).unwrap();
                        assert!(running.into_values().eq([3, 3]), "{path}");
                    }
                }
            };
            let before_delete = Fault::stall(DELETE).nth(hop);
            stage
                .run_with(&case.spot(), before_delete, look)
                .await
                .unwrap();
            stage.assert_replaced().await;
        }
    }
}

#[tokio::test]
async fn a_spec_that_asks_for_more_nodes_has_them_before_the_old_pool_goes() {
    let smaller_nodes = json!({"config": {"spot": true, "machineType": "e2-small"}});
    for (case, size) in [
        (PREFIXED.fixed_size(), json!({"nodeCount": 8})),
        (
            PREFIXED,
            json!({"autoscaling": {"enabled": true, "minNodeCount": 8, "maxNodeCount": 9}}),
        ),
    ] {
        let stage = Stage::set(case, Driver::Apply).await;
        let spec = case.spec(merged(smaller_nodes.clone(), size));
        assert!(
            stage
                .kill_at(&stage.inject(Fault::stall(DELETE)), &spec)
                .await
        );
        let running = stage.emulator.running_nodes(&stage.successor()).unwrap();
        assert!(running.into_values().eq([8, 8]), "{}", stage.story());
    }
}

#[tokio::test]
async fn deleting_first_never_has_old_and_new_nodes_at_once() {
    for case in [NAMED.delete_first(), PREFIXED.delete_first()] {
        let stage = Stage::set(case, Driver::Apply).await;
        let look = async {
            for path in stage.pools().keys().filter(|path| *path != POOL) {
                assert!(
                    stage
                        .emulator
                        .node_pool_sizes(path)
                        .unwrap()
                        .into_values()
                        .eq([0, 0])
                );
            }
        };
        stage
            .run_with(&case.spot(), Fault::stall(DELETE), look)
            .await
            .unwrap();
        stage.assert_replaced().await;
    }
}

#[tokio::test]
async fn a_successor_can_be_replaced_in_its_turn() {
    for case in [NAMED, PREFIXED] {
        for driver in DRIVERS {
            let stage = Stage::set(case, driver).await;
            for spot in [true, false] {
                let spec = case.spec(json!({"config": {"spot": spot}}));
                stage.finish(&spec).await;
                stage.assert_settled(&spec).await;
            }
        }
    }
}

#[tokio::test]
async fn a_finished_replacement_does_not_restore_autoscaling_a_second_time() {
    for case in [NAMED, PREFIXED] {
        let stage = Stage::set(case, Driver::Reconcile).await;
        stage.finish(&case.spot()).await;
        stage
            .finish(&case.spec(json!({"autoscaling": {"enabled": false}, "nodeCount": 1})))
            .await;
        let writes = stage.writes().len();
        stage.finish(&case.spot()).await;
        assert_eq!(stage.writes().len(), writes, "{}", stage.story());
    }
}
