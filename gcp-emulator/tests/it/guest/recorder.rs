use gcp_emulator::Guest;
use russh_sftp::protocol::FileAttributes;

use super::client::outcome_of;
use super::files::upload;
use super::vm::{USER, Vm};

#[tokio::test]
async fn a_command_is_recorded_with_its_input_and_says_that_it_did_not_run() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    let input = b"0123456789".repeat(300_000);
    let outcome = vm.log_in().await.run("echo hi; exit 3", &input).await;
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(0), ""));
    assert!(outcome.stderr.contains("nothing ran"));

    vm.delete().await;
    let activity = vm.emulator().guest_activity("vm").unwrap();
    let [command] = activity.commands() else {
        panic!("{activity:?}");
    };
    assert_eq!((command.user(), command.line()), (USER, "echo hi; exit 3"));
    assert!(command.stdin() == input);
}

#[tokio::test]
async fn a_client_that_leaves_its_input_open_is_answered_too() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    let client = vm.log_in().await;
    let (incoming, outgoing) = client.channel().await.split();
    outgoing.exec(true, "true").await.unwrap();
    assert_eq!(outcome_of(incoming).await.status, Some(0));
}

#[tokio::test]
async fn a_startup_script_is_recorded_and_the_console_says_so() {
    let vm = Vm::start(Guest::Recorder, &[("startup-script", "exit 1")]).await;
    let console = vm.console_with("Finished running startup scripts.").await;
    assert!(console.contains("nothing ran"), "{console}");
    let activity = vm.emulator().guest_activity("vm").unwrap();
    assert_eq!(activity.commands()[0].line(), "startup-script");
    assert_eq!(activity.commands()[0].stdin(), b"exit 1");
}

#[tokio::test]
async fn an_upload_is_listed_as_it_ended_up_and_goes_into_the_image() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    let client = vm.log_in().await;
    let sftp = client.sftp().await;
    upload(&sftp, "/opt/never-made/part", b"text").await;
    let mode = FileAttributes {
        permissions: Some(0o750),
        ..FileAttributes::empty()
    };
    sftp.set_metadata("/opt/never-made/part", mode)
        .await
        .unwrap();
    sftp.rename("/opt/never-made/part", "/opt/tool")
        .await
        .unwrap();

    let activity = vm.emulator().guest_activity("vm").unwrap();
    let uploads = activity.uploads().iter();
    let uploads: Vec<_> = uploads
        .map(|it| (it.path(), it.contents(), it.mode()))
        .collect();
    assert_eq!(uploads, [("/opt/tool", &b"text"[..], 0o750)]);

    let next = vm.successor("next", &[]).await;
    let client = next.log_in().await;
    assert_eq!(
        client.sftp().await.read("/opt/tool").await.unwrap(),
        b"text"
    );
}

#[test]
fn a_guest_is_parsed_from_its_name() {
    for guest in [Guest::Sandbox, Guest::Recorder] {
        assert_eq!(guest.to_string().parse::<Guest>().unwrap(), guest);
    }
    let error = "docker".parse::<Guest>().unwrap_err().to_string();
    assert!(error.contains("docker") && error.contains("recorder"));
}
