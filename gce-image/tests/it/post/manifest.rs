use std::fs;
use std::path::Path;

use futures_util::future::join_all;
use gce_image::Manifest;
use serde_json::{Value, json};

use super::web;
use crate::support::{config, recorder, run};

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[tokio::test]
async fn an_entry_is_added_in_packers_format_and_nothing_is_lost() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("manifest.json");
    let old = json!({"name": "old", "packer_run_uuid": "first", "extra": [1]});
    fs::write(
        &path,
        format!("\u{feff}{}\r\n", json!({"builds": [old], "note": "mine"})),
    )
    .unwrap();
    let manifest = Manifest::builder()
        .output(&path)
        .build_name("web")
        .run_id("second");
    let manifest = manifest
        .strip_time(true)
        .custom_data([("commit", "abc")])
        .build();
    let new = json!({
        "name": "web",
        "builder_type": "googlecompute",
        "files": null,
        "artifact_id": "web-1",
        "packer_run_uuid": "second",
        "custom_data": {"commit": "abc"},
    });

    for (force, builds) in [(false, json!([old, new])), (true, json!([new, new]))] {
        let config = web!().force(force).post_process(manifest.clone());
        run(&emulator, config.build().unwrap()).await.outcome();
        assert_eq!(
            read(&path),
            json!({"builds": builds, "last_run_uuid": "second", "note": "mine"})
        );
    }
}

#[tokio::test]
async fn parallel_builds_share_a_manifest() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("new/manifest.json");
    let manifest = Manifest::builder().output(&path).build();
    let config = config!().access(gce_image::Access::none());
    let config = (0..8).fold(config, |config, _| config.post_process(manifest.clone()));
    let config = config.build().unwrap();
    join_all((0..6).map(|_| run(&emulator, config.clone()))).await;
    assert_eq!(read(&path)["builds"].as_array().unwrap().len(), 48);
}

#[tokio::test]
async fn a_broken_manifest_is_an_error_and_stays_as_it_is() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("manifest.json");
    for broken in [r#"{"builds": ["#, r#"{"builds": 1}"#, "[]"] {
        fs::write(&path, broken).unwrap();
        let config = web!()
            .force(true)
            .post_process(Manifest::builder().output(&path).build());
        let text = run(&emulator, config.build().unwrap()).await.error_text();
        assert!(
            text.contains("manifest.json): it is not a manifest"),
            "{text}"
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), broken);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_pipe_or_a_linked_lock_is_an_error() {
    let emulator = recorder().await;
    let link: fn(&Path) = |path| {
        fs::write(path.with_file_name("other"), "").unwrap();
        std::os::unix::fs::symlink("other", path).unwrap();
    };
    for (name, make) in [
        (".manifest.json.lock", link),
        (".manifest.json.lock", crate::support::make_pipe),
        ("manifest.json", crate::support::make_pipe),
    ] {
        let folder = tempfile::tempdir().unwrap();
        make(&folder.path().join(name));
        let manifest = Manifest::builder().output(folder.path().join("manifest.json"));
        let config = web!().force(true).post_process(manifest.build());
        let text = run(&emulator, config.build().unwrap()).await.error_text();
        assert!(
            text.contains(&format!("/{name} is not a regular file")),
            "{text}"
        );
    }
}
