//! Gives the literal parts of templates their final text: escapes, `~` and indentation applied.
//!
//! The parser leaves `~` to its caller, and neither unescapes nor unindents inside a directive.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::parser::parse_expr;
use hcl_edit::template::{Directive, Element, Strip, Template};
use hcl_edit::visit_mut::{VisitMut, visit_expr_mut, visit_object_mut, visit_template_mut};

use super::Refusal;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Quoted,
    Lines,
    IndentedLines,
}

/// A template as a flat series.
enum Part<'t> {
    Literal(&'t mut String, Range<usize>),
    /// `${ }` or `%{ }`.
    Sequence(Strip),
}

pub(super) struct Literals<'a> {
    source: &'a str,
    refusal: Option<Refusal>,
}

impl<'a> Literals<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        let refusal = None;
        Self { source, refusal }
    }

    pub(super) fn finish(self) -> Result<(), Refusal> {
        self.refusal.map_or(Ok(()), Err)
    }

    pub(super) fn settle_file(&mut self, template: &mut Template) {
        self.settle(template.iter_mut(), Style::Lines);
        visit_template_mut(self, template);
    }

    fn settle<'t>(&mut self, elements: impl Iterator<Item = &'t mut Element>, style: Style) {
        let mut parts = Vec::new();
        flatten(elements, &mut parts);
        let mut lines: Vec<_> = parts.iter().map(|part| self.lines(part, style)).collect();
        strip(&parts, &mut lines);
        if style == Style::IndentedLines {
            unindent(&mut lines);
        }
        for (part, lines) in parts.into_iter().zip(lines) {
            if let Part::Literal(text, _) = part {
                *text = lines.concat();
            }
        }
    }

    /// None for a sequence. A quoted literal is one line, whatever its escapes stand for.
    fn lines(&mut self, part: &Part<'_>, style: Style) -> Vec<String> {
        let Part::Literal(_, span) = part else {
            return Vec::new();
        };
        let written = self.source.get(span.clone()).unwrap_or_default();
        if style != Style::Quoted {
            let text = written.replace("$${", "${").replace("%%{", "%{");
            return text.split_inclusive('\n').map(str::to_owned).collect();
        }
        match parse_expr(&format!("\"{written}\"")) {
            Ok(text) => vec![text.as_str().unwrap_or_default().to_owned()],
            Err(error) => {
                let refusal = Refusal::of_parser(&error, span.start.saturating_sub(1));
                self.refusal.get_or_insert(refusal);
                Vec::new()
            }
        }
    }
}

impl VisitMut for Literals<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expression) {
        let written = expression.span().and_then(|span| self.source.get(span));
        match expression {
            Expression::StringTemplate(template) => self.settle(template.iter_mut(), Style::Quoted),
            Expression::HeredocTemplate(heredoc) => {
                let style = match written.is_some_and(|text| text.starts_with("<<-")) {
                    true => Style::IndentedLines,
                    false => Style::Lines,
                };
                self.settle(heredoc.template.iter_mut(), style);
            }
            _ => {}
        }
        visit_expr_mut(self, expression);
    }

    fn visit_object_mut(&mut self, object: &mut Object) {
        visit_object_mut(self, object);
        let is_computed = |key: &ObjectKey| key.as_expr().is_some_and(|key| key.as_str().is_none());
        if !object.iter().any(|(key, _)| is_computed(key)) {
            return;
        }
        // A key cannot be changed where it is.
        let entries = object.clone();
        object.clear();
        for (mut key, value) in entries {
            if let ObjectKey::Expression(key) = &mut key {
                self.visit_expr_mut(key);
            }
            object.insert(key, value);
        }
    }
}

fn flatten<'t>(elements: impl Iterator<Item = &'t mut Element>, parts: &mut Vec<Part<'t>>) {
    for element in elements {
        match element {
            Element::Literal(literal) => {
                let span = literal.span().unwrap_or_default();
                parts.push(Part::Literal(literal.value_mut(), span));
            }
            Element::Interpolation(inner) => parts.push(Part::Sequence(inner.strip)),
            Element::Directive(directive) => match directive.as_mut() {
                Directive::If(choice) => {
                    parts.push(Part::Sequence(choice.if_expr.strip));
                    flatten(choice.if_expr.template.iter_mut(), parts);
                    if let Some(otherwise) = &mut choice.else_expr {
                        parts.push(Part::Sequence(otherwise.strip));
                        flatten(otherwise.template.iter_mut(), parts);
                    }
                    parts.push(Part::Sequence(choice.endif_expr.strip));
                }
                Directive::For(repeat) => {
                    parts.push(Part::Sequence(repeat.for_expr.strip));
                    flatten(repeat.for_expr.template.iter_mut(), parts);
                    parts.push(Part::Sequence(repeat.endfor_expr.strip));
                }
            },
        }
    }
}

/// A `~` reaches only the line next to it.
fn strip(parts: &[Part<'_>], lines: &mut [Vec<String>]) {
    for (index, part) in parts.iter().enumerate() {
        let Part::Sequence(strip) = part else {
            continue;
        };
        let before = index.checked_sub(1).and_then(|index| lines.get_mut(index));
        if let Some(line) = before.and_then(|lines| lines.last_mut())
            && strip.strip_start()
        {
            line.truncate(line.trim_end().len());
        }
        if let Some(line) = lines.get_mut(index + 1).and_then(|lines| lines.first_mut())
            && strip.strip_end()
        {
            *line = line.trim_start().to_owned();
        }
    }
}

/// Blank lines stay as they are, and so does a line that a `~` has joined to the one before.
fn unindent(parts: &mut [Vec<String>]) {
    let mut indented = Vec::new();
    let mut starts_line = true;
    for lines in parts {
        if lines.is_empty() && starts_line {
            return;
        }
        for line in lines {
            let ends_line = line.ends_with('\n');
            if starts_line && !(ends_line && line.trim().is_empty()) {
                indented.push(line);
            }
            starts_line = ends_line;
        }
    }
    let indent = |line: &String| line.chars().take_while(|c| c.is_whitespace()).count();
    let least = indented.iter().map(|line| indent(line)).min().unwrap_or(0);
    for line in indented {
        *line = line.chars().skip(least).collect();
    }
}
