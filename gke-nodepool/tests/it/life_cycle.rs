use gcp_emulator::Fault;
use gke_nodepool::{Allow, ErrorKind, NodeConfig, NodePools, Plan, PoolStatus, TaintEffect};
use serde_json::json;

use crate::specs::every_field;
use crate::support::{CLUSTER, Gke, POOL, spec, web, with_events};

#[tokio::test]
async fn a_pool_is_created_changed_and_deleted() {
    let gke = Gke::start().await;
    let version = |machine_type, tier| {
        let config = NodeConfig::builder()
            .machine_type(machine_type)
            .labels([("tier", tier)]);
        web!().node_count(2).config(config.build()).build().unwrap()
    };
    let pool = gke.converge(&version("e2-medium", "web")).await;
    assert_eq!(
        (pool.status(), pool.total_node_count()),
        (Some(PoolStatus::Running), Some(2))
    );

    let pool = gke.converge(&version("e2-standard-4", "api")).await;
    assert_eq!(pool.config().machine_type(), Some("e2-standard-4"));
    assert_eq!(pool.config().labels()["tier"], "api");
    assert_eq!(gke.emulator.node_recreations(POOL), Some(1));

    assert!(gke.pools.delete(pool.id()).await.unwrap());
    assert!(!gke.pools.delete(POOL).await.unwrap());
    assert_eq!(
        gke.pools.get(POOL).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(gke.writes(), ["create", "update", "update", "delete"]);
}

#[tokio::test]
async fn every_field_reads_back_typed() {
    let pool = Gke::start().await.converge(&every_field()).await;
    let config = pool.config();
    assert_eq!(config.image_type(), Some("COS_CONTAINERD"));
    assert_eq!((config.disk_size_gb(), config.spot()), (Some(50), true));
    assert_eq!(config.taints()[0].effect(), Some(TaintEffect::NoSchedule));
    assert_eq!(config.accelerators()[0].accelerator_count(), 1);
    assert_eq!(pool.autoscaling().total_max_node_count(), 8);
    assert!(pool.management().auto_repair() && !pool.management().auto_upgrade());
    assert_eq!(pool.upgrade_settings().max_unavailable(), 1);
    assert_eq!(
        (pool.locations().len(), pool.total_node_count()),
        (2, Some(2))
    );
}

#[tokio::test]
async fn get_gives_each_zones_own_count() {
    let gke = Gke::start().await;
    gke.converge(&spec(
        json!({"nodeCount": 2, "locations": ["us-central1-a", "us-central1-b"]}),
    ))
    .await;
    gke.emulator
        .set_node_pool_size(POOL, "us-central1-b", 5)
        .unwrap();
    let pool = gke.pools.get(POOL).await.unwrap();
    assert_eq!(
        json!(pool.node_counts()),
        json!({"us-central1-a": 2, "us-central1-b": 5})
    );
}

#[tokio::test]
async fn without_compute_permission_the_pool_comes_without_counts() {
    let gke = Gke::with_pool().await;
    gke.emulator
        .inject(Fault::refuse("compute.instanceGroupManagers.get", 403, "forbidden").always())
        .unwrap();
    let pool = gke
        .converge(&spec(json!({"config": {"tags": ["web"]}})))
        .await;
    assert_eq!(
        (pool.config().tags(), pool.node_counts()),
        (vec!["web"], None)
    );
}

#[tokio::test]
async fn a_missing_cluster_is_not_a_pool_to_create() {
    let gke = Gke::start().await;
    let error = gke
        .pools
        .plan(&spec(json!({"cluster": "typo"})))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingDependency);
    assert!(
        error.to_string().contains("clusters/typo does not exist"),
        "{error}"
    );
    assert_eq!(
        gke.pools.get(CLUSTER).await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}

#[tokio::test]
async fn a_stored_plan_is_applied_by_another_client_with_events() {
    let gke = Gke::with_pool().await;
    let stored = json!(
        gke.plan(json!({"nodeCount": 3, "config": {"tags": ["a"]}}))
            .await
    );
    let plan: Plan = serde_json::from_value(stored).unwrap();
    let other = NodePools::new(&gke.emulator.cloud());
    let (pool, events) = with_events(other.apply(plan, Allow::KeepNodes)).await;
    assert_eq!(pool.unwrap().total_node_count(), Some(3));
    let lines = events
        .iter()
        .map(ToString::to_string)
        .filter(|line| line.starts_with("step"));
    let expected = [
        "step 1 of 2: update tags (keeps nodes)",
        "step 1 of 2 is done",
        "step 2 of 2: update nodeCount (keeps nodes)",
        "step 2 of 2 is done",
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_plan_above_the_consent_writes_nothing() {
    let gke = Gke::with_pool().await;
    let plan = gke
        .plan(json!({"config": {"tags": ["a"], "machineType": "e2-standard-4"}}))
        .await;
    let error = gke.pools.apply(plan, Allow::RemoveNodes).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConsentRequired);
    assert!(
        error
            .to_string()
            .contains("machineType (recreates 2 nodes)"),
        "{error}"
    );

    let plan = gke
        .plan(json!({"config": {"tags": ["a"], "spot": true}}))
        .await;
    let error = gke
        .pools
        .apply(plan, Allow::RecreateNodes)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConsentRequired);
    assert!(
        error.to_string().contains("spot, tags (needs a new pool)"),
        "{error}"
    );
    assert!(gke.writes().is_empty());
}

#[tokio::test]
async fn a_plan_whose_pool_has_changed_writes_nothing() {
    let gke = Gke::start().await;
    let refuses = async |plan| {
        let error = gke
            .pools
            .apply(plan, Allow::RecreateNodes)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
    };
    let create = gke.plan(json!({})).await;
    gke.emulator
        .put_node_pool(POOL, json!({"initialNodeCount": 2}))
        .unwrap();
    refuses(create).await;

    let tag = gke.plan(json!({"config": {"tags": ["a"]}})).await;
    gke.emulator
        .put_node_pool(
            POOL,
            json!({"initialNodeCount": 2, "config": {"labels": {"a": "b"}}}),
        )
        .unwrap();
    refuses(tag).await;

    // The etag stays, but growing to 3 would now remove nodes.
    let grow = gke.plan(json!({"nodeCount": 3})).await;
    gke.emulator
        .set_node_pool_size(POOL, "us-central1-a", 5)
        .unwrap();
    refuses(grow).await;
    assert!(gke.writes().is_empty());
}

#[tokio::test]
async fn a_stored_plan_that_was_edited_to_name_another_pool_writes_nothing() {
    let creating = (Gke::start().await, json!({}));
    let replacing = (Gke::with_pool().await, json!({"config": {"spot": true}}));
    for (gke, fields) in [creating, replacing] {
        let mut stored = json!(gke.plan(fields).await);
        assert_eq!(stored["pool"], POOL);
        stored["pool"] = json!(format!("{POOL}-other"));
        let plan = serde_json::from_value(stored).unwrap();
        let outcome = gke.pools.apply(plan, Allow::ReplacePool).await;
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Conflict);
        assert!(gke.writes().is_empty());
    }
}

#[tokio::test]
async fn a_stored_plan_whose_impact_was_edited_writes_nothing() {
    let gke = Gke::with_pool().await;
    let mut stored = json!(gke.plan(json!({"nodeCount": 0})).await);
    stored["steps"][0]["impact"] = json!("keep-nodes");
    let outcome = gke
        .pools
        .apply(serde_json::from_value(stored).unwrap(), Allow::KeepNodes)
        .await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(gke.writes().is_empty());
}
