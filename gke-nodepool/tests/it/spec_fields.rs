//! Each setter, and the JSON that it makes.

use std::time::Duration;

use gke_nodepool::*;
use google_cloud_container_v1::model;
use serde::Serialize;
use serde_json::{Value, json};

use crate::support::{live, try_spec, web};

/// Users have stored this format, so the file is never edited.
const FORMAT_1: &str = include_str!("fixtures/spec-format-1.json");

fn secret(name: &str) -> String {
    format!("projects/demo-project/secrets/{name}/versions/1")
}

fn kubelet() -> KubeletConfig {
    KubeletConfig::builder()
        .cpu_manager_policy(CpuManagerPolicy::Static)
        .cpu_cfs_quota(false)
        .cpu_cfs_quota_period(Duration::from_millis(50))
        .pod_pids_limit(4_096)
        .insecure_kubelet_readonly_port_enabled(false)
        .image_gc_low_threshold_percent(60)
        .image_gc_high_threshold_percent(75)
        .image_minimum_gc_age("90s")
        .image_maximum_gc_age("24h")
        .build()
}

fn containerd() -> ContainerdConfig {
    let mirror = RegistryHost::builder()
        .host("https://mirror.example.com/v2")
        .capabilities([
            HostCapability::Pull,
            HostCapability::Resolve,
            HostCapability::Push,
        ])
        .override_path(true)
        .headers([("Authorization", ["Bearer hunter2"])])
        .ca_certificates([secret("mirror-ca")])
        .client_certificates([ClientCertificate::new(secret("cert")).key(secret("key"))])
        .dial_timeout("2.5s");
    let authority = CertificateAuthority::new(secret("ca"), ["registry.example.com:5000"]);
    ContainerdConfig::builder()
        .private_registry_access(PrivateRegistryAccess::trusting([authority]))
        .registries([Registry::new("docker.io", [mirror.build()])])
        .writable_cgroups(true)
        .build()
}

fn nodes() -> NodeConfig {
    let card = NodeAccelerator::new("nvidia-tesla-a100", 2)
        .driver(GpuDriverVersion::Latest)
        .partition_size("1g.5gb")
        .shared(GpuSharingStrategy::TimeSharing, 4);
    let linux = LinuxNodeConfig::builder()
        .sysctls([("net.core.somaxconn", "4096")])
        .cgroup_mode(CgroupMode::V2)
        .swap(Swap::on_boot_disk(SwapSize::Gib(8)).encrypted(false));
    NodeConfig::builder()
        .provisioning_model(ProvisioningModel::FlexStart)
        .machine_type("a2-highgpu-2g")
        .disk_type("pd-ssd")
        .disk_size_gb(200)
        .image_type("COS_CONTAINERD")
        .labels([("tier", "ml")])
        .taints([Taint::new("dedicated", "", TaintEffect::NoExecute)])
        .tags(["ml"])
        .resource_labels([("team", "research")])
        .service_account("nodes@demo-project.iam.gserviceaccount.com")
        .oauth_scopes(["cloud-platform"])
        .accelerators([card])
        .metadata([("disable-legacy-endpoints", "true")])
        .resource_manager_tags([("tagKeys/1", "tagValues/2")])
        .min_cpu_platform("Intel Cascade Lake")
        .advanced_machine_features(
            AdvancedMachineFeatures::builder()
                .threads_per_core(1)
                .nested_virtualization(false)
                .build(),
        )
        .confidential_nodes(ConfidentialInstanceType::Tdx)
        .shielded_instance_config(
            ShieldedInstanceConfig::builder()
                .secure_boot(true)
                .integrity_monitoring(false)
                .build(),
        )
        .boot_disk_kms_key("projects/demo-project/locations/us-central1/keyRings/r/cryptoKeys/k")
        .local_ssd_count(0)
        .ephemeral_storage(
            EphemeralStorage::builder()
                .local_ssd_count(2)
                .data_cache_count(1)
                .build(),
        )
        .local_nvme_ssd_block_count(0)
        .gvnic(true)
        .fast_socket(true)
        .image_streaming(false)
        .max_run_duration("24h")
        .reservation_affinity(ReservationAffinity::named(["a100s"]))
        .node_group("tenants")
        .sole_tenant_affinities([NodeAffinity::new(
            "workload",
            AffinityOperator::NotIn,
            ["web"],
        )])
        .host_maintenance_interval(MaintenanceInterval::Periodic)
        .kubelet_config(kubelet())
        .linux_node_config(linux.build())
        .containerd_config(containerd())
        .windows_os_version(WindowsOsVersion::Ltsc2022)
        .logging_variant(LoggingVariant::MaxThroughput)
        .sandbox(SandboxType::Gvisor)
        .workload_metadata(WorkloadMetadata::GkeMetadata)
        .build()
}

fn every_setter() -> NodePoolSpec {
    let network = NetworkConfig::builder()
        .pod_range(PodRange::create("/20").named("pods"))
        .private_nodes(false)
        .subnetwork("projects/host-project/regions/us-central1/subnetworks/nodes")
        .pod_cidr_overprovisioning(false)
        .egress_bandwidth_tier(BandwidthTier::Tier1)
        .additional_node_networks([NodeNetwork::new("fabric", "fabric-a")])
        .additional_pod_networks([PodNetwork::new("fabric-a", "fast-pods").max_pods_per_node(16)]);
    let pace = BlueGreenSettings::builder()
        .batch_size(BatchSize::Fraction(0.25))
        .batch_soak_duration("5m")
        .node_pool_soak_duration("2h");
    let drain = NodeDrainConfig::builder()
        .respect_pdb_during_node_pool_deletion(true)
        .pdb_timeout_duration("30m")
        .grace_termination_duration("10m");
    let placement = PlacementPolicy::builder()
        .placement_type(PlacementType::Compact)
        .tpu_topology("2x2x1")
        .policy_name("close");
    web!()
        .initial_node_count(0)
        .locations(["us-central1-a"])
        .version("1.34")
        .autoscaling(
            Autoscaling::per_zone(0, 4)
                .location_policy(LocationPolicy::Any)
                .autoprovisioned(false),
        )
        .management(
            Management::builder()
                .auto_repair(false)
                .auto_upgrade(true)
                .build(),
        )
        .upgrade_settings(UpgradeSettings::blue_green(pace.build()))
        .node_drain_config(drain.build())
        .max_pods_per_node(32)
        .network_config(network.build())
        .placement_policy(placement.build())
        .queued_provisioning(true)
        .best_effort_provisioning(BestEffortProvisioning::at_least(1))
        .config(nodes())
        .build()
        .unwrap()
}

#[test]
fn every_setter_gives_the_apis_json() {
    let mut expected: Value = serde_json::from_str(FORMAT_1).unwrap();
    assert_eq!(serde_json::to_value(every_setter()).unwrap(), expected);
    for ours in ["formatVersion", "project", "location", "cluster"] {
        expected.as_object_mut().unwrap().remove(ours);
    }
    assert_eq!(*every_setter().as_json(), expected);
}

#[test]
fn a_spec_stored_in_format_1_reads_back_whole() {
    let read: NodePoolSpec = serde_json::from_str(FORMAT_1).unwrap();
    assert_eq!(read, every_setter());
}

fn assert_google_knows(pool: Value) {
    let model = format!(
        "{:?}",
        serde_json::from_value::<model::NodePool>(pool).unwrap()
    );
    assert!(
        !model.contains("_unknown_fields") && !model.contains("UnknownValue"),
        "{model}"
    );
}

#[test]
fn googles_generated_model_knows_every_field() {
    let mut pool = every_setter().as_json().clone();
    // Only v1beta1 has it, and Google publishes no Rust model of that.
    pool["config"]
        .as_object_mut()
        .unwrap()
        .remove("hostMaintenancePolicy")
        .unwrap();
    assert_google_knows(pool);
}

#[test]
fn googles_generated_model_knows_every_word() {
    let places = [
        (
            LocationPolicy::KNOWN,
            json!({"autoscaling": {"locationPolicy": "?"}}),
        ),
        (
            UpgradeStrategy::KNOWN,
            json!({"upgradeSettings": {"strategy": "?"}}),
        ),
        (
            BandwidthTier::KNOWN,
            json!({"networkConfig": {"networkPerformanceConfig": {"totalEgressBandwidthTier": "?"}}}),
        ),
        (
            ReservationType::KNOWN,
            json!({"config": {"reservationAffinity": {"consumeReservationType": "?"}}}),
        ),
        (
            ConfidentialInstanceType::KNOWN,
            json!({"config": {"confidentialNodes": {"confidentialInstanceType": "?"}}}),
        ),
        (
            CgroupMode::KNOWN,
            json!({"config": {"linuxNodeConfig": {"cgroupMode": "?"}}}),
        ),
        (
            WindowsOsVersion::KNOWN,
            json!({"config": {"windowsNodeConfig": {"osVersion": "?"}}}),
        ),
        (
            WorkloadMetadata::KNOWN,
            json!({"config": {"workloadMetadataConfig": {"mode": "?"}}}),
        ),
        (
            LoggingVariant::KNOWN,
            json!({"config": {"loggingConfig": {"variantConfig": {"variant": "?"}}}}),
        ),
        (
            GpuSharingStrategy::KNOWN,
            json!({"config": {"accelerators": [{"gpuSharingConfig": {"gpuSharingStrategy": "?"}}]}}),
        ),
    ];
    for (words, pool) in places {
        for word in words {
            assert_google_knows(
                serde_json::from_str(&pool.to_string().replace('?', word)).unwrap(),
            );
        }
    }
}

#[test]
fn each_alternative_gives_its_own_json() {
    #[track_caller]
    fn check(part: impl Serialize, expected: Value) {
        assert_eq!(serde_json::to_value(part).unwrap(), expected);
    }
    let rented = |model| NodeConfig::builder().provisioning_model(model).build();
    check(rented(ProvisioningModel::Spot), json!({"spot": true}));
    check(
        rented(ProvisioningModel::Preemptible),
        json!({"preemptible": true}),
    );
    check(
        rented(ProvisioningModel::OnDemand),
        json!({"spot": false, "preemptible": false, "flexStart": false}),
    );

    let ranged = |range| NetworkConfig::builder().pod_range(range).build();
    check(
        ranged(PodRange::existing("pods")),
        json!({"podRange": "pods"}),
    );
    check(
        ranged(PodRange::create("")),
        json!({"createPodRange": true}),
    );

    check(Swap::off(), json!({"enabled": false}));
    check(
        Swap::on_boot_disk(SwapSize::Automatic),
        json!({"enabled": true, "bootDiskProfile": {}}),
    );
    check(
        Swap::on_ephemeral_local_ssds(SwapSize::Percent(10)),
        json!({"enabled": true, "ephemeralLocalSsdProfile": {"swapSizePercent": 10}}),
    );
    check(
        Swap::on_dedicated_local_ssds(2),
        json!({"enabled": true, "dedicatedLocalSsdProfile": {"diskCount": "2"}}),
    );

    let pace = BlueGreenSettings::builder()
        .batch_size(BatchSize::Fraction(0.5))
        .batch_size(BatchSize::Nodes(2));
    check(
        pace.build(),
        json!({"standardRolloutPolicy": {"batchNodeCount": 2}}),
    );
    check(
        UpgradeSettings::from(UpgradeStrategy::ShortLived),
        json!({"strategy": "SHORT_LIVED"}),
    );
    check(PlacementPolicy::compact(), json!({"type": "COMPACT"}));
    check(ConfidentialNodes::from(false), json!({"enabled": false}));
    check(BestEffortProvisioning::off(), json!({"enabled": false}));
    check(
        ReservationAffinity::from(ReservationType::NoReservation),
        json!({"consumeReservationType": "NO_RESERVATION"}),
    );
    check(
        PrivateRegistryAccess::off(),
        json!({"enabled": false, "certificateAuthorityDomainConfig": []}),
    );
}

#[test]
fn durations_are_written_as_gke_answers_them() {
    let cases = [
        ("0", "0s"),
        ("1000s", "1000s"),
        ("100ms", "0.100s"),
        ("1s10us", "1.000010s"),
        ("1ns", "0.000000001s"),
    ];
    for (given, written) in cases {
        let drain = NodeDrainConfig::builder()
            .pdb_timeout_duration(given)
            .build();
        assert_eq!(json!(drain), json!({"pdbTimeoutDuration": written}));
    }
}

#[test]
fn a_setters_bad_text_is_reported_by_build() {
    let kubelet = KubeletConfig::builder().cpu_cfs_quota_period("100").build();
    let config = NodeConfig::builder()
        .kubelet_config(kubelet)
        .max_run_duration("1d")
        .boot_disk_kms_key("key");
    let pace = BlueGreenSettings::builder().batch_size(BatchSize::Fraction(f64::NAN));
    let spec = web!()
        .config(config.build())
        .upgrade_settings(UpgradeSettings::blue_green(pace.build()));
    let problems = spec.build().unwrap_err();
    let expected = [
        "upgradeSettings.blueGreenSettings.standardRolloutPolicy.batchPercentage",
        "config.bootDiskKmsKey",
        "config.maxRunDuration",
        "config.kubeletConfig.cpuCfsQuotaPeriod",
    ];
    assert_eq!(
        Vec::from_iter(problems.iter().map(Diagnostic::path)),
        expected
    );
}

#[test]
fn debug_output_hides_a_registrys_token() {
    let typed = every_setter();
    let pool = ObservedPool::from_json(typed.id().clone(), typed.as_json().clone());
    let registries = json!({"containerdConfig": typed.as_json()["config"]["containerdConfig"]});
    let overlaid = web!()
        .overlay(json!({"config": registries}))
        .build()
        .unwrap();
    let header = pool.config().containerd().registries()[0].hosts()[0].headers()[0];
    for printed in [
        format!("{typed:?}"),
        format!("{overlaid:?}"),
        format!("{pool:?}"),
        format!("{:?}", pool.config()),
        format!("{header:?}"),
        format!("{:?}", plan(&typed, None).unwrap().steps()),
        format!("{:?}", plan(&overlaid, Some(&live(json!({})))).unwrap()),
    ] {
        assert!(
            printed.contains("Authorization") && !printed.contains("hunter2"),
            "{printed}"
        );
    }
}

#[test]
fn a_header_of_the_wrong_shape_is_named_and_not_quoted() {
    let token = "Bearer hunter2";
    for header in [
        json!(token),
        json!([token]),
        json!([{"key": "Authorization", "value": token}]),
    ] {
        let registry =
            json!({"server": "docker.io", "hosts": [{"host": "a.example", "header": header}]});
        let config = json!({"containerdConfig": {"registryHosts": [registry]}});
        let assert_unquoted = |text: String| {
            assert!(
                text.contains("hosts[0].header") && !text.contains("hunter2"),
                "{text}"
            );
        };
        assert_unquoted(try_spec(json!({"config": config})).unwrap_err().to_string());
        #[cfg(feature = "manifest")]
        {
            let mut object = manifest::Manifest::from(web!().build().unwrap()).to_json();
            object["spec"]["nodeConfig"] = config;
            let file = manifest::Manifests::builder().text("pool.json", object.to_string());
            assert_unquoted(file.load().unwrap_err().to_string());
        }
    }
}
