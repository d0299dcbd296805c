//! Takes out of a spec the live values that `state-into-spec: merge` copied in.
//!
//! Enforcing them would undo every auto-upgrade and every move of the autoscaler.

use gcp_types::{DiagnosticCode, Diagnostics};
use serde_json::{Map, Value};

use super::annotations::{self, STATE_INTO_SPEC};
use crate::json;

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub(super) const CONTROLLER: &str = "cnrm-controller-manager";

/// These say which pool is meant, whoever wrote them.
const IDENTITY: &[&str] = &["spec.resourceID", "spec.location", "spec.clusterRef"];

pub(super) fn remove(pool: &mut Value, problems: &mut Diagnostics) {
    let is_from_a_cluster = pool["status"].is_object() || pool["metadata"]["uid"].is_string();
    remove_merged(pool, is_from_a_cluster, problems);
    // The two counts clash only when a pool is created, and a cluster's object is past that.
    if is_from_a_cluster
        && !pool["spec"]["nodeCount"].is_null()
        && let Some(spec) = pool["spec"].as_object_mut()
    {
        spec.remove("initialNodeCount");
    }
}

fn remove_merged(pool: &mut Value, is_from_a_cluster: bool, problems: &mut Diagnostics) {
    // Config Connector merged by default before it had the annotation.
    let mode = annotations::get(pool, STATE_INTO_SPEC);
    if !mode.map_or(is_from_a_cluster, |mode| mode == "merge") {
        return;
    }
    let declared = match annotations::get(pool, LAST_APPLIED).map(serde_json::from_str::<Value>) {
        Some(Ok(applied)) if applied["spec"].is_object() => applied["spec"].clone(),
        Some(_) => {
            let message = "expected the last applied manifest as JSON; without it, what its \
                           author wrote cannot be told from what Config Connector copied in";
            return problems.invalid(&annotations::path(LAST_APPLIED), message);
        }
        None => owned_by_users(pool),
    };
    if declared.is_null() {
        if is_from_a_cluster && mode.is_some() {
            let message = "nothing tells which values Config Connector copied into the spec, so \
                           all are enforced; use `kubectl get --show-managed-fields`";
            let path = annotations::path(STATE_INTO_SPEC);
            problems.warning(&path, DiagnosticCode::MissingValue, message);
        }
        return;
    }

    let mut removed = Vec::new();
    if let Some(spec) = pool.get_mut("spec") {
        keep_declared(spec, &declared, "spec", &mut removed);
    }
    if !removed.is_empty() {
        let message = format!(
            "left unmanaged, since the last applied manifest lacks them: {}; to enforce them, set \
             {STATE_INTO_SPEC} to absent",
            removed.join(", ")
        );
        problems.warning("spec", DiagnosticCode::Other, message);
    }
}

/// The shape of the spec's fields that server-side apply credits to others than the controller.
fn owned_by_users(pool: &Value) -> Value {
    let mut owned = Value::Null;
    for entry in json::items(&pool["metadata"]["managedFields"]) {
        let fields = &entry["fieldsV1"]["f:spec"];
        if entry["manager"] != CONTROLLER && fields.is_object() {
            add_fields(&mut owned, fields);
        }
    }
    owned
}

fn add_fields(owned: &mut Value, fields: &Value) {
    // A field with nothing listed below it is owned whole, which `true` stands for.
    if json::entries(fields).next().is_none() {
        *owned = true.into();
    } else if owned.is_null() {
        *owned = Map::new().into();
    }
    for (key, inner) in json::entries(fields) {
        if let (Some(name), Some(members)) = (key.strip_prefix("f:"), owned.as_object_mut()) {
            add_fields(members.entry(name).or_insert(Value::Null), inner);
        }
    }
}

/// A declared list is kept whole.
fn keep_declared(value: &mut Value, declared: &Value, path: &str, removed: &mut Vec<String>) {
    let (Value::Object(members), Value::Object(declared)) = (value, declared) else {
        return;
    };
    members.retain(|key, member| {
        let path = format!("{path}.{key}");
        if IDENTITY.contains(&path.as_str()) {
            return true;
        }
        let declared = declared.get(key).filter(|value| !value.is_null());
        match declared {
            Some(declared) => keep_declared(member, declared, &path, removed),
            None => removed.push(path),
        }
        declared.is_some()
    });
}
