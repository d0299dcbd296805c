//! A build of one step: its own cost, and the time that it loses while it waits.

use std::num::NonZeroUsize;
use std::time::Duration;

use gcp_emulator::{BootDelays, Guest};

use super::site::Site;
use super::{OPERATION_TIME, packer, servers_work};
use crate::Result;
use crate::harness::{Figure, Row, Run, Runs, Target, Unit, side_by_side, turns};

pub(super) const IMAGE: &str = "minimal";
const STEP: &str = "echo hello";
/// Making the VM, stopping it, imaging its disk and deleting it.
const OPERATIONS: u32 = 4;
const SSH_DELAY: Duration = Duration::from_secs(7);
const STARTUP_TIME: Duration = Duration::from_secs(12);
const STARTUP_MARK: &str = "/opt/started";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each build runs. The median counts. Packer runs once where it waits for timers.
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Instant,
    Timed,
    LateSsh,
    StartupScript,
    Iap,
}

#[derive(Clone, Copy)]
enum Contender {
    Ours,
    Packer,
}

pub(super) fn startup_script() -> String {
    format!("sleep {}; touch {STARTUP_MARK}", STARTUP_TIME.as_secs())
}

/// It fails if there is a startup script that has not ended.
pub(super) fn step(has_startup_script: bool) -> String {
    match has_startup_script {
        true => format!("test -e {STARTUP_MARK}"),
        false => STEP.to_owned(),
    }
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let mut rows = Vec::from(with_instant_operations(options.rounds.get()).await?);
    rows.extend(with_waits(options.rounds.get()).await?);
    Ok(rows)
}

async fn with_instant_operations(rounds: usize) -> Result<[Row; 2]> {
    let mut runs = ["gce-image", packer::NAME].map(Runs::of);
    for turn in turns([rounds; 2]) {
        let contender = [Contender::Ours, Contender::Packer][turn];
        runs[turn].push(build(Case::Instant, contender).await?);
    }
    let [ours, packer] = runs;
    Ok([
        Row::new("Minimal build, instant operations", ours.time())
            .peer(packer.time())
            .target(Target::times_faster(4.0)),
        Row::new("Its memory", ours.memory())
            .peer(packer.memory())
            .target(Target::AtMost(25.0)),
    ])
}

async fn with_waits(rounds: usize) -> Result<[Row; 4]> {
    let cases = [Case::StartupScript, Case::LateSsh, Case::Iap, Case::Timed];
    let ours = (0..rounds).flat_map(|_| cases.map(|case| (case, Contender::Ours)));
    // Packer's startup script needs gcloud in the guest, and its tunnel Google's own relay.
    let packers = [Case::LateSsh, Case::Timed].map(|case| (case, Contender::Packer));
    let builds = ours.chain(packers);
    let runs = side_by_side(builds.map(|(case, contender)| build(case, contender))).await?;

    let mut runs = runs.into_iter();
    let mut ours = ["gce-image"; 4].map(Runs::of);
    let mut packers = [packer::NAME; 2].map(Runs::of);
    for (turn, run) in (0..rounds * cases.len()).zip(&mut runs) {
        ours[turn % cases.len()].push(run);
    }
    for (packer, run) in packers.iter_mut().zip(runs) {
        packer.push(run);
    }

    let ([startup, late, iap, timed], [packer_late, packer_timed]) = (ours, packers);
    let losing_a_second_at_most = |work, ours: &Runs, delay: Duration| {
        let limit = (OPERATION_TIME * OPERATIONS + delay).as_secs_f64();
        Row::new(work, ours.time())
            .limit(Figure::new("The server's work", limit, Unit::Seconds))
            .target(Target::AtMost(limit + 1.0))
    };
    Ok([
        Row::new("Minimal build, 3 s operations", timed.time())
            .peer(packer_timed.time())
            .limit(servers_work(OPERATIONS, 0))
            .target(Target::OfLimit(1.03)),
        losing_a_second_at_most("The same, SSH 7 s late", &late, SSH_DELAY)
            .peer(packer_late.time()),
        losing_a_second_at_most("The same, 12 s startup script", &startup, STARTUP_TIME),
        losing_a_second_at_most("The same, over IAP", &iap, Duration::ZERO),
    ])
}

/// One build on an emulator of its own, and the checks that it did the work.
async fn build(case: Case, contender: Contender) -> Result<Run> {
    let site = match case {
        Case::Instant => Site::with_operations_of(Duration::ZERO, Guest::Recorder).await?,
        Case::StartupScript => Site::start(Guest::Sandbox).await?,
        Case::Timed | Case::LateSsh | Case::Iap => Site::start(Guest::Recorder).await?,
    };
    let emulator = &site.emulator;
    if case == Case::LateSsh {
        emulator.delay_boot(BootDelays::builder().ssh(SSH_DELAY).build());
    }
    let run = match (contender, case) {
        (Contender::Packer, _) => packer::build(emulator, IMAGE, [step(false)].into_iter()).await?,
        (_, Case::StartupScript) => site.client("minimal --startup-script").await?,
        (_, Case::Iap) => site.client("minimal --iap").await?,
        _ => site.client("minimal").await?,
    };

    site.expect(1, &[IMAGE], 0)?;
    if case != Case::StartupScript {
        site.expect_sent(&[STEP])?;
    }
    let requests = emulator.requests();
    if requests.iter().any(|it| it.method() == "iap.connect") != (case == Case::Iap) {
        return Err("the build took the wrong route".into());
    }
    if let Some(refused) = requests
        .iter()
        .find(|it| matches!(it.status(), Some(403 | 429)))
    {
        return Err(format!("{} met a rate limit", refused.method()).into());
    }
    Ok(run)
}
