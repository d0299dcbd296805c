//! Packer's arithmetic, which is binary with 512 bits of precision.
//!
//! A number is held as the shortest decimal that stands for its binary value, which is also how
//! Packer prints it. So `1 / 3 * 3` is 1 in both.

use bigdecimal::num_bigint::{BigInt, BigUint};
use bigdecimal::{BigDecimal, One, Pow, Zero};

use crate::template::fault::Fault;

const PRECISION: i64 = 512;
/// A number other than 0 lies between ten to the minus this and ten to this.
const LARGEST_EXPONENT: i64 = 1000;

pub(crate) fn add(left: &BigDecimal, right: &BigDecimal) -> Result<BigDecimal, Fault> {
    if is_plain(left) && is_plain(right) {
        return Ok(left + right);
    }
    let (left, right) = (Binary::of(left)?, Binary::of(right)?);
    let exponent = left.exponent.min(right.exponent);
    let aligned = |term: Binary| term.mantissa << (term.exponent - exponent);
    Binary::nearest(&(aligned(left) + aligned(right)), &BigInt::one(), exponent).to_decimal()
}

pub(crate) fn subtract(left: &BigDecimal, right: &BigDecimal) -> Result<BigDecimal, Fault> {
    add(left, &-right)
}

pub(crate) fn multiply(left: &BigDecimal, right: &BigDecimal) -> Result<BigDecimal, Fault> {
    if is_plain(left) && is_plain(right) {
        return Ok(left * right);
    }
    let (left, right) = (Binary::of(left)?, Binary::of(right)?);
    let product = left.mantissa * right.mantissa;
    Binary::nearest(&product, &BigInt::one(), left.exponent + right.exponent).to_decimal()
}

pub(crate) fn divide(left: &BigDecimal, right: &BigDecimal) -> Result<BigDecimal, Fault> {
    if right.is_zero() {
        return Err(Fault::invalid("cannot divide by zero"));
    }
    let (left, right) = (Binary::of(left)?, Binary::of(right)?);
    let exponent = left.exponent - right.exponent;
    Binary::nearest(&left.mantissa, &right.mantissa, exponent).to_decimal()
}

/// It has the sign of `left`, and is `left` itself if `right` is 0.
pub(crate) fn remainder(left: &BigDecimal, right: &BigDecimal) -> Result<BigDecimal, Fault> {
    if right.is_zero() {
        return Ok(left.clone());
    }
    if is_plain(left) && is_plain(right) {
        return Ok(left % right);
    }
    let times = divide(left, right)?.with_scale(0);
    subtract(left, &multiply(right, &times)?)
}

/// The value of a number as a template writes it.
pub(crate) fn parse_number(text: &str) -> Result<BigDecimal, Fault> {
    if text.len() as i64 > LARGEST_EXPONENT {
        return Err(out_of_range());
    }
    let number = text.parse().map_err(|_| out_of_range())?;
    check_range(&number)?;
    match number.digits() {
        _ if number.is_zero() => Ok(BigDecimal::zero()),
        0..150 => Ok(number),
        _ => Binary::of(&number)?.to_decimal(),
    }
}

/// A whole number so small that sums and products of two need no rounding.
fn is_plain(number: &BigDecimal) -> bool {
    number.fractional_digit_count() == 0 && number.digits() < 75
}

fn check_range(number: &BigDecimal) -> Result<(), Fault> {
    let magnitude = (number.digits() as i64).saturating_sub(number.fractional_digit_count());
    match (1 - LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(&magnitude) {
        true => Ok(()),
        false => Err(out_of_range()),
    }
}

fn out_of_range() -> Fault {
    Fault::limit(format!(
        "a number may have at most {LARGEST_EXPONENT} digits before or after its point"
    ))
}

/// `mantissa` times two to the `exponent`.
struct Binary {
    mantissa: BigInt,
    exponent: i64,
}

impl Binary {
    fn of(number: &BigDecimal) -> Result<Self, Fault> {
        check_range(number)?;
        let (digits, scale) = number.as_bigint_and_exponent();
        let power: BigInt = Pow::pow(BigInt::from(10), scale.unsigned_abs());
        Ok(match scale {
            0.. => Self::nearest(&digits, &power, 0),
            _ => Self::nearest(&(digits * power), &BigInt::one(), 0),
        })
    }

    /// Rounds `above / below * 2^exponent`, with ties to even. `below` is not 0.
    fn nearest(above: &BigInt, below: &BigInt, exponent: i64) -> Self {
        if above.is_zero() {
            return Self {
                mantissa: BigInt::zero(),
                exponent: 0,
            };
        }
        // Enough that the quotient has bits to spare.
        let shift = (PRECISION + 2 + below.bits() as i64 - above.bits() as i64).max(0);
        let scaled = above.magnitude() << shift;
        let quotient = &scaled / below.magnitude();
        let spare = quotient.bits() - PRECISION as u64;
        let mut kept = &quotient >> spare;
        let is_tie =
            quotient.trailing_zeros() == Some(spare - 1) && (scaled % below.magnitude()).is_zero();
        if quotient.bit(spare - 1) && (!is_tie || kept.bit(0)) {
            kept += 1u8;
        }
        Self {
            mantissa: BigInt::from_biguint(above.sign() * below.sign(), kept),
            exponent: exponent - shift + spare as i64,
        }
    }

    /// The shortest decimal that lies within half a unit of the last bit.
    fn to_decimal(&self) -> Result<BigDecimal, Fault> {
        if self.mantissa.is_zero() {
            return Ok(BigDecimal::zero());
        }
        let half_exponent = self.exponent - 1;
        let (half, scale): (BigUint, i64) = match half_exponent {
            0.. => (BigUint::one() << half_exponent, 0),
            _ => (
                Pow::pow(BigUint::from(5u8), half_exponent.unsigned_abs()),
                -half_exponent,
            ),
        };
        let exact = self.mantissa.magnitude() * 2u8 * &half;
        let upper = (&exact + &half).to_string();
        let width = upper.len();
        let lower = format!("{:0>width$}", (&exact - &half).to_string());
        let pairs = lower.bytes().zip(upper.bytes());
        let shared = pairs.take_while(|(low, high)| low == high).count();
        let dropped = width.saturating_sub(shared + 1);
        let unit: BigUint = Pow::pow(BigUint::from(10u8), dropped);

        let mut digits = &exact / &unit;
        let down = &digits * &unit;
        let (below, above) = (&exact - &down, down + &unit - &exact);
        let up_is_nearer = above < below || (above == below && digits.bit(0));
        if below > half || (above <= half && up_is_nearer) {
            digits += 1u8;
        }
        let digits = BigInt::from_biguint(self.mantissa.sign(), digits);
        let number = BigDecimal::new(digits, scale - dropped as i64).normalized();
        check_range(&number)?;
        Ok(match number.fractional_digit_count() {
            0.. => number,
            _ => number.with_scale(0),
        })
    }
}
