//! The values of Go's template language, and how `printf` writes them.

use std::fmt;

use crate::template::fault::Fault;

/// The most that `printf` takes as a width or a precision.
const WIDEST: usize = 10_000;

#[derive(Clone, PartialEq, PartialOrd)]
pub(super) enum Datum {
    Text(String),
    Integer(i64),
    Real(f64),
    Bool(bool),
}

impl Datum {
    pub(super) fn is_true(&self) -> bool {
        match self {
            Self::Text(text) => !text.is_empty(),
            Self::Integer(number) => *number != 0,
            Self::Real(number) => *number != 0.0,
            Self::Bool(flag) => *flag,
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "a string",
            Self::Integer(_) => "a whole number",
            Self::Real(_) => "a fraction",
            Self::Bool(_) => "a bool",
        }
    }

    /// As it is written in an action.
    pub(super) fn literal(&self) -> String {
        match self {
            Self::Text(text) => serde_json::Value::from(text.as_str()).to_string(),
            Self::Real(number) => format!("{number:?}"),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
        }
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// Where Go would write a complaint such as `%!d(string=x)` into the result, this fails.
pub(super) fn printf(format: &str, arguments: &[Datum]) -> Result<String, Fault> {
    let mut arguments = arguments.iter();
    let mut written = String::new();
    let mut rest = format;
    while let Some((text, directive)) = rest.split_once('%') {
        written += text;
        let tail = directive.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.".contains(c));
        let mut characters = tail.chars();
        match characters.next() {
            None => return Err(Fault::invalid("the format ends within a verb")),
            Some('%') => written.push('%'),
            Some(verb) => {
                let lacking = || Fault::invalid(format!("no argument is left for %{verb}"));
                let options = &directive[..directive.len() - tail.len()];
                written += &convert(verb, options, arguments.next().ok_or_else(lacking)?)?;
            }
        }
        rest = characters.as_str();
    }
    match arguments.next() {
        None => Ok(written + rest),
        Some(_) => Err(Fault::invalid("there are more arguments than verbs")),
    }
}

/// `options` is what stands between the `%` and the verb.
fn convert(verb: char, options: &str, datum: &Datum) -> Result<String, Fault> {
    let sizes = options.trim_start_matches(['+', '-', '0']);
    let flags = &options[..options.len() - sizes.len()];
    let size = |digits: &str| {
        let size = format!("0{digits}").parse().ok();
        size.filter(|size: &usize| *size <= WIDEST)
            .ok_or_else(|| Fault::limit(format!("a width must be from 0 to {WIDEST}")))
    };
    let (width, precision) = match sizes.split_once('.') {
        Some((width, precision)) => (size(width)?, Some(size(precision)?)),
        None => (size(sizes)?, None),
    };
    let sign = |negative| match negative {
        true => "-",
        false if flags.contains('+') && verb != 'v' => "+",
        false => "",
    };
    let cut =
        |text: &str| -> String { text.chars().take(precision.unwrap_or(usize::MAX)).collect() };
    let (sign, mut body) = match (verb, datum) {
        ('s' | 'v', Datum::Text(text)) => ("", cut(text)),
        ('q', Datum::Text(text)) => ("", Datum::Text(cut(text)).literal()),
        ('x' | 'X', Datum::Text(text)) => {
            let pairs = text.bytes().take(precision.unwrap_or(usize::MAX));
            ("", pairs.map(|byte| format!("{byte:02x}")).collect())
        }
        ('t' | 'v', Datum::Bool(flag)) => ("", flag.to_string()),
        ('d' | 'v' | 'x' | 'X' | 'o' | 'b', Datum::Integer(number)) => {
            let (size, least) = (number.unsigned_abs(), precision.unwrap_or(0));
            let digits = match verb {
                'x' | 'X' => format!("{size:0least$x}"),
                'o' => format!("{size:0least$o}"),
                'b' => format!("{size:0least$b}"),
                _ => format!("{size:0least$}"),
            };
            (sign(*number < 0), digits)
        }
        ('f', Datum::Real(number)) => {
            let digits = format!("{:.*}", precision.unwrap_or(6), number.abs());
            (sign(*number < 0.0), digits)
        }
        ('v', Datum::Real(number)) => (sign(*number < 0.0), number.abs().to_string()),
        _ => {
            let message = format!("%{verb} cannot write {}", datum.kind());
            return Err(Fault::invalid(message));
        }
    };
    if verb == 'X' {
        body.make_ascii_uppercase();
    }
    let room = width.saturating_sub(sign.len());
    Ok(match (flags.contains('-'), flags.contains('0')) {
        (true, _) => format!("{sign}{body:<room$}"),
        (false, true) => format!("{sign}{body:0>room$}"),
        (false, false) => format!("{:>width$}", format!("{sign}{body}")),
    })
}
