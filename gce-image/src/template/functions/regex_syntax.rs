//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! In Go, `\d`, `\w`, `\s` and `\b` know only ASCII, classes do not nest or intersect, a brace
//! that starts no count is a brace, and groups may share a name.

use super::scan::{take, take_while};

const MOST_REPEATS: u32 = 1000;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

/// The pattern with unnamed groups, and the name of each group from the first on.
pub(super) fn rewrite(source: &str) -> Result<(String, Vec<Option<String>>), String> {
    let mut reader = Reader {
        rest: source,
        names: Vec::new(),
    };
    Ok((reader.pattern()?, reader.names))
}

struct Reader<'a> {
    rest: &'a str,
    names: Vec<Option<String>>,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next();
        next.filter(|c| take(&mut self.rest, *c))
    }

    fn skip(&mut self, start: &str) -> bool {
        let tail = self.rest.strip_prefix(start);
        tail.map(|tail| self.rest = tail).is_some()
    }

    fn pattern(&mut self) -> Result<String, String> {
        let mut pattern = String::new();
        while !self.rest.is_empty() {
            let Some(repetition) = self.repetition()? else {
                pattern += &self.atom()?;
                continue;
            };
            pattern += &repetition;
            if self.skip("?") {
                pattern.push('?');
            }
            if let Some(second) = self.repetition()? {
                return Err(format!("{second} cannot follow {repetition}"));
            }
        }
        Ok(pattern)
    }

    fn repetition(&mut self) -> Result<Option<String>, String> {
        if let Some(mark) = ["*", "+", "?"].into_iter().find(|mark| self.skip(mark)) {
            return Ok(Some(mark.into()));
        }
        let mut tail = self.rest;
        if !take(&mut tail, '{') {
            return Ok(None);
        }
        let counts = take_while(&mut tail, |c| c.is_ascii_digit() || c == ',');
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        let is_odd = |count: &str| count.contains(',') || (count.starts_with('0') && count != "0");
        if least.is_empty() || is_odd(least) || is_odd(most) || !take(&mut tail, '}') {
            return Ok(None);
        }
        let fits = |count: &str| count.is_empty() || matches!(count.parse(), Ok(0..=MOST_REPEATS));
        if !fits(least) || !fits(most) {
            return Err(format!("a count may be at most {MOST_REPEATS}"));
        }
        self.rest = tail;
        Ok(Some(format!("{{{counts}}}")))
    }

    fn atom(&mut self) -> Result<String, String> {
        if self.skip("(") {
            return self.group();
        }
        if self.skip("[") {
            return self.class();
        }
        if self.skip(r"\Q") {
            let (quoted, tail) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = tail;
            return Ok(regex::escape(quoted));
        }
        let same = [")", "|", ".", "^", "$", r"\A", r"\z"];
        if let Some(mark) = same.into_iter().find(|mark| self.skip(mark)) {
            return Ok(mark.into());
        }
        if let Some(edge) = [r"\b", r"\B"].into_iter().find(|mark| self.skip(mark)) {
            return Ok(format!("(?-u:{edge})"));
        }
        match self.named_class()? {
            Some(class) => Ok(class),
            None => self.character().map(literal),
        }
    }

    fn group(&mut self) -> Result<String, String> {
        if !self.skip("?") {
            self.names.push(None);
            return Ok("(".into());
        }
        if ["=", "!", "<=", "<!"].iter().any(|mark| self.skip(mark)) {
            return Err("look-ahead and look-behind are not supported".into());
        }
        if self.skip("P<") || self.skip("<") {
            let name = take_while(&mut self.rest, |c| c.is_ascii_alphanumeric() || c == '_');
            if name.is_empty() || !self.skip(">") {
                return Err("a group's name consists of letters, digits and _".into());
            }
            self.names.push(Some(name.into()));
            return Ok("(".into());
        }
        const FLAGS: &str = "imsU";
        let on = take_while(&mut self.rest, |c| FLAGS.contains(c));
        let has_off = self.skip("-");
        let off = take_while(&mut self.rest, |c| FLAGS.contains(c));
        let is_on = |c: &char| on.contains(*c) && !off.contains(*c);
        let mut flags: String = FLAGS.chars().filter(is_on).collect();
        flags.extend(has_off.then_some('-'));
        flags.extend(FLAGS.chars().filter(|c| off.contains(*c)));
        match self.next() {
            Some(')') if flags.is_empty() => Ok(String::new()),
            Some(end @ (')' | ':')) => Ok(format!("(?{flags}{end}")),
            _ => Err("the flags after (? are i, m, s and U".into()),
        }
    }

    fn class(&mut self) -> Result<String, String> {
        let start = if self.skip("^") { "[^" } else { "[" };
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            if let Some(class) = self.posix_class()? {
                members += &class;
            } else if let Some(class) = self.named_class()? {
                members += &class;
            } else {
                members += &literal(self.character()?);
                if !self.rest.starts_with("-]") && self.skip("-") {
                    members.push('-');
                    members += &literal(self.character()?);
                }
            }
        }
        Ok(format!("{start}{members}]"))
    }

    fn posix_class(&mut self) -> Result<Option<String>, String> {
        let inner = self.rest.strip_prefix("[:");
        let Some((name, tail)) = inner.and_then(|inner| inner.split_once(":]")) else {
            return Ok(None);
        };
        if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
            return Err(format!("there is no class [:{name}:]"));
        }
        self.rest = tail;
        Ok(Some(format!("[:{name}:]")))
    }

    /// Such as `\d` or `\p{Greek}`.
    fn named_class(&mut self) -> Result<Option<String>, String> {
        let ascii = [
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
            (r"\s", r"[\t\n\f\r ]"),
            (r"\S", r"[^\t\n\f\r ]"),
            (r"\w", "[0-9A-Za-z_]"),
            (r"\W", "[^0-9A-Za-z_]"),
        ];
        if let Some((_, class)) = ascii.into_iter().find(|(name, _)| self.skip(name)) {
            return Ok(Some(class.into()));
        }
        let mut negated = self.skip(r"\P");
        if !negated && !self.skip(r"\p") {
            return Ok(None);
        }
        let name = if self.skip("{") {
            negated ^= self.skip("^");
            let name = take_while(&mut self.rest, |c| c.is_ascii_alphabetic() || c == '_');
            self.skip("}").then(|| name.to_owned())
        } else {
            self.next().map(String::from)
        };
        let name = name.ok_or(r"\p needs the name of a class, as in \pL or \p{Greek}")?;
        let escape = if negated { r"\P" } else { r"\p" };
        Ok(Some(format!("{escape}{{{name}}}")))
    }

    fn character(&mut self) -> Result<char, String> {
        let first = self.next().ok_or("a [ is never closed")?;
        if first != '\\' {
            return Ok(first);
        }
        let escaped = self.next().ok_or("it ends in a backslash")?;
        let code = match escaped {
            'a' => Some(7),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            'x' => self.hexadecimal(),
            '0'..='7' => self.octal(escaped),
            _ if escaped.is_ascii() && !escaped.is_ascii_alphanumeric() => Some(escaped.into()),
            _ => None,
        };
        let character = code.and_then(char::from_u32);
        character.ok_or_else(|| format!("invalid escape \\{escaped}"))
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        if !self.skip("{") {
            return Some(self.next()?.to_digit(16)? * 16 + self.next()?.to_digit(16)?);
        }
        let digits = take_while(&mut self.rest, |c| c.is_ascii_hexdigit());
        let code = u32::from_str_radix(digits, 16).ok()?;
        self.skip("}").then_some(code)
    }

    fn octal(&mut self, first: char) -> Option<u32> {
        let digits = self.rest.chars().take(2).take_while(|c| c.is_digit(8));
        let others: String = digits.collect();
        self.skip(&others);
        let is_back_reference = first != '0' && others.is_empty();
        let code = u32::from_str_radix(&format!("{first}{others}"), 8).ok();
        code.filter(|_| !is_back_reference)
    }
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}
