//! How GKE repairs, upgrades and replaces nodes.

use gcp_types::internal::open_enum;
use gcp_types::{DiagnosticCode, Diagnostics, Validate};
use serde::{Deserialize, Serialize};

const MAX_NODES_AT_ONCE: u64 = 100;

/// What GKE does to the nodes by itself. In a new pool, what is not set is on.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct Management {
    /// Whether unhealthy nodes are recreated.
    auto_repair: Option<bool>,
    /// Whether nodes follow the control plane's version.
    auto_upgrade: Option<bool>,
}

open_enum! {
    /// The way in which a rollout replaces nodes.
    pub enum UpgradeStrategy {
        /// A few at a time.
        Surge = "SURGE",
        /// A second set of nodes is made before the first is drained.
        BlueGreen = "BLUE_GREEN",
        /// Nodes are replaced as their limited run time ends.
        ShortLived = "SHORT_LIVED",
    }
}

/// How nodes are replaced in a rollout. A plan changes this before the rollouts that it governs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UpgradeSettings(Strategy);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "strategy",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
enum Strategy {
    Surge {
        max_surge: u32,
        max_unavailable: u32,
    },
}

impl UpgradeSettings {
    /// In each zone, adds up to `max_surge` nodes and takes up to `max_unavailable` away at a time.
    pub fn surge(max_surge: u32, max_unavailable: u32) -> Self {
        Self(Strategy::Surge {
            max_surge,
            max_unavailable,
        })
    }
}

impl Validate for UpgradeSettings {
    fn validate(&self, problems: &mut Diagnostics) {
        let Strategy::Surge {
            max_surge,
            max_unavailable,
        } = self.0;
        match u64::from(max_surge) + u64::from(max_unavailable) {
            0 => problems.invalid(
                "",
                "with maxSurge and maxUnavailable both 0, no node can be replaced",
            ),
            1..=MAX_NODES_AT_ONCE => {}
            sum => problems.error(
                "",
                DiagnosticCode::Limit,
                format!(
                    "maxSurge and maxUnavailable add up to {sum}; the limit is {MAX_NODES_AT_ONCE}"
                ),
            ),
        }
    }
}
