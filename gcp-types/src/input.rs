//! Parsing at the edge: values as builders receive them.

use std::fmt;
use std::str::FromStr;

/// Why a text is not a valid value: it names the text and the rule that it broke.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(String);

impl InvalidValue {
    /// Says that `text` is not a valid `what`, because of `rule`.
    pub fn new(what: &str, text: &str, rule: impl fmt::Display) -> Self {
        const SHOWN_CHARACTERS: usize = 200;
        let mut shown: String = text.chars().take(SHOWN_CHARACTERS).collect();
        if shown.len() < text.len() {
            shown.push('…');
        }
        Self(format!("{shown:?} is not a valid {what}: {rule}"))
    }

    /// The same for a text that must not be shown.
    pub fn secret(what: &str, rule: impl fmt::Display) -> Self {
        Self(format!("not a valid {what}: {rule}"))
    }
}

/// A setter's argument: a `T`, or text that should parse as one.
///
/// You never name this type. It lets `.zone("us-central1-a")` and `.zone(zone)` both compile, and
/// keeps a parse error until `build()` reports it together with all the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input<T>(Result<T, InvalidValue>);

impl<T> Input<T> {
    /// The value, if it is valid.
    pub fn get(&self) -> Option<&T> {
        self.0.as_ref().ok()
    }

    /// The value, or why there is none.
    pub fn as_result(&self) -> Result<&T, &InvalidValue> {
        self.0.as_ref()
    }

    /// The value, or why there is none.
    pub fn into_result(self) -> Result<T, InvalidValue> {
        self.0
    }

    /// Wraps a value, or the reason why there is none.
    pub fn from_result(result: Result<T, InvalidValue>) -> Self {
        Self(result)
    }
}

/// A type that setters also accept as text.
pub trait FromText: FromStr<Err = InvalidValue> {}

impl<T: FromText> From<T> for Input<T> {
    fn from(value: T) -> Self {
        Self(Ok(value))
    }
}

impl<T: FromText> From<&str> for Input<T> {
    fn from(text: &str) -> Self {
        Self(text.parse())
    }
}

impl<T: FromText> From<&String> for Input<T> {
    fn from(text: &String) -> Self {
        Self(text.parse())
    }
}

impl<T: FromText> From<String> for Input<T> {
    fn from(text: String) -> Self {
        Self(text.parse())
    }
}

impl<T: FromText + Clone> From<&T> for Input<T> {
    fn from(value: &T) -> Self {
        Self(Ok(value.clone()))
    }
}

/// Fails for an invalid input, so that none is ever stored.
impl<T: serde::Serialize> serde::Serialize for Input<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_result()
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

/// Reads text and defers its parse error, as a setter does.
impl<'de, T: FromText> serde::Deserialize<'de> for Input<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}
