//! Variables, attributes, indexes and splats.

use bigdecimal::ToPrimitive;
use hcl_edit::expr::{Expression, Traversal, TraversalOperator};
use hcl_edit::{Decorated, Span};

use super::{DEEPEST_VALUE, Run};
use crate::template::fault::Fault;
use crate::template::host::ITEM;
use crate::template::place::suggestion;
use crate::template::value::Value;

type Step = Decorated<TraversalOperator>;

impl Run<'_> {
    pub(super) fn traversal(&mut self, traversal: &Traversal) -> Value {
        let steps = traversal.operators.as_slice();
        // Each splat is a level of recursion, and the parser does not count them.
        if steps.len() > DEEPEST_VALUE {
            let message =
                format!("at most {DEEPEST_VALUE} attributes and indexes may follow a value");
            return self.fail(traversal, Fault::limit(message));
        }
        match &traversal.expr {
            Expression::Variable(root) => self.variable(traversal, root.as_str(), steps),
            start => {
                let value = self.value(start);
                self.follow(value, steps)
            }
        }
    }

    pub(super) fn variable(&mut self, at: &impl Span, root: &str, steps: &[Step]) -> Value {
        if let Some((_, value)) = self.bound.iter().rfind(|(name, _)| name == root) {
            return self.follow(value.clone(), steps);
        }
        let (attribute, steps) = match steps.split_first().map(|(step, rest)| (step.value(), rest))
        {
            Some((TraversalOperator::GetAttr(name), rest)) => (Some(name.as_str()), rest),
            _ => (None, steps),
        };
        let found = self.context.names.lookup(root, attribute);
        let value = found.unwrap_or_else(|mut fault| {
            let bound = self.bound.iter().map(|(name, _)| name.as_str());
            if !fault.message.ends_with('?') {
                fault.message += &suggestion(root, bound);
            }
            self.fail(at, fault)
        });
        self.follow(value, steps)
    }

    fn follow(&mut self, mut value: Value, mut steps: &[Step]) -> Value {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            if !self.spend(step, ITEM) {
                return Value::Unknown;
            }
            value = match step.value() {
                TraversalOperator::GetAttr(name) => match value {
                    Value::Map(_) | Value::Unknown => {
                        self.index(step, &value, &name.as_str().into())
                    }
                    _ => {
                        let message =
                            format!("{} has no attribute {:?}", value.kind(), name.as_str());
                        self.fail(step, Fault::invalid(message))
                    }
                },
                TraversalOperator::Index(key) => {
                    let key = self.value(key);
                    self.index(step, &value, &key)
                }
                TraversalOperator::LegacyIndex(index) => {
                    let index = bigdecimal::BigDecimal::from(*index.value());
                    self.index(step, &value, &index.into())
                }
                TraversalOperator::FullSplat(_) => return self.splat(step, value, rest),
                TraversalOperator::AttrSplat(_) => {
                    let dotted = rest.iter().take_while(|step| is_dotted(step)).count();
                    let (each, after) = rest.split_at(dotted);
                    steps = after;
                    self.splat(step, value, each)
                }
            };
        }
        value
    }

    fn splat(&mut self, at: &Step, value: Value, steps: &[Step]) -> Value {
        let items = match &value {
            Value::Unknown => return value,
            Value::Null => &[],
            Value::List(items) | Value::Set(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        let failed = self.failures.len();
        let mut results = Vec::new();
        for item in items {
            let result = self.follow(item.clone(), steps);
            results.push(self.keep(at, result));
            if !self.spend(at, ITEM) || self.failures.len() > failed {
                return Value::Unknown;
            }
        }
        Value::list(results)
    }

    fn index(&mut self, at: &Step, collection: &Value, key: &Value) -> Value {
        if !self.read(at, key) {
            return Value::Unknown;
        }
        let message = match (collection, key) {
            (Value::Unknown, _) | (Value::List(_) | Value::Map(_), Value::Unknown) => {
                return Value::Unknown;
            }
            (Value::List(items), _) => match key.to_number().filter(|index| index.is_integer()) {
                Some(index) => match index.to_usize().and_then(|index| items.get(index)) {
                    Some(item) => return item.clone(),
                    None => format!("index {index} is outside a list of length {}", items.len()),
                },
                None => "a list's index must be a whole number".to_owned(),
            },
            (Value::Map(entries), _) => match key.to_text() {
                Some(key) => match entries.get(&key) {
                    Some(entry) => return entry.clone(),
                    None => {
                        self.spend(at, entries.len() as u64 * ITEM);
                        let nearest = suggestion(&key, entries.keys().map(String::as_str));
                        format!("the map has no key {key:?}{nearest}")
                    }
                },
                None => format!("a key must be a string; it is {}", key.kind()),
            },
            (Value::Set(_), _) => "a set has no indexes; convert it to a list first".to_owned(),
            (other, _) => format!("{} has no elements", other.kind()),
        };
        self.fail(at, Fault::invalid(message))
    }
}

/// The steps that `.*` applies to each item.
fn is_dotted(step: &Step) -> bool {
    matches!(
        step.value(),
        TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_)
    )
}
