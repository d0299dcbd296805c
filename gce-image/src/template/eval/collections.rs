//! Lists, objects and `for`.

use std::collections::BTreeMap;

use hcl_edit::expr::{Array, Expression, ForExpr, Object, ObjectKey};
use hcl_edit::{Decorated, Ident};

use super::Run;
use crate::template::fault::Fault;
use crate::template::host::ITEM;
use crate::template::value::Value;

/// The head of a `for` expression or directive.
pub(super) struct Loop<'a> {
    pub(super) key: Option<&'a Decorated<Ident>>,
    pub(super) item: &'a Decorated<Ident>,
    pub(super) collection: &'a Expression,
}

impl Run<'_> {
    pub(super) fn list(&mut self, items: &Array) -> Value {
        Value::list(items.iter().map(|item| self.member(item)))
    }

    pub(super) fn object(&mut self, object: &Object) -> Value {
        let entries = object.iter().map(|(key, entry)| {
            let key = match key {
                ObjectKey::Ident(name) => Value::from(name.as_str()).to_text(),
                ObjectKey::Expression(Expression::Null(_)) => Some("null".to_owned()),
                ObjectKey::Expression(key @ Expression::Traversal(path))
                    if path.expr.is_variable() =>
                {
                    let advice = "put this key in parentheses to use its value, or else in quotes";
                    self.fail(key, Fault::invalid(advice));
                    None
                }
                ObjectKey::Expression(key) => self.key(key),
            };
            key.zip(Some(self.member(entry.expr())))
        });
        // Every entry is evaluated, for its errors.
        let entries: Vec<_> = entries.collect();
        let entries: Option<Vec<_>> = entries.into_iter().collect();
        entries.map_or(Value::Unknown, Value::map)
    }

    pub(super) fn comprehension(&mut self, repeat: &ForExpr) -> Value {
        let head = Loop {
            key: repeat.intro.key_var.as_ref(),
            item: &repeat.intro.value_var,
            collection: &repeat.intro.collection_expr,
        };
        let mut items = Vec::new();
        let mut groups = BTreeMap::<String, Vec<Value>>::new();
        let finished = self.each(&head, |run| {
            if let Some(filter) = &repeat.cond
                && !run.condition(&filter.expr)?
            {
                return Some(());
            }
            let Some(key_expression) = &repeat.key_expr else {
                items.push(run.member(&repeat.value_expr));
                return Some(());
            };
            let key = run.key(key_expression)?;
            if !repeat.grouping && groups.contains_key(&key) {
                let message = format!(
                    "two items have the key {key:?}; put ... after the value to group them"
                );
                run.fail(key_expression, Fault::invalid(message));
            }
            let member = run.member(&repeat.value_expr);
            groups.entry(key).or_default().push(member);
            Some(())
        });
        let groups = groups.into_iter();
        match (finished, &repeat.key_expr, repeat.grouping) {
            (None, ..) => Value::Unknown,
            (_, None, _) => Value::list(items),
            (.., true) => Value::map(groups.map(|(key, group)| (key, Value::list(group)))),
            _ => Value::map(groups.filter_map(|(key, mut group)| Some((key, group.pop()?)))),
        }
    }

    /// Runs `body` with the loop's variables bound to each member in turn. None if the collection
    /// is unknown, or as soon as `body` fails or gives None.
    pub(super) fn each(
        &mut self,
        head: &Loop<'_>,
        mut body: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let collection = self.value(head.collection);
        let keys: Box<dyn Iterator<Item = Value> + '_> = match &collection {
            Value::List(_) => Box::new((0i64..).map(Value::from)),
            Value::Set(items) => Box::new(items.iter().cloned()),
            Value::Map(entries) => Box::new(entries.keys().map(|key| key.as_str().into())),
            other => {
                let rule = "for needs a list, a set or a map";
                return self.require(head.collection, other, |_| None, rule);
            }
        };
        let (outer, failed) = (self.bound.len(), self.failures.len());
        for (key, item) in keys.zip(collection.members()) {
            self.spend(head.collection, ITEM + key.weight());
            let key = head.key.map(|name| (name.as_str().to_owned(), key));
            self.bound.extend(key);
            self.bound
                .push((head.item.as_str().to_owned(), item.clone()));
            let outcome = body(self);
            self.bound.truncate(outer);
            outcome.filter(|()| self.failures.len() == failed && self.exhausted.is_none())?;
        }
        Some(())
    }

    fn member(&mut self, expression: &Expression) -> Value {
        let value = self.value(expression);
        self.keep(expression, value)
    }

    fn key(&mut self, expression: &Expression) -> Option<String> {
        let (key, rule) = (self.member(expression), "a key must be a string");
        self.require(expression, &key, Value::to_text, rule)
    }
}
