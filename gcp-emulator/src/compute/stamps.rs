//! The values that Compute Engine makes up: ids, timestamps and fingerprints.

use std::hash::{DefaultHasher, Hash, Hasher};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde_json::{Value, json};

use super::scope::{last_segment, link};

/// Google writes Pacific time, so clients must not compare timestamps as text with UTC ones.
const PACIFIC: Offset = Offset::constant(-8);

/// The creation time of what Google provides, such as zones.
pub(super) const EPOCH: &str = "1969-12-31T16:00:00.000-08:00";

pub(super) fn now() -> String {
    stamp(Timestamp::now())
}

pub(super) fn stamp(time: Timestamp) -> String {
    format!("{:.3}", time.display_with_offset(PACIFIC))
}

fn hash(content: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn fingerprint(content: &Value) -> String {
    URL_SAFE.encode(hash(&content.to_string()).to_be_bytes())
}

/// A number of twelve digits that is always the same for `name`.
pub(super) fn stable_id(name: &str) -> u64 {
    100_000_000_000 + hash(name) % 900_000_000_000
}

/// The fields that every new resource has, added to the object `fields`.
pub(super) fn new_resource(kind: &str, path: &str, mut fields: Value) -> Value {
    let identity = json!({
        "kind": format!("compute#{kind}"),
        "id": fastrand::u64(1 << 60..1 << 63).to_string(),
        "name": last_segment(path),
        "creationTimestamp": now(),
        "selfLink": link(path),
    });
    overlay(&mut fields, identity);
    fields
}

/// Sets each field of `fields` in `target`, and removes those that are null.
pub(super) fn overlay(target: &mut Value, fields: Value) {
    if let (Value::Object(target), Value::Object(fields)) = (target, fields) {
        target.extend(fields);
        target.retain(|_, value| !value.is_null());
    }
}
