//! For each row of the map, part of a manifest and the calls that say the same.

use std::time::Duration;

use gke_nodepool::manifest::Manifest;
use gke_nodepool::*;
use serde_json::{Value, json};

use crate::support::web;

const ACCOUNT: &str = "nodes@demo-project.iam.gserviceaccount.com";
const KEY: &str = "projects/demo-project/locations/us-central1/keyRings/r/cryptoKeys/k";
const SECRET: &str = "projects/demo-project/secrets/one/versions/1";
const OTHER_SECRET: &str = "projects/demo-project/secrets/other/versions/1";

pub(super) struct Case {
    /// The path of the object that `given` and `beside` go into.
    pub(super) place: &'static str,
    /// What else the manifest needs.
    pub(super) surroundings: Value,
    /// The fields of the row.
    pub(super) given: Value,
    /// Those that the calls set as well.
    pub(super) beside: Value,
    /// The source of the code around the calls.
    pub(super) builder: &'static str,
    pub(super) calls: &'static str,
    pub(super) build: fn() -> DesiredPool,
}

macro_rules! cases {
    ($($place:literal in $surroundings:tt, $it:ident = $start:expr => $finish:expr; {
        $($given:tt $(beside $beside:tt)? => $(.$setter:ident $arguments:tt)+,)+
    })+) => {
        vec![$($(Case {
            place: $place,
            surroundings: json!($surroundings),
            given: json!($given),
            beside: cases!(@or_empty $($beside)?),
            builder: stringify!($finish $start),
            calls: stringify!($(.$setter $arguments)+),
            build: || {
                let $it = $start $(.$setter $arguments)+;
                $finish
            },
        },)+)+]
    };
    (@or_empty) => { json!({}) };
    (@or_empty $fields:tt) => { json!($fields) };
}

/// With the consent that a manifest gives by default.
fn pool(spec: Result<NodePoolSpec, Diagnostics>) -> DesiredPool {
    Manifest::from(spec.unwrap()).into()
}

fn nodes(config: NodeConfig) -> DesiredPool {
    pool(web!().config(config).build())
}

fn mirrored_by(host: RegistryHost) -> DesiredPool {
    let containerd = ContainerdConfig::builder().registries([Registry::new("docker.io", [host])]);
    nodes(
        NodeConfig::builder()
            .containerd_config(containerd.build())
            .build(),
    )
}

pub(super) fn all() -> Vec<Case> {
    cases! {
        "metadata" in {},
        it = NodePoolSpec::builder().project("demo-project").location("us-central1-a").cluster("demo") => pool(it.build());
        {
            {"name": "other"} => .name("other"),
        }

        "metadata" in {},
        it = NodePoolSpec::builder().location("us-central1-a").cluster("demo").name("web") => pool(it.build());
        {
            {"annotations": {"cnrm.cloud.google.com/project-id": "other-project"}} => .project("other-project"),
        }

        "metadata" in {},
        it = NodePoolSpec::builder().project("demo-project").location("us-central1-a").cluster("demo").name("web") => pool(it.build());
        {
            {"annotations": {"gke-nodepool/replacement": "delete-first"}} => .replacement(Replacement::DeleteFirst),
            {"annotations": {"gke-nodepool/extra-fields": r#"{"overlay": {"config": {"storagePools": ["fast"]}}}"#}}
                => .overlay(json!({"config": {"storagePools": ["fast"]}})),
        }

        "metadata.annotations" in {"metadata": {"annotations": {"gke-nodepool/allow": "keep-nodes"}}},
        it = DesiredPool::builder(web!().build().unwrap()) => it.build();
        {
            {"cnrm.cloud.google.com/deletion-policy": "abandon"} => .deletion_policy(DeletionPolicy::Abandon),
            {"cnrm.cloud.google.com/reconcile-interval-in-seconds": "90"} => .interval(Duration::from_secs(90)),
            {"gke-nodepool/allow": "replace-pool"} => .allow(Allow::ReplacePool),
            {"gke-nodepool/disrupt-on-adoption": "true"} => .disrupt_on_adoption(true),
            {"gke-nodepool/observe-only": "true"} => .observe_only(true).deletion_policy(DeletionPolicy::Abandon),
        }

        "spec" in {},
        it = NodePoolSpec::builder().project("demo-project").location("us-central1-a").name("web") => pool(it.build());
        {
            {"clusterRef": {"external": "other"}} => .cluster("other"),
        }

        "spec" in {},
        it = NodePoolSpec::builder().project("demo-project").cluster("demo").name("web") => pool(it.build());
        {
            {"location": "europe-west1"} => .location("europe-west1"),
        }

        "spec" in {},
        it = NodePoolSpec::builder().project("demo-project").location("us-central1-a").cluster("demo") => pool(it.build());
        {
            {"resourceID": "other"} => .name("other"),
            {"namePrefix": "web-"} => .name_prefix("web-"),
        }

        "spec" in {},
        it = NodePoolSpec::builder().project("demo-project").location("us-central1-a").cluster("demo").name("web") => pool(it.build());
        {
            {"nodeCount": 3} => .node_count(3),
            {"initialNodeCount": 3} => .initial_node_count(3),
            {"nodeLocations": ["us-central1-b"]} => .locations(["us-central1-b"]),
            {"version": "1.33"} => .version("1.33"),
            {"maxPodsPerNode": 32} => .max_pods_per_node(32),
            {"autoscaling": {"minNodeCount": 1, "maxNodeCount": 5}} => .autoscaling(Autoscaling::per_zone(1, 5)),
            {"autoscaling": {"totalMinNodeCount": 1, "totalMaxNodeCount": 5}} => .autoscaling(Autoscaling::total(1, 5)),
            {"autoscaling": {"locationPolicy": "ANY"}} beside {"autoscaling": {"totalMinNodeCount": 1, "totalMaxNodeCount": 5}}
                => .autoscaling(Autoscaling::total(1, 5).location_policy(LocationPolicy::Any)),
            {"management": {"autoRepair": false}} => .management(Management::builder().auto_repair(false).build()),
            {"management": {"autoUpgrade": false}} => .management(Management::builder().auto_upgrade(false).build()),
            {"upgradeSettings": {"strategy": "SHORT_LIVED"}} => .upgrade_settings(UpgradeStrategy::ShortLived),
            {"upgradeSettings": {"maxSurge": 2, "maxUnavailable": 1}} beside {"upgradeSettings": {"strategy": "SURGE"}}
                => .upgrade_settings(UpgradeSettings::surge(2, 1)),
            {"placementPolicy": {"type": "COMPACT"}}
                => .placement_policy(PlacementPolicy::builder().placement_type(PlacementType::Compact).build()),
            {"placementPolicy": {"tpuTopology": "2x2x2"}}
                => .placement_policy(PlacementPolicy::builder().tpu_topology("2x2x2").build()),
            {"placementPolicy": {"policyNameRef": {"external": "near"}}}
                => .placement_policy(PlacementPolicy::builder().policy_name("near").build()),
            {"queuedProvisioning": {"enabled": true}} => .queued_provisioning(true),
        }

        "spec.upgradeSettings.blueGreenSettings" in {"spec": {"upgradeSettings": {"strategy": "BLUE_GREEN"}}},
        it = BlueGreenSettings::builder() => pool(web!().upgrade_settings(UpgradeSettings::blue_green(it.build())).build());
        {
            {"nodePoolSoakDuration": "600s"} => .node_pool_soak_duration("600s"),
            {"standardRolloutPolicy": {"batchNodeCount": 2}} => .batch_size(BatchSize::Nodes(2)),
            {"standardRolloutPolicy": {"batchPercentage": 0.25}} => .batch_size(BatchSize::Fraction(0.25)),
            {"standardRolloutPolicy": {"batchSoakDuration": "30s"}} => .batch_soak_duration("30s"),
        }

        "spec.networkConfig" in {},
        it = NetworkConfig::builder() => pool(web!().network_config(it.build()).build());
        {
            {"createPodRange": true, "podIpv4CidrBlock": "/14"} => .pod_range(PodRange::create("/14")),
            {"podRange": "pods"} => .pod_range(PodRange::existing("pods")),
            {"podRange": "pods"} beside {"createPodRange": true} => .pod_range(PodRange::create("").named("pods")),
            {"enablePrivateNodes": true} => .private_nodes(true),
            {"subnetworkRef": {"external": "nodes"}} => .subnetwork("nodes"),
            {"podCidrOverprovisionConfig": {"disabled": true}} => .pod_cidr_overprovisioning(false),
            {"additionalNodeNetworkConfigs": [{"networkRef": {"external": "back"}, "subnetworkRef": {"external": "back-a"}}]}
                => .additional_node_networks([NodeNetwork::new("back", "back-a")]),
            {"additionalPodNetworkConfigs": [{"subnetworkRef": {"external": "back-a"}, "secondaryPodRange": "pods", "maxPodsPerNode": 16}]}
                => .additional_pod_networks([PodNetwork::new("back-a", "pods").max_pods_per_node(16)]),
        }

        "spec.nodeConfig" in {},
        it = NodeConfig::builder() => pool(web!().config(it.build()).build());
        {
            {"machineType": "n2-standard-4"} => .machine_type("n2-standard-4"),
            {"minCpuPlatform": "AMD Milan"} => .min_cpu_platform("AMD Milan"),
            {"imageType": "UBUNTU_CONTAINERD"} => .image_type("UBUNTU_CONTAINERD"),
            {"spot": true} => .provisioning_model(ProvisioningModel::Spot),
            {"preemptible": true} => .provisioning_model(ProvisioningModel::Preemptible),
            {"guestAccelerator": [{"type": "nvidia-l4", "count": 2}]}
                => .accelerators([NodeAccelerator::new("nvidia-l4", 2)]),
            {"advancedMachineFeatures": {"threadsPerCore": 1}}
                => .advanced_machine_features(AdvancedMachineFeatures::builder().threads_per_core(1).build()),
            {"advancedMachineFeatures": {"enableNestedVirtualization": true}}
                => .advanced_machine_features(AdvancedMachineFeatures::builder().nested_virtualization(true).build()),
            {"hostMaintenancePolicy": {"maintenanceInterval": "PERIODIC"}}
                => .host_maintenance_interval(MaintenanceInterval::Periodic),
            {"reservationAffinity": {"consumeReservationType": "NO_RESERVATION"}}
                => .reservation_affinity(ReservationType::NoReservation),
            {"reservationAffinity": {"key": "team", "values": ["shop"]}} beside {"reservationAffinity": {"consumeReservationType": "SPECIFIC_RESERVATION"}}
                => .reservation_affinity(ReservationAffinity::specific("team", ["shop"])),
            {"nodeGroupRef": {"external": "tenants"}} => .node_group("tenants"),
            {"soleTenantConfig": {"nodeAffinity": [{"key": "rack", "operator": "IN", "values": ["a"]}]}}
                => .sole_tenant_affinities([NodeAffinity::new("rack", AffinityOperator::In, ["a"])]),
            {"diskType": "pd-ssd"} => .disk_type("pd-ssd"),
            {"diskSizeGb": 50} => .disk_size_gb(50),
            {"bootDiskKMSCryptoKeyRef": {"external": KEY}} => .boot_disk_kms_key(KEY),
            {"localSsdCount": 2} => .local_ssd_count(2),
            {"localNvmeSsdBlockConfig": {"localSsdCount": 2}} => .local_nvme_ssd_block_count(2),
            {"ephemeralStorageLocalSsdConfig": {"localSsdCount": 2}}
                => .ephemeral_storage(EphemeralStorage::builder().local_ssd_count(2).build()),
            {"ephemeralStorageLocalSsdConfig": {"dataCacheCount": 2}}
                => .ephemeral_storage(EphemeralStorage::builder().data_cache_count(2).build()),
            {"ephemeralStorageConfig": {"localSsdCount": 2}}
                => .ephemeral_storage(EphemeralStorage::builder().local_ssd_count(2).build()),
            {"gcfsConfig": {"enabled": true}} => .image_streaming(true),
            {"labels": {"team": "shop"}} => .labels([("team", "shop")]),
            {"taint": [{"key": "only", "value": "shop", "effect": "NO_EXECUTE"}]}
                => .taints([Taint::new("only", "shop", TaintEffect::NoExecute)]),
            {"tags": ["web"]} => .tags(["web"]),
            {"resourceLabels": {"team": "shop"}} => .resource_labels([("team", "shop")]),
            {"resourceManagerTags": {"tagKeys/1": "tagValues/2"}}
                => .resource_manager_tags([("tagKeys/1", "tagValues/2")]),
            {"metadata": {"team": "shop"}} => .metadata([("team", "shop")]),
            {"serviceAccountRef": {"external": ACCOUNT}} => .service_account(ACCOUNT),
            {"oauthScopes": ["cloud-platform"]} => .oauth_scopes(["cloud-platform"]),
            {"workloadMetadataConfig": {"mode": "GKE_METADATA"}} => .workload_metadata(WorkloadMetadata::GkeMetadata),
            {"workloadMetadataConfig": {"nodeMetadata": "EXPOSE"}} => .workload_metadata(WorkloadMetadata::GceMetadata),
            {"shieldedInstanceConfig": {"enableSecureBoot": true}}
                => .shielded_instance_config(ShieldedInstanceConfig::builder().secure_boot(true).build()),
            {"shieldedInstanceConfig": {"enableIntegrityMonitoring": false}}
                => .shielded_instance_config(ShieldedInstanceConfig::builder().integrity_monitoring(false).build()),
            {"confidentialNodes": {"enabled": true}} => .confidential_nodes(true),
            {"confidentialNodes": {"confidentialInstanceType": "TDX"}} beside {"confidentialNodes": {"enabled": true}}
                => .confidential_nodes(ConfidentialInstanceType::Tdx),
            {"sandboxConfig": {"sandboxType": "gvisor"}} => .sandbox(SandboxType::Gvisor),
            {"gvnic": {"enabled": true}} => .gvnic(true),
            {"fastSocket": {"enabled": true}} => .fast_socket(true),
            {"loggingVariant": "MAX_THROUGHPUT"} => .logging_variant(LoggingVariant::MaxThroughput),
            {"windowsNodeConfig": {"osVersion": "OS_VERSION_LTSC2022"}}
                => .windows_os_version(WindowsOsVersion::Ltsc2022),
        }

        "spec.nodeConfig.guestAccelerator[]" in {"spec": {"nodeConfig": {"guestAccelerator": [{"type": "nvidia-l4", "count": 1}]}}},
        it = NodeAccelerator::new("nvidia-l4", 1) => nodes(NodeConfig::builder().accelerators([it]).build());
        {
            {"gpuPartitionSize": "1g.5gb"} => .partition_size("1g.5gb"),
            {"gpuDriverInstallationConfig": {"gpuDriverVersion": "LATEST"}} => .driver(GpuDriverVersion::Latest),
            {"gpuSharingConfig": {"gpuSharingStrategy": "MPS", "maxSharedClientsPerGpu": 4}}
                => .shared(GpuSharingStrategy::Mps, 4),
        }

        "spec.nodeConfig.kubeletConfig" in {},
        it = KubeletConfig::builder() => nodes(NodeConfig::builder().kubelet_config(it.build()).build());
        {
            {"cpuManagerPolicy": "static"} => .cpu_manager_policy(CpuManagerPolicy::Static),
            {"cpuCfsQuota": false} => .cpu_cfs_quota(false),
            {"cpuCfsQuotaPeriod": "50ms"} => .cpu_cfs_quota_period("50ms"),
            {"podPidsLimit": 2048} => .pod_pids_limit(2048),
            {"imageGcLowThresholdPercent": 50} => .image_gc_low_threshold_percent(50),
            {"imageGcHighThresholdPercent": 70} => .image_gc_high_threshold_percent(70),
            {"imageMinimumGcAge": "30s"} => .image_minimum_gc_age("30s"),
            {"imageMaximumGcAge": "1h0m0s"} => .image_maximum_gc_age("1h0m0s"),
        }

        "spec.nodeConfig.linuxNodeConfig" in {},
        it = LinuxNodeConfig::builder() => nodes(NodeConfig::builder().linux_node_config(it.build()).build());
        {
            {"sysctls": {"vm.swappiness": "10"}} => .sysctls([("vm.swappiness", "10")]),
            {"cgroupMode": "CGROUP_MODE_V2"} => .cgroup_mode(CgroupMode::V2),
            {"swapConfig": {"enabled": false}} => .swap(Swap::off()),
            {"swapConfig": {"bootDiskProfile": {"swapSizeGib": 8}}} beside {"swapConfig": {"enabled": true}}
                => .swap(Swap::on_boot_disk(SwapSize::Gib(8))),
            {"swapConfig": {"bootDiskProfile": {"swapSizePercent": 8}}} beside {"swapConfig": {"enabled": true}}
                => .swap(Swap::on_boot_disk(SwapSize::Percent(8))),
            {"swapConfig": {"ephemeralLocalSsdProfile": {"swapSizeGib": 8}}} beside {"swapConfig": {"enabled": true}}
                => .swap(Swap::on_ephemeral_local_ssds(SwapSize::Gib(8))),
            {"swapConfig": {"ephemeralLocalSsdProfile": {"swapSizePercent": 8}}} beside {"swapConfig": {"enabled": true}}
                => .swap(Swap::on_ephemeral_local_ssds(SwapSize::Percent(8))),
            {"swapConfig": {"dedicatedLocalSsdProfile": {"diskCount": 2}}} beside {"swapConfig": {"enabled": true}}
                => .swap(Swap::on_dedicated_local_ssds(2)),
            {"swapConfig": {"encryptionConfig": {"disabled": true}}} beside {"swapConfig": {"enabled": true, "bootDiskProfile": {}}}
                => .swap(Swap::on_boot_disk(SwapSize::Automatic).encrypted(false)),
        }

        "spec.nodeConfig.containerdConfig" in {},
        it = ContainerdConfig::builder() => nodes(NodeConfig::builder().containerd_config(it.build()).build());
        {
            {"privateRegistryAccessConfig": {"enabled": false}} beside {"privateRegistryAccessConfig": {"certificateAuthorityDomainConfig": []}}
                => .private_registry_access(PrivateRegistryAccess::off()),
            {"privateRegistryAccessConfig": {"certificateAuthorityDomainConfig": [{"fqdns": ["a.example"], "gcpSecretManagerCertificateConfig": {"secretRef": {"external": SECRET}}}]}} beside {"privateRegistryAccessConfig": {"enabled": true}}
                => .private_registry_access(PrivateRegistryAccess::trusting([CertificateAuthority::new(SECRET, ["a.example"])])),
            {"registryHosts": [{"server": "docker.io", "hosts": [{"host": "a.example"}]}]}
                => .registries([Registry::new("docker.io", [RegistryHost::builder().host("a.example").build()])]),
            {"writableCgroups": {"enabled": true}} => .writable_cgroups(true),
        }

        "spec.nodeConfig.containerdConfig.registryHosts[].hosts[]" in {"spec": {"nodeConfig": {"containerdConfig": {"registryHosts": [{"server": "docker.io", "hosts": [{"host": "a.example"}]}]}}}},
        it = RegistryHost::builder().host("a.example") => mirrored_by(it.build());
        {
            {"capabilities": ["HOST_CAPABILITY_PULL"]} => .capabilities([HostCapability::Pull]),
            {"overridePath": true} => .override_path(true),
            {"dialTimeout": "10s"} => .dial_timeout("10s"),
            {"header": [{"key": "X-Team", "value": ["shop"]}]} => .headers([("X-Team", ["shop"])]),
            {"ca": [{"secretRef": {"external": SECRET}}]} => .ca_certificates([SECRET]),
            {"client": [{"cert": {"secretRef": {"external": SECRET}}, "key": {"secretRef": {"external": OTHER_SECRET}}}]}
                => .client_certificates([ClientCertificate::new(SECRET).key(OTHER_SECRET)]),
        }
    }
}
