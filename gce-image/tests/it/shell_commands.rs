//! How a shell step's script is saved, started and removed.

use gce_image::{Diagnostics, File, Reboot, Shell, Step};
use insta::assert_snapshot;

use crate::support::{recorder, run, sandbox, trial};

const ODD: &str = r#"it's "$HOME" `id` \ é"#;

/// What `steps` print in a sandbox.
async fn output_of(steps: impl IntoIterator<Item = Shell>) -> Vec<String> {
    let emulator = sandbox().await;
    let config = steps
        .into_iter()
        .fold(trial!(), |config, step| config.provision(step));
    let run = run(&emulator, config.build().unwrap()).await;
    run.output().into_iter().map(str::to_owned).collect()
}

fn show_variable() -> Shell {
    Shell::inline([r#"printf '%s\n' "$A""#]).env("A", ODD)
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_commands_of_real_templates_deliver_variables_unchanged() {
    let commands = [
        "chmod +x {{.Path}}; {{.Vars}} {{.Path}}",
        "sudo env {{ .Vars }} {{ .Path }}",
        "sudo -S bash -c '{{ .Vars }} {{ .Path }}'",
        "sudo -H sh -c '{{ .Vars }} {{ .Path }}'",
        r#"sudo bash -c "{{.Vars}} {{.Path}}""#,
        "echo 'pw' | sudo -S sh -c '{{.Vars}} {{.Path}}'",
        "echo pw | {{ .Vars }} sudo -E -S sh '{{ .Path }}'",
        "sudo -E -S sh '{{ .Path }}'",
    ];
    let steps = commands.map(|line| show_variable().execute_command(line));
    assert_eq!(output_of(steps).await, [ODD; 8]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_command_passes_arguments_and_a_format_is_taken_as_written() {
    let output = output_of([
        Shell::inline([r#"echo "$@""#]).execute_command("{{ .Path }} --version 1.2 # note"),
        Shell::inline([r#"echo "$X_A""#])
            .env("A", "$USER")
            .env_var_format(r#"X_%s="%s" "#),
    ]);
    assert_eq!(output.await, ["--version 1.2", "builder"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn sudo_keeps_the_variables() {
    let step = Shell::inline([r#"printf '%s\n' "$USER $HOME $A""#, "cat"]);
    let output = output_of([step.env("A", format!("{ODD}\nend")).sudo(true)]).await;
    assert_eq!(output, [format!("root /root {ODD}"), "end".to_owned()]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_file_of_variables_is_private_and_removed() {
    let own = "stat -c %a {{.EnvVarFile}}; sudo sh -c '. {{.EnvVarFile}} && {{.Path}}'";
    let output = output_of([
        show_variable().use_env_var_file(true),
        show_variable().use_env_var_file(true).execute_command(own),
        Shell::inline(["rm $0; find /tmp -type f ! -name '*.pid'"]),
    ]);
    assert_eq!(output.await, [ODD, "600", ODD]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_script_is_saved_where_asked_and_kept_only_if_asked() {
    let show_path = || Shell::inline([r#"echo "$0""#]);
    let output = output_of([
        Shell::inline(["mkdir '/opt/a b'"]),
        Shell::inline([r#"dirname "$0""#]).remote_folder("/opt/a b/"),
        show_path().remote_folder("/opt/a b").remote_file("it's.sh"),
        show_path().remote_path("-x").execute_command("{{.Path}}"),
        show_path().remote_path("/opt/a b/kept").skip_clean(true),
        Shell::inline(["ls -A '/opt/a b'"]),
    ]);
    assert_eq!(
        output.await,
        [
            "/opt/a b",
            "/opt/a b/it's.sh",
            "./-x",
            "/opt/a b/kept",
            "kept"
        ]
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_missing_remote_folder_is_named() {
    let emulator = sandbox().await;
    let step = Shell::inline(["true"]).remote_path("/absent/a.sh");
    let run = run(&emulator, trial!().provision(step).build().unwrap()).await;

    assert!(run.error_text().ends_with("| cannot save /absent/a.sh"));
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_inline_shebang_picks_the_interpreter() {
    let step = || Shell::inline(["false", "[[ a ]] && echo bash"]).inline_shebang("/bin/bash");
    let output = output_of([step(), step().execute_command("{{.Path}}")]);
    assert_eq!(output.await, ["bash", "bash"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_binary_script_arrives_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("installer");
    std::fs::write(
        &path,
        b"#!/bin/sh\ntail -c 4 $0 | od -An -tx1; exit\n\xff\r\n\0",
    )
    .unwrap();
    let output = output_of([
        Shell::script(path).binary(true),
        Shell::script("/usr/bin/uname").binary(true),
    ]);
    assert_eq!(output.await, [" ff 0d 0a 00", "Linux"]);
}

#[tokio::test]
async fn every_kind_of_script_takes_one_command_whose_line_holds_no_secret() {
    let emulator = recorder().await;
    let step = || Shell::inline(["deploy"]).secret_env("TOKEN", "hunter2");
    let config = trial!()
        .provision(step().sudo(true))
        .provision(step().use_env_var_file(true))
        .provision(step().execute_command("echo hunter2 | sudo -S env {{.Vars}} {{.Path}}"));
    let config = config.build().unwrap();
    assert!(!format!("{config:?}").contains("hunter2"));
    let run = run(&emulator, config).await;
    run.outcome();

    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let lines = activity.commands().iter().map(|command| command.line());
    assert_eq!(
        lines
            .filter(|line| line.contains("gce_image_program"))
            .count(),
        3
    );
    assert!(
        !activity
            .commands()
            .iter()
            .any(|it| it.line().contains("hunter2"))
    );
    assert!(activity.uploads().is_empty());
}

#[test]
fn settings_that_cannot_work_are_refused_offline() {
    let shell = || Shell::inline(["true"]);
    let problems: Diagnostics = trial!()
        .provision(shell().execute_command("echo pw | sh {{.Script}}"))
        .provision(shell().execute_command("sh {{.Path"))
        .provision(shell().execute_command(". {{.EnvVarFile}}").sudo(true))
        .provision(shell().env_var_format("%s").inline_shebang(" "))
        .provision(
            shell()
                .remote_folder("~/a")
                .remote_file("b/")
                .remote_path("c"),
        )
        .provision(shell().pause_after("soon").start_retry_timeout("0s"))
        .provision(Step::new(shell()).name("").pause_before("1m").timeout("1m"))
        .provision(File::content("", "/a").generated(true))
        .on_error(Reboot::new().command("").timeout("0s"))
        .build()
        .unwrap_err();
    assert_snapshot!(problems, @r#"
    17 problems:
      provision[0].execute_command: not a valid command: ".Script" is none of {{.Path}}, {{.Vars}} and {{.EnvVarFile}}
      provision[1].execute_command: not a valid command: a {{ has no }}
      provision[2].sudo: it does not go with execute_command, env_var_format or use_env_var_file; put sudo into execute_command
      provision[2].execute_command: without {{.Path}} it cannot find the script
      provision[2].execute_command: {{.EnvVarFile}} needs use_env_var_file
      provision[3].inline_shebang: " " is not a valid #! line: name a program, on one line
      provision[3].env_var_format: "%s" is not a valid format: use %s for the name, then %s for the value, and %% for a percent sign
      provision[4].remote_folder: ~ is not expanded; a relative path starts at the user's home
      provision[4].remote_file: "b/" is a folder; name a file
      provision[4].remote_file: remote_path names the file already
      provision[5].start_retry_timeout: a timeout must be longer than zero
      provision[5].pause_after: "soon" is not a valid duration: expected numbers with units, such as 90s or 1h30m
      provision[6].name: a name must not be blank
      provision[6].timeout: it includes pause_before, so it must be longer
      provision[7].generated: only an upload has a local source
      on_error.command: it is blank, or holds a NUL character
      on_error.timeout: a timeout must be longer than zero
    "#);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn variables_survive_nested_quotes_and_a_format_with_single_quotes() {
    let step = |line: &str| show_variable().execute_command(line);
    let output = output_of([
        step(r#"sudo sh -c "sh -c '{{.Vars}} {{.Path}}'""#),
        step(r#"sudo sh -c 'sh -c "{{.Vars}} {{.Path}}"'"#),
        step(r#"sh -c "sh -c \"{{.Vars}} '{{.Path}}'\"""#),
        step(r"sh -c 'sh -c '\''{{.Vars}} {{.Path}}'\'"),
        step("sh -c '{{.Vars}} {{.Path}}'").env_var_format("%s='%s' "),
        step("sh -c '{{.Vars}} {{.Path}}'").env_var_format("export %s='%s'; "),
        show_variable().env_var_format("%s='%s' ").sudo(true),
    ]);
    assert_eq!(output.await, [ODD; 7]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn exit_code_125_is_valid_only_from_the_script() {
    let emulator = sandbox().await;
    let step = || Shell::inline(["exit 125"]).valid_exit_codes([125]);
    let config = trial!()
        .provision(step())
        .provision(step().remote_folder("/absent"));
    let text = run(&emulator, config.build().unwrap()).await.error_text();

    assert!(
        text.starts_with("step 2 of 2 (shell: exit 125): the script did not start"),
        "{text}"
    );
}

#[test]
fn debug_hides_the_command_of_a_reboot() {
    let step = Reboot::new().command("echo hunter2 | sudo -S reboot");
    assert!(!format!("{step:?}").contains("hunter2"));
}
