//! The file step.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use gce_image::{ErrorKind, File, Shell};

use crate::support::{assert_nothing_remains, recorder, run, sandbox, trial};

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn uploads_follow_the_trailing_slash_rule_and_keep_permissions() {
    let emulator = sandbox().await;
    let local = tempfile::tempdir().unwrap();
    let site = local.path().join("site");
    let script = site.join("it's $x.sh");
    fs::create_dir_all(site.join("private")).unwrap();
    fs::write(&script, "").unwrap();
    for (path, mode) in [
        (&site, 0o755),
        (&site.join("private"), 0o700),
        (&script, 0o750),
    ] {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }
    let config = trial!()
        .provision(File::upload(&site, "/tmp/to/whole"))
        .provision(File::upload(local.path().join("site/"), "/tmp/to/contents"))
        .provision(File::upload(&script, "/tmp/to/"))
        .provision(File::upload(&script, "/tmp/to/renamed"))
        .provision(File::content("x", "/tmp/to/written"))
        .provision(Shell::inline([
            r"cd /tmp/to; find . -mindepth 2 -printf '%P %m\n' | LC_ALL=C sort",
            r"find . -maxdepth 1 -type f -printf '%P %m\n' | LC_ALL=C sort",
        ]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(
        run.output(),
        [
            "contents/it's $x.sh 750",
            "contents/private 700",
            "whole/site 755",
            "whole/site/it's $x.sh 750",
            "whole/site/private 700",
            "it's $x.sh 750",
            "renamed 750",
            "written 644",
        ]
    );
}

#[tokio::test]
async fn a_download_gives_back_the_bytes_under_either_name() {
    let emulator = recorder().await;
    let local = tempfile::tempdir().unwrap();
    let bytes: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    let config = trial!()
        .provision(File::content(bytes.clone(), "/tmp/data"))
        .provision(File::download("/tmp/data", local.path().join("new/")))
        .provision(File::download("/tmp/data", local.path().join("copy")));
    run(&emulator, config.build().unwrap()).await.outcome();

    assert_eq!(fs::read(local.path().join("new/data")).unwrap(), bytes);
    assert_eq!(fs::read(local.path().join("copy")).unwrap(), bytes);
}

#[tokio::test]
async fn a_folder_comes_down_by_the_trailing_slash_rule() {
    let emulator = recorder().await;
    let local = tempfile::tempdir().unwrap();
    let config = trial!()
        .provision(File::content("x", "/tmp/logs/old/one"))
        .provision(File::download("/tmp/logs", local.path().join("whole")))
        .provision(File::download("/tmp/logs/", local.path().join("contents")));
    run(&emulator, config.build().unwrap()).await.outcome();

    for path in ["whole/logs/old/one", "contents/old/one"] {
        assert_eq!(fs::read(local.path().join(path)).unwrap(), b"x");
    }
}

#[tokio::test]
async fn a_missing_remote_file_fails_the_step() {
    let emulator = recorder().await;
    let local = tempfile::tempdir().unwrap();
    let step = File::download("/tmp/absent", local.path().join("copy"));
    let run = run(&emulator, trial!().provision(step).build().unwrap()).await;

    assert!(
        run.error_text()
            .starts_with("step 1 of 1 (download /tmp/absent to ")
    );
    assert_eq!(fs::read_dir(local.path()).unwrap().count(), 0);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_folder_that_links_to_itself_is_refused() {
    let emulator = recorder().await;
    let local = tempfile::tempdir().unwrap();
    symlink(".", local.path().join("again")).unwrap();
    let run = run(
        &emulator,
        trial!()
            .provision(File::upload(local.path(), "/tmp"))
            .build()
            .unwrap(),
    )
    .await;

    assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
    assert!(
        run.error_text()
            .ends_with("/again: it links to a folder that holds it")
    );
}

#[tokio::test]
async fn a_generated_source_may_appear_during_the_build() {
    let emulator = recorder().await;
    let local = tempfile::tempdir().unwrap();
    let made = local.path().join("made");
    let config = trial!()
        .provision(File::content("x", "/tmp/first"))
        .provision(File::download("/tmp/first", &made))
        .provision(File::upload(&made, "/tmp/second").generated(true));
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();

    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let upload = &activity.uploads()[1];
    assert_eq!(
        (upload.path(), upload.contents()),
        ("/tmp/second", &b"x"[..])
    );
}

#[test]
fn a_local_path_may_start_at_the_home_folder() {
    let has_home = std::env::home_dir().is_some_and(|home| home.exists());
    let config = trial!().provision(File::upload("~/", "/tmp")).build();
    assert_eq!(config.is_ok(), has_home);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_pattern_downloads_what_it_matches_and_must_match() {
    let emulator = sandbox().await;
    let local = tempfile::tempdir().unwrap();
    let config = trial!()
        .provision(Shell::inline([
            "mkdir -p '/tmp/a b/old.log'; cd '/tmp/a b'; touch '$x y.log' old.log/1 z.txt",
        ]))
        .provision(File::download_matching(
            "/tmp/a b/*.log",
            local.path().join("new"),
        ))
        .provision(File::download_matching("/tmp/a b/.*", local.path()));
    let run = run(&emulator, config.build().unwrap()).await;

    let exists = |name| local.path().join("new").join(name).exists();
    assert_eq!(
        ["$x y.log", "old.log/1", "z.txt"].map(exists),
        [true, true, false]
    );
    assert!(
        run.error_text()
            .ends_with(r#"nothing on the guest matches "/tmp/a b/.*""#)
    );
}
