//! Runs Packer 1.6.6, whose googlecompute builder is built in, against an emulator.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use gcp_emulator::Emulator;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/google_stand_in.py");

/// Builds a JSON `template` whose relative paths are in `folder`, and gives Packer's output.
///
/// Each builder gets the emulator's SSH port. The build must succeed.
pub(crate) async fn build(emulator: &Emulator, folder: &Path, mut template: Value) -> String {
    let tools = std::env::var("INTEROP_TOOLS")
        .expect("Packer runs only under scripts/interop, off the network");
    let home = tempfile::tempdir().unwrap();
    let (_, port) = emulator.endpoint().rsplit_once(':').unwrap();
    let mut stand_in = Command::new("python3")
        .args([STAND_IN, port])
        .env("TMPDIR", home.path())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(stand_in.stdout.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap().unwrap();
    let environment: BTreeMap<String, String> = serde_json::from_str(&line).unwrap();

    for builder in template["builders"].as_array_mut().unwrap() {
        builder["ssh_port"] = emulator.ssh_port().into();
    }
    let file = home.path().join("template.json");
    std::fs::write(&file, template.to_string()).unwrap();
    let output = Command::new(format!("{tools}/debian-packer/usr/bin/packer"))
        .args(["build", "-color=false"])
        .arg(file)
        .current_dir(folder)
        .envs(environment)
        .env("HOME", home.path())
        .kill_on_drop(true)
        .output()
        .await
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    text
}
