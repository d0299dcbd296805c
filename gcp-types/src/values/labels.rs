use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::internal::Validate;
use crate::names::rules::{check_label_key, check_label_value};
use crate::{DiagnosticCode, Diagnostics, InvalidValue};

const MAX_LABELS: usize = 64;

/// The labels of a Google Cloud resource, sorted by key.
///
/// Keys and values have at most 63 lower-case letters of any script, digits, hyphens and
/// underscores, and a key starts with a letter. The configuration that holds the labels checks
/// them, so that each bad one is reported. Kubernetes labels have other rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Labels(BTreeMap<String, String>);

impl Labels {
    /// No labels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a label, in place of any with the same key.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    /// The value for `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Keys and values, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The number of labels.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Validate for Labels {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.len() > MAX_LABELS {
            let message = format!("there are {} labels; the limit is {MAX_LABELS}", self.len());
            problems.error("", DiagnosticCode::Limit, message);
        }
        for (key, value) in self.iter() {
            if let Err(rule) = check_label_key(key) {
                problems.invalid(key, InvalidValue::new("label key", key, rule));
            }
            if let Err(rule) = check_label_value(value) {
                problems.invalid(key, InvalidValue::new("label value", value, rule));
            }
        }
    }
}

impl<K: Into<String>, V: Into<String>> Extend<(K, V)> for Labels {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        for (key, value) in pairs {
            self.insert(key, value);
        }
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut labels = Self::new();
        labels.extend(pairs);
        labels
    }
}

impl<K: Into<String>, V: Into<String>, const N: usize> From<[(K, V); N]> for Labels {
    fn from(pairs: [(K, V); N]) -> Self {
        pairs.into_iter().collect()
    }
}

impl From<BTreeMap<String, String>> for Labels {
    fn from(map: BTreeMap<String, String>) -> Self {
        Self(map)
    }
}

impl IntoIterator for Labels {
    type Item = (String, String);
    type IntoIter = std::vec::IntoIter<(String, String)>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.0).into_iter()
    }
}
