//! Reading and changing messages that `schema` has checked, where absent means zero.

use serde_json::Value;

pub(super) use crate::json::{items, text};

/// An int32, or an int64 in its string form.
pub(super) fn integer(value: &Value) -> i64 {
    crate::json::int64(value).unwrap_or_default()
}

pub(super) fn seconds(duration: &Value) -> f64 {
    text(duration)
        .trim_end_matches('s')
        .parse()
        .unwrap_or_default()
}

pub(super) fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value))
}

/// Replaces a field. Null removes it.
pub(super) fn set(object: &mut Value, key: &str, value: Value) {
    if !value.is_null() {
        object[key] = value;
    } else if let Some(fields) = object.as_object_mut() {
        fields.remove(key);
    }
}

/// Adds what `value` lacks from `defaults`, at every depth. A null default adds nothing.
pub(super) fn fill(value: &mut Value, defaults: &Value) {
    if value.is_null() && !defaults.is_object() {
        value.clone_from(defaults);
    } else if defaults.is_object() && (value.is_null() || value.is_object()) {
        if value.is_null() {
            *value = Value::Object(serde_json::Map::new());
        }
        for (key, default) in entries(defaults).filter(|(_, default)| !default.is_null()) {
            fill(&mut value[key], default);
        }
    }
}
