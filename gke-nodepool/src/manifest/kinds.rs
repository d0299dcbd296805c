//! Tells pools from other objects, and both from things that only look like manifests.

use gcp_types::{DiagnosticCode, Diagnostics};
use serde_json::Value;

use super::convert::{API_VERSION, KIND};
use super::object::{Object, walk};
use crate::json;

const TOP_FIELDS: &[&str] = &["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA_FIELDS: &[&str] = &[
    "annotations",
    "clusterName",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The fields by which a kustomization changes the pools that it lists.
const TRANSFORMERS: &[&str] = &[
    "components",
    "namePrefix",
    "nameSuffix",
    "namespace",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
    "transformers",
];

const PATCH_ADVICE: &str = "merge it into its base first, as with `kustomize build`";

/// Whether the object is a pool. Reports one that would hide or change a pool if it were skipped.
pub(super) fn is_pool(object: &Object, problems: &mut Diagnostics) -> bool {
    let value = &object.value;
    let is_kustomization = json::text(&value["apiVersion"]).starts_with("kustomize.config.k8s.io/")
        || object.origin.file.file_stem() == Some("kustomization".as_ref());
    match object.kind() {
        KIND => return true,
        _ if is_kustomization => check_kustomization(value, problems),
        "" => check_kindless(object, problems),
        kind if is_slip_for(kind, KIND) => {
            problems.invalid(
                "kind",
                format!("unknown kind {kind:?}; did you mean {KIND}?"),
            );
        }
        kind => walk(value, "", &mut |path, inner| {
            if inner["kind"] == KIND && inner["spec"].is_object() {
                let message = format!(
                    "this {KIND} is embedded in a {kind}, as a template for another controller; \
                     copy it into a document of its own and fill in its values"
                );
                problems.error(path, DiagnosticCode::Unsupported, message);
            }
        }),
    }
    false
}

/// Whether `text` differs from `meant` only by case or by a slip of the fingers.
pub(super) fn is_slip_for(text: &str, meant: &str) -> bool {
    text.len().abs_diff(meant.len()) <= 2
        && strsim::osa_distance(&text.to_lowercase(), &meant.to_lowercase()) <= 2
}

fn check_kustomization(value: &Value, problems: &mut Diagnostics) {
    if let Some(field) = TRANSFORMERS.iter().find(|field| !value[**field].is_null()) {
        let message = "this kustomization patches or renames its resources, which are read here \
                       as they are written; load the output of `kustomize build`";
        problems.error(field, DiagnosticCode::Unsupported, message);
    }
}

fn check_kindless(object: &Object, problems: &mut Diagnostics) {
    let value = &object.value;
    let misspelt = json::entries(value).find(|(key, _)| *key != "kind" && is_slip_for(key, "kind"));
    if json::items(value).iter().any(|item| item["op"].is_string()) {
        let message = format!("this is a JSON patch, not a manifest; {PATCH_ADVICE}");
        problems.error("", DiagnosticCode::Unsupported, message);
    } else if !value["spec"].is_null() || !value["metadata"].is_null() {
        match misspelt {
            Some((key, _)) => unknown_field(key, &["kind"], problems),
            None => {
                let message = format!("the object has no kind; a pool's is {KIND}");
                problems.error("kind", DiagnosticCode::MissingValue, message);
            }
        }
    } else if object.origin.is_from_folder {
        let message = "skipped, since it is not a Kubernetes object";
        problems.warning("", DiagnosticCode::Unsupported, message);
    } else {
        let message = "not a Kubernetes object: expected apiVersion, kind, metadata and spec";
        problems.error("", DiagnosticCode::Syntax, message);
    }
}

/// Reports a pool that is only part of one, and tells whether it is.
pub(super) fn is_patch(pool: &Value, problems: &mut Diagnostics) -> bool {
    let mut directive = None;
    walk(pool, "", &mut |path, value| {
        if !value["$patch"].is_null() {
            directive = Some(format!("{path}.$patch"));
        }
    });
    let names_a_cluster =
        |(key, _): (&str, &Value)| is_slip_for(key, "clusterRef") || key == "cluster";
    if let Some(path) = directive {
        let message = format!("this is a patch, not a whole manifest; {PATCH_ADVICE}");
        problems.error(
            path.trim_start_matches('.'),
            DiagnosticCode::Unsupported,
            message,
        );
        return true;
    }
    if pool["spec"].is_object() && !json::entries(&pool["spec"]).any(names_a_cluster) {
        let message = format!(
            "missing, so this looks like a patch; name the pool's cluster here, or {PATCH_ADVICE}"
        );
        problems.error("spec.clusterRef", DiagnosticCode::MissingValue, message);
    }
    false
}

/// Checks a pool's fields outside `spec`.
pub(super) fn check_envelope(pool: &Value, problems: &mut Diagnostics) {
    match &pool["apiVersion"] {
        version if version == API_VERSION => {}
        Value::Null => {
            let message = format!("missing; write {API_VERSION}");
            problems.error("apiVersion", DiagnosticCode::MissingValue, message);
        }
        other => problems.invalid("apiVersion", format!("expected {API_VERSION}, not {other}")),
    }
    check_fields(pool, TOP_FIELDS, problems);
    problems.within("metadata", |problems| {
        let metadata = &pool["metadata"];
        check_fields(metadata, METADATA_FIELDS, problems);
        for field in ["annotations", "labels"] {
            if !(metadata[field].is_null() || metadata[field].is_object()) {
                problems.invalid(field, "expected a mapping of keys to text");
            }
        }
        if !(metadata["namespace"].is_null() || metadata["namespace"].is_string()) {
            problems.invalid("namespace", "expected text");
        }
    });
}

fn check_fields(object: &Value, known: &[&str], problems: &mut Diagnostics) {
    for (key, _) in json::entries(object).filter(|(key, _)| !known.contains(key)) {
        unknown_field(key, known, problems);
    }
}

pub(super) fn unknown_field(key: &str, known: &[&str], problems: &mut Diagnostics) {
    let message = match known.iter().find(|name| is_slip_for(key, name)) {
        Some(name) => format!("unknown field; did you mean {name}?"),
        None => format!("unknown field; expected one of {}", known.join(", ")),
    };
    problems.error(key, DiagnosticCode::UnknownField, message);
}
