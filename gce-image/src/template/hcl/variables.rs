//! Input variables: their declarations, and the values that they are given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Severity};

use super::files::read_var_file;
use super::schema::{is_first, required};
use super::scope::{Scope, without_excerpt};
use super::tree::{Body, Expr, Node, Term};
use crate::template::description::VariableInput;
use crate::template::fault::Fault;
use crate::template::place::{MOST_CANDIDATES, Place, SourceFile, suggestion};
use crate::template::syntax;
use crate::template::value::{Type, Value};

const ENV_PREFIX: &str = "PKR_VAR_";

struct Variable<'a> {
    name: &'a str,
    place: &'a Place,
    declared_type: Option<Type>,
    /// Its default's type, if it declares none.
    inferred_type: Option<Type>,
    is_sensitive: bool,
    validations: Vec<&'a Node>,
    value: Option<Value>,
}

struct Variables<'a> {
    scope: &'a Scope,
    by_name: BTreeMap<&'a str, Variable<'a>>,
}

/// Gives `scope` with `var` in it. From the weakest to the strongest, a value comes from the
/// default, the environment, an auto var file, a var file or `-var`.
pub(super) fn set(
    template: &Body,
    auto_var_files: &[PathBuf],
    inputs: &[VariableInput],
    scope: &Scope,
    problems: &mut Diagnostics,
) -> Scope {
    let mut variables = Variables::declare(template, scope, problems);
    for (key, text) in &scope.host.env {
        let name = key.strip_prefix(ENV_PREFIX);
        if let Some(variable) = name.and_then(|name| variables.by_name.get_mut(name)) {
            variable.assign_text(text, key, scope, problems);
        }
    }
    for path in auto_var_files {
        variables.assign_file(path, problems);
    }
    for input in inputs {
        if let VariableInput::File(path) = input {
            variables.assign_file(path, problems);
        }
    }
    for input in inputs {
        if let VariableInput::Text { name, value } = input {
            variables.assign_text(name, value, problems);
        }
    }
    variables.finish(problems)
}

impl<'a> Variables<'a> {
    fn declare(template: &'a Body, scope: &'a Scope, problems: &mut Diagnostics) -> Self {
        let mut declared = Vec::new();
        for node in &template.blocks {
            match node.kind.as_str() {
                "variable" => declared.push(Variable::from_block(node, scope, problems)),
                "variables" => declared.extend(node.body.attributes.iter().map(|attribute| {
                    let mut variable = Variable::new(&attribute.name, &attribute.expr.place);
                    variable.set_default(&attribute.expr, scope, problems);
                    variable
                })),
                _ => {}
            }
        }
        let mut seen = BTreeMap::new();
        declared.retain(|v| is_first(&mut seen, &format!("var.{}", v.name), v.place, problems));
        let by_name = declared.into_iter().map(|v| (v.name, v)).collect();
        Self { scope, by_name }
    }

    fn assign_file(&mut self, path: &Path, problems: &mut Diagnostics) {
        // A line that cannot be parsed, or whose name is misspelt, may hold a secret that no mask
        // knows of.
        let mut stray = Diagnostics::new();
        for attribute in read_var_file(&self.scope.host, path, &mut stray).attributes {
            match self.by_name.get_mut(attribute.name.as_str()) {
                Some(variable) => variable.assign(&attribute.expr, self.scope, problems),
                None => {
                    let (place, message) = (attribute.expr.place, self.undeclared(&attribute.name));
                    stray.push(place.warning(DiagnosticCode::UnknownField, message));
                }
            }
        }
        let has_secrets = self.by_name.values().any(|variable| variable.is_sensitive);
        report(stray, has_secrets, problems);
    }

    fn assign_text(&mut self, name: &str, text: &str, problems: &mut Diagnostics) {
        match self.by_name.get_mut(name) {
            Some(variable) => variable.assign_text(text, "the given value", self.scope, problems),
            None => {
                let (code, message) = (DiagnosticCode::UnknownField, self.undeclared(name));
                problems.push(Diagnostic::new(Severity::Error, code, "", message));
            }
        }
    }

    fn undeclared(&self, name: &str) -> String {
        let hint = suggestion(name, self.by_name.keys().take(MOST_CANDIDATES).copied());
        format!("a value is given for {name:?}, but no such variable is declared{hint}")
    }

    fn finish(self, problems: &mut Diagnostics) -> Scope {
        let values = self.by_name.values().map(|variable| {
            let value = variable.value.clone();
            (variable.name, value.unwrap_or(Value::Unknown))
        });
        let scope = self.scope.with("var", values);
        for variable in self.by_name.values() {
            variable.validate(&scope, problems);
        }
        scope
    }
}

impl<'a> Variable<'a> {
    fn new(name: &'a str, place: &'a Place) -> Self {
        Self {
            name,
            place,
            declared_type: None,
            inferred_type: None,
            is_sensitive: false,
            validations: Vec::new(),
            value: None,
        }
    }

    fn from_block(node: &'a Node, scope: &Scope, problems: &mut Diagnostics) -> Self {
        let mut variable = Self::new(node.label(0), &node.place);
        variable.validations = node.body.blocks_of("validation").collect();
        if let Some(description) = node.body.get("description") {
            scope.text(description, "description", problems);
        }
        if let Some(sensitive) = node.body.get("sensitive") {
            variable.is_sensitive = scope.flag(sensitive, "sensitive", problems) != Some(false);
        }
        if let Some(expr) = node.body.get("type") {
            let no_type = || Fault::invalid("expected a type such as list(string)");
            let written = expr.syntax().ok_or_else(no_type);
            match written.and_then(Type::from_expression) {
                Ok(declared) => variable.declared_type = Some(declared),
                Err(fault) => problems.push(variable.error(&expr.place, fault)),
            }
        }
        if let Some(default) = node.body.get("default") {
            variable.set_default(default, scope, problems);
        }
        variable
    }

    fn set_default(&mut self, default: &Expr, scope: &Scope, problems: &mut Diagnostics) {
        self.assign(default, scope, problems);
        let value = self.value.as_ref().filter(|_| self.declared_type.is_none());
        let typed = value.filter(|value| !matches!(value, Value::Null | Value::Unknown));
        self.inferred_type = typed.map(Type::of);
    }

    fn assign(&mut self, expr: &Expr, scope: &Scope, problems: &mut Diagnostics) {
        let mut found = Diagnostics::new();
        let value = match self.is_sensitive {
            true => scope.evaluate_secret(expr, &mut found),
            false => scope.evaluate(expr, &mut found),
        };
        if let Err(fault) = self.store(value, scope) {
            found.push(self.error(&expr.place, fault));
        }
        report(found, self.is_sensitive, problems);
    }

    /// The text is the value itself, unless the type is one that only an expression can give.
    fn assign_text(&mut self, text: &str, origin: &str, scope: &Scope, problems: &mut Diagnostics) {
        let wanted = self.declared_type.as_ref().or(self.inferred_type.as_ref());
        let mut found = Diagnostics::new();
        let mut value = Value::from(text);
        if !matches!(wanted, None | Some(Type::String | Type::Number | Type::Any)) {
            let file = SourceFile::new(origin, text.trim());
            value = match syntax::parse_expression(&file) {
                Ok(parsed) => {
                    let expr = Expr::new(file.at(0..0), Term::Native(parsed));
                    scope.evaluate(&expr, &mut found)
                }
                Err(problem) => {
                    found.push(problem);
                    Value::Unknown
                }
            };
        }
        let mut faults: Vec<_> = (found.iter())
            .map(|problem| match self.is_sensitive {
                true => Fault::new(problem.code(), "it is not a valid HCL value"),
                false => Fault::new(problem.code(), problem.message()),
            })
            .collect();
        faults.extend(self.store(value, scope).err());
        for Fault { code, message } in faults {
            let fault = Fault::new(code, format!("{origin}: {message}"));
            problems.push(self.error(self.place, fault));
        }
    }

    /// A value that does not fit leaves the variable unknown.
    fn store(&mut self, value: Value, scope: &Scope) -> Result<(), Fault> {
        self.value = Some(Value::Unknown);
        if self.is_sensitive {
            scope.host.hide_value(&value)?;
        }
        let value = match (&self.declared_type, &self.inferred_type) {
            (Some(declared), _) => declared.convert(&value)?,
            // The default's length or keys are no constraint that its author meant.
            (_, Some(inferred)) if value.to_text().is_none() && !is_primitive(inferred) => {
                inferred.convert(&value).unwrap_or(value)
            }
            (_, Some(inferred)) => inferred.convert(&value)?,
            (None, None) => value,
        };
        if self.is_sensitive {
            scope.host.hide_value(&value)?;
        }
        self.value = Some(value);
        Ok(())
    }

    fn validate(&self, scope: &Scope, problems: &mut Diagnostics) {
        let name = self.name;
        if self.value.is_none() {
            let message = format!(
                "var.{name} has no default, so it needs a value, a var file or {ENV_PREFIX}{name}"
            );
            problems.push(self.place.error(DiagnosticCode::MissingValue, message));
        }
        for rule in &self.validations {
            let condition = required(rule, "condition", problems);
            let message = required(rule, "error_message", problems);
            if let (Some(condition), Some(message)) = (condition, message)
                && scope.flag(condition, "condition", problems) == Some(false)
            {
                let message = scope.text(message, "error_message", problems);
                let fault = Fault::invalid(message.unwrap_or_else(|| "it is not valid".into()));
                problems.push(self.error(&condition.place, fault));
            }
        }
    }

    fn error(&self, place: &Place, fault: Fault) -> Diagnostic {
        place.error(fault.code, format!("var.{}: {}", self.name, fault.message))
    }
}

fn is_primitive(of: &Type) -> bool {
    matches!(of, Type::String | Type::Number | Type::Bool)
}

/// An excerpt shows a secret as it is written, with escapes that a mask would not match.
pub(super) fn report(found: Diagnostics, is_sensitive: bool, problems: &mut Diagnostics) {
    problems.extend(found.into_iter().map(|problem| match is_sensitive {
        true => without_excerpt(&problem, problem.message()),
        false => problem,
    }));
}
