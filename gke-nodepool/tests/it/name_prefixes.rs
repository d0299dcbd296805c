//! Pools that are found by a mark, whatever their name.

use gke_nodepool::{Allow, ErrorKind, NodeConfig, NodePoolSpec, Plan};
use serde_json::json;

use crate::support::{CLUSTER, Gke, try_spec};

macro_rules! prefixed {
    ($prefix:expr) => {
        NodePoolSpec::builder()
            .project("demo-project")
            .location("us-central1-a")
            .cluster("demo")
            .name_prefix($prefix)
    };
}

fn batch() -> NodePoolSpec {
    prefixed!("batch-").node_count(1).build().unwrap()
}

fn seed_marked(gke: &Gke, name: &str, prefix: &str) {
    let metadata = json!({"gke-nodepool-name-prefix": prefix});
    let pool = json!({"initialNodeCount": 1, "config": {"metadata": metadata}});
    gke.emulator
        .put_node_pool(&format!("{CLUSTER}/nodePools/{name}"), pool)
        .unwrap();
}

#[test]
fn the_first_name_follows_from_the_prefix_and_never_changes() {
    // FNV-1a's published value for "foobar".
    assert_eq!(
        prefixed!("foobar").build().unwrap().id().name(),
        "foobarbf9cf968"
    );
    let longest = prefixed!("a".repeat(32)).build().unwrap();
    assert_eq!(longest.id().name().as_str().len(), 40);
}

#[test]
fn the_stored_form_keeps_the_prefix_and_has_no_name() {
    let stored = json!(batch());
    assert_eq!(
        (&stored["namePrefix"], stored.get("name")),
        (&json!("batch-"), None)
    );
    assert_eq!(
        serde_json::from_value::<NodePoolSpec>(stored).unwrap(),
        batch()
    );
}

#[test]
fn a_bad_prefix_is_refused_with_its_path() {
    for prefix in ["", "-", "Batch", "1st-", "a_b", &"a".repeat(33)] {
        let problems = prefixed!(prefix).build().unwrap_err();
        let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
        assert_eq!(paths, ["namePrefix"], "{prefix:?}");
    }
}

#[test]
fn a_stored_spec_has_exactly_one_of_name_and_prefix() {
    let both = try_spec(json!({"namePrefix": "batch-"})).unwrap_err();
    assert!(both.to_string().contains("set only one"), "{both}");
    let neither = try_spec(json!({"name": null})).unwrap_err();
    assert!(
        neither.to_string().contains("a name or a namePrefix"),
        "{neither}"
    );
}

#[tokio::test]
async fn applying_twice_makes_one_pool_that_is_marked_in_its_metadata() {
    let gke = Gke::start().await;
    let pool = gke.converge(&batch()).await;
    assert_eq!(gke.converge(&batch()).await, pool);
    assert_eq!(gke.writes(), ["create"]);
    assert_eq!(
        (pool.id(), pool.name_prefix()),
        (batch().id(), Some("batch-"))
    );
    assert!(
        pool.config()
            .resource_labels()
            .keys()
            .all(|key| key.starts_with("goog-"))
    );
}

#[tokio::test]
async fn the_mark_is_no_drift_beside_declared_metadata() {
    let gke = Gke::start().await;
    let metadata = json!({"config": {"metadata": {"team": "data"}}});
    let pool = gke
        .converge(&prefixed!("batch-").overlay(metadata).build().unwrap())
        .await;
    assert_eq!(pool.config().metadata()["team"], "data");
    assert_eq!(pool.name_prefix(), Some("batch-"));
}

#[tokio::test]
async fn applying_twice_at_once_makes_one_pool() {
    let gke = Gke::start().await;
    let plan = gke.pools.plan(&batch()).await.unwrap();
    let apply = || {
        gke.pools
            .apply(plan.clone(), Allow::KeepNodes)
            .into_future()
    };
    let outcomes = <[_; 2]>::from(tokio::join!(apply(), apply()));
    assert!(outcomes.iter().any(Result::is_ok), "{outcomes:?}");
    for error in outcomes.into_iter().filter_map(Result::err) {
        assert_eq!(error.kind(), ErrorKind::Conflict);
    }
    assert_eq!(gke.pools.list(CLUSTER).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_marked_pool_is_planned_changed_and_deleted_under_any_name() {
    let gke = Gke::start().await;
    seed_marked(&gke, "renamed", "batch-");
    seed_marked(&gke, "batch-of-another", "batch-of-");
    let config = NodeConfig::builder().tags(["batch"]).build();
    let tagged = [prefixed!("batch-").config(config).build().unwrap()];

    let plan = gke.pools.plan_all(&tagged).await.remove(0).unwrap();
    assert_eq!(plan, gke.pools.plan(&tagged[0]).await.unwrap());
    let stored: Plan = serde_json::from_value(json!(plan)).unwrap();
    assert_eq!(stored.pool().name(), "renamed");
    let pool = gke.pools.apply(stored, Allow::KeepNodes).await.unwrap();
    assert_eq!(
        (pool.name(), pool.config().tags()),
        ("renamed", vec!["batch"])
    );

    assert_eq!(
        gke.pools.find(&batch()).await.unwrap().as_ref(),
        Some(&*pool)
    );
    assert!(gke.pools.delete(pool.id()).await.unwrap());
    assert_eq!(gke.pools.find(&batch()).await.unwrap(), None);
}

#[tokio::test]
async fn a_plan_to_create_is_refused_once_a_marked_pool_has_appeared() {
    let gke = Gke::start().await;
    let plan = gke.pools.plan(&batch()).await.unwrap();
    seed_marked(&gke, "renamed", "batch-");
    let error = gke.pools.apply(plan, Allow::KeepNodes).await.unwrap_err();
    assert_eq!((error.kind(), gke.writes().len()), (ErrorKind::Conflict, 0));
}

#[tokio::test]
async fn two_pools_with_the_mark_are_an_error_that_names_both() {
    let gke = Gke::start().await;
    seed_marked(&gke, "two", "batch-");
    seed_marked(&gke, "one", "batch-");
    let error = gke.pools.plan(&batch()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert!(
        error
            .message()
            .ends_with(r#"namePrefix "batch-": one, two"#),
        "{error}"
    );
}
