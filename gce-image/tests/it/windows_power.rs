//! Restarts, power-offs and startup scripts, mostly on Windows.

use std::time::Duration;

use futures_util::FutureExt;
use gce_image::{
    Access, Build, Command, CommunicatorExt, ErrorKind, Event, ImageConfig, Machine, PowerOff,
    PowerShell, Provisioner, Result, Shell, Source, StartupScript, Step, StepContext, Timeouts,
    WindowsRestart, WindowsShell, async_trait,
};
use gcp_emulator::{BootDelays, Emulator, Fault};
use serde_json::json;

use crate::support::{
    IMAGE_PATH, Run, assert_nothing_remains, cloud, config, post, recorder, remains, run, sandbox,
};

const STOP: &str = "compute.instances.stop";
const NEVER: Duration = Duration::from_secs(3600);

macro_rules! windows {
    () => {
        config!(Source::family("windows-2022").in_project("windows-cloud")).image_name("web-1")
    };
}

fn ending_with(step: impl Into<Step>) -> ImageConfig {
    windows!().provision(step).build().unwrap()
}

async fn going_down_after(delay: Duration) -> Emulator {
    let emulator = recorder().await;
    emulator.delay_boot(BootDelays::builder().power_off(delay).build());
    emulator
}

fn was_stopped(emulator: &Emulator) -> bool {
    emulator.requests().iter().any(|call| call.method() == STOP)
}

fn lines_run(emulator: &Emulator, run: &Run) -> Vec<String> {
    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let commands = activity.commands().iter();
    commands.map(|command| command.line().into()).collect()
}

fn with_script(key: &str, script: &str) -> Machine {
    Machine::builder().metadata([(key, script)]).build()
}

#[tokio::test]
async fn a_restart_waits_out_a_system_that_is_slow_to_go_down() {
    let emulator = going_down_after(Duration::from_millis(500)).await;
    let restart = WindowsRestart::new().check_command("echo back");
    let run = run(&emulator, ending_with(restart.check_registry(true))).await;

    run.outcome();
    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let commands = activity.commands();
    let asks_boot_time = |index: usize| {
        let script = commands[index].script();
        script.is_some_and(|script| script.contains("LastBootUpTime"))
    };
    let lines = lines_run(&emulator, &run);
    let position = |start| lines.iter().position(|line| line.starts_with(start));
    let (request, check) = (position("shutdown /r /f"), position("echo back"));
    let (request, check) = (request.unwrap(), check.unwrap());
    assert!(check - request > 2 && (request + 1..check).all(asks_boot_time));
    assert!(
        commands[check + 1]
            .script()
            .unwrap()
            .contains("RebootPending")
    );
    assert!(
        !lines.iter().any(|line| line.starts_with("sh ")),
        "{lines:?}"
    );
}

#[tokio::test]
async fn a_restart_that_never_happens_fails() {
    let emulator = recorder().await;
    let restart = WindowsRestart::new().command("echo no").timeout("1s");
    let run = run(&emulator, ending_with(restart)).await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    let expected = "step 1 of 1 (windows-restart): the guest did not restart within 1s";
    assert!(run.error_text().starts_with(expected), "{}", run.error());
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_restart_that_powers_the_guest_off_fails() {
    let emulator = recorder().await;
    let restart = WindowsRestart::new().command("shutdown /s /t 0");
    let run = run(&emulator, ending_with(restart)).await;

    assert!(
        run.error_text()
            .contains("powered off before the step was done")
    );
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn sysprep_is_not_cut_short_whichever_step_runs_it() {
    let steps: [Step; 3] = [
        PowerOff::sysprep().into(),
        PowerShell::inline(["Write-Host done", "GCESysprep"]).into(),
        WindowsShell::inline(["GCESysprep"]).into(),
    ];
    let trials = steps.iter().flat_map(|step| [(step, 0), (step, 400)]);
    let trials = trials.map(async |(step, delay)| {
        let emulator = going_down_after(Duration::from_millis(delay)).await;
        let imaging = emulator
            .inject(Fault::stall("compute.images.insert"))
            .unwrap();
        let build = Build::start(&cloud(&emulator), ending_with(step.clone()));
        let vm = format!("/instances/gce-image-{}", build.id());
        let look = async {
            imaging.struck().await;
            let resources = emulator.resources();
            let vm = resources.iter().find(|found| found.path().ends_with(&vm));
            assert_eq!(vm.unwrap().as_json()["status"], "TERMINATED");
            imaging.lift();
        };
        let build = async { Run::of(build).await.outcome().to_string() };
        assert_eq!(tokio::join!(build, look).0, IMAGE_PATH);
        assert!(!was_stopped(&emulator));
    });
    futures_util::future::join_all(trials).await;
}

#[tokio::test]
async fn after_sysprep_without_a_shutdown_the_build_stops_the_vm() {
    let emulator = recorder().await;
    let step = PowerShell::inline(["GCESysprep -no_shutdown"]);
    let run = run(&emulator, ending_with(step)).await;

    assert_eq!(run.outcome().to_string(), IMAGE_PATH);
    assert_eq!(run.warnings(), [""; 0]);
    assert!(was_stopped(&emulator));
}

#[tokio::test]
async fn a_vm_that_is_ended_for_another_reason_during_the_power_off_gives_no_image() {
    let causes = ["was preempted", "of its host", "stopped from outside"];
    let trials = causes.map(async |cause| {
        let emulator = going_down_after(NEVER).await;
        let step = Step::new(PowerOff::sysprep())
            .max_retries(1)
            .continue_on_error(true);
        let mut build = Build::start(&cloud(&emulator), ending_with(step));
        while !matches!(build.next_event().await.unwrap(), Event::Stopping { .. }) {}
        let vm = format!("gce-image-{}", build.id());
        let stop = format!("zones/us-central1-a/instances/{vm}/stop");
        match cause {
            "was preempted" => emulator.preempt(&vm).await.unwrap(),
            "of its host" => emulator.fail_host(&vm).await.unwrap(),
            _ => post(&emulator, &stop, json!({})).await,
        }
        let run = Run::of(build).await;

        assert!(run.error_text().contains(cause), "{}", run.error());
        assert_nothing_remains(&emulator, &run);
    });
    futures_util::future::join_all(trials).await;
}

#[tokio::test]
async fn a_promised_power_off_that_never_comes_fails() {
    let emulator = going_down_after(NEVER).await;
    let run = run(&emulator, ending_with(PowerOff::sysprep().timeout("3s"))).await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    assert!(run.error_text().contains("to power itself off after 3s"));
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_scripts_sysprep_that_never_powers_off_gives_no_image() {
    let emulator = recorder().await;
    let config = windows!()
        .timeouts(Timeouts::builder().state("5s").connect("5s").build())
        .provision(PowerShell::inline(["& sysprep.exe /generalize /oobe"]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert!(run.error_text().contains("to power itself off after 5s"));
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_power_off_that_a_script_only_names_is_a_warning() {
    let emulator = recorder().await;
    let config = windows!()
        .timeouts(Timeouts::builder().state("3s").build())
        .provision(PowerShell::inline(["if ($false) { Stop-Computer }"]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.outcome().to_string(), IMAGE_PATH);
    assert!(run.warnings()[0].ends_with("as its last step seemed to ask; stopping it"));
}

#[tokio::test]
async fn a_power_off_that_leaves_scripts_unrun_fails() {
    let emulator = recorder().await;
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("sysprep.ps1");
    std::fs::write(&script, "GCESysprep\n").unwrap();
    let step = PowerShell::scripts(vec![&script; 50]);
    let run = run(&emulator, ending_with(step)).await;

    assert_nothing_remains(&emulator, &run);
}

/// A step whose command has not ended when the guest powers off.
#[derive(Debug)]
struct CutShort;

#[async_trait]
impl Provisioner for CutShort {
    fn name(&self) -> String {
        "cut short".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        let (work, off) = (Command::raw("rem"), Command::raw("shutdown /p"));
        assert!(context.execute(&work, &[]).now_or_never().is_none());
        context.communicator().run(&off).await.ok();
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_last_step_that_an_earlier_steps_power_off_cuts_short_gives_no_image() {
    let emulator = recorder().await;
    let config = windows!()
        .provision(PowerShell::inline(["shutdown /s /t 60"]))
        .provision(CutShort);
    let run = run(&emulator, config.build().unwrap()).await;

    let error = run.error_text();
    assert!(error.contains("as an earlier step asked"), "{error}");
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_last_step_that_powers_off_unannounced_is_a_warning() {
    let run = run(&recorder().await, ending_with(CutShort)).await;

    assert_eq!(run.outcome().to_string(), IMAGE_PATH);
    assert!(run.warnings()[0].ends_with("whose end was not seen"));
}

#[tokio::test]
async fn a_sysprep_before_the_last_step_is_a_warning() {
    let config = windows!()
        .provision(PowerShell::inline(["& sysprep.exe /generalize /oobe"]))
        .provision(PowerShell::inline(["Write-Host done"]));
    let run = run(&recorder().await, config.build().unwrap()).await;

    run.outcome();
    assert!(run.warnings()[0].ends_with("awaited only in the last step"));
}

#[test]
fn a_power_off_must_come_last_and_leaves_no_time_to_remove_the_user() {
    let off = || PowerOff::command("sudo poweroff");
    let early = config!()
        .provision(off())
        .provision(Shell::inline(["true"]));
    let problem = early.build().unwrap_err().to_string();
    assert!(problem.contains("provision[0]") && problem.contains("must be the last"));

    let access = Access::builder().remove_user(true).build();
    let problems = config!().access(access).provision(off()).build();
    assert!(problems.unwrap_err().to_string().contains("remove_user"));
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_linux_guest_loses_the_builds_key_before_it_powers_off() {
    let emulator = sandbox().await;
    let config = config!()
        .image_name("web-1")
        .provision(PowerOff::command("sudo shutdown -h now"));
    let baked = run(&emulator, config.build().unwrap()).await;

    assert_eq!(baked.warnings(), [""; 0]);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    assert!(!was_stopped(&emulator));
    let lines = lines_run(&emulator, &baked);
    assert!(matches!(&lines[..], [.., tidy, off]
        if tidy.contains("authorized_keys") && off == "sudo shutdown -h now"));
}

#[tokio::test]
async fn windows_scripts_pass_unchanged_and_are_awaited_only_on_request() {
    for is_awaited in [false, true] {
        let emulator = recorder().await;
        let config = windows!()
            .machine(with_script("windows-startup-script-cmd", "echo a\r\n"))
            .startup_script(StartupScript::default().awaited_on_windows(is_awaited));
        let run = run(&emulator, config.build().unwrap()).await;

        run.outcome();
        let is_finish = |event: &Event| matches!(event, Event::StartupScriptFinished { .. });
        assert_eq!(run.events.iter().any(is_finish), is_awaited);
        let activity = emulator.guest_activity(&run.vm_name()).unwrap();
        assert_eq!(activity.commands()[0].stdin(), b"echo a\r\n");
    }
}

#[cfg(feature = "template")]
#[tokio::test]
async fn a_template_awaits_its_script_restarts_and_ends_with_sysprep() {
    use crate::template::support::{build, folder, template};

    let text = r#"
        source "googlecompute" "web" {
          project_id          = "demo-project"
          zone                = "us-central1-a"
          source_image_family = "windows-2022"
          communicator        = "winrm"
          winrm_username      = "packer"
          winrm_use_ssl       = true
          winrm_insecure      = true
          wrap_startup_script = true
          metadata            = { windows-startup-script-cmd = "echo a" }
        }
        build {
          sources = ["source.googlecompute.web"]
          provisioner "windows-restart" {
            restart_command       = "shutdown /r /t 0"
            restart_check_command = "echo back"
            restart_timeout       = "1m"
            check_registry        = true
            registry_keys         = ["HKLM:SOFTWARE\\Acme"]
          }
          provisioner "powershell" { inline = ["GCESysprep"] }
        }"#;
    let emulator = going_down_after(Duration::from_millis(200)).await;
    let folder = folder(&[("main.pkr.hcl", text)]);
    let run = build(&emulator, &template!(folder).load().unwrap()).await;

    assert!(run.outcome().image().is_some() && !was_stopped(&emulator));
    let is_finish = |event: &Event| matches!(event, Event::StartupScriptFinished { .. });
    assert!(run.events.iter().any(is_finish));
    let vm = format!("packer-{}", run.id);
    let activity = emulator.guest_activity(&vm).unwrap();
    for text in ["shutdown /r /t 0", "echo back", r"HKLM:SOFTWARE\Acme"] {
        let mut commands = activity.commands().iter();
        assert!(commands.any(|sent| sent.script().unwrap_or(sent.line()).contains(text)));
    }
}

mod interop {
    use super::*;

    const KEY: &str = "windows-startup-script-ps1";

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn the_first_step_sees_what_a_slow_script_wrote_and_a_restart_follows() {
        let emulator = sandbox().await;
        let script = r"Start-Sleep 4; Set-Content C:\Windows\Temp\proof ready";
        let config = windows!()
            .machine(with_script(KEY, script))
            .startup_script(StartupScript::default().awaited_on_windows(true))
            .provision(PowerShell::inline([r"Get-Content C:\Windows\Temp\proof"]))
            .provision(WindowsRestart::new().check_registry(true))
            .provision(PowerShell::inline(["GCESysprep"]));
        let run = run(&emulator, config.build().unwrap()).await;

        assert_eq!(run.output()[0], "ready");
        assert!(!was_stopped(&emulator));
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn an_awaited_script_that_fails_fails_the_build_with_its_output() {
        let emulator = sandbox().await;
        let config = windows!()
            .machine(with_script(KEY, "Write-Output 'no licence'; exit 3"))
            .startup_script(StartupScript::default().awaited_on_windows(true));
        let run = run(&emulator, config.build().unwrap()).await;

        let error = run.error_text();
        assert!(
            error.contains(&format!("{KEY} failed: exit status 3")),
            "{error}"
        );
        assert!(error.contains("| no licence"), "{error}");
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn a_registry_key_that_stays_fails_the_restart_and_is_named() {
        let emulator = sandbox().await;
        let restart = WindowsRestart::new().registry_keys([r"HKLM:\Absent", r"HKLM:\It's here"]);
        let config = windows!()
            .provision(PowerShell::inline([r#"New-Item -Force "HKLM:\It's here""#]))
            .provision(restart.timeout("25s"));
        let run = run(&emulator, config.build().unwrap()).await;

        let error = run.error_text();
        assert!(
            error.contains(r"key HKLM:\It's here did not go away"),
            "{error}"
        );
    }
}
