//! The parts of a live pool. GKE leaves out false, zero and empty, so those read as such.

use std::collections::BTreeMap;

use super::view::view;
use crate::{GpuDriverVersion, LocationPolicy, TaintEffect, UpgradeStrategy};

view! {
    /// What each node of a live pool is.
    pub struct ObservedConfig<'a> {
        /// The Compute Engine machine type.
        machine_type: Option<&'a str> = "machineType",
        /// The boot disk's type.
        disk_type: Option<&'a str> = "diskType",
        /// The boot disk's size in GB.
        disk_size_gb: Option<u32> = "diskSizeGb",
        /// The node image, in upper case.
        image_type: Option<&'a str> = "imageType",
        /// Kubernetes labels, with those that GKE added.
        labels: BTreeMap<&'a str, &'a str> = "labels",
        /// Kubernetes taints, with those that GKE added.
        taints: Vec<ObservedTaint<'a>> = "taints",
        /// Network tags.
        tags: Vec<&'a str> = "tags",
        /// Google Cloud labels of the VMs, with those that GKE added.
        resource_labels: BTreeMap<&'a str, &'a str> = "resourceLabels",
        /// The address of the nodes' service account, or `default`.
        service_account: Option<&'a str> = "serviceAccount",
        /// The URLs of the OAuth scopes.
        oauth_scopes: Vec<&'a str> = "oauthScopes",
        /// Whether the nodes are Spot VMs.
        spot: bool = "spot",
        /// The GPUs of each node.
        accelerators: Vec<ObservedAccelerator<'a>> = "accelerators",
    }
}

view! {
    /// A Kubernetes taint of a live pool.
    pub struct ObservedTaint<'a> {
        /// The taint's key.
        key: &'a str = "key",
        /// The taint's value, which may be empty.
        value: &'a str = "value",
        /// What it does to the pods that do not tolerate it.
        effect: Option<TaintEffect> = "effect",
    }
}

view! {
    /// The cards of one type that each node of a live pool has.
    pub struct ObservedAccelerator<'a> {
        /// The type, such as `nvidia-l4`.
        accelerator_type: &'a str = "acceleratorType",
        /// The number of cards.
        accelerator_count: u32 = "acceleratorCount",
        /// The driver that GKE installs.
        driver: Option<GpuDriverVersion> = "gpuDriverInstallationConfig.gpuDriverVersion",
    }
}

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
    }
}

view! {
    /// What GKE does by itself to the nodes of a live pool.
    pub struct ObservedManagement<'a> {
        /// Whether unhealthy nodes are recreated.
        auto_repair: bool = "autoRepair",
        /// Whether nodes follow the control plane's version.
        auto_upgrade: bool = "autoUpgrade",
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
