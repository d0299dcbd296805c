//! How each field is changed, and in which order.

use gke_nodepool::Impact::{KeepNodes, RecreateNodes, ReplacePool};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{at, blue_green, cards, nested, registry};
use crate::support::{Gke, POOL, plan_for, spec};

fn request(want: Value, have: Value) -> Value {
    let plan = plan_for(want, have);
    assert_eq!(plan.steps().len(), 1, "{plan}");
    plan.steps()[0].request().clone()
}

#[test]
fn what_an_update_can_carry_is_changed_in_place() {
    let on = || json!({"enabled": true});
    #[rustfmt::skip]
    let cases = [
        ("nodeDrainConfig", "nodeDrainConfig", json!({"respectPdbDuringNodePoolDeletion": true}), KeepNodes),
        ("config.resourceManagerTags", "resourceManagerTags", json!({"tags": {"tagKeys/1": "tagValues/2"}}), KeepNodes),
        ("queuedProvisioning", "queuedProvisioning", on(), RecreateNodes),
        ("networkConfig", "nodeNetworkConfig", json!({"enablePrivateNodes": true}), RecreateNodes),
        ("networkConfig", "nodeNetworkConfig", json!({"networkPerformanceConfig": {"totalEgressBandwidthTier": "TIER_1"}}), RecreateNodes),
        ("config.confidentialNodes", "confidentialNodes", on(), RecreateNodes),
        ("config.gcfsConfig", "gcfsConfig", on(), RecreateNodes),
        ("config.gvnic", "gvnic", on(), RecreateNodes),
        ("config.fastSocket", "fastSocket", on(), RecreateNodes),
        ("config.flexStart", "flexStart", json!(true), RecreateNodes),
        ("config.maxRunDuration", "maxRunDuration", json!("60s"), RecreateNodes),
        ("config.linuxNodeConfig", "linuxNodeConfig", json!({"cgroupMode": "CGROUP_MODE_V1"}), RecreateNodes),
        ("config.containerdConfig", "containerdConfig", json!({"writableCgroups": on()}), RecreateNodes),
        ("config.windowsNodeConfig", "windowsNodeConfig", json!({"osVersion": "OS_VERSION_LTSC2022"}), RecreateNodes),
        ("config.workloadMetadataConfig", "workloadMetadataConfig", json!({"mode": "GKE_METADATA"}), RecreateNodes),
        ("config.loggingConfig", "loggingConfig", json!({"variantConfig": {"variant": "MAX_THROUGHPUT"}}), RecreateNodes),
    ];
    for (path, key, value, impact) in cases {
        let want = at(path, value.clone());
        assert_eq!(plan_for(want.clone(), json!({})).impact(), impact, "{path}");
        assert_eq!(request(want, json!({})), json!({key: value}));
    }
}

#[test]
fn what_no_update_can_carry_needs_a_new_pool() {
    #[rustfmt::skip]
    let cases = [
        ("maxPodsConstraint", json!({"maxPodsPerNode": "32"})),
        ("placementPolicy", json!({"type": "COMPACT"})),
        ("bestEffortProvisioning", json!({"enabled": true})),
        ("networkConfig.podRange", json!("pods")),
        ("networkConfig.subnetwork", json!("other")),
        ("networkConfig.podCidrOverprovisionConfig", json!({"disable": true})),
        ("networkConfig.additionalNodeNetworkConfigs", json!([{"network": "a", "subnetwork": "b"}])),
        ("networkConfig.additionalPodNetworkConfigs", json!([{"subnetwork": "b", "secondaryPodRange": "c"}])),
        ("config.metadata", json!({"a": "b"})),
        ("config.preemptible", json!(true)),
        ("config.minCpuPlatform", json!("Intel Haswell")),
        ("config.localSsdCount", json!(1)),
        ("config.localNvmeSsdBlockConfig", json!({"localSsdCount": 1})),
        ("config.ephemeralStorageLocalSsdConfig", json!({"localSsdCount": 1})),
        ("config.bootDiskKmsKey", json!("projects/demo-project/locations/us-central1/keyRings/r/cryptoKeys/k")),
        ("config.shieldedInstanceConfig", json!({"enableSecureBoot": true})),
        ("config.sandboxConfig", json!({"type": "GVISOR"})),
        ("config.reservationAffinity", json!({"consumeReservationType": "NO_RESERVATION"})),
        ("config.nodeGroup", json!("tenants")),
        ("config.soleTenantConfig", json!({"nodeAffinities": [{"key": "k", "operator": "IN", "values": ["v"]}]})),
        ("config.advancedMachineFeatures", json!({"threadsPerCore": "1"})),
        ("config.hostMaintenancePolicy", json!({"maintenanceInterval": "PERIODIC"})),
    ];
    for (path, value) in cases {
        let plan = plan_for(at(path, value), json!({}));
        let fields: Vec<_> = plan.steps().iter().flat_map(|step| step.fields()).collect();
        assert_eq!((fields, plan.impact()), (vec![path], ReplacePool));
    }
}

#[test]
fn a_request_repeats_its_siblings_but_not_outputs_or_what_is_switched_off() {
    let tier = json!({"totalEgressBandwidthTier": "TIER_1"});
    let sent = request(
        at("networkConfig.enablePrivateNodes", json!(true)),
        at(
            "networkConfig",
            json!({"networkPerformanceConfig": tier, "podRange": "pods"}),
        ),
    );
    let network = json!({"enablePrivateNodes": true, "networkPerformanceConfig": tier});
    assert_eq!(sent, json!({"nodeNetworkConfig": network}));

    let sent = request(
        at("management.autoRepair", json!(false)),
        at("management.upgradeOptions.description", json!("soon")),
    );
    assert_eq!(
        sent["management"],
        json!({"autoRepair": false, "autoUpgrade": true})
    );

    let path = "config.linuxNodeConfig";
    let mut want = json!({"swapConfig": {"enabled": false}, "sysctls": {}});
    let have = json!({"swapConfig": {"enabled": true, "bootDiskProfile": {}}, "sysctls": {"a": "1"}, "invented": 1});
    let sent = request(at(path, want.clone()), at(path, have));
    want["invented"] = json!(1);
    assert_eq!(sent["linuxNodeConfig"], want);
}

#[test]
fn a_new_pool_keeps_the_integrity_monitoring_that_the_spec_leaves_out() {
    let want = spec(at(
        "config.shieldedInstanceConfig.enableSecureBoot",
        json!(true),
    ));
    let plan = gke_nodepool::plan(&want, None).unwrap();
    assert_eq!(
        plan.steps()[0].request()["nodePool"]["config"]["shieldedInstanceConfig"],
        json!({"enableSecureBoot": true, "enableIntegrityMonitoring": true})
    );
}

#[tokio::test]
async fn the_boot_disk_and_its_twins_change_in_one_request_that_agrees_with_itself() {
    let gke = Gke::with_pool().await;
    let pools = json!(["projects/demo-project/zones/us-central1-a/storagePools/fast"]);
    let want = nested([
        ("config.diskType", json!("hyperdisk-balanced")),
        (
            "overlay.config.bootDisk",
            json!({"sizeGb": "50", "provisionedIops": "3000"}),
        ),
        ("overlay.config.storagePools", pools),
    ]);
    let pool = gke.converge(&spec(want)).await;
    assert_eq!(pool.as_json()["config"]["diskSizeGb"], 50);
    assert_eq!(gke.emulator.node_recreations(POOL), Some(1));
}

#[test]
fn features_go_off_before_the_machine_changes_and_on_after_it() {
    let pool = |enabled: bool, machine: &str| {
        let switch = json!({"enabled": enabled});
        json!({"config": {"machineType": machine, "gvnic": switch, "fastSocket": switch}})
    };
    let order = |want, have| {
        let plan = plan_for(want, have);
        let fields = plan.steps().iter().flat_map(|step| step.fields());
        fields.collect::<Vec<_>>().join(" ").replace("config.", "")
    };
    let (small, large) = (pool(false, "e2-medium"), pool(true, "a2-highgpu-1g"));
    assert_eq!(
        order(large.clone(), small.clone()),
        "machineType gvnic fastSocket"
    );
    assert_eq!(order(small, large), "fastSocket gvnic machineType");
}

#[test]
fn a_blue_green_change_of_gpus() {
    let plan = plan_for(
        nested([
            ("upgradeSettings", blue_green(json!({"batchNodeCount": 1}))),
            ("config.accelerators", cards("nvidia-tesla-t4", 2)),
            ("config.kubeletConfig.cpuCfsQuota", json!(false)),
        ]),
        at("config.accelerators", cards("nvidia-tesla-t4", 1)),
    );
    assert_snapshot!(plan);
}

#[test]
fn nested_changes_show_what_differs_and_no_credentials() {
    let pool = |token: &str, sysctls: Value, swap: Value| {
        let linux = json!({"cgroupMode": "CGROUP_MODE_V2", "sysctls": sysctls, "swapConfig": swap});
        let containerd = json!({"registryHosts": registry("10s", token)});
        json!({"config": {"linuxNodeConfig": linux, "containerdConfig": containerd}})
    };
    let plan = plan_for(
        pool(
            "new-token",
            json!({"vm.swappiness": "1"}),
            json!({"enabled": true, "ephemeralLocalSsdProfile": {}}),
        ),
        pool(
            "old-token",
            json!({"vm.swappiness": "1", "fs.nr_open": "9"}),
            json!({"enabled": true, "bootDiskProfile": {}}),
        ),
    );
    assert!(!plan.to_string().contains("-token"));
    assert_snapshot!(plan);
}
