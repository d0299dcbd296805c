//! Numbers.

use bigdecimal::num_bigint::{BigInt, Sign};
use bigdecimal::{BigDecimal, RoundingMode, Signed, Zero};

use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::host::ITEM;
use crate::template::value::{Value, add};

/// Packer's own limit, so `try` may catch it.
const LONGEST_RANGE: usize = 1024;
const MOST_DIGITS: usize = 512;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("abs", 1..=1, |call| Ok(call.number(0)?.abs().into())),
    Function::new("ceil", 1..=1, |call| round(call, RoundingMode::Ceiling)),
    Function::new("floor", 1..=1, |call| round(call, RoundingMode::Floor)),
    Function::new("log", 2..=2, |call| {
        from_float(float(call, 0)?.ln() / float(call, 1)?.ln())
    }),
    Function::new("max", 1..=usize::MAX, |call| pick(call, Ord::max)),
    Function::new("min", 1..=usize::MAX, |call| pick(call, Ord::min)),
    Function::new("parseint", 2..=2, parseint),
    Function::new("pow", 2..=2, |call| {
        from_float(power(float(call, 0)?, float(call, 1)?))
    }),
    Function::new("range", 1..=3, range),
    Function::new("signum", 1..=1, |call| Ok(call.integer(0)?.signum().into())),
    Function::new("sum", 1..=1, sum),
];

fn round(call: &Call<'_>, mode: RoundingMode) -> Result<Value, Fault> {
    Ok(call.number(0)?.with_scale_round(0, mode).into())
}

fn pick(call: &Call<'_>, better: fn(BigDecimal, BigDecimal) -> BigDecimal) -> Result<Value, Fault> {
    let mut best = call.number(0)?;
    for index in 1..call.arguments.len() {
        best = better(best, call.number(index)?);
    }
    Ok(best.into())
}

/// By way of text, which rounds correctly.
fn float(call: &Call<'_>, index: usize) -> Result<f64, Fault> {
    let nearest = call.number(index)?.to_scientific_notation().parse().ok();
    nearest
        .filter(|nearest: &f64| nearest.is_finite())
        .ok_or_else(|| Fault::invalid(format!("argument {} is too large", index + 1)))
}

/// With the fewest digits that identify the float, as Packer prints it.
fn from_float(float: f64) -> Result<Value, Fault> {
    let number = format!("{float:e}").parse::<BigDecimal>();
    number
        .map(Value::from)
        .map_err(|_| Fault::invalid("the result is not a finite number"))
}

/// Multiplies in the order that Go does, since `powf` often differs in the last digit.
fn power(base: f64, exponent: f64) -> f64 {
    let (mut whole, mut fraction) = (exponent.abs().trunc(), exponent.abs().fract());
    if base == 0.0 || whole >= i64::MAX as f64 {
        return base.powf(exponent);
    }
    let mut result = 1.0;
    if exponent.abs() == 0.5 {
        result = base.sqrt();
    } else if fraction != 0.0 {
        if fraction > 0.5 {
            (whole, fraction) = (whole + 1.0, fraction - 1.0);
        }
        result = (fraction * base.ln()).exp();
    }
    let (mut bits, mut square) = (whole as u64, base);
    while bits != 0 {
        if bits & 1 == 1 {
            result *= square;
        }
        (bits, square) = (bits >> 1, square * square);
    }
    match exponent < 0.0 {
        true => result.recip(),
        false => result,
    }
}

fn parseint(call: &Call<'_>) -> Result<Value, Fault> {
    let Value::String(text) = call.value(0) else {
        return Err(call.wrong(0, "a string"));
    };
    let base = u32::try_from(call.integer(1)?).ok();
    let base = base
        .filter(|base| (2..=62).contains(base))
        .ok_or_else(|| Fault::invalid("the base must be from 2 to 62"))?;
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => (Sign::Minus, digits),
        None => (Sign::Plus, text.strip_prefix('+').unwrap_or(text)),
    };
    if digits.len() > MOST_DIGITS {
        let message = format!("the number has more than {MOST_DIGITS} digits");
        return Err(Fault::limit(message));
    }
    let values = digits.bytes().map(|digit| match digit {
        b'0'..=b'9' => Some(digit - b'0'),
        b'a'..=b'z' => Some(digit - b'a' + 10),
        b'A'..=b'Z' if base <= 36 => Some(digit - b'A' + 10),
        b'A'..=b'Z' => Some(digit - b'A' + 36),
        _ => None,
    });
    values
        .collect::<Option<Vec<u8>>>()
        .filter(|values| !values.is_empty())
        .and_then(|values| BigInt::from_radix_be(sign, &values, base))
        .map(|number| BigDecimal::from(number).into())
        .ok_or_else(|| Fault::invalid(format!("{text:?} is not a whole number in base {base}")))
}

fn range(call: &Call<'_>) -> Result<Value, Fault> {
    let (mut next, end) = match call.arguments.len() {
        1 => (BigDecimal::zero(), call.number(0)?),
        _ => (call.number(0)?, call.number(1)?),
    };
    let descends = end < next;
    let step = match call.arguments.len() {
        3 => call.number(2)?,
        _ if descends => BigDecimal::from(-1),
        _ => BigDecimal::from(1),
    };
    if next != end && (step.is_zero() || step.is_negative() != descends) {
        return Err(Fault::invalid(
            "the step must lead from the start to the end",
        ));
    }
    let mut numbers = Vec::new();
    while next != end && (end < next) == descends {
        if numbers.len() == LONGEST_RANGE {
            let message = format!("the range has more than {LONGEST_RANGE} numbers");
            // There is no result to pay for, and `try` could repeat the work without end.
            call.host.spend(LONGEST_RANGE as u64 * ITEM)?;
            return Err(Fault::invalid(message));
        }
        numbers.push(next.clone().into());
        next = add(&next, &step)?;
    }
    Ok(Value::list(numbers))
}

fn sum(call: &Call<'_>) -> Result<Value, Fault> {
    let numbers = call.items_as(0, "a number", Value::to_number)?;
    let Some((first, rest)) = numbers.split_first() else {
        return Err(Fault::invalid("the list is empty"));
    };
    let total = rest
        .iter()
        .try_fold(first.clone(), |total, next| add(&total, next));
    total.map(Value::from)
}

#[cfg(test)]
mod tests {
    use crate::template::functions::testing::Folder;

    #[test]
    fn what_is_too_large_is_refused_with_its_cause() {
        let folder = Folder::new();
        folder.assert_refuses("range(1e18)", "more than 1024 numbers");
        folder.assert_refuses("range(0, 1, 0)", "the step must lead");
        folder.assert_refuses("pow(9, 1e18)", "not a finite number");
        let digits = "1".repeat(513);
        folder.assert_refuses(&format!(r#"parseint("{digits}", 2)"#), "512 digits");
    }
}
