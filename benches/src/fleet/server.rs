//! The emulator. It runs in the harness's process, so that its memory is not the fleet's.

use std::collections::BTreeMap;

use gcp_emulator::{Emulator, Guest};
use serde_json::{Value, json};

use super::{CLUSTERS_PER_PROJECT, POOLS_PER_CLUSTER, REGION, project_of};
use crate::Result;

pub(super) async fn start(clusters: usize) -> Result<Emulator> {
    let emulator = Emulator::builder().guest(Guest::Recorder).start().await?;
    let pool = json!({
        "initialNodeCount": 2,
        "config": {
            "machineType": "e2-standard-4",
            "diskSizeGb": 200,
            "labels": {"team": "shop", "tier": "web"},
            "taints": [{"key": "dedicated", "value": "web", "effect": "NO_SCHEDULE"}],
        },
    });
    for number in 0..clusters {
        let project = project_of(number);
        if number % CLUSTERS_PER_PROJECT == 0 {
            emulator.add_project(&project)?;
        }
        let cluster = format!("projects/{project}/locations/{REGION}/clusters/cluster-{number}");
        emulator.put_cluster(&cluster, json!({}))?;
        for number in 0..POOLS_PER_CLUSTER {
            emulator.put_node_pool(&format!("{cluster}/nodePools/pool-{number}"), pool.clone())?;
        }
    }
    Ok(emulator)
}

/// How often each method was called.
pub(super) fn calls(emulator: &Emulator) -> Value {
    let mut calls = BTreeMap::<String, usize>::new();
    for request in emulator.requests() {
        *calls.entry(request.method().to_owned()).or_default() += 1;
    }
    json!(calls)
}
