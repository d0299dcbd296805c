//! User variables: where their values come from, and how they use each other.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Severity};

use super::outline::{Fields, Outline, fields_of};
use crate::template::description::VariableInput;
use crate::template::fault::Fault;
use crate::template::go_template::Scope;
use crate::template::host::Host;
use crate::template::json::{Kind, Node};
use crate::template::place::{MOST_CANDIDATES, Place, suggestion};

/// The most variables that may wait for each other's values.
const LONGEST_CHAIN: usize = 100;

/// Each is evaluated once, so that a `{{uuid}}` in it is the same wherever it is used.
pub(super) type Variables = BTreeMap<String, Variable>;

#[derive(Clone)]
pub(super) enum Variable {
    Set(String),
    /// Its default uses a variable that is not set. Packer then drops the whole default.
    Dropped,
    /// The error has been reported.
    Failed,
    /// The error counts only if a selected build uses the variable.
    Unsupported(Diagnostic),
}

struct Definition {
    /// `None` after an error.
    text: Option<String>,
    is_default: bool,
    /// `None` for `-var`.
    place: Option<Place>,
}

impl Definition {
    fn problem(&self, name: &str, severity: Severity, fault: &Fault) -> Diagnostic {
        let message = format!("variable {name:?}: {}", fault.message);
        let problem = Diagnostic::new(severity, fault.code, "", message);
        match &self.place {
            Some(place) => place.locate(problem),
            None => problem,
        }
    }
}

pub(super) fn evaluate(
    outline: &Outline,
    inputs: &[VariableInput],
    scope: Scope<'_>,
    problems: &mut Diagnostics,
) -> Variables {
    let definitions = definitions(&outline.variables, inputs, scope.host, problems);
    let unknown = outline.sensitive.iter();
    for (name, place) in unknown.filter(|(name, _)| !definitions.contains_key(*name)) {
        let hint = suggestion(
            name,
            definitions.keys().map(String::as_str).take(MOST_CANDIDATES),
        );
        let message = format!("sensitive-variables names {name:?}, which is no variable{hint}");
        problems.push(place.warning(DiagnosticCode::UnknownField, message));
    }
    let resolver = Resolver {
        definitions: &definitions,
        sensitive: &outline.sensitive,
        scope,
        done: RefCell::default(),
        chain: RefCell::default(),
        problems: RefCell::new(problems),
    };
    for name in definitions.keys() {
        resolver.resolve(name);
    }
    resolver.done.into_inner()
}

/// A var file beats the default and the files before it, and `-var` beats all.
fn definitions(
    defaults: &Fields,
    inputs: &[VariableInput],
    host: &Host,
    problems: &mut Diagnostics,
) -> BTreeMap<String, Definition> {
    let (mut from_files, mut definitions) = (Fields::new(), BTreeMap::new());
    for input in inputs {
        match input {
            VariableInput::File(path) => match read_var_file(path, host) {
                Ok(fields) => from_files.extend(fields),
                Err(problem) => problems.push(problem),
            },
            VariableInput::Text { name, value } => {
                let definition = Definition {
                    text: Some(value.clone()),
                    is_default: false,
                    place: None,
                };
                definitions.insert(name.clone(), definition);
            }
        }
    }
    for (fields, is_default) in [(&from_files, false), (defaults, true)] {
        for (name, (place, node)) in fields {
            definitions.entry(name.clone()).or_insert_with(|| {
                let text = text_of(node, is_default);
                let definition = Definition {
                    text: text.clone().ok(),
                    is_default,
                    place: Some(place.clone()),
                };
                if let Err(fault) = text {
                    problems.push(definition.problem(name, Severity::Error, &fault));
                }
                definition
            });
        }
    }
    definitions
}

fn read_var_file(path: &Path, host: &Host) -> Result<Fields, Diagnostic> {
    let (file, root) = super::read(path, host)?;
    fields_of(&file, &root).ok_or_else(|| {
        let message = format!("a var file must be an object, not {}", root.noun());
        let place = file.at(root.span.clone());
        place.error(DiagnosticCode::InvalidValue, message)
    })
}

fn text_of(node: &Node, is_default: bool) -> Result<String, Fault> {
    let text = match &node.kind {
        Kind::Null if is_default => {
            let message = "it is required, and has been given no value";
            return Err(Fault::new(DiagnosticCode::MissingValue, message));
        }
        Kind::Null => Some(String::new()),
        // A setting that takes a list splits it again.
        Kind::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(scalar).collect();
            items.map(|items| items.join(","))
        }
        _ => scalar(node),
    };
    text.ok_or_else(|| Fault::invalid("it must be a string, a number, a bool or a list of them"))
}

fn scalar(node: &Node) -> Option<String> {
    match &node.kind {
        // The version 22.10 is not 22.1.
        Kind::String(text) | Kind::Number(text) => Some(text.clone()),
        Kind::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

struct Resolver<'a> {
    definitions: &'a BTreeMap<String, Definition>,
    sensitive: &'a BTreeMap<String, Place>,
    scope: Scope<'a>,
    done: RefCell<Variables>,
    /// The variables that are being evaluated, each waiting for the next.
    chain: RefCell<Vec<&'a str>>,
    problems: RefCell<&'a mut Diagnostics>,
}

impl Resolver<'_> {
    /// `None` if there is no such variable.
    fn resolve(&self, name: &str) -> Option<Variable> {
        let (name, definition) = self.definitions.get_key_value(name)?;
        if let Some(variable) = self.done.borrow().get(name) {
            return Some(variable.clone());
        }
        self.chain.borrow_mut().push(name);
        let variable = self.evaluate(name, definition);
        self.chain.borrow_mut().pop();
        let mut done = self.done.borrow_mut();
        Some(done.entry(name.clone()).or_insert(variable).clone())
    }

    fn evaluate(&self, name: &str, definition: &Definition) -> Variable {
        let Some(text) = &definition.text else {
            return Variable::Failed;
        };
        let inherited = RefCell::new(None);
        let user = |used: &str| {
            // A default of `{{user `itself`}}` is a way to say that a var file may set it.
            let variable = match definition.is_default && used == name {
                true => None,
                false => self.check_chain(used).map(|()| self.resolve(used))?,
            };
            match variable.unwrap_or(Variable::Dropped) {
                Variable::Set(text) => Ok(text),
                Variable::Dropped if !definition.is_default => Ok(String::new()),
                state => {
                    inherited.replace(Some(state));
                    let others = self
                        .definitions
                        .keys()
                        .map(String::as_str)
                        .take(MOST_CANDIDATES);
                    let hint = suggestion(used, others.filter(|other| *other != used));
                    let message = format!("{used:?} is not set, so this one is empty{hint}");
                    Err(Fault::new(DiagnosticCode::MissingValue, message))
                }
            }
        };
        let scope = Scope {
            reads_env: true,
            user: Some(&user),
            ..self.scope
        };
        let was_exhausted = scope.host.spend(0).is_err();
        let filled = scope.fill(text);
        let is_sensitive = self.sensitive.contains_key(name);
        let filled = match is_sensitive {
            true => scope.host.hide(filled.as_ref().unwrap_or(text)).and(filled),
            false => filled,
        };
        let mut fault = match filled {
            Ok(text) => return Variable::Set(text),
            Err(_) if was_exhausted => return Variable::Failed,
            Err(fault) => fault,
        };
        // The message would quote a part of the value, which no mask would recognise.
        if is_sensitive && fault.code == DiagnosticCode::Syntax {
            fault.message = "it holds a {{ that begins no valid action".to_owned();
        }
        let (variable, severity) = match inherited.take() {
            Some(Variable::Dropped) => (Variable::Dropped, Severity::Warning),
            Some(state) => return state,
            None => (Variable::Failed, Severity::Error),
        };
        let problem = definition.problem(name, severity, &fault);
        if fault.code == DiagnosticCode::Unsupported {
            return Variable::Unsupported(problem);
        }
        self.problems.borrow_mut().push(problem);
        variable
    }

    fn check_chain(&self, next: &str) -> Result<(), Fault> {
        let chain = self.chain.borrow();
        let cycle = chain.iter().copied().skip_while(|name| *name != next);
        let cycle = cycle.collect::<Vec<_>>();
        if !cycle.is_empty() {
            let message = format!("these form a cycle: {} -> {next}", cycle.join(" -> "));
            return Err(Fault::invalid(message));
        }
        if chain.len() >= LONGEST_CHAIN {
            let message = format!("more than {LONGEST_CHAIN} variables wait for each other");
            return Err(Fault::limit(message));
        }
        Ok(())
    }
}
