//! Rules for the settings that builds share with sweeps, pruning and copies.

use std::time::Duration;

use gcp_types::internal::{check_label_value, check_rfc1035};
use gcp_types::{Diagnostics, GoDuration, Input, InvalidValue};

pub(crate) fn check_owner(owner: Option<&str>, problems: &mut Diagnostics) {
    if let Some(owner) = owner
        && let Err(rule) = check_label_value(owner)
    {
        problems.invalid("owner", InvalidValue::new("owner", owner, rule));
    }
}

pub(crate) fn check_storage_location(place: Option<&str>, problems: &mut Diagnostics) {
    if let Some(place) = place
        && let Err(rule) = check_rfc1035(place, 63)
    {
        let invalid = InvalidValue::new("storage location", place, rule);
        problems.invalid("storage_location", invalid);
    }
}

/// Gives its length, if it has one.
pub(crate) fn check_timeout(
    path: &str,
    limit: &Input<GoDuration>,
    problems: &mut Diagnostics,
) -> Option<Duration> {
    problems.check(path, limit);
    let length = limit.get()?.get();
    if length.is_zero() {
        problems.invalid(path, "a timeout must be longer than zero");
    }
    Some(length)
}
