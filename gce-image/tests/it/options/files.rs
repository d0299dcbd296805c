//! Options that name local files.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use gce_image::{DiagnosticCode, ErrorKind, ImageOptions, Machine, SecureBootKeys};
use gcp_emulator::Emulator;
use serde_json::json;
use tempfile::TempDir;

use super::{IMAGE, VM, metadata};
use crate::support::{body_of, config, recorder, run, trial};

const CERTIFICATE: &str = include_str!("certificate.pem");

fn write(folder: &TempDir, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    path
}

fn as_notepad_saves(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[tokio::test]
async fn a_metadata_file_wins_and_reads_like_a_clean_one() {
    let (emulator, folder) = (recorder().await, TempDir::new().unwrap());
    let file = write(&folder, "role", as_notepad_saves("é\nb\n"));
    let machine = Machine::builder()
        .metadata([("role", "inline"), ("note", "a \"b\"\n"), ("empty", "")])
        .metadata_files([("role", &file), ("windows-startup-script-cmd", &file)]);
    let config = trial!().machine(machine.build()).build().unwrap();
    run(&emulator, config).await.outcome();

    let vm = body_of(&emulator, VM);
    assert_eq!(metadata(&vm, "role"), "é\nb\n");
    assert_eq!(metadata(&vm, "windows-startup-script-cmd"), "é\r\nb\r\n");
    assert_eq!(metadata(&vm, "note"), "a \"b\"\n");
    assert_eq!(metadata(&vm, "empty"), "");
}

#[tokio::test]
async fn metadata_that_leaves_no_room_for_the_builds_own_makes_no_vm() {
    let emulator = recorder().await;
    let half = "x".repeat(256 * 1024 - 2);
    let machine = Machine::builder().metadata([("a", &half), ("b", &half)]);
    let run = run(
        &emulator,
        trial!().machine(machine.build()).build().unwrap(),
    )
    .await;

    assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
    assert!(
        run.error_text()
            .contains("with the keys that the build adds")
    );
    assert!(emulator.requests().iter().all(|sent| sent.verb() == "GET"));
}

/// Builds with a key in each format, and checks the request.
pub(super) async fn build_with_secure_boot_keys() -> Emulator {
    let (emulator, folder) = (recorder().await, TempDir::new().unwrap());
    let lines = CERTIFICATE.lines().filter(|line| !line.starts_with('-'));
    let der = BASE64_STANDARD.decode(lines.collect::<String>()).unwrap();
    let list = b"\x30\x02\x00\xff";
    let keys = SecureBootKeys::builder()
        .platform_key(write(&folder, "pk", CERTIFICATE))
        .key_exchange_keys([write(&folder, "kek", as_notepad_saves(CERTIFICATE))])
        .signatures([write(&folder, "db", &der)])
        .forbidden_signatures([write(&folder, "dbx", list)]);
    let options = ImageOptions::builder().secure_boot_keys(keys.build());
    let config = config!().image_options(options.build()).build().unwrap();
    run(&emulator, config).await.outcome();

    let file =
        |bytes: &[u8], kind| json!({"content": BASE64_URL_SAFE.encode(bytes), "fileType": kind});
    let pem = file(CERTIFICATE.as_bytes(), "X509");
    assert_eq!(
        body_of(&emulator, IMAGE)["shieldedInstanceInitialState"],
        json!({"pk": pem, "keks": [pem], "dbs": [file(&der, "X509")], "dbxs": [file(list, "BIN")]})
    );
    emulator
}

#[tokio::test]
async fn secure_boot_keys_are_sent_with_their_format() {
    build_with_secure_boot_keys().await;
}

#[test]
fn unusable_files_are_refused_offline() {
    let folder = TempDir::new().unwrap();
    let machine = Machine::builder().metadata_files([
        ("absent", folder.path().join("absent")),
        ("binary", write(&folder, "binary", b"caf\xe9")),
        ("large", write(&folder, "large", "x".repeat(300_000))),
    ]);
    let private = format!("{CERTIFICATE}-----BEGIN PRIVATE KEY-----\n");
    let keys = SecureBootKeys::builder()
        .platform_key(folder.path())
        .key_exchange_keys([write(&folder, "private", private)])
        .signatures([write(&folder, "cut", &CERTIFICATE[..200])])
        .forbidden_signatures([write(&folder, "empty", "")]);
    let options = ImageOptions::builder().secure_boot_keys(keys.build());
    let config = config!().machine(machine.build());
    let problems = config.image_options(options.build()).build().unwrap_err();

    let found = problems
        .iter()
        .map(|problem| (problem.path(), problem.code()));
    use DiagnosticCode::{InvalidValue, Limit, MissingFile};
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            ("machine.metadata_files.absent", MissingFile),
            ("machine.metadata_files.binary", InvalidValue),
            ("machine.metadata_files.large", Limit),
            ("image_options.secure_boot_keys.platform_key", MissingFile),
            (
                "image_options.secure_boot_keys.key_exchange_keys[0]",
                InvalidValue
            ),
            ("image_options.secure_boot_keys.signatures[0]", InvalidValue),
            (
                "image_options.secure_boot_keys.forbidden_signatures[0]",
                InvalidValue
            ),
        ]
    );
}

#[tokio::test]
async fn a_key_file_that_has_vanished_fails_the_build_before_anything_is_made() {
    let (emulator, folder) = (recorder().await, TempDir::new().unwrap());
    let keys = SecureBootKeys::builder().platform_key(write(&folder, "pk.pem", CERTIFICATE));
    let options = ImageOptions::builder().secure_boot_keys(keys.build());
    let config = config!().image_options(options.build()).build().unwrap();
    drop(folder);
    let run = run(&emulator, config).await;

    assert!(run.error_text().contains("pk.pem"));
    assert!(emulator.requests().iter().all(|sent| sent.verb() == "GET"));
}

#[cfg(unix)]
#[tokio::test]
async fn any_local_path_may_start_at_the_home_folder() {
    use gce_image::{Artifact, StartupScript};

    let (emulator, folder) = (recorder().await, TempDir::new().unwrap());
    let by_way_of_home = |name, content| {
        let path = write(&folder, name, content);
        format!("~{}{}", "/..".repeat(32), path.display())
    };
    let machine = Machine::builder().metadata_files([("role", by_way_of_home("role", "web"))]);
    let keys = SecureBootKeys::builder().platform_key(by_way_of_home("pk", CERTIFICATE));
    let options = ImageOptions::builder().secure_boot_keys(keys.build());
    let script = StartupScript::file(by_way_of_home("start.sh", "true\n"));
    let config = config!()
        .machine(machine.build())
        .startup_script(script.wrapped(false))
        .image_options(options.build())
        .post_process(Artifact::from_files([by_way_of_home("notes", "")]))
        .build();
    if !std::env::home_dir().is_some_and(|home| home.exists()) {
        return assert_eq!(config.unwrap_err().len(), 3);
    }
    let run = run(&emulator, config.unwrap()).await;

    assert!(run.outcome().artifacts()[0].files()[0].is_file());
    let vm = body_of(&emulator, VM);
    assert_eq!(metadata(&vm, "role"), "web");
    assert_eq!(metadata(&vm, "startup-script"), "true\n");
    assert!(body_of(&emulator, IMAGE)["shieldedInstanceInitialState"]["pk"].is_object());
}
