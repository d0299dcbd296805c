//! Ways to read settings that several provisioners share.

use crate::template::Settings;
use crate::template::value::Value;

/// A typed step that takes its settings one by one.
pub(super) struct Reading<'r, 'a, T> {
    pub(super) settings: &'r mut Settings<'a>,
    pub(super) step: T,
}

impl<'a, T> Reading<'_, 'a, T> {
    /// Passes the setting to `setter`, if `get` finds it.
    pub(super) fn set<V>(
        mut self,
        name: &str,
        get: fn(&mut Settings<'a>, &str) -> Option<V>,
        setter: fn(T, V) -> T,
    ) -> Self {
        if let Some(value) = get(self.settings, name) {
            self.step = setter(self.step, value);
        }
        self
    }
}

/// As in Packer, an empty list stands for no setting.
pub(super) fn is_given(settings: &mut Settings<'_>, name: &str) -> bool {
    let is_empty = matches!(settings.value(name), Some(Value::List(items)) if items.is_empty());
    settings.has(name) && !is_empty
}

pub(super) fn filled_list(settings: &mut Settings<'_>, name: &str) -> Option<Vec<String>> {
    settings.texts(name).filter(|items| !items.is_empty())
}

/// A list of `NAME=value`.
pub(super) fn assignments(settings: &mut Settings<'_>, name: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (index, item) in settings.texts(name).iter().flatten().enumerate() {
        match item.split_once('=') {
            Some((key, value)) if !key.is_empty() => pairs.push((key.into(), value.into())),
            _ => settings.invalid(name, format!("item {} is not NAME=value", index + 1)),
        }
    }
    pairs
}

pub(super) fn warn_of(settings: &mut Settings<'_>, names: &[&str], message: &str) {
    for name in names {
        if is_given(settings, name) {
            settings.warn(name, message);
        }
    }
}
