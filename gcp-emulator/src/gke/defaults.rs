//! What GKE fills in, rewrites and adds to a pool.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::json::{fill, integer, items, set, text};
use super::version::DEFAULT_IMAGE_TYPE;

/// The key of both the label and the taint of a gVisor pool.
pub(super) const SANDBOX_KEY: &str = "sandbox.gke.io/runtime";

const DEFAULT_SCOPES: [&str; 6] = [
    "devstorage.read_only",
    "logging.write",
    "monitoring",
    "service.management.readonly",
    "servicecontrol",
    "trace.append",
];
const ARM_SERIES: [&str; 3] = ["t2a", "c4a", "n4a"];
const HYPERDISK_ONLY_SERIES: [&str; 6] = ["c4", "c4a", "c4d", "n4", "n4a", "n4d"];

/// Fills in a new or changed pool. Doing so twice changes nothing.
pub(super) fn complete(pool: &mut Value, cluster: &Cluster) {
    let defaults = json!({
        "locations": cluster.settings["locations"],
        "version": cluster.master_version(),
        "maxPodsConstraint": cluster.settings["defaultMaxPodsConstraint"],
        "selfLink": format!("{}/nodePools/{}", cluster.path.self_link(), text(&pool["name"])),
    });
    fill(pool, &defaults);
    if pool["management"].is_null() {
        pool["management"] = json!({"autoUpgrade": true, "autoRepair": true});
    }
    complete_config(&mut pool["config"]);
    complete_upgrade_settings(&mut pool["upgradeSettings"]);
    complete_network(pool, cluster);
    if pool["autoscaling"]["enabled"] == true {
        let policy = if pool["config"]["spot"] == true {
            "ANY"
        } else {
            "BALANCED"
        };
        fill(&mut pool["autoscaling"], &json!({"locationPolicy": policy}));
    }
}

fn complete_config(config: &mut Value) {
    let has_no_pd = HYPERDISK_ONLY_SERIES.contains(&series(config));
    let has_local_ssd = integer(&config["ephemeralStorageLocalSsdConfig"]["localSsdCount"]) > 0;
    let pulls = if has_local_ssd { 3 } else { 2 };
    let boot_disk = &config["bootDisk"];
    let from_boot_disk = json!({
        "diskType": boot_disk["diskType"],
        "diskSizeGb": boot_disk.get("sizeGb").map(integer),
    });
    fill(config, &from_boot_disk);
    fill(
        config,
        &json!({
            "machineType": "e2-medium",
            "diskSizeGb": 100,
            "diskType": if has_no_pd { "hyperdisk-balanced" } else { "pd-balanced" },
            "imageType": DEFAULT_IMAGE_TYPE,
            "serviceAccount": "default",
            "oauthScopes": DEFAULT_SCOPES.map(|scope| format!("https://www.googleapis.com/auth/{scope}")),
            "metadata": {"disable-legacy-endpoints": "true"},
            "kubeletConfig": {"insecureKubeletReadonlyPortEnabled": false, "maxParallelImagePulls": pulls},
            "windowsNodeConfig": {},
        }),
    );
    if config["shieldedInstanceConfig"].is_null() {
        config["shieldedInstanceConfig"] = json!({"enableIntegrityMonitoring": true});
    }
    let size = integer(&config["diskSizeGb"]).to_string();
    let mirror = json!({"bootDisk": {"diskType": config["diskType"], "sizeGb": size}});
    fill(config, &mirror);
    config["imageType"] = text(&config["imageType"]).to_ascii_uppercase().into();
    let cgroups = if config["linuxNodeConfig"]["cgroupMode"] == "CGROUP_MODE_V1" {
        1
    } else {
        2
    };
    config["effectiveCgroupMode"] = format!("EFFECTIVE_CGROUP_MODE_V{cgroups}").into();
    for gpu in config
        .get_mut("accelerators")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        fill(
            gpu,
            &json!({"gpuDriverInstallationConfig": {"gpuDriverVersion": "DEFAULT"}}),
        );
    }
    add_labels(config);
}

fn add_labels(config: &mut Value) {
    let model = if config["spot"] == true {
        "spot"
    } else {
        "on-demand"
    };
    let gpu = config["accelerators"][0]["acceleratorType"].clone();
    let labels = &mut config["resourceLabels"];
    set(
        labels,
        "goog-gke-node-pool-provisioning-model",
        model.into(),
    );
    set(labels, "goog-gke-accelerator-type", gpu);
    if is_sandboxed(config) {
        config["labels"][SANDBOX_KEY] = "gvisor".into();
    }
}

/// Adds the taints that GKE gives a new pool, even where the request already has them.
pub(super) fn add_taints(config: &mut Value, cluster: &Cluster) {
    let has_gpus = |config: &Value| config.get("accelerators").is_some();
    let has_other_nodes = cluster
        .pools
        .values()
        .any(|pool| !has_gpus(&pool.resource["config"]));
    let taints_arm = config["taintConfig"]["architectureTaintBehavior"] != "NONE";
    let added = [
        (
            has_gpus(config) && has_other_nodes,
            "nvidia.com/gpu",
            "present",
        ),
        (is_sandboxed(config), SANDBOX_KEY, "gvisor"),
        (
            ARM_SERIES.contains(&series(config)) && taints_arm,
            "kubernetes.io/arch",
            "arm64",
        ),
    ];
    let mut taints = items(&config["taints"]).to_vec();
    for (_, key, value) in added.into_iter().filter(|(applies, ..)| *applies) {
        taints.push(json!({"key": key, "value": value, "effect": "NO_SCHEDULE"}));
    }
    if !taints.is_empty() {
        config["taints"] = taints.into();
    }
}

fn complete_upgrade_settings(settings: &mut Value) {
    if settings.is_null() || *settings == json!({}) {
        settings["maxSurge"] = 1.into();
    }
    fill(settings, &json!({"strategy": "SURGE"}));
    if settings["strategy"] == "BLUE_GREEN" {
        fill(
            settings,
            &json!({"blueGreenSettings": {"nodePoolSoakDuration": "3600s"}}),
        );
    }
}

fn complete_network(pool: &mut Value, cluster: &Cluster) {
    // A node's range holds twice its pods, rounded up to a power of two.
    let pods = integer(&pool["maxPodsConstraint"]["maxPodsPerNode"]).clamp(1, 1 << 16);
    pool["podIpv4CidrSize"] = (32 - (pods.unsigned_abs() * 2).next_power_of_two().ilog2()).into();

    let own_range = format!("gke-{}-pods", text(&pool["name"]));
    let network = &mut pool["networkConfig"];
    if network["createPodRange"] == true {
        set(network, "createPodRange", Value::Null);
        fill(
            network,
            &json!({"podRange": own_range, "podIpv4CidrBlock": "/14"}),
        );
    }
    let block = text(&network["podIpv4CidrBlock"]);
    if block.starts_with('/') {
        network["podIpv4CidrBlock"] = format!("10.128.0.0{block}").into();
    }
    let policy = &cluster.settings["ipAllocationPolicy"];
    fill(
        network,
        &json!({
            "podRange": policy["clusterSecondaryRangeName"],
            "podIpv4CidrBlock": policy["clusterIpv4CidrBlock"],
            "subnetwork": cluster.settings["networkConfig"]["subnetwork"],
            "networkTierConfig": {"networkTier": "NETWORK_TIER_DEFAULT"},
        }),
    );
    let subnetwork = text(&network["subnetwork"]);
    network["subnetwork"] = match subnetwork.find("projects/") {
        Some(start) => subnetwork[start..].into(),
        None => cluster.subnetwork(subnetwork).into(),
    };
}

fn is_sandboxed(config: &Value) -> bool {
    config["sandboxConfig"]["type"] == "GVISOR"
}

fn series(config: &Value) -> &str {
    text(&config["machineType"])
        .split('-')
        .next()
        .unwrap_or_default()
}
