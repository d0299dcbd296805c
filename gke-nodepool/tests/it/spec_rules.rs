//! Each offline rule, with values on both sides of it.

use serde_json::{Value, json};

use crate::support::try_spec;
use Verdict::{Passes, Refused, Warns};

/// The text is part of the only problem, as printed with its path.
#[derive(Clone, Copy)]
enum Verdict {
    Passes,
    Warns(&'static str),
    Refused(&'static str),
}

/// Puts each value at `path` in a stored spec. A path's `0` is a list with one item.
#[track_caller]
fn judge(path: &str, cases: &[(Value, Verdict)]) {
    for (value, verdict) in cases {
        let keys = path.rsplit('.').filter(|key| !key.is_empty());
        let fields = keys.fold(value.clone(), |inner, key| match key {
            "0" => json!([inner]),
            _ => json!({key: inner}),
        });
        let outcome = try_spec(fields).map(|spec| spec.warnings().clone());
        let is_only =
            |problems: String, text: &str| problems.contains(text) && !problems.contains('\n');
        let is_right = match (&outcome, *verdict) {
            (Ok(warnings), Passes) => warnings.is_empty(),
            (Ok(warnings), Warns(text)) => is_only(warnings.to_string(), text),
            (Err(error), Refused(text)) => is_only(error.to_string(), text),
            _ => false,
        };
        assert!(is_right, "{path} = {:.200}: {outcome:?}", value.to_string());
    }
}

/// A table of `JSON => verdict` rows for one path.
macro_rules! rules {
    ($path:expr; $($value:tt => $verdict:expr,)+) => {
        judge($path, &[$((json!($value), $verdict)),+])
    };
}

fn map_of(entries: usize, value_length: usize) -> Value {
    (0..entries)
        .map(|n| (format!("k{n:03}"), "v".repeat(value_length)))
        .collect()
}

#[test]
fn a_stored_spec_must_have_the_right_shape() {
    rules! { "";
        {"formatVersion": 2} => Refused("formatVersion is 2"),
        {"nodecount": 2} => Refused("nodecount: unknown field"),
        {"config": {"gvnic": {"enable": true}}} => Refused("config.gvnic.enable: unknown field"),
        {"config": {"taints": [{"key": "a"}]}} => Refused("config.taints[0]: missing field `effect`"),
        {"nodeCount": -1} => Refused("nodeCount: invalid value"),
        {"config": {"windowsNodeConfig": {}, "kubeletConfig": {}}, "queuedProvisioning": {}} => Passes,
    }
    rules! { "overlay";
        [] => Refused("overlay: expected a JSON object"),
        {"name": "other"} => Refused("overlay.name: a typed field sets this too"),
        {"config": {"storage_pools": []}} => Refused("camelCase"),
        {"config": {"bootDisk": null}} => Refused("overlay.config.bootDisk: null"),
        {"nodeCount": 1} => Refused("no such field"),
        {"config": {"storagePools": []}} => Passes,
    }
    rules! { "";
        {"config": {"spot": false}, "overlay": {"config": {"spot": true}}} => Refused("overlay.config.spot: a typed"),
    }
}

#[test]
fn names_zones_and_versions_are_well_formed() {
    rules! { "";
        {"name": "a".repeat(40)} => Passes,
        {"name": "a".repeat(41)} => Refused("the limit is 40"),
        {"name": "web-"} => Refused("name: "),
        {"locations": ["us-central1-f"]} => Passes,
        {"locations": []} => Refused("locations: a pool needs a zone"),
        {"locations": ["us-east1-b"]} => Refused("locations[0]: us-east1-b is outside"),
        {"locations": ["us-central1-a", "us-central1-a"]} => Refused("locations[1]: us-central1-a is listed twice"),
        {"version": "1.33.4-gke.1200"} => Passes,
        {"version": "1"} => Refused("not a valid GKE version"),
    }
}

#[test]
fn sizes_stay_within_gkes_limits() {
    let (plain, tpu) = (
        json!({"machineType": "e2-medium"}),
        json!({"machineType": "ct5lp-hightpu-4t"}),
    );
    let zones = ["us-central1-a", "us-central1-b"];
    rules! { "";
        {"nodeCount": 1000, "config": plain} => Passes,
        {"nodeCount": 1001, "config": plain} => Refused("nodeCount: 1001 nodes"),
        {"nodeCount": 2000, "config": tpu} => Passes,
        {"initialNodeCount": 2001, "config": tpu} => Refused("initialNodeCount: 2001 nodes"),
        {"nodeCount": 2001} => Refused("nodeCount: 2001 nodes"),
        {"autoscaling": {"maxNodeCount": 1001}, "config": plain} => Refused("autoscaling.maxNodeCount: 1001"),
        {"autoscaling": {"totalMaxNodeCount": 2000}, "locations": zones, "config": plain} => Passes,
        {"autoscaling": {"totalMaxNodeCount": 2001}, "locations": zones, "config": plain} => Refused("totalMaxNodeCount: 2001"),
        {"nodeCount": 1, "initialNodeCount": 0} => Passes,
        {"nodeCount": 0, "initialNodeCount": 1} => Warns("starts empty"),
        {"nodeCount": 1, "initialNodeCount": 1} => Refused("set only one"),
        {"nodeCount": 1, "autoscaling": {"enabled": true, "maxNodeCount": 3}} => Warns("nodeCount: under autoscaling"),
    }
    rules! { "maxPodsConstraint.maxPodsPerNode";
        8 => Passes,
        "512" => Passes,
        7 => Refused("maxPodsConstraint.maxPodsPerNode: it must be from 8 to 512"),
        513 => Refused("not 513"),
    }
    rules! { "bestEffortProvisioning";
        {"enabled": true} => Passes,
        {"enabled": false, "minProvisionNodes": 1} => Refused("minProvisionNodes: it applies only"),
    }
}

#[test]
fn autoscaling_limits_agree_and_may_be_partial() {
    rules! { "autoscaling";
        {"enabled": true, "minNodeCount": 0, "maxNodeCount": 1} => Passes,
        {"enabled": true, "totalMinNodeCount": 2, "totalMaxNodeCount": 2} => Passes,
        {"enabled": true, "minNodeCount": 0, "maxNodeCount": 0, "totalMaxNodeCount": 2} => Passes,
        {"enabled": false, "minNodeCount": 0, "maxNodeCount": 0} => Passes,
        {"locationPolicy": "ANY"} => Passes,
        {"enabled": true, "locationPolicy": "ANY"} => Warns("maxNodeCount: it is not set"),
        {"enabled": true, "minNodeCount": 1} => Warns("maxNodeCount: it is not set"),
        {"enabled": false, "locationPolicy": "ANY"} => Warns("no effect"),
        {"enabled": true} => Refused("needs a maximum"),
        {"enabled": true, "maxNodeCount": 0} => Refused("needs a maximum"),
        {"enabled": false, "maxNodeCount": 1} => Refused("it is off"),
        {"minNodeCount": 2, "maxNodeCount": 1} => Refused("maxNodeCount: the maximum, 1, is below"),
        {"totalMinNodeCount": 2, "totalMaxNodeCount": 0} => Refused("totalMaxNodeCount: the maximum, 0, is below"),
        {"maxNodeCount": 1, "totalMaxNodeCount": 1} => Refused("exclude each other"),
        {"totalMaxNodeCount": u32::MAX} => Refused("more than the API can hold"),
        {"locationPolicy": "any"} => Refused("BALANCED, ANY"),
        {"locationPolicy": "NEAREST"} => Warns("locationPolicy: NEAREST is none of"),
    }
}

#[test]
fn upgrade_settings_suit_their_strategy() {
    rules! { "upgradeSettings";
        {"maxSurge": 100} => Passes,
        {"maxSurge": 0} => Passes,
        {"strategy": "BLUE_GREEN"} => Passes,
        {"strategy": "BLUE_GREEN", "maxSurge": 0, "maxUnavailable": 0} => Passes,
        {"maxSurge": 100, "maxUnavailable": 1} => Refused("add up to 101"),
        {"maxSurge": 0, "maxUnavailable": 0} => Refused("both 0"),
        {"strategy": "BLUE_GREEN", "maxSurge": 1} => Refused("maxSurge: it applies to the SURGE"),
        {"blueGreenSettings": {}, "maxUnavailable": 1} => Refused("maxUnavailable: it applies to the SURGE"),
        {"strategy": "SURGE", "blueGreenSettings": {}} => Refused("blueGreenSettings: they apply"),
    }
    rules! { "upgradeSettings.blueGreenSettings";
        {"nodePoolSoakDuration": "604800s"} => Passes,
        {"nodePoolSoakDuration": "604800s", "standardRolloutPolicy": {"batchSoakDuration": "1s"}} => Refused("7 days"),
        {"nodePoolSoakDuration": "3600"} => Refused("nodePoolSoakDuration: \"3600\" is not a valid duration"),
    }
    rules! { "upgradeSettings.blueGreenSettings.standardRolloutPolicy";
        {"batchPercentage": 1} => Passes,
        {"batchPercentage": 0} => Refused("above 0"),
        {"batchPercentage": 25} => Refused("0.25 for a quarter"),
        {"batchNodeCount": 1} => Passes,
        {"batchNodeCount": 0} => Refused("at least 1"),
        {"batchNodeCount": 1, "batchPercentage": 0.5} => Refused("exclude each other"),
    }
    rules! { "nodeDrainConfig.pdbTimeoutDuration";
        "315576000001s" => Refused("longer than the API can hold"),
    }
}

#[test]
fn networks_and_placement_suit_the_clusters_place() {
    rules! { "networkConfig";
        {"createPodRange": true, "podIpv4CidrBlock": "10.96.0.0/14"} => Passes,
        {"createPodRange": true, "podIpv4CidrBlock": ""} => Passes,
        {"podIpv4CidrBlock": "/14"} => Warns("set createPodRange"),
        {"createPodRange": true, "podIpv4CidrBlock": "10.97.0.0/14"} => Refused("first of the block"),
        {"createPodRange": true, "podIpv4CidrBlock": "/33"} => Refused("podIpv4CidrBlock: "),
        {"createPodRange": true, "podIpv4CidrBlock": "10.0.0.0"} => Refused("podIpv4CidrBlock: "),
        {"podRange": "Pods"} => Refused("podRange: "),
        {"subnetwork": "https://www.googleapis.com/compute/v1/projects/host-project/regions/us-central1/subnetworks/a"} => Passes,
        {"subnetwork": "regions/us-east1/subnetworks/a"} => Refused("outside the cluster's region"),
        {"additionalNodeNetworkConfigs": [{"network": "global/networks/a"}]} => Passes,
        {"additionalNodeNetworkConfigs": [{"subnetwork": "global/networks/a"}]} => Refused("[0].subnetwork: "),
        {"additionalPodNetworkConfigs": [{"maxPodsPerNode": {"maxPodsPerNode": 513}}]} => Refused("not 513"),
    }
    rules! { "placementPolicy";
        {"tpuTopology": "2x4"} => Passes,
        {"tpuTopology": "8"} => Refused("tpuTopology: "),
        {"type": "compact"} => Refused("such as COMPACT"),
        {"policyName": "projects/demo-project/regions/us-central1/resourcePolicies/a"} => Passes,
        {"policyName": "projects/123456789/regions/us-central1/resourcePolicies/a"} => Passes,
        {"policyName": "projects/other-project/regions/us-central1/resourcePolicies/a"} => Refused("the pool's project"),
        {"policyName": "regions/us-east1/resourcePolicies/a"} => Refused("outside the cluster's region"),
    }
}

#[test]
fn machine_options_agree_with_each_other() {
    rules! { "config";
        {"machineType": "e2-standard-8", "minCpuPlatform": "Intel Broadwell"} => Passes,
        {"diskSizeGb": 10} => Passes,
        {"diskSizeGb": 9} => Refused("config.diskSizeGb: "),
        {"spot": true, "preemptible": false} => Passes,
        {"spot": true, "preemptible": true} => Refused("spot and preemptible exclude"),
        {"spot": true, "flexStart": true} => Refused("spot and flexStart exclude"),
        {"maxRunDuration": "0s"} => Refused("maxRunDuration: it is 0"),
        {"oauthScopes": []} => Refused("default scopes"),
        {"localNvmeSsdBlockConfig": {"localSsdCount": u32::MAX}} => Refused("more than the API can hold"),
        {"fastSocket": {"enabled": true}, "gvnic": {"enabled": false}} => Warns("needs gVNIC"),
        {"soleTenantConfig": {"nodeAffinities": [{"key": "a", "operator": "IS", "values": ["b"]}]}} => Refused("nodeAffinities[0].operator"),
        {"imageType": "cos containerd"} => Refused("imageType: "),
        {"imageType": "cos_containerd", "sandboxConfig": {"type": "GVISOR"}} => Passes,
        {"imageType": "UBUNTU_CONTAINERD", "sandboxConfig": {"type": "GVISOR"}} => Warns("sandboxConfig: it is meant for"),
        {"imageType": "COS_CONTAINERD", "windowsNodeConfig": {"osVersion": "OS_VERSION_LTSC2019"}} => Warns("a Windows image"),
        {"imageType": "WINDOWS_LTSC_CONTAINERD", "linuxNodeConfig": {}} => Warns("a Linux image"),
        {"windowsNodeConfig": {"osVersion": "OS_2022"}} => Warns("OS_VERSION_LTSC2022"),
    }
    rules! { "config.reservationAffinity";
        {"consumeReservationType": "ANY_RESERVATION", "key": "", "values": []} => Passes,
        {"consumeReservationType": "SPECIFIC_RESERVATION", "key": "a"} => Refused("values: SPECIFIC_RESERVATION needs"),
        {"consumeReservationType": "NO_RESERVATION", "key": "a"} => Refused("key: it applies only"),
    }
    let sharing = json!({"gpuSharingStrategy": "MPS", "maxSharedClientsPerGpu": 0});
    rules! { "config.accelerators.0";
        {"acceleratorType": "nvidia-l4", "acceleratorCount": 0} => Refused("acceleratorCount: it is 0"),
        {"acceleratorType": "nvidia-l4", "acceleratorCount": 1, "gpuPartitionSize": "1g.10gb+me"} => Passes,
        {"acceleratorType": "nvidia-l4", "acceleratorCount": 1, "gpuPartitionSize": "5GB"} => Refused("1g.5gb"),
        {"acceleratorType": "nvidia-l4", "acceleratorCount": 1, "gpuSharingConfig": sharing} => Refused("at least 1"),
    }
}

#[test]
fn labels_tags_and_metadata_keep_their_syntax_and_limits() {
    rules! { "config.labels";
        (map_of(16, 60)) => Passes,
        (map_of(16, 61)) => Refused("the limit is 1024"),
        {"gke.io/nodepool": ""} => Passes,
        {"a/b/c": "d"} => Refused("not a valid Kubernetes key"),
        {"sandbox.gke.io/runtime": "gvisor"} => Refused("GKE sets it"),
    }
    rules! { "config.resourceLabels";
        (map_of(64, 63)) => Passes,
        (map_of(65, 0)) => Refused("the limit is 64"),
        (map_of(1, 64)) => Refused("not a valid label value"),
        {"équipe": "données"} => Passes,
        {"1st": "a"} => Refused("not a valid label key"),
    }
    rules! { "config.tags";
        ["web-1"] => Passes,
        ["web_1"] => Refused("config.tags[0]: "),
    }
    rules! { "config.metadata";
        {"k".repeat(127): "v".repeat(32_768)} => Passes,
        {"k".repeat(128): ""} => Refused("shorter than 128"),
        (map_of(1, 32_769)) => Refused("metadata.k000: the value has 32769 bytes"),
        (map_of(16, 32_763)) => Passes,
        (map_of(16, 32_764)) => Refused("keys and values have 524288 bytes"),
        {"a.b": ""} => Refused("use letters"),
        {"startup-script": ""} => Refused("GKE reserves it"),
        {"gke-nodepool-a": ""} => Refused("this library marks"),
    }
    rules! { "config.resourceManagerTags.tags";
        {"tagKeys/1": "tagValues/2", "123/env": "prod", "demo-project/env": "prod"} => Passes,
        {"env": "prod"} => Refused("not a valid tag"),
        {"tagKeys/1": "prod"} => Refused("not a valid tag"),
        {"123/env": "tagValues/2"} => Refused("not a valid tag"),
    }
}

#[test]
fn kubelet_settings_stay_in_their_ranges() {
    rules! { "config.kubeletConfig";
        {"cpuManagerPolicy": ""} => Passes,
        {"cpuManagerPolicy": "STATIC"} => Refused("neither none nor static"),
        {"podPidsLimit": 1024} => Passes,
        {"podPidsLimit": "4194303"} => Passes,
        {"podPidsLimit": 1023} => Refused("from 1024 to 4194303"),
        {"podPidsLimit": 4_194_304} => Refused("from 1024 to 4194303"),
        {"cpuCfsQuotaPeriod": "1000us"} => Passes,
        {"cpuCfsQuotaPeriod": "1s"} => Passes,
        {"cpuCfsQuotaPeriod": "999us"} => Refused("from 1ms to 1s"),
        {"cpuCfsQuotaPeriod": "1001ms"} => Refused("from 1ms to 1s"),
        {"imageGcLowThresholdPercent": 10, "imageGcHighThresholdPercent": 85} => Passes,
        {"imageGcLowThresholdPercent": 9} => Refused("from 10 to 85"),
        {"imageGcHighThresholdPercent": 86} => Refused("from 10 to 85"),
        {"imageGcLowThresholdPercent": 50, "imageGcHighThresholdPercent": 50} => Refused("above the low"),
        {"imageMinimumGcAge": "2m", "imageMaximumGcAge": "0s"} => Passes,
        {"imageMinimumGcAge": "121s"} => Refused("from 0s to 2m0s"),
        {"imageMinimumGcAge": "1m", "imageMaximumGcAge": "61s"} => Passes,
        {"imageMinimumGcAge": "1m", "imageMaximumGcAge": "60s"} => Refused("above the minimum age"),
    }
}

#[test]
fn unknown_sysctls_warn_and_swap_has_one_place() {
    rules! { "config.linuxNodeConfig";
        {"cgroupMode": "CGROUP_MODE_UNSPECIFIED"} => Passes,
        {"sysctls": {"net.ipv4.tcp_rmem": "4096 87380 6291456", "fs.aio-max-nr": "65536"}} => Passes,
        {"sysctls": {"vm.invented": "1"}} => Warns("sysctls.vm.invented: GKE does not list"),
        {"sysctls": {"vm.swappiness": ""}} => Refused("give it a value"),
        {"sysctls": {"vm.swappiness=1": "1"}} => Refused("not a valid kernel parameter"),
    }
    rules! { "config.linuxNodeConfig.swapConfig";
        {"enabled": false, "bootDiskProfile": {"swapSizePercent": 10}} => Passes,
        {"bootDiskProfile": {}, "dedicatedLocalSsdProfile": {}} => Refused("exclude each other"),
        {"bootDiskProfile": {"swapSizeGib": 1, "swapSizePercent": 1}} => Refused("exclude each other"),
        {"ephemeralLocalSsdProfile": {"swapSizePercent": 101}} => Refused("from 1 to 100"),
        {"dedicatedLocalSsdProfile": {"diskCount": 0}} => Refused("diskCount: it must be at least 1"),
    }
}

#[test]
fn registries_and_their_secrets_are_well_formed() {
    let hosts = |count| vec![json!({"host": "10.0.1.2:5000"}); count];
    rules! { "config.containerdConfig.registryHosts";
        [{"server": "docker.io", "hosts": hosts(10)}] => Passes,
        [{"server": "docker.io", "hosts": hosts(11)}] => Refused("the limit is 10"),
        [{"server": "https://docker.io"}] => Refused("no scheme"),
        [{"server": "docker.io"}, {"server": "docker.io"}] => Refused("listed twice"),
        [{"server": "a", "hosts": [{"host": "ftp://b"}]}] => Refused("not a valid registry host"),
        [{"server": "a", "hosts": [{"host": "b", "dialTimeout": "180s"}]}] => Passes,
        [{"server": "a", "hosts": [{"host": "b", "dialTimeout": "181s"}]}] => Refused("dialTimeout: "),
        [{"server": "a", "hosts": [{"host": "b", "header": [{"value": []}]}]}] => Refused("name the header"),
    }
    rules! { "config.containerdConfig.privateRegistryAccessConfig.certificateAuthorityDomainConfig.0";
        {"fqdns": ["*.example.com"]} => Refused("fqdns[0]: "),
        {"gcpSecretManagerCertificateConfig": {"secretUri": "projects/1/secrets/ca/versions/latest"}} => Passes,
        {"gcpSecretManagerCertificateConfig": {"secretUri": "projects/1/secrets/ca"}} => Refused("not a valid secret version"),
    }
}
