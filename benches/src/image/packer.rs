//! Packer 1.6.6, whose googlecompute builder is built in, led to an emulator.

use std::collections::BTreeMap;
use std::process::Stdio;

use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator};
use gcp_types::internal::shell_quote;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::Result;
use crate::harness::{Run, measure, tools};

pub(super) const NAME: &str = "Packer 1.6.6";
const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/google_stand_in.py");

/// Builds an image with a shell step for each script. The proxy that it needs is not measured.
pub(super) async fn build(
    emulator: &Emulator,
    image: &str,
    scripts: impl Iterator<Item = String>,
) -> Result<Run> {
    let (_, port) = emulator.endpoint().rsplit_once(':').ok_or("no port")?;
    let mut stand_in = Command::new("python3")
        .args([STAND_IN, port])
        .env("TMPDIR", std::env::current_dir()?)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut lines = BufReader::new(stand_in.stdout.take().ok_or("no pipe")?).lines();
    let environment = lines.next_line().await?.ok_or("the proxy did not start")?;

    let steps = scripts.map(|script| json!({"type": "shell", "inline": [script]}));
    let template = json!({
        "builders": [{
            "type": "googlecompute",
            "project_id": DEMO_PROJECT,
            "zone": DEMO_ZONE,
            "source_image_family": "debian-12",
            "source_image_project_id": "debian-cloud",
            "image_name": image,
            "ssh_username": "packer",
            "ssh_port": emulator.ssh_port(),
            // The recorder guest has no scp.
            "ssh_file_transfer_method": "sftp",
            // Its default, RSA, would cost it seconds.
            "temporary_key_pair_type": "ed25519",
        }],
        "provisioners": Vec::from_iter(steps),
    });
    let file = format!("packer-{port}.json");
    tokio::fs::write(&file, template.to_string()).await?;

    let mut line = String::new();
    for (name, value) in serde_json::from_str::<BTreeMap<String, String>>(&environment)? {
        line += &format!("{name}={} ", shell_quote(&value));
    }
    let program = tools()?.join("debian-packer/usr/bin/packer");
    line += &shell_quote(&program.to_string_lossy());
    measure(&format!("{line} build -color=false {file}")).await
}
