//! OpenSSH's client sends data to an emulated VM, through gcloud's tunnel and through ours.
//!
//! gcloud insists on TLS, so both tunnels pass the same TLS terminator in front of the relay.

use std::path::Path;
use std::process::Stdio;

use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator, Guest};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{Options, USER, wait_for_ssh};
use crate::Result;
use crate::measure::Race;

pub(super) const VM: &str = "sink";
const BYTES: u64 = 256 << 20;
const OUR_PORT: u16 = 2300;
const GCLOUD_PORT: u16 = 2301;

/// gcloud is measured at its best: it recommends NumPy for speed, but does not come with it.
const WITH_NUMPY: [(&str, &str); 2] = [
    ("CLOUDSDK_PYTHON", "python3"),
    ("CLOUDSDK_PYTHON_SITEPACKAGES", "1"),
];

pub(super) async fn race(options: &Options, repository: &Path) -> Result<Value> {
    let emulator = Emulator::builder().guest(Guest::Sandbox).start().await?;
    let key = tokio::fs::read_to_string("key.pub").await?;
    let address = emulator.add_vm(VM, &format!("{USER}:{key}")).await?;

    let api_port = emulator.endpoint().rsplit(':').next().unwrap_or_default();
    let script = repository.join("scripts/tls_terminator.py");
    let (_terminator, tls) = serve(Command::new("python3").arg(script).arg(api_port)).await?;
    let (relay, ca_file) = (
        format!("127.0.0.1:{}", tls["port"]),
        tls["ca_file"].as_str().unwrap_or_default(),
    );

    let mut ours = Command::new(std::env::current_exe()?);
    ours.args([
        "comm-client",
        &OUR_PORT.to_string(),
        "tunnel",
        &format!("https://{relay}"),
    ]);
    let (_ours, ready) = serve(ours.env("SSL_CERT_FILE", ca_file)).await?;

    let _gcloud = Command::new("gcloud")
        .args(["compute", "start-iap-tunnel", VM, "22"])
        .args(["--project", DEMO_PROJECT, "--zone", DEMO_ZONE])
        .arg(format!("--iap-tunnel-url-override=wss://{relay}/v4"))
        .arg(format!("--local-host-port=127.0.0.1:{GCLOUD_PORT}"))
        .env("CLOUDSDK_AUTH_ACCESS_TOKEN", "any")
        .env("CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", ca_file)
        .env(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE",
            format!("{}/compute/v1/", emulator.endpoint()),
        )
        .envs(WITH_NUMPY)
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    wait_for_ssh(GCLOUD_PORT).await?;

    let send = |host: &str, port: u16| {
        format!(
            "head -c {BYTES} /dev/zero | timeout 120 ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=no \
             -o UserKnownHostsFile=/dev/null -c aes128-gcm@openssh.com,aes256-gcm@openssh.com \
             -p {port} {USER}@{host} wc -c > count"
        )
    };
    let race = Race {
        work: "256 MiB of ssh through the IAP relay",
        reset: "rm -f count".into(),
        check: format!("test $(cat count) = {BYTES}"),
        runners: vec![
            ("gcp-comm", send("127.0.0.1", OUR_PORT), options.rounds),
            ("gcloud", send("127.0.0.1", GCLOUD_PORT), options.rounds),
            (
                "no tunnel",
                send(&address, emulator.ssh_port()),
                options.rounds,
            ),
        ],
    };
    let mut result = race.run().await?;
    eprintln!("  gcp-comm's dial, from the TCP connect to ready: {ready}");
    result["dial"] = ready;
    Ok(result)
}

/// Starts a server, which prints one line of JSON once it listens.
async fn serve(command: &mut Command) -> Result<(Child, Value)> {
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let stdout = child.stdout.take().ok_or("no stdout")?;
    let line = BufReader::new(stdout).lines().next_line().await?;
    Ok((
        child,
        serde_json::from_str(&line.ok_or("the server ended")?)?,
    ))
}
