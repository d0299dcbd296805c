//! Checkpoints: the restart, the saved disk, and the builds that start from it.

mod guests;
mod mistakes;
mod same_files;
mod saving;
mod troubles;

use gce_image::{Cache, Event, Shell};
use gcp_emulator::Emulator;
use serde_json::Value;

use crate::access::calls;
use crate::support::{Run, remains};

const INSERT_IMAGE: &str = "compute.images.insert";
const INSERT_VM: &str = "compute.instances.insert";
const START: &str = "compute.instances.start";

/// Adds the steps `first` and `last`, with a checkpoint between them, and turns the cache on.
macro_rules! cached {
    ($config:expr, $last:expr) => {
        $config
            .cache(gce_image::Cache::default())
            .provision(crate::checkpoints::echo("first"))
            .checkpoint()
            .provision(crate::checkpoints::echo($last))
    };
}
use cached;

fn echo(word: &str) -> Shell {
    Shell::inline([format!("echo {word}")])
}

fn cache() -> Cache {
    Cache::default()
}

/// The numbers of the steps that were begun.
fn steps_run(run: &Run) -> Vec<usize> {
    let steps = run.events.iter().filter_map(|event| match event {
        Event::StepStarted { step, .. } => Some(*step),
        _ => None,
    });
    steps.collect()
}

/// How many steps came before each checkpoint that was saved.
fn saved(run: &Run) -> Vec<usize> {
    let positions = run.events.iter().filter_map(|event| match event {
        Event::CheckpointSaved { steps_done, .. } => Some(*steps_done),
        _ => None,
    });
    positions.collect()
}

fn checkpoint_path(run: &Run, steps_done: usize) -> String {
    let name = format!("{}-after-{steps_done}", run.vm_name());
    format!("projects/demo-project/global/images/{name}")
}

fn sorted_remains(emulator: &Emulator) -> Vec<String> {
    let mut paths = remains(emulator);
    paths.sort();
    paths
}

/// The body of the latest `instances.insert`.
fn latest_vm(emulator: &Emulator) -> Value {
    calls(emulator, INSERT_VM).last().unwrap().body().clone()
}
