//! A pool's serialised form: the result of Pulumi's `getNodePool`, and a few keys of ours.
//!
//! That result has every output, while GKE leaves out what is false, zero or empty. The gaps are
//! filled on the way out and listed, so that the way back in restores GKE's answer exactly. A
//! planner must not take a filled gap for a setting, and send it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use gcp_types::Zone;
use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::ObservedPool;
use crate::{PoolId, json};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outputs {
    format_version: FormatVersion,
    pool_id: PoolId,
    #[serde(flatten)]
    node_pool: Map<String, Value>,
    node_counts: Option<BTreeMap<Zone, u32>>,
    /// JSON pointers to the gaps that were filled.
    #[serde(default)]
    omitted_by_gke: Vec<String>,
}

impl From<ObservedPool> for Outputs {
    fn from(pool: ObservedPool) -> Self {
        let (mut node_pool, mut omitted_by_gke) = (pool.node_pool, Vec::new());
        fill(&mut node_pool, &BLANK_POOL, "", &mut omitted_by_gke);
        Self {
            format_version: FormatVersion,
            pool_id: pool.id,
            node_pool: match node_pool {
                Value::Object(members) => members,
                _ => Map::new(),
            },
            node_counts: pool.node_counts,
            omitted_by_gke,
        }
    }
}

impl From<Outputs> for ObservedPool {
    fn from(outputs: Outputs) -> Self {
        let mut node_pool = Value::Object(outputs.node_pool);
        for pointer in &outputs.omitted_by_gke {
            unfill(&mut node_pool, pointer);
        }
        Self {
            id: outputs.pool_id,
            node_pool,
            node_counts: outputs.node_counts,
        }
    }
}

fn fill(value: &mut Value, template: &Value, pointer: &str, filled: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            for (key, template) in json::entries(template) {
                let pointer = format!("{pointer}/{key}");
                if let Some(member) = members.get_mut(key) {
                    fill(member, template, &pointer, filled);
                } else {
                    members.insert(key.to_owned(), blank(template));
                    filled.push(pointer);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                fill(item, &template[0], &format!("{pointer}/{index}"), filled);
            }
        }
        _ => {}
    }
}

/// Opens a gap again, unless someone has written a value of their own into it.
fn unfill(pool: &mut Value, pointer: &str) {
    let template = pointer
        .split('/')
        .skip(1)
        .fold(&*BLANK_POOL, |parent, key| match parent {
            Value::Array(_) => &parent[0],
            _ => &parent[key],
        });
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(Value::Object(members)) = pool.pointer_mut(parent)
        && members.get(key) == Some(&blank(template))
    {
        members.remove(key);
    }
}

fn blank(template: &Value) -> Value {
    match template {
        Value::Array(_) => json!([]),
        Value::Object(_) => json::entries(template)
            .map(|(key, part)| (key, blank(part)))
            .collect(),
        _ => template.clone(),
    }
}

/// Each output with the value that its absence stands for. A list of objects shows one item.
static BLANK_POOL: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "autoscaling": {
            "autoprovisioned": false,
            "enabled": false,
            "locationPolicy": "",
            "maxNodeCount": 0,
            "minNodeCount": 0,
            "totalMaxNodeCount": 0,
            "totalMinNodeCount": 0,
        },
        "bestEffortProvisioning": {"enabled": false, "minProvisionNodes": 0},
        "conditions": [{"canonicalCode": "", "code": "", "message": ""}],
        "config": blank_config(),
        "etag": "",
        "initialNodeCount": 0,
        "instanceGroupUrls": [],
        "locations": [],
        "management": {
            "autoRepair": false,
            "autoUpgrade": false,
            "upgradeOptions": {"autoUpgradeStartTime": "", "description": ""},
        },
        "maxPodsConstraint": {"maxPodsPerNode": "0"},
        "name": "",
        "networkConfig": blank_network(),
        "placementPolicy": {"policyName": "", "tpuTopology": "", "type": ""},
        "podIpv4CidrSize": 0,
        "queuedProvisioning": {"enabled": false},
        "selfLink": "",
        "status": "",
        "statusMessage": "",
        "updateInfo": {"blueGreenInfo": {
            "blueInstanceGroupUrls": [],
            "bluePoolDeletionStartTime": "",
            "greenInstanceGroupUrls": [],
            "greenPoolVersion": "",
            "phase": "",
        }},
        "upgradeSettings": {
            "blueGreenSettings": {
                "nodePoolSoakDuration": "",
                "standardRolloutPolicy": {
                    "batchNodeCount": 0,
                    "batchPercentage": 0,
                    "batchSoakDuration": "",
                },
            },
            "maxSurge": 0,
            "maxUnavailable": 0,
            "strategy": "",
        },
        "version": "",
    })
});

fn blank_config() -> Value {
    json!({
        "accelerators": [{
            "acceleratorCount": "0",
            "acceleratorType": "",
            "gpuDriverInstallationConfig": {"gpuDriverVersion": ""},
            "gpuPartitionSize": "",
            "gpuSharingConfig": {"gpuSharingStrategy": "", "maxSharedClientsPerGpu": "0"},
        }],
        "advancedMachineFeatures": {"threadsPerCore": "0"},
        "bootDiskKmsKey": "",
        "confidentialNodes": {"enabled": false},
        "diskSizeGb": 0,
        "diskType": "",
        "ephemeralStorageLocalSsdConfig": {"localSsdCount": 0},
        "fastSocket": {"enabled": false},
        "gcfsConfig": {"enabled": false},
        "gvnic": {"enabled": false},
        "imageType": "",
        "kubeletConfig": {
            "cpuCfsQuota": true,
            "cpuCfsQuotaPeriod": "",
            "cpuManagerPolicy": "",
            "insecureKubeletReadonlyPortEnabled": false,
            "podPidsLimit": "0",
        },
        "labels": {},
        "linuxNodeConfig": {"cgroupMode": "", "sysctls": {}},
        "localNvmeSsdBlockConfig": {"localSsdCount": 0},
        "localSsdCount": 0,
        "loggingConfig": {"variantConfig": {"variant": ""}},
        "machineType": "",
        "metadata": {},
        "minCpuPlatform": "",
        "nodeGroup": "",
        "oauthScopes": [],
        "preemptible": false,
        "reservationAffinity": {"consumeReservationType": "", "key": "", "values": []},
        "resourceLabels": {},
        "resourceManagerTags": {"tags": {}},
        "sandboxConfig": {"type": ""},
        "serviceAccount": "",
        "shieldedInstanceConfig": {"enableIntegrityMonitoring": false, "enableSecureBoot": false},
        "soleTenantConfig": {"nodeAffinities": [{"key": "", "operator": "", "values": []}]},
        "spot": false,
        "tags": [],
        "taints": [{"effect": "", "key": "", "value": ""}],
        "windowsNodeConfig": {"osVersion": ""},
        "workloadMetadataConfig": {"mode": ""},
    })
}

fn blank_network() -> Value {
    json!({
        "additionalNodeNetworkConfigs": [{"network": "", "subnetwork": ""}],
        "additionalPodNetworkConfigs": [{
            "maxPodsPerNode": {"maxPodsPerNode": "0"},
            "secondaryPodRange": "",
            "subnetwork": "",
        }],
        "createPodRange": false,
        "enablePrivateNodes": false,
        "networkPerformanceConfig": {"totalEgressBandwidthTier": ""},
        "podCidrOverprovisionConfig": {"disable": false},
        "podIpv4CidrBlock": "",
        "podIpv4RangeUtilization": 0,
        "podRange": "",
    })
}
