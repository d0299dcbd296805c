//! WinRM against the emulator's Windows guest.

use gcp_comm::{Command, Communicator, CommunicatorExt, ConnectorExt, Login, Patience};
use gcp_comm::{ServerTrust, Target, WinRm};
use gcp_emulator::{Emulator, Guest};

use crate::support::LONG;

const USER: &str = "admin";
const PASSWORD: &str = "p&ss <w\"ö'rd> $1";

fn target(host: &str) -> Target {
    Target::new(host, Login::password(USER, PASSWORD))
        .server_trust(ServerTrust::trust_on_first_use())
}

async fn connect(winrm: WinRm, target: &Target) -> Box<dyn Communicator> {
    let patience = Patience::builder().timeout(LONG).build();
    winrm.connect_when_ready(target, &patience).await.unwrap()
}

async fn start(kind: Guest) -> (Emulator, Box<dyn Communicator>) {
    let emulator = Emulator::builder().guest(kind).start().await.unwrap();
    let address = emulator.add_windows_vm("vm", USER, PASSWORD).await.unwrap();
    let winrm = WinRm::builder().port(emulator.winrm_https_port()).build();
    let guest = connect(winrm, &target(&address)).await;
    (emulator, guest)
}

#[tokio::test]
async fn special_and_non_ascii_text_arrives_unchanged() {
    let (emulator, guest) = start(Guest::Recorder).await;
    let line = r#"echo "<é> & ]]> 😀"  &amp; 'a'"#;
    guest.run(&Command::raw(line)).await.unwrap();
    let activity = emulator.guest_activity("vm").unwrap();
    assert_eq!(activity.commands().last().unwrap().line(), line);
}

#[tokio::test]
async fn a_name_with_a_letter_that_has_no_capital_logs_in() {
    let emulator = Emulator::builder().guest(Guest::Recorder);
    let emulator = emulator.start().await.unwrap();
    let address = emulator.add_windows_vm("vm", "größe", PASSWORD).await;
    let target = Target::new(address.unwrap(), Login::password("Größe", PASSWORD));
    let winrm = WinRm::builder().https(false);
    let winrm = winrm.port(emulator.winrm_http_port()).build();
    let guest = connect(winrm, &target).await;
    guest.run(&Command::raw("ver")).await.unwrap();
    let activity = emulator.guest_activity("vm").unwrap();
    assert_eq!(activity.commands().last().unwrap().user(), "größe");
}

mod interop {
    use std::time::Duration;

    use gcp_comm::{ErrorKind, Exit};

    use super::*;

    #[cfg(feature = "conformance")]
    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn winrm_conforms() {
        let (_emulator, guest) = start(Guest::Sandbox).await;
        let report = gcp_comm::conformance::run(&*guest, r"C:\Windows\Temp").await;
        assert_eq!(report.failures().count(), 0, "{report}");
    }

    #[cfg(feature = "iap")]
    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn a_slow_command_runs_through_iap_with_sealed_messages() {
        let (emulator, _) = start(Guest::Sandbox).await;
        let iap = std::sync::Arc::new(crate::iap::dialer(&emulator.cloud()));
        let winrm = WinRm::builder().https(false);
        let winrm = winrm.operation_timeout(Duration::from_millis(200)).build();
        let guest = connect(winrm, &target("vm").via(iap)).await;
        let script = Command::powershell("Start-Sleep 1;[Console]::Write($args[0])").arg("<é&😀>");
        assert_eq!(guest.run(&script).await.unwrap(), "<é&😀>");
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn a_program_gets_its_words_and_variables_unchanged() {
        let (_emulator, guest) = start(Guest::Sandbox).await;
        let words = ["", "a  b", r#"\"q" \"#, "%PATH% $x `&<|>^!", "it’s é\n"];
        let script = r#"printf '[%s]' "$TEXT" "$@"; exit 9"#;
        let command = Command::new("sh").args(["-c", script, "sh"]).args(words);
        let output = guest.output(&command.env("TEXT", "'$a’")).await.unwrap();
        let printed = String::from_utf8_lossy(output.stdout());
        assert_eq!(printed, format!("['$a’][{}]", words.join("][")));
        assert_eq!(output.exit(), &Exit::Code(9));

        let words = ["%TEMP% %TEMP:a=b%", "a & 100%"];
        let beside_raw = Command::new("printf").arg("[%s]").args(words);
        let printed = guest.run(&beside_raw.raw_arg("2>&1")).await.unwrap();
        assert_eq!(printed, format!("[{}]", words.join("][")));

        let raw = Command::raw("echo %TEXT%&& exit 5").env("TEXT", "a b");
        let output = guest.output(&raw).await.unwrap();
        assert_eq!(output.stdout().trim_ascii(), b"a b", "{output:?}");
        assert_eq!(output.exit(), &Exit::Code(5));
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn variables_stay_out_of_what_an_error_quotes() {
        let (_emulator, guest) = start(Guest::Sandbox).await;
        let script = "Write-Error bad;$i=$Error[0].InvocationInfo\n\
            \"$($i.MyCommand.Definition) $($i.Line) $args\";Get-Item absent # last";
        let command = Command::powershell(script).args(["-a", "b c"]);
        let output = guest.output(&command.env("A", "hunter2")).await.unwrap();
        let printed = String::from_utf8_lossy(output.stdout());
        assert!(printed.contains("Write-Error bad"), "{printed}");
        assert!(printed.trim_end().ends_with("-a b c"), "{printed}");
        assert!(!printed.contains("hunter2"), "{printed}");
        assert_eq!(output.exit(), &Exit::Code(1));
    }

    #[tokio::test]
    #[ignore = "needs pwsh: run scripts/interop"]
    async fn failures_are_readable() {
        let (_emulator, guest) = start(Guest::Sandbox).await;
        for (command, words) in [
            (Command::powershell("throw 'bad <é>'"), "bad <é>"),
            (Command::powershell("Get-Item absent"), "absent"),
            (Command::new("no such tool"), "no such tool"),
        ] {
            let error = guest.run(&command).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::CommandFailed);
            assert!(error.message().contains(words), "{error}");
            assert!(!error.message().contains("CLIXML"), "{error}");
        }
        let output = guest.output(&Command::raw("exit -2")).await.unwrap();
        assert_eq!(output.exit(), &Exit::Code(0xffff_fffe));
    }
}
