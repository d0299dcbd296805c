//! Each kind of guest and each way in, across the restart and from a checkpoint.

use gce_image::{
    Access, Command, ErrorKind, HostKeyCheck, Machine, Network, PowerOff, Provisioner, Result,
    Route, Source, StepContext, WindowsShell, async_trait,
};

use super::*;
use crate::access::items;
use crate::support::{assert_nothing_remains, config, recorder, run};

macro_rules! windows {
    () => {
        config!(Source::family("windows-2022").in_project("windows-cloud")).cache(cache())
    };
}

/// Runs a line that the config's checks cannot see, and that may take the connection with it.
#[derive(Debug)]
struct Hidden(&'static str);

#[async_trait]
impl Provisioner for Hidden {
    fn name(&self) -> String {
        "hidden".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.execute(&Command::raw(self.0), &[]).await.ok();
        Ok(())
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_build_follows_the_vm_to_its_new_address_and_holds_it_to_its_host_key() {
    let emulator = recorder().await;
    let access = Access::builder().host_keys(HostKeyCheck::RequirePublished);
    let config = cached!(config!().access(access.build()), "last");
    let run = run(&emulator, config.build().unwrap()).await;

    run.outcome();
    let (mut hosts, mut keys) = (Vec::new(), Vec::new());
    for event in &run.events {
        match event {
            Event::Connecting { host, .. } => hosts.push(host),
            Event::Connected { host_key, .. } => keys.extend(host_key),
            _ => {}
        }
    }
    assert_ne!(hosts[0], hosts[1]);
    assert_eq!(keys[0], keys[1]);
}

#[tokio::test]
async fn iap_and_os_login_carry_over_the_restart_and_to_a_resumed_vm() {
    let emulator = recorder().await;
    for (last, steps) in [("one", &[1, 2][..]), ("two", &[2])] {
        let access = Access::builder().route(Route::iap()).os_login(true);
        let network = Network::builder().external_ip(false).build();
        let config = cached!(config!().access(access.build()).network(network), last);
        let run = run(&emulator, config.build().unwrap()).await;

        run.outcome();
        assert_eq!((&*steps_run(&run), run.warnings()), (steps, vec![]));
    }
}

#[tokio::test]
async fn windows_is_set_up_once_and_can_still_end_with_sysprep() {
    const SPECIALIZE: &str = "sysprep-specialize-script-cmd";
    const SHUTDOWN: &str = "windows-shutdown-script-ps1";
    let emulator = recorder().await;
    for (last, steps, set_ups) in [("rem 1", &[1, 2, 3][..], 1), ("rem 2", &[2, 3], 0)] {
        let machine = Machine::builder().metadata([(SPECIALIZE, "rem"), (SHUTDOWN, "#")]);
        let config = windows!()
            .machine(machine.build())
            .provision(WindowsShell::inline(["rem"]))
            .checkpoint()
            .provision(WindowsShell::inline([last]))
            .provision(PowerOff::sysprep());
        let run = run(&emulator, config.build().unwrap()).await;

        run.outcome();
        assert_eq!((&*steps_run(&run), run.warnings()), (steps, vec![]));
        let activity = emulator.guest_activity(&run.vm_name()).unwrap();
        let runs = |key| {
            let commands = activity.commands().iter();
            commands.filter(|command| command.line() == key).count()
        };
        assert_eq!((runs(SPECIALIZE), runs(SHUTDOWN)), (set_ups, 1));
        let is_password = |event: &&Event| matches!(event, Event::AwaitingPassword { .. });
        assert_eq!(run.events.iter().filter(is_password).count(), 1);
    }
    assert!(!items(&latest_vm(&emulator)["metadata"]).contains_key(SPECIALIZE));
}

#[tokio::test]
async fn a_sysprep_that_only_shows_when_it_runs_fails_the_checkpoint() {
    let emulator = recorder().await;
    let never = std::time::Duration::from_secs(3600);
    emulator.delay_boot(gcp_emulator::BootDelays::builder().power_off(never).build());
    let config = windows!().provision(Hidden("GCESysprep")).checkpoint();
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
    let expected = "the checkpoint after step 1: a step has run sysprep";
    assert!(run.error_text().starts_with(expected), "{}", run.error());
    assert_nothing_remains(&emulator, &run);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_guest_that_a_step_has_powered_off_fails_the_checkpoint() {
    let emulator = crate::support::sandbox().await;
    let config = config!().cache(cache()).provision(Hidden("sudo poweroff"));
    let run = run(&emulator, config.checkpoint().build().unwrap()).await;

    let expected = "the checkpoint after step 1: the guest has powered off";
    assert!(run.error_text().starts_with(expected), "{}", run.error());
    assert_nothing_remains(&emulator, &run);
}
