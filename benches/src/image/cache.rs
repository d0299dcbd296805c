//! Rebuilding an image with the cache, beside Packer.

use std::num::NonZeroUsize;

use futures_util::future::try_join_all;
use gcp_emulator::Guest;

use super::site::Site;
use super::{STEPS, packer, servers_work};
use crate::Result;
use crate::harness::{Row, Run, Runs, Target, side_by_side};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each build runs. The median counts.
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
}

/// An image's name, and the revision of its steps.
type Recipe = (&'static str, u32);

const FIRST: Recipe = ("web-1", 1);
const RENAMED: Recipe = ("web-2", 1);
const CHANGED: Recipe = ("web-3", 2);

/// Each round has an emulator for us and one for Packer.
struct Round {
    ours: Site,
    packers: Site,
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let mut rounds = Vec::new();
    for _ in 0..options.rounds.get() {
        rounds.push(Round {
            ours: Site::start(Guest::Sandbox).await?,
            packers: Site::start(Guest::Sandbox).await?,
        });
    }
    let [mut first, mut same, mut renamed, mut changed] = ["gce-image"; 4].map(Runs::of);
    let mut packer = Runs::of(packer::NAME);

    for (ours, packers) in side_by_side(rounds.iter().map(Round::first_builds)).await? {
        first.push(ours);
        packer.push(packers);
    }
    // This build waits for no timer, so it gets the machine to itself.
    for round in &rounds {
        same.push(round.build(FIRST, 1, &[FIRST]).await?);
    }
    for (copy, resumption) in side_by_side(rounds.iter().map(Round::later_builds)).await? {
        renamed.push(copy);
        changed.push(resumption);
    }
    side_by_side(rounds.iter().map(Round::check_images)).await?;

    // Packer has no cache: a rebuild is the same work to it as the first build.
    let row = |work, ours: &Runs| Row::new(work, ours.time()).peer(packer.time());
    Ok(vec![
        row("Ten steps and a checkpoint, first build", &first).limit(servers_work(7, STEPS)),
        row("Nothing changed, same name", &same).target(Target::times_faster(50.0)),
        row("Nothing changed, new name", &renamed)
            .limit(servers_work(1, 0))
            .target(Target::times_faster(10.0)),
        row("Last step changed", &changed)
            .limit(servers_work(4, 1))
            .target(Target::times_faster(2.5)),
    ])
}

impl Round {
    /// Ours, and Packer's.
    async fn first_builds(&self) -> Result<(Run, Run)> {
        let (image, revision) = FIRST;
        let builds = tokio::try_join!(
            self.build(FIRST, 1, &[FIRST]),
            self.packers.packer(image, revision)
        )?;
        self.packers.expect(1, &[image], 0)?;
        Ok(builds)
    }

    /// Under a new name, and then with the last step changed.
    async fn later_builds(&self) -> Result<(Run, Run)> {
        Ok((
            self.build(RENAMED, 1, &[FIRST, RENAMED]).await?,
            self.build(CHANGED, 2, &[FIRST, RENAMED, CHANGED]).await?,
        ))
    }

    /// Afterwards `vms` VMs must have been started in all, and only `left` and the checkpoint exist.
    async fn build(&self, (image, revision): Recipe, vms: usize, left: &[Recipe]) -> Result<Run> {
        let run = self
            .ours
            .client(&format!("cached {image} {revision}"))
            .await?;
        let images = Vec::from_iter(left.iter().map(|(image, _)| image));
        self.ours.expect(vms, &images, 1)?;
        Ok(run)
    }

    async fn check_images(&self) -> Result<()> {
        let ours = [FIRST, RENAMED, CHANGED].map(|recipe| (&self.ours, recipe));
        let all = ours.into_iter().chain([(&self.packers, FIRST)]);
        let checks = all.map(|(site, (image, revision))| site.expect_steps_in(image, revision));
        try_join_all(checks).await.map(drop)
    }
}
