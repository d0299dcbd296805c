//! Locals and data sources, which may refer to each other in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gcp_types::{DiagnosticCode, Diagnostics};

use super::pass::{Instance, Pass};
use super::schema::{is_first, required};
use super::scope::Scope;
use super::tree::{Body, Reference};
use super::variables::report;
use crate::template::description::{Block, DataValues};
use crate::template::fault::Fault;
use crate::template::host::{Host, ITEM};
use crate::template::place::Place;
use crate::template::value::{DEEPEST_VALUE, Value, too_deep};

enum Kind {
    /// With the index of its expression among the body's attributes.
    Local {
        index: usize,
        is_sensitive: bool,
    },
    Data,
}

struct Definition {
    /// `["local", NAME]` or `["data", TYPE, NAME]`.
    path: Reference,
    place: Place,
    body: Arc<Body>,
    kind: Kind,
}

pub(super) struct Definitions {
    all: Vec<Definition>,
    by_path: BTreeMap<Reference, usize>,
    /// Each comes after those that it refers to.
    order: Vec<usize>,
    cyclic: BTreeSet<usize>,
}

/// The problems of each definition, by its index.
pub(super) struct Findings(BTreeMap<usize, Diagnostics>);

impl Definition {
    fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// A data source's type.
    fn data_type(&self) -> Option<&String> {
        self.path.get(1).filter(|_| matches!(self.kind, Kind::Data))
    }

    fn references(&self) -> Vec<&Reference> {
        match self.kind {
            Kind::Data => self.body.references(),
            Kind::Local { index, .. } => (self.body.attributes.get(index).iter())
                .flat_map(|attribute| &attribute.expr.references)
                .collect(),
        }
    }
}

impl Definitions {
    pub(super) fn declare(template: &Body, scope: &Scope, problems: &mut Diagnostics) -> Self {
        let mut all = Vec::new();
        for node in &template.blocks {
            let mut add = |path: &[&str], place: &Place, kind| {
                all.push(Definition {
                    path: path.iter().map(|part| (*part).to_owned()).collect(),
                    place: place.clone(),
                    body: Arc::clone(&node.body),
                    kind,
                });
            };
            let local = |index, is_sensitive| Kind::Local {
                index,
                is_sensitive,
            };
            let attributes = &node.body.attributes;
            match node.kind.as_str() {
                "data" => add(
                    &["data", node.label(0), node.label(1)],
                    &node.place,
                    Kind::Data,
                ),
                "locals" => {
                    for (index, each) in attributes.iter().enumerate() {
                        add(
                            &["local", &each.name],
                            &each.expr.place,
                            local(index, false),
                        );
                    }
                }
                "local" => {
                    required(node, "expression", problems);
                    let index = attributes.iter().position(|each| each.name == "expression");
                    let is_sensitive = (node.body.get("sensitive"))
                        .is_some_and(|flag| scope.flag(flag, "sensitive", problems) != Some(false));
                    let kind = local(index.unwrap_or(attributes.len()), is_sensitive);
                    add(&["local", node.label(0)], &node.place, kind);
                }
                _ => {}
            }
        }
        let mut seen = BTreeMap::new();
        all.retain(|each| is_first(&mut seen, &each.path.join("."), &each.place, problems));
        let mut definitions = Self {
            by_path: all.iter().map(|each| each.path.clone()).zip(0..).collect(),
            all,
            order: Vec::new(),
            cyclic: BTreeSet::new(),
        };
        definitions.sort(problems);
        definitions
    }

    /// The one definition that `reference` names.
    fn named(&self, reference: &[String]) -> Option<usize> {
        let mut paths = [2, 3].into_iter().filter_map(|n| reference.get(..n));
        paths.find_map(|path| self.by_path.get(path).copied())
    }

    /// A depth-first search with a stack of its own, so that a chain may be of any length.
    fn sort(&mut self, problems: &mut Diagnostics) {
        let edges = |index: usize| {
            let references = self.all.get(index).map(Definition::references);
            let references = references.into_iter().flatten();
            references.filter_map(|reference| self.named(reference))
        };
        let (mut order, mut cyclic) = (Vec::new(), BTreeSet::new());
        let (mut visited, mut depths) = (BTreeSet::new(), BTreeMap::new());
        for start in 0..self.all.len() {
            if !visited.insert(start) {
                continue;
            }
            depths.insert(start, 0);
            let mut stack = vec![(start, edges(start))];
            // So many at the stack's bottom lead to a cycle that has been reported.
            let mut reported = 0;
            while let Some((current, rest)) = stack.last_mut() {
                let Some(next) = rest.next() else {
                    order.push(*current);
                    depths.remove(current);
                    stack.pop();
                    reported = reported.min(stack.len());
                    continue;
                };
                if visited.insert(next) {
                    depths.insert(next, stack.len());
                    stack.push((next, edges(next)));
                } else if let Some(&depth) = depths.get(&next) {
                    cyclic.insert(next);
                    if depth >= reported {
                        let members = stack.iter().skip(depth).map(|(index, _)| *index);
                        self.report_cycle(members.chain([next]), problems);
                        reported = stack.len();
                    }
                }
            }
        }
        // `local[name]` can mean any local, so those that say it come as late as they can.
        let mut late = BTreeSet::new();
        for &index in &order {
            let references = self.all.get(index).map(Definition::references);
            let takes_all = references.iter().flatten().any(|path| **path == ["local"]);
            if takes_all || edges(index).any(|other| late.contains(&other)) {
                late.insert(index);
            }
        }
        order.sort_by_key(|index| late.contains(index));
        (self.order, self.cyclic) = (order, cyclic);
    }

    fn report_cycle(&self, members: impl Iterator<Item = usize>, problems: &mut Diagnostics) {
        let members: Vec<_> = members.filter_map(|index| self.all.get(index)).collect();
        let names: Vec<_> = members.iter().map(|each| each.path.join(".")).collect();
        let message = format!(
            "these refer to each other in a cycle: {}",
            names.join(" -> ")
        );
        let first = members.first();
        problems
            .extend(first.map(|first| first.place.error(DiagnosticCode::InvalidValue, message)));
    }

    /// Gives `scope` with `data` and `local` in it.
    pub(super) fn evaluate(&self, scope: &Scope, data: &DataValues) -> (Scope, Findings) {
        let mut outputs = BTreeMap::<_, Vec<_>>::new();
        for each in &self.all {
            if let Some(kind) = each.data_type() {
                let output = data.get(&(kind.clone(), each.name().to_owned())).cloned();
                let named = (each.name(), output.unwrap_or(Value::Unknown));
                outputs.entry(kind).or_default().push(named);
            }
        }
        let outputs = outputs
            .into_iter()
            .map(|(kind, all)| (kind, Value::map(all)));
        let cyclic = self.cyclic.iter().filter_map(|index| self.all.get(*index));
        let cyclic = cyclic.filter(|each| each.data_type().is_none());
        let mut scope = (scope.with("data", outputs))
            .with("local", cyclic.map(|each| (each.name(), Value::Unknown)));
        let mut findings = BTreeMap::new();
        for &at in &self.order {
            if let Some(local) = self.all.get(at)
                && let Kind::Local {
                    index,
                    is_sensitive,
                } = local.kind
            {
                let problems: &mut Diagnostics = findings.entry(at).or_default();
                let attribute = local.body.attributes.get(index);
                let mut value = attribute.map_or(Value::Unknown, |it| match is_sensitive {
                    true => scope.evaluate_secret(&it.expr, problems),
                    false => scope.evaluate(&it.expr, problems),
                });
                let mut accepted = measure(&value, DEEPEST_VALUE, &scope.host);
                if is_sensitive {
                    accepted = accepted.and_then(|()| scope.host.hide_value(&value));
                }
                if let Err(fault) = accepted {
                    let problem = local.place.error(fault.code, fault.message);
                    report(problem.into(), is_sensitive, problems);
                    value = Value::Unknown;
                }
                scope.define("local", local.name(), value);
            }
        }
        (scope, Findings(findings))
    }

    /// Reports the locals' problems, and describes the unread data sources that `pass` needed.
    pub(super) fn settle(
        &self,
        findings: Findings,
        scope: &Scope,
        data: &DataValues,
        pass: &mut Pass<'_>,
    ) -> Vec<(String, Block)> {
        let needed = self.needed_by(&std::mem::take(&mut pass.used));
        for (index, problems) in findings.0 {
            // Another vendor's function or another builder's file need not be at hand.
            let absent = [DiagnosticCode::Unsupported, DiagnosticCode::MissingFile];
            let matters = |code| needed.contains(&index) || !absent.contains(&code);
            let problems = problems.into_iter();
            (pass.problems).extend(problems.filter(|problem| matters(problem.code())));
        }
        let needed = self.order.iter().filter(|index| needed.contains(index));
        let unread = needed.filter_map(|index| {
            let each = self.all.get(*index)?;
            let key = (each.data_type()?.clone(), each.name().to_owned());
            if data.contains_key(&key) {
                return None;
            }
            let instance = Instance {
                labels: vec![key.0],
                place: each.place.clone(),
                body: Arc::clone(&each.body),
                scope: scope.clone(),
            };
            let mut block = pass.block(&instance, &[]);
            pass.fill_in(&mut block, "", "");
            Some((key.1, block))
        });
        unread.collect()
    }

    fn needed_by(&self, used: &BTreeSet<Reference>) -> BTreeSet<usize> {
        let mut pending: Vec<_> = used.iter().collect();
        let (mut followed, mut needed) = (BTreeSet::new(), BTreeSet::new());
        while let Some(reference) = pending.pop() {
            if !followed.insert(reference) {
                continue;
            }
            // One that stops short, such as `local[name]`, may mean any that starts with it.
            let below = self.by_path.range(reference.clone()..);
            let below = below.take_while(|(path, _)| path.starts_with(reference));
            for index in below.map(|(_, index)| *index).chain(self.named(reference)) {
                if needed.insert(index) {
                    pending.extend(self.all.get(index).into_iter().flat_map(|d| d.references()));
                }
            }
        }
        needed
    }
}

/// In a chain of locals each can be a level deeper than the last, or by sharing its parts twice the
/// size, at no cost.
fn measure(value: &Value, levels: usize, host: &Host) -> Result<(), Fault> {
    value.members().try_for_each(|part| {
        let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
        host.spend(ITEM)?;
        measure(part, levels, host)
    })
}
