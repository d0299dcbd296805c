use std::fs;
use std::path::Path;
use std::process::{Output, Stdio};

use gcp_comm::{Connector, HostKeys, KeyKind, Login, PrivateKey, Ssh, Target};
use gcp_emulator::Emulator;

use crate::example;

/// A VM, and the files in `folder` with which `remote` reaches it.
struct Vm {
    emulator: Emulator,
    address: String,
}

impl Vm {
    async fn start(folder: &Path) -> Self {
        let emulator = Emulator::start().await.unwrap();
        let key = PrivateKey::generate(KeyKind::default()).await.unwrap();
        let address = emulator
            .add_vm("web", &format!("me:{}", key.public_key()))
            .await
            .unwrap();
        fs::write(folder.join("key"), key.to_openssh().unwrap().expose()).unwrap();

        let (file, host) = (
            folder.join("known_hosts"),
            format!("[{address}]:{}", emulator.ssh_port()),
        );
        let record = HostKeys::verify_with(move |key| {
            fs::write(&file, format!("{host} {key}\n")).unwrap();
            async { Ok(()) }
        });
        let target = Target::new(&address, Login::key("me", key)).host_keys(record);
        Ssh::builder()
            .port(emulator.ssh_port())
            .build()
            .connect(&target)
            .await
            .unwrap();
        Self { emulator, address }
    }

    async fn remote(&self, folder: &Path, arguments: &[&str]) -> Output {
        let mut remote = example("remote")
            .args([
                "--host",
                &self.address,
                "--port",
                &self.emulator.ssh_port().to_string(),
            ])
            .args([
                "--user",
                "me",
                "--key",
                "key",
                "--known-hosts",
                "known_hosts",
            ])
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // Held open, as a terminal would be.
        let _stdin = remote.stdin.take();
        remote.wait_with_output().await.unwrap()
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn remote_moves_folders_and_exits_with_the_commands_code() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let vm = Vm::start(here).await;
    fs::create_dir(here.join("site")).unwrap();
    fs::write(here.join("site/index"), "hello").unwrap();

    assert!(
        vm.remote(here, &["upload", "site", "/tmp"])
            .await
            .status
            .success()
    );
    let run = vm
        .remote(here, &["run", "cat /tmp/site/index; exit 7"])
        .await;
    let download = vm
        .remote(
            here,
            &["--transfer", "sftp", "download", "/tmp/site/", "copy"],
        )
        .await;

    assert_eq!(
        (run.status.code(), run.stdout.as_slice()),
        (Some(7), &b"hello"[..])
    );
    assert!(download.status.success(), "{download:?}");
    assert_eq!(
        fs::read_to_string(here.join("copy/index")).unwrap(),
        "hello"
    );
}

#[tokio::test]
async fn remote_refuses_an_unknown_host_and_wrong_usage() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let vm = Vm::start(here).await;
    fs::write(here.join("known_hosts"), "").unwrap();

    let refused = vm.remote(here, &["run", "true"]).await;

    assert_eq!(refused.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&refused.stderr).contains("known_hosts"),
        "{refused:?}"
    );
    assert_eq!(
        vm.remote(here, &["--transfer", "ftp", "run", "true"])
            .await
            .status
            .code(),
        Some(2)
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_custom_communicator_conforms() {
    let output = example("custom_communicator").output().await.unwrap();

    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok      folders_go_there_and_back"));
}
