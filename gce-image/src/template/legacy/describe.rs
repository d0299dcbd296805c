//! Evaluates the selected builds.

use std::cell::Cell;
use std::collections::BTreeSet;

use gcp_types::{DiagnosticCode, Diagnostics};

use super::Legacy;
use super::outline::{Builder, Fields, Plugin, Step};
use super::variables::Variable;
use crate::template::description::{
    BUILDER, Block, BuildDescription, Component, DataValues, Description, Format, MOST_BLOCKS,
    Setting, too_many_blocks,
};
use crate::template::fault::Fault;
use crate::template::go_template::{Scope, await_facts};
use crate::template::host::{ITEM, NAME_BYTE};
use crate::template::json::{Kind, Node};
use crate::template::place::Place;
use crate::template::value::Value;

impl Format for Legacy {
    fn describe(&self, _: &DataValues, problems: &mut Diagnostics) -> Description {
        let mut description = Description::default();
        let mut names = BTreeSet::new();
        let (blocks_of_one, mut blocks) = (self.outline.blocks_of_a_build(), 0);
        for (builder, name) in self.outline.builders.iter().zip(&self.build_names) {
            if !self.selection.includes(&[name]) {
                continue;
            }
            if !names.insert(name) {
                let message =
                    format!("two builders are named {name:?}; give each its own \"name\"");
                let place = &builder.name.place;
                problems.push(place.error(DiagnosticCode::InvalidValue, message));
                continue;
            }
            if builder.plugin.kind == BUILDER {
                blocks += blocks_of_one;
            }
            if blocks > MOST_BLOCKS {
                problems.push(too_many_blocks(&builder.plugin.place));
                break;
            }
            let scope = Scope {
                build_name: Some(name),
                build_type: Some(&builder.plugin.kind),
                ..self.scope()
            };
            let mut filler = Filler {
                legacy: self,
                scope,
                problems,
            };
            description.builds.push(filler.build(builder, name));
        }
        description
    }
}

impl Legacy {
    /// A name that cannot be filled in stays as it is written.
    pub(super) fn build_name(&self, builder: &Builder, problems: &mut Diagnostics) -> String {
        let mut ignored = Diagnostics::new();
        let mut filler = Filler {
            legacy: self,
            scope: self.scope(),
            problems: match builder.plugin.kind.as_str() {
                BUILDER => problems,
                _ => &mut ignored,
            },
        };
        let name = filler.text("name", &builder.name.text, &builder.name.place);
        name.unwrap_or_else(|| builder.name.text.clone())
    }
}

struct Filler<'a> {
    legacy: &'a Legacy,
    scope: Scope<'a>,
    problems: &'a mut Diagnostics,
}

impl Filler<'_> {
    fn build(&mut self, builder: &Builder, name: &str) -> BuildDescription {
        let (outline, plugin) = (&self.legacy.outline, &builder.plugin);
        let mut build = BuildDescription {
            name: name.to_owned(),
            source_name: name.to_owned(),
            source: empty_block(plugin),
            provisioners: Vec::new(),
            error_cleanup: None,
            post_processors: Vec::new(),
        };
        if plugin.kind != BUILDER || self.spend(ITEM, &plugin.place).is_none() {
            return build;
        }
        self.add_settings(&mut build.source, &plugin.settings, &Fields::new());
        for step in &outline.provisioners {
            build.provisioners.extend(self.component(step, builder));
        }
        let error_cleanup = outline.error_cleanup.as_ref();
        build.error_cleanup = error_cleanup.and_then(|step| self.component(step, builder));
        let selection = &self.legacy.selection;
        for sequence in &outline.post_processors {
            // Those after one that the caller excludes would lack their input.
            let sequence: Vec<_> = sequence
                .iter()
                .filter(|post| post.step.applies_to(builder))
                .take_while(|post| !selection.excludes(&post.name))
                .filter_map(|post| self.component(&post.step, builder))
                .collect();
            if !sequence.is_empty() {
                build.post_processors.push(sequence);
            }
        }
        build
    }

    fn component(&mut self, step: &Step, builder: &Builder) -> Option<Component> {
        if !step.applies_to(builder) {
            return None;
        }
        let names = step.plugin.kind.len() + self.scope.build_name.map_or(0, str::len);
        self.spend(names as u64 * NAME_BYTE, &step.plugin.place)?;
        let (mut block, none) = (empty_block(&step.plugin), Fields::new());
        let overrides = step.overrides.get(&builder.name.text).unwrap_or(&none);
        self.add_settings(&mut block, &step.plugin.settings, overrides);
        let component = Component { block, late: None };
        Some(await_facts(component, &self.legacy.host))
    }

    fn add_settings(&mut self, block: &mut Block, settings: &Fields, overrides: &Fields) {
        let kept = settings.iter();
        let kept = kept.filter(|(name, _)| !overrides.contains_key(*name));
        for (name, (place, node)) in kept.chain(overrides) {
            if self.spend(name.len() as u64 * NAME_BYTE, place).is_none() {
                return;
            }
            let (value, place) = (self.value(name, node), place.clone());
            block
                .settings
                .insert(name.clone(), Setting { value, place });
        }
    }

    fn value(&mut self, setting: &str, node: &Node) -> Value {
        let file = &self.legacy.file;
        let place = file.at(node.span.clone());
        let value = self.spend(ITEM, &place).and_then(|()| match &node.kind {
            Kind::String(text) => self.text(setting, text, &place).map(Value::from),
            Kind::Array(items) => {
                let items = items.iter().map(|item| self.value(setting, item));
                Some(Value::list(items))
            }
            Kind::Object(fields) => {
                let entry = |(key, span, item): &(String, _, Node)| {
                    let key = self.text(setting, key, &file.at(Clone::clone(span)));
                    key.zip(Some(self.value(setting, item)))
                };
                let entries: Vec<_> = fields.iter().map(entry).collect();
                let entries: Option<Vec<_>> = entries.into_iter().collect();
                entries.map(Value::map)
            }
            _ => Some(node.to_value()),
        });
        value.unwrap_or(Value::Unknown)
    }

    fn text(&mut self, setting: &str, text: &str, place: &Place) -> Option<String> {
        self.spend(text.len() as u64, place)?;
        let variables = &self.legacy.variables;
        let failed = Cell::new(None);
        let user = |name: &str| match variables.get(name) {
            Some(Variable::Set(text)) => Ok(text.clone()),
            Some(Variable::Dropped) | None => Ok(String::new()),
            variable => {
                failed.set(variable);
                Err(Fault::invalid(format!("{name:?} has no value")))
            }
        };
        let scope = Scope {
            user: Some(&user),
            ..self.scope
        };
        let fault = match scope.fill(text) {
            Ok(text) => return Some(text),
            Err(fault) => fault,
        };
        match failed.get() {
            Some(Variable::Unsupported(problem)) => self.problems.push(problem.clone()),
            Some(_) => {}
            None => {
                let message = format!("{setting}: {}", fault.message);
                self.problems.push(place.error(fault.code, message));
            }
        }
        None
    }

    /// Reports only the spending that goes over the budget.
    fn spend(&mut self, bytes: u64, place: &Place) -> Option<()> {
        self.scope.host.spend(0).ok()?;
        let spent = self.scope.host.spend(bytes);
        let report = |fault: Fault| self.problems.push(place.error(fault.code, fault.message));
        spent.map_err(report).ok()
    }
}

fn empty_block(plugin: &Plugin) -> Block {
    Block {
        kind: plugin.kind.clone(),
        place: plugin.place.clone(),
        settings: Default::default(),
    }
}
