//! The build cache: what is a hit, what is not, and why.

mod checkpoints;
mod hits;
mod misses;
mod prune;
mod races;
mod replacing;
mod rollbacks;
mod verifying;

use gce_image::{CacheMiss, Event, ImageConfig, Reuse};
use gcp_emulator::Emulator;
use serde_json::{Value, json};

use crate::support::{Run, json_of, post, run};

/// A builder with the cache on and one step.
macro_rules! cached {
    () => {
        crate::cache::cached!(gce_image::Cache::default())
    };
    ($cache:expr) => {
        crate::support::config!()
            .cache($cache)
            .provision(gce_image::Shell::inline(["echo first"]))
    };
}
use cached;

fn named(name: &str) -> ImageConfig {
    let config = cached!().image_name(name).image_family("web");
    config.build().unwrap()
}

/// The same with a checkpoint and a second step.
fn in_two_parts(name: &str, last: &str) -> ImageConfig {
    let config = cached!().image_name(name).image_family("web").checkpoint();
    let last = gce_image::Shell::inline([last]);
    config.provision(last).build().unwrap()
}

fn path(name: &str) -> String {
    format!("projects/demo-project/global/images/{name}")
}

/// Runs a build, and gives the methods that it called.
async fn run_counting(emulator: &Emulator, config: ImageConfig) -> (Run, Vec<String>) {
    let before = emulator.requests().len();
    let run = run(emulator, config).await;
    let requests = emulator.requests().split_off(before);
    let methods = requests
        .iter()
        .map(|call| call.method().replace("compute.", ""));
    (run, methods.collect())
}

/// How a successful build came by its image.
#[track_caller]
fn how(run: &Run) -> String {
    match run.outcome().reuse() {
        None => "built".to_owned(),
        Some(Reuse::Returned { image, .. }) => format!("returned {}", image.name()),
        Some(Reuse::Copied { image, .. }) => format!("copied {}", image.name()),
        Some(Reuse::Resumed { steps_done, .. }) => format!("resumed after {steps_done}"),
        Some(other) => panic!("{other:?}"),
    }
}

fn misses(run: &Run) -> Vec<(Option<usize>, &CacheMiss)> {
    let misses = run.events.iter().filter_map(|event| match event {
        Event::CacheMiss {
            checkpoint, miss, ..
        } => Some((*checkpoint, miss)),
        _ => None,
    });
    misses.collect()
}

/// Why the image was missed.
#[track_caller]
fn why(run: &Run) -> String {
    let mut misses = misses(run).into_iter();
    misses
        .find(|(checkpoint, _)| checkpoint.is_none())
        .unwrap()
        .1
        .to_string()
}

async fn deprecate(emulator: &Emulator, name: &str) {
    let call = format!("global/images/{name}/deprecate");
    post(emulator, &call, json!({"state": "DEPRECATED"})).await;
}

fn label(emulator: &Emulator, name: &str, key: &str) -> Value {
    json_of(emulator, &path(name))["labels"][key].clone()
}

async fn set_label(emulator: &Emulator, name: &str, key: &str, value: &str) {
    let mut image = json_of(emulator, &path(name));
    image["labels"][key] = value.into();
    let body = json!({"labels": image["labels"], "labelFingerprint": image["labelFingerprint"]});
    post(emulator, &format!("global/images/{name}/setLabels"), body).await;
}

/// Makes the work in an entry `days` old, and gives the label that says so.
async fn age(emulator: &Emulator, name: &str, days: i64) -> String {
    let began = jiff::Timestamp::now().as_second() - days * 24 * 60 * 60;
    let origin = format!("{began}-0123456789abcdef");
    set_label(emulator, name, "gce-image-origin", &origin).await;
    origin
}

fn checkpoint_names(emulator: &Emulator) -> Vec<String> {
    let resources = emulator.resources();
    let images = resources.iter().map(|resource| resource.as_json());
    let images = images.filter(|image| image["labels"]["gce-image-cache"] == "v1-checkpoint");
    images
        .map(|image| image["name"].as_str().unwrap().to_owned())
        .collect()
}
