//! What an object takes from other objects and from its namespace.

use gcp_emulator::DEMO_PROJECT;
use gcp_types::{Cloud, Credentials};
use gke_nodepool::Tenant;
use serde_json::{Value, json};

use super::{Running, run, tenant};
use crate::controller::harness::{CLUSTER, Crd, PROJECT_ID, Site, annotated, manifest, message};

fn referred(service: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": format!("{service}.cnrm.cloud.google.com/v1beta1"),
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    })
}

fn in_namespace(mut object: Value, namespace: &str) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

/// Adds a project with a cluster like the emulator's first, and gives that cluster's path.
fn add_project(site: &Site, project: &str) -> String {
    let cluster = CLUSTER.replace(DEMO_PROJECT, project);
    site.emulator.add_project(project).unwrap();
    site.emulator.put_cluster(&cluster, json!({})).unwrap();
    cluster
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_pool_waits_for_its_cluster_object_but_not_for_it_to_be_ready() {
    let site = Site::new("cluster-ref").await;
    let controller = Running::at(&site).await;
    let mut object = manifest("web");
    object["spec"]["clusterRef"] = json!({"name": "main"});
    site.apply(&object).await;
    let waiting = site.reason("web", "DependencyNotFound").await;
    assert!(message(&waiting).contains("main"), "{waiting:#}");
    assert!(site.cloud_writes().is_empty());

    let spec = json!({"resourceID": "demo", "location": "us-central1-a"});
    let mut cluster = referred("container", "ContainerCluster", "main", spec);
    let failing = json!({"type": "Ready", "status": "False", "reason": "UpdateFailed"});
    cluster["status"] = json!({"conditions": [failing]});
    site.apply(&cluster).await;
    site.ready("web").await;
    assert!(site.pool("web").is_some());

    // As `kubectl delete -f` of a folder does, in the order of the files' names.
    let words = ["delete", "containercluster", "main"];
    site.kubectl(&words, "").await;
    site.delete("web").await;
    assert_eq!(site.cloud_writes(), ["create", "delete"]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn references_take_their_values_from_objects_in_any_namespace() {
    let email = "nodes@shared-project.iam.gserviceaccount.com";
    let link = "projects/shared-project/locations/us-central1/keyRings/ring/cryptoKeys/disks";
    let site = Site::new("refs").await;
    site.add_namespace("refs-shared", None).await;
    let controller = Running::at(&site).await;
    let mut account = referred("iam", "IAMServiceAccount", "nodes", json!({}));
    account["status"] = json!({"email": email});
    site.apply(&in_namespace(account, "refs-shared")).await;
    let mut key = referred("kms", "KMSCryptoKey", "disks", json!({}));
    site.apply(&key).await;

    let mut object = manifest("web");
    let config = &mut object["spec"]["nodeConfig"];
    config["serviceAccountRef"] = json!({"name": "nodes", "namespace": "refs-shared"});
    config["bootDiskKMSCryptoKeyRef"] = json!({"name": "disks"});
    site.apply(&object).await;
    let waiting = site.reason("web", "DependencyNotReady").await;
    assert!(message(&waiting).contains("disks"), "{waiting:#}");
    key["status"] = json!({"selfLink": link});
    site.apply(&key).await;
    site.ready("web").await;

    let config = &site.pool("web").unwrap()["config"];
    assert_eq!(config["serviceAccount"], email);
    assert_eq!(config["bootDiskKmsKey"], link);
    assert_eq!(site.cloud_writes(), ["create"]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn the_project_is_the_objects_else_the_namespaces_else_its_name() {
    let site = Site::new("projects").await;
    site.add_namespace("named-project", None).await;
    let stated = add_project(&site, "stated-project");
    let named = add_project(&site, "named-project");
    let namespaces = ["projects", "named-project"];
    let controller = run!(site, "first", .namespaces(namespaces).tenant(tenant(&site)));

    let own = annotated(manifest("own"), PROJECT_ID, "stated-project");
    site.apply(&own).await;
    site.apply(&manifest("plain")).await;
    site.apply(&in_namespace(manifest("bare"), "named-project"))
        .await;

    for (object, pool) in [
        ("own", format!("{stated}/nodePools/own")),
        ("plain", format!("{CLUSTER}/nodePools/plain")),
        ("named-project/bare", format!("{named}/nodePools/bare")),
    ] {
        site.ready(object).await;
        assert!(site.emulator.node_pool(&pool).is_some(), "{pool}");
    }
    assert_eq!(site.cloud_writes(), ["create"; 3]);
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn each_namespace_has_its_own_credentials_and_projects() {
    let site = Site::new("red").await;
    site.add_namespace("blue", Some("blue-project")).await;
    site.add_namespace("nobodys", Some(DEMO_PROJECT)).await;
    let blues_cluster = add_project(&site, "blue-project");
    let tenant = async |token: &str, project: &str| {
        let cloud = Cloud::builder()
            .endpoint(site.emulator.endpoint())
            .credentials(Credentials::access_token(token));
        Tenant::new(&cloud.build().await.unwrap(), [project]).unwrap()
    };
    let controller = run!(site, "first",
        .namespaces(["red", "blue", "nobodys"])
        .tenant_for("red", tenant("red-token", DEMO_PROJECT).await)
        .tenant_for("blue", tenant("blue-token", "blue-project").await)
    );

    // These come first, and so would have the older claims on blue's pools.
    let by_annotation = annotated(manifest("first"), PROJECT_ID, "blue-project");
    let mut by_path = manifest("second");
    by_path["spec"]["clusterRef"]["external"] = blues_cluster.into();
    for (name, stray) in [("first", by_annotation), ("second", by_path)] {
        site.apply(&stray).await;
        let refused = site.reason(name, "UpdateFailed").await;
        assert!(message(&refused).contains("blue-project"), "{refused:#}");
        site.apply(&in_namespace(manifest(name), "blue")).await;
        site.ready(&format!("blue/{name}")).await;
        site.delete(name).await;
    }
    // Config Connector may still be at work in a namespace that has no tenant.
    let mut theirs = in_namespace(manifest("theirs"), "nobodys");
    theirs["metadata"]["finalizers"] = json!(["cnrm.cloud.google.com/finalizer"]);
    site.apply(&theirs).await;
    let untouched = site.object("nobodys/theirs").await;
    site.apply(&in_namespace(manifest("stray"), "nobodys"))
        .await;
    site.reason("nobodys/stray", "Unmanaged").await;
    site.add_pool("web").await;
    assert_eq!(site.object("nobodys/theirs").await, untouched);

    assert_eq!(site.cloud_writes(), ["create"; 3]);
    for request in site.emulator.requests() {
        let is_blues = request.path().contains("/blue-project/");
        let token = if is_blues { "blue-token" } else { "red-token" };
        assert_eq!(request.bearer_token(), Some(token), "{}", request.path());
    }
    controller.stop().await;
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn without_config_connectors_other_kinds_only_a_cluster_can_go_by_name() {
    let site = Site::with(Crd::Generated, "no-kinds").await;
    let controller = Running::at(&site).await;
    let mut object = manifest("web");
    object["spec"]["clusterRef"] = json!({"name": "demo"});
    object["spec"]["nodeConfig"]["serviceAccountRef"] = json!({"name": "nodes"});
    site.apply(&object).await;
    let waiting = site.reason("web", "DependencyNotFound").await;
    assert!(
        message(&waiting).contains("IAMServiceAccount"),
        "{waiting:#}"
    );

    let patch = json!({"spec": {"nodeConfig": {"serviceAccountRef": null}}});
    site.patch("web", patch).await;
    site.ready("web").await;
    assert!(site.pool("web").is_some());
    controller.stop().await;
}
