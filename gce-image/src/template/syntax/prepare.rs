//! One pass over the text before the parser's. Every rewrite keeps each byte's offset.

use std::collections::HashMap;
use std::ops::Range;

use hcl_edit::parser::parse_expr;

use super::Refusal;

/// The parser's own limit.
const DEEPEST: usize = 64;
/// The parser compares each key of an object with all the others.
const MOST_ENTRIES: usize = 4096;
/// The parser's time to report a mistake can double with each level around it. So a term with this
/// many levels that nothing has checked is parsed on its own first.
const UNCHECKED_LEVELS: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Grammar {
    Body,
    Expression,
    Template,
}

/// What a line break means.
#[derive(Clone, Copy, PartialEq)]
enum Lines {
    EndSettings,
    EndEntries,
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
enum TextEnd<'a> {
    Quote,
    Marker(&'a str),
    File,
}

/// Blanks comments, line breaks that mean nothing, and entries whose key comes again.
pub(super) fn prepare(text: &str, grammar: Grammar) -> Result<String, Refusal> {
    let mut scanner = Scanner {
        text,
        prepared: text.as_bytes().to_vec(),
        at: 0,
        depth: 0,
    };
    match grammar {
        Grammar::Body => scanner.code(None, Lines::EndSettings),
        Grammar::Expression => scanner.code(None, Lines::Nothing),
        Grammar::Template => scanner.template(TextEnd::File, 0),
    }?;
    Ok(String::from_utf8_lossy(&scanner.prepared).into_owned())
}

/// The methods that return a number return the levels of nesting that nothing has checked.
struct Scanner<'a> {
    text: &'a str,
    prepared: Vec<u8>,
    at: usize,
    depth: usize,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn rest_of_line(&self) -> &'a str {
        let rest = self.text.get(self.at..).unwrap_or_default();
        rest.split('\n').next().unwrap_or_default()
    }

    fn fill(&mut self, span: Range<usize>, byte: u8) {
        self.prepared.get_mut(span).unwrap_or_default().fill(byte);
    }

    fn blank(&mut self, length: usize) {
        self.fill(self.at..self.at + length, b' ');
        self.at += length;
    }

    /// Blanks the comment that starts here, if one does.
    fn comment(&mut self) -> Result<bool, Refusal> {
        let length = match self.rest() {
            [b'#', ..] | [b'/', b'/', ..] => self.rest_of_line().len(),
            [b'/', b'*', inside @ ..] => {
                let end = inside.windows(2).position(|pair| pair == b"*/");
                4 + end.ok_or_else(|| Refusal::syntax(self.at, "this comment has no closing */"))?
            }
            _ => return Ok(false),
        };
        self.blank(length);
        Ok(true)
    }

    /// The name that follows any space and comments.
    fn next_word(&mut self) -> Result<&'a str, Refusal> {
        loop {
            if self.rest().first().is_some_and(u8::is_ascii_whitespace) {
                self.at += 1;
            } else if !self.comment()? {
                return Ok(leading_name(self.text.get(self.at..).unwrap_or_default()));
            }
        }
    }

    /// Reads past `closer`, or to the end if there is none.
    fn code(&mut self, closer: Option<(u8, usize)>, lines: Lines) -> Result<usize, Refusal> {
        let mut levels = 0;
        let mut in_value = false;
        let mut entries = Entries::starting(self.at);
        loop {
            if self.comment()? {
                continue;
            }
            let at = self.at;
            match self.rest() {
                [] => {
                    return closer.map_or(Ok(levels), |(closer, opened)| {
                        let message = format!("the closing {} is missing", char::from(closer));
                        Err(Refusal::syntax(opened, message))
                    });
                }
                [b'"' | b'(' | b'[' | b'{', ..] | [b'<', b'<', ..] => {
                    let is_header = lines == Lines::EndSettings && !in_value;
                    levels = levels.max(self.term(is_header)?);
                }
                [found @ (b')' | b']' | b'}'), ..] => {
                    if closer.is_none_or(|(closer, _)| closer != *found) {
                        return Err(unexpected(at, *found, closer));
                    }
                    self.end_entry(&mut entries)?;
                    self.at += 1;
                    return Ok(levels);
                }
                [b'\n', ..] if lines == Lines::Nothing => self.blank(1),
                [separator @ (b'\n' | b','), ..] => {
                    in_value &= *separator == b',';
                    self.at += 1;
                    self.end_entry(&mut entries)?;
                }
                [b'=' | b'!' | b'<' | b'>', b'=', ..] => self.at += 2,
                [b'=' | b':', ..] => {
                    if lines == Lines::EndEntries {
                        entries.key_end.get_or_insert(at);
                    }
                    in_value = true;
                    self.at += 1;
                }
                _ => self.at += 1,
            }
        }
    }

    /// Packer keeps the last of two entries with one key, and the parser would refuse them.
    fn end_entry(&mut self, entries: &mut Entries) -> Result<(), Refusal> {
        let start = std::mem::replace(&mut entries.start, self.at);
        let Some(key_end) = entries.key_end.take() else {
            return Ok(());
        };
        let key = self.prepared.get(start..key_end).unwrap_or_default();
        let key = key.trim_ascii().to_vec();
        if let Some(earlier) = entries.spans.insert(key, start..self.at) {
            self.fill(earlier, b' ');
        }
        match entries.spans.len() {
            0..=MOST_ENTRIES => Ok(()),
            _ => Err(Refusal::limit(
                start,
                format!("a map may be written with at most {MOST_ENTRIES} entries"),
            )),
        }
    }

    /// Reads a string, a heredoc or a bracket. In a block's header, a brace opens its body.
    fn term(&mut self, is_header: bool) -> Result<usize, Refusal> {
        let start = self.at;
        let opener = self.rest().first().copied();
        self.at += 1;
        self.depth += 1;
        if self.depth > DEEPEST {
            let message = format!("blocks and expressions may nest at most {DEEPEST} deep");
            return Err(Refusal::limit(start, message));
        }
        let levels = match opener {
            Some(b'"') => self.template(TextEnd::Quote, start),
            Some(b'(') => self.code(Some((b')', start)), Lines::Nothing),
            Some(b'[') => self.code(Some((b']', start)), Lines::Nothing),
            Some(b'{') if is_header => self.code(Some((b'}', start)), Lines::EndSettings),
            Some(b'{') => {
                let lines = match self.next_word()? {
                    "for" => Lines::Nothing,
                    _ => Lines::EndEntries,
                };
                self.code(Some((b'}', start)), lines)
            }
            _ => self.heredoc(start),
        }?;
        self.depth -= 1;
        match levels + 1 {
            _ if is_header => Ok(0),
            UNCHECKED_LEVELS.. => self.check(start).map(|()| 0),
            levels => Ok(levels),
        }
    }

    fn check(&self, start: usize) -> Result<(), Refusal> {
        let term = String::from_utf8_lossy(self.prepared.get(start..self.at).unwrap_or_default());
        // Parentheses may hold arguments, which only a call takes.
        let callee = if term.starts_with('(') { "f" } else { "" };
        match parse_expr(&format!("{callee}{term}")) {
            Ok(_) => Ok(()),
            Err(error) => Err(Refusal::of_parser(
                &error,
                start.saturating_sub(callee.len()),
            )),
        }
    }

    fn heredoc(&mut self, start: usize) -> Result<usize, Refusal> {
        self.at += if self.rest().starts_with(b"<-") { 2 } else { 1 };
        let marker = self.rest_of_line();
        if marker.is_empty() || leading_name(marker) != marker {
            let message = "a heredoc starts with <<NAME or <<-NAME at the end of a line";
            return Err(Refusal::syntax(start, message));
        }
        self.at += marker.len() + 1;
        if !self.ends_heredoc(marker) {
            return self.template(TextEnd::Marker(marker), start);
        }
        // The parser does not see the end of a heredoc that has no lines.
        self.fill(start..self.at, b' ');
        self.fill(start..start + 2, b'"');
        Ok(0)
    }

    /// At the start of a line: reads past the marker if it is all that the line holds.
    fn ends_heredoc(&mut self, marker: &str) -> bool {
        let line = self.rest_of_line();
        let text = line.trim_start_matches([' ', '\t']);
        let Some(after) = text.strip_prefix(marker) else {
            return false;
        };
        let end = self.at + line.len() - after.len();
        let is_alone = after.trim().is_empty();
        match is_alone {
            true => self.at = end,
            // The parser would stop here too. The real text is put back afterwards.
            false => self.fill(end - marker.len()..end, b'.'),
        }
        is_alone
    }

    fn template(&mut self, end: TextEnd<'_>, start: usize) -> Result<usize, Refusal> {
        let mut levels = 0;
        let mut open = Vec::new();
        loop {
            match (self.rest(), end) {
                ([], TextEnd::File) => break,
                ([], TextEnd::Marker(marker)) => {
                    let message = format!("this heredoc has no line with only {marker} to end it");
                    return Err(Refusal::syntax(start, message));
                }
                ([] | [b'\n', ..] | [b'\\', b'\n', ..], TextEnd::Quote) => {
                    let message = "this string has no closing quote on its line";
                    return Err(Refusal::syntax(start, message));
                }
                ([b'"', ..], TextEnd::Quote) => {
                    self.at += 1;
                    break;
                }
                ([b'\\', _, ..], TextEnd::Quote) => self.at += 2,
                ([b'\n', ..], TextEnd::Marker(marker)) => {
                    self.at += 1;
                    if self.ends_heredoc(marker) {
                        break;
                    }
                }
                ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => self.at += 3,
                ([sign @ (b'$' | b'%'), b'{', inside @ ..], _) => {
                    let opened = self.at;
                    self.at += if inside.starts_with(b"~") { 3 } else { 2 };
                    if *sign == b'%' {
                        pair_directive(self.next_word()?, opened, &mut open)?;
                    }
                    levels = levels.max(self.code(Some((b'}', opened)), Lines::Nothing)?);
                }
                _ => self.at += 1,
            }
        }
        open.last().map_or(Ok(levels), |(word, opened)| {
            let end = if *word == "for" { "endfor" } else { "endif" };
            let message = format!("this %{{{word}}} has no %{{{end}}}");
            Err(Refusal::syntax(*opened, message))
        })
    }
}

/// The entries of an object so far.
struct Entries {
    spans: HashMap<Vec<u8>, Range<usize>>,
    /// Of the entry being read.
    start: usize,
    key_end: Option<usize>,
}

impl Entries {
    fn starting(start: usize) -> Self {
        Self {
            spans: HashMap::new(),
            start,
            key_end: None,
        }
    }
}

fn pair_directive<'a>(
    word: &'a str,
    at: usize,
    open: &mut Vec<(&'a str, usize)>,
) -> Result<(), Refusal> {
    match (word, open.last().map(|(word, _)| *word)) {
        ("if" | "for", _) => open.push((word, at)),
        ("else", Some("if")) => {
            open.pop();
            open.push((word, at));
        }
        ("endif", Some("if" | "else")) | ("endfor", Some("for")) => {
            open.pop();
        }
        ("else" | "endif" | "endfor", _) => {
            let message = format!("this %{{{word}}} belongs to no directive");
            return Err(Refusal::syntax(at, message));
        }
        _ => {
            let message = "expected if, else, endif, for or endfor; write %%{ for a literal %{";
            return Err(Refusal::syntax(at, message));
        }
    }
    Ok(())
}

fn leading_name(text: &str) -> &str {
    let mut parts = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
    parts.next().unwrap_or_default()
}

fn unexpected(at: usize, found: u8, closer: Option<(u8, usize)>) -> Refusal {
    let found = char::from(found);
    let message = match closer {
        Some((closer, _)) => format!("expected {} before this {found}", char::from(closer)),
        None => format!("this {found} closes nothing"),
    };
    Refusal::syntax(at, message)
}
