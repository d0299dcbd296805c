//! With the scripts run by real PowerShell, in the emulator's sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gcp_comm::{
    Command, Communicator, CommunicatorExt, ErrorKind, Exit, Progress, Streams, Transferred,
};
use gcp_emulator::Guest;

use super::{TEN_MIB, Windows, put_small_files};
use crate::support::{assert_fails, breaking_after, content};
use crate::transfers::{put, snapshot};

/// Windows forbids `<` and `"`. PowerShell on Linux takes them, which shows that they stay text.
const ODD: &str = "it's ‘$(a)’ & [é日本] %PATH% `b <\"c";

fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let entries = snapshot(folder).into_iter();
    entries.map(|(path, (_, bytes))| (path, bytes)).collect()
}

/// What PowerShell itself finds in a folder: a line of `name=text` for each file.
async fn files_in(guest: &dyn Communicator, folder: &str) -> String {
    let script = r#"Get-ChildItem -Force -File -LiteralPath $args[0] |
        ForEach-Object { "$($_.Name)=$([IO.File]::ReadAllText($_.FullName))" }"#;
    let found = guest.run(&Command::powershell(script).arg(folder)).await;
    found.unwrap().trim_end().to_owned()
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn large_and_many_files_go_there_and_back_in_few_requests() {
    let windows = Windows::start(Guest::Sandbox).await;
    let guest = windows.by_winrm().await;
    let (here, back) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    put(here.path(), "large", content(TEN_MIB), 0o644);
    put_small_files(&here.path().join("small"));

    for (name, what, limit) in [("large", "10 MiB", 200), ("small", "500 files", 50)] {
        let up = guest.upload_path(here.path().join(name), r"C:\Windows\Temp\up\");
        let up = windows.within(limit, &format!("{what} up"), up).await;
        let remote = format!(r"C:\Windows\Temp\up\{name}");
        let down = guest.download_path(&remote, back.path());
        assert_eq!(
            windows.within(limit, &format!("{what} down"), down).await,
            up
        );
    }
    assert!(contents(back.path()) == contents(here.path()));
}

async fn odd_paths_arrive_unchanged(guest: &dyn Communicator) {
    let (here, back) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    put(here.path(), format!("tree/{ODD}/{ODD}"), "old", 0o644);
    put(here.path(), "tree/.empty", "", 0o644);
    put(here.path(), "tree/full frames", content(512 << 10), 0o644);
    fs::create_dir(here.path().join("tree/hollow")).unwrap();
    let there = format!(r"C:\Windows\Temp\{ODD}");
    guest
        .upload_path(here.path().join("tree"), &there)
        .await
        .unwrap();

    put(here.path(), format!("tree/{ODD}/{ODD}"), "new", 0o644);
    let inner = format!(r"{there}\tree\{ODD}");
    let file = format!(r"{inner}\{ODD}");
    guest.upload(&mut &b"new"[..], &file, 0o644).await.unwrap();
    assert_eq!(files_in(guest, &inner).await, format!("{ODD}=new"));

    let (progress, mut events) = Progress::channel();
    let all = format!(r"{there}\");
    let down = guest.download_path_with(&all, back.path(), progress).await;
    assert_eq!(down.unwrap(), Transferred::folder(3, (512 << 10) + 3));
    assert_eq!(events.next_event().await.unwrap().bytes(), (512 << 10) + 3);
    assert!(contents(back.path()) == contents(here.path()));

    guest.download_path(&file, back.path()).await.unwrap();
    assert_eq!(fs::read(back.path().join(ODD)).unwrap(), b"new");
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn odd_paths_arrive_unchanged_over_winrm() {
    let windows = Windows::start(Guest::Sandbox).await;
    odd_paths_arrive_unchanged(&*windows.by_winrm().await).await;
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn commands_and_transfers_work_over_ssh() {
    let windows = Windows::start(Guest::Sandbox).await;
    let guest = windows.by_ssh(None).await;
    let script = "$args[0] + $env:WORD; Write-Error 'a < b'; exit 3";
    let command = Command::powershell(script).arg(ODD).env("WORD", ODD);
    let output = guest.output(&command).await.unwrap();
    assert_eq!(output.exit(), &Exit::Code(3));
    assert_eq!(output.stdout().trim_ascii(), ODD.repeat(2).as_bytes());
    let errors = String::from_utf8_lossy(output.stderr());
    assert!(
        errors.contains("a < b") && !errors.contains("CLIXML"),
        "{errors}"
    );
    let said = guest
        .run(&Command::raw("echo one&& echo two"))
        .await
        .unwrap();
    assert_eq!(said.lines().collect::<Vec<_>>(), ["one", "two"]);

    odd_paths_arrive_unchanged(&*guest).await;
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn an_upload_that_is_damaged_or_cut_off_leaves_the_old_file() {
    let (folder, file) = (r"C:\Windows\Temp\kept", r"C:\Windows\Temp\kept\f");
    let recorder = Windows::start(Guest::Recorder).await;
    let (guest, text) = (recorder.by_ssh(None).await, "new".repeat(100_000));
    guest
        .upload(&mut text.as_bytes(), file, 0o644)
        .await
        .unwrap();
    let recorded = recorder.last_command();
    let (line, whole) = (Command::raw(recorded.line()), recorded.stdin());
    let mut changed = whole.to_vec();
    changed[280_000] ^= 1;

    let windows = Windows::start(Guest::Sandbox).await;
    let guest = windows.by_winrm().await;
    guest.upload(&mut &b"old"[..], file, 0o644).await.unwrap();
    let replay = async |stream: &[u8]| {
        let mut errors = Vec::new();
        let streams = Streams::new().stdin(stream).stderr(&mut errors);
        let exit = guest.execute(&line, streams).await.unwrap();
        (exit.success(), String::from_utf8(errors).unwrap())
    };
    for (stream, why) in [
        (&changed[..], "SHA-256 differs"),
        (&whole[..280_000], "cut off"),
        (&[3, 255, 255, 255, 255], "too long"),
    ] {
        let (passed, errors) = replay(stream).await;
        assert!(!passed && errors.contains(why), "{errors}");
    }
    let mut source = breaking_after(text.as_bytes());
    let result = guest.upload(&mut source, file, 0o644).await;
    assert_fails(result, ErrorKind::Io, "the source broke");
    assert_eq!(files_in(&*guest, folder).await, "f=old");

    assert_eq!(replay(whole).await, (true, String::new()));
    assert!(files_in(&*guest, folder).await == format!("f={text}"));
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn the_guests_failures_have_their_kinds() {
    let windows = Windows::start(Guest::Sandbox).await;
    let (guest, here) = (windows.by_winrm().await, tempfile::tempdir().unwrap());
    for (remote, cause) in [
        (r"C:\Windows\Temp\none", "Could not find"),
        (r"Q:\f", "drive"),
    ] {
        let result = guest.download_file(remote, here.path().join("f")).await;
        assert_fails(result, ErrorKind::NotFound, cause);
    }
    let result = guest
        .download_file(r"C:\Windows", here.path().join("f"))
        .await;
    assert_fails(result, ErrorKind::InvalidInput, "is a folder");
    assert!(contents(here.path()).is_empty());

    // A source without end shows that the guest's refusal stops the upload.
    let result = guest
        .upload(&mut tokio::io::repeat(0), r"C:\Windows", 0o644)
        .await;
    assert_fails(result, ErrorKind::InvalidInput, "is a folder");
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn a_missing_entry_is_not_taken_for_a_missing_folder() {
    let windows = Windows::start(Guest::Sandbox).await;
    let (guest, here) = (windows.by_winrm().await, tempfile::tempdir().unwrap());
    let script = "mkdir /c/Windows/Temp/d && ln -s absent /c/Windows/Temp/d/dangling";
    let command = Command::new("sh").args(["-c", script]);
    guest.run(&command).await.unwrap();
    let result = guest.download_path(r"C:\Windows\Temp\d", here.path()).await;
    assert_fails(result, ErrorKind::Io, "dangling");
    for remote in [r"C:\Windows\Temp\none\", r"Q:\"] {
        let error = guest.download_path(remote, here.path()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    }
}

#[tokio::test]
#[ignore = "needs pwsh: run scripts/interop"]
async fn a_download_goes_100_folders_deep_and_no_deeper() {
    let windows = Windows::start(Guest::Sandbox).await;
    let (guest, here) = (windows.by_winrm().await, tempfile::tempdir().unwrap());
    let folders = format!("/c/Windows/Temp/d{}", "/a".repeat(101));
    let command = Command::new("mkdir").args(["-p", &folders]);
    guest.run(&command).await.unwrap();
    let result = guest
        .download_path(r"C:\Windows\Temp\d\a\", here.path())
        .await;
    result.unwrap();
    assert!(here.path().join("a/".repeat(100)).is_dir());
    let result = guest
        .download_path(r"C:\Windows\Temp\d\", here.path())
        .await;
    assert_fails(result, ErrorKind::Io, "too deep");
}
