//! The variables that a step gives to its scripts or playbooks.

use std::collections::BTreeMap;

use gcp_types::{Diagnostics, InvalidValue, Secret};

use crate::Inputs;

#[derive(Clone, Debug, Default)]
pub(super) struct Variables(BTreeMap<String, Variable>);

#[derive(Clone, Debug)]
enum Variable {
    Plain(String),
    Secret(Secret),
}

impl Variables {
    pub(super) fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), Variable::Plain(value.into()));
    }

    pub(super) fn set_secret(&mut self, name: impl Into<String>, value: impl Into<Secret>) {
        self.0.insert(name.into(), Variable::Secret(value.into()));
    }

    /// For Windows, to which `Path` and `PATH` are one variable.
    pub(super) fn remove_in_any_case(&mut self, name: &str) {
        let upper = name.to_uppercase();
        self.0.retain(|other, _| other.to_uppercase() != upper);
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Names and values, by name. Secrets are exposed.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, variable)| match variable {
            Variable::Plain(value) => (name.as_str(), value.as_str()),
            Variable::Secret(value) => (name.as_str(), value.expose()),
        })
    }

    pub(super) fn secrets(&self) -> Vec<Secret> {
        let secrets = self.0.values().filter_map(|variable| match variable {
            Variable::Plain(_) => None,
            Variable::Secret(secret) => Some(secret.clone()),
        });
        secrets.collect()
    }

    /// Their part of a cache key.
    pub(super) fn inputs(&self) -> Inputs {
        let add = |inputs: Inputs, (name, variable): (&String, &Variable)| match variable {
            Variable::Plain(value) => inputs.text(name, value),
            Variable::Secret(value) => inputs.secret(name, value),
        };
        self.0.iter().fold(Inputs::new("variables"), add)
    }

    /// Reports each that breaks `rule`, as a problem of `env`.
    pub(super) fn check(
        &self,
        rule: fn(&str, &str) -> Result<(), InvalidValue>,
        problems: &mut Diagnostics,
    ) {
        for (name, value) in self.iter() {
            if let Err(invalid) = rule(name, value) {
                problems.invalid("env", invalid);
            }
        }
    }
}

pub(super) fn check_posix(name: &str, value: &str) -> Result<(), InvalidValue> {
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier {
        let rule = "use letters, digits and underscores, with no digit first";
        Err(InvalidValue::new("variable name", name, rule))
    } else if value.contains('\0') {
        Err(InvalidValue::secret(
            &format!("value for {name}"),
            "it holds a NUL character",
        ))
    } else {
        Ok(())
    }
}
