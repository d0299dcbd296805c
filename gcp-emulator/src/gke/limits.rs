//! The rules that a pool must keep, after creation and after every change.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use gcp_types::GoDuration;
use serde_json::Value;

use super::cluster::Cluster;
use super::defaults::SANDBOX_KEY;
use super::errors::{invalid, require};
use super::json::{entries, integer, items, seconds, text};
use super::version::IMAGE_TYPES;
use crate::compute;
use crate::server::ApiError;

type Check = Result<(), ApiError>;

const NODES_PER_ZONE: RangeInclusive<i64> = 0..=1000;
const LONGEST_SOAK_SECONDS: f64 = 7.0 * 24.0 * 3600.0;
const DISK_TYPES: [&str; 4] = ["pd-standard", "pd-balanced", "pd-ssd", "hyperdisk-balanced"];
const RESERVED_METADATA: [&str; 19] = [
    "cluster-location",
    "cluster-name",
    "cluster-uid",
    "common-psm1",
    "configure-sh",
    "containerd-configure-sh",
    "disable-address-manager",
    "enable-os-login",
    "gci-ensure-gke-docker",
    "gci-metrics-enabled",
    "gci-update-strategy",
    "install-ssh-psm1",
    "instance-template",
    "k8s-node-setup-psm1",
    "kube-env",
    "startup-script",
    "user-data",
    "user-profile-psm1",
    "windows-startup-script-ps1",
];

/// Checks a pool whose defaults are filled in.
pub(super) fn check_pool(pool: &Value, cluster: &Cluster) -> Check {
    check_name("Node_pool.name", text(&pool["name"]))?;
    check_size("Node_pool.initial_node_count", &pool["initialNodeCount"])?;
    within(
        "max_pods_per_node",
        &pool["maxPodsConstraint"]["maxPodsPerNode"],
        8..=512,
    )?;
    check_locations(&pool["locations"], cluster)?;
    check_autoscaling(&pool["autoscaling"])?;
    check_upgrade_settings(&pool["upgradeSettings"])?;
    let channel = text(&cluster.settings["releaseChannel"]["channel"]);
    require(
        channel.is_empty() || pool["management"]["autoUpgrade"] == true,
        format_args!("Auto_upgrade cannot be false when release_channel {channel} is set."),
    )?;

    let config = &pool["config"];
    let has_workload_identity =
        cluster.settings["workloadIdentityConfig"]["workloadPool"].is_string();
    require(
        has_workload_identity || config["workloadMetadataConfig"]["mode"] != "GKE_METADATA",
        "Workload_metadata_config.mode GKE_METADATA requires Workload Identity on the cluster.",
    )?;
    check_machine(config)?;
    items(&pool["locations"])
        .iter()
        .try_for_each(|zone| check_offer(text(zone), config))?;
    check_taints(&config["taints"])?;
    check_resource_labels(&config["resourceLabels"])?;
    check_metadata(&config["metadata"])?;
    check_kubelet(&config["kubeletConfig"])?;
    items(&config["tags"]).iter().map(text).try_for_each(|tag| {
        require(
            is_rfc1035(tag, 63),
            format_args!("Network tag \"{tag}\" must comply with RFC 1035."),
        )
    })
}

pub(super) fn check_name(field: &str, name: &str) -> Check {
    require(
        is_rfc1035(name, 40),
        format_args!(
            "{field} \"{name}\" must be at most 40 lowercase letters, digits and hyphens, start with a letter and not end with a hyphen."
        ),
    )
}

pub(super) fn check_size(field: &str, count: &Value) -> Check {
    within(field, count, NODES_PER_ZONE)
}

/// Checks node labels as they were sent, before GKE adds its own.
pub(super) fn check_node_labels(labels: &Value) -> Check {
    let mut length = 0;
    for (key, value) in entries(labels) {
        require(
            key != SANDBOX_KEY,
            format_args!(
                "Node labels with key \"{key}\" are managed by GKE and must not be manually specified."
            ),
        )?;
        check_kubernetes_pair("label", key, text(value))?;
        length += key.len() + text(value).len();
    }
    require(
        length <= 1024,
        "Node labels must not exceed 1024 characters in total.",
    )
}

fn check_locations(locations: &Value, cluster: &Cluster) -> Check {
    let region = cluster.path.region();
    let zones = compute::zones_of(region);
    let mut seen = BTreeSet::new();
    items(locations).iter().map(text).try_for_each(|zone| {
        require(
            zones.iter().any(|known| known == zone),
            format_args!("Location \"{zone}\" is not a zone of region \"{region}\"."),
        )?;
        require(
            seen.insert(zone),
            format_args!("Location \"{zone}\" is listed twice."),
        )
    })
}

fn check_autoscaling(autoscaling: &Value) -> Check {
    if autoscaling["enabled"] != true {
        return Ok(());
    }
    let keys = [
        "minNodeCount",
        "maxNodeCount",
        "totalMinNodeCount",
        "totalMaxNodeCount",
    ];
    let [min, max, total_min, total_max] = keys.map(|key| integer(&autoscaling[key]));
    require(
        (min, max) == (0, 0) || (total_min, total_max) == (0, 0),
        "Autoscaling limits per zone and total limits are mutually exclusive.",
    )?;
    require(
        (0..=max).contains(&min) && (0..=total_max).contains(&total_min),
        "The autoscaling minimum must be at least 0 and at most the maximum.",
    )?;
    check_size("Autoscaling.max_node_count", &autoscaling["maxNodeCount"])
}

fn check_upgrade_settings(settings: &Value) -> Check {
    let [surge, unavailable] = ["maxSurge", "maxUnavailable"].map(|key| integer(&settings[key]));
    require(
        surge >= 0 && unavailable >= 0,
        "Max_surge and max_unavailable must not be negative.",
    )?;
    require(
        settings["strategy"] != "SURGE" || surge + unavailable > 0,
        "Max_surge and max_unavailable must not both be 0.",
    )?;
    let blue_green = &settings["blueGreenSettings"];
    let policy = &blue_green["standardRolloutPolicy"];
    require(
        policy["batchPercentage"]
            .as_f64()
            .is_none_or(|share| share > 0.0 && share <= 1.0),
        "Batch_percentage must be above 0 and at most 1.",
    )?;
    let soaks = [
        &blue_green["nodePoolSoakDuration"],
        &policy["batchSoakDuration"],
    ]
    .map(seconds);
    require(
        soaks.iter().all(|soak| *soak >= 0.0) && soaks.iter().sum::<f64>() <= LONGEST_SOAK_SECONDS,
        "Soak durations must be between 0 and 7 days in total.",
    )
}

fn check_offer(zone: &str, config: &Value) -> Check {
    let machine = text(&config["machineType"]);
    require(
        compute::has_machine_type(zone, machine),
        format_args!("Invalid machine type \"{machine}\" in zone {zone}."),
    )?;
    items(&config["accelerators"]).iter().try_for_each(|gpu| {
        let name = text(&gpu["acceleratorType"])
            .rsplit('/')
            .next()
            .unwrap_or_default();
        require(
            compute::has_accelerator_type(zone, name),
            format_args!("Accelerator type \"{name}\" does not exist in zone {zone}."),
        )
    })
}

fn check_machine(config: &Value) -> Check {
    let [image, disk] = ["imageType", "diskType"].map(|key| text(&config[key]));
    require(
        IMAGE_TYPES.contains(&image),
        format_args!("Image type \"{image}\" is unsupported."),
    )?;
    require(
        DISK_TYPES.contains(&disk),
        format_args!("Disk type \"{disk}\" is unsupported."),
    )?;
    within("Disk_size_gb", &config["diskSizeGb"], 10..=65536)?;
    let boot_disk = &config["bootDisk"];
    require(
        boot_disk["diskType"] == disk
            && integer(&boot_disk["sizeGb"]) == integer(&config["diskSizeGb"]),
        "Boot_disk must agree with disk_type and disk_size_gb.",
    )?;
    require(
        config["spot"] != true || config["preemptible"] != true,
        "Nodes cannot be both spot and preemptible.",
    )?;
    items(&config["accelerators"]).iter().try_for_each(|gpu| {
        require(
            gpu["acceleratorType"].is_string() && integer(&gpu["acceleratorCount"]) > 0,
            "An accelerator needs a type and a count above 0.",
        )
    })
}

fn check_taints(taints: &Value) -> Check {
    let mut seen = BTreeSet::new();
    items(taints).iter().try_for_each(|taint| {
        let [key, value, effect] = ["key", "value", "effect"].map(|key| text(&taint[key]));
        check_kubernetes_pair("taint", key, value)?;
        require(
            !effect.is_empty(),
            format_args!("Taint \"{key}\" must have an effect."),
        )?;
        require(
            seen.insert((key, effect)),
            format_args!("Found more than one taint with key {key} and effect {effect}."),
        )
    })
}

fn check_kubernetes_pair(what: &str, key: &str, value: &str) -> Check {
    let is_name = |name: &str| is_word(name, 63, |c| c.is_ascii_alphanumeric(), "-_.");
    let is_domain = |domain: &str| {
        domain.len() <= 253
            && domain
                .split('.')
                .all(|part| is_word(part, 63, is_lower_or_digit, "-"))
    };
    let is_key = match key.split_once('/') {
        Some((prefix, name)) => is_domain(prefix) && is_name(name),
        None => is_name(key),
    };
    require(
        is_key && (value.is_empty() || is_name(value)),
        format_args!("Invalid Kubernetes {what} \"{key}={value}\"."),
    )
}

fn check_resource_labels(labels: &Value) -> Check {
    let is_letter = |c: char| c.is_alphabetic() && !c.is_uppercase();
    let fits = |part: &str| {
        part.chars().count() <= 63
            && part
                .chars()
                .all(|c| is_letter(c) || c.is_numeric() || "_-".contains(c))
    };
    let own = entries(labels).filter(|(key, _)| !key.starts_with("goog-gke-"));
    require(own.count() <= 64, "At most 64 resource labels are allowed.")?;
    entries(labels).try_for_each(|(key, value)| {
        require(
            key.starts_with(is_letter) && fits(key) && fits(text(value)),
            format_args!("Invalid resource label \"{key}={}\".", text(value)),
        )
    })
}

fn check_metadata(metadata: &Value) -> Check {
    let mut size = 0;
    for (key, value) in entries(metadata) {
        let is_key = (1..128).contains(&key.len())
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        require(is_key, format_args!("Invalid metadata key \"{key}\"."))?;
        require(
            !RESERVED_METADATA.contains(&key),
            format_args!("Metadata key \"{key}\" is reserved."),
        )?;
        require(
            text(value).len() <= 32 * 1024,
            format_args!("The value of metadata key \"{key}\" exceeds 32 KB."),
        )?;
        size += key.len() + text(value).len();
    }
    require(size < 512 * 1024, "Metadata must be under 512 KB in total.")
}

fn check_kubelet(kubelet: &Value) -> Check {
    require(
        ["", "none", "static"].contains(&text(&kubelet["cpuManagerPolicy"])),
        "Cpu_manager_policy must be \"none\" or \"static\".",
    )?;
    within("Pod_pids_limit", &kubelet["podPidsLimit"], 1024..=4_194_303)?;
    let [low, high] =
        ["imageGcLowThresholdPercent", "imageGcHighThresholdPercent"].map(|key| &kubelet[key]);
    within("Image_gc_low_threshold_percent", low, 10..=85)?;
    within("Image_gc_high_threshold_percent", high, 10..=85)?;
    require(
        low.as_i64().unwrap_or(80) < high.as_i64().unwrap_or(85),
        "Image_gc_low_threshold_percent must be below image_gc_high_threshold_percent.",
    )?;

    let periods = Duration::from_millis(1)..=Duration::from_secs(1);
    require(
        go_duration(&kubelet["cpuCfsQuotaPeriod"])?.is_none_or(|period| periods.contains(&period)),
        "Cpu_cfs_quota_period must be between 1ms and 1s.",
    )?;
    let two_minutes = Duration::from_secs(120);
    let youngest = go_duration(&kubelet["imageMinimumGcAge"])?.unwrap_or(two_minutes);
    let oldest = go_duration(&kubelet["imageMaximumGcAge"])?.unwrap_or_default();
    require(
        youngest <= two_minutes,
        "Image_minimum_gc_age must be at most 2m.",
    )?;
    require(
        oldest.is_zero() || oldest > youngest,
        "Image_maximum_gc_age must be 0s or above image_minimum_gc_age.",
    )
}

fn go_duration(value: &Value) -> Result<Option<Duration>, ApiError> {
    let parse = |text: &str| text.parse::<GoDuration>().map(Duration::from);
    value
        .as_str()
        .map(parse)
        .transpose()
        .map_err(|_| invalid(format!("Invalid duration {value}.")))
}

/// An absent number passes.
fn within(field: &str, number: &Value, range: RangeInclusive<i64>) -> Check {
    require(
        number.is_null() || range.contains(&integer(number)),
        format_args!(
            "{field} must be between {} and {}.",
            range.start(),
            range.end()
        ),
    )
}

fn is_rfc1035(name: &str, longest: usize) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && is_word(name, longest, is_lower_or_digit, "-")
}

fn is_lower_or_digit(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// Whether `word` consists of `plain` characters, with `inner` ones between them.
fn is_word(word: &str, longest: usize, plain: fn(char) -> bool, inner: &str) -> bool {
    word.len() <= longest
        && word.starts_with(plain)
        && word.ends_with(plain)
        && word.chars().all(|c| plain(c) || inner.contains(c))
}
