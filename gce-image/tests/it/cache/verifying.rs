//! What counts as having passed the same test.

use gce_image::{Build, ErrorKind, ImageConfig, Inputs, Machine, Shell, Step, Verify};
use gcp_emulator::Fault;
use serde_json::json;

use super::misses::Own;
use super::{cached, checkpoint_names, how, label, run_counting};
use crate::support::{Run, cloud, recorder, remains, run};

fn checked(name: &str, check: Step) -> ImageConfig {
    let verify = Verify::builder().check(check).build();
    cached!().image_name(name).verify(verify).build().unwrap()
}

#[tokio::test]
async fn a_check_that_failed_under_continue_on_error_has_not_passed() {
    let emulator = recorder().await;
    let lenient = Own::Failing.with_inputs().continue_on_error(true);
    run(&emulator, checked("web-1", lenient)).await.outcome();
    assert!(label(&emulator, "web-1", "gce-image-verified").is_null());

    let strict = run(&emulator, checked("web-2", Own::Failing.with_inputs())).await;
    assert!(strict.error_text().contains("no luck"));
}

#[tokio::test]
async fn a_check_that_is_edited_during_the_test_has_not_passed() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("check.sh");
    std::fs::write(&file, "true").unwrap();
    let inputs = Inputs::new("own").file("script", file.clone());
    let check = Step::new(Own::Writing(file)).inputs(inputs);
    let run = run(&emulator, checked("web-1", check)).await;

    run.outcome();
    assert!(run.warnings()[0].contains("an input has changed"));
    assert!(label(&emulator, "web-1", "gce-image-verified").is_null());
}

#[tokio::test]
async fn a_pass_on_one_machine_says_nothing_of_another() {
    let emulator = recorder().await;
    let on = async |name: &str, machine_type: Option<&str>| {
        let machine = machine_type.map(|it| Machine::builder().machine_type(it).build());
        let verify = Verify::builder().maybe_machine(machine).build();
        let config = cached!().image_name(name).verify(verify);
        how(&run(&emulator, config.build().unwrap()).await)
    };
    assert_eq!(on("web-1", None).await, "built");
    assert_eq!(on("web-2", Some("n2-standard-2")).await, "built");
    assert_eq!(on("web-3", Some("n2-standard-2")).await, "copied web-2");
}

#[tokio::test]
async fn an_image_that_is_deleted_during_its_test_is_not_made_again() {
    let emulator = recorder().await;
    let held = Fault::stall_reply("compute.instances.insert").nth(2);
    let held = emulator.inject(held).unwrap();
    let config = checked("web-1", Own::Idle.with_inputs());
    let build = Build::start(&cloud(&emulator), config);
    held.struck().await;
    // A forced build deletes the image, and then fails to make its own.
    let fault = Fault::fail_operation("compute.images.insert", "QUOTA_EXCEEDED");
    emulator.inject(fault).unwrap();
    let forced = crate::support::config!().image_name("web-1").force(true);
    run(&emulator, forced.build().unwrap()).await.error();
    held.lift();
    let run = Run::of(build).await;

    assert_eq!(run.error().kind(), ErrorKind::Conflict);
    assert!(run.error_text().contains("while it was being verified"));
}

#[tokio::test]
async fn a_failed_check_leaves_a_checkpoint_whose_next_image_is_tested_and_then_copied() {
    let emulator = recorder().await;
    let config = |name: &str, check: Own| {
        let verify = Verify::builder().check(check.with_inputs()).build();
        let config = cached!().image_name(name).image_family("web").checkpoint();
        let config = config.provision(Shell::inline(["echo last"]));
        config.verify(verify).build().unwrap()
    };
    run(&emulator, config("web-1", Own::Failing)).await.error();
    assert_eq!(checkpoint_names(&emulator).len(), 1);
    assert_eq!(remains(&emulator).len(), 1);

    let vms = |calls: &[String]| calls.iter().filter(|it| *it == "instances.insert").count();
    let (second, calls) = run_counting(&emulator, config("web-1", Own::Idle)).await;
    assert_eq!((&*how(&second), vms(&calls)), ("resumed after 1", 2));
    let (third, calls) = run_counting(&emulator, config("web-2", Own::Idle)).await;
    assert_eq!((&*how(&third), vms(&calls)), ("copied web-1", 0));
    assert_ne!(label(&emulator, "web-2", "gce-image-verified"), json!(null));
    assert_eq!(remains(&emulator).len(), 3);
}
