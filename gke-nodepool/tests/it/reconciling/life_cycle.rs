//! Creating, changing, and what the status says of it.

use std::time::{Duration, SystemTime};

use gcp_emulator::Fault;
use gke_nodepool::{DesiredPool, ErrorKind, Reason, TaintEffect};
use serde_json::json;

use super::{CREATE, Keeper, assert_fails, assert_ready, larger, reason, want};
use crate::faults::{UPDATE, three_updates};
use crate::support::{CLUSTER, POOL, spec};

#[tokio::test]
async fn a_missing_pool_is_created_and_its_status_has_config_connectors_fields() {
    let mut keeper = Keeper::start().await;
    let taint = json!({"key": "team", "value": "a", "effect": "NO_SCHEDULE"});
    let fields = json!({"nodeCount": 2, "config": {"taints": [taint]}});
    let desired = DesiredPool::builder(spec(fields)).generation(7).build();
    let stall = keeper.inject(Fault::stall_operation(CREATE));
    let first = keeper.pass(&desired).await;
    assert_eq!(first.status().to_string(), "Updating: creating the pool");
    assert!(first.status().operation().is_some());
    stall.lift();

    let pass = keeper.rest(&desired).await;
    assert_ready(&pass);
    let (status, live) = (pass.status(), keeper.live());
    assert_eq!(status.observed_generation(), Some(7));
    assert_eq!(status.external_ref().unwrap().to_string(), POOL);
    assert_eq!(status.observed_version(), live["version"].as_str());
    let managers = status.instance_group_urls();
    assert_eq!(json!(managers), live["instanceGroupUrls"]);
    let group = managers[0].replace("instanceGroupManagers", "instanceGroups");
    assert_eq!(status.managed_instance_group_urls(), [group]);
    let taint = &status.observed_taints()[0];
    assert_eq!(
        (taint.key(), taint.value(), taint.effect()),
        ("team", "a", Some(TaintEffect::NoSchedule))
    );
    assert_eq!(keeper.gke.writes(), ["create"]);
}

#[tokio::test]
async fn a_pool_that_someone_deleted_is_created_again() {
    let mut keeper = Keeper::keeping(json!({})).await;
    keeper.gke.pools.delete(POOL).await.unwrap();
    assert_ready(&keeper.rest(&want(larger())).await);
    assert_eq!(keeper.gke.writes(), ["delete", "create"]);
    assert_eq!(keeper.live()["config"]["machineType"], "e2-standard-4");
}

#[tokio::test]
async fn a_pool_with_a_name_prefix_is_created_once() {
    let mut keeper = Keeper::start().await;
    let spec = gke_nodepool::NodePoolSpec::builder()
        .project("demo-project")
        .location("us-central1-a")
        .cluster("demo")
        .name_prefix("api-");
    let desired = DesiredPool::from(spec.build().unwrap());
    assert_ready(&keeper.rest(&desired).await);
    keeper.status = None;
    assert_ready(&keeper.rest(&desired).await);
    assert!(keeper.retire(&desired).await.is_retired());
    assert_eq!(keeper.gke.writes(), ["create", "delete"]);
}

#[tokio::test]
async fn an_edit_and_outside_drift_converge_one_write_at_a_time() {
    let mut keeper = Keeper::keeping(json!({})).await;
    for round in 1..=2 {
        assert_ready(&keeper.rest(&want(three_updates())).await);
        assert!(keeper.gke.plan(three_updates()).await.is_empty());
        assert_eq!(keeper.gke.writes().len(), 3 * round);
        keeper.put(json!({}));
    }
}

#[tokio::test]
async fn a_size_that_moves_without_the_etag_is_put_back() {
    let mut keeper = Keeper::keeping(json!({"initialNodeCount": 2})).await;
    let emulator = &keeper.gke.emulator;
    let resized = emulator.set_node_pool_size(POOL, "us-central1-a", 5);
    resized.unwrap();
    assert_ready(&keeper.rest(&want(json!({"nodeCount": 2}))).await);
    assert_eq!(keeper.gke.writes(), ["setSize"]);
}

#[tokio::test]
async fn a_pass_names_a_running_rollout_and_does_not_wait_for_it() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let stall = keeper.inject(Fault::stall_operation(UPDATE));
    let first = keeper.pass(&want(larger())).await;
    for _ in 0..3 {
        let pass = keeper.pass(&want(larger())).await;
        let status = pass.status();
        assert_eq!(status.to_string(), "Updating: changing config.machineType");
        assert_eq!(status.operation(), first.status().operation());
        assert!(pass.error().is_none());
        assert!(pass.come_back_in().unwrap() <= Duration::from_secs(60));
    }
    stall.lift();
    assert_ready(&keeper.rest(&want(larger())).await);
    assert_eq!(keeper.gke.writes(), ["update"]);
}

#[tokio::test]
async fn a_ready_pool_comes_back_around_its_interval_or_never() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let pause = keeper.pass(&want(json!({}))).await.come_back_in().unwrap();
    assert!((300..=900).contains(&pause.as_secs()), "{pause:?}");
    let once = DesiredPool::builder(spec(json!({}))).interval(Duration::ZERO);
    assert_eq!(keeper.pass(&once.build()).await.come_back_in(), None);
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/321
#[tokio::test]
async fn a_pool_that_matches_its_spec_is_not_ready_while_it_is_broken() {
    let why = "Insufficient regional quota to satisfy request";
    for status in ["RUNNING_WITH_ERROR", "ERROR"] {
        let mut keeper = Keeper::keeping(json!({})).await;
        keeper.put(json!({"status": status, "conditions": [{"message": why}]}));
        let pass = keeper.rest(&want(json!({}))).await;
        let words = format!("the pool is {status}; {why}");
        assert_fails(&pass, ErrorKind::Other, &words);
        assert!(pass.plan().unwrap().is_empty());
        assert!(pass.come_back_in().unwrap() <= Duration::from_secs(90));

        keeper.put(json!({}));
        assert_ready(&keeper.pass(&want(json!({}))).await);
        assert!(keeper.gke.writes().is_empty());
    }
}

#[tokio::test]
async fn a_pool_whose_instance_group_is_gone_is_not_ready() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let get = "compute.instanceGroupManagers.get";
    keeper.inject(Fault::refuse(get, 404, "notFound").always());
    let pass = keeper.rest(&want(json!({}))).await;
    assert_fails(&pass, ErrorKind::Other, "instance group");
    assert!(pass.status().instance_group_urls().is_empty());
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/178
#[tokio::test]
async fn a_converged_pool_is_ready_at_its_generation_and_idle_passes_change_nothing() {
    let mut keeper = Keeper::keeping(json!({"initialNodeCount": 1})).await;
    let desired = DesiredPool::builder(spec(json!({"nodeCount": 3})));
    let desired = desired.generation(2).build();
    assert_ready(&keeper.settle(&desired).await);

    // An old time, so that one set anew cannot pass for it.
    let mut stored = json!(keeper.status);
    stored["condition"]["lastTransitionTime"] = "1970-01-01T00:00:00Z".into();
    keeper.status = serde_json::from_value(stored.clone()).unwrap();
    for _ in 0..10 {
        assert_eq!(json!(keeper.pass(&desired).await.status()), stored);
    }
    assert_eq!(stored["observedGeneration"], 2);
    assert_eq!(keeper.gke.writes(), ["setSize"]);

    let pass = keeper.pass(&want(larger())).await;
    assert!(pass.status().condition().last_transition_time() > SystemTime::UNIX_EPOCH);
}

// https://github.com/GoogleCloudPlatform/k8s-config-connector/issues/491
#[tokio::test]
async fn a_pool_waits_for_its_cluster_to_exist_and_for_nothing_more() {
    let mut keeper = Keeper::start().await;
    let desired = want(json!({"cluster": "late"}));
    let pass = keeper.pass(&desired).await;
    assert_eq!(reason(&pass), Reason::DependencyNotFound);
    assert_fails(&pass, ErrorKind::MissingDependency, "clusters/late");
    assert!(keeper.gke.writes().is_empty());

    let cluster = CLUSTER.replace("clusters/demo", "clusters/late");
    let emulator = &keeper.gke.emulator;
    let degraded = json!({"status": "DEGRADED"});
    emulator.put_cluster(&cluster, degraded).unwrap();
    assert_ready(&keeper.rest(&desired).await);
    assert_eq!(keeper.gke.writes(), ["create"]);
}

#[tokio::test]
async fn a_spec_that_turns_to_another_pool_touches_neither_until_the_first_is_gone() {
    let mut keeper = Keeper::keeping(json!({})).await;
    let renamed = want(json!({"name": "api"}));
    assert_fails(&keeper.pass(&renamed).await, ErrorKind::Conflict, POOL);
    assert_fails(&keeper.retire(&renamed).await, ErrorKind::Conflict, POOL);
    assert!(keeper.gke.writes().is_empty());

    keeper.gke.pools.delete(POOL).await.unwrap();
    assert_ready(&keeper.rest(&renamed).await);
    assert_eq!(keeper.gke.writes(), ["delete", "create"]);
}
