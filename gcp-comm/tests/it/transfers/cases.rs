//! What must hold whichever method moves the files.

use std::fs;
use std::os::unix::fs::symlink;

use gcp_comm::{CommunicatorExt, ErrorKind, Progress, TransferEvent, TransferEvents, Transferred};

use super::{Ends, chmod, put, snapshot};
use crate::support::{assert_fails, breaking_after, content};

async fn there_and_back(ends: &Ends, remote: &str) -> Transferred {
    let up = ends.guest.upload_path(ends.here("tree"), remote).await;
    let remote = format!("{remote}/tree");
    let down = ends.guest.download_path(&remote, ends.here("back")).await;
    let (up, down) = (up.unwrap(), down.unwrap());
    assert_eq!(up, down);
    assert!(snapshot(&ends.here("tree")) == snapshot(&ends.here("back/tree")));
    up
}

pub(super) async fn a_tree_goes_there_and_back_with_its_modes_and_names(ends: &Ends) {
    let tree = ends.here("tree");
    put(&tree, "-rf", "C0644 1 x\n", 0o777);
    put(&tree, " it's a \"$(file)\" *é\\ ", "", 0o600);
    put(&tree, "private/large", content((3 << 20) + 1), 0o640);
    put(&tree, format!("{0}/{0}", "n".repeat(200)), "1", 0o604);
    put(&tree, "z", "2", 0o755);
    fs::create_dir(tree.join("empty")).unwrap();
    chmod(&tree.join("empty"), 0o555);
    chmod(&tree.join("private"), 0o700);
    chmod(&tree, 0o771);

    // The second time, everything is there already.
    for _ in 0..2 {
        let moved = there_and_back(ends, &ends.there("new/-it's $a *")).await;
        assert_eq!(moved, Transferred::folder(5, (3 << 20) + 13));
    }
    let modes = ends.sh("cd new/*/tree && stat -c %a . ./-rf empty private private/large");
    assert_eq!(modes.await, "771\n777\n555\n700\n640");
}

pub(super) async fn thousands_of_files_go_there_and_back(ends: &Ends) {
    for number in 0..2500 {
        let name = format!("{}/{number}", number % 3);
        put(&ends.here("tree"), name, number.to_string(), 0o644);
    }
    assert_eq!(there_and_back(ends, &ends.there).await.files(), 2500);
}

pub(super) async fn names_may_hold_line_breaks(ends: &Ends) {
    put(&ends.here("tree"), "a\nb/\nc\n", "x", 0o644);
    there_and_back(ends, &ends.there("d\ne")).await;
}

pub(super) async fn names_need_not_be_utf8(ends: &Ends) {
    put(&ends.here("tree"), b"\xff/caf\xe9", "x", 0o644);
    there_and_back(ends, &ends.there).await;
    assert_eq!(ends.sh(r#"cat "$(printf 'tree/\377/caf\351')""#).await, "x");
}

pub(super) async fn line_breaks_in_a_folder_are_refused_by_name(ends: &Ends) {
    put(&ends.here("tree"), "a\nb", "x", 0o644);
    let result = ends.guest.upload_path(ends.here("tree"), &ends.there).await;
    assert_fails(result, ErrorKind::InvalidInput, "line break");
    assert_eq!(ends.sh("ls; touch 'a\nb'").await, "");
    let result = ends.guest.download_path(&ends.there, ends.here("")).await;
    assert_fails(result, ErrorKind::Io, "line break");
}

pub(super) async fn a_trailing_slash_stands_for_the_contents(ends: &Ends) {
    let guest = &ends.guest;
    put(&ends.here("a"), "f", "x", 0o444);
    chmod(&ends.here("a"), 0o750);
    ends.sh("mkdir -m 711 contents").await;
    let relative = format!("{}/whole/", ends.there.rsplit('/').next().unwrap());
    guest.upload_path(ends.here("a"), &relative).await.unwrap();
    let contents = ends.there("contents");
    guest.upload_path(ends.here("a/"), &contents).await.unwrap();
    let seen = ends.sh("find . -type f | sort; stat -c %a contents whole/a whole/a/f");
    assert_eq!(seen.await, "./contents/f\n./whole/a/f\n711\n750\n444");

    for (remote, local) in [("whole/a", "down/whole"), ("whole/a/", "down/contents")] {
        let (remote, local) = (ends.there(remote), ends.here(local));
        guest.download_path(&remote, local).await.unwrap();
    }
    let seen = snapshot(&ends.here("down"));
    let names: Vec<_> = seen.keys().map(|path| path.to_str().unwrap()).collect();
    let expected = ["contents", "contents/f", "whole", "whole/a", "whole/a/f"];
    assert_eq!(names, expected);
    assert_eq!(seen[std::path::Path::new("whole/a")].0 & 0o777, 0o750);
}

pub(super) async fn a_single_file_goes_by_the_same_calls(ends: &Ends) {
    let (guest, name) = (&ends.guest, "-it's a \"$(file)\" *é\n");
    put(ends.here.path(), name, "text", 0o751);
    let expected = Transferred::new(4).with_mode(0o751);
    for remote in [ends.there(""), ends.there("renamed")] {
        let sent = guest.upload_path(ends.here(name), &remote).await;
        assert_eq!(sent.unwrap(), expected);
    }
    for (remote, local) in [(name, "out/"), ("renamed", "out"), (name, "out/copy")] {
        let (remote, local) = (ends.there(remote), ends.here(local));
        assert_eq!(guest.download_path(&remote, local).await.unwrap(), expected);
    }
    let seen = snapshot(&ends.here("out"));
    let names: Vec<_> = seen.keys().map(|path| path.to_str().unwrap()).collect();
    assert_eq!(names, [name, "copy", "renamed"]);
    let file = (0o100_751, Some(b"text".to_vec()));
    assert!(seen.values().all(|seen| *seen == file));
}

pub(super) async fn streams_of_any_length_go_there_and_back(ends: &Ends) {
    let (guest, remote) = (&ends.guest, ends.there("file"));
    for length in [(2 << 20) + 1, 1 << 20, (1 << 20) - 1, 1, 0] {
        let (sent, mut received) = (content(length), Vec::new());
        guest.upload(&mut &sent[..], &remote, 0o4750).await.unwrap();
        let down = guest.download(&remote, &mut received).await.unwrap();
        assert_eq!(down, Transferred::new(length as u64).with_mode(0o4750));
        assert!(received == sent, "{length}");
    }
    let mut broken = breaking_after(b"half");
    let result = guest.upload_sized(&mut broken, 8, &remote, 0o644).await;
    assert_fails(result, ErrorKind::Io, "the source broke");
}

pub(super) async fn links_are_followed_and_never_made(ends: &Ends) {
    put(&ends.here("outside"), "f", "x", 0o644);
    fs::create_dir_all(ends.here("tree/lib")).unwrap();
    symlink("../../outside", ends.here("tree/lib/linked")).unwrap();
    // As /lib is on most systems.
    ends.sh("mkdir real; ln -s real lib").await;
    let sent = ends
        .guest
        .upload_path(ends.here("tree/"), &ends.there)
        .await;
    sent.unwrap();
    let seen = ends.sh("readlink lib; find real -type f; ln real/linked/f hard; ln -s hard soft");
    assert_eq!(seen.await, "real\nreal/linked/f");

    let (remote, back) = (ends.there(""), ends.here("back"));
    let received = ends.guest.download_path(&remote, &back).await;
    assert_eq!(received.unwrap(), Transferred::folder(4, 4));
    let seen = snapshot(&back);
    for name in ["hard", "soft", "lib/linked/f", "real/linked/f"] {
        assert_eq!(seen[std::path::Path::new(name)].1.as_ref().unwrap(), b"x");
    }
}

pub(super) async fn what_cannot_be_copied_is_an_error(ends: &Ends) {
    let guest = &ends.guest;
    let download = async |remote| {
        guest
            .download_path(&ends.there(remote), ends.here("out"))
            .await
    };
    ends.sh("touch file").await;
    for remote in ["missing", "missing/", "file/"] {
        assert_fails(download(remote).await, ErrorKind::NotFound, remote);
    }
    assert!(snapshot(ends.here.path()).is_empty());

    ends.sh("mkdir a b c; mkfifo a/odd; ln -s gone b/odd; ln -s . c/odd; ln -s . c/odd2")
        .await;
    for remote in ["a", "b", "c"] {
        assert_fails(download(remote).await, ErrorKind::Io, "odd");
    }

    put(&ends.here("tree"), "f", "x", 0o644);
    let result = guest
        .upload_path(ends.here("tree"), &ends.there("file"))
        .await;
    assert!(format!("{:#}", result.unwrap_err()).contains("/file"));
    symlink(".", ends.here("tree/again")).unwrap();
    let result = guest.upload_path(ends.here("tree"), &ends.there).await;
    assert_fails(result, ErrorKind::InvalidInput, "a folder that holds it");
}

pub(super) async fn a_refusal_has_its_kind_and_spills_nothing(ends: &Ends) {
    ends.sh("mkdir -m 500 locked; mkdir -m 0 secret").await;
    put(&ends.here("tree"), "large", content(8 << 20), 0o644);
    for remote in ["locked", "locked/new"] {
        let remote = ends.there(remote);
        let result = ends.guest.upload_path(ends.here("tree/"), &remote).await;
        assert_fails(result, ErrorKind::Permission, "sudo");
    }
    let result = ends.guest.download_path(&ends.there, ends.here("")).await;
    assert_fails(result, ErrorKind::Permission, "secret");

    ends.sh("mkdir -p taken/full").await;
    put(&ends.here("records"), "taken", "C0644 1 spilt\nx\0", 0o644);
    let result = ends
        .guest
        .upload_path(ends.here("records/"), &ends.there)
        .await;
    assert_fails(result, ErrorKind::Io, "taken");
    assert_eq!(ends.sh("ls").await, "locked\nsecret\ntaken");
}

pub(super) async fn a_link_in_the_destination_is_not_written_through(ends: &Ends) {
    put(&ends.here("outside"), "f", "precious", 0o600);
    let before = snapshot(&ends.here("outside"));
    fs::create_dir(ends.here("out")).unwrap();
    symlink("../outside/f", ends.here("out/file")).unwrap();
    symlink("../outside", ends.here("out/folder")).unwrap();
    let remote = ends.there("");

    ends.sh("echo new >file").await;
    let result = ends.guest.download_path(&remote, ends.here("out")).await;
    assert_eq!(result.unwrap().files(), 1);
    ends.sh("mkdir folder; echo new >folder/f").await;
    let result = ends.guest.download_path(&remote, ends.here("out")).await;
    assert_fails(result, ErrorKind::Io, "a link is in the folder's place");
    assert_eq!(snapshot(&ends.here("outside")), before);
}

async fn last_of(mut events: TransferEvents) -> TransferEvent {
    let mut last = TransferEvent::default();
    while let Some(event) = events.next_event().await {
        assert!(event.bytes() <= event.total_bytes().unwrap_or(u64::MAX));
        last = event;
    }
    last
}

pub(super) async fn progress_ends_at_the_totals(ends: &Ends) {
    put(&ends.here("tree"), "a", "x", 0o644);
    put(&ends.here("tree"), "b", content(999_999), 0o644);
    for (path, files, bytes, text) in [
        (
            "tree",
            2,
            1_000_000,
            "1000000 of 1000000 bytes, file 2 of 2: \"tree/b\"",
        ),
        (
            "tree/b",
            1,
            999_999,
            "999999 of 999999 bytes, file 1 of 1: \"b\"",
        ),
    ] {
        let (progress, events) = Progress::channel();
        let remote = ends.there("");
        let upload = ends
            .guest
            .upload_path_with(ends.here(path), &remote, progress);
        let (sent, last) = tokio::join!(upload, last_of(events));
        assert_eq!((sent.unwrap().bytes(), &*last.to_string()), (bytes, text));

        // Nobody listens until it is over.
        let (progress, events) = Progress::channel();
        let remote = ends.there(path);
        let download = ends
            .guest
            .download_path_with(&remote, ends.here("back/"), progress);
        download.await.unwrap();
        let last = last_of(events).await;
        assert_eq!((last.files(), last.bytes()), (files, bytes));
    }
}

pub(super) async fn a_single_file_that_claims_to_be_empty_is_read_to_its_end(ends: &Ends) {
    ends.sh(": >empty").await;
    for (remote, expected) in [
        ("/proc/sys/kernel/ostype", "Linux\n"),
        (&ends.there("empty"), ""),
    ] {
        let received = ends.guest.download_path(remote, ends.here("f")).await;
        assert_eq!(received.unwrap().bytes(), expected.len() as u64);
        assert_eq!(fs::read_to_string(ends.here("f")).unwrap(), expected);
    }
}
