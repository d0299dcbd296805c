//! From the parser's events to nodes, within limits.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use gcp_types::DiagnosticCode;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Number, Value};

use super::node::{Content, Node};

const MAX_DEPTH: usize = 64;
const MAX_ALIAS_MIB: usize = 16;

pub(in crate::manifest) struct Problem {
    pub(in crate::manifest) code: DiagnosticCode,
    pub(in crate::manifest) line: u64,
    pub(in crate::manifest) path: String,
    pub(in crate::manifest) message: String,
}

#[derive(Default)]
pub(in crate::manifest) struct Parsed {
    pub(in crate::manifest) documents: Vec<Node>,
    pub(in crate::manifest) duplicates: Vec<Problem>,
    /// What ended the reading early. The documents before it are whole.
    pub(in crate::manifest) failure: Option<Problem>,
}

pub(in crate::manifest) fn parse(text: &str) -> Parsed {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        line: 1,
        path: Vec::new(),
        anchors: HashMap::new(),
        alias_bytes: 0,
        parsed: Parsed::default(),
    };
    reader.parsed.failure = reader.documents().err();
    reader.parsed
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: u64,
    /// Each part is `.key` or `[index]`.
    path: Vec<String>,
    anchors: HashMap<usize, Node>,
    alias_bytes: usize,
    parsed: Parsed,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<(), Problem> {
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(()),
                event if event.is_node() => {
                    let document = self.node(event)?;
                    // Text that trails a document makes all of it doubtful.
                    self.next()?;
                    self.parsed.documents.push(document);
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Problem> {
        match self.parser.next() {
            Some(Ok((event, span))) => {
                self.line = span.start.line() as u64;
                Ok(event)
            }
            Some(Err(error)) => Err(self.unreadable(&error)),
            None => Err(self.problem(DiagnosticCode::Syntax, "the text ends too early")),
        }
    }

    fn node(&mut self, event: Event<'a>) -> Result<Node, Problem> {
        if let Some(anchor) = event.alias_id() {
            return self.alias(anchor);
        }
        if self.path.len() > MAX_DEPTH {
            return Err(self.too_deep());
        }
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            let message = format!("the YAML tag {} is not supported", tag.original());
            return Err(self.problem(DiagnosticCode::Unsupported, message));
        }
        let line = self.line;
        let content = match (&event, event.scalar()) {
            (_, Some((text, style))) => Content::Scalar(scalar(text, style, event.tag())),
            (Event::SequenceStart { .. }, _) => self.list()?,
            (Event::MappingStart { .. }, _) => self.map()?,
            _ => return Err(self.problem(DiagnosticCode::Syntax, "expected a value")),
        };
        let node = Node::new(line, content);
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize) -> Result<Node, Problem> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            let message = "an alias refers to a value that contains it";
            return Err(self.problem(DiagnosticCode::Syntax, message));
        };
        self.alias_bytes += node.size;
        if self.alias_bytes > MAX_ALIAS_MIB << 20 {
            let message = format!("the file's aliases expand to more than {MAX_ALIAS_MIB} MiB");
            return Err(self.problem(DiagnosticCode::Limit, message));
        }
        if self.path.len() + node.depth > MAX_DEPTH {
            return Err(self.too_deep());
        }
        Ok(node)
    }

    fn child(&mut self, part: String, event: Event<'a>) -> Result<Node, Problem> {
        self.path.push(part);
        let node = self.node(event)?;
        self.path.pop();
        Ok(node)
    }

    fn list(&mut self) -> Result<Content, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Content::List(items)),
                event => items.push(self.child(format!("[{}]", items.len()), event)?),
            }
        }
    }

    fn map(&mut self) -> Result<Content, Problem> {
        let mut members = BTreeMap::new();
        let mut merged = BTreeMap::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                merged.append(&mut members);
                return Ok(Content::Map(merged.into_iter().collect()));
            }
            let line = self.line;
            let Some((key, style)) = event.scalar() else {
                return Err(self.problem(DiagnosticCode::Syntax, "a key must be plain text"));
            };
            let value = self.next()?;
            let mut value = self.child(format!(".{key}"), value)?;
            value.line = line;
            if key == "<<" && matches!(style, ScalarStyle::Plain { .. }) {
                self.merge(&value, &mut merged)?;
                continue;
            }
            match members.entry(key.to_owned()) {
                Entry::Vacant(place) => drop(place.insert(value)),
                Entry::Occupied(first) => self.duplicate(key, first.get().line, line),
            }
        }
    }

    /// Of several merged mappings, the first that has a key wins.
    fn merge(&mut self, from: &Node, into: &mut BTreeMap<String, Node>) -> Result<(), Problem> {
        for source in from.items().unwrap_or(std::slice::from_ref(from)) {
            let Content::Map(members) = &*source.content else {
                self.line = from.line;
                let message = "the merge key << takes a mapping or a list of mappings";
                return Err(self.problem(DiagnosticCode::Syntax, message));
            };
            for (key, member) in members {
                into.entry(key.clone()).or_insert_with(|| member.clone());
            }
        }
        Ok(())
    }

    fn duplicate(&mut self, key: &str, first: u64, line: u64) {
        let mut message = format!("duplicate key: {key:?} is also set on line {first}");
        if self.path.is_empty() && key == "apiVersion" {
            message.push_str("; put a line with --- between two objects");
        }
        self.path.push(format!(".{key}"));
        let problem = self.problem(DiagnosticCode::Syntax, message);
        self.path.pop();
        self.parsed.duplicates.push(Problem { line, ..problem });
    }

    fn unreadable(&mut self, error: &ScanError) -> Problem {
        self.line = error.marker().line() as u64;
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return self.too_deep();
        }
        let message = format!("not valid YAML or JSON: {}", error.info());
        self.problem(DiagnosticCode::Syntax, message)
    }

    fn too_deep(&self) -> Problem {
        let message = format!("values are nested more than {MAX_DEPTH} deep");
        self.problem(DiagnosticCode::Limit, message)
    }

    fn problem(&self, code: DiagnosticCode, message: impl Into<String>) -> Problem {
        Problem {
            code,
            line: self.line,
            path: self.path.concat().trim_start_matches('.').to_owned(),
            message: message.into(),
        }
    }
}

/// Only what JSON would spell the same way becomes a number or a boolean. So no spelling is lost:
/// the version `1.30` and the label `no` stay text, until a field's type says otherwise.
fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_text = match tag {
        Some(tag) => tag.is_yaml_core_schema_tag("str"),
        None => !matches!(style, ScalarStyle::Plain { .. }),
    };
    match text {
        _ if is_text => text.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" => true.into(),
        "false" => false.into(),
        _ => match text.parse::<Number>() {
            Ok(number) if number.to_string() == text => number.into(),
            _ => text.into(),
        },
    }
}
