//! Your own logins: to the guest, and to the proxies and bastions on the way.

use gce_image::{
    Access, Bastion, HostKeys, HttpProxy, Login, Machine, PrivateKey, Shell, Socks5, Ssh, Target,
    Timeouts,
};
use gcp_emulator::Guest;
use tokio::net::TcpListener;

use crate::builds::{config, learn_key, passes};
use crate::transcript::{note, note_error};
use crate::{secret, start};

/// Made for this test, with the passphrase `secret("passphrase")`.
const ENCRYPTED_KEY: &str = "\
-----BEGIN OPENSSH PRIVATE KEY-----
b3BlbnNzaC1rZXktdjEAAAAACmFlczI1Ni1jdHIAAAAGYmNyeXB0AAAAGAAAABC0KZX93q
JJ2euvgidAxtDdAAAAAQAAAAEAAABoAAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlz
dHAyNTYAAABBBKbbcZ31Jb5IvYAfkCo51sktg9fZoAt7n3AB9lVG+2vUPbcSYVAxyoeUaG
n0TXhlpuLcsbZbHkJjz+jXsUywposAAACgzMRPX1ChIPy+S3sqHDaxz7MVoeN7AuSsrxRf
r+cf+m0DsMrTeVcSLYMA0PvovSS3pkLay2TjBLwFXT6+SQv8VdqU/o7C98dIkw5TPgGfiY
KvabzoudwLwVt+3bKXZvZEG9PaAk7rO0w3waHo87FFfpS7MD+ijyXTxQhVWXeNuvn4zGJi
5oX3L5xF2R6UAL8qqPEHB06ta+u3WefFQPpQcg==
-----END OPENSSH PRIVATE KEY-----
";

pub(crate) async fn refused() {
    let (emulator, cloud) = start(Guest::Recorder).await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = silent.local_addr().unwrap().port();
    let socks = Socks5::builder().host("127.0.0.1").port(port);
    let socks = socks.login("ada", secret("socks")).build();
    let proxy = HttpProxy::builder().host("127.0.0.1").port(port);
    let proxy = proxy.login("ada", secret("proxy")).build();
    let login = Login::password("ada", secret("password"))
        .with_keyboard_interactive(|_| async { Ok(vec![secret("answer").into()]) });
    let by_password = || Access::builder().login(login.clone()).build();

    // It takes the key but not the password, and then forwards nothing.
    let key = decrypt("passphrase").await.unwrap();
    let admitted = format!("ada:{}", key.public_key());
    let host = emulator.add_vm("bastion", &admitted).await.unwrap();
    let by_bastion = |login| {
        let ssh = Ssh::builder().port(emulator.ssh_port()).build();
        let target = Target::new(&*host, login).host_keys(HostKeys::unchecked());
        Access::builder().route(Bastion::new(ssh, target)).build()
    };

    for (family, access) in [
        ("debian-12", Access::builder().route(socks).build()),
        ("debian-12", Access::builder().route(proxy).build()),
        (
            "debian-12",
            by_bastion(Login::password("ada", secret("bastion"))),
        ),
        ("debian-12", by_bastion(Login::key("ada", key))),
        ("debian-12", by_password()),
        ("windows-2022", by_password()),
    ] {
        let timeouts = Timeouts::builder().connect("1s").build();
        let config = config!(family).access(access).timeouts(timeouts);
        assert!(!passes(&cloud, &config.build().unwrap()).await);
    }
}

pub(crate) async fn with_an_encrypted_key() {
    note_error(&decrypt("wrong").await.unwrap_err());
    let key = decrypt("passphrase").await.unwrap();
    note(format_args!("{key:?}"));
    learn_key(&key);

    let (_emulator, cloud) = start(Guest::Recorder).await;
    let admitted = format!("ada:{}", key.public_key());
    let config = config!("debian-12")
        .machine(
            Machine::builder()
                .metadata([("ssh-keys", admitted)])
                .build(),
        )
        .access(Access::builder().login(Login::key("ada", key)).build())
        .provision(Shell::inline(["true"]));
    assert!(passes(&cloud, &config.build().unwrap()).await);
}

async fn decrypt(passphrase: &str) -> gce_image::Result<PrivateKey> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ENCRYPTED_KEY).unwrap();
    PrivateKey::from_file_with_passphrase(&file, secret(passphrase)).await
}
