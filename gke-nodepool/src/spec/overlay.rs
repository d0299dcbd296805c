//! The overlay for API fields that have no typed setter.

use std::fmt;

use gcp_types::{DiagnosticCode, Diagnostics};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;
use crate::redacted::Redacted;

/// What only GKE writes.
pub(crate) const OUTPUTS: &[&str] = &[
    "conditions",
    "etag",
    "instanceGroupUrls",
    "podIpv4CidrSize",
    "selfLink",
    "status",
    "statusMessage",
    "updateInfo",
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Overlay(pub(super) Value);

impl fmt::Debug for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Redacted(&self.0).fmt(f)
    }
}

/// Checks `overlay`, and adds it to the typed fields if they could be lowered.
pub(super) fn lay_over(typed: Option<&mut Value>, overlay: &Value, problems: &mut Diagnostics) {
    check_fields(overlay, problems);
    if let Some(config) = overlay.get("config").filter(|config| !config.is_null()) {
        problems.within("config", |problems| check_fields(config, problems));
    }
    for (key, _) in json::entries(overlay) {
        if OUTPUTS.contains(&key) {
            problems.invalid(key, "only GKE writes this field; leave it out");
        } else if super::NOT_IN_THE_API.contains(&key) {
            problems.error(
                key,
                DiagnosticCode::UnknownField,
                "the API's NodePool has no such field",
            );
        }
    }
    merge(typed.unwrap_or(&mut Value::Null), overlay, problems);
}

/// The API also takes snake_case, but answers in camelCase, which would never compare as equal.
fn check_fields(object: &Value, problems: &mut Diagnostics) {
    if !object.is_object() {
        problems.invalid("", "expected a JSON object");
    }
    for (key, _) in json::entries(object) {
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric()) {
            let message = "expected one camelCase name of the API, such as maxPodsConstraint";
            problems.error(key, DiagnosticCode::UnknownField, message);
        }
    }
}

fn merge(target: &mut Value, overlay: &Value, problems: &mut Diagnostics) {
    for (key, value) in json::entries(overlay) {
        // The target is null or an object, so indexing makes the place.
        let place = &mut target[key];
        match value {
            Value::Null => {
                problems.invalid(key, "null says nothing; to leave a field alone, omit it")
            }
            Value::Object(members)
                if place.is_object() || (place.is_null() && !members.is_empty()) =>
            {
                problems.within(key, |problems| merge(place, value, problems));
            }
            _ if place.is_null() => *place = value.clone(),
            _ => problems.invalid(key, "a typed field sets this too; set it in one place"),
        }
    }
}
