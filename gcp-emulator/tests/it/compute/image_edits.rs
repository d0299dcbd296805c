//! Patches, IAM policies, ages and the imaging rate.

use reqwest::Method;
use serde_json::{Value, json};

use crate::api::Answer;
use crate::fixtures::{Compute, DISKS, IMAGES, image_of_disk};

const USER: &str = "roles/compute.imageUser";

async fn with_images(images: impl IntoIterator<Item = Value>) -> Compute {
    let compute = Compute::start().await;
    for image in images {
        compute.emulator.add_image("demo-project", image).unwrap();
    }
    compute
}

pub(super) async fn patch(compute: &Compute, name: &str, body: Value) -> Answer {
    let path = format!("{IMAGES}/{name}");
    compute
        .try_send(Method::PATCH, &path, Some(body))
        .await
        .unwrap()
}

pub(super) async fn set_policy(compute: &Compute, policy: Value) -> Answer {
    compute
        .post(
            &format!("{IMAGES}/i/setIamPolicy"),
            json!({"policy": policy}),
        )
        .await
}

#[tokio::test]
async fn a_patch_moves_an_image_between_families_and_keeps_its_age() {
    let old =
        json!({"name": "old", "description": "d", "creationTimestamp": "2026-01-01T08:00:00Z"});
    let compute = with_images([json!({"name": "new", "family": "f"}), old]).await;
    compute
        .done(patch(&compute, "old", json!({"name": "old", "family": "f"})).await)
        .await;
    assert_eq!(compute.read(IMAGES, "family/f").await["name"], "new");

    compute
        .done(patch(&compute, "new", json!({"family": ""})).await)
        .await;
    let newest = compute.read(IMAGES, "family/f").await;
    assert_eq!(newest["description"], "d");
    assert_eq!(newest["creationTimestamp"], "2026-01-01T00:00:00.000-08:00");
}

#[tokio::test]
async fn a_bad_patch_changes_nothing() {
    let compute = with_images([json!({"name": "i"})]).await;
    let before = compute.read(IMAGES, "i").await;
    for (name, body, status) in [
        ("i", json!({"family": "Web"}), 400),
        ("i", json!({"colour": "red"}), 400),
        ("i", json!({"family": "f", "labels": {"a": "b"}}), 501),
        ("i", json!({"name": "j"}), 501),
        ("j", json!({"family": "f"}), 404),
    ] {
        assert_eq!(
            patch(&compute, name, body.clone()).await.status,
            status,
            "{body}"
        );
    }
    assert_eq!(compute.read(IMAGES, "i").await, before);
}

#[tokio::test]
async fn the_seventh_image_of_one_disk_fails() {
    let compute = Compute::start().await;
    for name in ["d", "e"] {
        compute.change(DISKS, json!({"name": name})).await;
    }
    for number in 1..=6 {
        compute
            .change(IMAGES, image_of_disk(&format!("i{number}"), "d"))
            .await;
    }
    let accepted = compute.post(IMAGES, image_of_disk("i7", "d")).await.ok();
    let ended = compute.wait(&accepted).await;
    assert_eq!(
        ended["error"]["errors"][0]["code"],
        "RESOURCE_OPERATION_RATE_EXCEEDED"
    );
    assert_eq!(ended["httpErrorStatusCode"], 403);
    compute.change(IMAGES, image_of_disk("i7", "e")).await;
}

#[tokio::test]
async fn a_policy_is_replaced_only_under_its_current_etag() {
    let compute = with_images([json!({"name": "i"})]).await;
    let empty = compute.read(IMAGES, "i/getIamPolicy").await;
    assert_eq!(empty["bindings"], Value::Null);
    let bindings = json!([{"role": USER, "members": ["user:ada@example.com"]}]);
    let policy = json!({"etag": empty["etag"], "bindings": bindings});
    let written = set_policy(&compute, policy.clone()).await.ok();
    assert_eq!(written["bindings"], bindings);
    set_policy(&compute, policy)
        .await
        .assert_refused(409, "aborted", "concurrent");
    assert_eq!(compute.read(IMAGES, "i/getIamPolicy").await, written);

    compute.remove(&format!("{IMAGES}/i")).await;
    compute
        .emulator
        .add_image("demo-project", json!({"name": "i"}))
        .unwrap();
    assert_eq!(compute.read(IMAGES, "i/getIamPolicy").await, empty);
}

#[tokio::test]
async fn conditions_need_version_3() {
    let compute = with_images([json!({"name": "i"})]).await;
    let condition = json!({"title": "t", "expression": "true"});
    let bindings =
        json!([{"role": USER, "members": ["domain:example.com"], "condition": condition}]);
    let refused = set_policy(&compute, json!({"bindings": bindings})).await;
    refused.assert_refused(400, "invalid", "version 3");
    set_policy(&compute, json!({"version": 3, "bindings": bindings}))
        .await
        .ok();

    let full = compute
        .read(IMAGES, "i/getIamPolicy?optionsRequestedPolicyVersion=3")
        .await;
    assert_eq!(full["bindings"], bindings);
    let plain = compute.read(IMAGES, "i/getIamPolicy").await;
    assert!(
        plain["bindings"][0]["role"]
            .as_str()
            .unwrap()
            .contains("_withcond_")
    );
    let refused = set_policy(&compute, json!({"etag": plain["etag"]})).await;
    refused.assert_refused(400, "invalid", "version 3");
}

#[tokio::test]
async fn a_malformed_policy_is_refused() {
    let compute = with_images([json!({"name": "i"})]).await;
    let groups: Vec<_> = (0..251)
        .map(|n| format!("group:g{n}@example.com"))
        .collect();
    for (role, members, reason, part) in [
        (
            "imageUser",
            json!(["allAuthenticatedUsers"]),
            "invalid",
            "role",
        ),
        (USER, json!(["ada@example.com"]), "invalid", "unknown type"),
        (USER, json!([]), "required", "members"),
        (USER, json!(groups), "invalid", "250 groups"),
    ] {
        let policy = json!({"bindings": [{"role": role, "members": members}]});
        set_policy(&compute, policy)
            .await
            .assert_refused(400, reason, part);
    }
    let refused = set_policy(&compute, json!({"version": 2})).await;
    refused.assert_refused(400, "invalid", "0, 1 or 3");
}
