use std::fs;
use std::os::unix::fs::PermissionsExt;

use gcp_comm::{Command, CommunicatorExt, ErrorKind, Transferred};

use crate::support::{Server, assert_fails, breaking_after, content, sh};

pub(crate) async fn content_of_any_length_goes_there_and_back(server: &Server) {
    let (guest, folder) = server.connect_with_folder().await;
    let remote = format!("{folder}/file");
    // Longest first, so that each upload has to cut off what the last one left.
    for length in [(5 << 20) + 1, 65_536, 32_769, 32_768, 32_767, 1, 0] {
        let (sent, mut received) = (content(length), Vec::new());
        let expected = Transferred::new(length as u64).with_mode(0o640);

        let up = guest.upload(&mut &sent[..], &remote, 0o640).await;
        let seen = guest.output(&Command::new("cat").arg(&remote)).await;
        let down = guest.download(&remote, &mut received).await;

        assert_eq!((up.unwrap(), down.unwrap()), (expected.clone(), expected));
        assert!(
            seen.unwrap().stdout() == sent && received == sent,
            "{length}"
        );
    }
}

pub(crate) async fn files_keep_their_modes_and_odd_names(server: &Server) {
    let (guest, folder) = server.connect_with_folder().await;
    let here = tempfile::tempdir().unwrap();
    let name = "-it's a \"$(file)\" *é\n";
    let remote = format!("{folder}/{name}");
    let (original, copy) = (here.path().join(name), here.path().join("new/folder/copy"));
    fs::write(&original, "text").unwrap();

    for mode in [0o777, 0o600, 0o755] {
        fs::set_permissions(&original, fs::Permissions::from_mode(mode)).unwrap();
        guest.upload_file(&original, &remote).await.unwrap();
        guest.download_file(&remote, &copy).await.unwrap();

        let stat = Command::new("stat").args(["-c", "%a", &remote]);
        assert_eq!(guest.run(&stat).await.unwrap(), format!("{mode:o}\n"));
        assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o7777, mode);
        assert_eq!(fs::read_to_string(&copy).unwrap(), "text");
    }
}

pub(crate) async fn set_user_id_goes_up_on_request_but_never_comes_down(server: &Server) {
    let (guest, folder) = server.connect_with_folder().await;
    let here = tempfile::tempdir().unwrap();
    let (remote, copy) = (format!("{folder}/tool"), here.path().join("tool"));

    guest.upload(&mut &b"x"[..], &remote, 0o4755).await.unwrap();
    guest.download_file(&remote, &copy).await.unwrap();

    assert_eq!(sh(&*guest, &format!("stat -c %a {remote}")).await, "4755");
    assert_eq!(
        copy.metadata().unwrap().permissions().mode() & 0o7777,
        0o755
    );
}

pub(crate) async fn a_relative_path_starts_at_home(server: &Server) {
    let (guest, folder) = server.connect_with_folder().await;
    let relative = format!("{}/file", folder.rsplit('/').next().unwrap());
    guest
        .upload(&mut &b"home"[..], &relative, 0o644)
        .await
        .unwrap();
    assert_eq!(sh(&*guest, &format!("cat {folder}/file")).await, "home");
}

pub(crate) async fn a_file_that_misstates_its_size_comes_down_whole(server: &Server) {
    let (guest, mut received) = (server.connect().await, Vec::new());
    guest
        .download("/proc/version", &mut received)
        .await
        .unwrap();
    let expected = guest.run(&Command::raw("cat /proc/version")).await;
    assert_eq!(String::from_utf8(received).unwrap(), expected.unwrap());
}

pub(crate) async fn wrong_paths_are_named_and_spoil_nothing(server: &Server) {
    let (guest, folder) = server.connect_with_folder().await;
    let here = tempfile::tempdir().unwrap();
    let (missing, local) = (format!("{folder}/no/file"), here.path().join("file"));
    let upload = async |remote: &str| guest.upload(&mut &b"x"[..], remote, 0o644).await;

    assert_fails(upload(&missing).await, ErrorKind::NotFound, &missing);
    assert_fails(upload(&folder).await, ErrorKind::Io, "not a folder");
    assert_fails(upload("/tmp/").await, ErrorKind::InvalidInput, "/tmp/");
    let result = guest.upload_file(&local, &missing).await;
    assert_fails(result, ErrorKind::Io, local.to_str().unwrap());
    let result = guest.upload_file(here.path(), &missing).await;
    assert_fails(result, ErrorKind::InvalidInput, "not a regular file");
    let result = guest.download_file(&missing, &local).await;
    assert_fails(result, ErrorKind::NotFound, &missing);
    let result = guest.download_file(&folder, &local).await;
    assert_fails(result, ErrorKind::InvalidInput, "it is a folder");
    sh(&*guest, &format!("mkfifo {folder}/pipe")).await;
    let result = guest.download_file(&format!("{folder}/pipe"), &local).await;
    assert_fails(result, ErrorKind::InvalidInput, "not a regular file");
    let result = guest.download_file("/proc/version", here.path()).await;
    assert_fails(result, ErrorKind::InvalidInput, "not a regular file");

    assert_eq!(fs::read_dir(here.path()).unwrap().count(), 0);
    upload(&format!("{folder}/file")).await.unwrap();
}

pub(crate) async fn a_broken_source_fails_the_upload_and_leaves_nothing_open(server: &Server) {
    let (guest, folder) = server.connect_with_folder().await;
    let (remote, script) = (format!("{folder}/script"), b"#!/bin/sh\necho ran\n");

    let result = guest
        .upload(&mut breaking_after(script), &remote, 0o755)
        .await;
    assert_fails(result, ErrorKind::Io, "the source broke");

    guest
        .upload(&mut &script[..], &remote, 0o755)
        .await
        .unwrap();
    assert_eq!(sh(&*guest, &remote).await, "ran");
}
