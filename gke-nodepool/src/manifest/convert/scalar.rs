//! Single values, between a manifest's form and the stored one.

use serde_json::Value;

use super::field::{Field, Kind};
use crate::json;

const MAX_COUNT: f64 = i32::MAX as f64;

/// The stored form of a value, which is none if the value means "unset".
pub(super) fn read(field: &Field, value: &Value) -> Result<Option<Value>, String> {
    Ok(Some(match field.kind {
        _ if field.blank_is_unset && value == "" => return Ok(None),
        Kind::Flag if value.is_boolean() => value.clone(),
        Kind::Flag => return Err(mismatch("true or false", value)),
        Kind::Count => count(value)?.into(),
        Kind::LongCount => count(value)?.to_string().into(),
        Kind::Fraction if value.is_number() => value.clone(),
        Kind::Fraction => return Err(mismatch("a number", value)),
        Kind::LowerCaseWord(_) => text(value)?.to_ascii_uppercase().into(),
        Kind::NodeMetadata => return metadata_mode(&text(value)?),
        _ => text(value)?.into(),
    }))
}

/// The manifest's form of a stored value, if it has one that reads back the same.
pub(super) fn write(field: &Field, stored: &Value) -> Option<Value> {
    let value = match field.kind {
        Kind::LongCount => json::count(stored)?.into(),
        Kind::LowerCaseWord(_) => stored.as_str()?.to_ascii_lowercase().into(),
        _ => stored.clone(),
    };
    (read(field, &value).ok()?? == *stored).then_some(value)
}

/// A number is not taken for its text here: only its file knows whether 1.3 was written 1.30.
pub(super) fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => {
            Err(format!("{}; put it in quotes", mismatch("a string", value)))
        }
        Value::Null => {
            Err(r#"expected a string, found no value; an empty string is written """#.into())
        }
        _ => Err(mismatch("a string", value)),
    }
}

fn count(value: &Value) -> Result<u32, String> {
    match value.as_f64() {
        Some(number) if number.fract() == 0.0 && (0.0..=MAX_COUNT).contains(&number) => {
            Ok(number as u32)
        }
        Some(_) => Err(format!(
            "expected a whole number from 0 to {MAX_COUNT}, found {value}"
        )),
        None => Err(mismatch("a whole number", value)),
    }
}

fn metadata_mode(word: &str) -> Result<Option<Value>, String> {
    match word {
        "GKE_METADATA_SERVER" => Ok(Some("GKE_METADATA".into())),
        "EXPOSE" => Ok(Some("GCE_METADATA".into())),
        "UNSPECIFIED" => Ok(None),
        "SECURE" => Err(
            "SECURE (metadata concealment) has no equal in GKE's v1 API, and \
             GCE_METADATA would expose more to pods; use Workload Identity with mode: GKE_METADATA"
                .into(),
        ),
        _ => Err(format!(
            "{word:?} is none of GKE_METADATA_SERVER, EXPOSE, UNSPECIFIED"
        )),
    }
}

pub(super) fn mismatch(expected: &str, value: &Value) -> String {
    let found = match value {
        Value::Null => "no value".into(),
        Value::Bool(flag) => format!("the boolean {flag}"),
        Value::Number(_) => "a number".into(),
        Value::String(text) if is_quoted(expected, text) => {
            format!("the string {text:?}; remove the quotes")
        }
        Value::String(text) => format!("the string {text:?}"),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a mapping".into(),
    };
    format!("expected {expected}, found {found}")
}

/// Whether `text` would be what is expected, but for its quotes.
fn is_quoted(expected: &str, text: &str) -> bool {
    match text.parse() {
        Ok(Value::Number(_)) => expected.ends_with("number"),
        Ok(Value::Bool(_)) => expected.contains(text),
        _ => false,
    }
}
