//! Checks a request body against the fields of a message, as Google's JSON parser does.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Map, Value};

use super::errors::invalid;
use crate::json::int64;
use crate::server::ApiError;

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Text,
    /// In either base64 alphabet.
    Bytes,
    Flag,
    Int32,
    Int64,
    /// An enum, with its words separated by spaces.
    Word(&'static str),
    TextMap,
    List(&'static Shape),
    /// A message. Fields of one shape may share an entry, their names separated by spaces.
    Object(&'static [(&'static str, Shape)]),
    /// Google ignores it in a request.
    OutputOnly,
    /// It would have an effect that the emulator does not have.
    NotEmulated,
}

impl Shape {
    /// The body without nulls and output-only fields, and with integers as Google writes them.
    pub(super) fn read(self, body: &Value) -> Result<Value, ApiError> {
        self.conform("resource", body)
    }

    /// The names of a message's fields.
    pub(super) fn field_names(self) -> Vec<&'static str> {
        let Self::Object(fields) = self else {
            return Vec::new();
        };
        fields
            .iter()
            .flat_map(|(names, _)| names.split(' '))
            .collect()
    }

    fn conform(self, field: &str, value: &Value) -> Result<Value, ApiError> {
        let conformed = match (self, value) {
            (Self::OutputOnly, _) | (_, Value::Null) => Some(Value::Null),
            (Self::NotEmulated, _) if is_unset(value) => Some(Value::Null),
            (Self::NotEmulated, _) => {
                return Err(ApiError::unimplemented(format!("the field '{field}'")));
            }
            (Self::Text | Self::Bytes, Value::String(text)) if text.is_empty() => Some(Value::Null),
            (Self::Bytes, Value::String(text)) => is_base64(text).then(|| value.clone()),
            (Self::Text, Value::String(_)) | (Self::Flag, Value::Bool(_)) => Some(value.clone()),
            (Self::Int32, _) => int64(value)
                .and_then(|n| i32::try_from(n).ok())
                .map(Value::from),
            (Self::Int64, _) => int64(value).map(|n| n.to_string().into()),
            (Self::Word(words), Value::String(word)) if word.ends_with("UNSPECIFIED") => {
                has_word(words, word).then_some(Value::Null)
            }
            (Self::Word(words), Value::String(word)) => {
                has_word(words, word).then(|| value.clone())
            }
            (Self::TextMap, Value::Object(map)) => {
                map.values().all(Value::is_string).then(|| value.clone())
            }
            (Self::List(shape), Value::Array(items)) => Some(shape.conform_items(field, items)?),
            (Self::Object(fields), Value::Object(object)) => {
                Some(conform_fields(fields, field, object)?)
            }
            _ => None,
        };
        conformed.ok_or_else(|| {
            let shown = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            invalid(field, shown, format!("Must be {}.", self.expectation()))
        })
    }

    fn conform_items(self, field: &str, items: &[Value]) -> Result<Value, ApiError> {
        let mut kept = Vec::new();
        for (index, item) in items.iter().enumerate() {
            kept.push(self.conform(&format!("{field}[{index}]"), item)?);
        }
        kept.retain(|item| !item.is_null());
        Ok(if kept.is_empty() {
            Value::Null
        } else {
            kept.into()
        })
    }

    fn expectation(self) -> String {
        match self {
            Self::Word(words) => format!("one of {}", words.replace(' ', ", ")),
            Self::Text => "a string".into(),
            Self::Bytes => "base64".into(),
            Self::Flag => "true or false".into(),
            Self::Int32 | Self::Int64 => "an integer".into(),
            Self::TextMap => "an object of strings".into(),
            Self::List(_) => "a list".into(),
            Self::Object(_) | Self::OutputOnly | Self::NotEmulated => "an object".into(),
        }
    }
}

fn conform_fields(
    fields: &[(&str, Shape)],
    parent: &str,
    object: &Map<String, Value>,
) -> Result<Value, ApiError> {
    let mut kept = Map::new();
    for (name, value) in object {
        let Some((_, shape)) = fields.iter().find(|(names, _)| has_word(names, name)) else {
            let message = format!(
                "Invalid JSON payload received. Unknown name \"{name}\" at '{parent}': Cannot find field."
            );
            return Err(ApiError::new(400, "invalid", message).status("INVALID_ARGUMENT"));
        };
        let value = shape.conform(&format!("{parent}.{name}"), value)?;
        if !value.is_null() {
            kept.insert(name.clone(), value);
        }
    }
    Ok(kept.into())
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn is_base64(text: &str) -> bool {
    let standard = text
        .trim_end_matches('=')
        .replace('-', "+")
        .replace('_', "/");
    STANDARD_NO_PAD.decode(standard).is_ok()
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_unset),
        Value::Bool(true) | Value::Number(_) => false,
    }
}
