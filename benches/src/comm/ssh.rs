//! A large file, many small ones and much output, against OpenSSH's server.

use std::time::Duration;

use serde_json::Value;

use super::{Options, USER, client, latency};
use crate::Result;
use crate::measure::{Race, sh};

const PORT: u16 = 2222;
const HOME: &str = "/run/packer";

/// OpenSSH is set to the cipher and key exchange that are fastest for it, which Packer uses too.
const OPENSSH: &str = "-i key -o UserKnownHostsFile=known_hosts -o BatchMode=yes \
    -o KexAlgorithms=curve25519-sha256 -c aes128-gcm@openssh.com";

pub(super) async fn races(options: &Options, sshd: &str) -> Result<Vec<Value>> {
    let far_port = latency::start(PORT, Duration::from_millis(20)).await?;
    start_sshd(sshd, far_port).await?;
    let ours = format!("{} comm-client", std::env::current_exe()?.display());
    let (rounds, host) = (options.rounds, format!("{USER}@127.0.0.1"));
    let empty_home = format!("rm -rf {HOME}/*");
    let mut results = Vec::new();

    if options.wants("upload") {
        sh("head -c 512M /dev/urandom > large").await?;
        let step = format!("source = \"large\"\ndestination = \"{HOME}/large\"");
        let race = Race {
            work: "512 MiB upload",
            // A virtual machine's first touch of a page costs as much as the upload's own work.
            reset: format!("{empty_home}; head -c 768M /dev/zero > warm; rm warm"),
            check: format!("cmp large {HOME}/large"),
            runners: vec![
                (
                    "gcp-comm",
                    format!("{ours} {PORT} upload large {HOME}/large"),
                    rounds,
                ),
                (
                    "scp",
                    format!("scp {OPENSSH} -P {PORT} large {host}:large"),
                    rounds,
                ),
                (
                    "scp -O",
                    format!("scp -O {OPENSSH} -P {PORT} large {host}:large"),
                    rounds,
                ),
                (
                    "Packer",
                    packer("upload", PORT, "file", &step).await?,
                    options.packer_rounds,
                ),
            ],
        };
        let mut result = race.run().await?;
        let memory = client::peak_memory().await?;
        eprintln!("  gcp-comm's peak memory: {memory:.1} MiB");
        result["peakMib"] = memory.into();
        results.push(result);
        sh(&format!("rm large; {empty_home}")).await?;
    }

    if options.wants("folder") {
        sh("mkdir small; head -c 2000K /dev/urandom | split -b 1K -a 3 - small/").await?;
        let step = format!("source = \"small\"\ndestination = \"{HOME}\"");
        let race = Race {
            work: "2,000 files of 1 KiB, at 20 ms round trip",
            reset: empty_home,
            check: format!("diff -r small {HOME}/small"),
            runners: vec![
                (
                    "gcp-comm",
                    format!("{ours} {far_port} upload small {HOME}"),
                    rounds,
                ),
                (
                    "tar over ssh",
                    format!("tar c small | ssh {OPENSSH} -p {far_port} {host} tar x"),
                    rounds,
                ),
                (
                    "Packer",
                    packer("folder", far_port, "file", &step).await?,
                    options.packer_rounds,
                ),
            ],
        };
        results.push(race.run().await?);
    }

    if options.wants("output") {
        // Packer takes minutes for 100 MB, so it runs only in the small race.
        for (work, lines, packer_rounds) in [
            ("100 MB of output", 1_000_000, 0),
            ("2 MB of output", 20_000, options.packer_rounds),
        ] {
            let text = "x".repeat(99);
            let print = format!("yes {text} | head -n {lines}");
            let step = format!("inline = [\"{print}\"]\nremote_folder = \"{HOME}\"");
            let race = Race {
                work,
                reset: "rm -f output".into(),
                check: format!("test $(grep -c {text} output) = {lines}"),
                runners: vec![
                    (
                        "gcp-comm",
                        format!("{ours} {PORT} run '{print}' > output"),
                        rounds,
                    ),
                    (
                        "ssh",
                        format!("ssh {OPENSSH} -p {PORT} {host} '{print}' > output"),
                        rounds,
                    ),
                    (
                        "Packer",
                        packer("output", PORT, "shell", &step).await? + " > output",
                        packer_rounds,
                    ),
                ],
            };
            results.push(race.run().await?);
        }
    }
    Ok(results)
}

/// The namespace's end stops the server.
async fn start_sshd(program: &str, far_port: u16) -> Result<()> {
    let settings = format!(
        "ListenAddress 127.0.0.1:{PORT}\nHostKey /run/bench/host_key\n\
         AuthorizedKeysFile /run/bench/key.pub\nAllowUsers {USER}\nPidFile none\nStrictModes no\n\
         UsePAM no\nSubsystem sftp internal-sftp\n"
    );
    tokio::fs::write("sshd_config", settings).await?;
    sh(&format!(
        "ssh-keygen -q -t ed25519 -N '' -f host_key
         echo [127.0.0.1]:{PORT},[127.0.0.1]:{far_port} $(cat host_key.pub) > known_hosts
         {program} -f /run/bench/sshd_config
         for try in $(seq 300); do ssh-keyscan -p {PORT} 127.0.0.1 && exit; sleep 0.1; done; exit 1"
    ))
    .await
    .map(drop)
}

/// Writes a template with one step, and returns the line that builds it.
async fn packer(name: &str, port: u16, kind: &str, settings: &str) -> Result<String> {
    let template = format!(
        r#"
        source "null" "guest" {{
          ssh_host             = "127.0.0.1"
          ssh_port             = {port}
          ssh_username         = "{USER}"
          ssh_private_key_file = "key"
        }}
        build {{
          sources = ["null.guest"]
          provisioner "{kind}" {{
            {settings}
          }}
        }}
        "#
    );
    tokio::fs::write(format!("{name}.pkr.hcl"), template).await?;
    Ok(format!("packer build -color=false {name}.pkr.hcl"))
}
