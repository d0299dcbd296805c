//! CSV as strictly as Go reads it: a stray or unclosed quote is an error, not data.

use std::collections::BTreeSet;

use super::scan::{take, take_while};
use crate::template::fault::Fault;
use crate::template::host::{Host, ITEM};
use crate::template::value::Value;

/// A map for each row, with the keys of the first.
pub(super) fn read(text: &str, host: &Host) -> Result<Value, Fault> {
    let text = text.trim_start_matches('\u{feff}');
    let text = text
        .strip_suffix('\r')
        .unwrap_or(text)
        .replace("\r\n", "\n");
    let mut rest = text.trim_start_matches('\n');
    if rest.is_empty() {
        return Err(Fault::invalid("the CSV has no header line"));
    }
    let invalid = |row: &str, cause: &str| {
        let line = 1 + text.matches('\n').count() - row.matches('\n').count();
        Fault::invalid(format!("line {line} of the CSV: {cause}"))
    };
    let start = rest;
    let names = take_row(&mut rest).map_err(|cause| invalid(start, cause))?;
    let mut seen = BTreeSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(invalid(start, &format!("two columns are named {name:?}")));
    }
    let row_weight: u64 = names.iter().map(|name| name.len() as u64 + ITEM).sum();
    let mut rows = Vec::new();
    while !rest.is_empty() {
        host.spend(row_weight)?;
        let start = rest;
        let fields = take_row(&mut rest).map_err(|cause| invalid(start, cause))?;
        if fields.len() != names.len() {
            let cause = format!("expected {} fields, found {}", names.len(), fields.len());
            return Err(invalid(start, &cause));
        }
        let fields = fields.into_iter().map(Value::from);
        rows.push(Value::map(names.iter().zip(fields)));
    }
    Ok(Value::list(rows))
}

/// Also moves past the empty lines after it.
fn take_row(rest: &mut &str) -> Result<Vec<String>, &'static str> {
    let mut fields = vec![take_field(rest)?];
    while take(rest, ',') {
        fields.push(take_field(rest)?);
    }
    match take_while(rest, |c| c == '\n').is_empty() && !rest.is_empty() {
        true => Err("a quote must enclose a whole field, and be doubled within it"),
        false => Ok(fields),
    }
}

fn take_field(rest: &mut &str) -> Result<String, &'static str> {
    if !take(rest, '"') {
        return Ok(take_while(rest, |c| !matches!(c, ',' | '\n' | '"')).into());
    }
    let mut field = String::new();
    loop {
        field += take_while(rest, |c| c != '"');
        if !take(rest, '"') {
            return Err("a quote is never closed");
        }
        if !take(rest, '"') {
            return Ok(field);
        }
        field.push('"');
    }
}
