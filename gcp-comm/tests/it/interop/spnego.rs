//! Our WinRM client against a server whose NTLM is pyspnego's.

use std::path::PathBuf;
use std::process::Stdio;

use gcp_comm::{
    Command, Communicator, Connector, ErrorKind, Exit, Login, Result, ServerTrust, Streams, Target,
    WinRm,
};
use rcgen::{CertificateParams, KeyPair, SignatureAlgorithm};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::support::assert_fails;
use crate::support::wire::HERE;

const PASSWORD: &str = "p\"a's$s&<w:ö>rd \\密🔑";

struct Server {
    port: u16,
    _process: Child,
}

impl Server {
    async fn start(account: &str, certificates: &[(&str, &NamedTempFile)]) -> Self {
        let script = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../scripts/spnego_winrm.py");
        let mut python = tokio::process::Command::new("python3");
        python.arg(script).args([account, PASSWORD]);
        for (option, file) in certificates {
            python.arg(option).arg(file.path());
        }
        let python = python.stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = python.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self {
            port: lines.next_line().await.unwrap().unwrap().parse().unwrap(),
            _process: process,
        }
    }

    async fn connect(
        &self,
        account: &str,
        password: &str,
        trust: Option<ServerTrust>,
    ) -> Result<Box<dyn Communicator>> {
        let winrm = WinRm::builder().port(self.port).https(trust.is_some());
        let mut target = Target::new(HERE, Login::password(account, password));
        if let Some(trust) = trust {
            target = target.server_trust(trust);
        }
        winrm.build().connect(&target).await
    }
}

fn certificate(algorithm: &'static SignatureAlgorithm) -> (NamedTempFile, ServerTrust) {
    let key = KeyPair::generate_for(algorithm).unwrap();
    let certificate = CertificateParams::default().self_signed(&key).unwrap();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, certificate.pem() + &key.serialize_pem()).unwrap();
    (file, ServerTrust::authority(certificate.pem()).unwrap())
}

/// The input takes several envelopes each way, on more than one connection.
async fn assert_runs_a_command(guest: Box<dyn Communicator>) {
    let input: Vec<u8> = (0..=250).cycle().take(300_000).collect();
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let streams = Streams::new().stdin(input.as_slice());
    let streams = streams.stdout(&mut stdout).stderr(&mut stderr);
    let exit = guest.execute(&Command::raw("more & ver"), streams).await;
    assert_eq!(exit.unwrap(), Exit::Code(7));
    assert!(stdout == input);
    assert_eq!(stderr, b"more & ver");
    guest.close().await;
}

#[tokio::test]
#[ignore = "needs pyspnego: run scripts/interop"]
async fn a_command_runs_sealed_over_http_for_each_form_of_account() {
    for account in ["jürgen", "Corp\\ann", "ann@corp.example"] {
        let server = Server::start(account, &[]).await;
        assert_runs_a_command(server.connect(account, PASSWORD, None).await.unwrap()).await;
        let refused = server.connect(account, "wrong", None).await;
        let offer = "it offers Negotiate, Kerberos";
        assert_fails(refused, ErrorKind::Unauthenticated, offer);
    }
}

#[tokio::test]
#[ignore = "needs pyspnego: run scripts/interop"]
async fn a_command_runs_over_https_with_channel_binding() {
    for algorithm in [&rcgen::PKCS_RSA_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384] {
        let (file, trust) = certificate(algorithm);
        let server = Server::start("ann", &[("--tls", &file)]).await;
        assert_runs_a_command(server.connect("ann", PASSWORD, Some(trust)).await.unwrap()).await;
    }
}

#[tokio::test]
#[ignore = "needs pyspnego: run scripts/interop"]
async fn a_login_is_of_no_use_behind_another_certificate() {
    let [(shown, trust), (other, _)] = [&rcgen::PKCS_ECDSA_P256_SHA256; 2].map(certificate);
    let server = Server::start("ann", &[("--tls", &shown), ("--bind-to", &other)]).await;
    let refused = server.connect("ann", PASSWORD, Some(trust)).await;
    assert_fails(refused, ErrorKind::Unauthenticated, "with NTLM");
}
