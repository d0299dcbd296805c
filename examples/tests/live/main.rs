//! Checks on Google Cloud what docs/assumptions.md takes on trust. Start it with `scripts/live`.
//!
//! The tests that are not ignored run the same checks on the emulator. They prove this code, and
//! none of the assumptions.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod checks;
mod clean_up;
mod failure;
mod lab;
mod pages;
#[cfg(test)]
mod rehearsal;
mod rest;
mod run;
mod settings;
#[path = "../../support/signals.rs"]
mod signals;

use std::io::{IsTerminal, Write};
use std::time::Duration;

use gcp_types::{CancelHandle, Cloud};

use lab::Lab;
use settings::Settings;

#[tokio::test]
#[ignore = "spends money in a Google Cloud project: see scripts/live"]
async fn on_google_cloud() {
    let settings = Settings::agreed(|name| std::env::var(name).ok(), say, ask);
    let settings = settings.unwrap_or_else(|refusal| panic!("{refusal}"));

    let cloud = Cloud::builder().quota_project(settings.project.as_str());
    let cloud = cloud.build().await.expect("default credentials");
    let lab = Lab::new(&cloud, &settings, Duration::from_secs(5), say);
    cancel_on_signal(lab.rest.cancel.clone());

    let report = run::run(&lab, &settings.checks).await;
    say(&report.to_string());
    assert!(report.is_success(), "see the report above");
}

fn cancel_on_signal(cancel: CancelHandle) {
    let signal = signals::watch().expect("a signal handler");
    tokio::spawn(async move {
        signal.await;
        cancel.cancel();
        say("Interrupted. Wait for the clean-up.");
    });
}

/// Gets past the harness's capture, and survives a pipe that Ctrl-C has closed.
fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

fn ask() -> Option<String> {
    let input = Some(std::io::stdin()).filter(IsTerminal::is_terminal)?;
    say("Type the project's id to go on:");
    input.lines().next()?.ok()
}
