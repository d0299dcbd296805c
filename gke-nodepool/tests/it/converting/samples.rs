//! Manifests' `spec`s that between them have every field of the CRD.

use serde_json::{Value, json};

fn external(link: &str) -> Value {
    json!({"external": link})
}

fn secret(name: &str) -> Value {
    json!({"secretRef": external(&format!("projects/demo-project/secrets/{name}/versions/1"))})
}

fn swap(profile: Value) -> Value {
    json!({"nodeConfig": {"linuxNodeConfig": {"swapConfig": profile}}})
}

pub(super) fn all() -> Vec<Value> {
    vec![
        json!({
            "resourceID": "other",
            "initialNodeCount": 2,
            "nodeLocations": ["us-central1-a", "us-central1-b"],
            "version": "1.33",
            "maxPodsPerNode": 64,
            "autoscaling": {"minNodeCount": 1, "maxNodeCount": 5, "locationPolicy": "ANY"},
            "management": {"autoRepair": false, "autoUpgrade": false},
            "upgradeSettings": {"strategy": "SURGE", "maxSurge": 3, "maxUnavailable": 4},
            "placementPolicy": {"type": "COMPACT", "tpuTopology": "2x2x2", "policyNameRef": external("near")},
            "queuedProvisioning": {"enabled": false},
        }),
        json!({
            "namePrefix": "batch-",
            "autoscaling": {"totalMinNodeCount": 2, "totalMaxNodeCount": 9},
            "upgradeSettings": {"strategy": "BLUE_GREEN", "blueGreenSettings": {
                "nodePoolSoakDuration": "600s",
                "standardRolloutPolicy": {"batchPercentage": 0.1, "batchSoakDuration": "30s"},
            }},
        }),
        json!({
            "nodeCount": 3,
            "upgradeSettings": {"strategy": "BLUE_GREEN", "blueGreenSettings": {"standardRolloutPolicy": {"batchNodeCount": 2}}},
        }),
        json!({"networkConfig": {
            "createPodRange": true,
            "podRange": "own-pods",
            "podIpv4CidrBlock": "10.96.0.0/14",
            "enablePrivateNodes": true,
            "subnetworkRef": external("projects/demo-project/regions/us-central1/subnetworks/nodes"),
            "podCidrOverprovisionConfig": {"disabled": true},
            "additionalNodeNetworkConfigs": [{"networkRef": external("back"), "subnetworkRef": external("back-nodes")}],
            "additionalPodNetworkConfigs": [{"subnetworkRef": external("back-pods"), "secondaryPodRange": "second", "maxPodsPerNode": 16}],
        }}),
        json!({"nodeConfig": {
            "machineType": "n1-standard-8",
            "minCpuPlatform": "Intel Skylake",
            "spot": true,
            "preemptible": false,
            "guestAccelerator": [{
                "type": "nvidia-tesla-t4",
                "count": 2,
                "gpuPartitionSize": "1g.5gb",
                "gpuDriverInstallationConfig": {"gpuDriverVersion": "LATEST"},
                "gpuSharingConfig": {"gpuSharingStrategy": "TIME_SHARING", "maxSharedClientsPerGpu": 4},
            }],
            "advancedMachineFeatures": {"threadsPerCore": 1, "enableNestedVirtualization": true},
            "reservationAffinity": {
                "consumeReservationType": "SPECIFIC_RESERVATION",
                "key": "compute.googleapis.com/reservation-name",
                "values": ["ours"],
            },
            "diskType": "pd-ssd",
            "diskSizeGb": 50,
            "bootDiskKMSCryptoKeyRef": external("projects/demo-project/locations/us-central1/keyRings/ring/cryptoKeys/boot"),
            "localSsdCount": 1,
            "gvnic": {"enabled": true},
            "fastSocket": {"enabled": true},
            "gcfsConfig": {"enabled": true},
            "loggingVariant": "MAX_THROUGHPUT",
        }}),
        json!({"nodeConfig": {
            "imageType": "COS_CONTAINERD",
            "labels": {"team": "shop"},
            "taint": [{"key": "dedicated", "value": "shop", "effect": "NO_EXECUTE"}],
            "tags": ["web"],
            "resourceLabels": {"cost": "shop"},
            "resourceManagerTags": {"tagKeys/123": "tagValues/456"},
            "metadata": {"owner": "shop"},
            "serviceAccountRef": external("nodes@demo-project.iam.gserviceaccount.com"),
            "oauthScopes": ["https://www.googleapis.com/auth/cloud-platform"],
            "workloadMetadataConfig": {"mode": "GKE_METADATA"},
            "shieldedInstanceConfig": {"enableSecureBoot": true, "enableIntegrityMonitoring": false},
            "sandboxConfig": {"sandboxType": "gvisor"},
            "ephemeralStorageLocalSsdConfig": {"localSsdCount": 2, "dataCacheCount": 1},
        }}),
        json!({"nodeConfig": {
            "machineType": "n2d-standard-2",
            "confidentialNodes": {"enabled": true, "confidentialInstanceType": "SEV_SNP"},
            "nodeGroupRef": external("tenants"),
            "localNvmeSsdBlockConfig": {"localSsdCount": 4},
            "kubeletConfig": {
                "cpuManagerPolicy": "static",
                "cpuCfsQuota": false,
                "cpuCfsQuotaPeriod": "100ms",
                "podPidsLimit": 2048,
                "imageGcLowThresholdPercent": 50,
                "imageGcHighThresholdPercent": 70,
                "imageMinimumGcAge": "1m0s",
                "imageMaximumGcAge": "1h0m0s",
            },
        }}),
        json!({"nodeConfig": {
            "hostMaintenancePolicy": {"maintenanceInterval": "PERIODIC"},
            "soleTenantConfig": {"nodeAffinity": [{"key": "rack", "operator": "NOT_IN", "values": ["seven"]}]},
            "ephemeralStorageConfig": {"localSsdCount": 3},
            "workloadMetadataConfig": {"nodeMetadata": "GKE_METADATA_SERVER"},
        }}),
        json!({"nodeConfig": {"imageType": "WINDOWS_LTSC_CONTAINERD", "windowsNodeConfig": {"osVersion": "OS_VERSION_LTSC2022"}}}),
        json!({"nodeConfig": {"linuxNodeConfig": {"cgroupMode": "CGROUP_MODE_V2", "sysctls": {"net.core.somaxconn": "4096"}}}}),
        swap(
            json!({"enabled": true, "encryptionConfig": {"disabled": true}, "bootDiskProfile": {"swapSizeGib": 8}}),
        ),
        swap(json!({"enabled": true, "bootDiskProfile": {"swapSizePercent": 10}})),
        swap(json!({"enabled": true, "ephemeralLocalSsdProfile": {"swapSizeGib": 12}})),
        swap(json!({"enabled": true, "ephemeralLocalSsdProfile": {"swapSizePercent": 20}})),
        swap(json!({"enabled": true, "dedicatedLocalSsdProfile": {"diskCount": 1}})),
        json!({"nodeConfig": {"containerdConfig": {
            "privateRegistryAccessConfig": {"enabled": true, "certificateAuthorityDomainConfig": [
                {"fqdns": ["images.example.com"], "gcpSecretManagerCertificateConfig": secret("root")},
            ]},
            "writableCgroups": {"enabled": true},
            "registryHosts": [{"server": "docker.io", "hosts": [{
                "host": "https://mirror.example.com",
                "capabilities": ["HOST_CAPABILITY_PULL"],
                "overridePath": true,
                "dialTimeout": "10s",
                "header": [{"key": "X-Team", "value": ["shop"]}],
                "ca": [secret("authority")],
                "client": [{"cert": secret("certificate"), "key": secret("private-key")}],
            }]}],
        }}}),
    ]
}

/// Stored forms that the CRD cannot say, or only in part.
pub(super) fn beyond_the_crd() -> Vec<Value> {
    vec![
        json!({"config": {"flexStart": true, "maxRunDuration": "3600s"}}),
        json!({"bestEffortProvisioning": {"enabled": true, "minProvisionNodes": 2}}),
        json!({"networkConfig": {"networkPerformanceConfig": {"totalEgressBandwidthTier": "TIER_1"}}}),
        json!({"networkConfig": {"podIpv4CidrBlock": ""}}),
        json!({"networkConfig": {"subnetwork": "https://www.googleapis.com/compute/v1/projects/demo-project/regions/us-central1/subnetworks/nodes"}}),
        json!({"networkConfig": {"additionalNodeNetworkConfigs": [{"network": "projects/demo-project/global/networks/back", "subnetwork": "back"}]}}),
        json!({"autoscaling": {"enabled": false}}),
        json!({"autoscaling": {"enabled": false, "maxNodeCount": 0}}),
        json!({"autoscaling": {"maxNodeCount": 4}}),
        json!({"autoscaling": {"enabled": true, "autoprovisioned": true}}),
        json!({"nodeCount": 2, "initialNodeCount": 0}),
        json!({"placementPolicy": {"policyName": "near"}}),
        json!({"upgradeSettings": {"blueGreenSettings": {"nodePoolSoakDuration": "60s"}}}),
        json!({"config": {"kubeletConfig": {"podPidsLimit": "2048"}}}),
        json!({"config": {"taints": [{"key": "alone", "effect": "NO_SCHEDULE"}]}}),
        json!({"overlay": {"config": {"storagePools": ["fast"], "linuxNodeConfig": {"hugepages": {"hugepageSize2m": 4}}}}}),
    ]
}
