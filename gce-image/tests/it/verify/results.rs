//! What the result says of a build.

use std::time::{Duration, Instant};

use gce_image::{Outcome, Phase, PhaseTime, Shell, Step, Verify};

use super::{Check, web};
use crate::support::{config, recorder, run};

const PAUSE: Duration = Duration::from_millis(40);

fn phases(outcome: &Outcome) -> Vec<String> {
    let phases = outcome.phases().iter();
    phases.map(|time| time.phase().to_string()).collect()
}

#[tokio::test]
async fn each_phase_has_its_time() {
    let emulator = recorder().await;
    let slow = || Step::new(Check::Passes).pause_before(PAUSE);
    let verify = Verify::builder().check(slow()).check(slow()).build();
    let config = web!().provision(slow()).verify(verify).build().unwrap();
    let started = Instant::now();
    let run = run(&emulator, config).await;
    let outcome = run.outcome();

    assert_eq!(
        phases(outcome).join(" "),
        "preflight launch connect provision capture verify publish clean-up"
    );
    let time_of = |phase| {
        let mut all = outcome.phases().iter();
        all.find(|time| time.phase() == phase).unwrap().elapsed()
    };
    assert!(time_of(Phase::Provision) >= PAUSE && time_of(Phase::Verify) >= PAUSE * 2);
    let total: Duration = outcome.phases().iter().map(PhaseTime::elapsed).sum();
    assert!(total <= started.elapsed());

    let stored = serde_json::to_value(outcome).unwrap();
    assert_eq!(stored["phases"][7]["phase"], "clean-up");
    assert_eq!(&serde_json::from_value::<Outcome>(stored).unwrap(), outcome);
}

#[tokio::test]
async fn the_source_and_each_steps_digest_are_named_with_the_cache_off() {
    let emulator = recorder().await;
    let build = async |command: &str| {
        let config = config!()
            .provision(Shell::inline(["true"]))
            .provision(Shell::inline([command]))
            .provision(Check::Passes);
        run(&emulator, config.build().unwrap())
            .await
            .result
            .unwrap()
    };
    let (one, other) = (build("echo 1").await, build("echo 2").await);

    assert_eq!(one.source_image().family().unwrap(), "debian-12");
    let (one, other) = (one.steps(), other.steps());
    assert!(one[0].digest().is_some() && one[0] == other[0]);
    assert_ne!(one[1].digest(), other[1].digest());
    assert_eq!((one[2].name(), one[2].digest()), ("port 80", None));
}
