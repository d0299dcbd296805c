//! Builds images and reconciles pools under random faults, and checks that the process does not grow.
//!
//! It is a program of its own, since it measures the whole process. The emulator, which remembers
//! every operation, runs in a child. `SOAK_SEED` chooses other faults, and `--nocapture` shows the
//! figures of each round.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::print_stdout)]

mod builds;
mod child;
mod faults;
mod pools;
mod site;
mod tally;
mod usage;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::{StreamExt, stream};
use gke_nodepool::{Fleet, NodePools, Tenant};

use site::Site;
use tally::Tally;
use usage::Usage;

/// Only a round that is stuck takes this long.
const ROUND_LIMIT: Duration = Duration::from_secs(600);
/// A `Cloud` keeps as many connections as it has needed at once, each with a task and a descriptor.
/// A build's first reads go out together, and so do the passes over a cluster's pools.
const CONNECTIONS_PER_BUILD: usize = 7;
const CONNECTIONS_FOR_POOLS: usize = 16;
/// Each of its two HTTP clients has a task that closes idle connections.
const CLIENT_TASKS: usize = 2;

struct Size {
    rounds: usize,
    builds_per_round: usize,
    builds_at_once: usize,
    clusters_per_round: usize,
    /// Not counting the passes that follow once faults have stopped.
    passes_per_pool: usize,
    /// From the second quarter of the rounds to the last. The first is the warm-up.
    allowed_growth_kib: u64,
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn a_short_soak_leaves_nothing_behind() {
    if child::is_this_process() {
        return child::serve();
    }
    run(&Size {
        rounds: 4,
        builds_per_round: 16,
        builds_at_once: 4,
        clusters_per_round: 1,
        passes_per_pool: 10,
        // The heap is still finding its size, so this catches only a gross leak.
        allowed_growth_kib: 16 * 1024,
    });
}

/// 5,000 builds, and 5,000 passes over pools.
#[test]
#[ignore = "takes minutes, and reads /proc"]
fn a_thorough_soak_stays_flat() {
    run(&Size {
        rounds: 20,
        builds_per_round: 250,
        builds_at_once: 16,
        clusters_per_round: 2,
        passes_per_pool: 25,
        // Half a KiB for each of the 2,500 builds between the two quarters.
        allowed_growth_kib: 1250,
    });
}

fn run(size: &Size) {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let seed = std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("seed {seed}");
    // The allocator keeps a heap for each thread, and the slack of many would hide a small leak.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.max_blocking_threads(1).enable_all().build();
    runtime.unwrap().block_on(soak(size, Rng::with_seed(seed)));
}

async fn soak(size: &Size, mut rng: Rng) {
    let site = Site::start().await;
    let pools = NodePools::new(site.cloud());
    let (fleet, _) = Fleet::builder().start().unwrap();
    let tenant = Tenant::with_any_project(site.cloud());
    let keepers = pools::Keepers {
        pools,
        fleet,
        tenant,
    };
    let tally = Tally::default();
    let (unused, started) = (Usage::now(), Instant::now());
    println!("before: {unused}");

    let idle_connections = size.builds_at_once * CONNECTIONS_PER_BUILD + CONNECTIONS_FOR_POOLS;
    assert!(
        idle_connections < size.rounds * size.builds_per_round,
        "a connection leaked by each build would pass"
    );
    let mut memory = Vec::with_capacity(size.rounds);
    for round in 0..size.rounds {
        let work = play_round(size, round, &site, &keepers, &tally, &mut rng);
        let ended = tokio::time::timeout(ROUND_LIMIT, Box::pin(work)).await;
        ended.expect("the round is stuck");
        let usage = Usage::within(
            unused.tasks + CLIENT_TASKS + idle_connections,
            unused.descriptors + idle_connections,
        )
        .await;
        println!("round {round}: {usage}, {:.0?}", started.elapsed());
        memory.push(usage.memory_kib);
    }
    println!("{tally}");
    assert_eq!(site.remains("").await, []);
    tally.assert_has(faults::Effect::ALL.map(|effect| format!("struck: {effect:?}")));
    tally.assert_has(builds::MUST_HAPPEN);
    tally.assert_has(pools::MUST_HAPPEN);

    // The idle connections end with the emulator, so whatever is left now has leaked.
    site.stop_emulator().await;
    let end = Usage::within(unused.tasks + CLIENT_TASKS, unused.descriptors).await;
    println!("without the emulator: {end}");

    let quarter = size.rounds / 4;
    let mean = |rounds: &[u64]| rounds.iter().sum::<u64>() / rounds.len() as u64;
    let warm = mean(&memory[quarter..2 * quarter]);
    let last = mean(&memory[3 * quarter..]);
    println!("memory: {warm} KiB when warm, {last} KiB at the end");
    assert!(last <= warm + size.allowed_growth_kib, "{memory:?}");
}

async fn play_round(
    size: &Size,
    round: usize,
    site: &Site,
    keepers: &pools::Keepers,
    tally: &Tally,
    rng: &mut Rng,
) {
    // Names have one length, so that none is the start of another.
    let project = |kind, number| format!("{kind}-{round:03}-{number:03}");
    let (mut for_builds, mut for_pools) = (rng.fork(), rng.fork());
    let builds = stream::iter(0..size.builds_per_round)
        .map(|number| builds::play(site, tally, project("build", number), for_builds.fork()))
        .buffer_unordered(size.builds_at_once);
    let clusters = async {
        for number in 0..size.clusters_per_round {
            let cluster = pools::Cluster::open(site, keepers, tally, project("pools", number));
            let cluster = cluster.await;
            cluster.play(size.passes_per_pool, &mut for_pools).await;
        }
    };
    tokio::join!(builds.collect::<()>(), clusters);
}
