//! Users' mistakes: each gets a clear error and leaves nothing behind.

use std::time::Duration;

use gce_image::{BootDisk, ErrorKind, ImageConfig, Machine, Shell, Source, Timeouts};
use gcp_emulator::BootDelays;
use insta::assert_snapshot;
use serde_json::json;

use crate::support::{IMAGE_PATH, assert_nothing_remains, config, recorder, remains, run, sandbox};

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_failing_script_is_named_with_its_exit_code_and_last_output() {
    let emulator = sandbox().await;
    let config = config!()
        .provision(Shell::inline(["echo from an earlier step"]))
        .provision(Shell::inline([
            "echo installing >&2",
            "echo no such package >&2",
            "(exit 3)",
            "echo unreached",
        ]))
        .provision(Shell::inline(["echo unreached"]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_snapshot!(run.error_text(), @r"
    step 2 of 3 (shell: echo installing >&2): the script ended with exit code 3
    its last output:
      | installing
      | no such package
    ");
    assert_eq!(run.error().kind(), ErrorKind::CommandFailed);
    assert_nothing_remains(&emulator, &run);
}

fn in_zone(zone: &str) -> Result<ImageConfig, gce_image::Diagnostics> {
    ImageConfig::builder()
        .project("demo-project")
        .zone(zone)
        .source(Source::family("debian-12"))
        .build()
}

#[test]
fn a_malformed_zone_is_refused_offline() {
    assert_snapshot!(in_zone("us-central1").unwrap_err(), @r#"zone: "us-central1" is not a valid zone: it is a region; name a zone such as us-central1-b"#);
}

#[tokio::test]
async fn an_unknown_zone_is_refused_before_anything_is_made() {
    let emulator = recorder().await;
    let run = run(&emulator, in_zone("us-central1-z").unwrap()).await;

    assert_snapshot!(run.error_text(), @r#"
    looking up zone us-central1-z: The resource 'projects/demo-project/zones/us-central1-z' was not found (404 notFound)
    help: check the spelling of the zone and the project
    "#);
    assert!(
        emulator
            .requests()
            .iter()
            .all(|request| request.verb() == "GET")
    );
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_missing_source_image_says_where_it_was_looked_for() {
    let emulator = recorder().await;
    let run = run(
        &emulator,
        config!(Source::family("debain-12")).build().unwrap(),
    )
    .await;

    assert_snapshot!(run.error_text(), @r"
    there is no source image family debain-12 in project demo-project or among the public images
    help: check the name, or say where it is with Source::in_project
    ");
    assert_eq!(run.error().kind(), ErrorKind::NotFound);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_taken_name_and_a_small_disk_are_reported_together() {
    let emulator = recorder().await;
    emulator
        .add_image("demo-project", json!({"name": "web-1", "diskSizeGb": "50"}))
        .unwrap();
    let config = config!(Source::image("web-1"))
        .boot_disk(BootDisk::builder().size_gb(10).build())
        .image_name("web-1");
    let run = run(&emulator, config.build().unwrap()).await;

    assert_snapshot!(run.error_text(), @r"
    2 problems:
      the boot disk has 10 GB, but projects/demo-project/global/images/web-1 needs 50 GB
        help: raise boot_disk.size_gb, or leave it unset
      image web-1 already exists in project demo-project
        help: choose another image_name, or set force to replace that image
    ");
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn an_unknown_machine_type_is_refused_before_anything_is_made() {
    let emulator = recorder().await;
    let machine = Machine::builder().machine_type("e2-enormous").build();
    let run = run(&emulator, config!().machine(machine).build().unwrap()).await;

    assert_snapshot!(run.error_text(), @r"
    there is no machine type e2-enormous in us-central1-a
    help: check its spelling, or choose a zone that offers it
    ");
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_guest_that_never_answers_times_out_with_advice() {
    let emulator = recorder().await;
    emulator.delay_boot(BootDelays::builder().ssh(Duration::from_secs(3600)).build());
    let timeouts = Timeouts::builder().connect("200ms").build();
    let run = run(&emulator, config!().timeouts(timeouts).build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    assert!(
        run.error_text()
            .starts_with("connecting to VM gce-image-ID: gave up waiting")
    );
    assert!(run.error().error().advice().unwrap().contains("firewall"));
    assert_nothing_remains(&emulator, &run);
}
