//! Google's rules for names, fingerprints and query values.
//!
//! They are written apart from `gcp-types`' checks on purpose: a mistake there must fail here.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::errors::{invalid, not_ready, required, stale_fingerprint};
pub(super) use crate::json::{int64, items, text};
use crate::server::{ApiError, Call};

static NAME: Pattern = LazyLock::new(|| Regex::new("^[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?$").ok());

pub(super) type Pattern = LazyLock<Option<Regex>>;

/// Whether `text` matches and has at most 63 characters.
pub(super) fn fits(pattern: &Pattern, text: &str) -> bool {
    text.chars().count() <= 63
        && pattern
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(text))
}

pub(super) fn check_name<'a>(field: &str, name: &'a Value) -> Result<&'a str, ApiError> {
    let name = name.as_str().ok_or_else(|| required(field))?;
    if !fits(&NAME, name) {
        return Err(invalid(
            field,
            name,
            "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'",
        ));
    }
    Ok(name)
}

/// Refuses a disk or image that is being made or deleted.
pub(super) fn check_ready(path: &str, resource: &Value) -> Result<(), ApiError> {
    if resource["status"] != "READY" {
        return Err(not_ready(path));
    }
    Ok(())
}

/// Whether an image, a disk or an attached disk has a guest OS feature.
pub(super) fn has_feature(resource: &Value, feature: &str) -> bool {
    items(&resource["guestOsFeatures"])
        .iter()
        .any(|present| present["type"] == feature)
}

/// Fingerprints are bytes, which clients may write in either base64 alphabet.
pub(super) fn check_fingerprint(of: &str, current: &Value, seen: &Value) -> Result<(), ApiError> {
    let seen = text(seen).replace('+', "-").replace('/', "_");
    if seen.trim_end_matches('=') != text(current).trim_end_matches('=') {
        return Err(stale_fingerprint(of));
    }
    Ok(())
}

pub(super) fn query_number<T>(
    call: &Call,
    name: &str,
    range: RangeInclusive<T>,
) -> Result<Option<T>, ApiError>
where
    T: FromStr + PartialOrd + Display,
{
    let parse = |given: &str| {
        let number = given.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            invalid(
                name,
                given,
                format!("Must be from {} to {}.", range.start(), range.end()),
            )
        })
    };
    call.query(name).map(parse).transpose()
}

pub(super) fn query_flag(call: &Call, name: &str) -> Result<Option<bool>, ApiError> {
    let parse = |given: &str| {
        given
            .to_lowercase()
            .parse()
            .map_err(|_| invalid(name, given, "Must be true or false."))
    };
    call.query(name).map(parse).transpose()
}
