//! Values that GKE answers in another form, and their near misses that are real changes.

use gke_nodepool::{Impact, Plan};
use serde_json::{Value, json};

use super::{at, blue_green, nested, registry};
use crate::support::plan_for;

const SUBNET: &str = "projects/demo-project/regions/us-central1/subnetworks/pods";

/// `overlay` hands the planner each value exactly as it is written here.
fn plan_overlay(path: &str, want: Value, have: Value) -> Plan {
    plan_for(json!({"overlay": at(path, want)}), at(path, have))
}

#[test]
fn another_spelling_is_not_drift_and_another_value_is() {
    let url = format!("https://www.googleapis.com/compute/v1/{SUBNET}");
    let key = |name: &str| format!("projects/p/locations/us/keyRings/r/cryptoKeys/{name}");
    let mut answered = registry("10s", "one");
    answered[0]["hosts"][0]["capabilities"] =
        json!(["HOST_CAPABILITY_PULL", "HOST_CAPABILITY_RESOLVE"]);
    answered[0]["hosts"][0]["overridePath"] = Value::Null;
    // The field, and then what the pool has, what matches that, and what does not.
    #[rustfmt::skip]
    let cases = [
        ("networkConfig.subnetwork", json!([SUBNET, url, "other"])),
        ("networkConfig.subnetwork", json!([SUBNET, "pods", url.replace("demo-", "other-")])),
        ("networkConfig.additionalPodNetworkConfigs", json!([[{"subnetwork": "pods"}], [{"subnetwork": url}], []])),
        ("networkConfig.networkPerformanceConfig.totalEgressBandwidthTier", json!([null, "TIER_UNSPECIFIED", "TIER_1"])),
        ("networkConfig", json!([
            {"podIpv4CidrBlock": "10.8.0.0/14"},
            {"createPodRange": true, "podIpv4CidrBlock": "/14"},
            {"createPodRange": true, "podIpv4CidrBlock": "/4"},
        ])),
        ("placementPolicy.policyName", json!(["close", "projects/p/regions/r/resourcePolicies/close", "far"])),
        ("config.bootDiskKmsKey", json!([key("a"), format!("//cloudkms.googleapis.com/{}", key("a")), key("b")])),
        ("config.maxRunDuration", json!(["3600s", "3600.000s", "3601s"])),
        ("config.kubeletConfig.imageMaximumGcAge", json!(["1h0m0s", "60m", "61m"])),
        ("config.kubeletConfig.imageMaximumGcAge", json!([null, "0s", "1h"])),
        ("config.kubeletConfig.cpuManagerPolicy", json!([null, "none", "static"])),
        ("config.kubeletConfig.cpuManagerPolicy", json!(["none", "", "static"])),
        ("config.kubeletConfig.cpuCfsQuota", json!([null, true, false])),
        ("config.loggingConfig.variantConfig.variant", json!([null, "DEFAULT", "MAX_THROUGHPUT"])),
        ("config.linuxNodeConfig.cgroupMode", json!(["CGROUP_MODE_V2", "CGROUP_MODE_UNSPECIFIED", "CGROUP_MODE_V1"])),
        ("config.linuxNodeConfig.sysctls", json!([{"a": "1", "b": "0"}, {"b": "0", "a": "1"}, {"a": "1"}])),
        ("config.linuxNodeConfig.sysctls", json!([null, {}, {"b": "0"}])),
        ("config.linuxNodeConfig.swapConfig", json!([{"bootDiskProfile": {}}, {"bootDiskProfile": {}}, {"ephemeralLocalSsdProfile": {}}])),
        ("config.containerdConfig.registryHosts", json!([answered, registry("10.0s", "one"), registry("10s", "two")])),
        ("config.advancedMachineFeatures.threadsPerCore", json!([null, "0", "1"])),
        ("config.minCpuPlatform", json!([null, "Automatic", "Intel Haswell"])),
        ("config.reservationAffinity.values", json!([["a", "b"], ["b", "a"], ["a"]])),
        ("config.metadata", json!([{"a": "b", "gke-nodepool-name-prefix": "web-"}, {"a": "b"}, {"a": "c"}])),
        ("config.metadata", json!([{}, {"disable-legacy-endpoints": "true"}, {"disable-legacy-endpoints": "false"}])),
        ("config.labels", json!([{"network": "a/b"}, {"network": "a/b"}, {"network": "b"}])),
        ("upgradeSettings", json!([
            blue_green(json!({"batchPercentage": 0.100_000_001})),
            blue_green(json!({"batchPercentage": 0.1, "batchSoakDuration": "0s"})),
            blue_green(json!({"batchPercentage": 0.2})),
        ])),
    ];
    for (path, values) in cases {
        let [same, other] =
            [1, 2].map(|n| plan_overlay(path, values[n].clone(), values[0].clone()));
        assert!(same.is_empty() && same.notices().is_empty(), "{same}");
        assert_eq!(other.steps().len(), 1, "{path} {values}: {other}");
    }
}

#[test]
fn what_gke_moves_by_itself_is_never_compared() {
    for path in [
        "kubeletCertInfo",
        "config.nodeImageConfig",
        "config.effectiveCgroupMode",
        "networkConfig.podIpv4RangeUtilization",
    ] {
        assert!(plan_overlay(path, json!(1), json!(2)).is_empty(), "{path}");
    }
}

#[test]
fn a_block_that_gke_would_ignore_brings_no_new_pool() {
    let path = "networkConfig.podIpv4CidrBlock";
    let plan = plan_for(at(path, json!("/16")), at(path, json!("10.8.0.0/14")));
    assert!(plan.is_empty(), "{plan}");
    assert_eq!(plan.notices()[0].field(), path);
}

#[test]
fn ephemeral_storage_that_the_answer_may_hide_brings_no_new_pool() {
    let path = "config.ephemeralStorageLocalSsdConfig";
    let disks = |count: u32| json!({"localSsdCount": count});
    let outcome = |machine: &str, (shown_at, shown): (&str, Value)| {
        let have = nested([("config.machineType", json!(machine)), (shown_at, shown)]);
        let plan = plan_for(at(path, disks(2)), have);
        let doubts = plan
            .notices()
            .iter()
            .filter(|it| it.message().contains("shows no such disks"));
        (plan.impact() == Impact::ReplacePool, doubts.count())
    };
    let (n2, beta) = ("n2-standard-4", "config.ephemeralStorageConfig");
    assert_eq!(outcome(n2, (path, Value::Null)), (false, 1));
    assert_eq!(outcome(n2, (beta, disks(2))), (false, 0));
    assert_eq!(outcome(n2, (beta, disks(1))), (true, 0));
    assert_eq!(outcome(n2, (path, disks(1))), (true, 0));
    assert_eq!(outcome("e2-medium", (path, Value::Null)), (true, 0));
}
