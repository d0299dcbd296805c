//! The outside programs that judge the emulator. Only `scripts/interop` runs them.

use std::process::Stdio;

use gcp_emulator::Emulator;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Runs gcloud with the words of `line`, and gives its JSON output.
pub(crate) async fn gcloud(emulator: &Emulator, line: &str) -> Value {
    std::env::var("INTEROP_TOOLS")
        .expect("gcloud runs only under scripts/interop, off the network");
    let home = tempfile::tempdir().unwrap();
    let token = home.path().join("token");
    std::fs::write(&token, "any").unwrap();
    let endpoint = emulator.endpoint();
    let output = Command::new("gcloud")
        .args(line.split_whitespace())
        .arg("--format=json")
        .env("CLOUDSDK_CONFIG", home.path())
        .env("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", token)
        .env("CLOUDSDK_CORE_PROJECT", gcp_emulator::DEMO_PROJECT)
        .env(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE",
            format!("{endpoint}/compute/v1/"),
        )
        .env(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER",
            format!("{endpoint}/"),
        )
        .env(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_OSLOGIN",
            format!("{endpoint}/"),
        )
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "gcloud {line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    if output.stdout.trim_ascii().is_empty() {
        return Value::Null;
    }
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Checks serialised requests against version 1 of `api`. The error is the checker's report.
pub(crate) async fn check_discovery(api: &str, requests: &Value) -> Result<(), String> {
    let mut checker = Command::new("python3")
        .args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/check_discovery.py"),
            api,
            "v1",
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    checker
        .stdin
        .take()
        .unwrap()
        .write_all(requests.to_string().as_bytes())
        .await
        .unwrap();
    let output = checker.wait_with_output().await.unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8(output.stdout).unwrap())
    }
}
