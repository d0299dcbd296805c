//! To and from Windows, over WinRM and SSH. Here the guest only records what it is asked.

mod interop;

use std::path::Path;

use gcp_comm::{
    Command, Communicator, CommunicatorExt, ConnectorExt, ErrorKind, GuestOs, HostKeys, Login,
    Patience, PrivateKey, ServerTrust, Ssh, Target, TransferMethod, Transferred, WinRm,
};
use gcp_emulator::{Emulator, Guest, GuestActivity, GuestCommand};

use super::put;
use crate::support::{LONG, USER, assert_fails, content, new_key};

const PASSWORD: &str = "correct horse";
const TEN_MIB: usize = 10 << 20;

struct Windows {
    emulator: Emulator,
    address: String,
    key: PrivateKey,
}

impl Windows {
    async fn start(guest: Guest) -> Self {
        let emulator = Emulator::builder().guest(guest).start().await.unwrap();
        let key = new_key().await;
        let keys = format!("{USER}:{}", key.public_key());
        let metadata = [("enable-windows-ssh", "TRUE"), ("ssh-keys", &keys)];
        let address = emulator.add_windows_vm_with("vm", USER, PASSWORD, &metadata);
        let address = address.await.unwrap();
        Self {
            emulator,
            address,
            key,
        }
    }

    async fn by_winrm(&self) -> Box<dyn Communicator> {
        let login = Login::password(USER, PASSWORD);
        let target = Target::new(&self.address, login).server_trust(ServerTrust::unchecked());
        let winrm = WinRm::default().with_default_port(self.emulator.winrm_https_port());
        let patience = Patience::builder().timeout(LONG).build();
        winrm.connect_when_ready(&target, &patience).await.unwrap()
    }

    async fn by_ssh(&self, method: Option<TransferMethod>) -> Box<dyn Communicator> {
        let login = Login::key(USER, self.key.clone());
        let target = Target::new(&self.address, login).host_keys(HostKeys::unchecked());
        let ssh = Ssh::builder().port(self.emulator.ssh_port());
        let ssh = ssh
            .guest_os(GuestOs::Windows)
            .maybe_transfer(method)
            .build();
        let patience = Patience::builder().timeout(LONG).build();
        ssh.connect_when_ready(&target, &patience).await.unwrap()
    }

    fn activity(&self) -> GuestActivity {
        self.emulator.guest_activity("vm").unwrap()
    }

    fn last_command(&self) -> GuestCommand {
        self.activity().commands().last().unwrap().clone()
    }

    /// Runs a transfer, which must take fewer than `limit` HTTP requests.
    async fn within(
        &self,
        limit: u64,
        what: &str,
        transfer: impl Future<Output = gcp_comm::Result<Transferred>>,
    ) -> Transferred {
        let before = self.activity().winrm_requests();
        let transferred = transfer.await.unwrap();
        let requests = self.activity().winrm_requests() - before;
        assert!((1..limit).contains(&requests), "{what}: {requests}");
        transferred
    }
}

/// 500 files of 2,800 bytes, in 20 folders.
fn put_small_files(folder: &Path) {
    for number in 0..500 {
        let name = format!("folder {}/file {number}.txt", number % 20);
        put(folder, name, format!("{number:04}").repeat(700), 0o644);
    }
}

#[tokio::test]
async fn uploads_take_few_requests_and_one_command_each() {
    let windows = Windows::start(Guest::Recorder).await;
    let (guest, here) = (windows.by_winrm().await, tempfile::tempdir().unwrap());
    put(here.path(), "large", content(TEN_MIB), 0o644);
    put_small_files(&here.path().join("small"));
    let commands_before = windows.activity().commands().len();

    let large = guest.upload_path(here.path().join("large"), r"C:\up\");
    let large = windows.within(200, "10 MiB up", large).await;
    assert_eq!(large, Transferred::new(TEN_MIB as u64));
    assert!(windows.last_command().stdin().len() > TEN_MIB);

    let small = guest.upload_path(here.path().join("small"), r"C:\up");
    let small = windows.within(50, "500 files up", small).await;
    assert_eq!(small, Transferred::folder(500, 1_400_000));
    assert_eq!(windows.activity().commands().len(), commands_before + 2);
}

#[tokio::test]
async fn a_backslash_or_a_bare_drive_stands_for_a_folder() {
    let windows = Windows::start(Guest::Recorder).await;
    let (guest, here) = (windows.by_ssh(None).await, tempfile::tempdir().unwrap());
    put(here.path(), "f", "text", 0o644);
    for (remote, path) in [(r"C:\d\g", r"C:\d\g"), (r"C:\d\", "C:/d/f"), ("D:", "D:/f")] {
        guest
            .upload_path(here.path().join("f"), remote)
            .await
            .unwrap();
        let command = windows.last_command();
        assert!(
            command.script().unwrap().contains(&format!("('{path}')")),
            "{remote}"
        );
    }
    guest.upload_path(here.path(), "C:").await.unwrap();
    assert!(windows.last_command().script().unwrap().contains("('C:/')"));
    guest.download_path("C:", here.path()).await.unwrap_err();
    assert!(windows.last_command().script().unwrap().contains("('C:/',"));
    for remote in ["", "C:", r"C:\d\", "C:/d/", "a\0"] {
        let result = guest.upload_file(here.path().join("f"), remote).await;
        assert_fails(result, ErrorKind::InvalidInput, "not the path of a file");
    }
}

#[tokio::test]
async fn a_guest_that_sends_nothing_has_sent_no_empty_file() {
    let windows = Windows::start(Guest::Recorder).await;
    let (guest, here) = (windows.by_ssh(None).await, tempfile::tempdir().unwrap());
    let result = guest.download_file(r"C:\f", here.path().join("f")).await;
    assert_fails(result, ErrorKind::Io, "PowerShell stopped halfway");
    assert!(super::snapshot(here.path()).is_empty());
}

#[tokio::test]
async fn ssh_writes_lines_for_cmd_and_keeps_to_a_chosen_method() {
    let windows = Windows::start(Guest::Recorder).await;
    let guest = windows.by_ssh(Some(TransferMethod::Sftp)).await;
    assert_eq!(guest.guest_os(), GuestOs::Windows);
    guest
        .run(&Command::new("dir").arg(r"C:\Windows"))
        .await
        .unwrap();
    guest
        .upload(&mut &b"text"[..], r"C:\Windows\Temp\f", 0o644)
        .await
        .unwrap();
    assert_eq!(windows.last_command().line(), r"dir C:\Windows");
    let activity = windows.activity();
    let path = activity.uploads()[0].path();
    assert!(path.ends_with("C:/Windows/Temp/f"), "{path}");

    let guest = windows.by_ssh(Some(TransferMethod::Scp)).await;
    let result = guest
        .upload(&mut &b"text"[..], r"C:\Windows\Temp\f", 0o644)
        .await;
    assert_fails(result, ErrorKind::Unsupported, "does not run scp");
    let command = windows.last_command();
    assert_eq!(command.line(), "scp -p -d -t C:/Windows/Temp/");
}

#[test]
fn a_guest_os_that_was_set_beats_the_default() {
    let or_windows = |ssh: Ssh| ssh.with_default_guest_os(GuestOs::Windows).guest_os();
    assert_eq!(Ssh::default().guest_os(), GuestOs::Posix);
    assert_eq!(or_windows(Ssh::default()), GuestOs::Windows);
    let posix = Ssh::builder().guest_os(GuestOs::Posix).build();
    assert_eq!(or_windows(posix), GuestOs::Posix);
}
