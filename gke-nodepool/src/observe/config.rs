//! What each node of a live pool is.

use std::collections::BTreeMap;
use std::time::Duration;

use gcp_types::AffinityOperator;

use super::view::view;
use super::{ObservedContainerd, ObservedKubelet, ObservedLinux};
use crate::{
    ConfidentialInstanceType, GpuDriverVersion, GpuSharingStrategy, LoggingVariant,
    MaintenanceInterval, ReservationType, SandboxType, TaintEffect, WindowsOsVersion,
    WorkloadMetadata,
};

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
        /// Whether the nodes are preemptible VMs.
        preemptible: bool = "preemptible",
        /// Whether the nodes are flex-start VMs.
        flex_start: bool = "flexStart",
        /// How long a node may run.
        max_run_duration: Option<Duration> = "maxRunDuration",
        /// The VMs' metadata, with what GKE added and the mark of a name prefix.
        metadata: BTreeMap<&'a str, &'a str> = "metadata",
        /// Resource Manager's tag values, by their keys.
        resource_manager_tags: BTreeMap<&'a str, &'a str> = "resourceManagerTags.tags",
        /// The oldest CPU platform that a node may get.
        min_cpu_platform: Option<&'a str> = "minCpuPlatform",
        /// The Cloud KMS key that encrypts the boot disks.
        boot_disk_kms_key: Option<&'a str> = "bootDiskKmsKey",
        /// The local SSDs of each node that are attached as plain disks.
        local_ssd_count: u32 = "localSsdCount",
        /// The local NVMe SSDs of each node that are left as raw block devices.
        local_nvme_ssd_block_count: u32 = "localNvmeSsdBlockConfig.localSsdCount",
        /// The local SSDs of each node that back the pods' ephemeral storage.
        ephemeral_storage_ssd_count: u32 = "ephemeralStorageLocalSsdConfig.localSsdCount",
        /// The local SSDs of each node that serve GKE's data cache.
        data_cache_count: u32 = "ephemeralStorageLocalSsdConfig.dataCacheCount",
        /// The threads of each core, unless it is the most that the CPU has.
        threads_per_core: Option<u32> = "advancedMachineFeatures.threadsPerCore",
        /// Whether a node can run VMs of its own.
        nested_virtualization: bool = "advancedMachineFeatures.enableNestedVirtualization",
        /// Whether the nodes are Confidential VMs.
        confidential_nodes: bool = "confidentialNodes.enabled",
        /// The technology of the Confidential VMs.
        confidential_instance_type: Option<ConfidentialInstanceType> = "confidentialNodes.confidentialInstanceType",
        /// Whether the nodes boot only signed software.
        secure_boot: bool = "shieldedInstanceConfig.enableSecureBoot",
        /// Whether each boot is measured against a baseline.
        integrity_monitoring: bool = "shieldedInstanceConfig.enableIntegrityMonitoring",
        /// Whether the nodes use Google's virtual network card.
        gvnic: bool = "gvnic.enabled",
        /// Whether NCCL Fast Socket is on.
        fast_socket: bool = "fastSocket.enabled",
        /// Whether container images are streamed.
        image_streaming: bool = "gcfsConfig.enabled",
        /// The sandbox that pods can run in.
        sandbox: Option<SandboxType> = "sandboxConfig.type",
        /// Which metadata server pods see.
        workload_metadata: Option<WorkloadMetadata> = "workloadMetadataConfig.mode",
        /// The throughput of the logging agent.
        logging_variant: Option<LoggingVariant> = "loggingConfig.variantConfig.variant",
        /// The release of Windows Server.
        windows_os_version: Option<WindowsOsVersion> = "windowsNodeConfig.osVersion",
        /// When hosts are maintained. Only a pool read for a spec that has this field shows it.
        host_maintenance_interval: Option<MaintenanceInterval> = "hostMaintenancePolicy.maintenanceInterval",
        /// The sole-tenant node group that the nodes run on.
        node_group: Option<&'a str> = "nodeGroup",
        /// The rules that choose sole-tenant hosts.
        sole_tenant_affinities: Vec<ObservedNodeAffinity<'a>> = "soleTenantConfig.nodeAffinities",
        /// Which reservations the nodes use.
        reservation_affinity: ObservedReservationAffinity<'a> = "reservationAffinity",
        /// The kubelet's settings.
        kubelet: ObservedKubelet<'a> = "kubeletConfig",
        /// The Linux kernel's settings.
        linux: ObservedLinux<'a> = "linuxNodeConfig",
        /// The container runtime's settings.
        containerd: ObservedContainerd<'a> = "containerdConfig",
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
        /// The size of each part of a multi-instance GPU, such as `1g.5gb`.
        partition_size: Option<&'a str> = "gpuPartitionSize",
        /// How containers share a card.
        gpu_sharing_strategy: Option<GpuSharingStrategy> = "gpuSharingConfig.gpuSharingStrategy",
        /// The most containers that share a card.
        max_shared_clients_per_gpu: Option<u32> = "gpuSharingConfig.maxSharedClientsPerGpu",
    }
}

view! {
    /// A rule for the sole-tenant hosts of a live pool.
    pub struct ObservedNodeAffinity<'a> {
        /// The hosts' label.
        key: &'a str = "key",
        /// Whether the values are sought or avoided.
        operator: Option<AffinityOperator> = "operator",
        /// The label's values.
        values: Vec<&'a str> = "values",
    }
}

view! {
    /// Which reservations a live pool uses.
    pub struct ObservedReservationAffinity<'a> {
        /// Whether it uses any reservation, specific ones or none.
        consume_reservation_type: Option<ReservationType> = "consumeReservationType",
        /// The label that picks specific reservations.
        key: Option<&'a str> = "key",
        /// That label's values.
        values: Vec<&'a str> = "values",
    }
}
