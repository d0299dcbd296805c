//! Every accessor, with the place in GKE's answer that it reads and a value for that place.

use std::time::Duration;

use gke_nodepool::ObservedPool;
use serde_json::{Value, json};

pub(super) struct Row {
    pub(super) path: &'static str,
    pub(super) sent: Value,
    /// The typed value, written as GKE writes it.
    pub(super) read: fn(&ObservedPool) -> Value,
}

macro_rules! rows {
    ($pool:ident; $($prefix:literal, $part:ident = $reach:expr => {
        $($key:literal = $sent:tt => $typed:expr,)+
    })+) => {
        vec![$($(Row {
            path: concat!($prefix, $key),
            sent: json!($sent),
            read: |$pool| {
                let $part = $reach;
                json!($typed)
            },
        },)+)+]
    };
}

fn int64(count: impl Into<Option<u32>>) -> Option<String> {
    count.into().map(|count| count.to_string())
}

fn seconds(duration: Option<Duration>) -> Option<String> {
    duration.map(|duration| format!("{}s", duration.as_secs()))
}

pub(super) fn all() -> Vec<Row> {
    rows! {
        pool;
        "", it = pool => {
            "name" = "text" => it.name(),
            "status" = "NEW_WORD" => it.status(),
            "statusMessage" = "text" => it.status_message(),
            "version" = "text" => it.version(),
            "etag" = "text" => it.etag(),
            "selfLink" = "text" => it.self_link(),
            "locations" = ["us-east1-b"] => it.locations(),
            "initialNodeCount" = 7 => it.initial_node_count(),
            "instanceGroupUrls" = ["a", "b"] => it.instance_group_urls(),
            "podIpv4CidrSize" = 7 => it.pod_ipv4_cidr_size(),
            "maxPodsConstraint.maxPodsPerNode" = "7" => int64(it.max_pods_per_node()),
            "queuedProvisioning.enabled" = true => it.queued_provisioning(),
            "bestEffortProvisioning.enabled" = true => it.best_effort_provisioning(),
            "bestEffortProvisioning.minProvisionNodes" = 7 => it.min_provision_nodes(),
        }
        "conditions.0.", it = pool.conditions()[0] => {
            "message" = "text" => it.message(),
            "code" = "NEW_WORD" => it.code(),
            "canonicalCode" = "NEW_WORD" => it.canonical_code(),
        }
        "autoscaling.", it = pool.autoscaling() => {
            "enabled" = true => it.enabled(),
            "autoprovisioned" = true => it.autoprovisioned(),
            "minNodeCount" = 7 => it.min_node_count(),
            "maxNodeCount" = 7 => it.max_node_count(),
            "totalMinNodeCount" = 7 => it.total_min_node_count(),
            "totalMaxNodeCount" = 7 => it.total_max_node_count(),
            "locationPolicy" = "NEW_WORD" => it.location_policy(),
        }
        "management.", it = pool.management() => {
            "autoRepair" = true => it.auto_repair(),
            "autoUpgrade" = true => it.auto_upgrade(),
            "upgradeOptions.autoUpgradeStartTime" = "text" => it.auto_upgrade_start_time(),
            "upgradeOptions.description" = "text" => it.upgrade_description(),
        }
        "upgradeSettings.", it = pool.upgrade_settings() => {
            "strategy" = "NEW_WORD" => it.strategy(),
            "maxSurge" = 7 => it.max_surge(),
            "maxUnavailable" = 7 => it.max_unavailable(),
            "blueGreenSettings.nodePoolSoakDuration" = "90s" => seconds(it.node_pool_soak_duration()),
            "blueGreenSettings.standardRolloutPolicy.batchNodeCount" = 7 => it.batch_node_count(),
            "blueGreenSettings.standardRolloutPolicy.batchPercentage" = 0.25 => it.batch_percentage(),
            "blueGreenSettings.standardRolloutPolicy.batchSoakDuration" = "90s" => seconds(it.batch_soak_duration()),
        }
        "updateInfo.blueGreenInfo.", it = pool.blue_green().unwrap() => {
            "phase" = "NEW_WORD" => it.phase(),
            "blueInstanceGroupUrls" = ["a", "b"] => it.blue_instance_group_urls(),
            "greenInstanceGroupUrls" = ["a", "b"] => it.green_instance_group_urls(),
            "greenPoolVersion" = "text" => it.green_pool_version(),
            "bluePoolDeletionStartTime" = "text" => it.blue_pool_deletion_start_time(),
        }
        "placementPolicy.", it = pool.placement() => {
            "type" = "NEW_WORD" => it.placement_type(),
            "policyName" = "text" => it.policy_name(),
            "tpuTopology" = "text" => it.tpu_topology(),
        }
        "networkConfig.", it = pool.network() => {
            "subnetwork" = "text" => it.subnetwork(),
            "enablePrivateNodes" = false => it.private_nodes(),
            "podRange" = "text" => it.pod_range(),
            "podIpv4CidrBlock" = "text" => it.pod_ipv4_cidr_block(),
            "podIpv4RangeUtilization" = 0.25 => it.pod_ipv4_range_utilization(),
            "createPodRange" = true => it.create_pod_range(),
            "podCidrOverprovisionConfig.disable" = true => !it.pod_cidr_overprovisioning(),
            "networkPerformanceConfig.totalEgressBandwidthTier" = "NEW_WORD" => it.egress_bandwidth_tier(),
        }
        "networkConfig.additionalNodeNetworkConfigs.0.", it = pool.network().additional_node_networks()[0] => {
            "network" = "text" => it.network(),
            "subnetwork" = "text" => it.subnetwork(),
        }
        "networkConfig.additionalPodNetworkConfigs.0.", it = pool.network().additional_pod_networks()[0] => {
            "subnetwork" = "text" => it.subnetwork(),
            "secondaryPodRange" = "text" => it.secondary_pod_range(),
            "maxPodsPerNode.maxPodsPerNode" = "7" => int64(it.max_pods_per_node()),
        }
        "config.", it = pool.config() => {
            "machineType" = "text" => it.machine_type(),
            "diskType" = "text" => it.disk_type(),
            "diskSizeGb" = 7 => it.disk_size_gb(),
            "imageType" = "text" => it.image_type(),
            "labels" = {"a": "b"} => it.labels(),
            "tags" = ["a", "b"] => it.tags(),
            "resourceLabels" = {"a": "b"} => it.resource_labels(),
            "serviceAccount" = "text" => it.service_account(),
            "oauthScopes" = ["a", "b"] => it.oauth_scopes(),
            "spot" = true => it.spot(),
            "preemptible" = true => it.preemptible(),
            "flexStart" = true => it.flex_start(),
            "maxRunDuration" = "90s" => seconds(it.max_run_duration()),
            "metadata" = {"a": "b"} => it.metadata(),
            "resourceManagerTags.tags" = {"a": "b"} => it.resource_manager_tags(),
            "minCpuPlatform" = "text" => it.min_cpu_platform(),
            "bootDiskKmsKey" = "text" => it.boot_disk_kms_key(),
            "localSsdCount" = 7 => it.local_ssd_count(),
            "localNvmeSsdBlockConfig.localSsdCount" = 7 => it.local_nvme_ssd_block_count(),
            "ephemeralStorageLocalSsdConfig.localSsdCount" = 7 => it.ephemeral_storage_ssd_count(),
            "ephemeralStorageLocalSsdConfig.dataCacheCount" = 7 => it.data_cache_count(),
            "advancedMachineFeatures.threadsPerCore" = "7" => int64(it.threads_per_core()),
            "advancedMachineFeatures.enableNestedVirtualization" = true => it.nested_virtualization(),
            "confidentialNodes.enabled" = true => it.confidential_nodes(),
            "confidentialNodes.confidentialInstanceType" = "NEW_WORD" => it.confidential_instance_type(),
            "shieldedInstanceConfig.enableSecureBoot" = true => it.secure_boot(),
            "shieldedInstanceConfig.enableIntegrityMonitoring" = true => it.integrity_monitoring(),
            "gvnic.enabled" = true => it.gvnic(),
            "fastSocket.enabled" = true => it.fast_socket(),
            "gcfsConfig.enabled" = true => it.image_streaming(),
            "sandboxConfig.type" = "NEW_WORD" => it.sandbox(),
            "workloadMetadataConfig.mode" = "NEW_WORD" => it.workload_metadata(),
            "loggingConfig.variantConfig.variant" = "NEW_WORD" => it.logging_variant(),
            "windowsNodeConfig.osVersion" = "NEW_WORD" => it.windows_os_version(),
            "hostMaintenancePolicy.maintenanceInterval" = "NEW_WORD" => it.host_maintenance_interval(),
            "nodeGroup" = "text" => it.node_group(),
        }
        "config.taints.0.", it = pool.config().taints()[0] => {
            "key" = "text" => it.key(),
            "value" = "text" => it.value(),
            "effect" = "NEW_WORD" => it.effect(),
        }
        "config.accelerators.0.", it = pool.config().accelerators()[0] => {
            "acceleratorType" = "text" => it.accelerator_type(),
            "acceleratorCount" = "7" => int64(it.accelerator_count()),
            "gpuDriverInstallationConfig.gpuDriverVersion" = "NEW_WORD" => it.driver(),
            "gpuPartitionSize" = "text" => it.partition_size(),
            "gpuSharingConfig.gpuSharingStrategy" = "NEW_WORD" => it.gpu_sharing_strategy(),
            "gpuSharingConfig.maxSharedClientsPerGpu" = "7" => int64(it.max_shared_clients_per_gpu()),
        }
        "config.soleTenantConfig.nodeAffinities.0.", it = pool.config().sole_tenant_affinities()[0] => {
            "key" = "text" => it.key(),
            "operator" = "NEW_WORD" => it.operator(),
            "values" = ["a", "b"] => it.values(),
        }
        "config.reservationAffinity.", it = pool.config().reservation_affinity() => {
            "consumeReservationType" = "NEW_WORD" => it.consume_reservation_type(),
            "key" = "text" => it.key(),
            "values" = ["a", "b"] => it.values(),
        }
        "config.kubeletConfig.", it = pool.config().kubelet() => {
            "cpuManagerPolicy" = "text" => it.cpu_manager_policy(),
            "cpuCfsQuota" = false => it.cpu_cfs_quota(),
            "cpuCfsQuotaPeriod" = "90s" => seconds(it.cpu_cfs_quota_period()),
            "podPidsLimit" = "7" => int64(it.pod_pids_limit()),
            "insecureKubeletReadonlyPortEnabled" = false => it.insecure_kubelet_readonly_port_enabled(),
            "imageGcLowThresholdPercent" = 7 => it.image_gc_low_threshold_percent(),
            "imageGcHighThresholdPercent" = 7 => it.image_gc_high_threshold_percent(),
            "imageMinimumGcAge" = "90s" => seconds(it.image_minimum_gc_age()),
            "imageMaximumGcAge" = "90s" => seconds(it.image_maximum_gc_age()),
        }
        "config.linuxNodeConfig.", it = pool.config().linux() => {
            "sysctls" = {"a": "b"} => it.sysctls(),
            "cgroupMode" = "NEW_WORD" => it.cgroup_mode(),
        }
        "config.linuxNodeConfig.swapConfig.", it = pool.config().linux().swap() => {
            "enabled" = true => it.enabled(),
            "encryptionConfig.disabled" = true => !it.encrypted(),
            "dedicatedLocalSsdProfile.diskCount" = "7" => int64(it.dedicated_local_ssd_count()),
            "bootDiskProfile.swapSizeGib" = "7" => int64(it.boot_disk().unwrap().gib()),
            "ephemeralLocalSsdProfile.swapSizePercent" = 7 => it.ephemeral_local_ssd().unwrap().percent(),
        }
        "config.containerdConfig.", it = pool.config().containerd() => {
            "writableCgroups.enabled" = true => it.writable_cgroups(),
            "privateRegistryAccessConfig.enabled" = true => it.private_registry_access(),
            "registryHosts.0.server" = "text" => it.registries()[0].server(),
        }
        "config.containerdConfig.privateRegistryAccessConfig.certificateAuthorityDomainConfig.0.", it = pool.config().containerd().certificate_authorities()[0] => {
            "fqdns" = ["a", "b"] => it.fqdns(),
            "gcpSecretManagerCertificateConfig.secretUri" = "text" => it.secret_uri(),
        }
        "config.containerdConfig.registryHosts.0.hosts.0.", it = pool.config().containerd().registries()[0].hosts()[0] => {
            "host" = "text" => it.host(),
            "capabilities" = ["NEW_WORD"] => it.capabilities(),
            "overridePath" = true => it.override_path(),
            "dialTimeout" = "90s" => seconds(it.dial_timeout()),
            "header.0.key" = "text" => it.headers()[0].key(),
            "header.0.value" = ["a", "b"] => it.headers()[0].values(),
            "ca.0.gcpSecretManagerSecretUri" = "text" => it.ca_certificates()[0].secret_uri(),
            "client.0.cert.gcpSecretManagerSecretUri" = "text" => it.client_certificates()[0].cert().secret_uri(),
            "client.0.key.gcpSecretManagerSecretUri" = "text" => it.client_certificates()[0].key().secret_uri(),
        }
    }
}
