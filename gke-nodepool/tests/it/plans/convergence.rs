//! Seeded specs over every field, each applied on the emulator after another.

use std::collections::BTreeSet;

use gke_nodepool::{Allow, Impact, NodePoolSpec};
use proptest::prelude::*;
use proptest::test_runner::{TestRng, TestRunner};
use serde_json::{Value, json};

use super::{blue_green, cards, nested, registry, taint};
use crate::support::{Gke, POOL, try_spec};

const POOLS: usize = 24;
const SPECS_PER_POOL: usize = 5;

/// A field's path in a stored spec, and a list of values for it.
type Choices = Vec<(&'static str, Value)>;

#[rustfmt::skip]
fn changeable() -> Choices {
    let switch = json!([{"enabled": true}, {"enabled": false}]);
    let [a, b, c] = ["us-central1-a", "us-central1-b", "us-central1-c"];
    let gpu_taint = taint("nvidia.com/gpu", "NO_SCHEDULE");
    let secret = json!({"secretUri": "projects/demo-project/secrets/ca/versions/1"});
    let authority = json!({"fqdns": ["b.example.com", "a.example.com"], "gcpSecretManagerCertificateConfig": secret});
    let shared = json!([{
        "acceleratorType": "nvidia-tesla-t4", "acceleratorCount": "2",
        "gpuDriverInstallationConfig": {"gpuDriverVersion": "LATEST"},
        "gpuSharingConfig": {"gpuSharingStrategy": "TIME_SHARING", "maxSharedClientsPerGpu": "2"},
    }]);
    vec![
        ("nodeCount", json!([0, 1, 3])),
        ("locations", json!([[a], [a, b], [c, b]])),
        ("version", json!(["1.33", "1.34", "1.35", "-"])),
        ("management", json!([{"autoUpgrade": false}, {"autoRepair": false, "autoUpgrade": true}])),
        ("upgradeSettings", json!([
            {"strategy": "SURGE", "maxSurge": 0, "maxUnavailable": 1}, {"maxSurge": 2}, {"maxUnavailable": 0},
            {"strategy": "SURGE"}, {"strategy": "SHORT_LIVED"},
            blue_green(json!({"batchNodeCount": 1, "batchSoakDuration": "0s"})),
            blue_green(json!({"batchPercentage": 0.1, "batchSoakDuration": "1.5s"})),
        ])),
        ("autoscaling", json!([
            {"enabled": false}, {"enabled": true, "maxNodeCount": 2, "locationPolicy": "ANY"},
            {"enabled": true, "totalMinNodeCount": 1, "totalMaxNodeCount": 4},
        ])),
        ("nodeDrainConfig.respectPdbDuringNodePoolDeletion", json!([true, false])),
        ("queuedProvisioning", switch.clone()),
        ("networkConfig.enablePrivateNodes", json!([true, false])),
        ("networkConfig.networkPerformanceConfig", json!([{"totalEgressBandwidthTier": "TIER_1"}, {"totalEgressBandwidthTier": "TIER_UNSPECIFIED"}])),
        ("config.machineType", json!(["n1-standard-4", "n2-standard-2", "g2-standard-4"])),
        ("config.diskType", json!(["pd-ssd", "pd-balanced"])),
        ("config.diskSizeGb", json!([20, 100])),
        ("config.imageType", json!(["ubuntu_containerd", "COS_CONTAINERD"])),
        ("config.labels", json!([{}, {"a": ""}, {"b": "0", "enabled": "X_UNSPECIFIED"}])),
        ("config.resourceLabels", json!([{}, {"team": "a"}])),
        ("config.resourceManagerTags.tags", json!([{}, {"tagKeys/1": "tagValues/2"}])),
        ("config.tags", json!([[], ["b", "a"]])),
        ("config.taints", json!([[], [taint("a", "NO_EXECUTE")], [gpu_taint, {"key": "a", "value": "", "effect": "NO_SCHEDULE"}]])),
        ("config.accelerators", json!([cards("nvidia-l4", 1), cards("nvidia-tesla-t4", 1), shared])),
        ("config.confidentialNodes", json!([{"enabled": false}, {"enabled": true}, {"enabled": true, "confidentialInstanceType": "TDX"}])),
        ("config.gvnic", switch.clone()),
        ("config.fastSocket", switch.clone()),
        ("config.gcfsConfig", switch),
        ("config.flexStart", json!([true, false])),
        ("config.maxRunDuration", json!(["1h", "600.5s"])),
        ("config.kubeletConfig", json!([
            {"cpuManagerPolicy": "static", "cpuCfsQuota": false, "podPidsLimit": "2048"},
            {"cpuManagerPolicy": "", "cpuCfsQuota": true, "cpuCfsQuotaPeriod": "50ms"},
            {"imageGcLowThresholdPercent": 50, "imageGcHighThresholdPercent": 70, "imageMinimumGcAge": "1m", "imageMaximumGcAge": "1h"},
        ])),
        ("config.linuxNodeConfig", json!([
            {"sysctls": {}, "cgroupMode": "CGROUP_MODE_V1"},
            {"sysctls": {"net.core.somaxconn": "1024", "net.core.busy_poll": "0"}},
            {"sysctls": {"net.core.somaxconn": "1024"}, "swapConfig": {"enabled": false}},
            {"swapConfig": {"enabled": true, "bootDiskProfile": {}, "encryptionConfig": {"disabled": true}}},
            {"swapConfig": {"enabled": true, "bootDiskProfile": {"swapSizeGib": "4"}}},
            {"swapConfig": {"enabled": true, "ephemeralLocalSsdProfile": {"swapSizePercent": 10}}},
            {"swapConfig": {"enabled": true, "dedicatedLocalSsdProfile": {"diskCount": "1"}}},
        ])),
        ("config.containerdConfig", json!([
            {"registryHosts": registry("10s", "one"), "writableCgroups": {"enabled": true}},
            {"registryHosts": [], "privateRegistryAccessConfig": {"enabled": false}},
            {"privateRegistryAccessConfig": {"enabled": true, "certificateAuthorityDomainConfig": [authority]}},
        ])),
        ("config.windowsNodeConfig.osVersion", json!(["OS_VERSION_LTSC2019", "OS_VERSION_LTSC2022"])),
        ("config.workloadMetadataConfig.mode", json!(["GCE_METADATA", "GKE_METADATA", "MODE_UNSPECIFIED"])),
        ("config.loggingConfig.variantConfig.variant", json!(["DEFAULT", "MAX_THROUGHPUT"])),
        ("overlay.config.consolidationDelay", json!(["60s", "600s"])),
        ("overlay.config.taintConfig.architectureTaintBehavior", json!(["NONE", "ARM"])),
        ("overlay.maintenancePolicy.exclusionUntilEndOfSupport.enabled", json!([true, false])),
    ]
}

/// What a pool keeps for life.
#[rustfmt::skip]
fn fixed() -> Choices {
    let subnet = "https://www.googleapis.com/compute/v1/projects/demo-project/regions/us-central1/subnetworks/default";
    vec![
        ("maxPodsConstraint.maxPodsPerNode", json!(["32", "110"])),
        ("placementPolicy", json!([{"type": "COMPACT"}, {"policyName": "close", "tpuTopology": "2x2"}])),
        ("bestEffortProvisioning", json!([{"enabled": false}, {"enabled": true, "minProvisionNodes": 0}])),
        ("networkConfig.createPodRange", json!([true])),
        ("networkConfig.podRange", json!(["pods"])),
        ("networkConfig.podIpv4CidrBlock", json!(["/16", "10.96.0.0/14"])),
        ("networkConfig.subnetwork", json!(["default", subnet])),
        ("networkConfig.podCidrOverprovisionConfig.disable", json!([true, false])),
        ("networkConfig.additionalNodeNetworkConfigs", json!([[], [{"network": "default", "subnetwork": subnet}]])),
        ("networkConfig.additionalPodNetworkConfigs", json!([[{"subnetwork": "default", "secondaryPodRange": "more", "maxPodsPerNode": {"maxPodsPerNode": "8"}}]])),
        ("config.spot", json!([true, false])),
        ("config.preemptible", json!([false, true])),
        ("config.serviceAccount", json!(["default", "nodes@demo-project.iam.gserviceaccount.com"])),
        ("config.oauthScopes", json!([["cloud-platform"], ["storage-ro", "pubsub"]])),
        ("config.metadata", json!([{}, {"a": "b"}, {"disable-legacy-endpoints": "true"}])),
        ("config.minCpuPlatform", json!(["Intel Haswell"])),
        ("config.advancedMachineFeatures", json!([{"threadsPerCore": "1"}, {"enableNestedVirtualization": false}])),
        ("config.shieldedInstanceConfig", json!([{"enableSecureBoot": true}, {"enableIntegrityMonitoring": false}])),
        ("config.bootDiskKmsKey", json!(["projects/demo-project/locations/us-central1/keyRings/r/cryptoKeys/k"])),
        ("config.localSsdCount", json!([0, 1])),
        ("config.localNvmeSsdBlockConfig.localSsdCount", json!([0, 1])),
        ("config.ephemeralStorageLocalSsdConfig", json!([{"localSsdCount": 0}, {"localSsdCount": 1, "dataCacheCount": 1}])),
        ("config.sandboxConfig.type", json!(["GVISOR"])),
        ("config.reservationAffinity", json!([{"consumeReservationType": "NO_RESERVATION"}, {"consumeReservationType": "SPECIFIC_RESERVATION", "key": "k", "values": ["b", "a"]}])),
        ("config.nodeGroup", json!(["tenants"])),
        ("config.soleTenantConfig.nodeAffinities", json!([[], [{"key": "k", "operator": "IN", "values": ["v"]}]])),
    ]
}

/// One value each for about a third of the fields.
fn draw(choices: &Choices, rng: &mut TestRng) -> Choices {
    let pick = |(path, values): &(&'static str, Value)| {
        let values = values.as_array().unwrap();
        let value = values.get(rng.next_u32() as usize % (3 * values.len()))?;
        Some((*path, value.clone()))
    };
    choices.iter().filter_map(pick).collect()
}

/// Valid specs that share their fixed fields.
fn family(rng: &mut TestRng) -> Vec<NodePoolSpec> {
    let build = |fields: Choices| try_spec(nested(fields)).ok();
    let mut draws = std::iter::repeat_with(|| draw(&fixed(), rng)).take(100);
    let base = draws.find(|base| build(base.clone()).is_some()).unwrap();
    let draws = std::iter::repeat_with(|| [base.clone(), draw(&changeable(), rng)].concat());
    let valid = draws.take(100).filter_map(build);
    valid.take(SPECS_PER_POOL).collect()
}

/// Gives the fields that each spec after the first changed.
async fn apply_in_turn(specs: &[NodePoolSpec]) -> Vec<BTreeSet<String>> {
    let gke = Gke::start().await;
    let mut changed = Vec::new();
    for spec in specs {
        let plan = gke.pools.plan(spec).await.unwrap();
        let before = gke.emulator.node_recreations(POOL);
        let applied = gke.pools.apply(plan.clone(), Allow::RecreateNodes).await;
        applied.unwrap_or_else(|error| panic!("{error:?}\n{plan}"));
        let again = gke.pools.plan(spec).await.unwrap();
        assert!(again.is_empty(), "after\n{plan}\nremains\n{again}");

        let Some(before) = before else { continue };
        let steps = plan.steps().iter();
        let announced = steps
            .clone()
            .filter(|step| step.impact() == Impact::RecreateNodes);
        let rollouts = gke.emulator.node_recreations(POOL).unwrap() - before;
        assert_eq!(rollouts as usize, announced.count(), "{plan}");
        changed.push(
            steps
                .flat_map(|step| step.fields())
                .map(str::to_owned)
                .collect(),
        );
    }
    changed
}

#[tokio::test]
async fn any_spec_applied_after_any_other_leaves_nothing_to_plan() {
    let mut runner = TestRunner::deterministic();
    let families: Vec<_> = (0..POOLS).map(|_| family(runner.rng())).collect();
    let runs = families.iter().map(|specs| apply_in_turn(specs));
    let changed = futures_util::future::join_all(runs).await.concat();

    let pairs = POOLS * (SPECS_PER_POOL - 1);
    let real = changed.iter().filter(|fields| fields.len() > 1).count();
    assert!(
        changed.len() == pairs && real * 10 > pairs * 9,
        "{real} of {pairs}"
    );
    for (path, _) in changeable() {
        let path = path.trim_start_matches("overlay.");
        let mut fields = changed.iter().flatten();
        assert!(
            fields.any(|field| path.starts_with(field)),
            "{path} never changed"
        );
    }
    for (path, _) in fixed() {
        let pointer = format!("/{}", path.replace('.', "/"));
        let mut specs = families.iter().flatten();
        assert!(
            specs.any(|spec| spec.as_json().pointer(&pointer).is_some()),
            "{path} never set"
        );
    }
}
