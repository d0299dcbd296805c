//! The cluster autoscaler's limits.

use gcp_types::Diagnostics;
use gcp_types::internal::Validate;
use serde::{Deserialize, Serialize};

use super::checks::{INT32_MAX, check_range, missing, warn};
use super::wire::words;

const NO_MAXIMUM: &str = "it is not set, so this suits only a pool that has a maximum already";

words! {
    /// Where the autoscaler adds nodes.
    pub enum LocationPolicy {
        /// Evenly over the zones.
        Balanced = "BALANCED",
        /// Wherever there are reservations or capacity, which suits Spot VMs.
        Any = "ANY",
    }
}

/// Whether the cluster autoscaler sizes the pool: not at all, per zone, or in total.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Autoscaling {
    enabled: Option<bool>,
    min_node_count: Option<u32>,
    max_node_count: Option<u32>,
    total_min_node_count: Option<u32>,
    total_max_node_count: Option<u32>,
    location_policy: Option<LocationPolicy>,
    autoprovisioned: Option<bool>,
}

impl Autoscaling {
    /// Turns autoscaling off. The pool keeps its size, unless the spec has a node count.
    pub fn off() -> Self {
        Self {
            enabled: Some(false),
            min_node_count: None,
            max_node_count: None,
            total_min_node_count: None,
            total_max_node_count: None,
            location_policy: None,
            autoprovisioned: None,
        }
    }

    /// Keeps each zone between `min` and `max` nodes. Two zeros mean [`off`](Self::off).
    pub fn per_zone(min: u32, max: u32) -> Self {
        match (min, max) {
            (0, 0) => Self::off(),
            _ => Self {
                enabled: Some(true),
                min_node_count: Some(min),
                max_node_count: Some(max),
                ..Self::off()
            },
        }
    }

    /// Keeps the whole pool between `min` and `max` nodes. Two zeros mean [`off`](Self::off).
    pub fn total(min: u32, max: u32) -> Self {
        match (min, max) {
            (0, 0) => Self::off(),
            _ => Self {
                enabled: Some(true),
                total_min_node_count: Some(min),
                total_max_node_count: Some(max),
                ..Self::off()
            },
        }
    }

    /// Chooses the zones in which the pool grows.
    #[must_use]
    pub fn location_policy(mut self, policy: impl Into<LocationPolicy>) -> Self {
        self.location_policy = Some(policy.into());
        self
    }

    /// Whether node auto-provisioning may delete the pool once it is empty.
    #[must_use]
    pub fn autoprovisioned(mut self, autoprovisioned: bool) -> Self {
        self.autoprovisioned = Some(autoprovisioned);
        self
    }

    pub(super) fn is_on(&self) -> bool {
        self.enabled == Some(true)
    }

    /// The maximum per zone, and in total.
    pub(super) fn maximums(&self) -> (Option<u32>, Option<u32>) {
        (self.max_node_count, self.total_max_node_count)
    }

    /// Without limits, the block may still adjust the autoscaling that a pool has.
    fn check_without_limits(&self, problems: &mut Diagnostics) {
        let has_options = self.location_policy.is_some() || self.autoprovisioned.is_some();
        let has_maximum = self.maximums() != (None, None);
        if self.is_on() && (has_maximum || !has_options) {
            missing(
                "maxNodeCount",
                "autoscaling needs a maximum above 0",
                problems,
            );
        } else if self.is_on() {
            warn("maxNodeCount", NO_MAXIMUM, problems);
        } else if self.enabled == Some(false) && self.location_policy.is_some() {
            warn(
                "locationPolicy",
                "it has no effect while autoscaling is off",
                problems,
            );
        }
    }
}

impl Validate for Autoscaling {
    fn validate(&self, problems: &mut Diagnostics) {
        let per_zone = [self.min_node_count, self.max_node_count];
        let total = [self.total_min_node_count, self.total_max_node_count];
        // To the API, a limit of 0 is no limit.
        let is_used = |limits: [Option<u32>; 2]| limits.iter().any(|limit| *limit > Some(0));
        match (is_used(per_zone), is_used(total)) {
            (false, false) => self.check_without_limits(problems),
            _ if self.enabled == Some(false) => {
                problems.invalid("", "it is off, so it takes no limits")
            }
            (true, false) => check_limits(["minNodeCount", "maxNodeCount"], per_zone, problems),
            (false, true) => {
                check_limits(["totalMinNodeCount", "totalMaxNodeCount"], total, problems)
            }
            (true, true) => problems.invalid("", "limits per zone and in total exclude each other"),
        }
        problems.check("locationPolicy", &self.location_policy);
    }
}

fn check_limits(
    [min_path, max_path]: [&str; 2],
    [min, max]: [Option<u32>; 2],
    problems: &mut Diagnostics,
) {
    check_range(min_path, min, 0..=INT32_MAX, problems);
    check_range(max_path, max, 0..=INT32_MAX, problems);
    match (min, max) {
        (_, None) => warn(max_path, NO_MAXIMUM, problems),
        (Some(min), Some(max)) if max < min => {
            problems.invalid(
                max_path,
                format!("the maximum, {max}, is below the minimum, {min}"),
            );
        }
        _ => {}
    }
}
