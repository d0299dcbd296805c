//! From the rounds of a contender to one number.

use std::fmt;

use serde::Serialize;

use super::Run;

#[derive(Clone, Copy, Serialize)]
pub(crate) enum Unit {
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "MiB")]
    Mebibytes,
    #[serde(rename = "calls")]
    Calls,
    #[serde(rename = "crates")]
    Crates,
}

impl Unit {
    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value < 1e-3 => format!("{} µs", three_digits(value * 1e6)),
            Self::Seconds if value < 1.0 => format!("{} ms", three_digits(value * 1000.0)),
            Self::Seconds => format!("{} s", three_digits(value)),
            Self::Mebibytes => format!("{} MiB", three_digits(value)),
            Self::Calls => format!("{} calls", three_digits(value)),
            Self::Crates => format!("{value} crates"),
        }
    }
}

pub(super) fn three_digits(value: f64) -> f64 {
    let scale = match value {
        100.0.. => 1.0,
        10.0.. => 10.0,
        _ => 100.0,
    };
    (value * scale).round() / scale
}

/// A cost, of which less is better.
#[derive(Clone, Serialize)]
pub(crate) struct Figure {
    /// Whose it is, or what it stands for.
    pub(super) name: String,
    pub(crate) value: f64,
    pub(super) unit: Unit,
    /// What each round gave, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rounds: Vec<f64>,
}

impl Figure {
    /// A figure that is known, or measured once.
    pub(crate) fn new(name: impl Into<String>, value: f64, unit: Unit) -> Self {
        Self {
            name: name.into(),
            value,
            unit,
            rounds: Vec::new(),
        }
    }

    pub(crate) fn median(name: &str, rounds: impl IntoIterator<Item = f64>, unit: Unit) -> Self {
        Self::picked(name, rounds, unit, |sorted| sorted.get(sorted.len() / 2))
    }

    pub(crate) fn highest(name: &str, rounds: impl IntoIterator<Item = f64>, unit: Unit) -> Self {
        Self::picked(name, rounds, unit, <[f64]>::last)
    }

    /// With no rounds the value is NaN, which meets no target.
    fn picked(
        name: &str,
        rounds: impl IntoIterator<Item = f64>,
        unit: Unit,
        pick: fn(&[f64]) -> Option<&f64>,
    ) -> Self {
        let rounds = Vec::from_iter(rounds);
        let mut sorted = rounds.clone();
        sorted.sort_by(f64::total_cmp);
        Self {
            rounds,
            ..Self::new(name, pick(&sorted).copied().unwrap_or(f64::NAN), unit)
        }
    }

    /// The share of each of `count` things.
    pub(crate) fn per(mut self, count: usize) -> Self {
        for value in self.rounds.iter_mut().chain([&mut self.value]) {
            *value /= count as f64;
        }
        self
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.unit.show(self.value))
    }
}

/// One contender's runs at one piece of work.
pub(crate) struct Runs {
    name: &'static str,
    runs: Vec<Run>,
}

impl Runs {
    pub(crate) fn of(name: &'static str) -> Self {
        let runs = Vec::new();
        Self { name, runs }
    }

    /// Keeps a run, and prints it as progress.
    pub(crate) fn push(&mut self, run: Run) {
        eprintln!(
            "{:<16}{:>9.3} s{:>9.3} s of processor time{:>8.1} MiB",
            self.name, run.seconds, run.processor_seconds, run.peak_mib
        );
        self.runs.push(run);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The median wall time.
    pub(crate) fn time(&self) -> Figure {
        let rounds = self.runs.iter().map(|run| run.seconds);
        Figure::median(self.name, rounds, Unit::Seconds)
    }

    /// The median processor time.
    pub(crate) fn processor_time(&self) -> Figure {
        let rounds = self.runs.iter().map(|run| run.processor_seconds);
        Figure::median(self.name, rounds, Unit::Seconds)
    }

    /// The highest peak of memory.
    pub(crate) fn memory(&self) -> Figure {
        let rounds = self.runs.iter().map(|run| run.peak_mib);
        Figure::highest(self.name, rounds, Unit::Mebibytes)
    }
}
