//! Turns blocks into settings, and notes what they refer to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gcp_types::{DiagnosticCode, Diagnostics};

use super::schema::has_labels;
use super::scope::Scope;
use super::tree::{Body, Expr, Node, Reference, position};
use crate::template::description::{Block, MOST_BLOCKS, Setting, too_many_blocks};
use crate::template::fault::Fault;
use crate::template::go_template;
use crate::template::host::{Host, ITEM};
use crate::template::place::Place;
use crate::template::value::Value;

/// A written block, or one of those that a `dynamic` block stands for.
#[derive(Clone)]
pub(super) struct Instance {
    pub(super) labels: Vec<String>,
    pub(super) place: Place,
    pub(super) body: Arc<Body>,
    pub(super) scope: Scope,
}

impl Instance {
    pub(super) fn label(&self, index: usize) -> &str {
        self.labels.get(index).map_or("", String::as_str)
    }
}

/// One evaluation of a template, or of a block that waited for the VM.
pub(super) struct Pass<'a> {
    host: &'a Host,
    pub(super) problems: &'a mut Diagnostics,
    /// The locals and data sources that the evaluated expressions name, on any branch.
    pub(super) used: BTreeSet<Reference>,
    /// Whether one of them names an attribute of `build` that awaits the VM.
    pub(super) awaits_vm: bool,
    blocks: usize,
    /// Whether the budget has run out. Nothing more is then evaluated.
    exhausted: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn new(host: &'a Host, problems: &'a mut Diagnostics) -> Self {
        Self {
            host,
            problems,
            used: BTreeSet::new(),
            awaits_vm: false,
            blocks: 0,
            exhausted: false,
        }
    }

    pub(super) fn note<'r>(&mut self, all: impl IntoIterator<Item = &'r Reference>, scope: &Scope) {
        for reference in all {
            match reference.split_first() {
                Some((root, _)) if scope.is_iterator(root) => {}
                Some((root, rest)) if root == "build" => self.awaits_vm |= rest != ["name"],
                Some((root, _)) if root == "local" || root == "data" => {
                    self.used.insert(reference.clone());
                }
                _ => {}
            }
        }
    }

    pub(super) fn evaluate(&mut self, expr: &Expr, scope: &Scope) -> Value {
        self.note(&expr.references, scope);
        if self.exhausted {
            return Value::Unknown;
        }
        let value = scope.evaluate(expr, self.problems);
        // A shared value costs nothing to name, but each block that holds it is walked.
        let paid = self.spend(ITEM + value.weight() / ITEM, &expr.place);
        paid.map_or(Value::Unknown, |()| value)
    }

    /// `None` once the budget has run out, which is reported once.
    pub(super) fn spend(&mut self, amount: u64, place: &Place) -> Option<()> {
        if !self.exhausted
            && let Err(Fault { code, message }) = self.host.spend(amount)
        {
            self.exhausted = true;
            if !self.problems.iter().any(|told| told.message() == message) {
                self.problems.push(place.error(code, message));
            }
        }
        (!self.exhausted).then_some(())
    }

    /// Empty if it is absent or null, and `None` if it is wrong or not yet known.
    pub(super) fn text(&mut self, of: &Instance, name: &str) -> Option<String> {
        self.read(
            of.body.get(name),
            &of.scope,
            name,
            "a string",
            Value::to_text,
        )
    }

    /// The same for a list.
    pub(super) fn texts(
        &mut self,
        expr: Option<&Expr>,
        scope: &Scope,
        name: &str,
    ) -> Option<Vec<String>> {
        self.read(
            expr,
            scope,
            name,
            "a list of strings",
            |value| match value {
                Value::List(items) | Value::Set(items) => {
                    items.iter().map(Value::to_text).collect()
                }
                _ => None,
            },
        )
    }

    fn read<T: Default>(
        &mut self,
        expr: Option<&Expr>,
        scope: &Scope,
        name: &str,
        expected: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<T> {
        let Some(expr) = expr else {
            return Some(T::default());
        };
        self.note(&expr.references, scope);
        let convert = |value: &Value| match value {
            Value::Null => Some(T::default()),
            value => convert(value),
        };
        scope.convert(expr, name, expected, convert, self.problems)
    }

    pub(super) fn invalid(&mut self, place: &Place, message: impl Into<String>) {
        let problem = place.error(DiagnosticCode::InvalidValue, message);
        self.problems.push(problem);
    }

    /// Counts one more block. The first that is too many is reported.
    pub(super) fn admit(&mut self, place: &Place) -> Option<()> {
        self.spend(ITEM, place)?;
        self.blocks += 1;
        if self.blocks == MOST_BLOCKS + 1 {
            self.problems.push(too_many_blocks(place));
        }
        (self.blocks <= MOST_BLOCKS).then_some(())
    }

    /// The blocks that `node` stands for. `None` if that is wrong or not yet known.
    pub(super) fn expand(&mut self, node: &Node, scope: &Scope) -> Option<Vec<Instance>> {
        self.admit(&node.place)?;
        let instance = |labels, scope| Instance {
            labels,
            place: node.place.clone(),
            body: Arc::clone(&node.body),
            scope,
        };
        let Some(repeat) = &node.repeat else {
            return Some(vec![instance(node.labels.clone(), scope.clone())]);
        };
        let pairs: Vec<(Value, Value)> = match self.evaluate(&repeat.for_each, scope) {
            Value::List(items) => (0_i64..)
                .map(Value::from)
                .zip(items.iter().cloned())
                .collect(),
            Value::Set(items) => items.iter().map(|it| (it.clone(), it.clone())).collect(),
            Value::Map(entries) => (entries.iter())
                .map(|(key, value)| (key.as_str().into(), value.clone()))
                .collect(),
            Value::Unknown => {
                self.note(node.body.references(), scope);
                return None;
            }
            other => {
                let message = format!("for_each: expected a list or a map, found {}", other.kind());
                self.invalid(&repeat.for_each.place, message);
                return None;
            }
        };
        let instances = pairs.into_iter().map(|(key, value)| {
            self.admit(&node.place)?;
            let scope = scope.with_iterator(&repeat.iterator, key, value);
            let labels = self.texts(repeat.labels.as_ref(), &scope, "labels")?;
            has_labels(
                &node.kind,
                &labels,
                repeat.label_count,
                &node.place,
                self.problems,
            )
            .then(|| instance(labels, scope))
        });
        instances.collect()
    }

    /// Evaluates all but the attributes that are `left_out`. The first label is the block's type.
    pub(super) fn block(&mut self, instance: &Instance, left_out: &[&str]) -> Block {
        let mut settings = BTreeMap::new();
        for attribute in &instance.body.attributes {
            if !left_out.contains(&attribute.name.as_str()) {
                self.spend(attribute.name.len() as u64, &attribute.expr.place);
                let value = self.evaluate(&attribute.expr, &instance.scope);
                let place = attribute.expr.place.clone();
                settings.insert(attribute.name.clone(), Setting { value, place });
            }
        }
        let mut nested = BTreeMap::new();
        for node in &instance.body.blocks {
            let entry = nested.entry(&node.kind);
            let (_, maps) = entry.or_insert((&node.place, Some(Vec::new())));
            match (self.nested(node, &instance.scope), maps.as_mut()) {
                (Some(more), Some(maps)) => maps.extend(more),
                _ => *maps = None,
            }
        }
        for (name, (place, maps)) in nested {
            if maps.as_ref().is_none_or(|maps| !maps.is_empty()) {
                let (value, place) = (maps.map_or(Value::Unknown, Value::list), place.clone());
                self.add(&mut settings, name.clone(), Setting { value, place });
            }
        }
        Block {
            kind: instance.label(0).to_owned(),
            place: instance.place.clone(),
            settings,
        }
    }

    /// Each block as a map, inside one more map for each label. The parsers limit the depth.
    fn nested(&mut self, node: &Node, scope: &Scope) -> Option<Vec<Value>> {
        let instances = self.expand(node, scope)?.into_iter();
        let maps = instances.map(|instance| {
            let names = instance.labels.iter().chain([&node.kind]);
            self.spend(names.map(|name| name.len() as u64).sum(), &instance.place)?;
            let settings = self.block(&instance, &[]).settings.into_iter();
            let map = Value::map(settings.map(|(name, setting)| (name, setting.value)));
            Some(match instance.labels.is_empty() {
                true => map,
                false => Value::map([(instance.labels.join("."), map)]),
            })
        });
        maps.collect()
    }

    /// Reports a setting that is there already.
    pub(super) fn add(&mut self, to: &mut BTreeMap<String, Setting>, name: String, new: Setting) {
        match to.get(&name) {
            Some(first) => {
                let message = format!("{name} is already set at {}", position(&first.place));
                self.invalid(&new.place, message);
            }
            None => drop(to.insert(name, new)),
        }
    }

    /// Fills in `{{timestamp}}` and its kind.
    pub(super) fn fill_in(&mut self, block: &mut Block, build_name: &str, build_type: &str) {
        let host = self.host;
        let fill = |text: &str| go_template::fill_in(text, host, build_name, build_type);
        for (name, setting) in &mut block.settings {
            let filled = match self.spend(setting.value.weight(), &setting.place) {
                Some(()) => map_strings(&setting.value, &fill),
                None => Ok(Value::Unknown),
            };
            setting.value = filled.unwrap_or_else(|fault| {
                let message = format!("{name}: {}", fault.message);
                self.problems.push(setting.place.error(fault.code, message));
                Value::Unknown
            });
        }
    }
}

fn map_strings(
    value: &Value,
    change: &impl Fn(&str) -> Result<String, Fault>,
) -> Result<Value, Fault> {
    let all = |items: &[Value]| -> Result<Vec<_>, Fault> {
        items.iter().map(|item| map_strings(item, change)).collect()
    };
    Ok(match value {
        Value::String(text) => change(text)?.into(),
        Value::List(items) => Value::list(all(items)?),
        Value::Set(items) => Value::set(all(items)?)?,
        Value::Map(entries) => {
            let entries = (entries.iter())
                .map(|(key, value)| Ok((change(key)?, map_strings(value, change)?)));
            Value::map(entries.collect::<Result<Vec<_>, Fault>>()?)
        }
        other => other.clone(),
    })
}
