//! The order of a set's items.

use std::sync::Arc;

use bigdecimal::BigDecimal;

use super::{Value, unify};
use crate::template::fault::Fault;

impl Value {
    /// Brings the items to one type, sorts them and drops repeats. A set with an unknown item is
    /// unknown, since its length is.
    pub(crate) fn set(items: impl IntoIterator<Item = Value>) -> Result<Self, Fault> {
        let mut items = unify(&items.into_iter().collect::<Vec<_>>())?;
        if !items.iter().all(Self::is_known) {
            return Ok(Self::Unknown);
        }
        items.sort_by_cached_key(Rank::of);
        items.dedup();
        Ok(Self::Set(Arc::new(items)))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Bool(bool),
    Number(Arc<BigDecimal>),
    Text(Arc<str>),
    Collection(String),
    Null,
}

impl Rank {
    fn of(item: &Value) -> Self {
        match item {
            Value::Null | Value::Unknown => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Number(Arc::clone(number)),
            Value::String(text) => Self::Text(Arc::clone(text)),
            Value::List(_) | Value::Set(_) | Value::Map(_) => {
                let mut text = String::new();
                spell(item, &mut text);
                Self::Collection(text)
            }
        }
    }
}

/// Packer sorts collections by this text, so `[10]` comes before `[2]`.
fn spell(value: &Value, text: &mut String) {
    match value {
        Value::Null | Value::Unknown => text.push('~'),
        Value::Bool(flag) => text.push(if *flag { 'T' } else { 'F' }),
        Value::Number(_) => text.extend(value.to_text()),
        Value::String(string) => text.push_str(&format!("{string:?}")),
        Value::List(items) | Value::Set(items) => {
            text.push('[');
            for item in items.iter() {
                spell(item, text);
                text.push(';');
            }
            text.push(']');
        }
        Value::Map(entries) => {
            text.push('{');
            for (key, entry) in entries.iter() {
                text.push_str(&format!("{key:?}:"));
                spell(entry, text);
                text.push(';');
            }
            text.push('}');
        }
    }
}
