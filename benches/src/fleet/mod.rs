//! A fleet's pass over pools that need no change: its calls, its memory, and how its time grows.

pub(crate) mod client;
pub(crate) mod server;

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::Result;
use crate::measure::{median, sh};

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

pub(crate) async fn run(options: Options) -> Result<()> {
    let mut sizes = [10, 100].map(|clusters| (clusters, Vec::new()));
    for _ in 0..options.rounds.get() {
        for (clusters, rounds) in &mut sizes {
            rounds.push(round(*clusters).await?);
        }
    }
    let [small, large] = sizes.map(|(clusters, rounds)| summary(clusters, &rounds));
    let ratio = |key| number(&large, key) / number(&small, key);
    let (time, processor) = (ratio("seconds"), ratio("processor_seconds"));
    eprintln!(
        "Ten times the pools: {time:.1} times the time, {processor:.1} times the processor's"
    );
    let work = "A pass with no change";
    println!(
        "{:#}",
        json!([{"work": work, "sizes": [small, large], "ratio": time}])
    );
    Ok(())
}

/// Runs a new emulator and a new fleet, and fails unless they made just the calls that are needed.
async fn round(clusters: usize) -> Result<Value> {
    let program = std::env::current_exe()?;
    let mut server = Command::new(&program)
        .args(["fleet-server", &clusters.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut lines = BufReader::new(server.stdout.take().ok_or("no pipe")?).lines();
    let endpoint = lines
        .next_line()
        .await?
        .ok_or("the emulator did not start")?;
    let figures = sh(&format!(
        "{} fleet-client {clusters} {endpoint}",
        program.display()
    ))
    .await?;
    let mut figures: Value = serde_json::from_str(&figures)?;

    drop(server.stdin.take());
    let calls = lines.next_line().await?.ok_or("the emulator has ended")?;
    server.wait().await?;
    let pages = (CLUSTERS_PER_PROJECT * POOLS_PER_CLUSTER).div_ceil(GROUPS_PER_PAGE);
    let group_lists = clusters / CLUSTERS_PER_PROJECT * ZONES * pages;
    let needed = json!({
        "compute.instanceGroupManagers.list": PASSES * group_lists,
        "container.nodePools.list": PASSES * clusters,
        // Only the pass that adopts the pools looks for stopped rollouts.
        "container.operations.list": clusters / CLUSTERS_PER_PROJECT,
    });
    if serde_json::from_str::<Value>(&calls)? != needed {
        return Err(format!("{PASSES} passes made the calls {calls}, not {needed}").into());
    }
    figures["calls"] = (clusters + group_lists).into();
    Ok(figures)
}

fn summary(clusters: usize, rounds: &[Value]) -> Value {
    let all = |key| Vec::from_iter(rounds.iter().map(|round| number(round, key)));
    let middle = |key| median(&mut all(key)).unwrap_or_default();
    let [calls, seconds, processor] = ["calls", "seconds", "processor_seconds"].map(middle);
    let peak = all("peak_mib").into_iter().fold(0.0, f64::max);
    let pools = clusters * POOLS_PER_CLUSTER;
    eprintln!(
        "{pools:>6} pools: {calls:>3} calls, {peak:>4.0} MiB, {seconds:>7.3} s \
         ({processor:.2} s of the fleet's processor time)   {:.2?}",
        all("seconds")
    );
    json!({
        "pools": pools,
        "calls": calls,
        "peak_mib": peak,
        "seconds": seconds,
        "processor_seconds": processor,
    })
}

fn number(figures: &Value, key: &str) -> f64 {
    figures[key].as_f64().unwrap_or(f64::NAN)
}

fn project_of(cluster: usize) -> String {
    format!("project-{}", cluster / CLUSTERS_PER_PROJECT)
}
