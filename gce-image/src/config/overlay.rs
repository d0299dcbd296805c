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

    /// Whether it changes the field at the dotted `path`.
    pub(crate) fn touches(&self, path: &str) -> bool {
        self.0.as_ref().is_some_and(|patch| touches(patch, path))
    }

    /// The guest OS features that it declares for a disk or an image.
    pub(crate) fn guest_os_features(&self) -> Vec<String> {
        let fields = self.over(json!({"guestOsFeatures": []}));
        let declared = fields["guestOsFeatures"].as_array().into_iter().flatten();
        let names = declared.filter_map(|feature| feature["type"].as_str());
        names.map(str::to_owned).collect()
    }

    /// `reserved` holds the dotted paths of the fields that the build relies on, and `typed` those
    /// of the others that have a setter, each with whether that was called.
    pub(super) fn check(
        &self,
        shape: Shape,
        reserved: &[&str],
        typed: &[(&str, bool)],
        problems: &mut Diagnostics,
    ) {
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
        self.check_clashes(typed, problems);
        let fields = self.over(Value::Null);
        for (name, value) in fields.as_object().into_iter().flatten() {
            if let Err(error) = shape.check(json!({name: value})) {
                problems.invalid(name, error);
            }
        }
    }

    /// The check of `typed` alone, for setters that belong to another part of the config.
    pub(super) fn check_clashes(&self, typed: &[(&str, bool)], problems: &mut Diagnostics) {
        let Some(patch) = self.0.as_ref().filter(|patch| patch.is_object()) else {
            return;
        };
        for (path, is_set) in typed {
            if *is_set && touches(patch, path) {
                problems.invalid(path, "a typed field sets this too; set it in one place");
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
    let present: Vec<_> = fields.keys().cloned().collect();
    for (name, change) in changes {
        let name = present
            .iter()
            .find(|own| is_same_field(own, name))
            .unwrap_or(name);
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
    changes
        .iter()
        .filter(|(name, _)| is_same_field(name, field))
        .any(|(_, change)| rest.is_empty() || touches(change, rest))
}

/// The API's JSON also takes a field's name in snake case.
fn is_same_field(one: &str, other: &str) -> bool {
    one.replace('_', "")
        .eq_ignore_ascii_case(&other.replace('_', ""))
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

    #[test]
    fn a_default_is_replaced_or_removed_in_either_spelling() {
        let overlay = Overlay::new(json!({"machine_type": "b", "access_configs": null}));
        let body = json!({"machineType": "a", "accessConfigs": [{}]});
        assert_eq!(overlay.over(body), json!({"machineType": "b"}));
    }
}
