//! A late key, against an OpenSSH that shuts out addresses whose logins fail.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use gcp_comm::{Connector, ConnectorExt, ErrorKind, HostKeys, Login, Patience, Ssh, Target};
use tokio::process::Command;

use super::sshd::ssh_keygen;
use crate::support::{LONG, USER, new_key};

/// Only a listening sshd keeps penalties. This build confines itself to /var/empty.
const DAEMON: &str = r#"mount -t tmpfs -o mode=755 tmpfs /var && mkdir /var/empty &&
    exec "$INTEROP_TOOLS/openssh/bin/sshd" -D -f config -E "$PWD/log""#;

#[tokio::test]
#[ignore = "needs OpenSSH 10: run scripts/interop"]
async fn waiting_for_a_key_earns_no_penalty_where_plain_retries_do() {
    let here = tempfile::tempdir().unwrap();
    let (folder, at) = (here.path(), here.path().display());
    fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    ssh_keygen(folder, &["-t", "ed25519", "-N", "", "-f", "host"]).await;
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = free.local_addr().unwrap().port();
    drop(free);
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/keys\n\
         StrictModes no\nPidFile none\nLogLevel VERBOSE\n"
    );
    fs::write(folder.join("config"), config).unwrap();
    let mut daemon = Command::new("unshare");
    daemon
        .args(["--mount", "sh", "-c", DAEMON])
        .current_dir(folder);
    let _daemon = daemon.kill_on_drop(true).spawn().unwrap();
    let log = || fs::read_to_string(folder.join("log")).unwrap_or_default();

    let (key, ssh) = (new_key().await, Ssh::builder().port(port).build());
    let target =
        |key| Target::new("127.0.0.1", Login::key(USER, key)).host_keys(HostKeys::unchecked());
    let (late, patience) = (
        target(key.clone()),
        Patience::builder().timeout(LONG).build(),
    );
    let (guest, ()) = tokio::join!(ssh.connect_when_ready(&late, &patience), async {
        let deadline = Instant::now() + LONG;
        while log().matches("Failed publickey").count() < 8 && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        fs::write(folder.join("keys"), key.public_key().to_string()).unwrap();
    });
    guest.unwrap();
    assert!(!log().contains("drop connection"), "{}", log());

    let stranger = target(new_key().await);
    for _ in 0..8 {
        if ssh.connect(&stranger).await.unwrap_err().kind() == ErrorKind::Unavailable {
            break;
        }
    }
    assert!(log().contains("drop connection"), "{}", log());
}
