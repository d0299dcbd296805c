//! The blocks and attributes of a file, whichever of HCL's two syntaxes it is written in.

use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{self, Structure};

use crate::template::eval;
use crate::template::place::{Place, SourceFile};
use crate::template::value::Value;

/// A free variable with its leading attribute names, such as `["local", "a"]`.
pub(super) type Reference = Vec<String>;

#[derive(Default)]
pub(super) struct Body {
    pub(super) attributes: Vec<Attribute>,
    pub(super) blocks: Vec<Node>,
}

pub(super) struct Attribute {
    pub(super) name: String,
    pub(super) expr: Expr,
}

/// A block.
pub(super) struct Node {
    pub(super) kind: String,
    pub(super) labels: Vec<String>,
    pub(super) place: Place,
    pub(super) body: Arc<Body>,
    /// Set for a `dynamic` block, whose `content` is then the body.
    pub(super) repeat: Option<Repeat>,
}

pub(super) struct Repeat {
    pub(super) for_each: Expr,
    pub(super) iterator: String,
    pub(super) labels: Option<Expr>,
    pub(super) label_count: Option<usize>,
}

pub(super) struct Expr {
    pub(super) place: Place,
    pub(super) term: Term,
    pub(super) references: Vec<Reference>,
}

pub(super) enum Term {
    Native(Expression),
    Constant(Value),
    /// Written inside a JSON string, whose text is the file that its spans refer to.
    Embedded(Expression, Arc<SourceFile>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
}

impl Expr {
    pub(super) fn new(place: Place, term: Term) -> Self {
        let references = match &term {
            Term::Native(expression) | Term::Embedded(expression, _) => {
                eval::references(expression)
            }
            Term::Constant(_) => Vec::new(),
            Term::List(items) => references_of(items),
            Term::Object(entries) => references_of(entries.iter().flat_map(|(k, v)| [k, v])),
        };
        Self {
            place,
            term,
            references,
        }
    }

    /// For a type or an iterator's name, which are read and not evaluated.
    pub(super) fn syntax(&self) -> Option<&Expression> {
        match &self.term {
            Term::Native(expression) | Term::Embedded(expression, _) => Some(expression),
            _ => None,
        }
    }
}

fn references_of<'a>(parts: impl IntoIterator<Item = &'a Expr>) -> Vec<Reference> {
    let parts = parts.into_iter();
    parts.flat_map(|part| part.references.clone()).collect()
}

impl Body {
    pub(super) fn from_native(native: structure::Body, file: &Arc<SourceFile>) -> Self {
        let mut body = Self::default();
        for structure in native {
            match structure {
                Structure::Attribute(attribute) => {
                    let place = file.at(attribute.key.span().unwrap_or_default());
                    body.attributes.push(Attribute {
                        name: attribute.key.as_str().to_owned(),
                        expr: Expr::new(place, Term::Native(attribute.value)),
                    });
                }
                Structure::Block(block) => body.blocks.push(Node {
                    kind: block.ident.as_str().to_owned(),
                    labels: block.labels.iter().map(|l| l.as_str().to_owned()).collect(),
                    place: file.at(block.ident.span().unwrap_or_default()),
                    body: Arc::new(Self::from_native(block.body, file)),
                    repeat: None,
                }),
            }
        }
        body
    }

    pub(super) fn get(&self, name: &str) -> Option<&Expr> {
        let found = self.attributes.iter().find(|each| each.name == name);
        found.map(|attribute| &attribute.expr)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Expr> {
        let at = self.attributes.iter().position(|each| each.name == name)?;
        Some(self.attributes.remove(at).expr)
    }

    pub(super) fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Node> {
        self.blocks.iter().filter(move |node| node.kind == kind)
    }

    /// Those of nested blocks too.
    pub(super) fn references(&self) -> Vec<&Reference> {
        let mut found: Vec<_> = (self.attributes.iter())
            .flat_map(|attribute| &attribute.expr.references)
            .collect();
        for node in &self.blocks {
            if let Some(repeat) = &node.repeat {
                found.extend(&repeat.for_each.references);
                found.extend(repeat.labels.iter().flat_map(|labels| &labels.references));
            }
            found.extend(node.body.references());
        }
        found
    }
}

impl Node {
    pub(super) fn label(&self, index: usize) -> &str {
        self.labels.get(index).map_or("", String::as_str)
    }
}

/// `FILE:LINE`, for a message that names a second place.
pub(super) fn position(place: &Place) -> String {
    format!("{}:{}", place.file.path().display(), place.line())
}
