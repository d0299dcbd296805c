//! Google's rules for names, labels and query values.
//!
//! They are written apart from `gcp-types`' checks on purpose: a mistake there must fail here.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::errors::{invalid, required, stale_fingerprint};
use super::stamps::{fingerprint, overlay};
use crate::server::{ApiError, Call};

const MOST_LABELS: usize = 64;

static NAME: Pattern = LazyLock::new(|| Regex::new("^[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?$").ok());
static LABEL_KEY: Pattern =
    LazyLock::new(|| Regex::new(r"^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*$").ok());
static LABEL_VALUE: Pattern = LazyLock::new(|| Regex::new(r"^[\p{Ll}\p{Lo}\p{N}_-]*$").ok());

type Pattern = LazyLock<Option<Regex>>;

fn fits(pattern: &Pattern, text: &str) -> bool {
    text.chars().count() <= 63
        && pattern
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(text))
}

/// The text of a JSON string; empty for anything else.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a JSON list; none for anything else.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A 64-bit integer, which travels as a string.
pub(super) fn int64(value: &Value) -> Option<i64> {
    value.as_str()?.parse().ok()
}

pub(super) fn check_name<'a>(field: &str, name: &'a Value) -> Result<&'a str, ApiError> {
    let name = name.as_str().ok_or_else(|| required(field))?;
    if !fits(&NAME, name) {
        return Err(invalid(
            field,
            name,
            "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'",
        ));
    }
    Ok(name)
}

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

/// Replaces a resource's labels with `label_fields`, if nobody has changed them since `seen`.
pub(super) fn relabel(
    resource: &mut Value,
    seen: &Value,
    label_fields: Value,
) -> Result<(), ApiError> {
    check_fingerprint("labels", &resource["labelFingerprint"], seen)?;
    overlay(resource, label_fields);
    Ok(())
}

/// Fingerprints are bytes, which clients may write in either base64 alphabet.
pub(super) fn check_fingerprint(of: &str, current: &Value, seen: &Value) -> Result<(), ApiError> {
    let seen = text(seen).replace('+', "-").replace('/', "_");
    if seen.trim_end_matches('=') != text(current).trim_end_matches('=') {
        return Err(stale_fingerprint(of));
    }
    Ok(())
}

pub(super) fn query_number<T>(
    call: &Call,
    name: &str,
    range: RangeInclusive<T>,
) -> Result<Option<T>, ApiError>
where
    T: FromStr + PartialOrd + Display,
{
    let parse = |given: &str| {
        let number = given.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            invalid(
                name,
                given,
                format!("Must be from {} to {}.", range.start(), range.end()),
            )
        })
    };
    call.query(name).map(parse).transpose()
}

pub(super) fn query_flag(call: &Call, name: &str) -> Result<Option<bool>, ApiError> {
    let parse = |given: &str| {
        given
            .to_lowercase()
            .parse()
            .map_err(|_| invalid(name, given, "Must be true or false."))
    };
    call.query(name).map(parse).transpose()
}
