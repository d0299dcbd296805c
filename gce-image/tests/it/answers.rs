//! Steps and checks that get their outcome from the recorder's answers.

use gce_image::{
    Access, Command, ErrorKind, File, PowerShell, Provisioner, Result, Shell, Source, Ssh,
    StartupScript, Step, StepContext, Verify, async_trait,
};
use gcp_emulator::{Emulator, GuestAnswer};

use crate::support::{assert_nothing_remains, config, recorder, run, trial};

async fn answering(answer: GuestAnswer) -> Emulator {
    let emulator = recorder().await;
    emulator.add_answer(answer).unwrap();
    emulator
}

fn failure_of(text: &str) -> GuestAnswer {
    GuestAnswer::to(text).exit_code(3).stdout("it broke\n")
}

#[tokio::test]
async fn a_script_fails_as_if_it_had_run_with_or_without_a_terminal() {
    for has_terminal in [false, true] {
        // The launcher, which each step has, holds `exit 125`.
        let emulator = answering(failure_of("exit 1")).await;
        let ssh = Ssh::builder().pty(has_terminal).build();
        let config = trial!()
            .access(Access::builder().protocol(ssh).build())
            .provision(Shell::inline(["true"]))
            .provision(Shell::inline(["exit 1"]));
        let run = run(&emulator, config.build().unwrap()).await;

        assert_eq!(
            run.error_text(),
            "step 2 of 2 (shell: exit 1): the script ended with exit code 3\n\
             its last output:\n  | it broke"
        );
        assert_nothing_remains(&emulator, &run);
    }
}

#[tokio::test]
async fn a_script_that_runs_an_uploaded_one_gets_its_answer() {
    let emulator = answering(failure_of("migrate")).await;
    let config = trial!()
        .provision(File::content("migrate\n", "/tmp/up.sh"))
        .provision(Shell::inline(["sh /tmp/up.sh"]).valid_exit_codes([3]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output().last(), Some(&"it broke"));
}

#[derive(Debug)]
struct ConfigTest;

#[async_trait]
impl Provisioner for ConfigTest {
    fn name(&self) -> String {
        "nginx".to_owned()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.run(&Command::new("nginx").arg("-t")).await
    }
}

#[tokio::test]
async fn a_check_whose_command_fails_leaves_no_image() {
    let emulator = answering(failure_of("nginx -t")).await;
    let config = config!().verify(Verify::builder().check(ConfigTest).build());
    let run = run(&emulator, config.build().unwrap()).await;

    let error = run.error_text();
    assert!(error.contains("ended with exit code 3"), "{error}");
    assert!(error.contains("| it broke"), "{error}");
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_step_passes_once_its_answer_is_used_up() {
    let emulator = answering(failure_of("nginx -t").times(1)).await;
    let config = trial!().provision(Step::new(ConfigTest).max_retries(1));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output()[0], "it broke");
    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let tries = activity.commands().iter();
    assert_eq!(tries.filter(|it| it.line().contains("nginx")).count(), 2);
}

#[tokio::test]
async fn a_powershell_step_gets_its_answer_over_winrm() {
    let answer = GuestAnswer::to("Install-WindowsFeature").exit_code(3010);
    let emulator = answering(answer.stdout("restart needed\r\n")).await;
    let step = PowerShell::inline(["Install-WindowsFeature Web-Server"]);
    let config = config!(Source::family("windows-2022").in_project("windows-cloud"))
        .skip_create_image(true)
        .provision(step.valid_exit_codes([3010]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["restart needed"]);
}

#[tokio::test]
async fn a_failing_answer_to_the_startup_script_fails_the_build() {
    let emulator = answering(failure_of("mount -a")).await;
    let config = trial!().startup_script(StartupScript::text("mount -a"));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::CommandFailed);
    let error = run.error_text();
    assert!(error.contains("exit status 3"), "{error}");
    assert_nothing_remains(&emulator, &run);
}
