//! What GKE does to the nodes by itself, and how it drains them.

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, GoDuration, Input};
use serde::{Deserialize, Serialize};

use super::wire::Seconds;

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

/// How GKE moves pods off a node that it is about to delete.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct NodeDrainConfig {
    /// Whether deleting the pool honours pod disruption budgets. GKE's default is `false`.
    respect_pdb_during_node_pool_deletion: Option<bool>,
    /// How long a disruption budget may hold a drain up.
    #[builder(with = |timeout: impl Into<Input<GoDuration>>| Seconds::new(timeout))]
    pdb_timeout_duration: Option<Seconds>,
    /// How long pods may take to end.
    #[builder(with = |grace: impl Into<Input<GoDuration>>| Seconds::new(grace))]
    grace_termination_duration: Option<Seconds>,
}

impl Validate for NodeDrainConfig {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("pdbTimeoutDuration", &self.pdb_timeout_duration);
        problems.check("graceTerminationDuration", &self.grace_termination_duration);
    }
}
