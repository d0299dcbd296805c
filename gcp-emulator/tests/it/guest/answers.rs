//! The answers that a test gives to recorded commands.

use gcp_emulator::{Emulator, ErrorKind, Guest, GuestAnswer};

use super::files::upload;
use super::vm::{Vm, compute};
use crate::fixtures::DEBIAN;

async fn answering(answers: impl IntoIterator<Item = GuestAnswer>) -> Vm {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    for answer in answers {
        vm.emulator().add_answer(answer).unwrap();
    }
    vm
}

#[tokio::test]
async fn a_command_with_the_text_in_its_line_or_input_gets_the_answer() {
    let long = "0123456789".repeat(100_000);
    let answer = GuestAnswer::to("nginx -t").exit_code(3);
    let vm = answering([answer.stdout(long.as_str()).stderr("broken\n")]).await;
    let client = vm.log_in().await;

    for (line, input) in [("sudo nginx -t", ""), ("sh", "cd /\nnginx -t\n")] {
        let outcome = client.run(line, input.as_bytes()).await;
        assert_eq!((outcome.status, &*outcome.stderr), (Some(3), "broken\n"));
        assert!(outcome.stdout == long);
    }
    let other = client.run("nginx -v", b"").await;
    assert_eq!((other.status, other.stdout.as_str()), (Some(0), ""));
    assert!(other.stderr.contains("nothing ran"));
    let activity = vm.emulator().guest_activity("vm").unwrap();
    assert_eq!(activity.commands()[1].stdin(), b"cd /\nnginx -t\n");
}

#[tokio::test]
async fn the_oldest_answer_is_given_until_it_is_used_up() {
    let first = GuestAnswer::to("apt").exit_code(100).times(2);
    let vm = answering([first, GuestAnswer::to("update").exit_code(1).times(1)]).await;
    let client = vm.log_in().await;
    for status in [100, 100, 1, 0] {
        assert_eq!(client.run("apt update", b"").await.status, Some(status));
    }
}

#[tokio::test]
async fn the_latest_upload_counts_for_a_command_that_names_it() {
    let vm = answering([GuestAnswer::to("migrate").exit_code(4)]).await;
    let client = vm.log_in().await;
    let sftp = client.sftp().await;
    upload(&sftp, "/tmp/up.sh", b"migrate\n").await;
    for (line, status) in [
        ("sh /tmp/up.sh", 4),
        ("cd /tmp && ./up.sh", 4),
        ("sh /tmp/setup.sh", 0),
        ("cat /tmp/up.sha256", 0),
    ] {
        assert_eq!(client.run(line, b"").await.status, Some(status), "{line}");
    }
    upload(&sftp, "/tmp/up.sh", b"echo mended\n").await;
    assert_eq!(client.run("sh /tmp/up.sh", b"").await.status, Some(0));
}

#[tokio::test]
async fn the_console_shows_the_answer_to_a_startup_script() {
    let compute = compute(Guest::Recorder).await;
    let answer = GuestAnswer::to("mount").exit_code(32).stdout("no disk\n");
    compute.emulator.add_answer(answer).unwrap();
    let vm = Vm::insert(compute, "vm", DEBIAN, &[("startup-script", "mount -a")]).await;
    let console = vm.console_with("Finished running startup scripts.").await;
    assert!(console.contains("startup-script: no disk"), "{console}");
    assert!(console.contains("error: exit status 32"), "{console}");
}

#[tokio::test]
async fn an_answer_without_a_text_or_a_use_is_refused() {
    let emulator = Emulator::builder().guest(Guest::Recorder).start();
    let emulator = emulator.await.unwrap();
    for (answer, cause) in [
        (GuestAnswer::to(""), "needs a text"),
        (GuestAnswer::to("ls").times(0), "at least 1"),
    ] {
        let error = emulator.add_answer(answer).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_sandbox_takes_no_answer() {
    let emulator = Emulator::builder().guest(Guest::Sandbox).start();
    let emulator = emulator.await.unwrap();
    let error = emulator.add_answer(GuestAnswer::to("ls")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.advice().unwrap().contains("Guest::Recorder"));
}
