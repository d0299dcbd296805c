//! What the sandbox must never do to the machine that it runs on.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use gcp_emulator::Guest;
use needs_sandbox::needs_sandbox;
use russh_sftp::protocol::StatusCode;
use tempfile::TempDir;

use super::files::{refusal, upload};
use super::vm::{Vm, eventually};

/// Set for a copy of this program, to a word by which its guest's process can be found.
const MARK: &str = "GUEST_TEST_MARK";

fn open_folder() -> TempDir {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    folder
}

/// This test program again, with its temporary files in `folder`.
fn rerun(filters: &[&str], folder: &TempDir) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command
        .args(filters)
        .env("TMPDIR", folder.path())
        .current_dir("/");
    command
}

fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap().flatten();
    entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect()
}

fn is_running(mark: &str) -> bool {
    names_in("/proc").iter().any(|process| {
        let line = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).contains(mark)
    })
}

async fn start_marked_process(mark: &str) -> Vm {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let line = format!("trap '' TERM HUP; echo up; sleep 600; : {mark}");
    vm.log_in().await.start(&line).await;
    assert!(is_running(mark));
    vm
}

#[needs_sandbox]
#[tokio::test]
async fn a_guest_sees_nothing_private_of_the_host() {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let client = vm.log_in().await;
    assert_eq!(client.output("ls -A /home").await, "tester\n");
    let private = "for folder in /root /opt /mnt /sys /etc/ssh /etc/ssl; do ls -A $folder; done";
    assert_eq!(client.output(private).await, "");
    client
        .output("test ! -e /etc/shadow; test ! -w /proc/sys/kernel/core_pattern")
        .await;
    assert!(
        !client
            .output("env; cat /proc/1/environ")
            .await
            .contains("CARGO")
    );

    for kind in ["net", "pid", "mnt", "ipc", "uts", "user"] {
        let link = format!("/proc/self/ns/{kind}");
        let theirs = client.output(&format!("readlink -n {link}")).await;
        assert_ne!(Path::new(&theirs), std::fs::read_link(link).unwrap());
    }
    let users = client.output("cat /proc/self/uid_map").await;
    assert_ne!(
        users.split_whitespace().nth(1),
        Some("0"),
        "it is the host's root"
    );
}

#[needs_sandbox]
#[tokio::test]
async fn no_path_or_link_leads_to_the_host() {
    let folder = open_folder();
    std::fs::write(folder.path().join("file"), "the host's").unwrap();
    let path = folder.path().display();

    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let client = vm.log_in().await;
    let sftp = client.sftp().await;
    client.output(&format!("ln -s {path} link")).await;
    let routes = [
        format!("{path}"),
        format!("../../../..{path}"),
        format!("/proc/1/root{path}"),
        "link".into(),
    ];
    for route in &routes {
        assert_eq!(
            refusal(sftp.read(format!("{route}/file")).await),
            StatusCode::NoSuchFile
        );
    }
    client.output(&format!("mkdir {path}")).await;
    for (n, route) in routes.iter().enumerate() {
        upload(&sftp, &format!("{route}/{n}"), b"the guest's").await;
    }
    assert_eq!(client.output("ls link/").await, "0\n1\n2\n3\n");
    assert_eq!(names_in(&folder), ["file"]);
}

#[needs_sandbox]
#[tokio::test]
async fn no_process_outlives_the_emulator() {
    let mark = uuid::Uuid::new_v4().to_string();
    drop(start_marked_process(&mark).await);
    assert!(!is_running(&mark));
}

#[needs_sandbox]
#[tokio::test]
async fn nothing_outlives_a_killed_emulator() {
    if let Ok(mark) = std::env::var(MARK) {
        let _vm = start_marked_process(&mark).await;
        println!("{mark}");
        return tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    }
    let (folder, mark) = (open_folder(), uuid::Uuid::new_v4().to_string());
    let mut command = rerun(
        &["nothing_outlives_a_killed_emulator", "--nocapture"],
        &folder,
    );
    let mut emulator = command
        .env(MARK, &mark)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(emulator.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(&mark)));

    emulator.kill().unwrap();
    emulator.wait().unwrap();
    eventually(async || (!is_running(&mark) && names_in(&folder).is_empty()).then_some(())).await;
}

#[needs_sandbox]
#[test]
fn a_caller_who_is_not_root_gets_the_same_sandbox_and_no_leftovers() {
    let folder = open_folder();
    let tests = [
        "an_image_keeps_files",
        "until_a_reboot",
        "the_sandbox_serves_sftp",
        "nothing_private",
        "leads_to_the_host",
    ];
    let mut command = rerun(&tests, &folder);
    if folder.path().metadata().unwrap().uid() == 0 {
        command.uid(60123).gid(60123);
    }
    let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(
        report.contains(&format!("ok. {} passed", tests.len())),
        "{report}"
    );
    assert_eq!(names_in(&folder), [""; 0]);
}
