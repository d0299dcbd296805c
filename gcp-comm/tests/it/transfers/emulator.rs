//! Against the emulator's guests.

use gcp_comm::{
    Command, Communicator, CommunicatorExt, ErrorKind, Exit, Reader, Result, Streams,
    TransferMethod, Transferred, Writer, async_trait,
};
use gcp_emulator::{Emulator, Guest};

use super::{Ends, cases, chmod, connect, put, snapshot, test_method};
use crate::emulator::start_vm;
use crate::support::{Server, USER, assert_fails};

test_method!(by_tar: #[needs_sandbox::needs_sandbox] start_vm(), None,
    names_may_hold_line_breaks, names_need_not_be_utf8);
test_method!(by_sftp: #[needs_sandbox::needs_sandbox] start_vm(), Some(TransferMethod::Sftp),
    names_may_hold_line_breaks);

#[tokio::test]
async fn a_guest_that_only_pretends_to_run_commands_gets_folders_by_sftp() {
    let emulator = Emulator::builder().guest(Guest::Recorder).start();
    let (emulator, keys) = (emulator.await.unwrap(), Server::new_keys().await);
    let server = Server {
        host: emulator
            .add_vm("vm", &format!("{USER}:{}", keys[0].public_key()))
            .await
            .unwrap(),
        port: emulator.ssh_port(),
        keys,
        _running: Box::new(emulator),
    };
    let (here, back) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    put(here.path(), "a/b", "text", 0o640);
    let contents = here.path().join("");

    let guest = connect(&server, None).await;
    guest.upload_path(&contents, "/tmp/up").await.unwrap();
    let guest = connect(&server, None).await;
    guest.download_path("/tmp/up/", back.path()).await.unwrap();
    assert_eq!(snapshot(back.path()), snapshot(here.path()));

    let guest = connect(&server, Some(TransferMethod::Scp)).await;
    let result = guest.upload_path(contents.join("a/b"), "/tmp/b").await;
    assert_fails(result, ErrorKind::Unsupported, "does not run scp");
}

/// Has only the methods that a communicator must have.
#[derive(Debug)]
struct Minimal(Box<dyn Communicator>);

#[async_trait]
impl Communicator for Minimal {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        self.0.execute(command, streams).await
    }

    async fn upload(&self, from: &mut Reader<'_>, to: &str, mode: u32) -> Result<Transferred> {
        self.0.upload(from, to, mode).await
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        self.0.download(remote, sink).await
    }
}

async fn minimal(server: &Server) -> Ends {
    let mut ends = Ends::of(server, None).await;
    ends.guest = Box::new(Minimal(ends.guest));
    ends
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_communicator_of_ones_own_gets_folders() {
    let server = start_vm().await;
    cases::a_tree_goes_there_and_back_with_its_modes_and_names(&minimal(&server).await).await;
    cases::a_single_file_goes_by_the_same_calls(&minimal(&server).await).await;
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn without_tar_it_still_uploads_folders_and_downloads_files() {
    let server = start_vm().await;
    let ends = minimal(&server).await;
    ends.sh("sudo rm $(command -v tar)").await;
    put(&ends.here("a"), "-b/c", "text", 0o640);
    std::fs::create_dir(ends.here("a/d")).unwrap();
    for (path, mode) in [("a", 0o750), ("a/-b", 0o700), ("a/d", 0o555)] {
        chmod(&ends.here(path), mode);
    }

    let sent = ends.guest.upload_path(ends.here("a"), &ends.there).await;
    assert_eq!(sent.unwrap(), Transferred::folder(1, 4));
    let modes = ends.sh("stat -c %a a a/-b a/-b/c a/d").await;
    assert_eq!(modes, "750\n700\n640\n555");

    let download = async |path| {
        ends.guest
            .download_path(&ends.there(path), ends.here("x"))
            .await
    };
    assert_fails(download("a").await, ErrorKind::Unsupported, "tar");
    assert_eq!(download("a/-b/c").await.unwrap().bytes(), 4);
}
