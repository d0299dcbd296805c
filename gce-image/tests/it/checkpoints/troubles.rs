//! A VM or a checkpoint that is taken away, and calls that a checkpoint cannot do without.

use gce_image::{
    Build, ErrorKind, ImageConfig, Machine, Provisioning, Prune, Scheduling, StartupScript,
};
use gcp_emulator::Fault;

use super::*;
use crate::support::{IMAGE_PATH, assert_nothing_remains, cloud, config, recorder, run};

const SET_METADATA: &str = "compute.instances.setMetadata";

/// Preempts the VM of a build just before its `nth` stop.
async fn preempted_at_stop(emulator: &Emulator, nth: usize) -> Run {
    let scheduling = Scheduling::builder().provisioning(Provisioning::Spot);
    let machine = Machine::builder().scheduling(scheduling.preemption_retries(1).build());
    let config = cached!(config!().machine(machine.build()), "last");
    let held = Fault::stall("compute.instances.stop").nth(nth);
    let held = emulator.inject(held).unwrap();
    let build = Build::start(
        &cloud(emulator),
        config.image_name("web-1").build().unwrap(),
    );
    held.struck().await;
    let vm = format!("gce-image-{}", build.id());
    emulator.preempt(&vm).await.unwrap();
    held.lift();
    Run::of(build).await
}

#[tokio::test]
async fn a_preempted_build_goes_on_from_its_own_checkpoint() {
    let emulator = recorder().await;
    let run = preempted_at_stop(&emulator, 2).await;

    run.outcome();
    assert_eq!((steps_run(&run), saved(&run)), (vec![1, 2, 2], vec![1]));
    let checkpoint = checkpoint_path(&run, 1);
    assert_eq!(sorted_remains(&emulator), [&checkpoint, IMAGE_PATH]);
}

#[tokio::test]
async fn a_disk_that_lost_its_power_at_a_checkpoint_is_not_saved() {
    let emulator = recorder().await;
    let run = preempted_at_stop(&emulator, 1).await;

    run.outcome();
    assert_eq!((steps_run(&run), saved(&run)), (vec![1, 1, 2], vec![1]));
}

#[tokio::test]
async fn a_stockout_at_the_restart_moves_the_build_with_its_checkpoint() {
    let emulator = recorder().await;
    emulator.inject(Fault::stockout(START)).unwrap();
    let config = cached!(config!().fallback_zones(["us-central1-b"]), "last");
    let run = run(&emulator, config.build().unwrap()).await;

    run.outcome();
    assert_eq!(steps_run(&run), [1, 2]);
    let second = calls(&emulator, INSERT_VM).pop().unwrap();
    assert!(second.path().contains("us-central1-b"));
    assert_eq!(remains(&emulator).len(), 2);
}

#[tokio::test]
async fn a_build_whose_checkpoint_is_pruned_under_it_starts_from_the_source() {
    let emulator = recorder().await;
    let config = |last| cached!(config!(), last).build().unwrap();
    run(&emulator, config("one")).await.outcome();
    let held = emulator.inject(Fault::stall(INSERT_VM)).unwrap();
    let build = Build::start(&cloud(&emulator), config("two"));
    held.struck().await;
    let prune = Prune::builder().project("demo-project").older_than("0s");
    let prune = prune.build().unwrap();
    assert!(prune.delete(&cloud(&emulator)).await.unwrap().is_complete());
    held.lift();
    let run = Run::of(build).await;

    assert_eq!(run.outcome().reuse(), None);
    assert_eq!((steps_run(&run), saved(&run)), (vec![1, 2], vec![1]));
    assert_eq!(
        run.warnings(),
        ["the checkpoint after step 1 is gone, so all the steps will run"]
    );
}

async fn without_set_metadata(config: ImageConfig) -> Run {
    let emulator = recorder().await;
    let refusal = Fault::refuse(SET_METADATA, 403, "forbidden");
    emulator.inject(refusal.always()).unwrap();
    let run = run(&emulator, config).await;
    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert!(calls(&emulator, "compute.instances.stop").is_empty());
    assert_nothing_remains(&emulator, &run);
    run
}

#[tokio::test]
async fn a_shutdown_script_that_cannot_be_held_back_fails_the_build() {
    let machine = Machine::builder().metadata([("shutdown-script", "true")]);
    let config = cached!(config!().machine(machine.build()), "last");
    let run = without_set_metadata(config.build().unwrap()).await;

    let text = run.error_text();
    assert!(text.starts_with("the checkpoint after step 1: "), "{text}");
    assert!(text.contains("grant compute.instances.setMetadata"));
}

#[tokio::test]
async fn a_startup_script_that_cannot_be_retired_fails_the_build_before_its_steps() {
    let config = config!().startup_script(StartupScript::text("true"));
    let run = without_set_metadata(cached!(config, "last").build().unwrap()).await;

    assert!(steps_run(&run).is_empty());
    assert!(run.error_text().contains("again after a checkpoint"));
}
