//! What each key of an update request does to a pool and to its nodes.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::invalid;
use super::json::{entries, fill, integer, set, text};
use super::operation::Work;
use super::{limits, schema, version};
use crate::server::ApiError;

/// Keys that say which pool is meant.
const ADDRESS_KEYS: [&str; 6] = [
    "name",
    "projectId",
    "zone",
    "clusterId",
    "nodePoolId",
    "etag",
];

#[derive(Clone, Copy, PartialEq)]
enum Nodes {
    Kept,
    Recreated,
}

/// Where a key's value goes.
#[derive(Clone, Copy)]
enum Target {
    /// The pool's field of the same name.
    Pool,
    /// The node config's field of the same name.
    Config,
    /// Likewise, out of a wrapper that has this one field. An empty wrapper clears it.
    Unwrapped(&'static str),
    Version,
    /// The node config's field and its twin in `bootDisk`.
    Disk,
    Network,
}

/// Where Google does not say whether nodes survive a change, they are recreated.
const KEYS: [(&str, Target, Nodes); 33] = [
    ("nodeVersion", Target::Version, Nodes::Recreated),
    ("imageType", Target::Config, Nodes::Recreated),
    ("locations", Target::Pool, Nodes::Kept),
    ("workloadMetadataConfig", Target::Config, Nodes::Recreated),
    ("upgradeSettings", Target::Pool, Nodes::Kept),
    ("tags", Target::Unwrapped("tags"), Nodes::Kept),
    ("taints", Target::Unwrapped("taints"), Nodes::Kept),
    ("labels", Target::Unwrapped("labels"), Nodes::Kept),
    ("linuxNodeConfig", Target::Config, Nodes::Recreated),
    ("kubeletConfig", Target::Config, Nodes::Recreated),
    ("nodeNetworkConfig", Target::Network, Nodes::Recreated),
    ("gcfsConfig", Target::Config, Nodes::Recreated),
    ("confidentialNodes", Target::Config, Nodes::Recreated),
    ("gvnic", Target::Config, Nodes::Recreated),
    ("fastSocket", Target::Config, Nodes::Recreated),
    ("loggingConfig", Target::Config, Nodes::Recreated),
    (
        "resourceLabels",
        Target::Unwrapped("labels"),
        Nodes::Recreated,
    ),
    ("windowsNodeConfig", Target::Config, Nodes::Recreated),
    ("accelerators", Target::Config, Nodes::Recreated),
    ("machineType", Target::Config, Nodes::Recreated),
    ("diskType", Target::Disk, Nodes::Recreated),
    ("diskSizeGb", Target::Disk, Nodes::Recreated),
    ("bootDisk", Target::Disk, Nodes::Recreated),
    ("resourceManagerTags", Target::Config, Nodes::Kept),
    ("containerdConfig", Target::Config, Nodes::Recreated),
    ("queuedProvisioning", Target::Pool, Nodes::Recreated),
    ("storagePools", Target::Config, Nodes::Recreated),
    ("maxRunDuration", Target::Config, Nodes::Recreated),
    ("flexStart", Target::Config, Nodes::Recreated),
    ("consolidationDelay", Target::Config, Nodes::Recreated),
    ("taintConfig", Target::Config, Nodes::Recreated),
    ("maintenancePolicy", Target::Pool, Nodes::Kept),
    ("nodeDrainConfig", Target::Pool, Nodes::Kept),
];

/// Changes `pool` as `request` asks, and says what work that is.
pub(super) fn apply(
    request: &Value,
    pool: &mut Value,
    cluster: &Cluster,
) -> Result<fn(Value) -> Work, ApiError> {
    let mut changes = entries(request)
        .filter(|(key, _)| !ADDRESS_KEYS.contains(key))
        .peekable();
    if changes.peek().is_none() {
        let keys = KEYS.map(|(key, ..)| format!("'{}'", schema::snake_case(key)));
        return Err(invalid(format!(
            "At least one of [{}] must be specified.",
            keys.join(", ")
        )));
    }
    limits::check_node_labels(&request["labels"]["labels"])?;
    let strategy = pool["upgradeSettings"]["strategy"].clone();
    let mut recreates = false;
    for (key, value) in changes {
        let Some((_, target, nodes)) = KEYS.iter().find(|(known, ..)| *known == key) else {
            return Err(ApiError::unimplemented(format_args!(
                "{key} in a node pool update"
            )));
        };
        recreates |= *nodes == Nodes::Recreated;
        match *target {
            Target::Pool => pool[key] = value.clone(),
            Target::Config => pool["config"][key] = value.clone(),
            Target::Unwrapped(inner) => set(&mut pool["config"], key, value[inner].clone()),
            Target::Version => {
                pool["version"] = version::resolve(text(value), cluster.master_version())?.into()
            }
            Target::Disk => change_disk(request, &mut pool["config"]),
            Target::Network => change_network(value, &mut pool["networkConfig"])?,
        }
    }
    fill(&mut pool["upgradeSettings"], &json!({"strategy": strategy}));
    if request.get("kubeletConfig").is_some() {
        // GKE's default here is not the one that it uses for a new pool.
        fill(
            &mut pool["config"]["kubeletConfig"],
            &json!({"maxParallelImagePulls": 3}),
        );
    }
    // Beside `locations`, the other keys reach only the nodes of the new zones.
    let recreates = recreates && request.get("locations").is_none();
    Ok(if recreates {
        Work::Rollout
    } else {
        Work::Change
    })
}

/// A value sent in one form moves its twin. Sent in both, the limits see whether they agree.
fn change_disk(request: &Value, config: &mut Value) {
    let sent = &request["bootDisk"];
    let disk_type = request.get("diskType").or(sent.get("diskType"));
    let size = request.get("diskSizeGb").or(sent.get("sizeGb"));
    let mut boot_disk = sent.clone();
    fill(
        &mut boot_disk,
        &json!({"diskType": disk_type, "sizeGb": size}),
    );
    fill(&mut boot_disk, &config["bootDisk"]);
    config["bootDisk"] = boot_disk;
    if let Some(disk_type) = disk_type {
        config["diskType"] = disk_type.clone();
    }
    if let Some(size) = size {
        config["diskSizeGb"] = integer(size).into();
    }
}

fn change_network(sent: &Value, network: &mut Value) -> Result<(), ApiError> {
    for (key, value) in entries(sent) {
        match key {
            "enablePrivateNodes" | "networkPerformanceConfig" => network[key] = value.clone(),
            _ if network[key] == *value => {}
            "additionalNodeNetworkConfigs" | "additionalPodNetworkConfigs" => {
                return Err(ApiError::unimplemented(format_args!(
                    "changing {key} of a node pool"
                )));
            }
            _ => {
                return Err(invalid(format!(
                    "Node_network_config.{} cannot be changed.",
                    schema::snake_case(key)
                )));
            }
        }
    }
    Ok(())
}
