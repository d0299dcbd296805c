//! Raw JSON for API fields that have no setter.

use std::fmt;

use gcp_types::{Diagnostics, Secret};
use serde_json::{Map, Value, json};

use super::inputs::canonical;
use crate::google::Shape;

/// A JSON merge patch (RFC 7386) for one object of a request.
#[derive(Clone, Default)]
pub(crate) struct Overlay(Option<Value>);

impl Overlay {
    pub(super) fn new(patch: Value) -> Self {
        Self(Some(patch))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn over(&self, mut body: Value) -> Value {
        if let Some(patch) = &self.0 {
            merge(&mut body, patch);
        }
        body
    }

    /// `reserved` holds the dotted paths of the fields that the build relies on.
    pub(super) fn check(&self, shape: Shape, reserved: &[&str], problems: &mut Diagnostics) {
        let Some(patch) = &self.0 else { return };
        if !patch.is_object() {
            return problems.invalid("", "an overlay is a JSON object");
        }
        for path in reserved.iter().filter(|path| touches(patch, path)) {
            problems.invalid(
                path,
                "the build relies on this field, so no overlay may change it",
            );
        }
        let fields = self.over(Value::Null);
        for (name, value) in fields.as_object().into_iter().flatten() {
            if let Err(error) = shape.check(json!({name: value})) {
                problems.invalid(name, error);
            }
        }
    }

    /// Its text for a cache key. It can hold an encryption key.
    pub(super) fn as_secret(&self) -> Option<Secret> {
        self.0.as_ref().map(canonical).map(Secret::new)
    }
}

// An overlay can hold an encryption key, so only its field names show.
impl fmt::Debug for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self
            .0
            .iter()
            .filter_map(Value::as_object)
            .flat_map(Map::keys);
        f.debug_set().entries(fields).finish()
    }
}

fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (name, change) in changes {
        if change.is_null() {
            fields.remove(name);
        } else {
            merge(fields.entry(name).or_insert(Value::Null), change);
        }
    }
    *target = Value::Object(fields);
}

/// Whether `patch` changes the field at `path`, or replaces an object that holds it.
fn touches(patch: &Value, path: &str) -> bool {
    let Value::Object(changes) = patch else {
        return true;
    };
    let (field, rest) = path.split_once('.').unwrap_or((path, ""));
    // The API's JSON also takes a field's name in snake case.
    changes
        .iter()
        .filter(|(name, _)| name.replace('_', "").eq_ignore_ascii_case(field))
        .any(|(_, change)| rest.is_empty() || touches(change, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_merge_while_lists_replace_and_null_removes() {
        let overlay = Overlay::new(json!({"a": {"b": 2, "c": null}, "list": [3], "new": {"x": 1}}));
        assert_eq!(
            overlay.over(json!({"a": {"b": 1, "c": 1, "d": 1}, "list": [1, 2]})),
            json!({"a": {"b": 2, "d": 1}, "list": [3], "new": {"x": 1}})
        );
    }

    #[test]
    fn a_reserved_field_is_seen_in_either_spelling_and_through_its_parent() {
        let path = "initializeParams.diskName";
        assert!(touches(
            &json!({"initializeParams": {"diskName": "x"}}),
            path
        ));
        assert!(touches(
            &json!({"initialize_params": {"disk_name": "x"}}),
            path
        ));
        assert!(touches(&json!({"initializeParams": null}), path));
        assert!(!touches(
            &json!({"initializeParams": {"description": "x"}}),
            path
        ));
    }
}
