//! The metadata of a VM or a project.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::errors::invalid;
use super::rules::{items, text};
use super::stamps::{fingerprint, overlay};
use crate::server::ApiError;

const LONGEST_KEY: usize = 127;
const LONGEST_VALUE: usize = 256 * 1024;
const LARGEST_TOTAL: usize = 512 * 1024;

/// Checks the `items` of a request, and gives the `Metadata` resource that holds them.
pub(super) fn from_items(requested: &Value) -> Result<Value, ApiError> {
    let field = "resource.metadata";
    let mut keys = Vec::new();
    let mut total = 0;
    for item in items(requested) {
        let (key, value) = (text(&item["key"]), text(&item["value"]));
        let is_word = key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_word || !(1..=LONGEST_KEY).contains(&key.len()) {
            return Err(invalid(
                field,
                key,
                "A key must be a match of regex '[a-zA-Z0-9-_]{1,127}'",
            ));
        }
        if keys.contains(&key) {
            return Err(invalid(field, key, "Metadata has duplicate keys."));
        }
        if value.len() > LONGEST_VALUE {
            return Err(too_large(
                &format!("{field}.items[{}].value", keys.len()),
                LONGEST_VALUE,
                value.len(),
            ));
        }
        keys.push(key);
        total += key.len() + value.len();
    }
    if total > LARGEST_TOTAL {
        return Err(too_large(field, LARGEST_TOTAL, total));
    }
    let mut metadata = json!({"kind": "compute#metadata", "fingerprint": fingerprint(requested)});
    overlay(&mut metadata, json!({"items": requested}));
    Ok(metadata)
}

fn too_large(field: &str, limit: usize, size: usize) -> ApiError {
    let message = format!(
        "Value for field '{field}' is too large: maximum size {limit} byte(s); actual size {size}."
    );
    ApiError::new(413, "fieldSizeTooLarge", message)
}

pub(super) fn to_map(metadata: &Value) -> BTreeMap<String, String> {
    let pair = |item: &Value| {
        (
            text(&item["key"]).to_owned(),
            text(&item["value"]).to_owned(),
        )
    };
    items(&metadata["items"]).iter().map(pair).collect()
}
