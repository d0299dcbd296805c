//! What is said about a `spec` that is wrong.

use gke_nodepool::{Diagnostic, DiagnosticCode, Severity};
use serde_json::{Value, json};

use super::{EXTRA_FIELDS, load, object};

fn errors(manifest: &Value) -> Vec<Diagnostic> {
    let problems = load(manifest).unwrap_err().into_iter();
    problems
        .filter(|problem| problem.severity() == Severity::Error)
        .collect()
}

#[track_caller]
fn only_error(manifest: &Value, path: &str, words: &str) -> DiagnosticCode {
    let [error]: [Diagnostic; 1] = errors(manifest).try_into().unwrap();
    assert_eq!(error.path(), path, "{error}");
    assert!(error.message().contains(words), "{error}");
    error.code()
}

/// Asserts the one error that `value` causes at the dotted `path` under `spec`.
#[track_caller]
fn refused(path: &str, value: Value, below: &str, words: &str) -> DiagnosticCode {
    let fields = path
        .rsplit('.')
        .fold(value, |inner, key| json!({key: inner}));
    only_error(&object(fields), &format!("spec.{path}{below}"), words)
}

#[test]
fn an_unknown_field_is_told_the_name_that_was_meant() {
    for (path, advice) in [
        ("nodeConfig.machineTyep", "mean machineType?"),
        ("nodeConfig.disk_size_gb", "mean diskSizeGb?"),
        ("nodeConfig.taints", "mean taint?"),
        ("nodeConfig.accelerators", "mean guestAccelerator?"),
        ("nodeConfig.service_account", "mean serviceAccountRef?"),
        ("config", "mean nodeConfig?"),
        ("locations", "mean nodeLocations?"),
        ("name", "mean resourceID?"),
        ("machineType", "mean spec.nodeConfig.machineType?"),
        ("maxNodeCount", "mean spec.autoscaling.maxNodeCount?"),
        ("nodeConfig.maxPodsPerNode", "mean spec.maxPodsPerNode?"),
        ("autoscaling.enabled", "maxNodeCount above 0"),
        ("project", "project-id"),
        ("nodeConfig.flexStart", EXTRA_FIELDS),
    ] {
        assert_eq!(
            refused(path, json!(1), "", advice),
            DiagnosticCode::UnknownField
        );
    }
}

#[test]
fn a_misspelt_field_is_not_also_missing() {
    refused(
        "nodeConfig.taint",
        json!([{"key": "a", "efect": "NO_EXECUTE"}]),
        "[0].efect",
        "mean effect?",
    );
    refused(
        "autoscaling",
        json!({"minNodeCount": 0, "maxNodeCuont": 3}),
        ".maxNodeCuont",
        "mean maxNodeCount?",
    );
    refused(
        "nodeConfig.nodeGroupRef",
        json!({"extrnal": "a"}),
        ".extrnal",
        "mean external?",
    );
}

#[test]
fn a_value_of_the_wrong_type_is_told_the_cause() {
    refused("nodeCount", json!("3"), "", "remove the quotes");
    refused("nodeCount", json!(-1), "", "whole number from 0");
    refused("nodeCount", json!(1.5), "", "whole number from 0");
    refused(
        "maxPodsPerNode",
        json!(5_000_000_000_u64),
        "",
        "whole number from 0",
    );
    refused(
        "nodeConfig.diskSizeGb",
        json!("100GB"),
        "",
        r#"found the string "100GB""#,
    );
    refused("nodeConfig.spot", json!(1), "", "expected true or false");
    refused(
        "nodeConfig.oauthScopes",
        json!("cloud-platform"),
        "",
        "expected a list",
    );
    refused("nodeConfig.oauthScopes", json!([null]), "[0]", "no value");
    refused(
        "nodeConfig.labels",
        json!(["a=b"]),
        "",
        "expected a mapping",
    );
    refused("nodeConfig.labels.team", json!(null), "", "no value");
    refused("nodeConfig.gvnic", json!({}), ".enabled", "required");
    refused("clusterRef", json!("demo"), "", "with name or external");
    refused(
        "clusterRef",
        json!({"name": "demo"}),
        "",
        "external goes alone",
    );
    refused(
        "clusterRef",
        json!({"external": "us-central1/demo"}),
        "",
        "neither a cluster's name",
    );
}

#[test]
fn a_field_without_a_value_is_unset_with_a_warning() {
    let loaded = load(object(json!({"nodeConfig": {"spot": true, "taint": null}}))).unwrap();
    assert_eq!(loaded.specs()[0].as_json()["config"], json!({"spot": true}));
    assert!(
        loaded
            .warnings()
            .to_string()
            .contains("spec.nodeConfig.taint: it has no value")
    );
}

#[test]
fn metadata_concealment_is_refused_by_name() {
    refused(
        "nodeConfig.workloadMetadataConfig.nodeMetadata",
        json!("SECURE"),
        "",
        "SECURE",
    );
}

#[test]
fn an_older_field_may_not_contradict_its_successor() {
    let both = json!({"mode": "GKE_METADATA", "nodeMetadata": "EXPOSE"});
    refused(
        "nodeConfig.workloadMetadataConfig",
        both,
        ".nodeMetadata",
        "mode sets the same",
    );
    let ssds = json!({"localSsdCount": 1});
    let both = json!({"ephemeralStorageConfig": ssds, "ephemeralStorageLocalSsdConfig": ssds});
    refused(
        "nodeConfig",
        both,
        ".ephemeralStorageConfig",
        "ephemeralStorageLocalSsdConfig sets",
    );
}

#[test]
fn all_problems_come_in_one_pass_at_the_manifests_paths() {
    let mut manifest = object(json!({
        "nodeCount": "two",
        "maxPodsPerNode": 4,
        "nodeLocations": ["europe-west1-b"],
        "nodeConfig": {
            "machineTyp": "e2-small",
            "serviceAccountRef": {"external": "nobody"},
            "guestAccelerator": [{"type": "nvidia-l4", "count": 0}, {"type": "Nvidia T4", "count": 1}],
            "taint": [{"key": "a"}, {"key": "b", "effect": "NoSchedule"}],
            "resourceManagerTags": {"team": "shop"},
        },
    }));
    manifest["metadata"]["name"] = "web.pool".into();
    let errors = errors(&manifest);
    let mut paths: Vec<&str> = errors.iter().map(Diagnostic::path).collect();
    paths.sort_unstable();
    paths.dedup();
    assert_eq!(
        paths,
        [
            "metadata.name",
            "spec.maxPodsPerNode",
            "spec.nodeConfig.guestAccelerator[1].type",
            "spec.nodeConfig.machineTyp",
            "spec.nodeConfig.resourceManagerTags.team",
            "spec.nodeConfig.serviceAccountRef",
            "spec.nodeConfig.taint[0].effect",
            "spec.nodeConfig.taint[1].effect",
            "spec.nodeCount",
            "spec.nodeLocations[0]",
        ]
    );
    assert!(
        errors
            .iter()
            .any(|error| error.message().contains("GKE's is NO_SCHEDULE"))
    );
}

#[test]
fn a_specs_warning_has_the_manifests_path() {
    let fields = json!({"nodeConfig": {"imageType": "UBUNTU_CONTAINERD", "sandboxConfig": {"sandboxType": "gvisor"}}});
    let loaded = load(object(fields)).unwrap();
    let paths: Vec<&str> = loaded.warnings().iter().map(Diagnostic::path).collect();
    assert_eq!(paths, ["spec.nodeConfig.sandboxConfig"]);
}

#[test]
fn the_annotation_is_checked_and_cannot_override_the_spec() {
    for (annotation, words) in [
        ("{", "expected a JSON object"),
        (
            r#"{"config": {"spot": false}}"#,
            "also set by spec.nodeConfig.spot",
        ),
        (
            r#"{"config": {"flexStrat": true}}"#,
            "config.flexStrat: unknown field",
        ),
        (
            r#"{"config": {"maxRunDuration": "soon"}}"#,
            "config.maxRunDuration: ",
        ),
    ] {
        let mut manifest = object(json!({"nodeConfig": {"spot": true}}));
        manifest["metadata"]["annotations"][EXTRA_FIELDS] = annotation.into();
        only_error(
            &manifest,
            &format!("metadata.annotations.{EXTRA_FIELDS}"),
            words,
        );
    }
}
