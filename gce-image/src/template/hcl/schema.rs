//! Which attributes and blocks each of Packer's blocks may hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use gcp_types::{DiagnosticCode, Diagnostics};
use hcl_edit::expr::Expression;

use super::tree::{Body, Expr, Node, Repeat, position};
use crate::template::place::{Place, suggestion};

pub(super) struct Schema {
    /// `None` allows any.
    pub(super) attributes: Option<&'static [&'static str]>,
    /// `None` allows any, with any labels.
    pub(super) blocks: Option<&'static [Child]>,
}

#[derive(Clone, Copy)]
pub(super) struct Child {
    kind: &'static str,
    pub(super) labels: Option<usize>,
    pub(super) schema: &'static Schema,
    may_be_dynamic: bool,
}

const fn fixed(kind: &'static str, labels: usize, schema: &'static Schema) -> Child {
    Child {
        kind,
        labels: Some(labels),
        schema,
        may_be_dynamic: false,
    }
}

const fn repeatable(kind: &'static str, labels: usize, schema: &'static Schema) -> Child {
    Child {
        may_be_dynamic: true,
        ..fixed(kind, labels, schema)
    }
}

const fn closed(attributes: &'static [&'static str], blocks: &'static [Child]) -> Schema {
    Schema {
        attributes: Some(attributes),
        blocks: Some(blocks),
    }
}

/// A plugin's block, which its decoder checks.
pub(super) const OPEN: Schema = Schema {
    attributes: None,
    blocks: None,
};

/// Names of the author's choice, each with a value.
pub(super) const ASSIGNMENTS: Schema = Schema {
    attributes: None,
    blocks: Some(&[]),
};

pub(super) const FILE: Schema = closed(
    &[],
    &[
        fixed("packer", 0, &PACKER),
        fixed("variable", 1, &VARIABLE),
        fixed("variables", 0, &ASSIGNMENTS),
        fixed("local", 1, &closed(&["expression", "sensitive"], &[])),
        fixed("locals", 0, &ASSIGNMENTS),
        fixed("data", 2, &OPEN),
        fixed("hcp_packer_registry", 0, &OPEN),
        repeatable("source", 2, &OPEN),
        repeatable("build", 0, &BUILD),
    ],
);

const PACKER: Schema = closed(
    &["required_version"],
    &[fixed("required_plugins", 0, &OPEN)],
);

const VARIABLE: Schema = closed(
    &["type", "default", "description", "sensitive"],
    &[fixed("validation", 0, &VALIDATION)],
);

const VALIDATION: Schema = closed(&["condition", "error_message"], &[]);

const BUILD: Schema = closed(
    &["name", "description", "sources"],
    &[
        repeatable("source", 1, &OPEN),
        repeatable("provisioner", 1, &OPEN),
        repeatable("error-cleanup-provisioner", 1, &OPEN),
        repeatable("post-processor", 1, &OPEN),
        repeatable("post-processors", 0, &SEQUENCE),
        repeatable("hcp_packer_registry", 0, &OPEN),
    ],
);

const SEQUENCE: Schema = closed(&[], &[repeatable("post-processor", 1, &OPEN)]);

const DYNAMIC_ATTRIBUTES: &[&str] = &["for_each", "iterator", "labels"];

impl Schema {
    pub(super) fn child(&self, kind: &str) -> Option<Child> {
        match self.blocks {
            Some(known) => known.iter().find(|child| child.kind == kind).copied(),
            None => Some(Child {
                labels: None,
                ..repeatable("", 0, &OPEN)
            }),
        }
    }

    /// Reports and drops what does not belong in `body`, and unwraps its `dynamic` blocks.
    /// `owner` names it in messages. The parsers limit how deep this recurses.
    pub(super) fn conform(&self, mut body: Body, owner: &str, problems: &mut Diagnostics) -> Body {
        let mut seen = BTreeMap::new();
        body.attributes.retain(|attribute| {
            let (name, place) = (attribute.name.as_str(), &attribute.expr.place);
            if self.attributes.is_some_and(|known| !known.contains(&name)) {
                self.report_unknown(owner, "attribute", name, place, problems);
                return false;
            }
            is_first(&mut seen, name, place, problems)
        });
        let blocks = body.blocks.into_iter();
        body.blocks = blocks
            .filter_map(|node| self.conform_block(node, owner, problems))
            .collect();
        body
    }

    fn conform_block(&self, node: Node, owner: &str, problems: &mut Diagnostics) -> Option<Node> {
        let is_dynamic = node.kind == "dynamic";
        if is_dynamic && !has_labels("dynamic", &node.labels, Some(1), &node.place, problems) {
            return None;
        }
        let kind = if is_dynamic {
            node.label(0)
        } else {
            &node.kind
        }
        .to_owned();
        let Some(child) = self.child(&kind) else {
            self.report_unknown(owner, "block", &kind, &node.place, problems);
            return None;
        };
        let mut body = Arc::into_inner(node.body)?;
        let (mut labels, mut repeat) = (node.labels, None);
        if is_dynamic {
            if !child.may_be_dynamic {
                let message = format!("a {kind} block cannot be dynamic");
                problems.push(node.place.error(DiagnosticCode::InvalidValue, message));
                return None;
            }
            let (header, content) = unwrap_dynamic(body, &kind, child, &node.place, problems)?;
            (labels, repeat, body) = (Vec::new(), Some(header), content);
        } else if !has_labels(&kind, &labels, child.labels, &node.place, problems) {
            return None;
        }
        Some(Node {
            body: Arc::new(child.schema.conform(body, &kind, problems)),
            place: node.place,
            kind,
            labels,
            repeat,
        })
    }

    fn report_unknown(
        &self,
        owner: &str,
        what: &str,
        name: &str,
        place: &Place,
        problems: &mut Diagnostics,
    ) {
        let attributes = self.attributes.unwrap_or_default();
        let blocks = self.blocks.unwrap_or_default().iter().map(|c| c.kind);
        let hint = if blocks.clone().any(|kind| kind == name) {
            "; write it as a block, without \"=\"".to_owned()
        } else if self.attributes.is_none() || attributes.contains(&name) {
            "; write it as an attribute, with \"=\"".to_owned()
        } else {
            suggestion(name, blocks.chain(attributes.iter().copied()))
        };
        let message = format!("{owner} has no {what} {name:?}{hint}");
        problems.push(place.error(DiagnosticCode::UnknownField, message));
    }
}

fn unwrap_dynamic(
    mut body: Body,
    kind: &str,
    child: Child,
    place: &Place,
    problems: &mut Diagnostics,
) -> Option<(Repeat, Body)> {
    const HEADER: Schema = closed(DYNAMIC_ATTRIBUTES, &[fixed("content", 0, &OPEN)]);
    let blocks = std::mem::take(&mut body.blocks).into_iter();
    let (mut contents, others): (Vec<_>, _) = blocks.partition(|node| node.kind == "content");
    body.blocks = others;
    let mut header = HEADER.conform(body, "dynamic", problems);
    let (Some(for_each), Some(content), None) =
        (header.take("for_each"), contents.pop(), contents.pop())
    else {
        let message = "a dynamic block needs for_each and one content block";
        problems.push(place.error(DiagnosticCode::MissingValue, message));
        return None;
    };
    let iterator = header.take("iterator");
    let iterator = match iterator.as_ref().map(Expr::syntax) {
        None => kind.to_owned(),
        Some(Some(Expression::Variable(name))) => name.as_str().to_owned(),
        Some(_) => {
            let message = "iterator: expected a name without quotes";
            problems.push(iterator?.place.error(DiagnosticCode::InvalidValue, message));
            return None;
        }
    };
    let repeat = Repeat {
        for_each,
        iterator,
        labels: header.take("labels"),
        label_count: child.labels,
    };
    Some((repeat, Arc::into_inner(content.body)?))
}

/// Reports a wrong number of labels.
pub(super) fn has_labels(
    kind: &str,
    labels: &[String],
    expected: Option<usize>,
    place: &Place,
    problems: &mut Diagnostics,
) -> bool {
    let wanted = match expected.filter(|expected| *expected != labels.len()) {
        None => return true,
        Some(0) => "no label",
        Some(1) => "one label",
        Some(_) => "two labels, its type and its name",
    };
    let message = format!("a {kind} block takes {wanted}; it has {}", labels.len());
    problems.push(place.error(DiagnosticCode::InvalidValue, message));
    false
}

/// Notes `name` in `seen`, and reports it if it is there already.
pub(super) fn is_first(
    seen: &mut BTreeMap<String, Place>,
    name: &str,
    place: &Place,
    problems: &mut Diagnostics,
) -> bool {
    if let Some(first) = seen.get(name) {
        let message = format!("{name} is already defined at {}", position(first));
        problems.push(place.error(DiagnosticCode::InvalidValue, message));
        return false;
    }
    seen.insert(name.to_owned(), place.clone());
    true
}

/// Reports the attribute if it is missing.
pub(super) fn required<'a>(
    node: &'a Node,
    name: &str,
    problems: &mut Diagnostics,
) -> Option<&'a Expr> {
    let found = node.body.get(name);
    if found.is_none() {
        let message = format!("a {} block needs {name}", node.kind);
        problems.push(node.place.error(DiagnosticCode::MissingValue, message));
    }
    found
}
