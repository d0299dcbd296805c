//! `format` and `formatlist`.

use unicode_segmentation::UnicodeSegmentation;

use super::encoding::to_json;
use super::scan::{take, take_while};
use super::{Call, Function, format_number};
use crate::template::fault::Fault;
use crate::template::host::Host;
use crate::template::value::Value;

/// The largest width, precision or argument index.
const LARGEST_NUMBER: usize = 10_000;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("format", 1..=usize::MAX, |call| {
        let values: Vec<&Value> = call.arguments.iter().skip(1).collect();
        format(&call.text(0)?, &values, call.host)
    }),
    Function::new("formatlist", 1..=usize::MAX, formatlist),
];

fn formatlist(call: &Call<'_>) -> Result<Value, Fault> {
    let layout = call.text(0)?;
    let columns = 1..call.arguments.len();
    let list = |index| match call.value(index) {
        Value::List(items) | Value::Set(items) => Some(items),
        _ => None,
    };
    let mut lengths = columns.clone().filter_map(list).map(|items| items.len());
    let rows = lengths.next().unwrap_or(1);
    if let Some(other) = lengths.find(|length| *length != rows) {
        return Err(Fault::invalid(format!(
            "the lists must be equally long; one has {rows} items and another {other}"
        )));
    }
    let lines = (0..rows).map(|row| {
        let cell = |index| {
            let item = list(index).and_then(|items| items.get(row));
            item.unwrap_or(call.value(index))
        };
        let values: Vec<&Value> = columns.clone().map(cell).collect();
        format(&layout, &values, call.host)
    });
    Ok(Value::list(lines.collect::<Result<Vec<_>, _>>()?))
}

fn format(layout: &str, values: &[&Value], host: &Host) -> Result<Value, Fault> {
    host.spend(layout.len() as u64)?;
    let (mut text, mut rest) = (String::new(), layout);
    let (mut index, mut highest) = (0, 0);
    while let Some((literal, tail)) = rest.split_once('%') {
        text.push_str(literal);
        rest = tail;
        if take(&mut rest, '%') {
            text.push('%');
            continue;
        }
        let verb = Verb::parse(&mut rest)?;
        index = verb.index.unwrap_or(index + 1);
        highest = highest.max(index);
        let (letter, given) = (verb.letter, values.len());
        let value = values.get(index - 1).ok_or_else(|| {
            Fault::invalid(format!(
                "not enough values: %{letter} needs value {index}, and there are {given}"
            ))
        })?;
        let piece = verb.write(value)?;
        host.spend(piece.len() as u64)?;
        text.push_str(&piece);
    }
    if highest < values.len() {
        return Err(Fault::invalid(format!(
            "too many values: the format uses {highest}, and there are {}",
            values.len()
        )));
    }
    Ok((text + rest).into())
}

/// What follows a percent sign, such as `-8.2[1]f`.
pub(super) struct Verb<'a> {
    flags: &'a str,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    /// Counted from 1.
    index: Option<usize>,
    pub(super) letter: char,
}

impl<'a> Verb<'a> {
    fn parse(rest: &mut &'a str) -> Result<Self, Fault> {
        let flags = take_while(rest, |c| "0#-+ ".contains(c));
        let width = take_number(rest)?;
        let precision = take(rest, '.').then(|| take_number(rest)).transpose()?;
        let index = take(rest, '[').then(|| take_number(rest)).transpose()?;
        if index.is_some_and(|index| index == 0 || !take(rest, ']')) {
            return Err(Fault::invalid("an index counts from 1, as in %[1]s"));
        }
        let letter = rest.chars().next().filter(|letter| take(rest, *letter));
        let letter = letter.ok_or_else(|| {
            Fault::invalid("the format ends within a verb; write a percent sign as %%")
        })?;
        Ok(Self {
            flags,
            width,
            precision,
            index,
            letter,
        })
    }

    pub(super) fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn write(&self, value: &Value) -> Result<String, Fault> {
        let letter = self.letter;
        let needs = |what| Fault::invalid(format!("%{letter} needs {what}, not {}", value.kind()));
        match letter {
            'v' => Ok(self.pad(match value {
                Value::String(text) if !self.has('#') => text.to_string(),
                Value::Number(number) if !self.has('#') => format_number::shortest(number),
                _ => to_json(value),
            })),
            't' => match value.to_text().as_deref() {
                _ if matches!(value, Value::Number(_)) => Err(needs("a bool")),
                Some("true" | "1") => Ok("true".into()),
                Some("false" | "0") => Ok("false".into()),
                _ => Err(needs("a bool")),
            },
            's' | 'q' => {
                let mut text = value.to_text().ok_or_else(|| needs("a string"))?;
                if let Some(most @ 1..) = self.precision {
                    text = text.graphemes(true).take(most).collect();
                }
                Ok(self.pad(match letter {
                    'q' => to_json(&text.into()),
                    _ => text,
                }))
            }
            'b' | 'd' | 'o' | 'x' | 'X' => {
                let number = value.to_number().ok_or_else(|| needs("a number"))?;
                format_number::whole(self, &number)
            }
            'e' | 'E' | 'f' | 'g' | 'G' => {
                let number = value.to_number().ok_or_else(|| needs("a number"))?;
                Ok(format_number::decimal(self, &number))
            }
            _ => Err(Fault::invalid(format!(
                "%{letter} is not a verb; write a percent sign as %%"
            ))),
        }
    }

    fn pad(&self, text: String) -> String {
        let missing = self.width - text.graphemes(true).take(self.width).count();
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        match self.has('-') {
            true => text + &padding,
            false => padding + &text,
        }
    }
}

fn take_number(rest: &mut &str) -> Result<usize, Fault> {
    let digits = take_while(rest, |c| c.is_ascii_digit());
    match digits.parse() {
        Ok(number @ 0..=LARGEST_NUMBER) => Ok(number),
        _ if digits.is_empty() => Ok(0),
        _ => Err(Fault::limit(format!(
            "a verb's width, precision and index may be at most {LARGEST_NUMBER}"
        ))),
    }
}
