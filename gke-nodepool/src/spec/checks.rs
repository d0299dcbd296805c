//! Rules that fields of many kinds share.

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::time::Duration;

use gcp_types::internal::ResourceLink;
use gcp_types::{
    DiagnosticCode, Diagnostics, GoDuration, Input, InvalidValue, Region, ResourceName,
};

/// The largest count that the API holds in 32 bits.
pub(super) const INT32_MAX: u32 = i32::MAX.unsigned_abs();

pub(super) fn check_range(
    path: &str,
    number: Option<impl Into<u32>>,
    range: RangeInclusive<u32>,
    problems: &mut Diagnostics,
) {
    if let Some(number) = number.map(Into::into).filter(|n| !range.contains(n)) {
        let message = match range.into_inner() {
            (least, INT32_MAX) if number < least => format!("it must be at least {least}"),
            (_, INT32_MAX) => format!("{number} is more than the API can hold"),
            (least, most) => format!("it must be from {least} to {most}, not {number}"),
        };
        problems.error(path, DiagnosticCode::Limit, message);
    }
}

pub(super) fn check_duration(
    path: &str,
    length: Option<Duration>,
    range: RangeInclusive<Duration>,
    problems: &mut Diagnostics,
) {
    if let Some(length) = length.filter(|length| !range.contains(length)) {
        let [least, most, length] = [*range.start(), *range.end(), length].map(GoDuration::from);
        let message = format!("it must be from {least} to {most}, not {length}");
        problems.error(path, DiagnosticCode::Limit, message);
    }
}

/// Reports the second of those `options` that are chosen.
pub(super) fn check_exclusive(options: &[(&str, bool)], problems: &mut Diagnostics) {
    let mut chosen = options.iter().filter(|(_, is_chosen)| *is_chosen);
    if let (Some((first, _)), Some((second, _))) = (chosen.next(), chosen.next()) {
        let message = format!("{first} and {second} exclude each other; choose one");
        problems.invalid(second, message);
    }
}

/// Reports each list item whose key an earlier one has. An invalid item has no key.
pub(super) fn check_unique<K: Display + Eq + Hash>(
    keys: impl Iterator<Item = Option<K>>,
    problems: &mut Diagnostics,
) {
    let mut seen = HashSet::new();
    for (index, key) in keys.enumerate() {
        if let Some(twin) = key.and_then(|key| seen.replace(key)) {
            problems.invalid(&format!("[{index}]"), format!("{twin} is listed twice"));
        }
    }
}

pub(super) fn is_word(text: &str) -> bool {
    let is_allowed = |c: char| matches!(c, 'A'..='Z' | '0'..='9' | '_');
    !text.is_empty() && text.chars().all(is_allowed)
}

/// Google adds words to its enums, so one that is spelt like them passes with a warning.
pub(super) fn check_word(word: &str, known: &[&str], problems: &mut Diagnostics) {
    let list = known.join(", ");
    if !is_word(word) {
        problems.invalid(
            "",
            format!("{word:?} is not one of the API's words, such as {list}"),
        );
    } else if !known.contains(&word) && !word.ends_with("UNSPECIFIED") {
        warn(
            "",
            format!("{word} is none of {list}; GKE may refuse it"),
            problems,
        );
    }
}

/// Checks the name of, or the link to, a member of `collection`, and gives the link.
pub(super) fn check_reference(
    path: &str,
    reference: Option<&str>,
    collection: &str,
    problems: &mut Diagnostics,
) -> Option<ResourceLink> {
    let text = reference?;
    if !text.contains('/') {
        problems.check(path, &Input::<ResourceName>::from(text));
        return None;
    }
    let link = problems.take(path, Input::<ResourceLink>::from(text))?;
    if link.collection() != collection {
        let rule = format!("it leads to {}, not to {collection}", link.collection());
        problems.invalid(path, InvalidValue::new("link", text, rule));
        return None;
    }
    Some(link)
}

/// The same for a resource that must be in the cluster's region.
pub(super) fn check_regional_reference(
    path: &str,
    reference: Option<&str>,
    collection: &str,
    region: Option<&Region>,
    problems: &mut Diagnostics,
) -> Option<ResourceLink> {
    let link = check_reference(path, reference, collection, problems)?;
    if let Some(region) = region
        && link
            .location()
            .is_none_or(|place| place.region() != *region)
    {
        problems.invalid(
            path,
            format!("{link} is outside the cluster's region, {region}"),
        );
    }
    Some(link)
}

pub(super) fn missing(path: &str, message: &str, problems: &mut Diagnostics) {
    problems.error(path, DiagnosticCode::MissingValue, message);
}

pub(super) fn warn(path: &str, message: impl Display, problems: &mut Diagnostics) {
    problems.warning(path, DiagnosticCode::InvalidValue, message);
}
