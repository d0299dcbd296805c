//! A script runs again only if it had not finished, and the image shows nothing of the wrapper.

use std::sync::Arc;

use gce_image::{
    Access, Command, CommunicatorExt, ErrorKind, Provisioner, Result, Shell, Source, StartupScript,
    StepContext, async_trait,
};
use gcp_emulator::{Emulator, Fault, Policy};

use super::{BREAK_HTTP_TOOLS, call_vm, console, script_output};
use crate::support::{assert_nothing_remains, config, run, sandbox, trial};

const COUNT: &str = "echo ran >>/etc/runs";

/// Reboots, and returns when no startup script runs in the new boot.
#[derive(Debug)]
struct RebootAndSettle;

#[async_trait]
impl Provisioner for RebootAndSettle {
    fn name(&self) -> String {
        "reboot".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        let lost = context.communicator().run(&Command::new("reboot")).await;
        assert_eq!(lost.unwrap_err().kind(), ErrorKind::Disconnected);
        context.reconnect().await?;
        let settle = "while grep -qs '/scrip[t]' /proc/[0-9]*/cmdline; do sleep 0.05; done";
        context.communicator().run(&Command::raw(settle)).await?;
        Ok(())
    }
}

/// The lines of `/etc/runs` in the family's image, then every file that has the build's id.
async fn traces(emulator: &Emulator, id: &str) -> Vec<String> {
    let folders = "/boot /etc /home /opt /root /srv /var";
    let look =
        format!("cat /etc/runs; find {folders} -name '*{id}*'; ! grep -rls startup-{id} {folders}");
    let config = config!(Source::family("web"))
        .skip_create_image(true)
        .provision(Shell::inline([look]));
    let run = run(emulator, config.build().unwrap()).await;
    run.output().into_iter().map(str::to_owned).collect()
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_step_that_reboots_does_not_run_the_script_again() {
    for may_set_metadata in [true, false] {
        let emulator = sandbox().await;
        emulator.enforce_policy(Policy::NoGuestAttributes);
        if !may_set_metadata {
            let refusal = Fault::refuse("compute.instances.setMetadata", 403, "forbidden");
            emulator.inject(refusal.always()).unwrap();
        }
        let config = config!()
            .image_family("web")
            .startup_script(StartupScript::text(COUNT))
            .provision(RebootAndSettle);
        let run = run(&emulator, config.build().unwrap()).await;
        run.outcome();

        let is_warned = run.warnings().concat().contains("a reboot may run");
        assert_eq!(is_warned, !may_set_metadata);
        assert_eq!(traces(&emulator, &run.id).await, ["ran"]);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn with_its_end_on_record_neither_the_steps_nor_the_stop_wait_for_the_metadata() {
    let emulator = sandbox().await;
    let stalled = Fault::stall_operation("compute.instances.setMetadata");
    let busy = Fault::refuse("compute.instances.stop", 400, "resourceNotReady");
    let _faults = [stalled, busy].map(|fault| emulator.inject(fault).unwrap());
    let config = config!()
        .image_family("web")
        .startup_script(StartupScript::text(COUNT))
        .provision(RebootAndSettle);
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();

    assert_eq!(run.warnings(), [""; 0]);
    assert_eq!(traces(&emulator, &run.id).await, ["ran"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_failed_change_of_the_metadata_is_a_warning_though_nothing_waited_for_it() {
    let emulator = sandbox().await;
    let failure = Fault::fail_operation("compute.instances.setMetadata", "INTERNAL_ERROR");
    emulator.inject(failure).unwrap();
    let config = config!()
        .startup_script(StartupScript::text(COUNT))
        .provision(RebootAndSettle);
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();

    let warned = run.warnings().concat();
    assert!(warned.contains("without curl or wget"), "{warned}");
}

/// Waits until the wrapper has left the metadata.
#[derive(Debug)]
struct AwaitRetirement(Arc<Emulator>);

#[async_trait]
impl Provisioner for AwaitRetirement {
    fn name(&self) -> String {
        "await".into()
    }

    async fn provision(&self, _: &mut StepContext) -> Result<()> {
        while call_vm(&self.0, "", None).await.to_string().contains(COUNT) {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        Ok(())
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_guest_that_can_no_longer_read_the_record_does_not_run_it_again() {
    let emulator = Arc::new(sandbox().await);
    let config = config!()
        .image_family("web")
        .startup_script(StartupScript::text(COUNT))
        .provision(AwaitRetirement(emulator.clone()))
        .provision(Shell::inline([BREAK_HTTP_TOOLS]))
        .provision(RebootAndSettle);
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();
    assert_eq!(traces(&emulator, &run.id).await, ["ran"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_reboot_before_the_build_has_noticed_the_end_does_not_run_it_again() {
    let emulator = sandbox().await;
    let held = Fault::stall("compute.instances.getSerialPortOutput");
    let held = emulator.inject(held).unwrap();
    let script = format!(
        "{COUNT}; (until grep -q 'exit 0' \"${{0%/*}}/log\"; do sleep 0.05; done; reboot) &"
    );
    let config = config!()
        .image_family("web")
        .access(Access::none())
        .startup_script(StartupScript::text(script));

    let (run, ()) = tokio::join!(run(&emulator, config.build().unwrap()), async {
        held.struck().await;
        let has_rebooted = |console: String| {
            let second_boot = console.split("GCE Agent Started").nth(2);
            second_boot.is_some_and(|boot| boot.contains("Finished running startup scripts"))
        };
        while !has_rebooted(console(&emulator).await) {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        held.lift();
    });
    run.outcome();
    assert_eq!(traces(&emulator, &run.id).await, ["ran"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_script_that_reboots_goes_on_in_the_next_boot() {
    // As under systemd, where `reboot` returns and the script ends while the system is stopping.
    let systemd = "mkdir -p /run/systemd/system; cd /usr/local/bin; \
                   echo 'reboot >/dev/null & echo stopping' >systemctl; chmod +x systemctl; exit 0";
    for reboot in ["reboot; exit 1", systemd] {
        let emulator = sandbox().await;
        let script =
            format!("{COUNT}; [ -e /etc/half ] || {{ touch /etc/half; {reboot}; }}; echo done");
        let config = config!()
            .image_family("web")
            .access(Access::none())
            .startup_script(StartupScript::text(script));
        let run = run(&emulator, config.build().unwrap()).await;
        run.outcome();
        assert_eq!(script_output(&run), ["done"]);
        assert_eq!(traces(&emulator, &run.id).await, ["ran", "ran"]);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_guest_that_powers_off_midway_ends_the_wait() {
    let emulator = sandbox().await;
    let config = trial!().startup_script(StartupScript::text("poweroff"));
    let run = run(&emulator, config.build().unwrap()).await;
    let text = run.error_text();
    assert!(
        text.contains("had not finished when the guest shut down"),
        "{text}"
    );
    assert_nothing_remains(&emulator, &run);
}
