//! Two objects for one pool, and two controllers for one cluster.

use gke_nodepool::controller::Controller;
use serde_json::{Value, json};

use super::{Running, election, kubernetes, run, tenant};
use crate::controller::harness::{Grant, Site, annotated, machine_type, manifest, message};

/// Another object for the pool `web`, with other machines.
fn rival(name: &str) -> Value {
    let mut object = manifest(name);
    object["spec"]["resourceID"] = "web".into();
    object["spec"]["nodeConfig"]["machineType"] = "e2-small".into();
    object
}

fn in_shard(name: &str, shard: &str) -> Value {
    let mut object = manifest(name);
    object["metadata"]["labels"] = json!({"shard": shard});
    object
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_second_object_for_a_pool_neither_changes_nor_deletes_it() {
    let site = Site::new("rivals").await;
    let first = Running::at(&site).await;
    site.add_pool("web").await;

    // Its name sorts first, and Kubernetes keeps creation times only to the second.
    site.apply(&rival("a-copy")).await;
    let conflict = site.reason("a-copy", "ManagementConflict").await;
    assert!(message(&conflict).contains("rivals/web"), "{conflict:#}");
    site.delete("a-copy").await;

    // A controller that starts afresh meets the rival's deletion before it meets the owner.
    let mut inherited = rival("b-copy");
    inherited["metadata"]["finalizers"] = json!(["cnrm.cloud.google.com/finalizer"]);
    site.apply(&inherited).await;
    site.reason("b-copy", "ManagementConflict").await;
    first.stop().await;
    site.start_deleting("b-copy").await;
    let second = Running::named(&site, "second").await;
    site.gone("b-copy").await;

    site.ready("web").await;
    assert_eq!(site.cloud_writes(), ["create"]);
    second.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_shard_leaves_other_objects_alone_and_one_that_moves_keeps_its_pool() {
    let site = Site::new("shards").await;
    site.add_namespace("shards-other", None).await;
    let mut elsewhere = in_shard("elsewhere", "1");
    elsewhere["metadata"]["namespace"] = "shards-other".into();
    site.apply(&elsewhere).await;
    site.apply(&in_shard("theirs", "2")).await;
    let one = run!(site, "one",
        .namespaces(["shards"]).label_selector("shard=1").tenant(tenant(&site))
    );
    site.apply(&in_shard("moving", "1")).await;
    site.ready("moving").await;

    let mut moved = machine_type("e2-standard-4");
    moved["metadata"] = json!({"labels": {"shard": "2"}});
    site.patch("moving", moved).await;
    // One watch brings both, so the controller has by then seen the move.
    site.apply(&in_shard("staying", "1")).await;
    site.ready("staying").await;
    one.stop().await;
    assert_eq!(site.cloud_writes(), ["create", "create"]);
    for name in ["theirs", "shards-other/elsewhere"] {
        let object = site.object(name).await.unwrap();
        assert!(object["status"].is_null(), "{object:#}");
        assert!(object["metadata"]["finalizers"].is_null(), "{object:#}");
    }

    let two = run!(site, "two",
        .namespaces(["shards"]).label_selector("shard=2").tenant(tenant(&site))
    );
    site.ready("theirs").await;
    site.ready("moving").await;
    let config = &site.pool("moving").unwrap()["config"];
    assert_eq!(config["machineType"], "e2-standard-4");
    site.delete("moving").await;
    assert_eq!(site.pool("moving"), None);
    two.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn an_observer_does_not_stand_in_the_way_of_a_manager() {
    let site = Site::new("onlooker").await;
    let controller = Running::at(&site).await;
    let observer = annotated(rival("an-observer"), "gke-nodepool/observe-only", "true");
    site.apply(&observer).await;
    site.reason("an-observer", "Unmanaged").await;

    site.add_pool("web").await;
    site.delete("an-observer").await;
    controller.stop().await;
    assert_eq!(site.cloud_writes(), ["create"]);
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn of_objects_made_in_one_moment_only_one_gets_the_pool() {
    let site = Site::new("burst").await;
    let controller = Running::at(&site).await;
    site.led_by("first").await;
    // Each sorts before those that came earlier, and their creation times are mostly equal.
    let names = ["e", "d", "c", "b", "a"];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": names.map(rival)});
    site.kubectl(&["create", "-f", "-"], &list.to_string())
        .await;

    let mut reasons = Vec::new();
    for name in names {
        let reason = |object: &Value| object["status"]["conditions"][0]["reason"].clone();
        let is_decided = |o: &Value| reason(o) == "UpToDate" || reason(o) == "ManagementConflict";
        reasons.push(reason(&site.when(name, "is decided", is_decided).await));
    }
    controller.stop().await;
    assert_eq!(
        reasons.iter().filter(|r| **r == "UpToDate").count(),
        1,
        "{reasons:?}"
    );
    assert_eq!(site.cloud_writes(), ["create"]);
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_namespace_without_its_role_binding_holds_up_no_other() {
    let site = Site::new("bound").await;
    let account = site.account_with("first", Grant::OwnNamespace).await;
    let controller = Controller::builder()
        .kubernetes(kubernetes(&account))
        .election(election(&site, "first"))
        .namespaces(["bound", "unbound"])
        .tenant(tenant(&site))
        .build();
    let controller = Running::start(controller.unwrap(), account);

    site.add_pool("web").await;
    site.delete("web").await;
    assert_eq!(site.cloud_writes(), ["create", "delete"]);
    let calls = controller.account.calls();
    assert!(calls.iter().any(|call| call.status == 403));
    controller.kill().await;
}
