//! The emulator, in a process of its own so that its memory is not counted.

use std::collections::BTreeMap;

use gcp_emulator::{Emulator, Guest};
use serde_json::json;

use super::{CLUSTERS_PER_PROJECT, POOLS_PER_CLUSTER, REGION, project_of};
use crate::Result;

/// Prints its endpoint, serves until stdin ends, and prints how often each method was called.
pub(crate) async fn run(clusters: usize) -> Result<()> {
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
    println!("{}", emulator.endpoint());
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;

    let mut calls = BTreeMap::<String, usize>::new();
    for request in emulator.requests() {
        *calls.entry(request.method().to_owned()).or_default() += 1;
    }
    println!("{}", json!(calls));
    Ok(())
}
