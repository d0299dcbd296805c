//! Sets, made of lists or of other sets.

use std::collections::HashSet;

use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::host::ITEM;
use crate::template::value::{Value, unify};

const MOST_COMBINATIONS: usize = 100_000;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("setintersection", 1..=usize::MAX, setintersection),
    Function::new("setproduct", 2..=usize::MAX, setproduct),
    Function::new("setunion", 1..=usize::MAX, |call| {
        Value::set(operands(call)?.concat())
    }),
];

fn operands<'a>(call: &'a Call<'_>) -> Result<Vec<&'a [Value]>, Fault> {
    let indexes = 0..call.arguments.len();
    indexes.map(|index| call.items(index)).collect()
}

fn setintersection(call: &Call<'_>) -> Result<Value, Fault> {
    let operands = operands(call)?;
    let items = unify(&operands.concat())?;
    let mut rest = items.iter();
    let common = operands
        .iter()
        .map(|operand| rest.by_ref().take(operand.len()).collect::<HashSet<_>>())
        .reduce(|common, next| &common & &next);
    Value::set(common.into_iter().flatten().cloned())
}

/// A list if every argument is one, and otherwise a set.
fn setproduct(call: &Call<'_>) -> Result<Value, Fault> {
    let factors = operands(call)?.into_iter().map(unify);
    let factors = factors.collect::<Result<Vec<_>, _>>()?;
    let total = factors.iter().map(Vec::len).fold(1, usize::saturating_mul);
    if total > MOST_COMBINATIONS {
        return Err(Fault::limit(format!(
            "the product has more than {MOST_COMBINATIONS} combinations"
        )));
    }
    // Each item is repeated once for every combination of the other factors.
    for factor in factors.iter().filter(|factor| !factor.is_empty()) {
        let weight: u64 = factor.iter().map(|item| ITEM + item.weight()).sum();
        let repeats = (total / factor.len()) as u64;
        call.host.spend(weight.saturating_mul(repeats))?;
    }
    let combinations = (0..total).map(|number| {
        let mut stride = total;
        Value::list(factors.iter().filter_map(|factor| {
            stride /= factor.len();
            factor.get(number / stride % factor.len()).cloned()
        }))
    });
    let is_set = |argument: &Value| matches!(argument, Value::Set(_));
    match call.arguments.iter().any(is_set) {
        true => Value::set(combinations),
        false => Ok(Value::list(combinations)),
    }
}

#[cfg(test)]
mod tests {
    use crate::template::functions::testing::Folder;

    #[test]
    fn a_huge_product_is_refused_before_it_is_made() {
        let folder = Folder::new();
        let factors = "[for n in range(20) : range(1000)]";
        folder.assert_refuses(&format!("setproduct({factors}...)"), "100000 combinations");
        let emptied = format!("length(setproduct(concat({factors}, [[]])...))");
        assert_eq!(folder.evaluate(&emptied), Ok(0.into()));

        let wide = "concat([range(300), range(300)], [for n in range(1000) : [n]])";
        folder.assert_refuses(&format!("setproduct({wide}...)"), "expands to more than");
    }
}
