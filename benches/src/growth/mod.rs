//! Parsing, validation and planning under criterion, at the usual size and at ten times that.

mod images;
mod pools;

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use serde_json::Value;

use crate::Result;
use crate::harness::{CLIENT, Figure, Row, Unit, sh};

/// Where criterion keeps its estimates.
const RESULTS: &str = "criterion";

/// What is timed. It fails unless the result is right.
type Work = Box<dyn Fn() -> Result<()>>;

struct Case {
    /// It ends with what the size counts.
    title: &'static str,
    usual_size: usize,
    /// Makes the input of a size, which is not timed.
    prepare: fn(usize) -> Result<Work>,
}

impl Case {
    fn all() -> impl Iterator<Item = (String, Self)> {
        let cases = images::CASES.into_iter().chain(pools::CASES).enumerate();
        cases.map(|(number, case)| (format!("case-{number}"), case))
    }

    fn sizes(&self, scale: NonZeroUsize) -> [usize; 2] {
        [1, 10].map(|times| times * self.usual_size * scale.get())
    }
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often criterion runs. The median of its medians counts.
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// Multiplies both sizes, to show growth that fixed costs hide.
    #[arg(long, default_value = "1")]
    scale: NonZeroUsize,
}

pub(crate) async fn run(Options { rounds, scale }: Options) -> Result<Vec<Row>> {
    let mut seconds: Vec<_> = Case::all().map(|_| [Vec::new(), Vec::new()]).collect();
    for _ in 0..rounds.get() {
        // In a process of its own, since criterion prints to stdout.
        let criterion = format!("CRITERION_HOME={RESULTS} {CLIENT} growth {scale}");
        sh(&format!("rm -rf {RESULTS}; {criterion}")).await?;
        for ((id, case), seconds) in Case::all().zip(&mut seconds) {
            for (size, seconds) in case.sizes(scale).into_iter().zip(seconds) {
                seconds.push(median_seconds(&id, size)?);
            }
        }
    }
    let rows = Case::all().zip(seconds).flat_map(|((_, case), seconds)| {
        let [few, many] = case.sizes(scale);
        let [small, large] = seconds.map(|rounds| Figure::median("Ours", rounds, Unit::Seconds));
        let growth = format!(
            "With {many}, {:.1} times as long",
            large.value / small.value
        );
        let grown = Row::new(growth, large).linear_from(&small);
        let title = format!("{}: {few}", case.title);
        [Row::new(title, small), grown]
    });
    Ok(rows.collect())
}

fn median_seconds(id: &str, size: usize) -> Result<f64> {
    let file = std::fs::read(format!("{RESULTS}/{id}/{size}/new/estimates.json"))?;
    let estimates: Value = serde_json::from_slice(&file)?;
    let nanoseconds = estimates["median"]["point_estimate"].as_f64();
    Ok(nanoseconds.ok_or("criterion gave no median")? / 1e9)
}

/// One round of every case at both sizes.
pub(crate) fn sample(scale: NonZeroUsize) -> Result<()> {
    let mut criterion = Criterion::default()
        .without_plots()
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(200))
        .sample_size(15)
        .nresamples(2_000);
    for (id, case) in Case::all() {
        let mut group = criterion.benchmark_group(id);
        group.sampling_mode(SamplingMode::Flat);
        for size in case.sizes(scale) {
            let work = (case.prepare)(size)?;
            work().map_err(|error| format!("{}: {size}: {error}", case.title))?;
            group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
                bencher.iter(|| black_box(&work)());
            });
        }
        group.finish();
    }
    Ok(())
}

fn expect_count(things: &str, found: usize, wanted: usize) -> Result<()> {
    if found != wanted {
        return Err(format!("there are {found} {things}, not {wanted}").into());
    }
    Ok(())
}
