//! The file step's `sudo` and `mode`.
//!
//! Every account of a sandbox is user 0, so owners and refused writes cannot be seen here.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gce_image::{ErrorKind, File, Shell, Source, Step};

use crate::support::{assert_nothing_remains, config, recorder, run, sandbox, trial};

const LIST_STAGED: &str = "find /tmp -name upload";

fn write(path: &Path, mode: u32) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, "new\n").unwrap();
    set_mode(path, mode);
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Puts a script with these lines in the place of `sudo`.
fn replacing_sudo(lines: &str) -> Shell {
    let replace = [
        r#"file=$(command -v sudo); rm "$file""#,
        r#"printf '#!/bin/sh\n%s\n' "$SCRIPT" >"$file"; chmod 755 "$file""#,
    ];
    Shell::inline(replace).env("SCRIPT", lines)
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_file_gets_its_place_and_mode_with_or_without_sudo() {
    let local = tempfile::tempdir().unwrap();
    let file = local.path().join("it's $x");
    write(&file, 0o750);
    let config = trial!()
        .provision(Shell::inline([
            "mkdir /etc/app; cd /etc/app; echo old >old; cp old open; chmod 644 old open",
            "ln -s old link",
        ]))
        .provision(File::upload(&file, "/etc/app/").sudo(true))
        .provision(File::upload(&file, "/etc/app/link").sudo(true).mode(0o400))
        .provision(File::upload(&file, "/etc/app/open").mode(0o600))
        .provision(File::content("", "/etc/app/a \"b\"; *").sudo(true))
        .provision(File::content("x", "/etc/app/written").mode(0o640))
        .provision(File::content("home\n", "-rf").sudo(true))
        .provision(Shell::inline([
            r"find /etc/app -mindepth 1 -printf '%P %y %m\n' | LC_ALL=C sort",
            "cat /etc/app/old /etc/app/link /etc/app/open ~/-rf",
            LIST_STAGED,
        ]));
    let run = run(&sandbox().await, config.build().unwrap()).await;

    insta::assert_snapshot!(run.output().join("\n"), @r#"
    a "b"; * f 644
    it's $x f 750
    link f 400
    old f 644
    open f 600
    written f 640
    old
    new
    new
    home
    "#);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn root_merges_a_folder_and_leaves_the_folders_that_exist_as_they_are() {
    let local = tempfile::tempdir().unwrap();
    let site = local.path().join("site");
    write(&site.join("bin/-run me"), 0o755);
    write(&site.join("keys/.hidden"), 0o600);
    for (folder, mode) in [("", 0o750), ("bin", 0o777), ("keys", 0o700)] {
        set_mode(&site.join(folder), mode);
    }
    let config = trial!()
        .provision(Shell::inline([
            "mkdir -p /etc/to/merged/real; cd /etc/to/merged; ln -s real bin; chmod 711 . real",
        ]))
        .provision(File::upload(site.join(""), "/etc/to/merged/").sudo(true))
        .provision(File::upload(&site, "/etc/to/new").sudo(true))
        .provision(Shell::inline([
            r"find /etc/to -mindepth 1 -printf '%P %y %m\n' | LC_ALL=C sort",
            LIST_STAGED,
        ]));
    let run = run(&sandbox().await, config.build().unwrap()).await;

    insta::assert_snapshot!(run.output().join("\n"), @r"
    merged d 711
    merged/bin l 777
    merged/keys d 700
    merged/keys/.hidden f 600
    merged/real d 711
    merged/real/-run me f 755
    new d 755
    new/site d 750
    new/site/bin d 777
    new/site/bin/-run me f 755
    new/site/keys d 700
    new/site/keys/.hidden f 600
    ");
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_staging_folder_is_private_and_goes_after_each_failed_try() {
    let failing = |remote| Step::new(File::content("x", remote).sudo(true)).continue_on_error(true);
    let config = trial!()
        .provision(failing("/etc"))
        .provision(replacing_sudo(r#"stat -c %a "${6%/*}"; exit 1"#))
        .provision(failing("/etc/x").max_retries(1))
        .provision(Shell::inline([LIST_STAGED]));
    let run = run(&sandbox().await, config.build().unwrap()).await;

    assert_eq!(run.output(), ["/etc is a folder", "700", "700"]);
    assert_eq!(
        run.warnings().last().unwrap(),
        "going on after step 3 of 4 (write /etc/x): `sudo` ended with exit code 1"
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_staging_folder_goes_after_a_timeout() {
    let hanging = Step::new(File::content("x", "/etc/x").sudo(true)).timeout("1s");
    let config = trial!()
        .provision(replacing_sudo("exec sleep 600"))
        .provision(hanging.continue_on_error(true))
        .provision(Shell::inline([LIST_STAGED]));
    let run = run(&sandbox().await, config.build().unwrap()).await;

    assert_eq!(run.output(), [""; 0]);
    assert!(run.warnings()[0].contains("it took longer than 1s"));
}

#[test]
fn what_sudo_and_mode_cannot_do_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let problems = trial!()
        .provision(File::download("/etc/shadow", "out").sudo(true))
        .provision(File::download_matching("/etc/*", "out").mode(0o600))
        .provision(File::upload(folder.path(), "/srv").mode(0o600))
        .provision(File::content("x", "/etc/x").mode(0o4755))
        .build()
        .unwrap_err();

    let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    let expected = ["[0].sudo", "[1].mode", "[2].mode", "[3].mode"];
    assert_eq!(paths, expected.map(|path| format!("provision{path}")));
}

#[tokio::test]
async fn a_generated_folder_with_a_mode_fails_its_step() {
    let folder = tempfile::tempdir().unwrap();
    let step = File::upload(folder.path(), "/srv").generated(true);
    let config = trial!().provision(step.mode(0o600)).build().unwrap();
    let run = run(&recorder().await, config).await;

    assert!(run.error_text().contains("a mode is for one regular file"));
}

#[tokio::test]
async fn a_windows_source_is_refused_before_anything_is_made() {
    let emulator = recorder().await;
    let file = || File::content("x", r"C:\x");
    for step in [file().sudo(true), file().mode(0o600)] {
        let config = config!(Source::family("windows-2022").in_project("windows-cloud"));
        let run = run(&emulator, config.provision(step).build().unwrap()).await;

        assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
        assert!(run.error_text().contains("the guest runs Windows"));
        assert_nothing_remains(&emulator, &run);
    }
    assert!(emulator.requests().iter().all(|sent| sent.verb() == "GET"));
}
