//! Your own logins: to the guest, and to the proxies and bastions on the way.

use gce_image::{
    Access, Bastion, ErrorKind, HostKeys, HttpProxy, Login, Machine, PrivateKey, Shell, Socks5,
    Ssh, Target,
};
use gcp_emulator::Guest;

use crate::builds::{config, failure, learn_key, passes};
use crate::doors::Door;
use crate::transcript::{note, note_error};
use crate::{IN_BASE64, secret, start};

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
    // The first refusal ends a build, so that no clock does.
    let access = || Access::builder().handshake_attempts(1);
    let fails = async |family: &str, access: Access, kind: ErrorKind| {
        let config = config!(family).access(access).build().unwrap();
        assert_eq!(failure(&cloud, &config).await, Some(kind), "{config:?}");
    };

    let door = Door::socks5().await;
    let socks = Socks5::builder().host("127.0.0.1").port(door.port);
    let socks = access().route(socks.login("ada", secret("socks")).build());
    fails("debian-12", socks.build(), ErrorKind::Permission).await;
    door.assert_heard(&[secret("socks")]);

    let door = Door::http_proxy().await;
    let proxy = HttpProxy::builder().host("127.0.0.1").port(door.port);
    let proxy = access().route(proxy.login("ada", secret("proxy")).build());
    fails("debian-12", proxy.build(), ErrorKind::Permission).await;
    door.assert_heard(&[IN_BASE64[1].to_owned()]);

    let door = Door::ssh().await;
    let login = Login::password("ada", secret("password"))
        .with_keyboard_interactive(|_| async { Ok(vec![secret("answer").into()]) });
    let direct = access()
        .host("127.0.0.1")
        .protocol(Ssh::builder().port(door.port).build())
        .host_keys(HostKeys::unchecked())
        .login(login.clone());
    fails("debian-12", direct.build(), ErrorKind::Unauthenticated).await;
    door.assert_heard(&[secret("password"), secret("answer")]);

    let by_bastion = |host: &str, port: u16, login: Login| {
        let target = Target::new(host, login).host_keys(HostKeys::unchecked());
        let bastion = Bastion::new(Ssh::builder().port(port).build(), target);
        access().route(bastion).build()
    };
    let bastion = by_bastion(
        "127.0.0.1",
        door.port,
        Login::password("ada", secret("bastion")),
    );
    fails("debian-12", bastion, ErrorKind::Unauthenticated).await;
    door.assert_heard(&[secret("bastion")]);

    // This bastion takes the key, and then forwards nothing.
    let key = decrypt("passphrase").await.unwrap();
    let admitted = format!("ada:{}", key.public_key());
    let host = emulator.add_vm("bastion", &admitted).await.unwrap();
    let bastion = by_bastion(&host, emulator.ssh_port(), Login::key("ada", key));
    fails("debian-12", bastion, ErrorKind::Permission).await;

    let by_winrm = access().login(login).build();
    fails("windows-2022", by_winrm, ErrorKind::Unauthenticated).await;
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
