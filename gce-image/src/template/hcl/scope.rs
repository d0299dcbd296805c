//! The names that an expression can see.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics};

use super::tree::{Expr, Term};
use crate::template::eval::{Evaluator, Names};
use crate::template::fault::Fault;
use crate::template::host::{Host, ITEM};
use crate::template::place::{MOST_CANDIDATES, suggestion};
use crate::template::value::Value;

pub(super) type Entries = Arc<BTreeMap<String, Value>>;

/// Cheap to clone.
#[derive(Clone)]
pub(super) struct Scope {
    pub(super) host: Arc<Host>,
    base_dir: Arc<Path>,
    /// `var`, `local` and their kind.
    roots: BTreeMap<&'static str, Entries>,
    /// Those of the enclosing `dynamic` blocks. Each hides a root of its name.
    iterators: BTreeMap<String, Entries>,
}

impl Scope {
    pub(super) fn new(host: Arc<Host>, base_dir: &Path) -> Self {
        Self {
            host,
            base_dir: base_dir.into(),
            roots: BTreeMap::new(),
            iterators: BTreeMap::new(),
        }
    }

    pub(super) fn with<K: Into<String>>(
        &self,
        root: &'static str,
        entries: impl IntoIterator<Item = (K, Value)>,
    ) -> Self {
        let mut scope = self.clone();
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        scope.roots.insert(root, Arc::new(entries.collect()));
        scope
    }

    pub(super) fn with_iterator(&self, name: &str, key: Value, value: Value) -> Self {
        let mut scope = self.clone();
        let entries = [("key".to_owned(), key), ("value".to_owned(), value)];
        scope
            .iterators
            .insert(name.into(), Arc::new(entries.into()));
        scope
    }

    pub(super) fn define(&mut self, root: &'static str, name: &str, value: Value) {
        Arc::make_mut(self.roots.entry(root).or_default()).insert(name.to_owned(), value);
    }

    pub(super) fn is_iterator(&self, name: &str) -> bool {
        self.iterators.contains_key(name)
    }

    pub(super) fn evaluate(&self, expr: &Expr, problems: &mut Diagnostics) -> Value {
        let evaluator = |file| Evaluator {
            host: &self.host,
            base_dir: &self.base_dir,
            file,
            names: self,
        };
        match &expr.term {
            Term::Constant(value) => value.clone(),
            Term::Native(expression) => evaluator(&expr.place.file).evaluate(expression, problems),
            Term::Embedded(expression, file) => {
                let mut inner = Diagnostics::new();
                let value = evaluator(file).evaluate(expression, &mut inner);
                problems.extend(inner.into_iter().map(|problem| expr.place.locate(problem)));
                value
            }
            Term::List(items) if !self.spend(items.len() as u64 * ITEM, expr, problems) => {
                Value::Unknown
            }
            Term::Object(entries) if !self.spend(entries.len() as u64 * ITEM, expr, problems) => {
                Value::Unknown
            }
            Term::List(items) => {
                Value::list(items.iter().map(|item| self.evaluate(item, problems)))
            }
            Term::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    let key = self.text(key, "a key", problems);
                    let value = self.evaluate(value, problems);
                    Some((key?, value))
                });
                let entries: Vec<_> = entries.collect();
                let entries: Option<Vec<_>> = entries.into_iter().collect();
                entries.map_or(Value::Unknown, Value::map)
            }
        }
    }

    /// Whether the budget had that much left.
    fn spend(&self, amount: u64, on: &Expr, problems: &mut Diagnostics) -> bool {
        let report = |fault: Fault| problems.push(on.place.error(fault.code, fault.message));
        self.host.spend(amount).map_err(report).is_ok()
    }

    /// `None` if it is wrong or not yet known. `name` is for the message.
    pub(super) fn text(
        &self,
        expr: &Expr,
        name: &str,
        problems: &mut Diagnostics,
    ) -> Option<String> {
        self.convert(expr, name, "a string", Value::to_text, problems)
    }

    pub(super) fn flag(&self, expr: &Expr, name: &str, problems: &mut Diagnostics) -> Option<bool> {
        self.convert(expr, name, "true or false", Value::to_bool, problems)
    }

    pub(super) fn convert<T>(
        &self,
        expr: &Expr,
        name: &str,
        expected: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
        problems: &mut Diagnostics,
    ) -> Option<T> {
        let value = Some(self.evaluate(expr, problems)).filter(Value::is_known)?;
        self.spend(value.weight(), expr, problems).then_some(())?;
        let converted = convert(&value);
        if converted.is_none() {
            let message = format!("{name}: expected {expected}, found {}", value.kind());
            problems.push(expr.place.error(DiagnosticCode::InvalidValue, message));
        }
        converted
    }

    /// For an expression that gives a sensitive value. If it fails, no mask knows what it holds,
    /// so its problems have no excerpt and quote no value.
    pub(super) fn evaluate_secret(&self, expr: &Expr, problems: &mut Diagnostics) -> Value {
        let mut found = Diagnostics::new();
        let value = self.evaluate(expr, &mut found);
        problems.extend(found.iter().map(|problem| {
            let message = problem.message();
            let is_about_value = problem.code() != DiagnosticCode::UnknownField;
            let quoted = message.split_once('"').filter(|_| is_about_value);
            match quoted.and_then(|(before, rest)| Some((before, rest.rsplit_once('"')?.1))) {
                Some((before, after)) => {
                    without_excerpt(problem, &format!("{before}\"<secret>\"{after}"))
                }
                None => without_excerpt(problem, message),
            }
        }));
        value
    }
}

/// `problem` with `message`, and with its file and line but not the line's text.
pub(super) fn without_excerpt(problem: &Diagnostic, message: &str) -> Diagnostic {
    let bare = Diagnostic::new(problem.severity(), problem.code(), problem.path(), message);
    match problem.file() {
        Some(file) => bare.in_file(file, problem.line()),
        None => bare,
    }
}

impl Names for Scope {
    fn lookup(&self, root: &str, attribute: Option<&str>) -> Result<Value, Fault> {
        let unknown = |message| Fault::new(DiagnosticCode::UnknownField, message);
        let Some(entries) = self.iterators.get(root).or_else(|| self.roots.get(root)) else {
            if ["var", "local", "data", "source", "build", "path"].contains(&root) {
                return Err(Fault::invalid(format!("{root}.* cannot be used here")));
            }
            let known = self.iterators.keys().map(String::as_str);
            let hint = suggestion(root, known.chain(self.roots.keys().copied()));
            return Err(unknown(format!("unknown name {root:?}{hint}")));
        };
        let Some(name) = attribute else {
            return Ok(Value::Map(Arc::clone(entries)));
        };
        entries.get(name).cloned().ok_or_else(|| {
            if root == "build" && crate::template::description::BUILD_FACTS.contains(&name) {
                let users = "the settings of provisioners and post-processors";
                return Fault::invalid(format!("build.{name} can be used only in {users}"));
            }
            let known = entries.keys().take(MOST_CANDIDATES).map(String::as_str);
            if let Err(fault) = self.host.spend((known.len() * name.len()) as u64) {
                return fault;
            }
            let hint = suggestion(name, known);
            unknown(format!("{root}.{name} is not defined{hint}"))
        })
    }
}
