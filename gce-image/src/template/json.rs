//! JSON that remembers where each value stands.

use std::ops::Range;
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode};

use super::place::SourceFile;
use super::value::Value;

/// The most arrays and objects that may lie within each other.
const DEEPEST: usize = 100;

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) span: Range<usize>,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Null,
    Bool(bool),
    /// As written.
    Number(String),
    String(String),
    Array(Vec<Node>),
    /// Each key with its span and its value, in the file's order and with its repeats.
    Object(Vec<(String, Range<usize>, Node)>),
}

impl Node {
    /// Of a repeated key, the last value counts.
    pub(crate) fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Bool(flag) => Value::Bool(*flag),
            Kind::Number(digits) => number(digits).unwrap_or(Value::Null),
            Kind::String(text) => text.as_str().into(),
            Kind::Array(items) => Value::list(items.iter().map(Self::to_value)),
            Kind::Object(fields) => {
                Value::map(fields.iter().map(|(key, _, node)| (key, node.to_value())))
            }
        }
    }

    /// A noun for messages, such as `a list`.
    pub(crate) fn noun(&self) -> &'static str {
        match self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a bool",
            Kind::Number(_) => "a number",
            Kind::String(_) => "a string",
            Kind::Array(_) => "a list",
            Kind::Object(_) => "an object",
        }
    }
}

// The values may be sensitive.
impl std::fmt::Debug for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {:?}", self.noun(), self.span)
    }
}

fn number(digits: &str) -> Option<Value> {
    Value::from(digits).to_number().map(Value::from)
}

pub(crate) fn parse(file: &Arc<SourceFile>) -> Result<Node, Diagnostic> {
    let mut parser = Parser { file, at: 0 };
    let node = parser.value(0)?;
    match parser.peek() {
        None => Ok(node),
        Some(_) => Err(parser.expected("the end of the file")),
    }
}

struct Parser<'a> {
    file: &'a Arc<SourceFile>,
    at: usize,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let first = self.peek();
        let start = self.at;
        let kind = match first {
            Some('[' | '{') if depth == DEEPEST => {
                let message = format!("the JSON is nested more than {DEEPEST} deep");
                return Err(self.error(start, DiagnosticCode::Limit, message));
            }
            Some('[') => Kind::Array(self.items(']', |parser| parser.value(depth + 1))?),
            Some('{') => Kind::Object(self.items('}', |parser| parser.field(depth + 1))?),
            Some('"') => Kind::String(self.string()?),
            _ => self.word()?,
        };
        let span = start..self.at;
        Ok(Node { span, kind })
    }

    fn items<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() {
                let comma = self.at;
                if !self.take(',') {
                    return Err(self.expected(&format!("',' or {close:?}")));
                }
                if self.peek() == Some(close) {
                    let message = format!("JSON allows no trailing comma before {close:?}");
                    return Err(self.error(comma, DiagnosticCode::Syntax, message));
                }
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn field(&mut self, depth: usize) -> Result<(String, Range<usize>, Node), Diagnostic> {
        if self.peek() != Some('"') {
            return Err(self.expected("a key in double quotes"));
        }
        let start = self.at;
        let key = self.string()?;
        let span = start..self.at;
        if !self.take(':') {
            return Err(self.expected("':'"));
        }
        Ok((key, span, self.value(depth)?))
    }

    fn string(&mut self) -> Result<String, Diagnostic> {
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter::<String>();
        let error = match strings.next() {
            Some(Ok(text)) => {
                self.at += strings.byte_offset();
                return Ok(text);
            }
            Some(Err(error)) => error,
            None => return Err(self.expected("a string")),
        };
        let cause = error.to_string();
        let message = if error.is_eof() || error.line() > 1 {
            "the string does not end on its line; write a line break as \\n"
        } else if cause.starts_with("control character") {
            "the string holds a control character; write a tab as \\t"
        } else {
            "the string holds an invalid escape; write a backslash as \\\\"
        };
        Err(self.error(self.at, DiagnosticCode::Syntax, message))
    }

    fn word(&mut self) -> Result<Kind, Diagnostic> {
        let ends = |c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c);
        let word = self.rest().split(ends).next().unwrap_or_default();
        let kind = match word {
            "null" => Kind::Null,
            "true" => Kind::Bool(true),
            "false" => Kind::Bool(false),
            _ if serde_json::from_str::<serde::de::IgnoredAny>(word).is_err() => {
                return Err(self.expected("a value"));
            }
            _ if number(word).is_none() => {
                let message = "the number has more than 1000 digits";
                return Err(self.error(self.at, DiagnosticCode::Limit, message));
            }
            _ => Kind::Number(word.to_owned()),
        };
        self.at += word.len();
        Ok(kind)
    }

    fn rest(&self) -> &'a str {
        self.file.text().get(self.at..).unwrap_or_default()
    }

    /// Skips white space.
    fn peek(&mut self) -> Option<char> {
        let rest = self.rest().trim_start_matches([' ', '\t', '\n', '\r']);
        self.at = self.file.text().len() - rest.len();
        rest.chars().next()
    }

    fn take(&mut self, mark: char) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let rest = self.rest();
        let message = match rest.chars().next() {
            _ if ["//", "/*", "#"].iter().any(|mark| rest.starts_with(mark)) => {
                "JSON allows no comments".to_owned()
            }
            Some(found) => format!("expected {what}, found {found:?}"),
            None => format!("expected {what}, found the end of the file"),
        };
        let at = self.at.min(self.file.text().trim_end().len());
        self.error(at, DiagnosticCode::Syntax, message)
    }

    fn error(&self, at: usize, code: DiagnosticCode, message: impl Into<String>) -> Diagnostic {
        self.file.at(at..at).error(code, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_serde_reads_them() {
        let text = r#" {"a": [1, -2.5e3, true, null, {}], "é\n": "\ud83d\ude00", "a": []} "#;
        let node = parse(&SourceFile::new("a.json", text)).unwrap();
        let json: serde_json::Value = serde_json::from_str(text).unwrap();
        assert_eq!(node.to_value(), Value::from(&json));
        let Kind::Object(fields) = node.kind else {
            unreachable!()
        };
        assert_eq!(fields.len(), 3);
        assert_eq!(&text[fields[1].1.clone()], r#""é\n""#);
        assert_eq!(&text[fields[2].2.span.clone()], "[]");
    }

    #[test]
    fn a_mistake_is_named_at_its_line() {
        for (text, line, message) in [
            ("[\n1,\n]", 2, "no trailing comma before ']'"),
            ("{\"a\": 1,\n}", 1, "no trailing comma before '}'"),
            ("{\n// why\n}", 2, "no comments"),
            ("[1\n2]", 2, "expected ',' or ']', found '2'"),
            ("{'a': 1}", 1, "a key in double quotes"),
            ("[\"a\nb\"]", 1, "does not end on its line"),
            ("[\"a\tb\"]", 1, "control character"),
            (r#"["c:\windows"]"#, 1, "invalid escape"),
            ("[01]", 1, "expected a value"),
            ("[1e99999]", 1, "1000 digits"),
            ("[1\n\n", 1, "found the end of the file"),
            ("{}\n{}", 2, "expected the end of the file"),
            ("", 1, "expected a value"),
            (&"[".repeat(100_000), 1, "nested more than 100"),
        ] {
            let problem = parse(&SourceFile::new("a.json", text)).unwrap_err();
            assert!(problem.message().contains(message), "{problem}");
            assert_eq!(problem.line(), Some(line), "{problem}");
        }
    }
}
