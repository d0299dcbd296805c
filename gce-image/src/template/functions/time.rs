//! Functions on dates and times.

use std::fmt;
use std::ops::RangeInclusive;

use gcp_types::GoDuration;
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::scan::{take, take_while};
use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::go_template::{format_time, strftime};
use crate::template::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("formatdate", 2..=2, formatdate),
    Function::new("legacy_isotime", 0..=1, |call| match call.arguments {
        [] => timestamp(call),
        _ => Ok(format_time(&call.host.started, &call.text(0)?).into()),
    }),
    Function::new("legacy_strftime", 0..=1, |call| match call.arguments {
        [] => timestamp(call),
        _ => Ok(strftime(&call.host.started, &call.text(0)?).into()),
    }),
    Function::new("timeadd", 2..=2, timeadd),
    Function::new("timestamp", 0..=0, timestamp),
];

fn timestamp(call: &Call<'_>) -> Result<Value, Fault> {
    Ok(format!("{:.0}", call.host.started).into())
}

fn timeadd(call: &Call<'_>) -> Result<Value, Fault> {
    let (mut moment, text) = (Moment::argument(call, 0)?, call.text(1)?);
    let backwards = text.strip_prefix('-').filter(|rest| !rest.starts_with('+'));
    let length = backwards.unwrap_or(&text).parse::<GoDuration>();
    let length = length.map_err(|error| Fault::invalid(error.to_string()))?;
    let nanoseconds = i64::try_from(length.get().as_nanos())
        .map_err(|_| Fault::invalid("the duration is longer than 292 years"))?;
    let sign = if backwards.is_some() { -1 } else { 1 };
    let step = SignedDuration::from_nanos(sign * nanoseconds);
    let sum = moment.local.checked_add(step);
    moment.local = sum.map_err(|_| Fault::invalid("the result is after the year 9999"))?;
    Ok(moment.to_string().into())
}

fn formatdate(call: &Call<'_>) -> Result<Value, Fault> {
    let (layout, moment) = (call.text(0)?, Moment::argument(call, 1)?);
    let (mut text, mut rest) = (String::new(), layout.as_str());
    while let Some(first) = rest.chars().next() {
        if first.is_ascii_alphabetic() {
            let field = take_while(&mut rest, |c| c == first);
            text += &moment.field(field).ok_or_else(|| {
                Fault::invalid(format!(
                    "{field} is not a part of a date; put literal letters in single quotes"
                ))
            })?;
            continue;
        }
        take(&mut rest, first);
        if first != '\'' || take(&mut rest, '\'') {
            text.push(first);
            continue;
        }
        loop {
            text += take_while(&mut rest, |c| c != '\'');
            if !take(&mut rest, '\'') {
                return Err(Fault::invalid("a ' in the format is never closed"));
            }
            if !take(&mut rest, '\'') {
                break;
            }
            text.push('\'');
        }
    }
    Ok(text.into())
}

/// A time of day with its offset. It prints as RFC 3339, in whole seconds.
pub(super) struct Moment {
    local: DateTime,
    minutes_east: i16,
}

impl Moment {
    fn argument(call: &Call<'_>, index: usize) -> Result<Self, Fault> {
        let text = call.text(index)?;
        Self::from_rfc_3339(&text).ok_or_else(|| {
            Fault::invalid(format!(
                "{text:?} is not an RFC 3339 timestamp, such as 2006-01-02T15:04:05Z"
            ))
        })
    }

    fn from_rfc_3339(mut text: &str) -> Option<Self> {
        let rest = &mut text;
        let date = take_date(rest, 2)?;
        let time = take(rest, 'T').then(|| take_time(rest, 2))??;
        Some(Self {
            local: date.to_datetime(time),
            minutes_east: offset(rest)?,
        })
    }

    /// YAML may leave out leading zeros, the time, or after a space the offset.
    pub(super) fn from_yaml(mut text: &str) -> Option<Self> {
        let rest = &mut text;
        let date = take_date(rest, 1)?;
        let (time, minutes_east) = match take_while(rest, |c| "Tt ".contains(c)) {
            "T" | "t" => (take_time(rest, 1)?, offset(rest)?),
            " " => (take_time(rest, 1).filter(|_| rest.is_empty())?, 0),
            "" if rest.is_empty() => (jiff::civil::Time::midnight(), 0),
            _ => return None,
        };
        Some(Self {
            local: date.to_datetime(time),
            minutes_east,
        })
    }

    fn field(&self, field: &str) -> Option<String> {
        let conversion = match field {
            "YYYY" => "%Y",
            "YY" => return Some(format!("{:02}", self.local.year() % 100)),
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            "ZZZ" if self.minutes_east == 0 => "UTC",
            "Z" if self.minutes_east == 0 => "Z",
            "ZZZZZ" | "Z" => return Some(self.offset(":")),
            "ZZZZ" | "ZZZ" => return Some(self.offset("")),
            _ => return None,
        };
        jiff::fmt::strtime::format(conversion, self.local).ok()
    }

    fn offset(&self, separator: &str) -> String {
        let sign = if self.minutes_east < 0 { '-' } else { '+' };
        let minutes = self.minutes_east.abs();
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.field("Z").unwrap_or_default();
        write!(f, "{:.0}{offset}", self.local)
    }
}

fn take_number<T: std::str::FromStr>(rest: &mut &str, lengths: RangeInclusive<usize>) -> Option<T> {
    let digits = take_while(rest, |c| c.is_ascii_digit());
    lengths
        .contains(&digits.len())
        .then(|| digits.parse().ok())?
}

fn take_after(rest: &mut &str, mark: char, least_digits: usize) -> Option<i8> {
    take(rest, mark).then(|| take_number(rest, least_digits..=2))?
}

fn take_date(rest: &mut &str, least_digits: usize) -> Option<jiff::civil::Date> {
    let year = take_number(rest, 4..=4)?;
    let month = take_after(rest, '-', least_digits)?;
    jiff::civil::Date::new(year, month, take_after(rest, '-', least_digits)?).ok()
}

fn take_time(rest: &mut &str, least_digits: usize) -> Option<jiff::civil::Time> {
    let hour = take_number(rest, least_digits..=2)?;
    let minute = take_after(rest, ':', least_digits)?;
    let second = take_after(rest, ':', least_digits)?;
    let fraction = match take(rest, '.') {
        true => Some(take_while(rest, |c| c.is_ascii_digit())).filter(|it| !it.is_empty())?,
        false => "",
    };
    let nanosecond = format!("{fraction:0<9.9}").parse().ok()?;
    jiff::civil::Time::new(hour, minute, second, nanosecond).ok()
}

/// In minutes, if the text is an offset and nothing else.
fn offset(mut text: &str) -> Option<i16> {
    let rest = &mut text;
    let sign = match take_while(rest, |c| "Z+-".contains(c)) {
        "Z" if rest.is_empty() => return Some(0),
        "+" => 1,
        "-" => -1,
        _ => return None,
    };
    let (hours, minutes): (i16, _) = (take_number(rest, 2..=2)?, take_after(rest, ':', 2)?);
    let is_valid = rest.is_empty() && hours < 24 && minutes < 60;
    is_valid.then(|| sign * (hours * 60 + i16::from(minutes)))
}
