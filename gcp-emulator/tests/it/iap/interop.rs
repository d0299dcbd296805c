//! gcloud's own tunnel client carries OpenSSH through the relay.

use std::process::Stdio;
use std::time::Duration;

use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator, Guest, LinkDrop};
use russh::keys::ssh_key::LineEnding;
use russh::keys::{Algorithm, PrivateKey};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::client::add_vm;
use crate::fixtures::Compute;

const TERMINATOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/tls_terminator.py");

struct Gcloud {
    emulator: Emulator,
    _terminator: Child,
    /// The terminator's first line.
    tls: Value,
    folder: TempDir,
}

impl Gcloud {
    async fn start() -> Self {
        std::env::var("INTEROP_TOOLS")
            .expect("gcloud runs only under scripts/interop, off the network");
        let emulator = Emulator::builder().guest(Guest::Sandbox);
        let emulator = emulator.start().await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        let key = PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519).unwrap();
        key.write_openssh_file(folder.path().join("key"), LineEnding::LF)
            .unwrap();
        let keys = format!("tester:{}", key.public_key().to_openssh().unwrap());
        emulator
            .set_project_metadata(DEMO_PROJECT, "ssh-keys", &keys)
            .unwrap();
        let compute = Compute::on(emulator);
        add_vm(&compute).await;
        let emulator = compute.emulator;
        std::fs::write(folder.path().join("token"), "gcloud-token").unwrap();

        let (_, port) = emulator.endpoint().rsplit_once(':').unwrap();
        let mut terminator = Command::new("python3")
            .args([TERMINATOR, port])
            .env("TMPDIR", folder.path())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(terminator.stdout.take().unwrap()).lines();
        let tls = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        Self {
            emulator,
            _terminator: terminator,
            tls,
            folder,
        }
    }

    fn ssh(&self, vm: &str, port: &str, line: &str) -> Command {
        let proxy = format!(
            "ProxyCommand=gcloud compute start-iap-tunnel %h %p --listen-on-stdin \
             --project={DEMO_PROJECT} --zone={DEMO_ZONE} \
             --iap-tunnel-url-override=wss://127.0.0.1:{}/v4",
            self.tls["port"]
        );
        let mut ssh = Command::new("ssh");
        ssh.args(["-F", "none", "-i", "key", "-l", "tester", "-p", port])
            .args(["-oBatchMode=yes", "-oIdentityAgent=none", "-o", &proxy])
            .args(["-oUserKnownHostsFile=known", "-oStrictHostKeyChecking=no"])
            .args([vm, line])
            .env("SHELL", "/bin/sh")
            .env("CLOUDSDK_CONFIG", self.folder.path())
            .env("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "token")
            .env(
                "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
                self.tls["ca_file"].as_str().unwrap(),
            )
            .current_dir(&self.folder)
            .kill_on_drop(true);
        ssh
    }

    /// Sends 6 MiB to the guest and back, cuts the link once on each way, and gives the number of
    /// reconnects. The ways take turns, because gcloud can deadlock when both are busy.
    async fn echo_across(&self, cut: Option<LinkDrop>) -> usize {
        let mut sent = vec![0; 6 << 20];
        fastrand::Rng::with_seed(4).fill(&mut sent);
        let mut echoed = vec![0; sent.len()];
        let mut ssh = self.ssh("vm", "22", "cat >file; cat file; exit 5");
        let ssh = ssh.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut ssh = ssh.spawn().unwrap();
        let (mut stdin, mut stdout) = (ssh.stdin.take().unwrap(), ssh.stdout.take().unwrap());
        let cut_link = || {
            if let Some(how) = cut {
                assert_eq!(self.emulator.drop_iap_links(how), 1);
            }
        };
        // A half is more than ssh's window, so each cut comes while bytes are under way.
        let half = sent.len() / 2;
        let there_and_back = async {
            stdin.write_all(&sent[..half]).await.unwrap();
            cut_link();
            stdin.write_all(&sent[half..]).await.unwrap();
            drop(stdin);
            stdout.read_exact(&mut echoed[..half]).await.unwrap();
            cut_link();
            stdout.read_exact(&mut echoed[half..]).await.unwrap();
            ssh.wait().await.unwrap()
        };
        let status = tokio::time::timeout(Duration::from_secs(60), there_and_back);
        let status = status.await.unwrap();
        assert!(echoed == sent);
        assert_eq!(status.code(), Some(5));

        let requests = self.emulator.requests();
        let count = |method| {
            let by_gcloud = requests.iter().filter(|request| {
                request.bearer_token() == Some("gcloud-token") && request.method() == method
            });
            by_gcloud.count()
        };
        assert_eq!(count("iap.connect"), 1);
        count("iap.reconnect")
    }
}

#[tokio::test]
#[ignore = "needs gcloud, OpenSSH and openssl: run scripts/interop"]
async fn gcloud_carries_ssh() {
    assert_eq!(Gcloud::start().await.echo_across(None).await, 0);
}

// gcloud ends its tunnel when it reads any other end of a link, an abrupt one too.
#[tokio::test]
#[ignore = "needs gcloud, OpenSSH and openssl: run scripts/interop"]
async fn gcloud_resumes_when_the_relay_asks_for_a_new_token() {
    let cut = Some(LinkDrop::Close(4004));
    assert_eq!(Gcloud::start().await.echo_across(cut).await, 2);
}

#[tokio::test]
#[ignore = "needs gcloud, OpenSSH and openssl: run scripts/interop"]
async fn gcloud_understands_why_a_target_is_out_of_reach() {
    let gcloud = Gcloud::start().await;
    for (vm, port, said) in [
        ("vm", "80", "Failed to connect to port 80"),
        ("other", "22", "4047: 'Failed to lookup instance'"),
    ] {
        let output = gcloud.ssh(vm, port, "true").output().await.unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(said), "{stderr}");
    }
}
