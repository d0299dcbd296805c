//! Parses HCL as Packer reads it.
//!
//! `hcl-edit` makes the tree. [`prepare`] goes first, to rewrite what only Packer accepts and to
//! refuse what would take too long. [`literals`] follows, to give each template its exact text.

mod literals;
mod prepare;

use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode};
use hcl_edit::expr::Expression;
use hcl_edit::parser;
use hcl_edit::structure::Body;
use hcl_edit::template::Template;
use hcl_edit::visit_mut::VisitMut;

use super::fault::Fault;
use super::place::SourceFile;
use literals::Literals;
use prepare::Grammar;

pub(crate) fn parse_body(file: &Arc<SourceFile>) -> Result<Body, Diagnostic> {
    parse(file, Grammar::Body, parser::parse_body, |literals, body| {
        literals.visit_body_mut(body);
    })
}

/// The expression may have comments and line breaks anywhere.
pub(crate) fn parse_expression(file: &Arc<SourceFile>) -> Result<Expression, Diagnostic> {
    let unwrapped = |text: &str| {
        // The parser takes no space around an expression, and cutting it would move every span.
        let padding = text.len() - text.trim_start().len();
        match (padding, text.trim()) {
            (0, text) | (_, text @ "") => parser::parse_expr(text),
            (_, text) => parser::parse_expr(&format!("{:padding$}{text})", "(")).map(inside),
        }
    };
    parse(file, Grammar::Expression, unwrapped, |literals, tree| {
        literals.visit_expr_mut(tree);
    })
}

/// The whole file is a template, as for `templatefile`.
pub(crate) fn parse_template(file: &Arc<SourceFile>) -> Result<Template, Diagnostic> {
    let grammar = Grammar::Template;
    parse(file, grammar, parser::parse_template, |literals, tree| {
        literals.settle_file(tree);
    })
}

fn parse<T>(
    file: &Arc<SourceFile>,
    grammar: Grammar,
    parser: impl FnOnce(&str) -> Result<T, parser::Error>,
    settle: impl FnOnce(&mut Literals<'_>, &mut T),
) -> Result<T, Diagnostic> {
    let parsed = prepare::prepare(file.text(), grammar).and_then(|text| {
        let mut tree = parser(&text).map_err(|error| Refusal::of_parser(&error, 0))?;
        let mut literals = Literals::new(file.text());
        settle(&mut literals, &mut tree);
        literals.finish().map(|()| tree)
    });
    parsed.map_err(|Refusal { at, fault }| file.at(at..at).error(fault.code, fault.message))
}

fn inside(parentheses: Expression) -> Expression {
    match parentheses {
        Expression::Parenthesis(parentheses) => parentheses.into_inner(),
        other => other,
    }
}

struct Refusal {
    at: usize,
    fault: Fault,
}

impl Refusal {
    fn syntax(at: usize, message: impl Into<String>) -> Self {
        let fault = Fault::new(DiagnosticCode::Syntax, message);
        Self { at, fault }
    }

    fn limit(at: usize, message: impl Into<String>) -> Self {
        let fault = Fault::limit(message);
        Self { at, fault }
    }

    /// The parser was given the text from `start` on.
    fn of_parser(error: &parser::Error, start: usize) -> Self {
        let at = start + error.location().offset();
        match error.message() {
            message if message.contains("at most") => Self::limit(at, message),
            message if message.contains("redefined attribute") => {
                Self::syntax(at, "this setting is given twice")
            }
            message if message.starts_with("invalid expression") => {
                Self::syntax(at, "expected an expression")
            }
            message => Self::syntax(at, message),
        }
    }
}
