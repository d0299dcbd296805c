//! The shell step.

use gce_image::{Event, OutputStream, Provisioner, Result, Shell, StepContext, async_trait};

use crate::support::{recorder, run, sandbox, trial};

#[tokio::test]
async fn a_script_takes_one_command_whose_line_holds_no_variable() {
    let emulator = recorder().await;
    let step = Shell::inline(["deploy"]).secret_env("TOKEN", "hunter2");
    let run = run(&emulator, trial!().provision(step).build().unwrap()).await;
    run.outcome();

    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let [command] = activity.commands() else {
        panic!("{activity:?}")
    };
    assert!(!command.line().contains("hunter2"));
    assert!(command.stdin().ends_with(b"\ndeploy\n"));
    assert!(activity.uploads().is_empty());
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn saving_and_removing_a_short_script_starts_two_programs() {
    let emulator = sandbox().await;
    let spy = r#"for name in cat chmod rm wc; do
        printf '#!/bin/sh\necho %s >>/tmp/started\nexec %s "$@"\n' $name "$(command -v $name)" >/tmp/spy
        sudo install /tmp/spy /usr/local/bin/$name
    done"#;
    let config = trial!()
        .provision(Shell::inline([spy]))
        .provision(Shell::inline([": >/tmp/started"]))
        .provision(Shell::inline(["sort /tmp/started"]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["chmod", "rm"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn variables_arrive_unchanged() {
    let emulator = sandbox().await;
    let step = Shell::inline([r#"printf '[%s]\n' "$ODD" "$EMPTY" "$PATH_LIKE""#])
        .env("ODD", "it's \"$(id)\" `id` \\n é;\n\nend\\\n")
        .env("EMPTY", "")
        .env("PATH_LIKE", "~/a:~/b *");
    let run = run(&emulator, trial!().provision(step).build().unwrap()).await;

    assert_eq!(
        run.output(),
        [
            "[it's \"$(id)\" `id` \\n é;",
            "",
            "end\\",
            "]",
            "[]",
            "[~/a:~/b *]"
        ]
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_secret_is_masked_across_chunks_streams_and_steps() {
    let emulator = sandbox().await;
    let first = Shell::inline([
        "printf 'a hun'; sleep 0.05; echo ter2",
        r#"echo "$TOKEN" >/tmp/t"#,
    ]);
    let config = trial!()
        .provision(first.secret_env("TOKEN", "hunter2"))
        .provision(Shell::inline(["cat /tmp/t >&2 # hunter2"]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["a <secret>", "<secret>"]);
    let is_on_stderr = |event: &Event| {
        matches!(
            event,
            Event::Output {
                step: 2,
                stream: OutputStream::Stderr,
                ..
            }
        )
    };
    assert!(run.events.iter().any(is_on_stderr));
    assert!(!format!("{:?}", run.events).contains("hunter2"));
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn scripts_run_as_windows_editors_save_them() {
    let emulator = sandbox().await;
    let folder = tempfile::tempdir().unwrap();
    let utf16 = "\u{feff}echo wide é\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let scripts: [(_, Vec<u8>); 2] = [
        (
            "a.sh",
            "\u{feff}#!/bin/bash\r\n[[ a ]] &&\r\n  echo marked".into(),
        ),
        ("b b.sh", utf16),
    ];
    let paths = scripts.map(|(name, bytes)| {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    });
    let run = run(
        &emulator,
        trial!().provision(Shell::scripts(paths)).build().unwrap(),
    )
    .await;

    assert_eq!(run.output(), ["marked", "wide é"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_script_that_reads_its_input_runs_to_its_end_and_is_removed() {
    let emulator = sandbox().await;
    let padding = format!("# {}", "x".repeat(300_000));
    let config = trial!()
        .provision(Shell::inline([
            "cat",
            &padding,
            r#"echo "$0" >/tmp/name"#,
            "echo end",
        ]))
        .provision(Shell::inline([
            r#"test -e "$(cat /tmp/name)" || echo removed"#,
        ]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["end", "removed"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn only_the_valid_exit_codes_pass() {
    let emulator = sandbox().await;
    let config = trial!()
        .provision(Shell::inline(["exit 2"]).valid_exit_codes([0, 2]))
        .provision(Shell::inline(["true"]).valid_exit_codes([1, 2]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(
        run.error_text(),
        "step 2 of 2 (shell: true): the script ended with exit code 0; the valid codes are [1, 2]"
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_listener_on_the_same_thread_misses_no_line_of_a_burst() {
    let emulator = sandbox().await;
    let run = run(
        &emulator,
        trial!()
            .provision(Shell::inline(["seq 20000"]))
            .build()
            .unwrap(),
    )
    .await;

    assert_eq!(run.output().len(), 20_000);
}

#[derive(Debug)]
struct HangUp;

#[async_trait]
impl Provisioner for HangUp {
    fn name(&self) -> String {
        "hang up".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.communicator().close().await;
        Ok(())
    }
}

#[tokio::test]
async fn a_connection_that_died_between_steps_is_opened_again() {
    let emulator = recorder().await;
    let config = trial!()
        .provision(HangUp)
        .provision(Shell::inline(["true"]))
        .provision(HangUp)
        .provision(gce_image::File::content("x", "/tmp/x"));
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();

    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    assert_eq!(
        (activity.commands().len(), activity.uploads().len()),
        (1, 1)
    );
}
