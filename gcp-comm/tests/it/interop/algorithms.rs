//! Choosing algorithms, against an sshd that has only one of a kind.

use gcp_comm::{Connector, ErrorKind, Ssh};

use super::sshd::Sshd;
use crate::support::{assert_fails, sh};

/// A server with only `name` for the setting, and a connector that asks for it.
async fn pair(setting: &str, name: &str) -> (Sshd, Ssh) {
    // Only CTR and CBC use a MAC.
    let sshd = Sshd::start(&format!("{setting} {name}\nCiphers aes128-ctr")).await;
    let only = |option| (setting == option).then_some([name]);
    let ssh = Ssh::builder()
        .port(sshd.server.port)
        .maybe_ciphers(only("Ciphers"))
        .maybe_key_exchanges(only("KexAlgorithms"))
        .maybe_host_key_algorithms(only("HostKeyAlgorithms"))
        .maybe_macs(only("MACs"));
    (sshd, ssh.build())
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_legacy_algorithm_works_only_on_request() {
    for (setting, name) in [
        ("Ciphers", "aes128-cbc"),
        ("Ciphers", "aes256-cbc"),
        ("Ciphers", "3des-cbc"),
        ("KexAlgorithms", "diffie-hellman-group14-sha1"),
        ("KexAlgorithms", "diffie-hellman-group1-sha1"),
        ("HostKeyAlgorithms", "ssh-rsa"),
        ("MACs", "hmac-sha1"),
    ] {
        let (Sshd { server, .. }, ssh) = pair(setting, name).await;
        let result = server.connect_to(&server.target()).await;
        let error = assert_fails(
            result,
            ErrorKind::Unsupported,
            &format!("it offers {name};"),
        );
        assert!(error.advice().unwrap().contains(name));

        let guest = ssh.connect(&server.target()).await.unwrap();
        assert_eq!(sh(&*guest, "echo in").await, "in", "{name}");
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_modern_algorithm_needs_no_request() {
    for (setting, name) in [
        ("Ciphers", "chacha20-poly1305@openssh.com"),
        ("Ciphers", "aes256-gcm@openssh.com"),
        ("Ciphers", "aes192-ctr"),
        ("KexAlgorithms", "curve25519-sha256@libssh.org"),
        ("KexAlgorithms", "ecdh-sha2-nistp256"),
        ("KexAlgorithms", "ecdh-sha2-nistp384"),
        ("KexAlgorithms", "ecdh-sha2-nistp521"),
        ("KexAlgorithms", "diffie-hellman-group14-sha256"),
    ] {
        let (sshd, _) = pair(setting, name).await;
        assert_eq!(
            sh(&*sshd.server.connect().await, "echo in").await,
            "in",
            "{name}"
        );
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_list_replaces_the_default_in_its_order_and_keeps_strict_key_exchange() {
    let sshd = Sshd::start("LogLevel DEBUG3\nCiphers aes128-ctr,aes256-ctr").await;
    let ssh = || Ssh::builder().port(sshd.server.port);
    let chosen = ssh().ciphers(["aes256-ctr", "aes128-ctr"]);
    let chosen = chosen.key_exchanges(["ecdh-sha2-nistp256"]).build();
    chosen.connect(&sshd.server.target()).await.unwrap();
    for words in [
        "cipher: aes256-ctr",
        "algorithm: ecdh-sha2-nistp256",
        "strict KEX",
    ] {
        assert!(sshd.read("log").contains(words), "{words}");
    }

    let other = ssh().ciphers(["aes192-ctr"]).build();
    let result = other.connect(&sshd.server.target()).await;
    let words =
        "no cipher in common with us: it offers aes128-ctr, aes256-ctr; we offer aes192-ctr";
    assert_fails(result, ErrorKind::Unsupported, words);
}
