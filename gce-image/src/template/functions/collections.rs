//! Lists and maps.

use std::collections::{BTreeMap, HashSet};

use unicode_segmentation::UnicodeSegmentation;

use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::value::{Value, unify};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("alltrue", 1..=1, |call| {
        Ok(truths(call)?.into_iter().all(|truth| truth).into())
    }),
    Function::new("anytrue", 1..=1, |call| {
        Ok(truths(call)?.contains(&true).into())
    }),
    Function::new("chunklist", 2..=2, chunklist),
    Function::new("coalesce", 1..=usize::MAX, coalesce),
    Function::new("coalescelist", 1..=usize::MAX, coalescelist),
    Function::new("compact", 1..=1, compact),
    Function::new("concat", 1..=usize::MAX, concat),
    Function::new("contains", 2..=2, |call| {
        Ok(call.items(0)?.contains(present(call, 1)?).into())
    }),
    Function::new("distinct", 1..=1, distinct),
    Function::new("element", 2..=2, element),
    Function::new("flatten", 1..=1, flatten),
    Function::new("index", 2..=2, index),
    Function::new("keys", 1..=1, |call| {
        let keys = call.entries(0)?.keys();
        Ok(Value::list(keys.map(|key| key.as_str().into())))
    }),
    Function::new("length", 1..=1, length),
    Function::new("lookup", 3..=3, |call| {
        let found = call.entries(0)?.get(&call.text(1)?);
        Ok(found.unwrap_or(present(call, 2)?).clone())
    }),
    Function::new("merge", 0..=usize::MAX, merge),
    Function::new("reverse", 1..=1, |call| {
        Ok(Value::list(call.items(0)?.iter().rev().cloned()))
    }),
    Function::new("slice", 3..=3, slice),
    Function::new("sort", 1..=1, sort),
    Function::new("values", 1..=1, |call| {
        Ok(Value::list(call.entries(0)?.values().cloned()))
    }),
    Function::new("zipmap", 2..=2, zipmap),
];

impl Call<'_> {
    pub(super) fn entries(&self, index: usize) -> Result<&BTreeMap<String, Value>, Fault> {
        match self.value(index) {
            Value::Map(entries) => Ok(entries),
            _ => Err(self.wrong(index, "a map")),
        }
    }

    /// Converts each item of a list or a set, and names the first that is not `expected`.
    pub(super) fn items_as<T>(
        &self,
        index: usize,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let items = self.items(index)?.iter().enumerate();
        let converted = items.map(|(at, item)| {
            convert(item).ok_or_else(|| {
                let (argument, found) = (index + 1, item.kind());
                Fault::invalid(format!(
                    "item [{at}] of argument {argument} must be {expected}; it is {found}"
                ))
            })
        });
        converted.collect()
    }
}

/// A set will not do where positions matter.
fn ordered<'a>(call: &'a Call<'_>, index: usize) -> Result<&'a [Value], Fault> {
    match call.value(index) {
        Value::List(items) => Ok(items),
        _ => Err(call.wrong(index, "a list")),
    }
}

fn present<'a>(call: &'a Call<'_>, index: usize) -> Result<&'a Value, Fault> {
    match call.value(index) {
        Value::Null => Err(call.wrong(index, "a value")),
        value => Ok(value),
    }
}

fn position(call: &Call<'_>, index: usize) -> Result<usize, Fault> {
    usize::try_from(call.integer(index)?)
        .map_err(|_| Fault::invalid(format!("argument {} must not be negative", index + 1)))
}

fn count(number: usize) -> Value {
    bigdecimal::BigDecimal::from(number as u64).into()
}

/// Null counts as false.
fn truths(call: &Call<'_>) -> Result<Vec<bool>, Fault> {
    call.items_as(0, "a bool", |item| match item {
        Value::Null => Some(false),
        _ => item.to_bool(),
    })
}

/// A size of 0 means one chunk.
fn chunklist(call: &Call<'_>) -> Result<Value, Fault> {
    let items = unify(call.items(0)?)?;
    let size = match position(call, 1)? {
        0 => usize::MAX,
        size => size,
    };
    let chunks = items.chunks(size).map(|chunk| Value::list(chunk.to_vec()));
    Ok(Value::list(chunks))
}

fn coalesce(call: &Call<'_>) -> Result<Value, Fault> {
    let empty = Value::from("");
    unify(call.arguments)?
        .into_iter()
        .find(|value| *value != Value::Null && *value != empty)
        .ok_or_else(|| Fault::invalid("every argument is null or an empty string"))
}

fn coalescelist(call: &Call<'_>) -> Result<Value, Fault> {
    let mut first = None;
    for (index, argument) in call.arguments.iter().enumerate() {
        if *argument != Value::Null && !ordered(call, index)?.is_empty() {
            first.get_or_insert(argument);
        }
    }
    first
        .cloned()
        .ok_or_else(|| Fault::invalid("every argument is null or an empty list"))
}

fn compact(call: &Call<'_>) -> Result<Value, Fault> {
    let texts = call.items_as(0, "a string", |item| match item {
        Value::Null => Some(String::new()),
        _ => item.to_text(),
    })?;
    let kept = texts.into_iter().filter(|text| !text.is_empty());
    Ok(Value::list(kept.map(Value::from)))
}

fn concat(call: &Call<'_>) -> Result<Value, Fault> {
    let mut items = Vec::new();
    for index in 0..call.arguments.len() {
        items.extend_from_slice(ordered(call, index)?);
    }
    Ok(Value::list(items))
}

fn distinct(call: &Call<'_>) -> Result<Value, Fault> {
    let items = unify(call.items(0)?)?;
    let mut seen = HashSet::new();
    let firsts = items.iter().filter(|item| seen.insert(*item));
    Ok(Value::list(firsts.cloned()))
}

/// The position wraps around.
fn element(call: &Call<'_>) -> Result<Value, Fault> {
    let items = ordered(call, 0)?;
    let at = position(call, 1)?.checked_rem(items.len());
    at.and_then(|at| items.get(at).cloned())
        .ok_or_else(|| Fault::invalid("the list is empty"))
}

fn flatten(call: &Call<'_>) -> Result<Value, Fault> {
    let mut flat = Vec::new();
    let mut pending: Vec<&Value> = call.items(0)?.iter().rev().collect();
    while let Some(item) = pending.pop() {
        match item {
            Value::List(items) | Value::Set(items) => pending.extend(items.iter().rev()),
            _ => flat.push(item.clone()),
        }
    }
    Ok(Value::list(flat))
}

fn index(call: &Call<'_>) -> Result<Value, Fault> {
    let (items, wanted) = (ordered(call, 0)?, present(call, 1)?);
    let found = items.iter().position(|item| item == wanted);
    found
        .map(count)
        .ok_or_else(|| Fault::invalid("the list does not hold that item"))
}

fn length(call: &Call<'_>) -> Result<Value, Fault> {
    match call.value(0) {
        Value::String(text) => Ok(count(text.graphemes(true).count())),
        Value::List(items) | Value::Set(items) => Ok(count(items.len())),
        Value::Map(entries) => Ok(count(entries.len())),
        _ => Err(call.wrong(0, "a string, a list or a map")),
    }
}

fn merge(call: &Call<'_>) -> Result<Value, Fault> {
    let mut merged = BTreeMap::new();
    for (index, argument) in call.arguments.iter().enumerate() {
        if *argument != Value::Null {
            merged.extend(call.entries(index)?.clone());
        }
    }
    Ok(Value::map(merged))
}

fn slice(call: &Call<'_>) -> Result<Value, Fault> {
    let (items, start, end) = (ordered(call, 0)?, position(call, 1)?, position(call, 2)?);
    match items.get(start..end) {
        Some(part) => Ok(Value::list(part.to_vec())),
        None => Err(Fault::invalid(format!(
            "a list of length {} has no slice from {start} to {end}",
            items.len()
        ))),
    }
}

fn sort(call: &Call<'_>) -> Result<Value, Fault> {
    let mut texts = call.items_as(0, "a string", Value::to_text)?;
    texts.sort_unstable();
    Ok(Value::list(texts.into_iter().map(Value::from)))
}

fn zipmap(call: &Call<'_>) -> Result<Value, Fault> {
    let keys = call.items_as(0, "a string", Value::to_text)?;
    let values = ordered(call, 1)?;
    if keys.len() != values.len() {
        return Err(Fault::invalid(format!(
            "the lists must be equally long; their lengths are {} and {}",
            keys.len(),
            values.len()
        )));
    }
    Ok(Value::map(keys.into_iter().zip(values.iter().cloned())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::functions::testing::Folder;

    #[test]
    fn errors_name_the_argument_and_the_item() {
        let folder = Folder::new();
        for (expression, cause) in [
            (
                r#"sort(["a", null])"#,
                "item [1] of argument 1 must be a string; it is null",
            ),
            ("concat([], {})", "argument 2 must be a list; it is a map"),
            ("element([1], -1)", "argument 2 must not be negative"),
            (
                "slice([1], 0, 2)",
                "a list of length 1 has no slice from 0 to 2",
            ),
        ] {
            folder.assert_refuses(expression, cause);
        }
    }

    #[test]
    fn coalescelist_passes_over_a_variable_that_is_null() {
        let found = Folder::new().evaluate("coalescelist(convert(null, list(string)), [1])");
        assert_eq!(found, Ok(Value::list([1.into()])));
    }

    #[test]
    fn distinct_copes_with_a_long_list() {
        let items = "flatten([for a in range(200) : range(a * 250, a * 250 + 500)])";
        let found = Folder::new().evaluate(&format!("length(distinct({items}))"));
        assert_eq!(found, Ok(50_250.into()));
    }
}
