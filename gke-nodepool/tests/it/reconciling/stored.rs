//! What a service stores: a status, a desired pool and the result of a pass.

use std::time::Duration;

use gke_nodepool::{Allow, DeletionPolicy, DesiredPool, ErrorKind, GoDuration, Status};
use serde_json::{Value, json};

use super::{Keeper, assert_fails, assert_ready, larger, machine, want};
use crate::support::{plan_for, spec};

/// It has every field of format 1. Its digests are those of [`larger`].
fn stored() -> Value {
    serde_json::from_str(include_str!("../stored/status-1.json")).unwrap()
}

#[test]
fn a_status_of_format_1_is_read_and_written_whole() {
    let status: Status = serde_json::from_value(stored()).unwrap();
    assert_eq!(json!(status), stored());
}

#[test]
fn another_format_is_refused() {
    let mut stored = stored();
    stored["formatVersion"] = 2.into();
    let error = serde_json::from_value::<Status>(stored).unwrap_err();
    assert!(error.to_string().contains("formatVersion is 2"), "{error}");
}

#[tokio::test]
async fn each_hold_of_format_1_lasts_until_the_spec_changes() {
    for (hold, kind, words) in [
        ("heldBack", ErrorKind::ConsentRequired, "adopted"),
        ("futile", ErrorKind::Conflict, "still differs"),
        ("halt", ErrorKind::Conflict, "was cancelled"),
    ] {
        let mut keeper = Keeper::keeping(json!({})).await;
        let mut status = json!(keeper.status);
        status["memory"][hold] = stored()["memory"][hold].take();
        keeper.status = serde_json::from_value(status).unwrap();
        assert_fails(&keeper.rest(&want(larger())).await, kind, words);
        assert_ready(&keeper.rest(&want(machine("e2-standard-8"))).await);
    }
}

#[tokio::test]
async fn a_status_has_none_of_the_specs_values() {
    let mut keeper = Keeper::finding(json!({})).await;
    let fields = json!({"config": {"machineType": "e2-standard-4", "labels": {"a": "private"}}});
    let desired = want(fields);
    for pass in [keeper.pass(&desired).await, keeper.settle(&desired).await] {
        let text = json!(pass.status()).to_string();
        assert!(!text.contains("private") && !text.contains("e2-standard-4"));
    }
}

#[test]
fn a_desired_pool_of_format_1_is_read_and_written_whole() {
    let spec = spec(larger());
    let plan = plan_for(larger(), json!({}));
    let approval = json!({"formatVersion": 1, "id": "5f0c1d2e3a4b6978", "plan": plan});
    let stored = json!({
        "formatVersion": 1,
        "spec": spec,
        "generation": 7,
        "allow": "replace-pool",
        "disruptOnAdoption": true,
        "approval": approval,
        "observeOnly": true,
        "deletionPolicy": "abandon",
        "interval": "1m30s",
    });
    let desired = DesiredPool::builder(spec)
        .generation(7)
        .allow(Allow::ReplacePool)
        .disrupt_on_adoption(true)
        .approval(serde_json::from_value(approval).unwrap())
        .observe_only(true)
        .deletion_policy(DeletionPolicy::Abandon)
        .interval(Duration::from_secs(90))
        .build();
    assert_eq!(json!(desired), stored);
    assert_eq!(
        serde_json::from_value::<DesiredPool>(stored).unwrap(),
        desired
    );
}

#[test]
fn a_stored_desired_pool_has_the_builders_defaults_and_no_unknown_key() {
    let least = json!({"formatVersion": 1, "spec": spec(larger())});
    let read = |stored| serde_json::from_value::<DesiredPool>(stored);
    assert_eq!(read(least.clone()).unwrap(), spec(larger()).into());
    for (key, value) in [("formatVersion", json!(2)), ("observe_only", json!(true))] {
        let mut stored = least.clone();
        stored[key] = value;
        let error = read(stored).unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
}

#[tokio::test]
async fn the_result_of_a_pass_serialises_with_its_error_and_plan() {
    let pass = Keeper::finding(json!({})).await.pass(&want(larger())).await;
    let expected = json!({
        "formatVersion": 1,
        "status": pass.status(),
        "comeBackIn": GoDuration::from(pass.come_back_in().unwrap()),
        "isRetired": false,
        "error": pass.error().unwrap(),
        "plan": pass.plan().unwrap(),
    });
    assert_eq!(json!(pass), expected);
}

#[tokio::test]
async fn a_stored_status_says_which_consent_it_waits_for() {
    let mut keeper = Keeper::keeping(json!({})).await;
    for (fields, needed) in [
        (larger(), Allow::RecreateNodes),
        (json!({"config": {"spot": true}}), Allow::ReplacePool),
    ] {
        let held = keeper.pass(&spec(fields).into()).await;
        assert_eq!(held.status().needs_consent(), Some(needed));
    }
}

#[test]
fn an_error_kind_of_a_later_release_does_not_cost_the_status() {
    let mut stored = stored();
    stored["errorKind"] = "yet-to-come".into();
    let status: Status = serde_json::from_value(stored).unwrap();
    assert_eq!(status.error_kind(), Some(ErrorKind::Other));
}
