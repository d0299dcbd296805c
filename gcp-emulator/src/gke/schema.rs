//! Protobuf's JSON rules, driven by the field table that `scripts/gke_schema.py` prints.
//!
//! State is kept in the form that Google answers in: camel-case keys, enums by name, int64 as
//! strings, and no zero values except in fields with presence.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::errors::invalid;
use super::json::text;
use crate::json::int64;
use crate::server::ApiError;

static MESSAGES: LazyLock<BTreeMap<String, BTreeMap<String, Field>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("schema.json")).unwrap_or_default());

#[derive(Debug, Deserialize)]
struct Field {
    kind: Kind,
    shape: Option<Shape>,
    #[serde(default)]
    presence: bool,
    oneof: Option<String>,
    /// Only v1beta1 has the field.
    #[serde(default)]
    beta: bool,
}

/// Both versions show the same pools, and v1beta1 more of each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum ApiVersion {
    #[default]
    V1,
    V1Beta1,
}

impl ApiVersion {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::V1 => "v1",
            Self::V1Beta1 => "v1beta1",
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Any,
    Bool,
    Duration,
    /// A value has no number while Google's published protobuf definition lacks it.
    Enum(BTreeMap<String, Option<i64>>),
    Float,
    Int32,
    Int64,
    Message(String),
    String,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    List,
    Map,
}

/// Fields beyond the table, by message and key, with which a test has played a newer GKE.
pub(super) type ExtraFields = BTreeSet<(String, String)>;

/// Checks a request and brings it into the stored form.
pub(super) fn read(
    version: ApiVersion,
    message: &str,
    body: &Value,
    extra: &ExtraFields,
) -> Result<Value, ApiError> {
    let mut reader = Reader {
        version,
        ..Reader::default()
    };
    let value = reader.message(message, body, "")?;
    match reader
        .unknown
        .into_iter()
        .find(|(field, _)| !extra.contains(field))
    {
        None => Ok(value),
        // The table has only a part of these, so the field may well exist at Google.
        Some(((message, key), _))
            if version == ApiVersion::V1Beta1 || message == "ClusterUpdate" =>
        {
            Err(ApiError::unimplemented(format!(
                "the field {message}.{key} of {}",
                version.name()
            )))
        }
        Some(((_, key), at)) => Err(invalid(format!(
            "Invalid JSON payload received. Unknown name \"{key}\" at '{at}': Cannot find field."
        ))),
    }
}

/// Like `read`, but keeps unknown enum values and fields, and adds the fields to `extra`.
pub(super) fn read_seed(
    message: &str,
    seed: &Value,
    extra: &mut ExtraFields,
) -> Result<Value, ApiError> {
    let mut reader = Reader {
        version: ApiVersion::V1Beta1,
        takes_any_enum: true,
        ..Reader::default()
    };
    let value = reader.message(message, seed, "")?;
    extra.extend(reader.unknown.into_keys());
    Ok(value)
}

#[derive(Default)]
struct Reader {
    version: ApiVersion,
    takes_any_enum: bool,
    /// Each unknown field, and where it stood.
    unknown: BTreeMap<(String, String), String>,
}

impl Reader {
    fn message(&mut self, message: &str, value: &Value, at: &str) -> Result<Value, ApiError> {
        let given = value.as_object().ok_or_else(|| bad_value(at, value))?;
        let mut fields = Map::new();
        let mut oneofs = BTreeSet::new();
        for (written, value) in given {
            let key = camel_case(written);
            let Some(field) = field(message, &key).filter(|field| field.is_in(self.version)) else {
                self.unknown
                    .insert((message.to_owned(), written.clone()), at.to_owned());
                fields.insert(written.clone(), value.clone());
                continue;
            };
            if value.is_null() {
                continue;
            }
            if let Some(oneof) = field.oneof.as_ref().filter(|oneof| !oneofs.insert(*oneof)) {
                return Err(invalid(format!(
                    "Invalid value at '{at}' (oneof), oneof field '{oneof}' is already set. Cannot set '{key}'"
                )));
            }
            let at = format!("{at}.{}", snake_case(&key));
            let value = self.field(field, value, at.trim_start_matches('.'))?;
            if field.presence || !field.is_zero(&value) {
                fields.insert(key, value);
            }
        }
        Ok(fields.into())
    }

    fn field(&mut self, field: &Field, value: &Value, at: &str) -> Result<Value, ApiError> {
        match (field.shape, value) {
            (None, _) => self.single(&field.kind, value, at),
            (Some(Shape::List), Value::Array(items)) => {
                let read =
                    |(index, item)| self.single(&field.kind, item, &format!("{at}[{index}]"));
                items.iter().enumerate().map(read).collect()
            }
            (Some(Shape::Map), Value::Object(entries)) => entries
                .iter()
                .map(|(key, item)| {
                    Ok((
                        key,
                        self.single(&field.kind, item, &format!("{at}[{key}]"))?,
                    ))
                })
                .collect(),
            _ => Err(bad_value(at, value)),
        }
    }

    fn single(&mut self, kind: &Kind, value: &Value, at: &str) -> Result<Value, ApiError> {
        let read = match kind {
            Kind::Message(message) => return self.message(message, value, at),
            Kind::Any => Some(value.clone()),
            Kind::Bool => value.as_bool().map(Value::from),
            Kind::String => value.as_str().map(Value::from),
            Kind::Int32 => int64(value)
                .and_then(|n| i32::try_from(n).ok())
                .map(Value::from),
            Kind::Int64 => int64(value).map(|n| n.to_string().into()),
            Kind::Float => value
                .as_f64()
                .or_else(|| text(value).parse().ok())
                .map(Value::from)
                .filter(Value::is_number),
            Kind::Duration => duration(text(value)).map(Value::from),
            Kind::Enum(_) if self.takes_any_enum && value.is_string() => Some(value.clone()),
            Kind::Enum(names) => names
                .iter()
                .find(|(name, number)| {
                    value == *name || number.is_some_and(|number| value == number)
                })
                .map(|(name, _)| name.as_str().into()),
        };
        read.ok_or_else(|| bad_value(at, value))
    }
}

impl Field {
    fn is_in(&self, version: ApiVersion) -> bool {
        !self.beta || version == ApiVersion::V1Beta1
    }

    fn is_zero(&self, value: &Value) -> bool {
        match (&self.kind, value) {
            (_, Value::Array(items)) => items.is_empty(),
            (_, Value::Object(entries)) => self.shape.is_some() && entries.is_empty(),
            (Kind::Enum(names), _) => names.get(text(value)) == Some(&Some(0)),
            (Kind::Int64, _) => value == "0",
            _ => value == false || value == "" || value.as_f64() == Some(0.0),
        }
    }
}

/// The form in which a caller wants an answer.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) version: ApiVersion,
    /// `$alt=json;enum-encoding=int`
    pub(super) numbers_enums: bool,
}

/// Brings an answer from the stored form into `form`.
pub(super) fn write(form: Form, message: &str, value: &mut Value) {
    let Some(fields) = value.as_object_mut() else {
        return;
    };
    fields.retain(|key, _| field(message, key).is_none_or(|field| field.is_in(form.version)));
    for (key, value) in fields {
        if let ("selfLink" | "targetLink", Value::String(link)) = (key.as_str(), &mut *value) {
            *link = link.replacen("/v1/", &format!("/{}/", form.version.name()), 1);
        }
        let Some(field) = field(message, key) else {
            continue;
        };
        let values = match value {
            Value::Array(items) => items.as_mut_slice(),
            single => std::slice::from_mut(single),
        };
        for value in values {
            match &field.kind {
                Kind::Message(inner) => write(form, inner, value),
                Kind::Enum(_) if form.numbers_enums => {
                    if let Some(number) = enum_number(message, key, text(value)) {
                        *value = number.into();
                    }
                }
                _ => {}
            }
        }
    }
}

pub(super) fn enum_number(message: &str, key: &str, name: &str) -> Option<i64> {
    match &field(message, key)?.kind {
        Kind::Enum(names) => *names.get(name)?,
        _ => None,
    }
}

fn field(message: &str, key: &str) -> Option<&'static Field> {
    MESSAGES.get(message)?.get(key)
}

fn bad_value(at: &str, value: &Value) -> ApiError {
    invalid(format!("Invalid value at '{at}', {value}"))
}

/// Protobuf writes a duration as seconds with 0, 3, 6 or 9 decimals.
fn duration(text: &str) -> Option<String> {
    let number = text.strip_suffix('s')?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    whole.parse::<i64>().ok()?;
    if fraction.len() > 9 || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let width = fraction.len().next_multiple_of(3);
    let point = if width == 0 { "" } else { "." };
    Some(format!("{whole}{point}{fraction:0<width$}s"))
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}

pub(super) fn snake_case(key: &str) -> String {
    let spell = |c: char| {
        c.is_ascii_uppercase()
            .then_some('_')
            .into_iter()
            .chain([c.to_ascii_lowercase()])
    };
    key.chars().flat_map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_loads_and_has_every_message_that_it_names() {
        assert!(MESSAGES.contains_key("NodePool"));
        for field in MESSAGES.values().flat_map(BTreeMap::values) {
            if let Kind::Message(name) = &field.kind {
                assert!(MESSAGES.contains_key(name), "{name}");
            }
        }
    }

    #[test]
    fn durations_take_protobufs_form() {
        for (given, stored) in [
            ("60s", "60s"),
            ("60.000s", "60s"),
            ("1.5s", "1.500s"),
            ("0s", "0s"),
        ] {
            assert_eq!(duration(given).as_deref(), Some(stored));
        }
        for bad in ["", "s", "60", "1h", "1m0s", "1.x5s", "0.0000000001s"] {
            assert_eq!(duration(bad), None, "{bad}");
        }
    }
}
