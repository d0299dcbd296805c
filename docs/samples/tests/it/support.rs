//! An emulator with the projects that the samples name, and ways to look into it.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use gce_image::{Build, ImageConfig, Outcome, PrivateKey, Source};
use gcp_emulator::{Emulator, Guest, ResourceKind};
use serde_json::Value;

/// Made for these tests, as are the same key under a passphrase, and a certificate of it.
pub(crate) const KEY: &str = include_str!("keys/plain");
pub(crate) const LOCKED_KEY: &str = include_str!("keys/locked");
pub(crate) const PASSPHRASE: &str = "open sesame";
pub(crate) const CERTIFICATE: &str = include_str!("keys/cert.pub");

const PROJECTS: [&str; 7] = [
    "acme",
    "acme-builds",
    "acme-images",
    "acme-net",
    "acme-prod",
    "prod-images",
    "tenant-a",
];

pub(crate) async fn start(guest: Guest) -> Emulator {
    let emulator = Emulator::builder().guest(guest).start().await.unwrap();
    for project in PROJECTS {
        emulator.add_project(project).unwrap();
    }
    emulator
}

pub(crate) async fn recorder() -> Emulator {
    start(Guest::Recorder).await
}

pub(crate) fn key() -> PrivateKey {
    PrivateKey::from_text(KEY).unwrap()
}

/// The value of `ssh-keys` that lets [`key`] in.
pub(crate) fn admitting(user: &str) -> String {
    format!("{user}:{}", key().public_key())
}

/// The least that a build needs, for a sample that gives only a part of a config.
macro_rules! config {
    () => {
        gce_image::ImageConfig::builder()
            .project("demo-project")
            .zone("us-central1-a")
            .source($crate::support::debian())
    };
}
pub(crate) use config;

pub(crate) fn debian() -> Source {
    Source::family("debian-12")
}

pub(crate) async fn bake(emulator: &Emulator, config: ImageConfig) -> Outcome {
    let outcome = Build::start(&emulator.cloud(), config).finish().await;
    outcome.unwrap_or_else(|error| panic!("{error:#}"))
}

/// The body of each call of `method`.
pub(crate) fn bodies(emulator: &Emulator, method: &str) -> Vec<Value> {
    let requests = emulator.requests();
    let calls = requests.iter().filter(|call| call.method() == method);
    calls.map(|call| call.body().clone()).collect()
}

/// Each VM that was asked for.
pub(crate) fn vms(emulator: &Emulator) -> Vec<Value> {
    bodies(emulator, "compute.instances.insert")
}

pub(crate) fn images(emulator: &Emulator) -> Vec<String> {
    emulator.resource_names(ResourceKind::Image)
}

/// The commands, input and uploads that a VM got, as one text.
pub(crate) fn sent_to(emulator: &Emulator, vm: &str) -> String {
    let activity = emulator.guest_activity(vm).unwrap();
    let mut parts = Vec::new();
    for command in activity.commands() {
        let script = command.script().unwrap_or(command.line());
        parts.extend([script.as_bytes(), command.stdin()]);
    }
    for upload in activity.uploads() {
        parts.extend([upload.path().as_bytes(), upload.contents()]);
    }
    String::from_utf8_lossy(&parts.join(&b'\n')).into_owned()
}

/// The same for the VM that builds asked for in that place, counted from 0.
pub(crate) fn sent_to_vm(emulator: &Emulator, place: usize) -> String {
    sent_to(emulator, vms(emulator)[place]["name"].as_str().unwrap())
}

#[track_caller]
pub(crate) fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

/// Runs `endless` until `look` finds something. Only a failing test reaches the deadline.
pub(crate) async fn run_until<T>(
    endless: impl Future<Output: Debug>,
    mut look: impl FnMut() -> Option<T>,
) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    let watch = async {
        loop {
            match look() {
                Some(found) => return found,
                None => assert!(Instant::now() < deadline, "it never happened"),
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        end = endless => panic!("it ended with {end:?}"),
        found = watch => found,
    }
}
