//! The versions and node images on offer.

use serde_json::{Value, json};

use super::errors::{invalid, require};
use crate::server::ApiError;

pub(super) const DEFAULT_VERSION: &str = "1.35.5-gke.1241004";
pub(super) const DEFAULT_IMAGE_TYPE: &str = "COS_CONTAINERD";
pub(super) const IMAGE_TYPES: [&str; 3] = [
    DEFAULT_IMAGE_TYPE,
    "UBUNTU_CONTAINERD",
    "WINDOWS_LTSC_CONTAINERD",
];

/// Newest first.
const VERSIONS: [&str; 6] = [
    DEFAULT_VERSION,
    "1.34.9-gke.1131000",
    "1.34.8-gke.1278000",
    "1.33.4-gke.1172000",
    "1.33.2-gke.1240000",
    "1.32.4-gke.1415000",
];

pub(super) fn server_config() -> Value {
    json!({
        "defaultClusterVersion": DEFAULT_VERSION,
        "validMasterVersions": VERSIONS,
        "validNodeVersions": VERSIONS,
        "defaultImageType": DEFAULT_IMAGE_TYPE,
        "validImageTypes": IMAGE_TYPES,
    })
}

/// The version that `wanted`, which may be an alias, stands for under a control plane.
pub(super) fn resolve(wanted: &str, master: &str) -> Result<String, ApiError> {
    if ["", "-", master].contains(&wanted) {
        return Ok(master.to_owned());
    }
    let matches = |version: &&str| match version.strip_prefix(wanted) {
        Some(rest) => wanted.contains('.') && (rest.is_empty() || rest.starts_with(['.', '-'])),
        None => wanted == "latest",
    };
    let mut candidates = VERSIONS.into_iter().filter(matches).peekable();
    require(
        candidates.peek().is_some(),
        format_args!("Node version \"{wanted}\" is unsupported."),
    )?;
    let version = candidates
        .find(|version| numbers(version) <= numbers(master))
        .ok_or_else(|| {
            invalid(format!(
                "Node version \"{wanted}\" must not be newer than master version \"{master}\"."
            ))
        })?;
    let minor = |version| numbers(version).get(1).copied().unwrap_or_default();
    require(
        minor(master).saturating_sub(minor(version)) <= 2,
        format_args!(
            "Node version \"{version}\" must be within two minor versions of master version \"{master}\"."
        ),
    )?;
    Ok(version.to_owned())
}

fn numbers(version: &str) -> Vec<u64> {
    version
        .split(['.', '-'])
        .filter_map(|part| part.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_is_the_newest_version_that_it_matches_by_component() {
        let resolved = |wanted| resolve(wanted, "1.34.8-gke.1278000").ok();
        assert_eq!(resolved("1.33").as_deref(), Some("1.33.4-gke.1172000"));
        assert_eq!(resolved("1.33.2").as_deref(), Some("1.33.2-gke.1240000"));
        for alias in ["-", "latest", "1.34"] {
            assert_eq!(resolved(alias).as_deref(), Some("1.34.8-gke.1278000"));
        }
        for refused in ["1", "1.3", "1.35", "1.34.9", "1.33.2-gke.1"] {
            assert_eq!(resolved(refused), None, "{refused}");
        }
    }
}
