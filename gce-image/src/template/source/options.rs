//! Reads settings as Go does, where zero and empty mean unset, and keeps what it has read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gcp_types::internal::read_text;
use gcp_types::{DiagnosticCode, EncryptionKey, Error, GoDuration, Result};
use serde_json::{Map, Value as Json};

use crate::template::Settings;
use crate::template::fault::Fault;
use crate::template::value::Value;

pub(crate) struct Options<'s, 'a> {
    pub(crate) settings: &'s mut Settings<'a>,
    /// By Packer's names. Secrets are read from `settings`, and so are not here.
    pub(super) shown: Map<String, Json>,
}

impl<'s, 'a> Options<'s, 'a> {
    pub(crate) fn new(settings: &'s mut Settings<'a>) -> Self {
        let shown = Map::new();
        Self { settings, shown }
    }

    pub(crate) fn text(&mut self, name: &str) -> Option<String> {
        let text = self.settings.text(name)?;
        Some(self.show(name, text))
    }

    pub(crate) fn text_or(&mut self, name: &str, default: impl Into<String>) -> String {
        let text = self.settings.text(name).unwrap_or_else(|| default.into());
        self.show(name, text)
    }

    pub(crate) fn required_text(&mut self, name: &str) -> Option<String> {
        self.settings.require(name);
        self.text(name)
    }

    /// For a flag whose absence differs from `false`.
    pub(crate) fn choice(&mut self, name: &str) -> Option<bool> {
        let flag = self.settings.flag(name)?;
        Some(self.show(name, flag))
    }

    pub(crate) fn flag(&mut self, name: &str) -> bool {
        self.choice(name).unwrap_or_default()
    }

    pub(crate) fn number<T>(&mut self, name: &str) -> Option<T>
    where
        T: TryFrom<i64> + Into<Json> + Copy + Default + PartialEq,
    {
        let number = self.settings.integer::<T>(name)?;
        (number != T::default()).then(|| self.show(name, number))
    }

    pub(crate) fn duration(&mut self, name: &str) -> Option<GoDuration> {
        let length = self.settings.duration(name)?;
        self.show(name, length.to_string());
        (!length.get().is_zero()).then_some(length)
    }

    /// Without empty and null items, which are what unset variables leave in a list.
    pub(crate) fn list(&mut self, name: &str) -> Vec<String> {
        let without_nulls = match self.settings.value(name) {
            Some(Value::List(items) | Value::Set(items)) => {
                let items = items.iter().filter(|item| **item != Value::Null);
                items.map(Value::to_text).collect()
            }
            _ => None,
        };
        let items = without_nulls.or_else(|| self.settings.texts(name));
        let mut items = items.unwrap_or_default();
        items.retain(|item| !item.is_empty());
        match items.is_empty() {
            true => items,
            false => self.show(name, items),
        }
    }

    /// Whether the setting is a list with items, all of which [`list`](Self::list) drops.
    pub(crate) fn has_only_blanks(&mut self, name: &str) -> bool {
        let is_blank =
            |item: &Value| *item == Value::Null || item.to_text().is_some_and(|it| it.is_empty());
        match self.settings.value(name) {
            Some(Value::List(items) | Value::Set(items)) => {
                !items.is_empty() && items.iter().all(is_blank)
            }
            _ => false,
        }
    }

    pub(crate) fn map(&mut self, name: &str) -> BTreeMap<String, String> {
        let entries = self.settings.text_map(name).unwrap_or_default();
        if !entries.is_empty() {
            self.show(name, Json::from_iter(entries.clone()));
        }
        entries
    }

    pub(crate) fn file(&mut self, name: &str) -> Option<PathBuf> {
        let text = self.text(name)?;
        self.settings.readable_path(name, &text)
    }

    pub(crate) fn files(&mut self, name: &str) -> Vec<PathBuf> {
        let texts = self.list(name);
        let texts = texts.iter();
        texts
            .filter_map(|text| self.settings.readable_path(name, text))
            .collect()
    }

    /// What the text file that the setting names holds.
    pub(crate) fn text_file<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Option<T> {
        let file = self.text(name)?;
        self.read(name, &file, |bytes| parse(&read_text(bytes)?))
    }

    pub(crate) fn read<T>(
        &mut self,
        name: &str,
        file: &str,
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Option<T> {
        let bytes = self.settings.host.read(file);
        let bytes = bytes.map_err(|fault| self.settings.report(name, fault));
        self.accept(
            name,
            decode(&bytes.ok()?).map_err(|error| error.context(file)),
        )
    }

    pub(crate) fn blocks<T>(
        &mut self,
        name: &str,
        mut read: impl FnMut(&mut Options<'_, '_>) -> Option<T>,
    ) -> Vec<T> {
        let blocks = self.settings.blocks(name, |settings| {
            let mut nested = Options::new(settings);
            (read(&mut nested), Json::Object(nested.shown))
        });
        let (made, shown): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
        if !shown.is_empty() {
            self.show(name, shown);
        }
        made.into_iter().flatten().collect()
    }

    pub(crate) fn block<T>(
        &mut self,
        name: &str,
        read: impl FnMut(&mut Options<'_, '_>) -> Option<T>,
    ) -> Option<T> {
        let mut made = self.blocks(name, read);
        if made.len() > 1 {
            self.settings.invalid(name, "give one such block at most");
        }
        if let Some(shown) = self.shown.get_mut(name) {
            *shown = shown.get(0).cloned().unwrap_or_default();
        }
        made.pop()
    }

    pub(crate) fn encryption_key(&mut self, name: &str) -> Option<EncryptionKey> {
        self.block(name, |key| {
            // Packer's manual has both spellings of each.
            let kms = ["kmsKeyName", "KmsKeyName"].map(|name| key.text(name));
            let raw = ["rawKey", "RawKey"].map(|name| key.settings.secret(name));
            let kms = kms.into_iter().flatten().map(EncryptionKey::kms);
            let mut keys = kms.chain(raw.into_iter().flatten().map(EncryptionKey::raw));
            let first = keys.next();
            if keys.next().is_some() {
                key.settings
                    .invalid("rawKey", "give either it or kmsKeyName");
            }
            first
        })
    }

    /// Gives `value` back, unless it is set in restricted mode. `what` is what it would allow.
    pub(crate) fn unrestricted<T>(
        &mut self,
        name: &str,
        what: &str,
        value: Option<T>,
    ) -> Option<T> {
        let value = value?;
        self.settings.refuse_if_restricted(name, what);
        (!self.settings.host.is_restricted()).then_some(value)
    }

    /// Reports the error, if it is one, with its advice.
    pub(crate) fn accept<T>(&mut self, name: &str, result: Result<T>) -> Option<T> {
        let report = |error: Error| {
            let advice = error.advice().map(|advice| format!("; {advice}"));
            let message = format!("{}{}", error.message(), advice.unwrap_or_default());
            self.settings.invalid(name, message);
        };
        result.map_err(report).ok()
    }

    pub(crate) fn missing(&mut self, name: &str, message: &str) {
        let fault = Fault::new(DiagnosticCode::MissingValue, message);
        self.settings.report(name, fault);
    }

    /// Whether the setting is there, but its value is not yet known.
    pub(crate) fn is_pending(&mut self, name: &str) -> bool {
        self.settings.has(name) && self.settings.value(name).is_none()
    }

    pub(crate) fn show<T: Clone + Into<Json>>(&mut self, name: &str, value: T) -> T {
        self.shown.insert(name.to_owned(), value.clone().into());
        value
    }
}
