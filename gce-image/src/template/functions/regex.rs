//! Functions on regular expressions.

use regex::Captures;

use super::regex_pattern::Pattern;
use super::scan::{take, take_while};
use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::host::{Host, ITEM};
use crate::template::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("regex", 2..=2, |call| {
        let (pattern, text) = (extractor(call)?, call.text(1)?);
        let found = pattern.matches(&text, call.host).next().transpose()?;
        let found = found.ok_or_else(|| Fault::invalid("the pattern does not match the string"))?;
        extract(&pattern, &found, call.host)
    }),
    Function::new("regexall", 2..=2, |call| {
        let (pattern, text) = (extractor(call)?, call.text(1)?);
        let matches = pattern.matches(&text, call.host);
        let values = matches.map(|found| extract(&pattern, &found?, call.host));
        Ok(Value::list(values.collect::<Result<Vec<_>, _>>()?))
    }),
    Function::new("regex_replace", 3..=3, replace),
];

fn extractor(call: &Call<'_>) -> Result<Pattern, Fault> {
    let pattern = Pattern::new(&call.text(0)?, call.host)?;
    match pattern.names.iter().flatten().count() {
        named if named == 0 || named == pattern.names.len() => Ok(pattern),
        _ => Err(Fault::invalid(
            "the pattern mixes named and unnamed groups; write (?:...) for one that captures nothing",
        )),
    }
}

/// A string if the pattern has no groups, a list if they have no names, and otherwise a map.
fn extract(pattern: &Pattern, found: &Captures<'_>, host: &Host) -> Result<Value, Fault> {
    let group = |index| {
        let text = found.get(index).map(|group| group.as_str());
        let value = text.map_or(Value::Null, Value::from);
        host.spend(ITEM + value.weight()).map(|()| value)
    };
    let groups: Vec<Value> = (1..found.len()).map(group).collect::<Result<_, _>>()?;
    match pattern.names.first() {
        None => group(0),
        Some(None) => Ok(Value::list(groups)),
        Some(Some(_)) => Ok(Value::map(pattern.names.iter().flatten().zip(groups))),
    }
}

fn replace(call: &Call<'_>) -> Result<Value, Fault> {
    let (text, replacement) = (call.text(0)?, call.text(2)?);
    let pattern = Pattern::new(&call.text(1)?, call.host)?;
    let (mut result, mut copied) = (String::new(), 0);
    for found in pattern.matches(&text, call.host) {
        let found = found?;
        let whole = found.get_match();
        result.push_str(text.get(copied..whole.start()).unwrap_or_default());
        copied = whole.end();
        call.host.spend(replacement.len() as u64)?;
        let mut rest = replacement.as_str();
        while let Some((literal, tail)) = rest.split_once('$') {
            rest = tail;
            let piece = match take_reference(&mut rest) {
                Some(name) => group_text(&pattern, &found, name),
                None => {
                    take(&mut rest, '$');
                    "$"
                }
            };
            call.host.spend(piece.len() as u64)?;
            result.extend([literal, piece]);
        }
        result.push_str(rest);
    }
    Ok((result + text.get(copied..).unwrap_or_default()).into())
}

/// The name in `$name` or `${name}`. It is as long as can be, so `$1x` is not `${1}x`.
fn take_reference<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut tail = *rest;
    let braced = take(&mut tail, '{');
    let name = take_while(&mut tail, |c| c.is_alphanumeric() || c == '_');
    if name.is_empty() || (braced && !take(&mut tail, '}')) {
        return None;
    }
    *rest = tail;
    Some(name)
}

fn group_text<'a>(pattern: &Pattern, found: &Captures<'a>, name: &str) -> &'a str {
    let group = match name.parse() {
        Ok(index) if name == "0" || !name.starts_with('0') => found.get(index),
        _ => (pattern.names.iter().zip(1..))
            .filter(|(known, _)| known.as_deref() == Some(name))
            .find_map(|(_, index)| found.get(index)),
    };
    group.map_or("", |group| group.as_str())
}
