//! Retries, time limits, reboots, lost links and the on_error step.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use gce_image::{
    Build, Command, CommunicatorExt, ErrorKind, Event, File, Provisioner, Reboot, Result, Shell,
    Step, StepContext, async_trait,
};
use gcp_emulator::BootDelays;

use crate::support::{Run, assert_nothing_remains, cloud, config, recorder, run, sandbox, trial};

const SHOW_BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";

/// Uses the communicator itself, which does not reconnect.
#[derive(Debug)]
struct Own(&'static str);

#[async_trait]
impl Provisioner for Own {
    fn name(&self) -> String {
        "own".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        let output = context.communicator().run(&Command::raw(self.0)).await?;
        context.say(&output);
        Ok(())
    }
}

/// Hangs up and panics on its first two tries.
#[derive(Debug, Default)]
struct Flaky(AtomicU32);

#[async_trait]
impl Provisioner for Flaky {
    fn name(&self) -> String {
        "flaky".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.communicator().run(&Command::new("true")).await?;
        if self.0.fetch_add(1, Ordering::Relaxed) < 2 {
            context.communicator().close().await;
            panic!("a bug");
        }
        context.say(&format!("{} {}", context.build_id(), context.port()));
        Ok(())
    }
}

/// The warnings that are about steps.
fn complaints(run: &Run) -> Vec<String> {
    let mut warnings = run.warnings();
    warnings.retain(|warning| warning.contains("step") || warning.contains("may stay"));
    warnings
}

/// A script whose files would be in the image, as those in `/tmp` are not in a sandbox's.
fn on_disk(line: &str) -> Shell {
    Shell::inline([line])
        .remote_folder("/var/tmp")
        .env("A", "b")
        .use_env_var_file(true)
}

#[tokio::test]
async fn a_retry_follows_a_panic_and_connects_again() {
    let emulator = recorder().await;
    let step = Step::new(Flaky::default()).name("fetch").max_retries(2);
    let run = run(&emulator, trial!().provision(step).build().unwrap()).await;

    assert_eq!(
        run.output(),
        [format!("{} {}", run.id, emulator.ssh_port())]
    );
    assert_eq!(
        complaints(&run),
        [1, 2]
            .map(|retry| format!("retry {retry} of 2 after step 1 of 1 (fetch): panicked: a bug"))
    );
}

#[tokio::test]
async fn retries_run_out_and_the_build_may_go_on() {
    let emulator = recorder().await;
    let flaky = Arc::new(Flaky::default());
    let step = Step::new(Arc::clone(&flaky)).max_retries(1);
    let config = trial!()
        .provision(step.continue_on_error(true))
        .provision(Own("true"));
    let run = run(&emulator, config.build().unwrap()).await;

    run.outcome();
    assert_eq!(flaky.0.load(Ordering::Relaxed), 2);
    assert_eq!(
        complaints(&run)[1],
        "going on after step 1 of 2 (flaky): panicked: a bug"
    );
}

#[tokio::test]
async fn pauses_count_towards_the_step() {
    let emulator = recorder().await;
    let step = Step::new(Shell::inline(["true"]).pause_after("200ms")).pause_before("200ms");
    let run = run(&emulator, trial!().provision(step).build().unwrap()).await;

    let elapsed = run.events.iter().find_map(|event| match event {
        Event::StepFinished { elapsed, .. } => Some(elapsed.get()),
        _ => None,
    });
    assert!(elapsed.unwrap() >= Duration::from_millis(400));
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_timeout_ends_the_script_and_its_other_process_groups() {
    let emulator = sandbox().await;
    // `timeout` leaves the process group, which is all that SSH can signal.
    let slow = on_disk("timeout 600 sleep 601 & echo $! >/tmp/child; sleep 602");
    let config = trial!()
        .provision(Step::new(slow).timeout("2s").continue_on_error(true))
        .provision(Own(
            "test -s /tmp/child && ls /var/tmp && cat /proc/[0-9]*/cmdline | grep -ac 'sleep.60[12]'; true",
        ));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["0"]);
    assert!(complaints(&run)[0].ends_with("): it took longer than 2s"));
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_step_after_a_reboot_waits_for_a_guest_that_stays_up_a_while() {
    let emulator = sandbox().await;
    let later = "setsid -f sh -c 'sleep 5; reboot' >/dev/null 2>&1";
    let config = trial!()
        .provision(Own(SHOW_BOOT_ID))
        .provision(Reboot::new().command(later))
        .provision(Own(SHOW_BOOT_ID))
        .provision(Reboot::new())
        .provision(Own(SHOW_BOOT_ID));
    let run = run(&emulator, config.build().unwrap()).await;

    let mut ids = run.output();
    ids.dedup();
    assert_eq!(ids.len(), 3, "{ids:?}");
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_reboot_that_fails_says_how() {
    let emulator = sandbox().await;
    for (command, limit, failure) in [
        ("exit 1", "1m", "the command ended with exit code 1"),
        ("true", "1s", "the guest did not restart within 1s"),
        ("poweroff", "3s", "the guest did not come back within 3s"),
    ] {
        let step = Reboot::new().command(command).timeout(limit);
        let run = run(&emulator, trial!().provision(step).build().unwrap()).await;
        let expected = format!("step 1 of 1 (reboot): {failure}");
        assert!(run.error_text().starts_with(&expected), "{}", run.error());
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_link_that_is_lost_in_a_script_fails_the_build_with_the_serial_tail() {
    let emulator = sandbox().await;
    let step = Shell::inline(["echo kernel panic >/dev/console; reboot", "echo rest"]);
    let run = run(&emulator, config!().provision(step).build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Disconnected);
    assert!(
        run.error_text().contains("| kernel panic"),
        "{}",
        run.error()
    );
    assert_nothing_remains(&emulator, &run);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn any_step_may_follow_an_expected_disconnect_which_need_not_happen() {
    let emulator = sandbox().await;
    let reboot = || on_disk("reboot").expect_disconnect(true);
    let config = trial!()
        .provision(on_disk("echo stayed").expect_disconnect(true))
        .provision(reboot())
        .provision(File::content("written", "/opt/note"))
        .provision(reboot())
        .provision(Shell::inline(["cat /opt/note"]))
        .provision(reboot())
        .provision(Own("ls /var/tmp; echo own"));
    let run = run(&emulator, config.build().unwrap()).await;

    let mut output = run.output();
    output.retain(|line| *line != "Terminated");
    assert_eq!(output, ["stayed", "written", "own"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn an_expected_disconnect_excuses_no_exit_code() {
    let emulator = sandbox().await;
    let step = Shell::inline(["exit 3"]).expect_disconnect(true);
    let run = run(&emulator, trial!().provision(step).build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::CommandFailed);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_last_script_that_is_cut_off_leaves_no_file_in_the_image() {
    let emulator = sandbox().await;
    // The second deafens the launcher, as a forced restart does.
    for line in ["poweroff", "kill -s STOP $PPID; reboot"] {
        let step = on_disk(line).execute_command(". {{.EnvVarFile}}; exec {{.Path}}");
        let config = config!().provision(step.expect_disconnect(true));
        let first = run(&emulator, config.build().unwrap()).await;
        assert_eq!(complaints(&first), [""; 0]);

        let check = config!(first.outcome().image().unwrap())
            .skip_create_image(true)
            .provision(Own("ls -A /var/tmp; echo end"));
        let second = run(&emulator, check.build().unwrap()).await;
        assert_eq!(second.output(), ["end"], "{line}");
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_start_retry_timeout_limits_the_wait_for_a_guest() {
    let emulator = sandbox().await;
    let config = trial!()
        .provision(Shell::inline(["reboot"]).expect_disconnect(true))
        .provision(Shell::inline(["true"]).start_retry_timeout("1s"))
        .on_error(Own("true"));
    let mut build = Build::start(&cloud(&emulator), config.build().unwrap());
    while !matches!(build.next_event().await.unwrap(), Event::Connected { .. }) {}
    emulator.delay_boot(BootDelays::builder().ssh(Duration::from_secs(120)).build());
    let run = Run::of(build).await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    assert!(run.error_text().starts_with("step 2 of 2"));
    assert_eq!(
        complaints(&run),
        ["the on_error step (own) was not run: the guest cannot be reached"]
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_on_error_step_follows_a_failure_and_its_own_is_a_warning() {
    let emulator = sandbox().await;
    let config = trial!()
        .provision(Shell::inline(["exit 3"]))
        .on_error(Shell::inline(["exit 4"]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(
        run.error_text(),
        "step 1 of 1 (shell: exit 3): the script ended with exit code 3"
    );
    assert_eq!(
        complaints(&run),
        ["the on_error step (shell: exit 4): the script ended with exit code 4"]
    );
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn the_on_error_step_follows_neither_success_nor_cancellation() {
    let emulator = recorder().await;
    let clean_up = Arc::new(Flaky::default());
    let config = |pause| {
        let step = Step::new(Own("true")).pause_before(pause);
        let config = trial!().provision(step).on_error(Arc::clone(&clean_up));
        config.build().unwrap()
    };
    run(&emulator, config("0s")).await.outcome();

    let mut build = Build::start(&cloud(&emulator), config("1h"));
    while !matches!(build.next_event().await.unwrap(), Event::StepStarted { .. }) {}
    build.cancel_handle().cancel();
    assert_eq!(Run::of(build).await.error().kind(), ErrorKind::Cancelled);
    assert_eq!(clean_up.0.load(Ordering::Relaxed), 0);
}

/// Lets a shell step write a file, and then runs its line.
#[derive(Debug)]
struct Delegating(&'static str);

#[async_trait]
impl Provisioner for Delegating {
    fn name(&self) -> String {
        "delegating".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        Shell::inline(["echo written >/tmp/note"])
            .provision(context)
            .await?;
        context.run(&Command::raw(self.0)).await
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_step_of_your_own_shows_its_commands_output_and_fails_with_it() {
    let config = trial!()
        .provision(Delegating("cat /tmp/note"))
        .provision(Delegating("cat /tmp/note >&2; exit 3"));
    let run = run(&sandbox().await, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::CommandFailed);
    assert_eq!(
        run.error_text(),
        "step 2 of 2 (delegating): a shell command ended with exit code 3\nits last output:\n  | written"
    );
}

#[derive(Debug)]
struct Running(Command);

#[async_trait]
impl Provisioner for Running {
    fn name(&self) -> String {
        "running".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.run(&self.0).await
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_failed_command_is_named_by_its_program_alone() {
    let config = trial!().provision(Running(Command::new("false").arg("hunter2")));
    let run = run(&sandbox().await, config.build().unwrap()).await;

    assert_eq!(
        run.error_text(),
        "step 1 of 1 (running): `false` ended with exit code 1"
    );
}
