//! Against OpenSSH's sshd, SFTP server and scp.

use std::fs;

use gcp_comm::{CommunicatorExt, ErrorKind, TransferMethod};
use tempfile::TempDir;

use super::{Ends, cases, chmod, connect, put, test_method};
use crate::interop::sshd::{SFTP, Sshd};
use crate::support::{Server, assert_fails};

async fn sshd(settings: &str) -> Server {
    Sshd::start(settings).await.server
}

test_method!(by_tar: #[ignore = "needs sshd: run scripts/interop"] sshd(SFTP), None,
    names_may_hold_line_breaks, names_need_not_be_utf8, thousands_of_files_go_there_and_back,
    a_refusal_has_its_kind_and_spills_nothing);
test_method!(by_sftp: #[ignore = "needs sshd: run scripts/interop"] sshd(SFTP),
    Some(TransferMethod::Sftp),
    names_may_hold_line_breaks, names_need_not_be_utf8, thousands_of_files_go_there_and_back,
    a_refusal_has_its_kind_and_spills_nothing, streams_of_any_length_go_there_and_back);
test_method!(by_scp: #[ignore = "needs sshd: run scripts/interop"] sshd(""),
    Some(TransferMethod::Scp),
    line_breaks_in_a_folder_are_refused_by_name, names_need_not_be_utf8,
    thousands_of_files_go_there_and_back, a_refusal_has_its_kind_and_spills_nothing,
    streams_of_any_length_go_there_and_back);

/// A `PATH` with the basics and `programs`. Each of the latter notes its arguments in `calls`.
fn path_with(programs: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    chmod(folder.path(), 0o755);
    put(folder.path(), "calls", "", 0o666);
    for name in ["sh", "mkdir", "mktemp", "find", "stat"] {
        std::os::unix::fs::symlink(format!("/usr/bin/{name}"), folder.path().join(name)).unwrap();
    }
    let at = folder.path().display();
    for name in programs {
        let script =
            format!("#!/bin/sh\necho {name} \"$@\" >>{at}/calls\nexec /usr/bin/{name} \"$@\"\n");
        put(folder.path(), name, script, 0o755);
    }
    folder
}

/// Win32-OpenSSH 2018, and the order of the methods.
#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn the_fastest_method_that_the_guest_has_is_taken_and_scp_gets_no_v() {
    use TransferMethod::{Scp, Sftp};
    for (programs, sftp, method, expected) in [
        (&["tar", "scp"][..], SFTP, None, &["tar"][..]),
        (&["tar", "scp"], "", None, &["scp", "tar"]),
        (&["scp"], SFTP, None, &[]),
        (&[], SFTP, None, &[]),
        (&["scp"], "", None, &["scp"]),
        (&["tar", "scp"], SFTP, Some(Scp), &["scp"]),
        (&["tar", "scp"], SFTP, Some(Sftp), &[]),
    ] {
        let path = path_with(programs);
        let server = sshd(&format!("{sftp}\nSetEnv PATH={}", path.path().display())).await;
        let ends = Ends::of(&server, method).await;
        cases::progress_ends_at_the_totals(&ends).await;

        let calls = fs::read_to_string(path.path().join("calls")).unwrap();
        let mut used: Vec<_> = calls.lines().map(|line| &line[..3]).collect();
        used.sort_unstable();
        used.dedup();
        assert_eq!(used, expected, "{programs:?} {sftp:?} {method:?}");
        assert!(!calls.contains(" -v"), "{calls}");
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_guest_without_the_method_says_so_and_still_runs_commands() {
    let path = path_with(&[]);
    for sftp in [
        "",
        "Subsystem sftp /no/such",
        "Subsystem sftp /bin/echo hello there",
    ] {
        let server = sshd(&format!("{sftp}\nSetEnv PATH={}", path.path().display())).await;
        for (method, words) in [
            (None, "neither SFTP nor scp"),
            (Some(TransferMethod::Sftp), "does not speak SFTP"),
            (Some(TransferMethod::Scp), "does not run scp"),
        ] {
            let ends = Ends::of(&server, method).await;
            put(&ends.here("a"), "f", "x", 0o644);
            for name in ["a", "a/f"] {
                let result = ends
                    .guest
                    .upload_path(ends.here(name), &ends.there(""))
                    .await;
                assert_fails(result, ErrorKind::Unsupported, words);
            }
            let result = ends.guest.download_path(&ends.there, ends.here("b")).await;
            assert_fails(result, ErrorKind::Unsupported, words);
            assert_eq!(ends.sh("echo next").await, "next");
        }
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn folders_reach_a_server_with_nothing_but_sftp_or_one_channel() {
    for limit in ["ForceCommand internal-sftp", "MaxSessions 1"] {
        let mut ends = Ends::of(&sshd("").await, None).await;
        let server = sshd(&format!("{SFTP}\n{limit}")).await;
        ends.guest = connect(&server, None).await;
        cases::a_single_file_goes_by_the_same_calls(&ends).await;
        cases::names_may_hold_line_breaks(&ends).await;
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn scp_fails_a_source_that_is_not_as_long_as_was_said() {
    let server = sshd("").await;
    let ends = Ends::of(&server, None).await;
    for length in [3, 5] {
        let (mut source, remote) = (&b"four"[..], ends.there("f"));
        let result = ends.guest.upload_sized(&mut source, length, &remote, 0o644);
        assert_fails(result.await, ErrorKind::Io, "its length changed");
    }
}
