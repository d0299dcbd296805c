//! GKE's version names.

use gcp_types::InvalidValue;

/// The numbers of `1.33`, `1.33.4` or `1.33.4-gke.1200`. An alias has none.
pub(crate) fn version_numbers(version: &str) -> Option<Vec<u64>> {
    let (release, build) = match version.split_once("-gke.") {
        Some((release, build)) => (release, Some(build)),
        None => (version, None),
    };
    let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
    let numbers: Vec<u64> = release
        .split('.')
        .chain(build)
        .map(number)
        .collect::<Option<_>>()?;
    matches!((numbers.len(), build), (2 | 3, None) | (4, Some(_))).then_some(numbers)
}

/// An alias is resolved once, when the pool is created.
pub(crate) fn is_version_alias(version: &str) -> bool {
    matches!(version, "latest" | "-")
}

pub(super) fn check(version: &str) -> Result<(), InvalidValue> {
    if is_version_alias(version) || version_numbers(version).is_some() {
        return Ok(());
    }
    let rule = "expected a form such as 1.33, 1.33.4 or 1.33.4-gke.1200, or latest, or -";
    Err(InvalidValue::new("GKE version", version, rule))
}
