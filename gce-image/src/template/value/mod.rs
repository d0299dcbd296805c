//! The values of a template's expressions.

mod number;
mod set;
mod types;
mod unify;

use std::collections::BTreeMap;
use std::sync::Arc;

use bigdecimal::BigDecimal;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::fault::Fault;
use super::host::ITEM;

pub(crate) use number::{add, divide, multiply, parse_number, remainder, subtract};
pub(crate) use types::Type;
pub(crate) use unify::unify;

/// The most collections that may lie around a value.
pub(crate) const DEEPEST_VALUE: usize = 128;

pub(crate) fn too_deep() -> Fault {
    Fault::limit(format!("a value may nest at most {DEEPEST_VALUE} deep"))
}

/// Cheap to clone. Lists stand for tuples too, and maps for objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    Null,
    /// A data source's output before it is read, or `build.*` before the VM exists.
    Unknown,
    Bool(bool),
    Number(Arc<BigDecimal>),
    String(Arc<str>),
    List(Arc<Vec<Value>>),
    /// In the order in which Packer iterates it, without repeats.
    Set(Arc<Vec<Value>>),
    Map(Arc<BTreeMap<String, Value>>),
}

impl Value {
    pub(crate) fn list(items: impl IntoIterator<Item = Value>) -> Self {
        Self::List(Arc::new(items.into_iter().collect()))
    }

    pub(crate) fn map(entries: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        Self::Map(Arc::new(entries.collect()))
    }

    /// A noun for messages, such as `a list`.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Unknown => "a value that is not yet known",
            Self::Bool(_) => "a bool",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
        }
    }

    /// Whether nothing in it is [`Unknown`](Self::Unknown).
    pub(crate) fn is_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) | Self::Set(items) => items.iter().all(Self::is_known),
            Self::Map(entries) => entries.values().all(Self::is_known),
            _ => true,
        }
    }

    /// The items of a list or a set, or the values of a map.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Value> {
        let (items, entries) = match self {
            Self::List(items) | Self::Set(items) => (items.as_slice(), None),
            Self::Map(entries) => (&[][..], Some(entries.values())),
            _ => (&[][..], None),
        };
        items.iter().chain(entries.into_iter().flatten())
    }

    /// Its size when written out, in the units of [`Host::spend`](super::host::Host::spend).
    pub(crate) fn weight(&self) -> u64 {
        let own = match self {
            Self::String(text) => text.len() as u64,
            Self::Number(number) => {
                number.digits() + number.fractional_digit_count().unsigned_abs()
            }
            Self::Map(entries) => entries.keys().map(|key| key.len() as u64).sum(),
            _ => 0,
        };
        own + self
            .members()
            .map(|member| ITEM + member.weight())
            .sum::<u64>()
    }

    /// How many collections lie around its innermost member.
    pub(crate) fn depth(&self) -> usize {
        let depths = self.members().map(|member| member.depth() + 1);
        depths.max().unwrap_or(0)
    }

    /// A bool, or a string that holds one.
    pub(crate) fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::String(text) => match &**text {
                "true" | "1" => Some(true),
                "false" | "0" => Some(false),
                _ => None,
            },
            _ => None,
        }
    }

    /// A string, or a number or bool written as one.
    pub(crate) fn to_text(&self) -> Option<String> {
        match self {
            Self::String(text) => Some(text.to_string()),
            Self::Bool(flag) => Some(flag.to_string()),
            Self::Number(number) => Some(number.normalized().to_plain_string()),
            _ => None,
        }
    }

    /// A number, or a string that holds one of a size that can be written out.
    pub(crate) fn to_number(&self) -> Option<BigDecimal> {
        match self {
            Self::Number(number) => Some(BigDecimal::clone(number)),
            Self::String(text) if !text.contains('_') => parse_number(text).ok(),
            _ => None,
        }
    }

    /// What is unknown becomes the string `<unknown>`, as Packer prints it.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        use serde_json::Value as Json;
        match self {
            Self::Null => Json::Null,
            Self::Unknown => "<unknown>".into(),
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(_) => {
                let text = self.to_text().unwrap_or_default();
                text.parse().map_or(Json::String(text), Json::Number)
            }
            Self::String(text) => text.as_ref().into(),
            Self::List(items) | Self::Set(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.clone(), value.to_json()))
                .collect(),
        }
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number
                .to_string()
                .parse::<BigDecimal>()
                .map_or(Self::Null, Self::from),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(Self::from)),
            Json::Object(fields) => Self::map(fields.iter().map(|(k, v)| (k, Self::from(v)))),
        }
    }
}

/// HCL keeps every string in Unicode's composed form.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        match text.is_ascii() || is_nfc(text) {
            true => Self::String(text.into()),
            false => Self::String(text.nfc().collect::<String>().into()),
        }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        BigDecimal::from(number).into()
    }
}

impl From<BigDecimal> for Value {
    fn from(number: BigDecimal) -> Self {
        Self::Number(Arc::new(number))
    }
}
