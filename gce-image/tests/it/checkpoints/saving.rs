//! What is saved, and where a later build starts.

use gce_image::{BootDisk, DryRun, EncryptionKey, Event, ImageOptions, Step};
use gcp_emulator::Fault;

use super::*;
use crate::support::{IMAGE_PATH, cloud, config, json_of, recorder, run, sandbox};

#[tokio::test]
async fn a_checkpoint_is_a_lasting_image_in_no_family() {
    let emulator = recorder().await;
    let options = ImageOptions::builder().storage_location("us-central1");
    let config = config!().image_name("web-1").image_family("web");
    let config = cached!(config.image_options(options.build()), "last");
    let run = run(&emulator, config.build().unwrap()).await;

    let path = checkpoint_path(&run, 1);
    assert_eq!(run.warnings(), [""; 0]);
    assert_eq!(sorted_remains(&emulator), [&path, IMAGE_PATH]);
    let image = json_of(&emulator, &path);
    assert_eq!(image["family"], Value::Null);
    assert_eq!(image["labels"]["gce-image-expires"], Value::Null);
    assert_eq!(image["storageLocations"][0], "us-central1");

    let is_reached = |event: &&Event| matches!(event, Event::CheckpointReached { .. });
    let passage = run.events.iter().skip_while(|event| !is_reached(event));
    let lines = passage.map(|event| event.to_string().replace(&run.id, "ID"));
    insta::assert_snapshot!(Vec::from_iter(lines.take(5)).join("\n"), @r"
    Checkpoint after step 1
    Stopping VM gce-image-ID
    Creating image gce-image-ID-after-1
    Saved the checkpoint as image gce-image-ID-after-1
    Restarting VM gce-image-ID
    ");
}

#[tokio::test]
async fn without_the_cache_the_vm_restarts_and_nothing_is_saved() {
    let emulator = recorder().await;
    let config = config!().image_name("web-1").provision(echo("first"));
    let config = config.checkpoint().provision(echo("last"));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(steps_run(&run), [1, 2]);
    assert_eq!(calls(&emulator, START).len(), 1);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn a_build_starts_from_the_deepest_checkpoint_that_still_matches() {
    let emulator = recorder().await;
    let build = async |[a, b, c]: [&str; 3]| {
        let config = config!().cache(cache()).checkpoint().provision(echo(a));
        let config = config.checkpoint().provision(echo(b));
        let config = config.checkpoint().provision(echo(c));
        let run = run(&emulator, config.build().unwrap()).await;
        run.outcome();
        run
    };
    let first = build(["a", "b", "c"]).await;
    assert_eq!(saved(&first), [0, 1, 2]);

    for (words, start, steps, saves) in [
        (["a", "b", "C"], 2, &[3][..], &[][..]),
        (["a", "B", "c"], 1, &[2, 3], &[2]),
        (["A", "b", "c"], 0, &[1, 2, 3], &[1, 2]),
    ] {
        let run = build(words).await;
        assert_eq!((&*steps_run(&run), &*saved(&run)), (steps, saves));
        let disk = &latest_vm(&emulator)["disks"][0]["initializeParams"];
        assert_eq!(disk["sourceImage"], checkpoint_path(&first, start));
    }
}

#[tokio::test]
async fn a_checkpoint_after_the_last_step_serves_a_build_with_more_steps() {
    let emulator = recorder().await;
    let base = || config!().cache(cache()).provision(echo("a")).checkpoint();
    let warming = run(&emulator, base().skip_create_image(true).build().unwrap()).await;
    warming.outcome();
    assert_eq!(remains(&emulator), [checkpoint_path(&warming, 1)]);

    let longer = run(&emulator, base().provision(echo("b")).build().unwrap()).await;
    longer.outcome();
    assert_eq!(steps_run(&longer), [2]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_failed_build_leaves_its_checkpoint_for_the_next() {
    let emulator = sandbox().await;
    let failed = run(&emulator, cached!(config!(), "; exit 3").build().unwrap()).await;
    assert_eq!(failed.error().leftovers(), []);
    assert_eq!(remains(&emulator), [checkpoint_path(&failed, 1)]);

    let mended = run(&emulator, cached!(config!(), "last").build().unwrap()).await;
    assert_eq!(mended.output(), ["last"]);
    assert!(remains(&emulator).contains(&checkpoint_path(&failed, 1)));
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_disk_on_which_a_step_has_failed_is_not_saved() {
    let emulator = sandbox().await;
    let failing = Step::new(echo("; exit 3")).continue_on_error(true);
    let config = cached!(config!(), "second").provision(failing).checkpoint();
    let run = run(&emulator, config.provision(echo("last")).build().unwrap()).await;

    run.outcome();
    assert_eq!(saved(&run), [1]);
    assert_eq!(calls(&emulator, START).len(), 2);
}

#[tokio::test]
async fn the_new_image_always_fits_into_the_disks_imaging_rate() {
    let emulator = recorder().await;
    let mut config = config!().cache(cache());
    for word in ["a", "b", "c", "d", "e", "f"] {
        config = config.provision(echo(word)).checkpoint();
    }
    let run = run(&emulator, config.provision(echo("g")).build().unwrap()).await;

    assert!(run.outcome().image().is_some());
    assert_eq!(saved(&run), [1, 2, 3, 4, 5]);
    assert_eq!(calls(&emulator, INSERT_IMAGE).len(), 6);
    insta::assert_snapshot!(run.warnings().join("\n"), @"the checkpoint after step 6 is not saved: a disk can be imaged six times in an hour, and the sixth is for the new image");
}

#[tokio::test]
async fn a_checkpoint_that_cannot_be_saved_is_a_warning() {
    for fault in [
        Fault::fail_operation(INSERT_IMAGE, "QUOTA_EXCEEDED"),
        Fault::fail_operation(INSERT_IMAGE, "RESOURCE_OPERATION_RATE_EXCEEDED"),
        Fault::refuse(INSERT_IMAGE, 403, "forbidden"),
    ] {
        let emulator = recorder().await;
        emulator.inject(fault.message("No.")).unwrap();
        let config = cached!(config!().image_name("web-1"), "last");
        let run = run(&emulator, config.build().unwrap()).await;

        let [warning] = &run.warnings()[..] else {
            panic!("{:?}", run.warnings());
        };
        assert!(warning.starts_with("the checkpoint after step 1 is not saved: creating image"));
        assert_eq!(run.outcome().leftovers(), []);
        assert_eq!(remains(&emulator), [IMAGE_PATH]);
    }
}

#[tokio::test]
async fn a_checkpoint_has_the_boot_disks_raw_key() {
    let emulator = recorder().await;
    let build = async |last: &str| {
        let key = EncryptionKey::raw("SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0=");
        let disk = BootDisk::builder().name("boot").encryption_key(key).build();
        let config = cached!(config!().boot_disk(disk), last);
        run(&emulator, config.build().unwrap()).await
    };
    let (first, second) = (build("one").await, build("two").await);

    let image = json_of(&emulator, &checkpoint_path(&first, 1));
    assert!(image["imageEncryptionKey"]["sha256"].is_string());
    assert!(first.result.is_ok() && second.result.is_ok());
    assert_eq!(steps_run(&second), [2]);
}

#[tokio::test]
async fn a_dry_run_lists_what_the_checkpoints_ahead_would_send() {
    let emulator = recorder().await;
    let methods = async |last: &str| {
        let config = cached!(config!(), last).build().unwrap();
        let dry_run = DryRun::of(&cloud(&emulator), &config).await.unwrap();
        let methods = dry_run.requests().iter().map(|request| request.method());
        Vec::from_iter(methods).join(" ").replace("compute.", "")
    };
    let end = "instances.stop images.insert instances.delete";
    assert_eq!(
        methods("one").await,
        format!("instances.insert instances.stop images.insert instances.start {end}")
    );
    let config = cached!(config!(), "one").build().unwrap();
    run(&emulator, config).await.outcome();
    assert_eq!(methods("two").await, format!("instances.insert {end}"));
}
