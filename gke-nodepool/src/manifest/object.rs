//! The Kubernetes objects in a file, each with its place.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Severity};
use serde_json::Value;

use super::placeholders;
use super::source::File;
use super::yaml::{self, Node, Problem};
use crate::json;

pub(super) struct Object {
    pub(super) value: Value,
    node: Node,
    pub(super) origin: Rc<Origin>,
}

pub(super) struct Origin {
    pub(super) file: PathBuf,
    pub(super) is_from_folder: bool,
    /// The kpt setter in each line's comment.
    setters: BTreeMap<u64, String>,
}

impl Object {
    pub(super) fn kind(&self) -> &str {
        json::text(&self.value["kind"])
    }

    pub(super) fn name(&self) -> &str {
        json::text(&self.value["metadata"]["name"])
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        self.text_at("metadata.namespace")
    }

    /// The text at `path`, unless it is empty.
    pub(super) fn text_at(&self, path: &str) -> Option<&str> {
        let text = json::at(&self.value, path).as_str();
        text.filter(|text| !text.is_empty())
    }

    pub(super) fn line_of(&self, path: &str) -> u64 {
        self.node.line_of(path)
    }

    pub(super) fn setter_of(&self, path: &str) -> Option<&str> {
        let setter = self.origin.setters.get(&self.line_of(path));
        setter.map(String::as_str)
    }

    /// Gives each problem its file and line, and puts them in the file's order.
    pub(super) fn place(&self, problems: Diagnostics) -> Vec<Diagnostic> {
        let place = |problem: Diagnostic| {
            let line = self.line_of(problem.path());
            problem.in_file(&self.origin.file, Some(line))
        };
        let mut placed: Vec<Diagnostic> = problems.into_iter().map(place).collect();
        placed.sort_by_key(Diagnostic::line);
        placed
    }
}

pub(super) fn read(file: File, problems: &mut Diagnostics) -> Vec<Object> {
    let parsed = yaml::parse(&file.text);
    let failure = parsed
        .failure
        .map(|failure| placeholders::explain_failure(&file.text, failure))
        .map(|failure| explain_paste(&file.text, failure));
    for problem in parsed.duplicates.into_iter().chain(failure) {
        let found = Diagnostic::new(Severity::Error, problem.code, problem.path, problem.message);
        problems.push(found.in_file(&file.name, Some(problem.line)));
    }

    let setters = (1..).zip(file.text.lines());
    let origin = Rc::new(Origin {
        setters: setters
            .filter_map(|(number, line)| Some((number, placeholders::setter_in(line)?)))
            .collect(),
        file: file.name,
        is_from_folder: file.is_from_folder,
    });
    let mut objects = Vec::new();
    for document in &parsed.documents {
        unpack(document, &origin, &mut objects);
    }
    objects
}

/// Names what came along when the text was copied from a page, which the parser's message does not.
fn explain_paste(text: &str, failure: Problem) -> Problem {
    let cause = |line: &str| match line.trim_start_matches([' ', '\t']) {
        line if line.starts_with("```") => Some("a Markdown fence; remove this line"),
        line if line.starts_with("//") => Some("a comment starts with #, not with //"),
        line if line.starts_with('\u{a0}') || line.contains(":\u{a0}") => {
            Some("a no-break space (U+00A0) stands where a plain space belongs")
        }
        _ => None,
    };
    // The parser may notice a few lines later.
    let mut nearby = (1..=failure.line)
        .zip(text.lines())
        .filter(|(number, _)| number + 2 >= failure.line);
    match nearby.find_map(|(number, line)| Some((number, cause(line)?))) {
        Some((line, cause)) if failure.code == DiagnosticCode::Syntax => Problem {
            line,
            message: format!("not valid YAML or JSON: {cause}"),
            ..failure
        },
        _ => failure,
    }
}

/// Takes the objects out of a `List`, a kpt `ResourceList` or a bare array.
fn unpack(node: &Node, origin: &Rc<Origin>, objects: &mut Vec<Object>) {
    let mut value = node.to_value();
    let items = if json::text(&value["kind"]).ends_with("List") {
        node.items_of("items")
    } else {
        let has_objects = json::items(&value).iter().any(|v| v["kind"].is_string());
        node.items().filter(|_| has_objects)
    };
    if let Some(items) = items {
        return items.iter().for_each(|item| unpack(item, origin, objects));
    }
    // A name that is all digits was parsed as a number.
    for path in ["/metadata/name", "/metadata/namespace"] {
        if let Some(name) = value.pointer_mut(path).filter(|name| name.is_number()) {
            *name = name.to_string().into();
        }
    }
    if !value.is_null() {
        objects.push(Object {
            value,
            node: node.clone(),
            origin: Rc::clone(origin),
        });
    }
}

/// Calls `visit` with `value` and everything in it, each with its path.
pub(super) fn walk(value: &Value, path: &str, visit: &mut impl FnMut(&str, &Value)) {
    visit(path, value);
    for (key, member) in json::entries(value) {
        let dot = if path.is_empty() { "" } else { "." };
        walk(member, &format!("{path}{dot}{key}"), visit);
    }
    for (index, item) in json::items(value).iter().enumerate() {
        walk(item, &format!("{path}[{index}]"), visit);
    }
}
