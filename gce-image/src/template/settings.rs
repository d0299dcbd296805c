//! Reads a block's settings with Packer's leniency, and notices those that nobody read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, GoDuration, Secret};

use super::description::{Block, Setting};
use super::fault::Fault;
use super::host::Host;
use super::place::{Place, suggestion};
use super::value::Value;

/// The settings of one block of a template, for a [`Registry`](super::Registry)'s factories.
///
/// Each getter gives `None` for a setting that is missing, null, not yet known or wrong, and
/// reports a wrong one with its line. As in Packer, a string can stand for a number, a bool or a
/// list, and an empty string for nothing. A setting that no getter has asked for is an error.
pub struct Settings<'a> {
    pub(crate) host: &'a Host,
    pub(crate) problems: &'a mut Diagnostics,
    block: &'a Block,
    asked: BTreeSet<String>,
}

impl<'a> Settings<'a> {
    /// Runs `read`, and then reports what it has not asked for.
    pub(crate) fn read<T>(
        block: &'a Block,
        host: &'a Host,
        problems: &'a mut Diagnostics,
        read: impl FnOnce(&mut Settings<'a>) -> T,
    ) -> T {
        let mut settings = Self {
            host,
            problems,
            block,
            asked: BTreeSet::new(),
        };
        let made = read(&mut settings);
        let Self {
            asked, problems, ..
        } = settings;
        #[cfg(test)]
        super::accepted_options::note(&block.kind, &asked);
        for (name, setting) in &block.settings {
            if !asked.contains(name) {
                let hint = suggestion(name, asked.iter().map(String::as_str));
                let message = format!("{} has no setting {name:?}{hint}", block.kind);
                problems.push(setting.place.error(DiagnosticCode::UnknownField, message));
            }
        }
        made
    }

    /// A string. Numbers and bools are written as one.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.convert(name, "a string", Value::to_text)
    }

    /// The same, and reports it if it is missing.
    pub fn required_text(&mut self, name: &str) -> Option<String> {
        self.require(name);
        self.text(name)
    }

    /// A string that is masked in all that the build reports.
    pub fn secret(&mut self, name: &str) -> Option<Secret> {
        let text = self.text(name)?;
        if let Err(fault) = self.host.hide(&text) {
            self.report(name, fault);
            return None;
        }
        Some(text.into())
    }

    /// A bool.
    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.convert(name, "true or false", |value| {
            match value.to_text()?.as_str() {
                "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
                "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
                _ => None,
            }
        })
    }

    /// A whole number that fits `T`.
    pub fn integer<T: TryFrom<i64>>(&mut self, name: &str) -> Option<T> {
        self.convert(name, "a whole number in its range", |value| {
            T::try_from(value.to_text()?.parse().ok()?).ok()
        })
    }

    /// A duration such as `1h30m`.
    pub fn duration(&mut self, name: &str) -> Option<GoDuration> {
        self.convert(name, "a duration such as 1h30m", |value| {
            value.to_text()?.parse().ok()
        })
    }

    /// A list of strings. A single string is split at its commas.
    pub fn texts(&mut self, name: &str) -> Option<Vec<String>> {
        self.convert(name, "a list of strings", |value| match value {
            Value::List(items) | Value::Set(items) => items.iter().map(Value::to_text).collect(),
            single => Some(single.to_text()?.split(',').map(Into::into).collect()),
        })
    }

    /// A map of strings. Null values are left out.
    pub fn text_map(&mut self, name: &str) -> Option<BTreeMap<String, String>> {
        self.convert(name, "a map of strings", |value| {
            let maps = maps_of(value)?.into_iter().flatten();
            maps.filter(|(_, value)| **value != Value::Null)
                .map(|(key, value)| Some((key.clone(), value.to_text()?)))
                .collect()
        })
    }

    /// A local path, made absolute. In restricted mode it must lie below the root, but the links
    /// inside a folder are not checked.
    pub fn path(&mut self, name: &str) -> Option<PathBuf> {
        let text = self.text(name)?;
        self.local_path(name, &text)
    }

    /// A list of such paths.
    pub fn paths(&mut self, name: &str) -> Option<Vec<PathBuf>> {
        let texts = self.texts(name)?;
        let paths: Vec<_> = texts
            .iter()
            .map(|text| self.local_path(name, text))
            .collect();
        paths.into_iter().collect()
    }

    /// Any value, as JSON.
    pub fn json(&mut self, name: &str) -> Option<serde_json::Value> {
        self.value(name).map(Value::to_json)
    }

    /// Reads each nested block of this name.
    pub fn blocks<T>(
        &mut self,
        name: &str,
        mut read: impl FnMut(&mut Settings<'_>) -> T,
    ) -> Vec<T> {
        let maps = self.convert(name, "a block", maps_of).unwrap_or_default();
        let place = self.place(name);
        let setting = |(key, value): (&String, &Value)| {
            let (value, place) = (value.clone(), place.clone());
            (key.clone(), Setting { value, place })
        };
        maps.into_iter()
            .map(|map| {
                let block = Block {
                    kind: name.to_owned(),
                    place: place.clone(),
                    settings: map.iter().map(setting).collect(),
                };
                Settings::read(&block, self.host, self.problems, |nested| read(nested))
            })
            .collect()
    }

    /// Reports that the setting `name` is wrong.
    pub fn invalid(&mut self, name: &str, message: impl fmt::Display) {
        self.report(name, Fault::invalid(message.to_string()));
    }

    /// Whether the setting is there, be its value known or not.
    pub fn has(&mut self, name: &str) -> bool {
        self.given(name).is_some()
    }

    /// Reports the setting if it is missing.
    pub fn require(&mut self, name: &str) {
        if !self.has(name) {
            let message = format!("{} needs it", self.block.kind);
            self.report(name, Fault::new(DiagnosticCode::MissingValue, message));
        }
    }

    /// Whether every setting is known. If not, the block is read again when they are.
    pub(crate) fn is_known(&self) -> bool {
        self.block.is_known()
    }

    pub(crate) fn value(&mut self, name: &str) -> Option<&'a Value> {
        self.given(name).filter(|value| value.is_known())
    }

    /// Parses `text`, which the setting gave.
    pub(crate) fn parsed<T: FromStr<Err: fmt::Display>>(
        &mut self,
        name: &str,
        text: &str,
    ) -> Option<T> {
        text.parse().map_err(|rule| self.invalid(name, rule)).ok()
    }

    pub(crate) fn local_path(&mut self, name: &str, text: &str) -> Option<PathBuf> {
        let path = self.host.path(text);
        path.map_err(|fault| self.report(name, fault)).ok()
    }

    /// The typed config reads a file whole, be it a pipe or endless, so the host tries it first.
    pub(crate) fn readable_path(&mut self, name: &str, text: &str) -> Option<PathBuf> {
        let read = self.host.read(text);
        read.map_err(|fault| self.report(name, fault)).ok()?;
        self.local_path(name, text)
    }

    /// Reports the setting if it is given in restricted mode. `what` is what it would allow.
    pub(crate) fn refuse_if_restricted(&mut self, name: &str, what: &str) {
        if self.host.is_restricted() && self.has(name) {
            let message = format!("a restricted template may not {what}");
            self.report(name, Fault::new(DiagnosticCode::Unsupported, message));
        }
    }

    pub(crate) fn report(&mut self, name: &str, fault: Fault) {
        let message = format!("{name}: {}", fault.message);
        self.problems
            .push(self.place(name).error(fault.code, message));
    }

    pub(crate) fn warn(&mut self, name: &str, message: impl fmt::Display) {
        let (place, message) = (self.place(name), format!("{name}: {message}"));
        self.problems
            .push(place.warning(DiagnosticCode::Other, message));
    }

    /// Whether every setting is known and `validate` finds no error. Each problem is reported at
    /// the setting that it came from: `names` pairs the start of a typed path with Packer's name for
    /// it, where they differ.
    pub(crate) fn passes(
        &mut self,
        names: &[(&str, &str)],
        validate: impl FnOnce(&mut Diagnostics),
    ) -> bool {
        if !self.is_known() {
            return false;
        }
        let mut problems = Diagnostics::new();
        validate(&mut problems);
        for problem in &problems {
            let field = problem.path().split(['.', '[']).next().unwrap_or_default();
            let renamed = origin(names, problem.path());
            self.adopt(renamed.map_or(field, |(name, _)| name), problem);
        }
        !problems.has_errors()
    }

    /// Reports a typed value's problem at the setting that it came from, in that setting's name.
    /// With no name it is the block's.
    pub(crate) fn adopt(&mut self, name: &str, problem: &Diagnostic) {
        let subject = if name.is_empty() {
            &self.block.kind
        } else {
            name
        };
        let message = format!("{subject}: {}", problem.message());
        let problem = Diagnostic::new(problem.severity(), problem.code(), "", message);
        self.problems.push(self.place(name).locate(problem));
    }

    /// The setting's place, or else the block's.
    pub(crate) fn place(&self, name: &str) -> Place {
        let setting = self.block.settings.get(name);
        setting
            .map_or(&self.block.place, |setting| &setting.place)
            .clone()
    }

    fn given(&mut self, name: &str) -> Option<&'a Value> {
        self.asked.insert(name.to_owned());
        match &self.block.settings.get(name)?.value {
            Value::Null => None,
            Value::String(text) if text.is_empty() => None,
            value => Some(value),
        }
    }

    fn convert<T>(
        &mut self,
        name: &str,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let value = self.value(name)?;
        let converted = convert(value);
        if converted.is_none() {
            let found = value
                .to_text()
                .map_or(value.kind().into(), |text| format!("{text:?}"));
            self.invalid(name, format!("expected {expected}, found {found}"));
        }
        converted
    }
}

impl fmt::Debug for Settings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.block.fmt(f)
    }
}

/// The setting that `names` pairs with the start of a typed `path`, and what is left of the path.
/// The first that matches counts.
pub(crate) fn origin<'n, 'p>(
    names: &[(&str, &'n str)],
    path: &'p str,
) -> Option<(&'n str, &'p str)> {
    names.iter().find_map(|(start, name)| {
        let rest = path.strip_prefix(start)?;
        (rest.is_empty() || rest.starts_with(['.', '['])).then_some((*name, rest))
    })
}

/// A map may be written as one or as blocks.
fn maps_of(value: &Value) -> Option<Vec<&BTreeMap<String, Value>>> {
    fn map_of(value: &Value) -> Option<&BTreeMap<String, Value>> {
        match value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }
    match value {
        Value::List(items) => items.iter().map(map_of).collect(),
        single => Some(vec![map_of(single)?]),
    }
}
