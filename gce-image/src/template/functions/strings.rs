//! Functions on strings.

use unicode_segmentation::UnicodeSegmentation;

use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::host::ITEM;
use crate::template::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("chomp", 1..=1, |call| {
        Ok(call.text(0)?.trim_end_matches(['\r', '\n']).into())
    }),
    Function::new("endswith", 2..=2, |call| {
        Ok(call.text(0)?.ends_with(&call.text(1)?).into())
    }),
    Function::new("env", 1..=1, |call| {
        let value = call.host.env.get(&call.text(0)?);
        Ok(value.map_or("", String::as_str).into())
    }),
    Function::new("indent", 2..=2, indent),
    Function::new("join", 2..=usize::MAX, join),
    Function::new("lower", 1..=1, |call| map_characters(call, lower)),
    Function::new("replace", 3..=3, |call| {
        replace(call, &call.text(0)?, &call.text(1)?, &call.text(2)?)
    }),
    Function::new("split", 2..=2, split),
    Function::new("startswith", 2..=2, |call| {
        Ok(call.text(0)?.starts_with(&call.text(1)?).into())
    }),
    Function::new("strcontains", 2..=2, |call| {
        Ok(call.text(0)?.contains(&call.text(1)?).into())
    }),
    Function::new("strrev", 1..=1, |call| {
        Ok(String::from_iter(call.text(0)?.graphemes(true).rev()).into())
    }),
    Function::new("substr", 3..=3, substr),
    Function::new("title", 1..=1, title),
    Function::new("trim", 2..=2, |call| {
        let unwanted: std::collections::BTreeSet<char> = call.text(1)?.chars().collect();
        Ok(call.text(0)?.trim_matches(|c| unwanted.contains(&c)).into())
    }),
    Function::new("trimprefix", 2..=2, |call| {
        let text = call.text(0)?;
        Ok(text.strip_prefix(&call.text(1)?).unwrap_or(&text).into())
    }),
    Function::new("trimspace", 1..=1, |call| Ok(call.text(0)?.trim().into())),
    Function::new("trimsuffix", 2..=2, |call| {
        let text = call.text(0)?;
        Ok(text.strip_suffix(&call.text(1)?).unwrap_or(&text).into())
    }),
    Function::new("upper", 1..=1, |call| map_characters(call, upper)),
];

fn indent(call: &Call<'_>) -> Result<Value, Fault> {
    let spaces = usize::try_from(call.integer(0)?);
    let spaces = spaces.map_err(|_| Fault::invalid("the number of spaces must not be negative"))?;
    call.host.spend(spaces as u64)?;
    let line_start = format!("\n{}", " ".repeat(spaces));
    replace(call, &call.text(1)?, "\n", &line_start)
}

fn replace(call: &Call<'_>, text: &str, old: &str, new: &str) -> Result<Value, Fault> {
    let added = text.matches(old).count().saturating_mul(new.len());
    call.host.spend(added as u64)?;
    Ok(text.replace(old, new).into())
}

fn join(call: &Call<'_>) -> Result<Value, Fault> {
    let separator = call.text(0)?;
    let mut parts = Vec::new();
    for argument in 1..call.arguments.len() {
        for (index, item) in call.items(argument)?.iter().enumerate() {
            parts.push(item.to_text().ok_or_else(|| {
                let (argument, found) = (argument + 1, item.kind());
                Fault::invalid(format!(
                    "item {index} of argument {argument} must be a string; it is {found}"
                ))
            })?);
        }
    }
    let added = parts.len().saturating_mul(separator.len());
    call.host.spend(added as u64)?;
    Ok(parts.join(&separator).into())
}

fn split(call: &Call<'_>) -> Result<Value, Fault> {
    let (separator, text) = (call.text(0)?, call.text(1)?);
    // Go cuts only between characters, where Rust also cuts at both ends.
    let is_kept = |part: &&str| !(separator.is_empty() && part.is_empty());
    let parts = text.split(separator.as_str()).filter(is_kept);
    call.host.spend(parts.clone().count() as u64 * ITEM)?;
    Ok(Value::list(parts.map(Value::from)))
}

fn substr(call: &Call<'_>) -> Result<Value, Fault> {
    let (text, offset, length) = (call.text(0)?, call.integer(1)?, call.integer(2)?);
    let graphemes = text.graphemes(true);
    let (start, length) = match (offset, length) {
        (0.., _) => (offset, length),
        // From the end, Packer takes a length of 0 for all the rest.
        (_, 0) => (offset + graphemes.clone().count() as i64, -1),
        _ => (offset + graphemes.clone().count() as i64, length),
    };
    let [start, length] = [start.max(0), length].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
    Ok(String::from_iter(graphemes.skip(start).take(length)).into())
}

fn title(call: &Call<'_>) -> Result<Value, Fault> {
    let mut starts_word = true;
    map_characters(call, |c| {
        let ends_word = match c.is_ascii() {
            true => !c.is_ascii_alphanumeric() && c != '_',
            false => c.is_whitespace(),
        };
        match std::mem::replace(&mut starts_word, ends_word) {
            true => title_case(c),
            false => c,
        }
    })
}

/// Go changes case one character for one, so that `ß` does not become `SS`.
fn map_characters(call: &Call<'_>, change: impl FnMut(char) -> char) -> Result<Value, Fault> {
    Ok(String::from_iter(call.text(0)?.chars().map(change)).into())
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn upper(c: char) -> char {
    let mut capitals = c.to_uppercase();
    let capital = match c {
        // Greek letters with an iota below have a capital of one character as well as one of two.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => char::from_u32(u32::from(c) + 8),
        'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(u32::from(c) + 9),
        _ if capitals.len() == 1 => capitals.next(),
        _ => None,
    };
    capital.unwrap_or(c)
}

fn title_case(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian starts no word with a capital.
        'ა'..='ჿ' => c,
        _ => upper(c),
    }
}
