//! Reading and writing the API's JSON, in which an absent value is a zero value.

use serde_json::{Map, Value};

/// The value at a dotted path, or null.
pub(crate) fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |parent, key| &parent[key])
}

/// Sets the value at a dotted path, making the objects on the way.
pub(crate) fn put(target: &mut Value, path: &str, value: Value) {
    let place = path.split('.').fold(target, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Object(Map::new());
        }
        &mut parent[key]
    });
    *place = value;
}

/// Keeps only some keys of the object at a dotted path, if there is one.
pub(crate) fn retain(target: &mut Value, path: &str, is_kept: impl Fn(&str) -> bool) {
    let place = path.split_terminator('.').try_fold(target, Value::get_mut);
    if let Some(Value::Object(members)) = place {
        members.retain(|key, _| is_kept(key));
    }
}

/// Removes the value at a dotted path, if there is one.
pub(crate) fn remove(target: &mut Value, path: &str) {
    let (parent, last) = path.rsplit_once('.').unwrap_or(("", path));
    retain(target, parent, |key| key != last);
}

/// A copy of an object without some of its keys.
pub(crate) fn without(object: &Value, is_dropped: impl Fn(&str) -> bool) -> Value {
    entries(object)
        .filter(|(key, _)| !is_dropped(key))
        .map(|(key, value)| (key, value.clone()))
        .collect()
}

pub(crate) fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = object.as_object().into_iter().flatten();
    members.map(|(key, value)| (key.as_str(), value))
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A count in either of its forms: the API writes 64-bit integers as strings.
pub(crate) fn count(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}
