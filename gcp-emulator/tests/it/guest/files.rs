//! SFTP, which must behave alike on both guests.

use std::io::SeekFrom;

use gcp_emulator::Guest;
use needs_sandbox::needs_sandbox;
use russh_sftp::client::SftpSession;
use russh_sftp::client::error::Error;
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::vm::Vm;

pub(super) async fn upload(sftp: &SftpSession, path: &str, contents: &[u8]) {
    let mut file = sftp.create(path).await.unwrap();
    file.write_all(contents).await.unwrap();
    file.shutdown().await.unwrap();
}

#[track_caller]
pub(super) fn refusal<T>(reply: Result<T, Error>) -> StatusCode {
    match reply.err() {
        Some(Error::Status(status)) => status.status_code,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

async fn any_name_and_any_bytes_come_back(sftp: &SftpSession) {
    let bytes: Vec<u8> = (0..=250).cycle().take(700_000).collect();
    sftp.create_dir("names").await.unwrap();
    let names = ["-rf", ".hidden", "a b\n'\"$(c)*\\", "é=%n"];
    for name in names {
        upload(sftp, &format!("names/{name}"), &bytes).await;
        let back = sftp.read(format!("/home/tester/names/{name}")).await;
        assert!(back.unwrap() == bytes, "{name}");
    }
    let entries = sftp.read_dir("names").await.unwrap();
    let mut listed: Vec<_> = entries
        .map(|it| (it.file_name(), it.metadata().len()))
        .collect();
    listed.sort();
    assert_eq!(listed, names.map(|name| (name.to_owned(), 700_000)));
}

async fn offsets_and_open_flags_are_honoured(sftp: &SftpSession) {
    upload(sftp, "text", b"something longer").await;
    upload(sftp, "text", b"abcdef").await;
    let open = async |flags| sftp.open_with_flags("text", flags).await;

    let mut file = open(OpenFlags::READ | OpenFlags::WRITE).await.unwrap();
    file.seek(SeekFrom::Start(2)).await.unwrap();
    file.write_all(b"XY").await.unwrap();
    file.flush().await.unwrap();
    file.seek(SeekFrom::Start(1)).await.unwrap();
    let mut rest = String::new();
    file.read_to_string(&mut rest).await.unwrap();
    assert_eq!(rest, "bXYef");

    let mut file = open(OpenFlags::WRITE | OpenFlags::APPEND).await.unwrap();
    file.write_all(b"!").await.unwrap();
    file.shutdown().await.unwrap();
    assert_eq!(sftp.read("text").await.unwrap(), b"abXYef!");

    let new = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::EXCLUDE;
    assert_eq!(refusal(open(new).await), StatusCode::Failure);
}

async fn attributes_and_links_are_kept(sftp: &SftpSession) {
    upload(sftp, "target", b"abcdef").await;
    assert_eq!(
        sftp.metadata("target").await.unwrap().permissions,
        Some(0o100_644)
    );
    sftp.symlink("target", "link").await.unwrap();
    let wanted = FileAttributes {
        size: Some(3),
        permissions: Some(0o751),
        atime: Some(1000),
        mtime: Some(2000),
        ..FileAttributes::empty()
    };
    sftp.set_metadata("link", wanted).await.unwrap();
    let seen = sftp.metadata("link").await.unwrap();
    assert_eq!(
        (seen.size, seen.permissions, seen.mtime),
        (Some(3), Some(0o100_751), Some(2000))
    );
    assert!(
        sftp.symlink_metadata("link")
            .await
            .unwrap()
            .file_type()
            .is_symlink()
    );
    assert_eq!(sftp.read_link("link").await.unwrap(), "target");
    assert_eq!(
        sftp.canonicalize("../../../home/tester/./link")
            .await
            .unwrap(),
        "/home/tester/target"
    );
    sftp.remove_file("link").await.unwrap();
    assert_eq!(sftp.read("target").await.unwrap(), b"abc");
}

async fn mistakes_are_refused_and_change_nothing(sftp: &SftpSession) {
    use StatusCode::{Failure, NoSuchFile};
    sftp.create_dir("folder").await.unwrap();
    upload(sftp, "folder/file", b"kept").await;
    sftp.symlink("loop", "loop").await.unwrap();

    assert_eq!(refusal(sftp.open("missing").await), NoSuchFile);
    assert_eq!(
        refusal(sftp.open_with_flags("missing", OpenFlags::WRITE).await),
        NoSuchFile
    );
    assert_eq!(refusal(sftp.metadata("missing").await), NoSuchFile);
    assert_eq!(refusal(sftp.read_dir("missing").await), NoSuchFile);
    assert_eq!(refusal(sftp.create("folder/file/below").await), NoSuchFile);
    assert_eq!(refusal(sftp.create("folder").await), Failure);
    assert_eq!(refusal(sftp.create_dir("folder").await), Failure);
    assert_eq!(refusal(sftp.remove_dir("folder").await), Failure);
    assert_eq!(refusal(sftp.remove_file("folder").await), Failure);
    assert_eq!(refusal(sftp.rename("loop", "folder/file").await), Failure);
    assert_eq!(refusal(sftp.metadata("loop").await), Failure);

    sftp.rename("folder", "moved").await.unwrap();
    assert_eq!(sftp.read("moved/file").await.unwrap(), b"kept");
    sftp.remove_file("moved/file").await.unwrap();
    sftp.remove_dir("moved").await.unwrap();
    assert_eq!(refusal(sftp.metadata("folder").await), NoSuchFile);
}

async fn check(guest: Guest) {
    let vm = Vm::start(guest, &[]).await;
    let client = vm.log_in().await;
    let sftp = client.sftp().await;
    any_name_and_any_bytes_come_back(&sftp).await;
    offsets_and_open_flags_are_honoured(&sftp).await;
    attributes_and_links_are_kept(&sftp).await;
    mistakes_are_refused_and_change_nothing(&sftp).await;
}

#[tokio::test]
async fn the_recorder_serves_sftp() {
    check(Guest::Recorder).await;
}

#[needs_sandbox]
#[tokio::test]
async fn the_sandbox_serves_sftp() {
    check(Guest::Sandbox).await;
}
