//! Provisioners and post-processors, as they apply to one source.

use std::fmt;
use std::sync::Arc;

use gcp_types::Diagnostics;

use super::pass::{Instance, Pass};
use crate::template::description::{BUILD_FACTS, Block, BuildFacts, Component, Late, Setting};
use crate::template::go_template;
use crate::template::host::NAME_BYTE;
use crate::template::value::Value;

const OVERRIDE_FORM: &str = "override: expected a map from a source's name to a map of settings";

/// A source as one build uses it.
#[derive(Clone, Debug)]
pub(super) struct Target {
    /// The `build` block's name, which may be empty.
    pub(super) build_name: String,
    pub(super) kind: String,
    /// The name that the build gives it, or else `declared_name`.
    pub(super) name: String,
    pub(super) declared_name: String,
}

impl Target {
    /// As a block's `only` and `except` name it.
    pub(super) fn address(&self) -> String {
        format!("{}.{}", self.kind, self.name)
    }

    /// As Packer prints it and as `-only` and `-except` match it.
    pub(super) fn full_name(&self) -> String {
        match self.build_name.as_str() {
            "" => self.address(),
            build => format!("{build}.{}", self.address()),
        }
    }

    /// What its names take from the budget, for each build and each step.
    pub(super) fn weight(&self) -> u64 {
        let names = [
            &self.build_name,
            &self.kind,
            &self.name,
            &self.declared_name,
        ];
        names.iter().map(|name| name.len() as u64 * NAME_BYTE).sum()
    }

    /// `instance` with `source.*` and `build.name` in its scope.
    pub(super) fn enter(&self, instance: &Instance) -> Instance {
        let source = [("name", &self.name), ("type", &self.kind)];
        let scope = (instance.scope)
            .with("source", source.map(|(k, v)| (k, v.as_str().into())))
            .with("build", [("name", self.build_name.as_str().into())]);
        Instance {
            scope,
            ..instance.clone()
        }
    }
}

/// A provisioner's or a post-processor's block, for one source.
pub(super) struct Step {
    instance: Instance,
    target: Target,
    takes_override: bool,
}

impl Step {
    /// `None` if its `only` or `except` rules the target out, or if that is not yet known.
    pub(super) fn new(
        instance: &Instance,
        target: &Target,
        takes_override: bool,
        pass: &mut Pass<'_>,
    ) -> Option<Self> {
        pass.admit(&instance.place)?;
        let own_name = instance.label(0).len() as u64 * NAME_BYTE;
        pass.spend(own_name + target.weight(), &instance.place)?;
        let instance = target.enter(instance);
        let (body, scope) = (&instance.body, &instance.scope);
        let [only, except] = ["only", "except"].map(|name| pass.texts(body.get(name), scope, name));
        let (only, except, address) = (only?, except?, target.address());
        if !only.is_empty() && !except.is_empty() {
            pass.invalid(&instance.place, "only and except cannot both be set");
        }
        let applies = (only.is_empty() || only.contains(&address)) && !except.contains(&address);
        applies.then(|| Self {
            instance,
            target: target.clone(),
            takes_override,
        })
    }

    /// What `-except` matches: its name, or else its type.
    pub(super) fn name(&self, pass: &mut Pass<'_>) -> String {
        let name = pass.text(&self.instance, "name");
        (name.filter(|name| !name.is_empty())).unwrap_or_else(|| self.instance.label(0).to_owned())
    }

    pub(super) fn describe(self, pass: &mut Pass<'_>) -> Component {
        pass.awaits_vm = false;
        let block = self.block(|_| Value::Unknown, pass);
        let host = Arc::clone(&self.instance.scope.host);
        let late = (pass.awaits_vm).then(|| Arc::new(self) as Arc<dyn Late>);
        go_template::await_facts(Component { block, late }, &host)
    }

    fn block(&self, fact: impl Fn(&str) -> Value, pass: &mut Pass<'_>) -> Block {
        let mut instance = self.instance.clone();
        for name in BUILD_FACTS {
            instance.scope.define("build", name, fact(name));
        }
        let mut block = pass.block(&instance, &["only", "except"]);
        if self.takes_override
            && let Some(overrides) = block.settings.remove("override")
        {
            self.apply(overrides, &mut block, pass);
        }
        pass.fill_in(&mut block, &self.target.declared_name, &self.target.kind);
        block
    }

    fn apply(&self, overrides: Setting, block: &mut Block, pass: &mut Pass<'_>) {
        let own = match &overrides.value {
            Value::Map(by_source) => by_source.get(&self.target.name).unwrap_or(&Value::Null),
            Value::Null | Value::Unknown => &overrides.value,
            _ => return pass.invalid(&overrides.place, OVERRIDE_FORM),
        };
        match own {
            Value::Null => {}
            Value::Unknown => {
                let settings = block.settings.values_mut();
                settings.for_each(|setting| setting.value = Value::Unknown);
            }
            Value::Map(settings) => block.settings.extend(settings.iter().map(|(name, value)| {
                let (value, place) = (value.clone(), overrides.place.clone());
                (name.clone(), Setting { value, place })
            })),
            _ => pass.invalid(&overrides.place, OVERRIDE_FORM),
        }
    }
}

impl Late for Step {
    fn evaluate(&self, facts: &BuildFacts, problems: &mut Diagnostics) -> Block {
        let fact = |name: &str| facts.get(name).cloned().unwrap_or_else(|| "".into());
        self.block(fact, &mut Pass::new(&self.instance.scope.host, problems))
    }
}

// The scope may hold secrets.
impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.instance.label(0), self.target.address())
    }
}
