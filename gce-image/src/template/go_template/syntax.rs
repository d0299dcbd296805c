//! Splits a string into text and actions, and parses each action by itself.

use gcp_types::DiagnosticCode;

use super::datum::Datum;
use super::functions::{self, Function};
use crate::template::fault::Fault;
use crate::template::host::{Host, ITEM};

/// The most parentheses and pipes that may lie within each other in one action.
const DEEPEST: usize = 100;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// What stands between `{{` and `}}`.
pub(super) struct Action<'a> {
    /// With its braces.
    pub(super) source: &'a str,
    pub(super) trims_before: bool,
    pub(super) trims_after: bool,
    pub(super) tag: Tag,
}

pub(super) enum Tag {
    Comment,
    Print(Expression),
    If(Expression),
    ElseIf(Expression),
    Else,
    End,
}

pub(super) enum Expression {
    Constant(Datum),
    /// `Path` of `.Path`.
    Field(String),
    /// A value that is piped in is the last argument.
    Call(&'static Function, Vec<Expression>),
}

pub(super) fn trim_start(text: &str) -> &str {
    text.trim_start_matches(SPACE)
}

pub(super) fn trim_end(text: &str) -> &str {
    text.trim_end_matches(SPACE)
}

/// Whether the action at the start of `text`, valid or not, is one that an `{{end}}` closes.
pub(super) fn opens_block(text: &str) -> bool {
    let mut parser = Parser::inside(text).0;
    matches!(parser.word(), "if" | "range" | "with" | "define" | "block")
}

/// Parses the action with which `text` starts.
pub(super) fn action<'a>(text: &'a str, host: &Host) -> Result<Action<'a>, Fault> {
    let (mut parser, trims_before) = Parser::inside(text);
    let tag = parser.tag();
    // What does not parse is read again from its next brace, so reading counts against the budget.
    host.spend(ITEM + (text.len() - parser.rest.len()) as u64)?;
    let tag = tag?;
    let trims_after = parser.take("-}}");
    if !trims_after && !parser.take("}}") {
        return Err(parser.unexpected());
    }
    Ok(Action {
        source: &text[..text.len() - parser.rest.len()],
        trims_before,
        trims_after,
        tag,
    })
}

pub(super) fn mistake(message: impl Into<String>) -> Fault {
    Fault::new(DiagnosticCode::Syntax, message)
}

fn unsupported(what: &str) -> Fault {
    let message = format!("{what} of Go's template language is not supported");
    Fault::new(DiagnosticCode::Unsupported, message)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Steps over the opening braces, and tells whether they trim.
    fn inside(text: &'a str) -> (Self, bool) {
        let inner = text.strip_prefix("{{").unwrap_or(text);
        let trimmed = inner.strip_prefix('-');
        let trimmed = trimmed.filter(|rest| rest.starts_with(SPACE));
        let rest = trimmed.unwrap_or(inner);
        (Self { rest }, trimmed.is_some())
    }

    fn tag(&mut self) -> Result<Tag, Fault> {
        if self.take("/*") {
            self.until("*/", "a comment")?;
            return Ok(Tag::Comment);
        }
        let start = self.rest;
        Ok(match self.word() {
            "if" => Tag::If(self.pipeline(0)?),
            "else" if self.take("if") => Tag::ElseIf(self.pipeline(0)?),
            "else" => Tag::Else,
            "end" => Tag::End,
            word @ ("range" | "with" | "define" | "block" | "template") => {
                return Err(unsupported(&format!("the action {word:?}")));
            }
            _ => {
                self.rest = start;
                Tag::Print(self.pipeline(0)?)
            }
        })
    }

    fn pipeline(&mut self, mut depth: usize) -> Result<Expression, Fault> {
        let mut expression = self.command(None, depth)?;
        while self.take("|") {
            depth += 1;
            expression = self.command(Some(expression), depth)?;
        }
        Ok(expression)
    }

    fn command(&mut self, piped: Option<Expression>, depth: usize) -> Result<Expression, Fault> {
        if depth > DEEPEST {
            let message = format!("an action is nested more than {DEEPEST} deep");
            return Err(Fault::limit(message));
        }
        let start = self.rest;
        let name = self.word();
        if !is_function_name(name) {
            self.rest = start;
            return match piped {
                None => self.operand(depth),
                Some(_) => Err(mistake("a function must follow |")),
            };
        }
        let function = functions::named(name)?;
        let mut arguments = Vec::new();
        while !self.ends_command() {
            arguments.push(self.operand(depth)?);
        }
        arguments.extend(piped);
        call(function, arguments)
    }

    fn ends_command(&self) -> bool {
        let rest = trim_start(self.rest);
        let mut ends = ["|", ")", "}}", "-}}"].into_iter();
        ends.any(|end| rest.starts_with(end))
    }

    fn operand(&mut self, depth: usize) -> Result<Expression, Fault> {
        if self.take("(") {
            let inner = self.pipeline(depth + 1)?;
            return match self.take(")") {
                true => Ok(inner),
                false => Err(self.unexpected()),
            };
        }
        if self.take("`") {
            let text = self.until("`", "a string")?;
            return Ok(Expression::Constant(text.into()));
        }
        if self.take("\"") {
            return Ok(Expression::Constant(Datum::Text(self.quoted()?)));
        }
        if self.take("$") {
            return Err(unsupported("a $variable"));
        }
        let constant = match self.word() {
            "" => return Err(self.unexpected()),
            "true" => Datum::Bool(true),
            "false" => Datum::Bool(false),
            name if is_function_name(name) => return call(functions::named(name)?, Vec::new()),
            word => match (number(word), word.strip_prefix('.')) {
                (Some(number), _) => number,
                (None, Some(field)) => return Ok(Expression::Field(field.to_owned())),
                (None, None) => return Err(mistake(format!("{word} is not a number"))),
            },
        };
        Ok(Expression::Constant(constant))
    }

    fn until(&mut self, close: &str, what: &str) -> Result<&'a str, Fault> {
        let parts = std::mem::take(&mut self.rest).split_once(close);
        let (text, rest) =
            parts.ok_or_else(|| mistake(format!("{what} lacks its closing {close}")))?;
        self.rest = rest;
        Ok(text)
    }

    /// The rest of a string in double quotes.
    fn quoted(&mut self) -> Result<String, Fault> {
        let mut bytes = Vec::new();
        loop {
            match self.character() {
                None | Some('\n') => return Err(mistake("a string lacks its closing \"")),
                Some('"') => return Ok(String::from_utf8_lossy(&bytes).into_owned()),
                Some('\\') => {
                    let escaped = self.escape();
                    bytes.extend(escaped.ok_or_else(|| mistake("a string has an invalid escape"))?);
                }
                Some(plain) => bytes.extend(plain.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }

    fn escape(&mut self) -> Option<Vec<u8>> {
        let start = self.rest;
        let byte = match self.character()? {
            'a' => 7,
            'b' => 8,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            mark @ ('\\' | '"') => mark.into(),
            'x' => self.digits(2, 16)?,
            letter @ ('u' | 'U') => {
                let code = self.digits(if letter == 'u' { 4 } else { 8 }, 16)?;
                return Some(char::from_u32(code)?.to_string().into_bytes());
            }
            _ => {
                self.rest = start;
                self.digits(3, 8)?
            }
        };
        Some(vec![u8::try_from(byte).ok()?])
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok()
    }

    fn character(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next();
        self.rest = characters.as_str();
        first
    }

    fn word(&mut self) -> &'a str {
        let rest = trim_start(self.rest);
        let ends = |c: char| !c.is_alphanumeric() && !"_.+-".contains(c);
        let (word, rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        self.rest = rest;
        word
    }

    fn take(&mut self, mark: &str) -> bool {
        let rest = trim_start(self.rest).strip_prefix(mark);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn unexpected(&self) -> Fault {
        match trim_start(self.rest).chars().next() {
            Some(found) => mistake(format!("unexpected {found:?} between {{{{ and }}}}")),
            None => mistake("a {{ lacks its }}"),
        }
    }
}

fn is_function_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_') && !matches!(word, "true" | "false")
}

fn call(function: &'static Function, arguments: Vec<Expression>) -> Result<Expression, Fault> {
    function.check_arity(arguments.len())?;
    Ok(Expression::Call(function, arguments))
}

fn number(word: &str) -> Option<Datum> {
    let word = word.replace('_', "").to_ascii_lowercase();
    let (sign, digits) = word.split_at(usize::from(word.starts_with(['+', '-'])));
    let mut prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)].into_iter();
    let whole = prefixes.find_map(|(prefix, radix)| {
        i64::from_str_radix(&format!("{sign}{}", digits.strip_prefix(prefix)?), radix).ok()
    });
    let real = || word.parse().ok().filter(|real: &f64| real.is_finite());
    whole
        .map(Datum::Integer)
        .or_else(|| real().map(Datum::Real))
}
