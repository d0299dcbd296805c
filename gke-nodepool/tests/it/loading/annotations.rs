//! Annotations, the project, and what `kubectl get` adds.

use std::time::Duration;

use gke_nodepool::DiagnosticCode::{InvalidValue, UnknownField};
use gke_nodepool::manifest::{Manifest, Manifests, StateIntoSpec};
use gke_nodepool::{Allow, DeletionPolicy, DesiredPool, Replacement};
use serde_json::{Value, json};

use super::{WEB, annotated, load, refused, spec, with_metadata};

fn manifest(text: &str) -> Manifest {
    let first = load(text).unwrap().pools()[0].clone();
    // Whatever is read must also survive being written.
    load(first.to_yaml()).unwrap().pools()[0].clone()
}

#[test]
fn annotations_are_typed_and_have_config_connectors_defaults() {
    let plain = manifest(&annotated("blueprint: cnrm/gke"));
    assert_eq!(plain.deletion_policy(), DeletionPolicy::Delete);
    assert_eq!(plain.state_into_spec(), StateIntoSpec::Absent);
    assert_eq!(plain.reconcile_interval(), Some(Duration::from_secs(600)));

    let with = |annotation: &str| manifest(&annotated(annotation));
    assert_eq!(
        with("deletion-policy: abandon").deletion_policy(),
        DeletionPolicy::Abandon
    );
    assert_eq!(
        with("state-into-spec: merge").state_into_spec(),
        StateIntoSpec::Merge
    );
    let interval =
        |text| with(&format!("reconcile-interval-in-seconds: {text}")).reconcile_interval();
    assert_eq!(interval("30"), Some(Duration::from_secs(30)));
    assert_eq!(interval("'0'"), None);
}

#[test]
fn a_bad_or_misspelt_annotation_is_an_error() {
    for (annotation, words) in [
        ("deletion-policy: orphan", "abandon or delete"),
        ("state-into-spec: true", "absent or merge"),
        ("reconcile-interval-in-seconds: '-1'", "whole number"),
        ("reconcile-interval-in-seconds: 10m", "whole number"),
        (
            "management-conflict-prevention-policy: resource",
            "expected none",
        ),
        ("project-id: a_b", "not a valid"),
        ("project-id: ''", "project"),
    ] {
        refused(annotated(annotation), 6, InvalidValue, words);
    }
    refused(
        annotated("deletion_policy: abandon"),
        6,
        UnknownField,
        "/deletion-policy?",
    );
}

/// `WEB` with an annotation of ours on line 6.
fn with_ours(annotation: &str) -> String {
    with_metadata(&format!("  annotations:\n    gke-nodepool/{annotation}"))
}

#[test]
fn our_annotations_give_a_reconciler_its_consent() {
    let desired = |annotation| DesiredPool::from(manifest(&with_ours(annotation)));
    let allowing = |allow| DesiredPool::builder(spec(WEB)).allow(allow);
    let usual = || allowing(Allow::RecreateNodes);

    assert_eq!(DesiredPool::from(manifest(WEB)), usual().build());
    assert_eq!(desired("memory: '{}'"), usual().build());
    assert_eq!(
        desired("allow: replace-pool"),
        allowing(Allow::ReplacePool).build()
    );
    assert_eq!(
        desired("disrupt-on-adoption: 'true'"),
        usual().disrupt_on_adoption(true).build()
    );
    let observer = usual()
        .observe_only(true)
        .deletion_policy(DeletionPolicy::Abandon);
    assert_eq!(desired("observe-only: true"), observer.build());
}

#[test]
fn the_order_of_a_replacement_is_an_annotation() {
    let scarce = manifest(&with_ours("replacement: delete-first"));
    assert_eq!(scarce.spec().replacement(), Replacement::DeleteFirst);
    let annotations = &scarce.to_json()["metadata"]["annotations"];
    assert_eq!(annotations["gke-nodepool/replacement"], "delete-first");
    assert!(annotations["gke-nodepool/extra-fields"].is_null());
}

#[test]
fn a_bad_or_unknown_annotation_of_ours_is_an_error() {
    for (annotation, code, words) in [
        ("allow: all", InvalidValue, "replace-pool"),
        ("observe-only: 'yes'", InvalidValue, "true or false"),
        ("replacement: delete", InvalidValue, "delete-first"),
        ("alow: keep-nodes", UnknownField, "gke-nodepool/allow"),
    ] {
        refused(with_ours(annotation), 6, code, words);
    }
}

#[test]
fn the_project_is_the_annotations_then_the_default_then_the_namespaces_name() {
    let project = |text: &str, default: Option<&str>| {
        let loaded = Manifests::builder()
            .text("a", text)
            .maybe_project(default)
            .load();
        loaded.map(|all| all.specs()[0].id().project().to_string())
    };
    let namespace = "---\nkind: Namespace\nmetadata:\n  name: team-a\n  annotations:\n    \
                     cnrm.cloud.google.com/project-id: of-namespace\n";
    let pool = with_metadata("  namespace: team-a");
    let own =
        annotated("project-id: of-pool").replace("  name: web", "  name: web\n  namespace: team-a");
    let default = Some("the-default");
    assert_eq!(project(&(own + namespace), default).unwrap(), "of-pool");
    assert_eq!(
        project(&(pool.clone() + namespace), default).unwrap(),
        "of-namespace"
    );
    assert_eq!(project(&pool, default).unwrap(), "the-default");
    assert_eq!(project(&pool, None).unwrap(), "team-a");

    let full = WEB.replace(
        "demo",
        "projects/of-cluster/locations/us-central1-a/clusters/demo",
    );
    assert_eq!(project(&full, None).unwrap(), "of-cluster");
    let missing = project(WEB, None).unwrap_err();
    assert_eq!(missing.len(), 1);
    assert!(missing.to_string().contains("has no project"));
    assert!(
        project(WEB, Some("A"))
            .unwrap_err()
            .to_string()
            .starts_with("project: ")
    );
}

/// `WEB` as a cluster gives it back after Config Connector has merged the pool's state in.
fn from_cluster(mode: &str) -> Value {
    let mut object = Manifest::from(spec(WEB)).to_json();
    object["metadata"]["annotations"]["cnrm.cloud.google.com/state-into-spec"] = mode.into();
    object["metadata"]["finalizers"] = json!(["cnrm.cloud.google.com/finalizer"]);
    object["metadata"]["generation"] = 3.into();
    object["spec"]["nodeCount"] = 7.into();
    object["spec"]["resourceID"] = "web".into();
    object["spec"]["nodeConfig"]["diskSizeGb"] = 100.into();
    object["status"] = json!({"observedGeneration": 3});
    object
}

#[test]
fn values_absent_from_the_last_applied_manifest_are_not_managed() {
    let loaded = |mode, applied: String| {
        let mut object = from_cluster(mode);
        let key = "kubectl.kubernetes.io/last-applied-configuration";
        object["metadata"]["annotations"][key] = applied.into();
        load(object.to_string())
    };
    let applied = Manifest::from(spec(WEB)).to_json().to_string();
    let merged = loaded("merge", applied.clone()).unwrap();
    assert_eq!(merged.specs(), [spec(WEB)]);
    let warning = merged.warnings().to_string();
    assert!(warning.contains("spec.nodeConfig.diskSizeGb"), "{warning}");
    assert!(warning.contains("spec.nodeCount"), "{warning}");

    let whole = spec(format!("{WEB}    diskSizeGb: 100\n  nodeCount: 7\n"));
    assert_eq!(loaded("absent", applied).unwrap().specs(), [whole]);
    assert!(
        loaded("merge", "{".into())
            .unwrap_err()
            .to_string()
            .contains("last applied")
    );
}

#[test]
fn after_a_server_side_apply_the_managed_fields_tell_whose_values_they_are() {
    let mut object = from_cluster("merge");
    let unsure = load(object.to_string()).unwrap();
    assert!(
        unsure
            .warnings()
            .to_string()
            .contains("--show-managed-fields")
    );

    object["metadata"]["managedFields"] = json!([
        {"manager": "argocd", "fieldsV1": {"f:spec": {"f:nodeConfig": {".": {}, "f:machineType": {}}}}},
        {"manager": "cnrm-controller-manager", "fieldsV1": {"f:spec": {"f:nodeCount": {}}}},
    ]);
    assert_eq!(spec(object.to_string()), spec(WEB));
}

#[test]
fn a_clusters_object_may_still_have_the_count_that_its_pool_began_with() {
    let sized = format!("{WEB}  nodeCount: 2\n");
    let text = format!("{sized}  initialNodeCount: 1\nstatus: {{}}\n");
    assert_eq!(spec(text), spec(sized));
}
