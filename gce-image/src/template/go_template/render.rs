//! Carries out a string's actions, and leaves those that depend on what is not yet known.

use gcp_types::DiagnosticCode;

use super::Scope;
use super::datum::Datum;
use super::functions::{self, Call, Function};
use super::late::check_fact;
use super::syntax::{self, Action, Expression, Tag, mistake};
use crate::template::description::BUILD_FACTS;
use crate::template::fault::Fault;

pub(super) struct Rendered {
    pub(super) text: String,
    /// Whether an action was left for want of the build's facts.
    pub(super) awaits_facts: bool,
}

enum Outcome {
    Known(Datum),
    /// An operand that gives the value once its fields are known.
    Later(String),
}

/// The state of an `if` that has not ended.
#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    /// No condition has held so far.
    Sought,
    /// An earlier branch was taken, or the whole `if` lies in a branch that was not.
    Passed,
    /// Its tags stay in the text.
    Left,
}

pub(super) fn render(text: &str, scope: &Scope<'_>) -> Result<Rendered, Fault> {
    let mut renderer = Renderer {
        scope,
        written: String::new(),
        branches: Vec::new(),
        awaits_facts: false,
    };
    let mut rest = text;
    while let Some(start) = rest.find("{{") {
        let (before, tail) = rest.split_at(start);
        rest = match syntax::action(tail, scope.host) {
            Ok(action) => renderer.act(before, &action, &tail[action.source.len()..])?,
            Err(fault) if scope.is_strict || fault.code == DiagnosticCode::Limit => {
                return Err(fault);
            }
            Err(_) => renderer.pass_over(before, tail),
        };
    }
    renderer.write(rest);
    if scope.is_strict && !renderer.branches.is_empty() {
        return Err(mistake("an {{if}} lacks its {{end}}"));
    }
    // Text must not go missing because of an `if` that was never Go's.
    let mut open = renderer.branches.iter();
    let text = match open.all(|branch| *branch == Branch::Left) {
        true => renderer.written,
        false => text.to_owned(),
    };
    let awaits_facts = renderer.awaits_facts;
    Ok(Rendered { text, awaits_facts })
}

struct Renderer<'a> {
    scope: &'a Scope<'a>,
    written: String,
    branches: Vec<Branch>,
    awaits_facts: bool,
}

impl Renderer<'_> {
    fn is_active(&self) -> bool {
        !matches!(self.branches.last(), Some(Branch::Sought | Branch::Passed))
    }

    fn write(&mut self, text: &str) {
        if self.is_active() {
            self.written += text;
        }
    }

    /// Copies the braces with which `tail` starts, since they begin no action of Packer's.
    fn pass_over<'t>(&mut self, before: &str, tail: &'t str) -> &'t str {
        self.write(before);
        self.write("{");
        if syntax::opens_block(tail) {
            self.branches.push(match self.is_active() {
                true => Branch::Left,
                false => Branch::Passed,
            });
        }
        &tail[1..]
    }

    /// Writes the text before the action and its result, and gives the text that remains.
    fn act<'t>(
        &mut self,
        before: &str,
        action: &Action<'_>,
        after: &'t str,
    ) -> Result<&'t str, Fault> {
        let before = if self.is_active() { before } else { "" };
        let output = self.output(action)?;
        // Another program's action keeps its surroundings.
        let trims = self.scope.is_strict || output != action.source;
        self.written += match trims && action.trims_before {
            true => syntax::trim_end(before),
            false => before,
        };
        self.written += &output;
        Ok(match trims && action.trims_after {
            true => syntax::trim_start(after),
            false => after,
        })
    }

    fn output(&mut self, action: &Action<'_>) -> Result<String, Fault> {
        let (branch, output) = match (&action.tag, self.branches.last().copied()) {
            (Tag::Print(expression), _) if self.is_active() => {
                let is_plain = matches!(expression, Expression::Field(_))
                    && !(action.trims_before || action.trims_after);
                return Ok(match self.evaluate(expression)? {
                    Outcome::Known(datum) => datum.to_string(),
                    Outcome::Later(_) if is_plain => action.source.to_owned(),
                    Outcome::Later(operand) => self.leave(action, &operand),
                });
            }
            (Tag::Print(_) | Tag::Comment, _) => return Ok(String::new()),
            (Tag::If(condition), _) => {
                let (branch, output) = match self.is_active() {
                    true => self.decide(action, condition)?,
                    false => (Branch::Passed, String::new()),
                };
                self.branches.push(branch);
                return Ok(output);
            }
            (_, None) if self.scope.is_strict => {
                return Err(mistake(format!("{} follows no {{{{if}}}}", action.source)));
            }
            (_, None) => return Ok(action.source.to_owned()),
            (_, Some(Branch::Left)) => (Branch::Left, action.source.to_owned()),
            (Tag::ElseIf(condition), Some(Branch::Sought)) => self.decide(action, condition)?,
            (Tag::Else, Some(Branch::Sought)) => (Branch::Taken, String::new()),
            _ => (Branch::Passed, String::new()),
        };
        self.branches.pop();
        if !matches!(action.tag, Tag::End) {
            self.branches.push(branch);
        }
        Ok(output)
    }

    fn decide(
        &mut self,
        action: &Action<'_>,
        condition: &Expression,
    ) -> Result<(Branch, String), Fault> {
        Ok(match self.evaluate(condition)? {
            Outcome::Known(datum) if datum.is_true() => (Branch::Taken, String::new()),
            Outcome::Known(_) => (Branch::Sought, String::new()),
            Outcome::Later(operand) => (Branch::Left, self.leave(action, &format!("if {operand}"))),
        })
    }

    /// The action as it stays in the text. `remainder` is its content without what is known.
    fn leave(&self, action: &Action<'_>, remainder: &str) -> String {
        match self.scope.is_strict || matches!(action.tag, Tag::ElseIf(_)) {
            true => format!("{{{{{remainder}}}}}"),
            false => action.source.to_owned(),
        }
    }

    fn evaluate(&mut self, expression: &Expression) -> Result<Outcome, Fault> {
        let (function, operands) = match expression {
            Expression::Constant(datum) => return Ok(Outcome::Known(datum.clone())),
            Expression::Field(name) if BUILD_FACTS.contains(&name.as_str()) => {
                return match self.call(functions::named("build")?, &[name.as_str().into()])? {
                    Outcome::Later(_) => Ok(Outcome::Later(format!(".{name}"))),
                    known => Ok(known),
                };
            }
            Expression::Field(name) => return Ok(Outcome::Later(format!(".{name}"))),
            Expression::Call(function, operands) => (*function, operands),
        };
        let (mut known, mut later) = (Vec::new(), Vec::new());
        for operand in operands {
            match self.evaluate(operand)? {
                Outcome::Known(datum) if later.is_empty() => {
                    let decides = matches!(
                        (function.name, datum.is_true()),
                        ("and", false) | ("or", true)
                    );
                    known.push(datum);
                    if decides {
                        break;
                    }
                }
                Outcome::Known(datum) => later.push(datum.literal()),
                Outcome::Later(operand) => later.push(operand),
            }
        }
        if later.is_empty() {
            return self.call(function, &known);
        }
        let operands: Vec<_> = known.iter().map(Datum::literal).chain(later).collect();
        let operand = format!("({} {})", function.name, operands.join(" "));
        self.scope.host.spend(operand.len() as u64)?;
        Ok(Outcome::Later(operand))
    }

    fn call(&mut self, function: &Function, arguments: &[Datum]) -> Result<Outcome, Fault> {
        let scope = self.scope;
        if let ("build", [name], None) = (function.name, arguments, scope.facts) {
            check_fact(&name.to_string())?;
            self.awaits_facts = true;
            return Ok(Outcome::Later(format!("(build {})", name.literal())));
        }
        let datum = (function.run)(&Call { scope, arguments }).map_err(|fault| {
            Fault::new(fault.code, format!("{}: {}", function.name, fault.message))
        })?;
        if let Datum::Text(text) = &datum {
            scope.host.spend(text.len() as u64)?;
        }
        Ok(Outcome::Known(datum))
    }
}
