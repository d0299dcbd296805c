//! OpenSSH's own clients, which trust only the host keys that the guest has published.

use std::process::{Output, Stdio};

use gcp_emulator::Guest;
use russh::keys::ssh_key::LineEnding;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::vm::{KEY, USER, Vm};

struct OpenSsh {
    vm: Vm,
    folder: TempDir,
}

impl OpenSsh {
    async fn start(guest: Guest) -> Self {
        let vm = Vm::start(guest, &[("enable-guest-attributes", "TRUE")]).await;
        let folder = tempfile::tempdir().unwrap();
        let (ip, port) = (vm.address.ip(), vm.address.port());
        let keys = vm.published_host_keys().await;
        let known: String = keys
            .iter()
            .map(|key| format!("[{ip}]:{port} {key}\n"))
            .collect();
        let config = format!(
            "HostName {ip}\nPort {port}\nUser {USER}\nIdentityFile key\nIdentityAgent none\n\
             UserKnownHostsFile known_hosts\nStrictHostKeyChecking yes\nBatchMode yes\n"
        );
        std::fs::write(folder.path().join("known_hosts"), known).unwrap();
        std::fs::write(folder.path().join("config"), config).unwrap();
        KEY.write_openssh_file(folder.path().join("key"), LineEnding::LF)
            .unwrap();
        Self { vm, folder }
    }

    fn start_program(&self, program: &str, arguments: &[&str]) -> Child {
        Command::new(program)
            .args(["-F", "config"])
            .args(arguments)
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }

    async fn run(&self, program: &str, arguments: &[&str], stdin: &str) -> Output {
        let mut child = self.start_program(program, arguments);
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(stdin.as_bytes())
            .await
            .unwrap();
        child.wait_with_output().await.unwrap()
    }

    async fn copies_a_folder_there_and_back(&self) {
        let bytes: Vec<u8> = (0..=250).cycle().take(5_000_000).collect();
        let local = self.folder.path();
        std::fs::create_dir_all(local.join("tree/empty")).unwrap();
        std::fs::write(local.join("tree/big file"), &bytes).unwrap();

        let batch = "put -rp tree\nrename tree moved\nln -s 'moved/big file' link\n\
                     get -rp moved back\nget link\nls -l moved\n";
        let sftp = self.run("sftp", &["-b", "-", "vm"], batch).await;
        assert!(sftp.status.success(), "{sftp:?}");
        assert!(local.join("back/empty").is_dir());
        for copy in ["back/big file", "link"] {
            assert!(std::fs::read(local.join(copy)).unwrap() == bytes, "{copy}");
        }
    }
}

#[tokio::test]
#[ignore = "needs OpenSSH: run scripts/interop"]
async fn openssh_works_with_the_sandbox() {
    let openssh = OpenSsh::start(Guest::Sandbox).await;
    let ssh = openssh
        .run("ssh", &["vm", "tr a-z A-Z; exit 5"], "hello")
        .await;
    assert_eq!(
        (ssh.status.code(), &*ssh.stdout),
        (Some(5), &b"HELLO"[..]),
        "{ssh:?}"
    );
    let shell = openssh.run("ssh", &["-T", "vm"], "hostname").await;
    assert_eq!(shell.stdout, b"vm\n");
    openssh.copies_a_folder_there_and_back().await;
}

#[tokio::test]
#[ignore = "needs OpenSSH: run scripts/interop"]
async fn openssh_works_with_the_recorder() {
    let openssh = OpenSsh::start(Guest::Recorder).await;
    let ssh = openssh.run("ssh", &["vm", "exit 5"], "hello").await;
    assert!(ssh.status.success(), "{ssh:?}");
    let activity = openssh.vm.emulator().guest_activity("vm").unwrap();
    assert_eq!(activity.commands()[0].stdin(), b"hello");
    openssh.copies_a_folder_there_and_back().await;
}

#[tokio::test]
#[ignore = "needs OpenSSH: run scripts/interop"]
async fn a_client_that_does_not_read_holds_the_command_up() {
    let openssh = OpenSsh::start(Guest::Sandbox).await;
    let line = "timeout 2 head -c 24M /dev/zero; echo $? >/tmp/status";
    let _unread = openssh.start_program("ssh", &["vm", line]);
    let status = "until [ -s /tmp/status ]; do sleep 0.05; done; cat /tmp/status";
    assert_eq!(openssh.vm.log_in().await.output(status).await, "124\n");
}
