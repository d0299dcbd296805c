use insta::assert_snapshot;
use serde_json::json;

use crate::specs::every_field;
use crate::support::{live, plan_for};

#[test]
fn a_new_pool() {
    assert_snapshot!(gke_nodepool::plan(&every_field(), None).unwrap());
}

#[test]
fn a_replacement() {
    assert_snapshot!(plan_for(
        json!({"config": {"spot": true, "machineType": "e2-standard-4"}}),
        json!({}),
    ));
}

#[test]
fn every_field_changed() {
    // The fields that would need a new pool, and so make one step of all, are as the spec has them.
    let spec = every_field();
    let (wanted, config) = (spec.as_json(), &spec.as_json()["config"]);
    let pool = live(json!({
        "maxPodsConstraint": wanted["maxPodsConstraint"],
        "config": {
            "labels": {"old": "x"},
            "serviceAccount": config["serviceAccount"],
            "oauthScopes": config["oauthScopes"],
            "spot": true,
        },
    }));
    assert_snapshot!(gke_nodepool::plan(&spec, Some(&pool)).unwrap());
}

#[test]
fn shrinking_precedes_a_rollout_and_growing_follows_it() {
    assert_snapshot!(plan_for(
        json!({
            "nodeCount": 2,
            "locations": ["us-central1-a", "us-central1-b", "us-central1-c"],
            "config": {"machineType": "e2-standard-4", "labels": {"same": "1", "tier": "api"}},
        }),
        json!({"config": {"labels": {"same": "1", "tier": "web"}}}),
    ));
}

#[test]
fn a_broken_pool_that_matches_its_spec() {
    assert_snapshot!(plan_for(
        json!({"version": "1.32"}),
        json!({"status": "RUNNING_WITH_ERROR", "conditions": [{"message": "Quota CPUS exceeded"}]}),
    ));
}
