//! What the name of a key says about its value: how else GKE may spell it, and what absence means.

use gcp_types::GoDuration;
use serde_json::Value;

/// How the values under a key are compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    /// `1h`, `1h0m0s` and `3600s` are one value.
    Duration,
    /// A name, a path or a URL.
    Link,
    /// A range, or only its size.
    Cidr,
    AnyCase,
    /// The user's own keys and text, owned whole and compared to the letter.
    Map,
}

pub(super) fn kind(key: &str) -> Kind {
    match key {
        "batchSoakDuration" | "consolidationDelay" | "containerLogMonitorInterval" => {
            Kind::Duration
        }
        "cpuCfsQuotaPeriod" | "dialTimeout" | "graceTerminationDuration" => Kind::Duration,
        "imageMaximumGcAge" | "imageMinimumGcAge" | "maxContainerRestartPeriod" => Kind::Duration,
        "maxRunDuration" | "nodePoolSoakDuration" | "pdbTimeoutDuration" => Kind::Duration,
        "waitForDrainDuration" => Kind::Duration,
        "acceleratorType" | "bootDiskKmsKey" | "gcpSecretManagerSecretUri" => Kind::Link,
        "network" | "networkAttachment" | "nodeGroup" | "policyName" => Kind::Link,
        "secretUri" | "serviceAccount" | "storagePools" | "subnetwork" => Kind::Link,
        "podIpv4CidrBlock" => Kind::Cidr,
        "imageType" | "minCpuPlatform" => Kind::AnyCase,
        "labels" | "metadata" | "resourceLabels" | "sysctls" | "tags" => Kind::Map,
        _ => Kind::Plain,
    }
}

/// Whether the order of a list means nothing.
pub(super) fn is_set(key: &str) -> bool {
    const SETS: &[&str] = &[
        "allowedUnsafeSysctls",
        "capabilities",
        "fqdns",
        "locations",
        "nodeAffinities",
        "storagePools",
        "tags",
        "values",
    ];
    SETS.contains(&key)
}

/// What holds when an answer lacks the key, where that is not zero.
pub(super) fn when_absent(key: &str) -> Value {
    match key {
        "cpuCfsQuota" => true.into(),
        "cpuCfsQuotaPeriod" => "100ms".into(),
        "cpuManagerPolicy" => "none".into(),
        "imageGcLowThresholdPercent" => 80.into(),
        "imageGcHighThresholdPercent" => 85.into(),
        "imageMinimumGcAge" => "2m".into(),
        "imageMaximumGcAge" | "batchSoakDuration" => "0s".into(),
        "nodePoolSoakDuration" => "3600s".into(),
        "consumeReservationType" => "ANY_RESERVATION".into(),
        "minCpuPlatform" => "automatic".into(),
        "strategy" => "SURGE".into(),
        "variant" => "DEFAULT".into(),
        _ => Value::Null,
    }
}

/// Whether only GKE writes the key, so that an update must not repeat it.
pub(super) fn is_output(key: &str) -> bool {
    ["upgradeOptions", "startTime", "endTime"].contains(&key)
}

pub(super) fn is_same_text(key: &str, live: &str, want: &str) -> bool {
    let duration = |text: &str| text.parse::<GoDuration>().ok();
    live == want
        || match kind(key) {
            Kind::Duration => duration(live).is_some_and(|live| Some(live) == duration(want)),
            Kind::Link => is_same_link(live, want),
            Kind::Cidr => want.is_empty() || (want.starts_with('/') && live.ends_with(want)),
            Kind::AnyCase => live.eq_ignore_ascii_case(want),
            Kind::Plain | Kind::Map => false,
        }
}

/// Compares as much as both say. GKE may answer with a project's number for its id.
fn is_same_link(a: &str, b: &str) -> bool {
    fn parts(link: &str) -> Vec<&str> {
        let parts: Vec<&str> = link.split('/').collect();
        let start = parts.iter().position(|part| *part == "projects");
        parts.into_iter().skip(start.unwrap_or(0)).collect()
    }
    let is_number = |part: &str| part.parse::<u64>().is_ok();
    match (parts(a).as_slice(), parts(b).as_slice()) {
        (["projects", one, a @ ..], ["projects", other, b @ ..]) => {
            a == b && (one == other || is_number(one) != is_number(other))
        }
        (a, b) => a.ends_with(b) || b.ends_with(a),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_the_same_as_far_as_both_go() {
        let path = "projects/acme/regions/us-east1/subnetworks/pods";
        let url = format!("https://www.googleapis.com/compute/v1/{path}");
        let numbered = path.replace("acme", "123");
        for same in [&url, &numbered, "pods", "regions/us-east1/subnetworks/pods"] {
            assert!(
                is_same_link(path, same) && is_same_link(same, path),
                "{same}"
            );
        }
        let (elsewhere, theirs) = (url.replace("east", "west"), url.replace("acme", "other"));
        for other in [&elsewhere, &theirs, "ods", ""] {
            assert!(!is_same_link(path, other), "{other}");
        }
    }
}
