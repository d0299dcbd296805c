//! Many builds at once in one process: their memory, and how their processor time grows.

use std::num::NonZeroUsize;

use gcp_emulator::Guest;

use super::site::Site;
use super::{packer, servers_work};
use crate::Result;
use crate::harness::{Figure, Row, Runs, TOUCH_MEMORY, Target, Unit, sh, turns};

pub(super) const REVISION: u32 = 1;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each crowd runs. The median time and the highest peak of memory count.
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// The builds of the small crowd. The large one has ten times as many.
    #[arg(long, default_value = "100")]
    builds: NonZeroUsize,
}

pub(super) fn images(builds: usize) -> Vec<String> {
    (0..builds).map(|build| format!("web-{build}")).collect()
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let sizes @ [few, many] = [1, 10].map(|scale| scale * options.builds.get());
    let mut runs = ["gce-image"; 2].map(Runs::of);
    let mut calls = [Vec::new(), Vec::new()];
    for turn in turns([options.rounds.get(); 2]) {
        let (builds, site) = (sizes[turn], Site::start(Guest::Recorder).await?);
        sh(TOUCH_MEMORY).await?;
        runs[turn].push(site.client(&format!("crowd {builds}")).await?);
        site.expect(builds, &images(builds), 0)?;
        site.expect_steps_sent(REVISION)?;
        calls[turn].push(site.calls() as f64);
    }

    // Packer starts processes of its own for each build, so one build stands for a crowd's.
    let (mut packer, site) = (Runs::of(packer::NAME), Site::start(Guest::Recorder).await?);
    packer.push(site.packer("web", REVISION).await?);
    site.expect(1, &["web"], 0)?;
    site.expect_steps_sent(REVISION)?;

    let ([small, large], [_, calls]) = (runs, calls);
    let calls = Figure::median("gce-image", calls, Unit::Calls);
    let processor = large.processor_time();
    Ok(vec![
        Row::new(format!("{few} builds at once"), small.time()).limit(servers_work(4, 0)),
        Row::new("Their memory", small.memory()),
        Row::new("Their processor time", small.processor_time()),
        Row::new(format!("{many} builds at once"), large.time()).limit(servers_work(4, 0)),
        Row::new("Their memory", large.memory()),
        Row::new("Their processor time", processor.clone()).linear_from(&small.processor_time()),
        Row::new("Memory for each", large.memory().per(many))
            .peer(packer.memory())
            .target(Target::AtMost(2.0)),
        Row::new("Processor time for each", processor.per(many)).peer(packer.processor_time()),
        Row::new("Calls for each", calls.per(many)).peer(Figure::new(
            packer::NAME,
            site.calls() as f64,
            Unit::Calls,
        )),
    ])
}
