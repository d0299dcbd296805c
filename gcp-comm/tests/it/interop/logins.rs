//! Each kind of proof, against sshd, ssh-agent and ssh-keygen.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use gcp_comm::{
    Agent, Bastion, Certificate, Challenge, Command, CommunicatorExt, Connector, ErrorKind,
    HostKeys, KeyKind, Login, PrivateKey, Result, Secret, Ssh, Target,
};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{self, Child};

use super::sshd::{Sshd, ssh_keygen};
use crate::support::{Server, USER, assert_fails, new_key, sh};

/// The one that scripts/isolated gives the user.
const PASSWORD: &str = "correct horse";
const BY_PAM: &str = "UsePAM yes\nKbdInteractiveAuthentication yes";

/// Who the guest says that we are.
async fn log_in(server: &Server, login: Login) -> Result<String> {
    let target = Target::new(&server.host, login).host_keys(HostKeys::unchecked());
    let guest = server.ssh().connect(&target).await?;
    Ok(sh(&*guest, "id -un").await)
}

fn save(key: &PrivateKey, file: &Path) {
    fs::write(file, key.to_openssh().unwrap().expose()).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o600)).unwrap();
    fs::write(file.with_extension("pub"), key.public_key().to_string()).unwrap();
}

/// A certificate authority, and a server that trusts it.
struct Authority {
    folder: TempDir,
    server: Server,
}

impl Authority {
    async fn start(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        save(&new_key().await, &folder.path().join("ca"));
        let trust = format!("TrustedUserCAKeys {}/ca.pub", folder.path().display());
        let server = Sshd::start(&format!("{settings}\n{trust}")).await.server;
        Self { folder, server }
    }

    /// Returns the key's file, beside which the certificate lies.
    async fn sign(&self, key: &PrivateKey, options: &[&str]) -> PathBuf {
        let file = self.folder.path().join("id");
        save(key, &file);
        let arguments = [&["-s", "ca", "-I", "build"], options, &["id.pub"]].concat();
        ssh_keygen(self.folder.path(), &arguments).await;
        file
    }

    async fn certify(&self, key: &PrivateKey, options: &[&str]) -> Result<Certificate> {
        let file = self.sign(key, options).await;
        Certificate::from_file(file.with_file_name("id-cert.pub")).await
    }
}

struct RunningAgent {
    folder: TempDir,
    _process: Child,
}

impl RunningAgent {
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process = process::Command::new("ssh-agent")
            .arg("-Da")
            .arg(folder.path().join("socket"))
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        // It speaks once it listens.
        let mut output = BufReader::new(process.stdout.as_mut().unwrap());
        output.read_line(&mut String::new()).await.unwrap();
        Self {
            folder,
            _process: process,
        }
    }

    async fn add_file(&self, file: &Path) {
        let mut add = process::Command::new("ssh-add");
        add.env("SSH_AUTH_SOCK", self.folder.path().join("socket"));
        let output = add.arg(file).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    async fn add(&self, key: &PrivateKey) {
        let file = self.folder.path().join("key");
        save(key, &file);
        self.add_file(&file).await;
    }

    fn agent(&self) -> Agent {
        Agent::at(self.folder.path().join("socket"))
    }

    fn login(&self) -> Login {
        Login::new(USER).with_agent(self.agent())
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_password_logs_in_by_either_method() {
    for settings in ["PasswordAuthentication yes", BY_PAM] {
        let server = Sshd::start(settings).await.server;
        let with = |password| log_in(&server, Login::password(USER, password));
        assert_eq!(with(PASSWORD).await.unwrap(), USER);
        let error = assert_fails(with("hunter2").await, ErrorKind::Unauthenticated, USER);
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_hang_up_in_mid_dialogue_is_still_a_refusal() {
    let settings = format!("{BY_PAM}\nPasswordAuthentication yes\nMaxAuthTries 2");
    let server = Sshd::start(&settings).await.server;
    let result = log_in(&server, Login::password(USER, "wrong")).await;
    assert_fails(result, ErrorKind::Unauthenticated, "MaxAuthTries");
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_callback_answers_pam() {
    let server = Sshd::start(BY_PAM).await.server;
    let answering = |answer: &'static str| {
        Login::new(USER).with_keyboard_interactive(move |asked: Challenge| async move {
            let prompt = &asked.prompts()[0];
            assert_eq!((prompt.text(), prompt.is_secret()), ("Password: ", true));
            Ok(vec![Secret::new(answer)])
        })
    };
    assert_eq!(log_in(&server, answering(PASSWORD)).await.unwrap(), USER);
    let result = log_in(&server, answering("wrong")).await;
    assert_fails(
        result,
        ErrorKind::Unauthenticated,
        "keyboard-interactive answers",
    );
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn one_login_meets_a_demand_for_several_proofs_in_any_order() {
    for methods in [
        "publickey,password",
        "password,publickey",
        "publickey,publickey",
        "publickey,keyboard-interactive",
    ] {
        let settings =
            format!("{BY_PAM}\nPasswordAuthentication yes\nAuthenticationMethods {methods}");
        let server = Sshd::start(&settings).await.server;
        let one = Login::key(USER, server.keys[0].clone());
        let all = one
            .clone()
            .with_key(server.keys[1].clone())
            .with_password(PASSWORD);
        assert_eq!(log_in(&server, all).await.unwrap(), USER, "{methods}");

        let words = if methods.starts_with("publickey") {
            "but also wants"
        } else {
            "password"
        };
        assert_fails(
            log_in(&server, one).await,
            ErrorKind::Unauthenticated,
            words,
        );
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_certificate_admits_a_key_that_the_server_has_never_seen() {
    let authority = Authority::start("").await;
    for key in Server::new_keys().await {
        let result = log_in(&authority.server, Login::key(USER, key.clone())).await;
        assert_fails(result, ErrorKind::Unauthenticated, USER);

        let certificate = authority.certify(&key, &["-n", USER]).await.unwrap();
        let login = Login::new(USER).with_certificate(key.clone(), certificate);
        assert_eq!(log_in(&authority.server, login).await.unwrap(), USER);

        let agent = RunningAgent::start().await;
        agent
            .add_file(&authority.sign(&key, &["-n", USER]).await)
            .await;
        assert_eq!(
            log_in(&authority.server, agent.login()).await.unwrap(),
            USER
        );
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn what_is_wrong_with_a_certificate_is_named() {
    let (authority, key) = (Authority::start("").await, new_key().await);
    for (options, words) in [
        (["-n", USER, "-V", "-2d:-1d"], "(expired)"),
        (["-n", USER, "-V", "+1d:+2d"], "(not valid yet)"),
        (["-n", "other", "-V", "+1d"], r#"for ["other"]"#),
    ] {
        let certificate = authority.certify(&key, &options).await.unwrap();
        let login = Login::new(USER).with_certificate(key.clone(), certificate);
        let result = log_in(&authority.server, login).await;
        assert_fails(result, ErrorKind::Unauthenticated, words);
    }
    let certificate = authority.certify(&key, &["-n", USER]).await.unwrap();
    let login = Login::new(USER).with_certificate(new_key().await, certificate);
    let result = log_in(&authority.server, login).await;
    assert_fails(result, ErrorKind::InvalidInput, "is for the key");

    let result = authority.certify(&key, &["-h"]).await;
    assert_fails(result, ErrorKind::InvalidInput, "a host's certificate");
    let result = key.public_key().to_string().parse::<Certificate>();
    assert_fails(result, ErrorKind::InvalidInput, "not an SSH certificate");
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn an_agent_signs_with_the_one_of_its_keys_that_fits() {
    let settings = "PubkeyAcceptedAlgorithms rsa-sha2-256,ssh-ed25519,ecdsa-sha2-nistp256";
    let server = Sshd::start(settings).await.server;
    for key in &server.keys {
        let agent = RunningAgent::start().await;
        let result = log_in(&server, agent.login()).await;
        assert_fails(result, ErrorKind::InvalidInput, "holds no keys");

        agent.add(&new_key().await).await;
        let result = log_in(&server, agent.login()).await;
        assert_fails(result, ErrorKind::Unauthenticated, "the agent's key");

        agent.add(key).await;
        assert_eq!(log_in(&server, agent.login()).await.unwrap(), USER);
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_crowded_agent_is_blamed_for_the_hang_up_and_does_not_displace_a_given_key() {
    let (server, agent) = (Sshd::start("").await.server, RunningAgent::start().await);
    for _ in 0..8 {
        agent.add(&new_key().await).await;
    }
    let result = log_in(&server, agent.login()).await;
    assert_fails(result, ErrorKind::Unauthenticated, "MaxAuthTries");
    let login = agent.login().with_key(server.keys[0].clone());
    assert_eq!(log_in(&server, login).await.unwrap(), USER);
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn the_guest_can_use_the_agent_only_when_it_is_forwarded() {
    let (server, agent) = (Sshd::start("").await.server, RunningAgent::start().await);
    agent.add(&server.keys[1]).await;
    let target = Target::new(&server.host, agent.login()).host_keys(HostKeys::unchecked());
    // The guest's user may not read the folder of our programs, so it speaks the protocol itself:
    // message 11 asks for the keys.
    let list_keys = Command::new("perl").args([
        "-MIO::Socket::UNIX",
        "-e",
        r#"$s = IO::Socket::UNIX->new($ENV{SSH_AUTH_SOCK} // die "no agent");
           print $s pack("NC", 1, 11); read $s, $n, 4; read $s, $keys, unpack("N", $n);
           print $keys =~ /(ssh-ed25519)/"#,
    ]);

    let guest = server.ssh().connect(&target).await.unwrap();
    assert_fails(
        guest.run(&list_keys).await,
        ErrorKind::CommandFailed,
        "no agent",
    );

    let ssh = Ssh::builder()
        .port(server.port)
        .forward_agent(agent.agent());
    let guest = ssh.build().connect(&target).await.unwrap();
    for _ in 0..2 {
        assert_eq!(guest.run(&list_keys).await.unwrap(), "ssh-ed25519");
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_passphrase_opens_a_key_in_each_form() {
    let server = Sshd::start("").await.server;
    let here = tempfile::tempdir().unwrap();
    let file = here.path().join("key");
    let open = |passphrase| PrivateKey::from_file_with_passphrase(&file, passphrase);
    let protect = async |key, form| {
        save(key, &file);
        assert_eq!(
            open("needless").await.unwrap().public_key(),
            key.public_key()
        );
        let arguments = ["-p", "-a", "1", "-m", form, "-N", "sésame", "-f", "key"];
        ssh_keygen(here.path(), &arguments).await;
    };
    for (index, form) in [(1, "RFC4716"), (0, "PKCS8"), (2, "PKCS8"), (2, "PEM")] {
        protect(&server.keys[index], form).await;
        assert_fails(
            open("wrong").await,
            ErrorKind::InvalidInput,
            "does not open",
        );
        let login = Login::key(USER, open("sésame").await.unwrap());
        assert_eq!(log_in(&server, login).await.unwrap(), USER, "{form}");
    }
    protect(&server.keys[0], "PEM").await;
    assert_fails(
        open("sésame").await,
        ErrorKind::Unsupported,
        "ssh-keygen -p",
    );
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn each_temporary_key_has_its_size_and_logs_in() {
    let sshd = Sshd::start("PubkeyAcceptedAlgorithms +ssh-dss").await;
    for (name, bits) in [
        ("ecdsa", 384),
        ("ecdsa", 521),
        ("rsa", 1024),
        ("rsa", 3072),
        ("dsa", 1024),
    ] {
        let kind = KeyKind::from_type(name, Some(bits)).unwrap();
        let key = PrivateKey::generate(kind).await.unwrap();
        let file = sshd.authorize(&key);
        let listing = ssh_keygen(Path::new("/"), &["-lf", file.to_str().unwrap()]).await;
        assert!(listing.starts_with(&format!("{bits} ")), "{listing}");
        assert!(listing.contains(&name.to_uppercase()), "{listing}");
        let login = Login::key(USER, key);
        assert_eq!(log_in(&sshd.server, login).await.unwrap(), USER, "{kind:?}");
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_tilde_stands_for_the_home_folder_in_every_path() {
    let (authority, key) = (Authority::start("").await, new_key().await);
    let (server, agent) = (&authority.server, RunningAgent::start().await);
    agent.add(&key).await;
    authority.sign(&key, &["-n", USER]).await;
    let line = format!(
        "[{}]:{} {}",
        server.host,
        server.port,
        server.host_key().await
    );
    fs::write(authority.folder.path().join("hosts"), line).unwrap();
    let home = std::env::home_dir().unwrap();
    std::os::unix::fs::symlink(&authority.folder, home.join("keys")).unwrap();
    std::os::unix::fs::symlink(&agent.folder, home.join("agent")).unwrap();

    let login = Login::new(USER).with_certificate(
        PrivateKey::from_file("~/keys/id").await.unwrap(),
        Certificate::from_file("~/keys/id-cert.pub").await.unwrap(),
    );
    let target = Target::new(&server.host, login).host_keys(HostKeys::known_hosts("~/keys/hosts"));
    let ssh = Ssh::builder()
        .port(server.port)
        .forward_agent(Agent::at("~/agent/socket"));
    ssh.build().connect(&target).await.unwrap();
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_guest_that_refuses_sha1_takes_the_default_key_and_an_rsa_key() {
    let accepted = "rsa-sha2-256,rsa-sha2-512,ssh-ed25519,ecdsa-sha2-nistp256";
    let server = Sshd::start(&format!("PubkeyAcceptedAlgorithms {accepted}"))
        .await
        .server;
    for key in &server.keys {
        assert_eq!(
            log_in(&server, Login::key(USER, key.clone()))
                .await
                .unwrap(),
            USER
        );
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_bastion_takes_each_kind_of_login() {
    let authority = Authority::start(&format!("{BY_PAM}\nPasswordAuthentication yes")).await;
    let (jump, guest) = (&authority.server, Sshd::start("").await.server);
    let (agent, key) = (RunningAgent::start().await, new_key().await);
    agent.add(&jump.keys[1]).await;
    let certificate = authority.certify(&key, &["-n", USER]).await.unwrap();
    let through = async |login| {
        let hop = Target::new(&jump.host, login).host_keys(HostKeys::unchecked());
        let bastion = Arc::new(Bastion::new(jump.ssh(), hop));
        guest.ssh().connect(&guest.target().via(bastion)).await
    };
    for login in [
        Login::key(USER, jump.keys[0].clone()),
        Login::password(USER, PASSWORD),
        Login::new(USER).with_certificate(key, certificate),
        Login::new(USER).with_keyboard_interactive(|_| async { Ok(vec![Secret::new(PASSWORD)]) }),
        agent.login(),
    ] {
        assert_eq!(sh(&*through(login).await.unwrap(), "id -un").await, USER);
    }
    let result = through(Login::key(USER, guest.keys[0].clone())).await;
    assert_fails(result, ErrorKind::Unauthenticated, "bastion");
}
