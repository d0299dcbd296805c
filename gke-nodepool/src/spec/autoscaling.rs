//! The cluster autoscaler's limits.

use gcp_types::internal::open_enum;
use gcp_types::{DiagnosticCode, Diagnostics, Validate};
use serde::{Deserialize, Serialize};

open_enum! {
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
    enabled: bool,
    min_node_count: Option<u32>,
    max_node_count: Option<u32>,
    total_min_node_count: Option<u32>,
    total_max_node_count: Option<u32>,
    location_policy: Option<LocationPolicy>,
}

impl Autoscaling {
    /// Turns autoscaling off. The pool keeps its size, unless the spec has a node count.
    pub fn off() -> Self {
        Self {
            enabled: false,
            min_node_count: None,
            max_node_count: None,
            total_min_node_count: None,
            total_max_node_count: None,
            location_policy: None,
        }
    }

    /// Keeps each zone between `min` and `max` nodes. Two zeros mean [`off`](Self::off).
    pub fn per_zone(min: u32, max: u32) -> Self {
        match (min, max) {
            (0, 0) => Self::off(),
            _ => Self {
                enabled: true,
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
                enabled: true,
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
}

impl Validate for Autoscaling {
    fn validate(&self, problems: &mut Diagnostics) {
        if !self.enabled {
            if *self != Self::off() {
                problems.invalid(
                    "",
                    "it is off, so it takes no limits and no location policy",
                );
            }
            return;
        }
        let per_zone = (self.min_node_count, self.max_node_count);
        let total = (self.total_min_node_count, self.total_max_node_count);
        match (per_zone, total) {
            (limits, (None, None)) => check_limits("maxNodeCount", limits, problems),
            ((None, None), limits) => check_limits("totalMaxNodeCount", limits, problems),
            _ => problems.invalid("", "limits per zone and in total exclude each other"),
        }
        super::check_nodes_per_zone("maxNodeCount", self.max_node_count, problems);
        if let Some(policy) = &self.location_policy {
            super::check_word(
                "locationPolicy",
                policy.as_str(),
                LocationPolicy::KNOWN,
                problems,
            );
        }
    }
}

fn check_limits(path: &str, (min, max): (Option<u32>, Option<u32>), problems: &mut Diagnostics) {
    let (min, max) = (min.unwrap_or(0), max.unwrap_or(0));
    if max < min {
        problems.invalid(
            path,
            format!("the maximum, {max}, is below the minimum, {min}"),
        );
    } else if max == 0 {
        problems.error(
            path,
            DiagnosticCode::MissingValue,
            "autoscaling needs a maximum above 0",
        );
    } else if i32::try_from(max).is_err() {
        problems.error(
            path,
            DiagnosticCode::Limit,
            format!("{max} is more than the API can hold"),
        );
    }
}
