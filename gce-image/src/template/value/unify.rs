//! Finds the one type that several values can have.

use super::Value;
use crate::template::fault::Fault;

/// Converts the values to their common type, keeping their order. Null and unknown fit any type.
pub(crate) fn unify(values: &[Value]) -> Result<Vec<Value>, Fault> {
    let typed: Vec<&Value> = values.iter().filter(|value| has_type(value)).collect();
    let [first, _, ..] = typed[..] else {
        return Ok(values.to_vec());
    };
    let has_string = typed.iter().any(|value| matches!(value, Value::String(_)));
    let fits = |value: &Value| match (first, value) {
        (Value::List(_) | Value::Set(_), Value::List(_) | Value::Set(_)) => true,
        _ if is_primitive(first) && is_primitive(value) && has_string => true,
        _ => first.kind() == value.kind(),
    };
    if let Some(odd) = typed.iter().find(|value| !fits(value)) {
        let (first, odd) = (first.kind(), odd.kind());
        return Err(Fault::invalid(format!(
            "{first} and {odd} have no type in common"
        )));
    }
    if is_primitive(first) {
        let converted = values.iter().map(|value| match value {
            Value::Bool(_) | Value::Number(_) if has_string => {
                value.to_text().unwrap_or_default().into()
            }
            _ => value.clone(),
        });
        return Ok(converted.collect());
    }

    let members = typed.iter().flat_map(|value| value.members());
    let members: Vec<Value> = members.cloned().collect();
    let members = match typed.iter().all(|value| same_shape(first, value)) {
        true => unify_columns(members, first.members().count())?,
        false => unify(&members)?,
    };
    let mut members = members.into_iter();
    let rebuilt = values.iter().map(|value| match value {
        Value::List(items) => Ok(Value::list(members.by_ref().take(items.len()))),
        Value::Set(items) => Value::set(members.by_ref().take(items.len())),
        Value::Map(entries) => Ok(Value::map(entries.keys().zip(members.by_ref()))),
        _ => Ok(value.clone()),
    });
    rebuilt.collect()
}

/// Tuples of one length, and objects with the same keys, may have a type for each position.
fn unify_columns(mut cells: Vec<Value>, width: usize) -> Result<Vec<Value>, Fault> {
    for start in 0..width {
        let column: Vec<Value> = cells.iter().skip(start).step_by(width).cloned().collect();
        let places = cells.iter_mut().skip(start).step_by(width);
        for (place, cell) in places.zip(unify(&column)?) {
            *place = cell;
        }
    }
    Ok(cells)
}

fn same_shape(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::List(left), Value::List(right)) => left.len() == right.len(),
        (Value::Map(left), Value::Map(right)) => left.keys().eq(right.keys()),
        _ => false,
    }
}

fn has_type(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Unknown)
}

fn is_primitive(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Number(_) | Value::String(_))
}
