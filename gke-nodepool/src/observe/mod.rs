//! What a pool is.
//!
//! The pool stays the JSON that GKE sent, so nothing unknown is lost. Accessors give it types.

mod parts;
mod read;
mod roster;
mod sizes;
mod view;

use std::collections::BTreeMap;

use gcp_types::Zone;
use gcp_types::internal::open_enum;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use parts::{
    ObservedAccelerator, ObservedAutoscaling, ObservedCondition, ObservedConfig,
    ObservedManagement, ObservedTaint, ObservedUpgradeSettings,
};
pub(crate) use read::{find, find_for, get, list};
pub(crate) use roster::Roster;
pub(crate) use sizes::ListedSizes;
use view::accessors;

use crate::PoolId;
use crate::format::FormatVersion;

open_enum! {
    /// Where a pool is in its life.
    pub enum PoolStatus {
        /// It is being created.
        Provisioning = "PROVISIONING",
        /// It is ready for use.
        Running = "RUNNING",
        /// It can be used, but some nodes have failed.
        RunningWithError = "RUNNING_WITH_ERROR",
        /// It is being changed.
        Reconciling = "RECONCILING",
        /// It is being deleted.
        Stopping = "STOPPING",
        /// It may be unusable.
        Error = "ERROR",
    }
}

/// A live node pool, as it was when it was read.
///
/// [`as_json`](Self::as_json) has every field that GKE sent, also those without an accessor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservedPool {
    format_version: FormatVersion,
    id: PoolId,
    node_pool: Value,
    node_counts: Option<BTreeMap<Zone, u32>>,
}

impl ObservedPool {
    /// Wraps the API's `NodePool`, as `gcloud container node-pools describe` prints it in JSON.
    pub fn from_json(id: PoolId, node_pool: Value) -> Self {
        Self {
            format_version: FormatVersion,
            id,
            node_pool,
            node_counts: None,
        }
    }

    /// Adds the number of nodes in each zone, which the API's `NodePool` lacks.
    #[must_use]
    pub fn with_node_counts(mut self, counts: impl IntoIterator<Item = (Zone, u32)>) -> Self {
        self.node_counts = Some(counts.into_iter().collect());
        self
    }

    /// The pool's full name.
    pub fn id(&self) -> &PoolId {
        &self.id
    }

    /// The API's `NodePool`, as GKE sent it.
    pub fn as_json(&self) -> &Value {
        &self.node_pool
    }

    /// The target size of the pool's instance groups in each zone, unless Compute Engine refused it.
    pub fn node_counts(&self) -> Option<&BTreeMap<Zone, u32>> {
        self.node_counts.as_ref()
    }

    /// The sum of [`node_counts`](Self::node_counts).
    pub fn node_count(&self) -> Option<u64> {
        Some(self.node_counts()?.values().copied().map(u64::from).sum())
    }

    accessors! {
        /// Where the pool is in its life.
        status: Option<PoolStatus> = "status",
        /// What is wrong with the pool.
        conditions: Vec<ObservedCondition<'_>> = "conditions",
        /// The nodes' Kubernetes version.
        version: Option<&str> = "version",
        /// The zones that have nodes.
        locations: Vec<Zone> = "locations",
        /// The size that a further zone gets: the one at creation, or at the last resize.
        initial_node_count: u32 = "initialNodeCount",
        /// What each node is.
        config: ObservedConfig<'_> = "config",
        /// The cluster autoscaler's settings.
        autoscaling: ObservedAutoscaling<'_> = "autoscaling",
        /// What GKE does to the nodes by itself.
        management: ObservedManagement<'_> = "management",
        /// How nodes are replaced in a rollout.
        upgrade_settings: ObservedUpgradeSettings<'_> = "upgradeSettings",
        /// The instance group managers: one per zone, or two in a blue-green upgrade.
        instance_group_urls: Vec<&str> = "instanceGroupUrls",
        /// The pool's URL.
        self_link: Option<&str> = "selfLink",
        /// A mark that changes with every update of the pool.
        etag: Option<&str> = "etag",
    }
}
