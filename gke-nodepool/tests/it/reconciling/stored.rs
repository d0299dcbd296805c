//! A status that an earlier release has stored.

use gke_nodepool::{ErrorKind, Status};
use serde_json::{Value, json};

use super::{Keeper, assert_fails, assert_ready, larger, machine, want};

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
