//! The PowerShell and batch steps.

use gce_image::{ErrorKind, ExecutionPolicy, PowerShell, Shell, Source, Step, WindowsShell};
use gcp_emulator::Emulator;

use crate::support::{Run, config, recorder, remains, run, trial};

const ODD: &str = r#"it's "$(x)" `n & <a> %OS% ‘é’ “日本” \"#;
const PASSWORD: &str = r#"swordfish'"$&<é"#;

async fn build(emulator: &Emulator, steps: impl IntoIterator<Item = Step>) -> Run {
    let config = config!(Source::family("windows-2022")).skip_create_image(true);
    let config = steps
        .into_iter()
        .fold(config, |config, step| config.provision(step));
    run(emulator, config.build().unwrap()).await
}

/// `text` as UTF-8, with a mark and CRLF, and as UTF-16 of either order.
fn saved_forms(text: &str, extension: &str) -> (tempfile::TempDir, Vec<std::path::PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let forms = [
        text.into(),
        windows.clone().into(),
        Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)),
        Vec::from_iter(windows.encode_utf16().flat_map(u16::to_be_bytes)),
    ];
    let save = |(number, bytes)| {
        let path = folder.path().join(format!("{number}.{extension}"));
        std::fs::write(&path, bytes).unwrap();
        path
    };
    let paths = forms.into_iter().enumerate().map(save).collect();
    (folder, paths)
}

#[tokio::test]
async fn a_script_takes_one_command_whose_line_holds_no_secret() {
    let emulator = recorder().await;
    let step = PowerShell::inline(["Install-It"])
        .secret_env("TOKEN", "hunter2")
        .elevated("admin", PASSWORD);
    assert!(!format!("{step:?}").contains("swordfish"));
    let run = build(&emulator, [step.into()]).await;
    run.outcome();

    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let is_step = |command: &&gcp_emulator::GuestCommand| !command.stdin().is_empty();
    let [command] = Vec::from_iter(activity.commands().iter().filter(is_step))[..] else {
        panic!("{activity:?}")
    };
    let source = command.script().unwrap();
    assert!(!source.contains("hunter2") && !source.contains("swordfish"));
    let input = String::from_utf8_lossy(command.stdin());
    let (job, script) = input.split_once('\n').unwrap();
    assert_eq!(script, "Install-It\n");
    let job: serde_json::Value = serde_json::from_str(job).unwrap();
    assert_eq!(job["account"], format!("admin\n{PASSWORD}"));
    let saved_for_the_task = job["task_job"].as_str().unwrap();
    assert!(saved_for_the_task.contains("TOKEN=hunter2"));
    assert!(!saved_for_the_task.contains("swordfish"));
}

#[tokio::test]
async fn a_batch_file_arrives_as_utf_8_with_crlf_however_it_was_saved() {
    let emulator = recorder().await;
    let (_folder, paths) = saved_forms("echo é\necho b", "cmd");
    let binary = WindowsShell::script(&paths[0]).binary(true);
    let steps = [WindowsShell::scripts(paths).into(), binary.into()];
    let run = build(&emulator, steps).await;
    run.outcome();

    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let inputs = activity.commands().iter().map(|command| command.stdin());
    let scripts = inputs.filter_map(|input| Some(str::from_utf8(input).ok()?.split_once('\n')?.1));
    let mut expected = vec!["echo é\r\necho b\r\n"; 4];
    expected.push("echo é\necho b");
    assert_eq!(Vec::from_iter(scripts), expected);
}

#[tokio::test]
async fn a_step_for_the_other_system_fails_before_anything_is_made() {
    let emulator = recorder().await;
    let on_windows = build(&emulator, [Shell::inline(["id"]).into()]).await;
    let on_linux = trial!().provision(WindowsShell::inline(["ver"]));
    let on_linux = run(&emulator, on_linux.build().unwrap()).await;

    for (run, text) in [
        (on_windows, "step 1 (shell: id): it needs a POSIX shell"),
        (on_linux, "step 1 (windows-shell: ver): it needs a Windows"),
    ] {
        assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
        assert!(run.error_text().contains(text), "{}", run.error_text());
        assert!(emulator.guest_activity(&run.vm_name()).is_none());
    }
    assert_eq!(remains(&emulator), [""; 0]);
}

#[test]
fn each_mistake_is_reported_with_its_setting() {
    let folder = tempfile::tempdir().unwrap();
    let latin = folder.path().join("latin.ps1");
    std::fs::write(&latin, b"'caf\xe9'").unwrap();
    let step = PowerShell::script(latin)
        .env("LONG", "x".repeat(40_000))
        .execute_command("run {{.Path}}")
        .execution_policy(ExecutionPolicy::AllSigned);
    let problems = trial!().provision(step).build().unwrap_err().to_string();
    for text in [
        "latin.ps1: the text is not valid UTF-8",
        "at most 32,766 characters",
        "execution_policy: it does not go with execute_command",
    ] {
        assert!(problems.contains(text), "{problems}");
    }
}

mod interop {
    use gce_image::{Event, File, OutputStream};

    use super::*;
    use crate::support::sandbox;

    /// Prints what is in the steps' folder, apart from its own script.
    fn list_leftovers() -> Step {
        PowerShell::inline([
            r"$files = Get-ChildItem C:\Windows\Temp -Filter gce-image-* | ? FullName -ne $PSCommandPath",
            "$files = $files | ? BaseName -ne (Get-Item $PSCommandPath).BaseName",
            "$tasks = Get-ScheduledTask | ? TaskName -like gce-image-*",
            r#""left: [$($files.Name)$($tasks.TaskName)]""#,
        ])
        .into()
    }

    fn may_fail(step: impl gce_image::Provisioner + 'static) -> Step {
        Step::new(step).name("x").continue_on_error(true)
    }

    fn lines(run: &Run, wanted: OutputStream) -> Vec<&str> {
        let lines = run.events.iter().filter_map(|event| match event {
            Event::Output { stream, line, .. } if *stream == wanted => Some(line.as_str()),
            _ => None,
        });
        lines.collect()
    }

    #[track_caller]
    fn assert_printed(run: &Run, expected: &[&str]) {
        run.outcome();
        let errors = lines(run, OutputStream::Stderr);
        assert_eq!(lines(run, OutputStream::Stdout), expected, "{errors:#?}");
    }

    /// Why each step that may fail did so.
    fn failures(run: &Run) -> Vec<String> {
        let warnings = run.warnings().into_iter();
        let reason =
            |text: String| Some(text.split_once("(x): ")?.1.rsplit(" ended ").next()?.into());
        warnings.filter_map(reason).collect()
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn exits_and_exceptions_decide_a_step() {
        let (_folder, lenient) = saved_forms("No-Such-Command\n'went on'\nGet-Item /none", "ps1");
        let (_folder, broken) = saved_forms("'never'\nif (", "ps1");
        let steps = [
            may_fail(PowerShell::inline(["exit 3"]).valid_exit_codes([3])),
            may_fail(PowerShell::inline(["cmd /c exit 4", "'after'"])),
            may_fail(PowerShell::inline(["throw 'ö <&>'", "'never'"])),
            may_fail(PowerShell::script(&lenient[0])),
            may_fail(PowerShell::script(&broken[0])),
            may_fail(WindowsShell::inline(["@exit /b 5"])),
            may_fail(
                PowerShell::inline(["'never'"])
                    .remote_path(r"Q:\a.ps1")
                    .valid_exit_codes([125]),
            ),
            list_leftovers(),
        ];
        let run = build(&sandbox().await, steps).await;

        assert_printed(&run, &["after", "went on", "left: []"]);
        let codes = [4, 1, 1, 5, 125].map(|code| format!("with exit code {code}"));
        assert_eq!(failures(&run), codes);
        let errors = lines(&run, OutputStream::Stderr).join("\n");
        assert!(errors.contains("ö <&>"), "{errors}");
        assert!(errors.contains(r"cannot save Q:\a.ps1"), "{errors}");
        assert!(!errors.contains("CLIXML"), "{errors}");
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn variables_and_scripts_arrive_unchanged() {
        let (_folder, paths) = saved_forms("'é日本'\n", "ps1");
        let show = || PowerShell::inline(["$env:ODD"]).env("ODD", ODD);
        let command = r#"powershell -Command "$env:ODD = 1; . '{{.Vars}}'; & '{{.Path}}'""#;
        let date = "2030-01-02T03:04:05Z";
        let steps = [
            PowerShell::inline(["$env:ODD; $env:DATE; $env:TOKEN"])
                .env("ODD", ODD)
                .env("DATE", date)
                .secret_env("TOKEN", "hunter2")
                .use_pwsh(true)
                .into(),
            show().execute_command(command).into(),
            show().env_var_format("$env:%s='%s';").into(),
            PowerShell::scripts(&paths[1..3]).into(),
            WindowsShell::inline(["@echo %WORD%"])
                .env("WORD", "é $x")
                .into(),
            list_leftovers(),
        ];
        let run = build(&sandbox().await, steps).await;

        let expected = [
            ODD, date, "<secret>", ODD, ODD, "é日本", "é日本", "é $x", "left: []",
        ];
        assert_printed(&run, &expected);
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn an_elevated_script_gives_its_streams_and_code_and_leaves_nothing() {
        let script = [
            "$env:VALUE",
            "[Console]::Error.WriteLine('wärning')",
            r#""found: [$(Get-ChildItem C:\Windows\Temp -File | Select-String -SimpleMatch $env:PART -List)]""#,
            "exit 7",
        ];
        let elevated = PowerShell::inline(script).env("VALUE", ODD);
        let steps = [
            may_fail(
                elevated
                    .env("PART", "swordfish")
                    .elevated("admin", PASSWORD),
            ),
            PowerShell::inline(["'system'"])
                .elevated("SYSTEM", "")
                .into(),
            list_leftovers(),
        ];
        let run = build(&sandbox().await, steps).await;

        assert_printed(&run, &[ODD, "found: []", "system", "left: []"]);
        assert_eq!(lines(&run, OutputStream::Stderr), ["wärning"]);
        assert_eq!(failures(&run), ["with exit code 7"]);
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn a_script_that_takes_too_long_is_ended_and_removed() {
        let endless = PowerShell::inline([r"$PID > C:\pid", "Start-Sleep 600"]);
        let check = r"if (Test-Path C:\pid) { Get-Process -Id (Get-Content C:\pid) -ErrorAction Ignore | ? { -not $_.HasExited -and $_.WorkingSet64 } }";
        let steps = [
            may_fail(endless.elevated("SYSTEM", "")).timeout("15s"),
            PowerShell::inline([check]).into(),
            list_leftovers(),
        ];
        let run = build(&sandbox().await, steps).await;

        assert_printed(&run, &["left: []"]);
        assert_eq!(failures(&run), ["it took longer than 15s"]);
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn files_go_both_ways_and_a_kept_script_stays() {
        let folder = tempfile::tempdir().unwrap();
        let kept = PowerShell::inline(["'é'"]).remote_path(r"C:\it's here\b.ps1");
        let steps = [
            File::content(ODD, r"C:\it's here\a é.txt").into(),
            kept.skip_clean(true).into(),
            File::download_matching(r"C:\it's here\*", folder.path()).into(),
            may_fail(File::download_matching(r"C:\none\*", folder.path())),
        ];
        let run = build(&sandbox().await, steps).await;

        assert_printed(&run, &["é"]);
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(read("a é.txt"), ODD);
        assert_eq!(read("b.ps1"), "\u{feff}'é'\n");
        assert_eq!(
            failures(&run),
            [r#"nothing on the guest matches "C:\\none\\*""#]
        );
    }
}
