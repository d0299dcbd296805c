//! Evaluates HCL's expressions and templates as Packer does.

mod calls;
mod collections;
mod operators;
mod references;
mod templates;
#[cfg(test)]
mod tests;
mod traversal;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gcp_types::Diagnostics;
use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::template::Template;

use super::fault::Fault;
use super::host::{Host, ITEM};
use super::place::SourceFile;
use super::value::{DEEPEST_VALUE, Value, parse_number, too_deep};

pub(crate) use references::references;

/// The variables of an expression. Each is asked for only when it is needed.
pub(crate) trait Names {
    /// The value of `root.attribute`, or without an attribute, of the whole of `root`.
    fn lookup(&self, root: &str, attribute: Option<&str>) -> Result<Value, Fault>;
}

/// What fails is reported once, and its value is unknown.
pub(crate) struct Evaluator<'a> {
    pub(crate) host: &'a Host,
    /// Where the relative paths of file functions start.
    pub(crate) base_dir: &'a Path,
    /// What the expression was parsed from.
    pub(crate) file: &'a Arc<SourceFile>,
    pub(crate) names: &'a dyn Names,
}

impl Evaluator<'_> {
    pub(crate) fn evaluate(&self, expression: &Expression, problems: &mut Diagnostics) -> Value {
        self.run(problems, |run| run.value(expression))
    }

    /// A template that is one interpolation and nothing else has that value, of whatever type.
    pub(crate) fn render(&self, template: &Template, problems: &mut Diagnostics) -> Value {
        self.run(problems, |run| run.template(template.iter()))
    }

    fn run(&self, problems: &mut Diagnostics, work: impl FnOnce(&mut Run<'_>) -> Value) -> Value {
        let mut run = Run {
            context: self,
            bound: Vec::new(),
            failures: Vec::new(),
            exhausted: None,
        };
        let value = work(&mut run);
        if run.failures.is_empty() && run.exhausted.is_none() {
            return value;
        }
        for Failure { span, fault } in run.failures.into_iter().chain(run.exhausted) {
            problems.push(self.file.at(span).error(fault.code, fault.message));
        }
        Value::Unknown
    }
}

struct Failure {
    span: Range<usize>,
    fault: Fault,
}

/// One evaluation. It recurses only as deep as the tree, which the parser limits.
struct Run<'a> {
    context: &'a Evaluator<'a>,
    /// The variables of the enclosing `for`s, innermost last.
    bound: Vec<(String, Value)>,
    failures: Vec<Failure>,
    /// Where the budget ran out. Nothing catches that, and nothing more is evaluated.
    exhausted: Option<Failure>,
}

impl Run<'_> {
    fn value(&mut self, expression: &Expression) -> Value {
        if !self.spend(expression, ITEM) {
            return Value::Unknown;
        }
        match expression {
            Expression::Null(_) => Value::Null,
            Expression::Bool(flag) => Value::Bool(*flag.value()),
            Expression::Number(number) => {
                // The parser's own value has only 64 bits.
                let written = number.as_repr().map(|written| written.split_whitespace());
                let written = written.map_or_else(|| number.to_string(), Iterator::collect);
                self.or_unknown(expression, parse_number(&written).map(Value::from))
            }
            Expression::String(text) => match self.spend(expression, text.len() as u64) {
                true => text.as_str().into(),
                false => Value::Unknown,
            },
            Expression::Array(items) => self.list(items),
            Expression::Object(entries) => self.object(entries),
            Expression::StringTemplate(template) => self.template(template.iter()),
            Expression::HeredocTemplate(heredoc) => self.template(heredoc.template.iter()),
            Expression::Parenthesis(parentheses) => self.value(parentheses.inner()),
            Expression::Variable(name) => self.variable(expression, name.as_str(), &[]),
            Expression::ForExpr(repeat) => self.comprehension(repeat),
            Expression::Conditional(choice) => self.conditional(choice),
            Expression::FuncCall(call) => self.call(call),
            Expression::UnaryOp(operation) => self.unary(operation),
            Expression::BinaryOp(operation) => self.binary(operation),
            Expression::Traversal(traversal) => self.traversal(traversal),
        }
    }

    /// Evaluates something whose failures may not count.
    fn attempt(&mut self, expression: &Expression) -> (Value, Vec<Failure>) {
        let before = self.failures.len();
        let value = self.value(expression);
        (value, self.failures.split_off(before))
    }

    fn fail(&mut self, at: &impl Span, fault: Fault) -> Value {
        if self.spend(at, fault.message.len() as u64) {
            let span = at.span().unwrap_or_default();
            self.failures.push(Failure { span, fault });
        }
        Value::Unknown
    }

    fn or_unknown(&mut self, at: &impl Span, result: Result<Value, Fault>) -> Value {
        result.unwrap_or_else(|fault| self.fail(at, fault))
    }

    /// Whether the budget had that much left.
    fn spend(&mut self, at: &impl Span, amount: u64) -> bool {
        if self.exhausted.is_none()
            && let Err(fault) = self.context.host.spend(amount)
        {
            let span = at.span().unwrap_or_default();
            self.exhausted = Some(Failure { span, fault });
        }
        self.exhausted.is_none()
    }

    /// Pays for a walk through `value`, which costs time but no memory.
    fn read(&mut self, at: &impl Span, value: &Value) -> bool {
        self.exhausted.is_none() && self.spend(at, value.weight() / ITEM)
    }

    /// Pays for `value` as part of a new one. Shared parts count each time, as they would when
    /// written out, so no value is too large or too deep to walk.
    fn keep(&mut self, at: &impl Span, value: Value) -> Value {
        if self.exhausted.is_some() || !self.spend(at, value.weight()) {
            return Value::Unknown;
        }
        if value.depth() >= DEEPEST_VALUE {
            return self.fail(at, too_deep());
        }
        value
    }

    /// None if `value` is unknown, or does not convert, which is then reported.
    fn require<T>(
        &mut self,
        at: &impl Span,
        value: &Value,
        convert: fn(&Value) -> Option<T>,
        rule: &str,
    ) -> Option<T> {
        let converted = convert(value);
        if converted.is_none() && *value != Value::Unknown {
            self.fail(
                at,
                Fault::invalid(format!("{rule}; it is {}", value.kind())),
            );
        }
        converted
    }

    fn condition(&mut self, expression: &Expression) -> Option<bool> {
        let (value, rule) = (self.value(expression), "a condition must be a bool");
        self.require(expression, &value, Value::to_bool, rule)
    }
}
