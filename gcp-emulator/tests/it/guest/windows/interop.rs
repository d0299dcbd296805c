//! The sandbox as Windows, with real PowerShell.

use gcp_emulator::Guest;

use super::{SSH, boot_time, powershell, wait_for_boots, wait_until_off, windows};

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn lines_and_batch_files_run_as_in_cmd() {
    let vm = windows(Guest::Sandbox, &[SSH]).await;
    let client = vm.log_in().await;
    let batch = "@echo off\r\nrem a & echo no\r\nset \"Word=a & é\"\r\necho \"%WORD%\" %~1 100%%%none%\r\nexit /b 3010\r\necho no";
    let too_long = format!("echo {}", "x".repeat(8187));
    let cases = [
        (r"cat >C:\Windows\Temp\a.cmd", batch, "", 0),
        (
            r#"call c:/Windows/Temp/a.cmd "x y""#,
            "",
            "\"a & é\" x y 100%\r\n",
            3010,
        ),
        (
            "echo a^&b& echo %computername% %none%",
            "",
            "a&b\r\nVM %none%\r\n",
            0,
        ),
        ("false && echo no || echo yes", "", "yes\r\n", 0),
        (
            "echo a>f& echo b>>f& echo c 1>&2& type f",
            "",
            "a\r\nb\r\n",
            0,
        ),
        (r#"cmd /d /s /c "echo a&& exit -1""#, "", "a\r\n", u32::MAX),
        (
            r#"printf [%s] "a b" "" c\"d e\f "g\\" $x *"#,
            "",
            r#"[a b][][c"d][e\f][g\][$x][*]"#,
            0,
        ),
        ("no-such-program", "", "", 1),
        ("echo a | more", "", "", 255),
        (&too_long, "", "", 1),
    ];
    for (line, stdin, stdout, status) in cases {
        let outcome = client.run(line, stdin.as_bytes()).await;
        let got = (outcome.stdout.as_str(), outcome.status);
        assert_eq!(got, (stdout, Some(status)), "{line}: {}", outcome.stderr);
    }
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn powershell_has_drives_batch_files_tasks_and_wide_exit_codes() {
    let script = r#"
        $ErrorActionPreference = 'Stop'
        [Console]::In.ReadToEnd()
        Set-Content C:\Windows\Temp\a.cmd 'echo %1 %USERNAME%', 'exit /b 7'
        & "$env:TEMP\a.cmd" direct
        $LASTEXITCODE
        Test-Path 'HKLM:\SOFTWARE\Microsoft'
        [Security.Cryptography.SHA256]::Create().ComputeHash([byte[]]@()).Length
        $action = New-ScheduledTaskAction -Execute cmd.exe -Argument '/c C:\Windows\Temp\a.cmd task >C:\log'
        $null = Register-ScheduledTask job -Action $action -User SYSTEM -RunLevel Highest
        Start-ScheduledTask job
        while ((Get-ScheduledTask job).State -eq 'Running') { Start-Sleep -Milliseconds 20 }
        (Get-ScheduledTaskInfo job).LastTaskResult
        Get-Content C:\log
        $null = Register-ScheduledTask job -Force -Action (New-ScheduledTaskAction sleep infinity)
        Start-ScheduledTask job
        Stop-ScheduledTask job
        (Get-ScheduledTaskInfo job).LastTaskResult
        Unregister-ScheduledTask job -Confirm:$false
        @(Get-ScheduledTask job -ErrorAction SilentlyContinue).Count
        exit 3010"#;
    let vm = windows(Guest::Sandbox, &[SSH]).await;
    let outcome = vm.log_in().await.run(&powershell(script), b"input").await;
    let lines: Vec<_> = outcome.stdout.lines().collect();
    let expected = [
        "input",
        "direct tester",
        "7",
        "True",
        "32",
        "7",
        "task SYSTEM",
        "267014",
        "0",
    ];
    assert_eq!(
        (&lines[..], outcome.status),
        (&expected[..], Some(3010)),
        "{}",
        outcome.stderr
    );
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn scripts_in_metadata_run_and_the_guest_restarts_and_powers_off() {
    let scripts = [
        SSH,
        ("sysprep-specialize-script-ps1", "\"sum $(1 + 2)\"; exit 4"),
        ("windows-startup-script-cmd", "echo on %COMPUTERNAME%"),
    ];
    let vm = windows(Guest::Sandbox, &scripts).await;
    let console = vm.console_with("Finished running startup").await;
    for text in [
        "script-ps1: sum 3",
        "error: exit status 4",
        "script-cmd: on VM",
    ] {
        assert!(console.contains(text), "{console}");
    }
    let before = boot_time(&vm).await;
    let restart = "powershell GCESysprep -no_shutdown; Restart-Computer -Force";
    vm.log_in().await.run(restart, b"").await;
    wait_for_boots(&vm, 2).await;
    assert!(boot_time(&vm).await > before);
    vm.log_in().await.run("GCESysprep", b"").await;
    wait_until_off(&vm).await;
}
