//! The SSH cases against OpenSSH, and what only OpenSSH's own programs can show.

mod algorithms;
#[cfg(feature = "iap")]
mod iap_relay;
mod logins;
mod penalties;
mod routes;
#[cfg(feature = "winrm")]
mod spnego;
pub(crate) mod sshd;
mod terminals;
mod tunnels;

use std::fs;
use std::io::Write;
use std::sync::Arc;

use gcp_comm::{
    Command, CommunicatorExt, Connector, ErrorKind, HostKeys, KeyKind, PrivateKey, PublicKey,
};

use self::sshd::{SFTP, Sshd, ssh_keygen};
use crate::cases::test_every_case;
use crate::support::relay::Redirect;
use crate::support::{USER, assert_fails, new_key, sh};

test_every_case!(
    #[ignore = "needs sshd: run scripts/interop"]
    async {
        Sshd::start(SFTP).await.server
    }
);

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_server_with_the_wrong_host_key_never_learns_the_user() {
    let sshd = Sshd::start("LogLevel DEBUG1").await;
    let wrong = HostKeys::pinned([new_key().await.public_key()]);
    let result = sshd
        .server
        .connect_to(&sshd.server.target().host_keys(wrong))
        .await;
    assert_fails(result, ErrorKind::HostKey, "pinned");
    assert!(!sshd.read("log").contains(USER));

    sshd.server.connect().await;
    assert!(sshd.read("log").contains(USER));
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn any_one_of_the_host_keys_is_enough_even_under_a_hashed_name() {
    let sshd = Sshd::start("").await;
    let (server, here) = (&sshd.server, tempfile::tempdir().unwrap());
    let file = here.path().join("hosts");
    for kind in ["ed25519", "ecdsa", "rsa"] {
        let key = sshd.host_key(kind);
        fs::write(&file, format!("[{}]:{} {key}\n", server.host, server.port)).unwrap();
        ssh_keygen(here.path(), &["-H", "-f", "hosts"]).await;
        assert!(fs::read_to_string(&file).unwrap().starts_with("|1|"));

        for trust in [HostKeys::pinned([key]), HostKeys::known_hosts(&file)] {
            server
                .connect_to(&server.target().host_keys(trust))
                .await
                .unwrap();
        }
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn first_use_pins_the_host_of_the_first_login() {
    let (guest, other) = (Sshd::start("").await.server, Sshd::start("").await.server);
    let route = Redirect::default();
    let target = guest.target().via(Arc::new(route.clone()));
    let target = target.host_keys(HostKeys::trust_on_first_use());
    let connect_at = async |port| {
        route.to(port);
        guest.ssh().connect(&target.clone()).await
    };

    assert_fails(
        connect_at(other.port).await,
        ErrorKind::Unauthenticated,
        USER,
    );
    connect_at(guest.port).await.unwrap();
    assert_fails(
        connect_at(other.port).await,
        ErrorKind::HostKey,
        "first login",
    );
    connect_at(guest.port).await.unwrap();
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn rsa_signs_with_whichever_sha2_the_server_takes() {
    for algorithm in ["rsa-sha2-256", "rsa-sha2-512"] {
        let server = Sshd::start(&format!("PubkeyAcceptedAlgorithms {algorithm}"))
            .await
            .server;
        let target = server.target_with(&server.keys[2]);
        let guest = server.ssh().connect(&target).await.unwrap();
        assert_eq!(sh(&*guest, "id -un").await, USER);
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn the_servers_refusals_have_their_own_kinds() {
    let server = Sshd::start(&format!("{SFTP}\nMaxSessions 1")).await.server;
    let (guest, folder) = server.connect_with_folder().await;
    sh(&*guest, &format!("chmod 500 {folder}")).await;

    let result = guest
        .upload(&mut &b"x"[..], &format!("{folder}/x"), 0o644)
        .await;
    assert_fails(result, ErrorKind::Permission, "sudo");
    let result = guest.run(&Command::new("true")).await;
    assert_fails(result, ErrorKind::Busy, "MaxSessions");
}

#[tokio::test]
#[ignore = "needs ssh-keygen: run scripts/interop"]
async fn we_read_the_keys_that_ssh_keygen_writes() {
    for (kind, bits) in [
        ("ed25519", "256"),
        ("ecdsa", "256"),
        ("ecdsa", "521"),
        ("rsa", "2048"),
    ] {
        for format in ["RFC4716", "PEM", "PKCS8"] {
            let here = tempfile::tempdir().unwrap();
            let (folder, file) = (here.path(), here.path().join("key"));
            let arguments = ["-t", kind, "-b", bits, "-m", format, "-N", "", "-f", "key"];
            ssh_keygen(folder, &arguments).await;
            let line = fs::read_to_string(folder.join("key.pub")).unwrap();
            let key = PrivateKey::from_file(&file).await.unwrap().public_key();
            assert_eq!(key, line.parse::<PublicKey>().unwrap(), "{format}");
            assert!(
                ssh_keygen(folder, &["-lf", "key"])
                    .await
                    .contains(&key.fingerprint())
            );

            ssh_keygen(
                folder,
                &["-p", "-m", format, "-N", "open sesame", "-f", "key"],
            )
            .await;
            let result = PrivateKey::from_file(&file).await;
            assert_fails(result, ErrorKind::InvalidInput, "passphrase");
        }
    }
}

#[tokio::test]
#[ignore = "needs ssh-keygen: run scripts/interop"]
async fn ssh_keygen_reads_the_keys_that_we_write() {
    use KeyKind::{EcdsaP256, EcdsaP384, EcdsaP521, Ed25519, Rsa};
    for kind in [EcdsaP256, EcdsaP384, EcdsaP521, Ed25519, Rsa { bits: 2048 }] {
        let key = PrivateKey::generate(kind).await.unwrap();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(key.to_openssh().unwrap().expose().as_bytes())
            .unwrap();
        let arguments = ["-yf", file.path().to_str().unwrap()];
        let line = ssh_keygen(&std::env::temp_dir(), &arguments).await;
        assert_eq!(line.trim(), key.public_key().to_string());
    }
}
