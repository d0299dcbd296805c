//! Scripts that really run, and builds that wait for them.

use gce_image::{Access, ErrorKind, Machine, ServiceAccount, Shell, StartupScript, Timeouts};
use gcp_emulator::BootDelays;

use super::{image_after, script_output, with_metadata};
use crate::support::{assert_nothing_remains, config, recorder, run, sandbox, trial};

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_first_step_sees_what_a_slow_script_wrote() {
    let emulator = sandbox().await;
    let config = trial!()
        .startup_script(StartupScript::text("sleep 1; echo ready >/etc/proof"))
        .provision(Shell::inline(["cat /etc/proof"]));
    let run = run(&emulator, config.build().unwrap()).await;
    assert_eq!(run.output(), ["ready"]);
    assert_eq!(run.warnings(), [""; 0]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_vm_with_only_a_posix_shell_and_no_account_reports_the_end() {
    let emulator = sandbox().await;
    let strip = "cd /usr/bin; sudo rm -f bash curl wget ../local/bin/curl";
    let source = image_after(&emulator, strip).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let script = "echo \"bash: ${BASH_VERSION:-none}\"";
    std::fs::write(&file, script).unwrap();

    for (given, in_metadata) in [
        (StartupScript::file(file.path()), "exit 1"),
        (StartupScript::from_metadata(), script),
    ] {
        let machine = Machine::builder()
            .service_account(ServiceAccount::none())
            .metadata([("startup-script", in_metadata)]);
        let config = config!(source.clone())
            .machine(machine.build())
            .access(Access::none())
            .startup_script(given);
        let run = run(&emulator, config.build().unwrap()).await;
        assert!(run.outcome().image().is_some());
        assert_eq!(script_output(&run), ["bash: none"]);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_script_runs_as_it_is_written() {
    let emulator = sandbox().await;
    for (script, output) in [
        (
            "#!/bin/cat -n\nit's $HOME `id` \\n Ёā",
            &["     1\t#!/bin/cat -n", "     2\tit's $HOME `id` \\n Ёā"][..],
        ),
        ("[[ -n $BASH_VERSION ]] && echo bash", &["bash"]),
        (
            "echo a; echo b >/dev/stderr; echo; printf '1%%\\r2%%'",
            &["a", "b", "", "1%", "2%"],
        ),
        ("cat; umask", &["0022"]),
        ("sleep 600 & echo left a daemon", &["left a daemon"]),
        ("trap '' TERM; kill 0; echo alive", &["alive"]),
        // The script itself lies where nothing may be executed.
        ("chmod +x \"$0\"; [ -x \"$0\" ] || echo noexec", &["noexec"]),
    ] {
        let config = trial!()
            .access(Access::none())
            .startup_script(StartupScript::text(script));
        let run = run(&emulator, config.build().unwrap()).await;
        run.outcome();
        assert_eq!(script_output(&run), output, "{script}");
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_failure_carries_its_code_and_masked_output_saves_its_log_and_makes_no_image() {
    let emulator = sandbox().await;
    emulator.add_bucket("logs").unwrap();
    let config = config!()
        .machine(with_metadata([
            (
                "startup-script",
                "echo token hunter2; echo no disk >&2; exit 3",
            ),
            ("startup-script-log-dest", "gs://logs/a b&c/é.log"),
        ]))
        .provision(Shell::inline(["true"]).secret_env("TOKEN", "hunter2"));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::CommandFailed);
    insta::assert_snapshot!(run.error_text(), @r"
    the startup script exited with code 3
    its last output:
      | token <secret>
      | no disk
    ");
    assert_eq!(script_output(&run), ["token <secret>", "no disk"]);
    let log = emulator.object("logs", "a b&c/é.log").unwrap();
    assert_eq!(log, b"token <secret>\nno disk\n");
    assert_nothing_remains(&emulator, &run);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_missing_interpreter_is_a_failure_that_names_it() {
    let emulator = sandbox().await;
    let config = trial!().startup_script(StartupScript::text("#!/bin/fish9\necho"));
    let text = run(&emulator, config.build().unwrap()).await.error_text();
    assert!(
        text.contains("code 127") && text.contains("/bin/fish9"),
        "{text}"
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_script_that_never_ends_fails_at_either_deadline_with_the_serial_tail() {
    let emulator = sandbox().await;
    emulator.add_bucket("logs").unwrap();
    let script = "echo kernel: stuck >/dev/console; echo waiting; sleep 600";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();

    for (given, timeouts, setting) in [
        (
            StartupScript::file(file.path()),
            Timeouts::builder().startup_script("2s").build(),
            "startup_script",
        ),
        (
            StartupScript::from_metadata(),
            Timeouts::builder().whole_build("6s").build(),
            "whole_build",
        ),
    ] {
        let folder = format!("gs://logs/{setting}/");
        let metadata = [
            ("startup-script", script),
            ("startup-script-log-dest", &folder),
        ];
        let config = config!()
            .machine(with_metadata(metadata))
            .startup_script(given)
            .timeouts(timeouts);
        let run = run(&emulator, config.build().unwrap()).await;

        let text = run.error_text();
        assert_eq!(run.error().kind(), ErrorKind::Timeout);
        assert!(
            text.starts_with("gave up waiting for the startup script"),
            "{text}"
        );
        assert!(text.contains("  | kernel: stuck\n"), "{text}");
        assert!(
            text.contains(&format!("raise timeouts.{setting}")),
            "{text}"
        );
        let log = emulator.object("logs", &format!("{setting}/startupscript.log"));
        assert_eq!(log.unwrap(), b"waiting\n");
        assert_nothing_remains(&emulator, &run);
    }
}

#[tokio::test]
async fn a_failure_to_connect_shows_the_serial_tail() {
    let emulator = recorder().await;
    let never = std::time::Duration::from_secs(600);
    emulator.delay_boot(BootDelays::builder().ssh(never).build());
    let config = trial!()
        .timeouts(Timeouts::builder().connect("100ms").build())
        .provision(Shell::inline(["true"]));
    let text = run(&emulator, config.build().unwrap()).await.error_text();
    assert!(
        text.contains("\nthe last of the serial port:\n  | "),
        "{text}"
    );
    assert!(text.contains("GCE Agent Started\n"), "{text}");
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_script_can_wait_for_a_user_whose_key_is_added_late() {
    let emulator = sandbox().await;
    let script = "until grep -q ^builder: /etc/passwd; do sleep 0.1; done; echo found";
    let config = trial!()
        .access(Access::builder().wait_to_add_ssh_keys("100ms").build())
        .timeouts(Timeouts::builder().startup_script("1m").build())
        .startup_script(StartupScript::text(script));
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();
    assert_eq!(script_output(&run), ["found"]);
}
