//! gcloud's own tunnel client carries OpenSSH and bare bytes through the relay.
//!
//! gcloud deadlocks if an acknowledgement falls due while five messages wait to be sent. So nothing
//! here sends during a download, as `ssh` would to widen its window.

use std::process::Stdio;
use std::time::Duration;

use gcp_emulator::{BootDelays, DEMO_PROJECT, DEMO_ZONE, Emulator, Guest, LinkDrop};
use russh::keys::ssh_key::LineEnding;
use russh::keys::{Algorithm, PrivateKey};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use super::client::add_vm;
use crate::fixtures::Compute;

const TERMINATOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/tls_terminator.py");
const PATIENCE: Duration = Duration::from_secs(120);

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

    fn tunnel(&self, vm: &str, port: &str) -> String {
        format!(
            "gcloud compute start-iap-tunnel {vm} {port} --listen-on-stdin \
             --project={DEMO_PROJECT} --zone={DEMO_ZONE} \
             --iap-tunnel-url-override=wss://127.0.0.1:{}/v4",
            self.tls["port"]
        )
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env("SHELL", "/bin/sh")
            .env("CLOUDSDK_CONFIG", self.folder.path())
            .env("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "token")
            .env(
                "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
                self.tls["ca_file"].as_str().unwrap(),
            )
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    fn ssh(&self, vm: &str, port: &str, line: &str) -> Command {
        let proxy = format!("ProxyCommand={}", self.tunnel("%h", "%p"));
        let mut ssh = self.command("ssh");
        ssh.args(["-F", "none", "-i", "key", "-l", "tester", "-p", port])
            .args(["-oBatchMode=yes", "-oIdentityAgent=none", "-o", &proxy])
            .args(["-oUserKnownHostsFile=known", "-oStrictHostKeyChecking=no"])
            .args([vm, line]);
        ssh
    }

    fn calls_of(&self, method: &str) -> usize {
        let requests = self.emulator.requests();
        let by_gcloud = requests.iter().filter(|request| {
            request.bearer_token() == Some("gcloud-token") && request.method() == method
        });
        by_gcloud.count()
    }

    /// Sends more than the relay's window, and cuts the link while bytes are under way.
    async fn carry_across_a_cut(
        &self,
        from: &mut (impl AsyncWrite + Unpin),
        to: &mut (impl AsyncRead + Unpin),
    ) {
        let sent = noise();
        let mut received = vec![0; sent.len()];
        let (start, rest) = received.split_at_mut(1 << 20);
        let receive = async {
            to.read_exact(start).await?;
            // gcloud ends its tunnel when it reads any other end of a link, an abrupt one too.
            assert_eq!(self.emulator.drop_iap_links(LinkDrop::Close(4004)), 1);
            to.read_exact(rest).await
        };
        tokio::try_join!(from.write_all(&sent), receive).unwrap();
        assert!(received == sent);
    }
}

fn noise() -> Vec<u8> {
    let mut bytes = vec![0; 6 << 20];
    fastrand::Rng::with_seed(4).fill(&mut bytes);
    bytes
}

#[tokio::test]
#[ignore = "needs gcloud, OpenSSH and openssl: run scripts/interop"]
async fn gcloud_carries_ssh() {
    let (gcloud, sent) = (Gcloud::start().await, noise());
    let ssh = gcloud.ssh("vm", "22", "tail -c 1000; exit 5").spawn();
    let mut ssh = ssh.unwrap();
    let exchange = async {
        ssh.stdin.take().unwrap().write_all(&sent).await.unwrap();
        ssh.wait_with_output().await.unwrap()
    };
    let output = tokio::time::timeout(PATIENCE, exchange).await.unwrap();

    assert!(output.stdout == sent[sent.len() - 1000..]);
    assert_eq!(output.status.code(), Some(5));
    assert_eq!(
        ["iap.connect", "iap.reconnect"].map(|it| gcloud.calls_of(it)),
        [1, 0]
    );
}

#[tokio::test]
#[ignore = "needs gcloud and openssl: run scripts/interop"]
async fn gcloud_resumes_when_the_relay_asks_for_a_new_token() {
    let gcloud = Gcloud::start().await;
    // This VM's SSH server never starts, and the test listens in its place.
    let (emulator, never) = (&gcloud.emulator, Duration::from_secs(86_400));
    emulator.delay_boot(BootDelays::builder().ssh(never).build());
    let address = emulator.add_vm("bare", "").await.unwrap();
    let listener = TcpListener::bind((address.as_str(), emulator.ssh_port()));
    let listener = listener.await.unwrap();

    let line = format!("exec {}", gcloud.tunnel("bare", "22"));
    let mut tunnel = gcloud.command("sh").args(["-c", &line]).spawn().unwrap();
    let (mut input, mut output) = (tunnel.stdin.take().unwrap(), tunnel.stdout.take().unwrap());
    let there_and_back = async {
        let (mut guest, _) = listener.accept().await.unwrap();
        gcloud.carry_across_a_cut(&mut input, &mut guest).await;
        gcloud.carry_across_a_cut(&mut guest, &mut output).await;
    };
    tokio::time::timeout(PATIENCE, there_and_back)
        .await
        .unwrap();

    assert_eq!(
        ["iap.connect", "iap.reconnect"].map(|it| gcloud.calls_of(it)),
        [1, 2]
    );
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
