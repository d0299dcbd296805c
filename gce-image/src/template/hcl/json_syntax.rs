//! HCL's JSON syntax, in which only the schema tells a block from an attribute.
//!
//! The JSON parser limits how deep these functions recurse.

use std::ops::Range;
use std::sync::Arc;

use gcp_types::{DiagnosticCode, Diagnostics};
use hcl_edit::expr::Expression;

use super::schema::{OPEN, Schema};
use super::tree::{Attribute, Body, Expr, Node, Term};
use crate::template::json::{Kind, Node as Json};
use crate::template::place::{Place, SourceFile};
use crate::template::syntax;
use crate::template::value::Value;

const COMMENT: &str = "//";

type Property = (String, Range<usize>, Json);

/// How the properties of an object are read.
#[derive(Clone, Copy)]
enum Layout {
    Block(&'static Schema),
    /// With the schema of its content.
    Dynamic(&'static Schema),
}

pub(super) struct Reader<'a> {
    pub(super) file: &'a Arc<SourceFile>,
    pub(super) problems: &'a mut Diagnostics,
}

impl Reader<'_> {
    pub(super) fn template(&mut self, root: &Json, schema: &'static Schema) -> Body {
        self.body(root, Layout::Block(schema))
    }

    /// The strings of a var file are not templates.
    pub(super) fn var_file(&mut self, root: &Json) -> Body {
        let properties = self.properties(root).into_iter();
        let attributes = properties.map(|(name, span, value)| Attribute {
            name: name.clone(),
            expr: Expr::new(self.file.at(span.clone()), Term::Constant(value.to_value())),
        });
        Body {
            attributes: attributes.collect(),
            blocks: Vec::new(),
        }
    }

    /// Those of an object, or of each object in an array.
    fn properties<'j>(&mut self, json: &'j Json) -> Vec<&'j Property> {
        let mut found = Vec::new();
        for object in one_or_many(json) {
            match &object.kind {
                Kind::Object(properties) => {
                    found.extend(properties.iter().filter(|(name, ..)| name != COMMENT));
                }
                Kind::Null => {}
                _ => {
                    let place = self.file.at(object.span.clone());
                    let problem = place.error(DiagnosticCode::Syntax, "expected a JSON object");
                    self.problems.push(problem);
                }
            }
        }
        found
    }

    fn body(&mut self, json: &Json, layout: Layout) -> Body {
        let mut body = Body::default();
        for (name, span, value) in self.properties(json) {
            let place = self.file.at(span.clone());
            if let (Layout::Block(schema), "dynamic") = (layout, name.as_str()) {
                for (kind, _, value) in self.properties(value) {
                    let content = schema.child(kind).map_or(&OPEN, |child| child.schema);
                    let (labels, layout) = (vec![kind.clone()], Layout::Dynamic(content));
                    self.blocks(name, labels, 0, value, layout, &mut body.blocks);
                }
            } else if let Some((labels, schema)) = as_block(layout, name, value) {
                let layout = Layout::Block(schema);
                self.blocks(name, Vec::new(), labels, value, layout, &mut body.blocks);
            } else {
                let term = match &value.kind {
                    Kind::String(text) if is_syntax(layout, name) => {
                        self.embedded(text, &place, syntax::parse_expression)
                    }
                    _ => self.term(value),
                };
                let (name, expr) = (name.clone(), Expr::new(place, term));
                body.attributes.push(Attribute { name, expr });
            }
        }
        body
    }

    /// Each of the `missing` labels is one more level of objects.
    fn blocks(
        &mut self,
        kind: &str,
        labels: Vec<String>,
        missing: usize,
        json: &Json,
        layout: Layout,
        found: &mut Vec<Node>,
    ) {
        if missing > 0 {
            for (label, _, value) in self.properties(json) {
                let labels = labels.iter().chain([label]).cloned().collect();
                self.blocks(kind, labels, missing - 1, value, layout, found);
            }
            return;
        }
        for object in one_or_many(json) {
            if !matches!(object.kind, Kind::Null) {
                found.push(Node {
                    kind: kind.to_owned(),
                    labels: labels.clone(),
                    place: self.file.at(object.span.clone()),
                    body: Arc::new(self.body(object, layout)),
                    repeat: None,
                });
            }
        }
    }

    fn expr(&mut self, json: &Json) -> Expr {
        Expr::new(self.file.at(json.span.clone()), self.term(json))
    }

    fn term(&mut self, json: &Json) -> Term {
        match &json.kind {
            Kind::String(text) => self.string(text, &self.file.at(json.span.clone())),
            Kind::Array(items) => Term::List(items.iter().map(|item| self.expr(item)).collect()),
            Kind::Object(_) => {
                let mut entries = Vec::new();
                for (key, span, value) in self.properties(json) {
                    let place = self.file.at(span.clone());
                    let key = self.string(key, &place);
                    entries.push((Expr::new(place, key), self.expr(value)));
                }
                Term::Object(entries)
            }
            _ => Term::Constant(json.to_value()),
        }
    }

    fn string(&mut self, text: &str, place: &Place) -> Term {
        if !text.contains("${") && !text.contains("%{") {
            return Term::Constant(text.into());
        }
        self.embedded(text, place, |file| {
            syntax::parse_template(file).map(|template| Expression::StringTemplate(template.into()))
        })
    }

    fn embedded(
        &mut self,
        text: &str,
        place: &Place,
        parse: impl FnOnce(&Arc<SourceFile>) -> Result<Expression, gcp_types::Diagnostic>,
    ) -> Term {
        let file = SourceFile::new(self.file.path(), text);
        match parse(&file) {
            Ok(expression) => Term::Embedded(expression, file),
            Err(problem) => {
                let problem = place.error(problem.code(), problem.message());
                self.problems.push(problem);
                Term::Constant(Value::Unknown)
            }
        }
    }
}

fn one_or_many(json: &Json) -> &[Json] {
    match &json.kind {
        Kind::Array(items) => items,
        _ => std::slice::from_ref(json),
    }
}

/// The number of labels and the schema, if this property is a block. A plugin's decoder takes a
/// map for a nested block, so there it need be one only if it has a `dynamic` to expand.
fn as_block(layout: Layout, name: &str, value: &Json) -> Option<(usize, &'static Schema)> {
    match layout {
        Layout::Dynamic(content) => (name == "content").then_some((0, content)),
        Layout::Block(schema) if schema.blocks.is_none() => {
            holds_dynamic(value).then_some((0, &OPEN))
        }
        Layout::Block(schema) => {
            let child = schema.child(name)?;
            Some((child.labels?, child.schema))
        }
    }
}

fn holds_dynamic(json: &Json) -> bool {
    match &json.kind {
        Kind::Array(items) => items.iter().any(holds_dynamic),
        Kind::Object(properties) => properties.iter().any(|(name, _, value)| {
            let is_nested = matches!(value.kind, Kind::Object(_) | Kind::Array(_));
            is_nested && (name == "dynamic" || holds_dynamic(value))
        }),
        _ => false,
    }
}

/// Whether a string here holds a bare expression, and not a template.
fn is_syntax(layout: Layout, name: &str) -> bool {
    match layout {
        Layout::Dynamic(_) => name == "iterator",
        Layout::Block(schema) => name == "type" && schema.attributes.is_some(),
    }
}
