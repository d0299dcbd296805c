//! The serial port, then guest attributes, then the communicator.

use std::time::Duration;

use gce_image::{Access, Build, ErrorKind, Event, Shell, StartupScript, Timeouts};
use gcp_emulator::{Emulator, Fault, Policy};

use super::{BREAK_HTTP_TOOLS, console, image_after, script_output};
use crate::support::{
    assert_nothing_remains, body_of, cloud, config, recorder, run, sandbox, trial,
};

const FAILING: &str = "echo no disk; exit 3";
const FAILURE: &str = "the startup script exited with code 3\nits last output:\n  | no disk";

fn block_both(emulator: &Emulator) {
    emulator.enforce_policy(Policy::NoSerialPort);
    emulator.enforce_policy(Policy::NoGuestAttributes);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn without_the_serial_port_guest_attributes_carry_the_code_and_output() {
    let emulator = sandbox().await;
    emulator.enforce_policy(Policy::NoSerialPort);
    let build = |script| {
        let config = config!().access(Access::none());
        let config = config.startup_script(StartupScript::text(script));
        run(&emulator, config.build().unwrap())
    };
    let (failed, passed) = tokio::join!(build(FAILING), build("echo fine"));
    assert_eq!(failed.error_text(), FAILURE);
    assert!(passed.outcome().image().is_some());
    assert_eq!(script_output(&passed), ["fine"]);
    assert_eq!(passed.warnings(), [""; 0]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn without_either_the_communicator_follows_the_script_across_a_reboot() {
    let emulator = sandbox().await;
    block_both(&emulator);
    let build = |script| {
        let config = trial!().startup_script(StartupScript::text(script));
        let config = config.provision(Shell::inline(["cat /etc/proof"]));
        run(&emulator, config.build().unwrap())
    };
    let rebooting = "[ -e /etc/half ] || { touch /etc/half; sleep 1; reboot; }
                     echo second boot | tee /etc/proof";
    let (failed, passed) = tokio::join!(build(FAILING), build(rebooting));
    assert_eq!(failed.error_text(), FAILURE);
    assert_eq!(passed.output(), ["second boot"]);
    assert_eq!(script_output(&passed), ["second boot"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_guest_that_cannot_write_attributes_is_asked_over_the_communicator() {
    let emulator = sandbox().await;
    let source = image_after(&emulator, BREAK_HTTP_TOOLS).await;
    emulator.enforce_policy(Policy::NoSerialPort);
    let config = config!(source)
        .timeouts(Timeouts::builder().connect("2s").build())
        .startup_script(StartupScript::text(FAILING));
    let run = run(&emulator, config.build().unwrap()).await;
    assert_eq!(run.error_text(), FAILURE);
}

#[tokio::test]
async fn with_no_way_to_hear_the_build_fails_at_once_and_names_the_policies() {
    let emulator = recorder().await;
    block_both(&emulator);
    let config = config!()
        .access(Access::none())
        .startup_script(StartupScript::text("true"));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Permission);
    insta::assert_snapshot!(run.error_text(), @r"
    the build has no communicator, and no other way to learn how the startup script ends:
      reading the serial port of VM gce-image-ID: Constraint constraints/compute.disableInstanceDataAccessApis violated for project demo-project. (412 conditionNotMet)
      reading the guest attributes of VM gce-image-ID: Constraint constraints/compute.disableGuestAttributesAccess violated for project demo-project. (412 conditionNotMet)
    help: allow the serial port or guest attributes, or give the build a communicator
    ");
    assert_nothing_remains(&emulator, &run);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn output_that_the_serial_port_has_lost_is_a_warning_and_the_end_still_counts() {
    let emulator = sandbox().await;
    let held = Fault::stall("compute.instances.getSerialPortOutput");
    let held = emulator.inject(held).unwrap();
    let script = format!("seq 200000 >/dev/console; {FAILING}");
    let config = trial!().startup_script(StartupScript::text(script));

    let (run, ()) = tokio::join!(run(&emulator, config.build().unwrap()), async {
        held.struck().await;
        while !console(&emulator).await.contains(" exit 3.") {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        held.lift();
    });
    assert_eq!(run.error_text(), FAILURE);
    assert_eq!(
        run.warnings(),
        ["some of the startup script's output was lost"]
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_communicator_is_not_tried_before_late_keys_are_added() {
    let emulator = sandbox().await;
    block_both(&emulator);
    let config = trial!()
        .access(Access::builder().wait_to_add_ssh_keys("2s").build())
        .startup_script(StartupScript::text("true"));
    let mut build = Build::start(&cloud(&emulator), config.build().unwrap());
    while !matches!(build.next_event().await.unwrap(), Event::Connecting { .. }) {}

    let metadata = body_of(&emulator, "compute.instances.setMetadata");
    let mut items = metadata["items"].as_array().unwrap().iter();
    assert!(items.any(|item| item["key"] == "ssh-keys"));
    build.finish().await.unwrap();
}
