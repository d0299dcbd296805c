//! From a live pool to the smallest spec that plans no change and would make that pool again.

use gcp_types::internal::FormatVersion;
use gcp_types::{DiagnosticCode, Diagnostics, Error, Result};
use serde_json::{Value, json};

use super::field::{Field, Kind, Need};
use super::table;
use super::write::{is_empty, remove};
use crate::plan::taints;
use crate::replace::NOTE_LABEL;
use crate::spec::{MARK_PREFIX, OUTPUTS, SANDBOX_KEY, SCOPE_PREFIX};
use crate::{NodePoolSpec, ObservedPool, json};

/// Beside [`OUTPUTS`]: what GKE fills in further down, and what repeats another field.
const DERIVED: &[&str] = &[
    "kubeletCertInfo",
    "config.bootDisk.diskType",
    "config.bootDisk.sizeGb",
    "config.effectiveCgroupMode",
    "config.ephemeralStorageLocalSsdConfig.ephemeralCapacityGb",
    "config.kubeletConfig.reservedResourcesConfig.effectiveCpuReservedMillicore",
    "config.kubeletConfig.reservedResourcesConfig.effectiveMemoryReservedMib",
    "maintenancePolicy.exclusionUntilEndOfSupport.endTime",
    "maintenancePolicy.exclusionUntilEndOfSupport.startTime",
    "networkConfig.network",
    "networkConfig.networkTierConfig",
    "networkConfig.podIpv4RangeUtilization",
];

const DEFAULT_SCOPES: [&str; 6] = [
    "devstorage.read_only",
    "logging.write",
    "monitoring",
    "service.management.readonly",
    "servicecontrol",
    "trace.append",
];

/// Only the beta API shows it.
const HOST_MAINTENANCE: &str = "config.hostMaintenancePolicy.maintenanceInterval";

/// The spec for a live pool. `in_beta` is the same pool as the beta API has it.
pub(crate) fn minimal_spec(pool: &ObservedPool, in_beta: &Value) -> Result<NodePoolSpec> {
    let id = pool.id();
    let mut stored = json::without(pool.as_json(), |_| false);
    if let Some(Value::Object(management)) = stored.get_mut("management") {
        // An output too, but here an empty object means that both switches are off.
        management.remove("upgradeOptions");
    }
    for path in OUTPUTS.iter().chain(DERIVED) {
        remove(&mut stored, path);
    }
    json::put(
        &mut stored,
        HOST_MAINTENANCE,
        json::at(in_beta, HOST_MAINTENANCE).clone(),
    );
    drop_additions(&mut stored);
    drop_defaults(&mut stored, pool);
    name_pod_range(&mut stored, pool);
    state_size(&mut stored, pool);
    restore_zeros(&mut stored);
    prune(&mut stored);
    restore_required(table::SPEC, &mut stored);
    let identity = [
        ("formatVersion", json!(FormatVersion)),
        ("project", json!(id.project())),
        ("location", json!(id.location())),
        ("cluster", json!(id.cluster())),
        ("name", json!(id.name())),
    ];
    for (key, value) in identity {
        json::put(&mut stored, key, value);
    }
    with_overlay(stored).map_err(|problems| Error::from(problems).context(format!("export {id}")))
}

/// Drops the entries that GKE, or this library, puts among the user's.
fn drop_additions(stored: &mut Value) {
    let Some(Value::Object(_)) = stored.get("config") else {
        return;
    };
    let config = &mut stored["config"];
    let is_gkes =
        |taint: &Value| taint["key"] == SANDBOX_KEY || taints::may_come_with(config, taint);
    let all = json::items(&config["taints"]).iter();
    config["taints"] = all.filter(|taint| !is_gkes(taint)).cloned().collect();
    config["labels"] = json::without(&config["labels"], |key| {
        [SANDBOX_KEY, NOTE_LABEL].contains(&key)
    });
    config["resourceLabels"] =
        json::without(&config["resourceLabels"], |key| key.starts_with("goog-"));
    config["metadata"] = json::without(&config["metadata"], |key| key.starts_with(MARK_PREFIX));
    if !json::text(&config["imageType"]).starts_with("CUSTOM") {
        remove(config, "nodeImageConfig");
    }
    if let Some(Value::Array(scopes)) = config.get_mut("oauthScopes") {
        scopes.sort_by(|a, b| json::text(a).cmp(json::text(b)));
    }
}

fn drop_defaults(stored: &mut Value, pool: &ObservedPool) {
    let live = pool.as_json();
    let has_spot_vms = live["config"]["spot"] == true || live["config"]["preemptible"] == true;
    let scopes = DEFAULT_SCOPES.map(|scope| format!("{SCOPE_PREFIX}{scope}"));
    let defaults = [
        ("locations", json!([pool.id().location()])),
        (
            "management",
            json!({"autoRepair": true, "autoUpgrade": true}),
        ),
        ("maxPodsConstraint.maxPodsPerNode", json!("110")),
        (
            "upgradeSettings",
            json!({"maxSurge": 1, "strategy": "SURGE"}),
        ),
        ("upgradeSettings", json!({"maxSurge": 1})),
        (
            "upgradeSettings.blueGreenSettings",
            json!({"nodePoolSoakDuration": "3600s"}),
        ),
        ("config.machineType", json!("e2-medium")),
        ("config.diskSizeGb", json!(100)),
        ("config.diskType", json!("pd-balanced")),
        ("config.imageType", json!("COS_CONTAINERD")),
        ("config.serviceAccount", json!("default")),
        ("config.oauthScopes", json!(scopes)),
        ("config.metadata.disable-legacy-endpoints", json!("true")),
        (
            "config.shieldedInstanceConfig",
            json!({"enableIntegrityMonitoring": true}),
        ),
        (
            "config.loggingConfig.variantConfig.variant",
            json!("DEFAULT"),
        ),
        (
            "config.kubeletConfig.insecureKubeletReadonlyPortEnabled",
            json!(false),
        ),
        ("config.kubeletConfig.maxParallelImagePulls", json!(2)),
        ("config.kubeletConfig.maxParallelImagePulls", json!(3)),
    ];
    for (path, default) in defaults {
        if *json::at(stored, path) == default {
            remove(stored, path);
        }
    }
    if live["autoscaling"]["enabled"] != true {
        remove(stored, "autoscaling");
    } else if live["autoscaling"]["locationPolicy"] == "BALANCED" && !has_spot_vms {
        remove(stored, "autoscaling.locationPolicy");
    }
    if live["management"]["autoUpgrade"] == true {
        remove(stored, "version");
    }
    if json::text(&live["networkConfig"]["subnetwork"]).ends_with("/default") {
        remove(stored, "networkConfig.subnetwork");
    }
}

/// GKE names a range that it makes after its owner, and does not say that it made it.
fn name_pod_range(stored: &mut Value, pool: &ObservedPool) {
    let network = &pool.as_json()["networkConfig"];
    let is_of =
        |owner: &str| json::text(&network["podRange"]).starts_with(&format!("gke-{owner}-pods"));
    remove(stored, "networkConfig.podIpv4CidrBlock");
    if is_of(pool.id().cluster().as_str()) {
        remove(stored, "networkConfig.podRange");
    } else if is_of(pool.id().name().as_str()) {
        remove(stored, "networkConfig.podRange");
        json::put(stored, "networkConfig.createPodRange", true.into());
        if let Some((_, size)) = json::text(&network["podIpv4CidrBlock"]).split_once('/') {
            json::put(
                stored,
                "networkConfig.podIpv4CidrBlock",
                format!("/{size}").into(),
            );
        }
    }
}

/// Only a size that every zone has, and that no autoscaler moves, can be kept up without a change.
fn state_size(stored: &mut Value, pool: &ObservedPool) {
    let counts: Vec<u32> = pool
        .counts_by_zone()
        .into_iter()
        .flatten()
        .map(|(_, count)| *count)
        .collect();
    let is_settled = pool.as_json()["updateInfo"]["blueGreenInfo"].is_null();
    if let [first, others @ ..] = counts.as_slice()
        && others.iter().all(|count| count == first)
        && stored["autoscaling"].is_null()
        && is_settled
    {
        remove(stored, "initialNodeCount");
        json::put(stored, "nodeCount", (*first).into());
    }
}

/// Drops what is empty, since a spec would enforce it.
fn prune(value: &mut Value) {
    if let Value::Object(members) = value {
        members.values_mut().for_each(prune);
        members.retain(|_, member| !(member.is_null() || is_empty(member) || *member == json!([])));
    }
}

/// Puts back the false and 0 that GKE leaves out, where a new pool would otherwise get a default.
fn restore_zeros(stored: &mut Value) {
    let upgrades = &stored["upgradeSettings"];
    let surges = upgrades["maxSurge"].is_number() || upgrades["maxUnavailable"].is_number();
    let zeros = [
        (
            "management",
            ["autoRepair", "autoUpgrade"],
            Some(json!(false)),
        ),
        (
            "config.shieldedInstanceConfig",
            ["enableIntegrityMonitoring", "enableSecureBoot"],
            Some(json!(false)),
        ),
        (
            "upgradeSettings",
            ["maxSurge", "maxUnavailable"],
            surges.then(|| json!(0)),
        ),
    ];
    for (parent, keys, zero) in zeros {
        for path in keys.map(|key| format!("{parent}.{key}")) {
            if let Some(zero) = &zero
                && json::at(stored, parent).is_object()
                && json::at(stored, &path).is_null()
            {
                json::put(stored, &path, zero.clone());
            }
        }
    }
}

/// Likewise for those that the CRD requires.
fn restore_required(fields: &[Field], object: &mut Value) {
    for field in fields.iter().filter(|field| !field.is_superseded) {
        match (object.get_mut(field.stored), field.kind) {
            (Some(inner), Kind::Object(members)) => restore_required(members, inner),
            _ if field.need == Need::Optional => {}
            (None, Kind::Flag) => json::put(object, field.stored, false.into()),
            (None, Kind::Count) => json::put(object, field.stored, 0.into()),
            _ => {}
        }
    }
}

/// Builds the spec, with each field that it has no type for in its overlay.
fn with_overlay(mut stored: Value) -> Result<NodePoolSpec, Diagnostics> {
    loop {
        let problems = match NodePoolSpec::from_stored(stored.clone()) {
            Ok(spec) => return Ok(spec),
            Err(problems) => problems,
        };
        let unknown = problems
            .iter()
            .find(|problem| problem.code() == DiagnosticCode::UnknownField);
        // The overlay cannot add to a list's item, so the list moves whole.
        let path = unknown.and_then(|problem| problem.path().split('[').next());
        let Some(path) =
            path.filter(|path| !path.starts_with("overlay") && !json::at(&stored, path).is_null())
        else {
            return Err(problems);
        };
        let value = json::at(&stored, path).clone();
        remove(&mut stored, path);
        json::put(&mut stored, &format!("overlay.{path}"), value);
    }
}
