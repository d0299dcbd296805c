//! How a live pool is sized, placed and kept up.

use std::time::Duration;

use super::view::view;
use crate::{BlueGreenPhase, LocationPolicy, PlacementType, UpgradeStrategy};

view! {
    /// The cluster autoscaler's settings for a live pool.
    pub struct ObservedAutoscaling<'a> {
        /// Whether the autoscaler sizes the pool.
        enabled: bool = "enabled",
        /// The fewest nodes in each zone.
        min_node_count: u32 = "minNodeCount",
        /// The most nodes in each zone, or 0 if the limits are totals.
        max_node_count: u32 = "maxNodeCount",
        /// The fewest nodes in the pool.
        total_min_node_count: u32 = "totalMinNodeCount",
        /// The most nodes in the pool, or 0 if the limits are per zone.
        total_max_node_count: u32 = "totalMaxNodeCount",
        /// Where the pool grows.
        location_policy: Option<LocationPolicy> = "locationPolicy",
        /// Whether node auto-provisioning may delete the pool.
        autoprovisioned: bool = "autoprovisioned",
    }
}

view! {
    /// What GKE does by itself to the nodes of a live pool.
    pub struct ObservedManagement<'a> {
        /// Whether unhealthy nodes are recreated.
        auto_repair: bool = "autoRepair",
        /// Whether nodes follow the control plane's version.
        auto_upgrade: bool = "autoUpgrade",
        /// When an announced upgrade starts, in RFC 3339.
        auto_upgrade_start_time: Option<&'a str> = "upgradeOptions.autoUpgradeStartTime",
        /// What that upgrade is.
        upgrade_description: Option<&'a str> = "upgradeOptions.description",
    }
}

view! {
    /// How the nodes of a live pool are replaced in a rollout.
    pub struct ObservedUpgradeSettings<'a> {
        /// The kind of rollout. Without one, GKE surges.
        strategy: Option<UpgradeStrategy> = "strategy",
        /// The most nodes added to a zone at a time.
        max_surge: u32 = "maxSurge",
        /// The most nodes taken from a zone at a time.
        max_unavailable: u32 = "maxUnavailable",
        /// In blue-green, how long the drained old nodes are kept.
        node_pool_soak_duration: Option<Duration> = "blueGreenSettings.nodePoolSoakDuration",
        /// In blue-green, the number of old nodes drained at a time.
        batch_node_count: Option<u32> = "blueGreenSettings.standardRolloutPolicy.batchNodeCount",
        /// In blue-green, the share of old nodes drained at a time, from 0 to 1.
        batch_percentage: Option<f64> = "blueGreenSettings.standardRolloutPolicy.batchPercentage",
        /// In blue-green, the wait after each batch.
        batch_soak_duration: Option<Duration> = "blueGreenSettings.standardRolloutPolicy.batchSoakDuration",
    }
}

view! {
    /// A blue-green upgrade of a live pool. Blue nodes are the old ones.
    pub struct ObservedBlueGreen<'a> {
        /// How far it is.
        phase: Option<BlueGreenPhase> = "phase",
        /// The old nodes' instance group managers.
        blue_instance_group_urls: Vec<&'a str> = "blueInstanceGroupUrls",
        /// The new nodes' instance group managers.
        green_instance_group_urls: Vec<&'a str> = "greenInstanceGroupUrls",
        /// The new nodes' Kubernetes version.
        green_pool_version: Option<&'a str> = "greenPoolVersion",
        /// When the old nodes start to be deleted, in RFC 3339.
        blue_pool_deletion_start_time: Option<&'a str> = "bluePoolDeletionStartTime",
    }
}

view! {
    /// How close together the nodes of a live pool are.
    pub struct ObservedPlacement<'a> {
        /// The kind of placement.
        placement_type: Option<PlacementType> = "type",
        /// The Compute Engine resource policy that places them.
        policy_name: Option<&'a str> = "policyName",
        /// The shape of the TPU slice, such as `2x2x2`.
        tpu_topology: Option<&'a str> = "tpuTopology",
    }
}

view! {
    /// Something that is wrong with a live pool.
    pub struct ObservedCondition<'a> {
        /// GKE's description.
        message: &'a str = "message",
        /// GKE's own code, such as `GCE_STOCKOUT`.
        code: Option<&'a str> = "code",
        /// Google's general code, such as `RESOURCE_EXHAUSTED`.
        canonical_code: Option<&'a str> = "canonicalCode",
    }
}
