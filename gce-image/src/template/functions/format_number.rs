//! Numbers as Go's `math/big` prints them.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, Zero};

use super::format::Verb;
use crate::template::fault::Fault;

/// The precision of Packer's numbers.
const BITS: u64 = 512;

/// For `%b`, `%d`, `%o`, `%x` and `%X`.
pub(super) fn whole(verb: &Verb<'_>, number: &BigDecimal) -> Result<String, Fault> {
    if !number.is_integer() {
        let message = format!("%{} needs a whole number", verb.letter);
        return Err(Fault::invalid(message));
    }
    if number.is_zero() && verb.precision == Some(0) {
        return Ok(String::new());
    }
    let (size, _) = number.abs().with_scale(0).into_bigint_and_exponent();
    let (prefix, digits) = match verb.letter {
        'b' => ("0b", format!("{size:b}")),
        'o' => ("0", format!("{size:o}")),
        'x' => ("0x", format!("{size:x}")),
        'X' => ("0X", format!("{size:X}")),
        _ => ("", size.to_string()),
    };
    let start = [sign(verb, number), if verb.has('#') { prefix } else { "" }].concat();
    let least = match verb.precision {
        None if verb.has('0') && !verb.has('-') => verb.width.saturating_sub(start.len()),
        precision => precision.unwrap_or(0),
    };
    Ok(pad(verb, &format!("{start}{digits:0>least$}")))
}

/// For `%e`, `%E`, `%f`, `%g` and `%G`.
pub(super) fn decimal(verb: &Verb<'_>, number: &BigDecimal) -> String {
    let size = number.abs();
    let places = verb.precision.unwrap_or(6);
    let mut digits = match (verb.letter, verb.precision) {
        ('f', _) => rounded(&size, places as i64).to_plain_string(),
        ('e' | 'E', _) => scientific(&significant(&size, places + 1), places),
        (_, None) => shortest(&size),
        (_, Some(most)) => compact(&significant(&size, most.max(1)), most.max(1)),
    };
    if verb.letter.is_ascii_uppercase() {
        digits.make_ascii_uppercase();
    }
    let sign = sign(verb, number);
    let least = match verb.has('0') {
        true => verb.width.saturating_sub(sign.len()),
        false => 0,
    };
    pad(verb, &format!("{sign}{digits:0>least$}"))
}

/// For `%v`.
pub(super) fn shortest(number: &BigDecimal) -> String {
    let sign = if number.is_negative() { "-" } else { "" };
    format!("{sign}{}", compact(&number.abs().normalized(), 6))
}

fn sign(verb: &Verb<'_>, number: &BigDecimal) -> &'static str {
    match number.is_negative() {
        true => "-",
        false if verb.has('+') => "+",
        false if verb.has(' ') => " ",
        false => "",
    }
}

fn pad(verb: &Verb<'_>, text: &str) -> String {
    let width = verb.width;
    match verb.has('-') {
        true => format!("{text:<width$}"),
        false => format!("{text:>width$}"),
    }
}

/// The power of ten of the first digit.
fn exponent(size: &BigDecimal) -> i64 {
    match size.is_zero() {
        true => 0,
        false => size.digits() as i64 - size.fractional_digit_count() - 1,
    }
}

/// Scientific if it is tiny, or has more than `most` digits before the point.
fn compact(size: &BigDecimal, most: usize) -> String {
    match (-4..most as i64).contains(&exponent(size)) {
        true => size.to_plain_string(),
        false => scientific(size, size.digits() as usize - 1),
    }
}

fn scientific(size: &BigDecimal, places: usize) -> String {
    let digits = size.as_bigint_and_exponent().0.to_string();
    let (first, others) = digits.split_at_checked(1).unwrap_or_default();
    let point = if places == 0 { "" } else { "." };
    format!("{first}{point}{others:0<places$}e{:+03}", exponent(size))
}

fn significant(size: &BigDecimal, digits: usize) -> BigDecimal {
    rounded(size, digits as i64 - 1 - exponent(size)).normalized()
}

fn rounded(size: &BigDecimal, places: i64) -> BigDecimal {
    nearest_binary(size).with_scale_round(places, RoundingMode::HalfEven)
}

/// Packer holds 0.15 as a little more and 0.35 as a little less, which decides how they round.
fn nearest_binary(size: &BigDecimal) -> BigDecimal {
    let (digits, scale) = size.as_bigint_and_exponent();
    let Ok(scale @ 1..) = u32::try_from(scale) else {
        return size.clone();
    };
    let divisor = BigInt::from(10).pow(scale);
    let Ok(mut shift @ 1..) = u32::try_from((BITS + divisor.bits()).saturating_sub(digits.bits()))
    else {
        return size.clone();
    };
    if ((&digits << shift) / &divisor).bits() > BITS {
        shift -= 1;
    }
    let mantissa = ((digits << shift) + (&divisor >> 1_u32)) / divisor;
    BigDecimal::new(mantissa * BigInt::from(5).pow(shift), shift.into())
}
