//! Planning and updating node pools on the emulator, beside OpenTofu.

pub(crate) mod client;
mod opentofu;

use std::num::NonZeroUsize;
use std::time::Duration;

use futures_util::future::try_join_all;
use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator, Guest};
use serde_json::json;

use crate::Result;
use crate::harness::{CLIENT, Figure, Row, Run, Runs, Target, Unit, measure, sh, turns};
use opentofu::Workspace;

const NAMES: [&str; 2] = ["gke-nodepool", "OpenTofu"];
const CLUSTER: &str = "demo";
const POOLS: usize = 100;
/// A pool's label, taint and tag all come from its team's name.
const OLD_TEAM: &str = "red";
const NEW_TEAM: &str = "blue";
/// One each for labels, taints and tags.
const UPDATES: usize = 3;
const OPERATION_TIME: Duration = Duration::from_secs(3);
/// Between the starts of rounds that overlap. OpenTofu needs the processor for over 2 s.
const STAGGERS: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(3)];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each program runs. The median time and the highest peak of memory count.
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let mut rows = plans(options.rounds.get()).await?;
    rows.extend(updates(options.rounds.get()).await?);
    Ok(rows)
}

/// Both plan the pools that OpenTofu has created.
async fn plans(rounds: usize) -> Result<Vec<Row>> {
    let emulator = start(Duration::ZERO).await?;
    let endpoint = emulator.endpoint();
    let workspace = Workspace::create(endpoint, POOLS).await?;
    let lines = [
        format!("{CLIENT} pools plan {endpoint}"),
        workspace.line("plan -detailed-exitcode", endpoint, OLD_TEAM),
    ];
    let line_per_pool = ["is as it should be", "Refreshing state"];

    let (mut runs, mut calls) = (NAMES.map(Runs::of), [Vec::new(), Vec::new()]);
    for turn in turns([rounds; 2]) {
        let before = count_calls(&emulator, is_about_pools);
        runs[turn].push(measure(&format!("{} > plan", lines[turn])).await?);
        calls[turn].push((count_calls(&emulator, is_about_pools) - before) as f64);
        let words = line_per_pool[turn];
        sh(&format!("[ $(grep -c '{words}' plan) = {POOLS} ]")).await?;
    }

    let [ours, theirs] = runs;
    let [our_calls, their_calls] =
        [0, 1].map(|turn| Figure::highest(NAMES[turn], calls[turn].clone(), Unit::Calls));
    Ok(vec![
        Row::new(format!("No-change plan of {POOLS} pools"), ours.time())
            .peer(theirs.time())
            .target(Target::times_faster(50.0)),
        Row::new("Its memory", ours.memory())
            .peer(theirs.memory())
            .target(Target::AtMost(30.0)),
        Row::new("Its calls", our_calls)
            .peer(their_calls)
            .target(Target::AtMost(2.0)),
    ])
}

/// Each run changes its own copy of one pool that OpenTofu has created.
async fn updates(rounds: usize) -> Result<Vec<Row>> {
    let original = start(Duration::ZERO).await?;
    let workspace = Workspace::create(original.endpoint(), 1).await?;

    let mut runs = NAMES.map(Runs::of);
    for (turn, stagger) in STAGGERS.into_iter().enumerate() {
        let (original, workspace) = (&original, &workspace);
        let overlapping = (0..).take(rounds).map(|place: u32| async move {
            tokio::time::sleep(stagger * place).await;
            let copy = workspace.copy(place).await?;
            update(original, |endpoint| match turn {
                0 => format!("{CLIENT} pools update {endpoint}"),
                _ => copy.line("apply -auto-approve", endpoint, NEW_TEAM),
            })
            .await
        });
        for run in try_join_all(overlapping).await? {
            runs[turn].push(run);
        }
    }

    let [ours, theirs] = runs;
    let work = OPERATION_TIME.as_secs_f64() * UPDATES as f64;
    let row = Row::new(
        "Labels, taints and tags changed, 3 s operations",
        ours.time(),
    )
    .peer(theirs.time())
    .limit(Figure::new("The server's work", work, Unit::Seconds))
    .target(Target::OfLimit(1.15));
    Ok(vec![row])
}

/// Measures a line that takes the pool to the new team, and fails unless it has.
async fn update(original: &Emulator, line: impl Fn(&str) -> String) -> Result<Run> {
    let id = format!(
        "projects/{DEMO_PROJECT}/locations/{DEMO_ZONE}/clusters/{CLUSTER}/nodePools/pool-0"
    );
    let emulator = start(OPERATION_TIME).await?;
    emulator.put_node_pool(&id, original.node_pool(&id).ok_or("no pool was created")?)?;

    let run = measure(&line(emulator.endpoint())).await?;

    let pool = emulator.node_pool(&id).ok_or("the pool is gone")?;
    let found = json!({
        "status": pool["status"],
        "labels": pool["config"]["labels"],
        "taints": pool["config"]["taints"],
        "tags": pool["config"]["tags"],
        "updates": count_calls(&emulator, |method| method == "container.nodePools.update"),
    });
    let wanted = json!({
        "status": "RUNNING",
        "labels": {"team": NEW_TEAM},
        "taints": [{"key": "team", "value": NEW_TEAM, "effect": "NO_SCHEDULE"}],
        "tags": [format!("team-{NEW_TEAM}")],
        "updates": UPDATES,
    });
    if found != wanted {
        return Err(format!("the update gave {found}, not {wanted}").into());
    }
    Ok(run)
}

async fn start(operation_time: Duration) -> Result<Emulator> {
    let emulator = Emulator::builder().guest(Guest::Recorder);
    Ok(emulator.operation_time(operation_time).start().await?)
}

fn count_calls(emulator: &Emulator, counts: fn(&str) -> bool) -> usize {
    let requests = emulator.requests();
    requests.iter().filter(|it| counts(it.method())).count()
}

/// OpenTofu also asks who it is, which is not held against it.
fn is_about_pools(method: &str) -> bool {
    method.starts_with("container.") || method.starts_with("compute.")
}
