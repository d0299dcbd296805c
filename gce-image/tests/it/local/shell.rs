use std::path::Path;

use gce_image::{Build, ErrorKind, Event, LocalShell, Step};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::{fields_at_fault, folder, run_alone};
use crate::support::{Run, cloud, recorder, run, trial};

const ODD: &str = "it's \"$(id)\" `id` \\n é;";

#[tokio::test]
async fn a_script_gets_its_folder_and_only_the_given_environment() {
    let folder = folder(&[("note", "here\n")]);
    let step =
        LocalShell::inline([r#"cat note; printf '%s\n' "$BASE" "$ODD" "${HOME-unset}" "$TOKEN""#])
            .working_dir(folder.path())
            .base_env([
                ("PATH", "/usr/bin:/bin"),
                ("BASE", "hidden-base"),
                ("ODD", ""),
            ])
            .env("ODD", ODD)
            .secret_env("TOKEN", "hunter2");
    let shown = format!("{step:?}");
    assert!(!shown.contains("hunter2") && !shown.contains("hidden-base"));
    assert_eq!(
        run_alone(step).await.output(),
        ["here", "hidden-base", ODD, "unset", "<secret>"]
    );
}

#[tokio::test]
async fn script_files_run_in_place_or_mended_until_one_fails() {
    let folder = folder(&[
        ("a.sh", r#"cat "$(dirname "$0")/note""#),
        ("note", "beside\n"),
        ("b.sh", "\u{feff}#!/bin/sh\r\necho mended\r\nexit 3\r\n"),
        ("c.sh", "touch ran"),
    ]);
    let step = LocalShell::scripts(["a.sh", "b.sh", "c.sh"]).working_dir(folder.path());
    let failed = run_alone(step.clone()).await;
    assert!(failed.error_text().contains("b.sh ended with exit code 3"));
    assert!(!folder.path().join("ran").exists());
    assert_eq!(
        run_alone(step.valid_exit_codes([0, 3])).await.output(),
        ["beside", "mended"]
    );
}

#[tokio::test]
async fn an_own_command_gets_the_script_and_variables_unchanged() {
    let folder = folder(&[("bin/a.sh", "#!/bin/sh\nprintf '%s\\n' \"$ODD\"")]);
    for words in [
        &["/bin/sh", "-c", "env -i {{.Vars}} {{.Script}}"][..],
        &[
            "/bin/sh",
            "-ec",
            "env -i sh -c '{{ .Vars }} \"{{.Command}}\"'",
        ],
        &["sh", "{{.Script}}"],
        &["sh", "-ce", "{{.Vars}} {{.Script}}"],
        &["sh", "-c", "-e", "{{.Vars}} {{.Script}}"],
        &["sh", "-c", "exec \"$0\"", "{{.Script}}"],
    ] {
        let step = LocalShell::script(folder.path().join("bin/a.sh")).env("ODD", ODD);
        let run = run_alone(step.execute_command(words.to_vec())).await;
        assert_eq!(run.output(), [ODD], "{words:?}");
    }
}

#[tokio::test]
async fn the_file_of_inline_lines_has_its_extension_and_is_removed() {
    let run = run_alone(LocalShell::inline([r#"echo "$0""#]).tempfile_extension(".x")).await;
    let path = Path::new(run.output()[0]);
    assert!(path.ends_with("script.x") && !path.parent().unwrap().exists());
}

#[tokio::test]
async fn a_step_for_another_system_is_skipped() {
    let run = run_alone(LocalShell::script("missing.cmd").only_on(["windows"])).await;
    assert_eq!(run.output(), ["skipped: it runs only on windows"]);
}

#[tokio::test]
async fn a_cancellation_ends_even_a_child_that_ignores_signals() {
    let folder = folder(&[]);
    let fifo = folder.path().join("fifo");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    let mut held = pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
    let step = LocalShell::inline([
        "(trap '' TERM; exec 3>fifo; echo ready; sleep 30; echo alive >&3) &",
        "wait",
    ]);
    let config = trial!().provision(step.working_dir(folder.path()));
    let emulator = recorder().await;
    let mut build = Build::start(&cloud(&emulator), config.build().unwrap());
    while !matches!(build.next_event().await.unwrap(), Event::Output { .. }) {}
    build.cancel_handle().cancel();

    assert_eq!(Run::of(build).await.error().kind(), ErrorKind::Cancelled);
    let mut written = String::new();
    held.read_to_string(&mut written).await.unwrap();
    assert_eq!(written, "");
}

#[tokio::test]
async fn a_program_that_the_terminal_stops_fails_the_step() {
    // A terminal sends these to the whole group of a background program that reads or sets it.
    for signal in ["TTIN", "TTOU"] {
        let step = LocalShell::inline([format!("kill -s {signal} 0; sleep 30")]);
        let told = run_alone(step).await.error_text();
        assert!(told.contains("tried to prompt on the terminal"), "{told}");
    }
}

#[tokio::test]
async fn a_timeout_fails_the_step() {
    let step = Step::new(LocalShell::inline(["sleep 30"])).timeout("100ms");
    let run = run(&recorder().await, trial!().provision(step).build().unwrap()).await;
    assert_eq!(run.error().kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn a_program_that_is_left_running_does_not_hold_up_the_step() {
    let waiter = "(while [ -e wait ]; do sleep 1; done) &";
    let folder = folder(&[("wait", "")]);
    let step = LocalShell::inline([waiter, "echo done"]).working_dir(folder.path());
    assert_eq!(run_alone(step).await.output(), ["done"]);
}

#[test]
fn mistakes_are_reported_together() {
    let step = LocalShell::script("missing.sh")
        .env("A B", "")
        .execute_command(["sh", "{{.Path}}"])
        .only_on(["linux", "darwin", "freebsd", "macos"]);
    assert_eq!(
        fields_at_fault(&step),
        ["scripts[0]", "env", "execute_command", "only_on"]
    );
}
