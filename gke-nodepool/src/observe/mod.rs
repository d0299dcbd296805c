//! What a pool is.
//!
//! The pool stays the JSON that GKE sent, so nothing unknown is lost. Accessors give it types.

mod config;
mod facts;
mod network;
mod outputs;
mod parts;
mod read;
mod roster;
mod sizes;
mod system;
mod view;

use std::collections::BTreeMap;
use std::fmt;

use gcp_types::Zone;
use gcp_types::internal::open_enum;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use config::{
    ObservedAccelerator, ObservedConfig, ObservedNodeAffinity, ObservedReservationAffinity,
    ObservedTaint,
};
pub(crate) use facts::BUDGETS;
pub use network::{ObservedNetwork, ObservedNodeNetwork, ObservedPodNetwork};
pub use parts::{
    ObservedAutoscaling, ObservedBlueGreen, ObservedCondition, ObservedManagement,
    ObservedPlacement, ObservedUpgradeSettings,
};
pub(crate) use read::{find, find_for, get, list};
pub(crate) use roster::Roster;
pub(crate) use sizes::{ListedSizes, ZoneReads, with_counts};
pub use system::{
    ObservedCertificateAuthority, ObservedClientCertificate, ObservedContainerd, ObservedKubelet,
    ObservedLinux, ObservedRegistry, ObservedRegistryHeader, ObservedRegistryHost, ObservedSecret,
    ObservedSwap, ObservedSwapSize,
};
use view::accessors;

use crate::PoolId;
use crate::redacted::Redacted;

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
/// [`as_json`](Self::as_json) has every field that GKE sent, also those without an accessor. GKE
/// leaves out what is false, zero or empty, and the accessors read it as such or as `None`.
///
/// It serialises as the result of Pulumi's `getNodePool`: the API's names, 64-bit integers as
/// strings, and every output present. Four keys are added: `formatVersion`, `poolId`, `nodeCounts`,
/// and `omittedByGke`, which points at the outputs that were filled in. Deserialising gives the
/// same pool again. That form has the values of registry headers, which `Debug` hides.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "outputs::Outputs", into = "outputs::Outputs")]
pub struct ObservedPool {
    id: PoolId,
    node_pool: Value,
    node_counts: Option<BTreeMap<Zone, u32>>,
}

impl ObservedPool {
    /// Wraps the API's `NodePool`, as `gcloud container node-pools describe` prints it in JSON.
    pub fn from_json(id: PoolId, node_pool: Value) -> Self {
        Self {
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
    pub fn node_counts(&self) -> Option<BTreeMap<Zone, u32>> {
        self.node_counts.clone()
    }

    /// The sum of [`node_counts`](Self::node_counts). A spec's `node_count` is per zone, unlike this.
    pub fn total_node_count(&self) -> Option<u64> {
        Some(
            self.counts_by_zone()?
                .values()
                .copied()
                .map(u64::from)
                .sum(),
        )
    }

    pub(crate) fn counts_by_zone(&self) -> Option<&BTreeMap<Zone, u32>> {
        self.node_counts.as_ref()
    }

    accessors! {
        /// The pool's name within its cluster.
        name: &str = "name",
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
        /// A note on the status. GKE has deprecated it for [`conditions`](Self::conditions).
        status_message: Option<&str> = "statusMessage",
        /// The blue-green upgrade that is under way.
        blue_green: Option<ObservedBlueGreen<'_>> = "updateInfo.blueGreenInfo",
        /// The networks of the nodes and pods.
        network: ObservedNetwork<'_> = "networkConfig",
        /// The most pods on a node.
        max_pods_per_node: Option<u32> = "maxPodsConstraint.maxPodsPerNode",
        /// The prefix length of each node's block of pod addresses.
        pod_ipv4_cidr_size: Option<u32> = "podIpv4CidrSize",
        /// How close together the nodes are.
        placement: ObservedPlacement<'_> = "placementPolicy",
        /// Whether nodes come only through provisioning requests, all at once.
        queued_provisioning: bool = "queuedProvisioning.enabled",
        /// Whether creating the pool succeeds with only some of its nodes.
        best_effort_provisioning: bool = "bestEffortProvisioning.enabled",
        /// The fewest nodes with which best-effort provisioning succeeds.
        min_provision_nodes: u32 = "bestEffortProvisioning.minProvisionNodes",
    }
}

impl fmt::Debug for ObservedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObservedPool")
            .field("id", &self.id)
            .field("node_pool", &Redacted(&self.node_pool))
            .field("node_counts", &self.node_counts)
            .finish()
    }
}
