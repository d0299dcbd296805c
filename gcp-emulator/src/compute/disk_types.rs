//! What each type of persistent disk allows: replication, IOPS and throughput.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::catalog;
use super::errors::invalid;
use super::rules::{int64, items, text};
use super::scope::{Scope, last_segment, link};
use crate::server::ApiError;

const ZONAL: [&str; 8] = [
    "pd-standard",
    "pd-balanced",
    "pd-ssd",
    "pd-extreme",
    "hyperdisk-balanced",
    "hyperdisk-extreme",
    "hyperdisk-ml",
    "hyperdisk-throughput",
];
const REGIONAL: [&str; 4] = [
    "pd-standard",
    "pd-balanced",
    "pd-ssd",
    "hyperdisk-balanced-high-availability",
];
const SMALLEST_REGIONAL_STANDARD_GB: i64 = 200;

/// The link of the type that a `disks.insert` body asks for, if the rest of the body suits that type.
pub(super) fn check(scope: &Scope, request: &Value, size_gb: &str) -> Result<String, ApiError> {
    let path = match request["type"].as_str() {
        Some(url) => scope.resolve_here("resource.type", url, "diskTypes")?,
        None => scope.path("diskTypes", "pd-standard"),
    };
    let name = last_segment(&path);
    let is_regional = scope.region.is_some();
    let offered: &[&str] = if is_regional { &REGIONAL } else { &ZONAL };
    if !offered.contains(&name) {
        return Err(invalid(
            "resource.type",
            text(&request["type"]),
            "The referenced diskType resource cannot be found.",
        ));
    }
    if is_regional
        && name == "pd-standard"
        && size_gb
            .parse()
            .is_ok_and(|size: i64| size < SMALLEST_REGIONAL_STANDARD_GB)
    {
        let rule = format!(
            "A regional pd-standard disk must have at least {SMALLEST_REGIONAL_STANDARD_GB} GB."
        );
        return Err(invalid("resource.sizeGb", size_gb, rule));
    }
    for (field, range) in [
        ("provisionedIops", iops(name)),
        ("provisionedThroughput", throughput(name)),
    ] {
        let Some(wanted) = int64(&request[field]) else {
            continue;
        };
        let rule = match range {
            Some(range) if range.contains(&wanted) => continue,
            Some(range) => format!(
                "Must be from {} to {} for {name}.",
                range.start(),
                range.end()
            ),
            None => format!("It cannot be specified with disk type {name}."),
        };
        return Err(invalid(&format!("resource.{field}"), wanted, rule));
    }
    Ok(link(&path))
}

fn iops(disk_type: &str) -> Option<RangeInclusive<i64>> {
    match disk_type {
        "pd-extreme" => Some(10_000..=120_000),
        "hyperdisk-balanced" => Some(2_000..=160_000),
        "hyperdisk-balanced-high-availability" => Some(2_000..=100_000),
        "hyperdisk-extreme" => Some(2..=350_000),
        _ => None,
    }
}

/// In MiB a second.
fn throughput(disk_type: &str) -> Option<RangeInclusive<i64>> {
    match disk_type {
        "hyperdisk-balanced" => Some(140..=2_400),
        "hyperdisk-balanced-high-availability" => Some(140..=1_200),
        "hyperdisk-throughput" => Some(10..=2_400),
        "hyperdisk-ml" => Some(400..=1_200_000),
        _ => None,
    }
}

/// The links of a regional disk's two zones; `None` for a zonal disk.
pub(super) fn replica_zones(
    scope: &Scope,
    request: &Value,
) -> Result<Option<Vec<String>>, ApiError> {
    let field = "resource.replicaZones";
    let requested = items(&request["replicaZones"]);
    let Some(region) = &scope.region else {
        return match requested {
            [] => Ok(None),
            _ => Err(invalid(
                field,
                "",
                "Only a regional disk has replica zones.",
            )),
        };
    };
    let mut zones = Vec::new();
    for url in requested.iter().map(text) {
        let zone = last_segment(url);
        let partial = format!("zones/{zone}");
        let path = format!("projects/{}/{partial}", scope.project);
        if url != partial && !url.ends_with(&path) {
            return Err(invalid(field, url, "The URL is malformed."));
        }
        if !catalog::zones_of(region).iter().any(|known| known == zone) {
            return Err(invalid(
                field,
                url,
                format!("Must be a zone of region {region}."),
            ));
        }
        zones.push(link(&path));
    }
    match zones.as_slice() {
        [first, second] if first != second => Ok(Some(zones)),
        _ => Err(invalid(
            field,
            "",
            "Exactly two different zones must be specified.",
        )),
    }
}
