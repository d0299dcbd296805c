use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::internal::text_value;
use crate::{Input, InvalidValue};

const MICROSECOND: u128 = 1_000;
const MILLISECOND: u128 = 1_000 * MICROSECOND;
const SECOND: u128 = 1_000 * MILLISECOND;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;

/// A length of time as Go writes it, such as `90s`, `1.5h` or `1h5m2s`.
///
/// The units are `h`, `m`, `s`, `ms`, `us` and `ns`. It is never negative. Setters that take one
/// also take a [`Duration`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(Duration);

impl GoDuration {
    /// The same length as a standard duration.
    pub fn get(self) -> Duration {
        self.0
    }
}

impl FromStr for GoDuration {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        parse(text)
            .map(Self)
            .map_err(|rule| InvalidValue::new("duration", text, rule))
    }
}

const TOO_LONG: &str = "it is too long";

fn parse(text: &str) -> Result<Duration, &'static str> {
    if text.starts_with('-') {
        return Err("it must not be negative");
    }
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: u128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_number(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_number).unwrap_or(tail.len()));
        total = total
            .checked_add(nanoseconds(number, unit)?)
            .ok_or(TOO_LONG)?;
        if tail.is_empty() {
            let seconds = u64::try_from(total / SECOND).map_err(|_| TOO_LONG)?;
            return Ok(Duration::new(seconds, (total % SECOND) as u32));
        }
        rest = tail;
    }
}

fn nanoseconds(number: &str, unit: &str) -> Result<u128, &'static str> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err("expected numbers with units, such as 90s or 1h30m");
    }
    let unit = match unit {
        "h" => HOUR,
        "m" => MINUTE,
        "s" => SECOND,
        "ms" => MILLISECOND,
        // Both the micro sign and the Greek letter.
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ns" => 1,
        "" => return Err("a number needs a unit, as in 90s or 5m"),
        _ => return Err("the units are h, m, s, ms, us and ns"),
    };
    let digit = |byte: u8| u128::from(byte - b'0');
    let whole = whole.bytes().try_fold(0, |sum: u128, byte| {
        sum.checked_mul(10)?.checked_add(digit(byte))
    });
    let fraction = fraction
        .bytes()
        .rev()
        .fold(0, |sum, byte| (sum + digit(byte) * unit) / 10);
    whole
        .and_then(|whole| whole.checked_mul(unit)?.checked_add(fraction))
        .ok_or(TOO_LONG)
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_nanos() {
            0 => f.write_str("0s"),
            total @ ..MICROSECOND => write!(f, "{total}ns"),
            total @ ..MILLISECOND => write!(f, "{}\u{b5}s", decimal(total, MICROSECOND)),
            total @ ..SECOND => write!(f, "{}ms", decimal(total, MILLISECOND)),
            total => {
                if total >= HOUR {
                    write!(f, "{}h", total / HOUR)?;
                }
                if total >= MINUTE {
                    write!(f, "{}m", total % HOUR / MINUTE)?;
                }
                write!(f, "{}s", decimal(total % MINUTE, SECOND))
            }
        }
    }
}

fn decimal(nanoseconds: u128, unit: u128) -> String {
    let width = unit.ilog10() as usize;
    let text = format!("{}.{:0width$}", nanoseconds / unit, nanoseconds % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

text_value!(GoDuration);

impl From<Duration> for GoDuration {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl From<GoDuration> for Duration {
    fn from(duration: GoDuration) -> Self {
        duration.0
    }
}

impl From<Duration> for Input<GoDuration> {
    fn from(duration: Duration) -> Self {
        GoDuration(duration).into()
    }
}
