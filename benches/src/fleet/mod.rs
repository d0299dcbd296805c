//! A fleet's pass over pools that need no change: its calls, its memory, and how its time grows.

pub(crate) mod client;
mod server;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Result;
use crate::harness::{CLIENT, Figure, Row, Target, Unit, sh, turns};

const NAME: &str = "gke-nodepool";
const REGION: &str = "us-central1";
const ZONES: usize = 3;
const POOLS_PER_CLUSTER: usize = 100;
const CLUSTERS_PER_PROJECT: usize = 10;
const GROUPS_PER_PAGE: usize = 500;
/// One that adopts the pools, and the one that is timed.
const PASSES: usize = 2;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each size runs. The median time and the highest peak of memory count.
    #[arg(long, default_value = "5")]
    rounds: std::num::NonZeroUsize,
}

/// The fleet measures itself, since only its last pass counts.
#[derive(Default, Serialize, Deserialize)]
struct Pass {
    seconds: f64,
    processor_seconds: f64,
    peak_mib: f64,
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let clusters = [10, 100];
    let mut passes = [Vec::new(), Vec::new()];
    for turn in turns([options.rounds.get(); 2]) {
        passes[turn].push(round(clusters[turn]).await?);
    }
    let [small, large] = &passes;
    let median = |passes: &[Pass], seconds: fn(&Pass) -> f64| {
        Figure::median(NAME, passes.iter().map(seconds), Unit::Seconds)
    };
    let time = |passes| median(passes, |pass| pass.seconds);
    let processor = |passes| median(passes, |pass| pass.processor_seconds);
    let memory = |passes: &[Pass]| {
        Figure::highest(
            NAME,
            passes.iter().map(|pass| pass.peak_mib),
            Unit::Mebibytes,
        )
    };
    // A round with other calls than these has failed.
    let [few_calls, many_calls] =
        clusters.map(|count| Figure::new(NAME, (count + group_lists(count)) as f64, Unit::Calls));
    Ok(vec![
        Row::new("A pass over 1,000 pools with no change", time(small)),
        Row::new("Its processor time", processor(small)),
        Row::new("Its memory", memory(small)),
        Row::new("Its calls", few_calls),
        Row::new("A pass over 10,000 pools with no change", time(large)).linear_from(&time(small)),
        Row::new("Its processor time", processor(large)),
        Row::new("Its memory", memory(large)).target(Target::AtMost(200.0)),
        Row::new("Its calls", many_calls),
    ])
}

/// Runs a new emulator and a new fleet, and fails unless they made just the calls that are needed.
async fn round(clusters: usize) -> Result<Pass> {
    let emulator = server::start(clusters).await?;
    let pass = sh(&format!(
        "{CLIENT} fleet {clusters} {}",
        emulator.endpoint()
    ))
    .await?;
    let needed = json!({
        "compute.instanceGroupManagers.list": PASSES * group_lists(clusters),
        "container.nodePools.list": PASSES * clusters,
        // Only the pass that adopts the pools looks for stopped rollouts.
        "container.operations.list": clusters / CLUSTERS_PER_PROJECT,
    });
    let calls = server::calls(&emulator);
    if calls != needed {
        return Err(format!("{PASSES} passes made the calls {calls}, not {needed}").into());
    }
    Ok(serde_json::from_str(&pass)?)
}

/// One for each project, zone and page.
fn group_lists(clusters: usize) -> usize {
    let pages = (CLUSTERS_PER_PROJECT * POOLS_PER_CLUSTER).div_ceil(GROUPS_PER_PAGE);
    clusters / CLUSTERS_PER_PROJECT * ZONES * pages
}

fn project_of(cluster: usize) -> String {
    format!("project-{}", cluster / CLUSTERS_PER_PROJECT)
}
