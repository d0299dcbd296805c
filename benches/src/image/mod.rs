//! Image builds on the emulator, beside Packer 1.6.6.
//!
//! The emulator runs in the harness's process, so that none of its cost is a contender's.

pub(crate) mod cache;
pub(crate) mod client;
pub(crate) mod crowd;
pub(crate) mod minimal;
mod packer;
mod site;
pub(crate) mod steps;

use std::time::Duration;

use crate::harness::{Figure, Unit};

const OPERATION_TIME: Duration = Duration::from_secs(3);
const STEP_TIME: Duration = Duration::from_secs(3);
const STEPS: u32 = 10;
/// The file to which each step adds a line.
const JOURNAL: &str = "/opt/journal";

/// What a build's steps write, in order. Revisions differ only in the last step.
fn journal(revision: u32) -> impl Iterator<Item = String> {
    (1..=STEPS).map(move |step| match step {
        STEPS => format!("step-{step}-revision-{revision}"),
        _ => format!("step-{step}-done"),
    })
}

/// The steps that every contender runs.
fn scripts(revision: u32) -> impl Iterator<Item = String> {
    let seconds = STEP_TIME.as_secs();
    journal(revision)
        .map(move |line| format!("sleep {seconds}; echo {line} | sudo tee -a {JOURNAL}"))
}

/// The time of operations and steps that can only follow one another.
fn servers_work(operations: u32, steps: u32) -> Figure {
    let time = OPERATION_TIME * operations + STEP_TIME * steps;
    Figure::new("The server's work", time.as_secs_f64(), Unit::Seconds)
}
