//! Labels, and the `setLabels` methods.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::State;
use super::errors::invalid;
use super::messages::SET_LABELS;
use super::operations::{self, Change};
use super::rules::{Pattern, check_fingerprint, fits, text};
use super::stamps::{fingerprint, overlay};
use crate::server::{ApiError, Call, Reply};

const MOST_LABELS: usize = 64;

static LABEL_KEY: Pattern =
    LazyLock::new(|| Regex::new(r"^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*$").ok());
static LABEL_VALUE: Pattern = LazyLock::new(|| Regex::new(r"^[\p{Ll}\p{Lo}\p{N}_-]*$").ok());

/// Checks `labels`, and gives a resource's fields `labels` and `labelFingerprint`.
pub(super) fn label_fields(field: &str, labels: &Value) -> Result<Value, ApiError> {
    let labels = labels.as_object().filter(|labels| !labels.is_empty());
    for (position, (key, value)) in labels.into_iter().flatten().enumerate() {
        let broken = if position == MOST_LABELS {
            format!("At most {MOST_LABELS} labels are allowed.")
        } else if !fits(&LABEL_KEY, key) {
            format!("Label key '{key}' violates format constraints.")
        } else if !fits(&LABEL_VALUE, text(value)) {
            format!("Label value '{}' violates format constraints.", text(value))
        } else {
            continue;
        };
        return Err(invalid(field, "", broken));
    }
    Ok(json!({"labels": labels, "labelFingerprint": fingerprint(&json!(labels))}))
}

/// Finds a resource's JSON by its path, unless it is not ready for a change.
type Find = for<'a> fn(&'a mut State, &str) -> Result<&'a mut Value, ApiError>;

pub(super) fn set(call: &Call, collection: &str, find: Find) -> Reply {
    let request = SET_LABELS.read(&call.body)?;
    let fields = label_fields("labels", &request["labels"])?;
    let check = move |resource: &Value| {
        check_fingerprint(
            "labels",
            &resource["labelFingerprint"],
            &request["labelFingerprint"],
        )
    };
    operations::start(call, |state, scope| {
        let path = scope.path(collection, call.path("name"));
        let resource = find(state, &path)?;
        check(resource)?;
        Ok(Change::of_state(
            call,
            "setLabels",
            resource,
            move |state| {
                let resource = find(state, &path)?;
                check(resource)?;
                overlay(resource, fields);
                Ok(())
            },
        ))
    })
}
