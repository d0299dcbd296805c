//! OpenSSH's server, started for each connection as inetd would, so that no port is raced for.

use std::fs;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gcp_comm::{PrivateKey, PublicKey};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::support::{Server, USER};

pub(crate) const SFTP: &str = "Subsystem sftp internal-sftp";

pub(crate) struct Sshd {
    pub(crate) server: Server,
    folder: PathBuf,
}

impl Sshd {
    pub(crate) async fn start(settings: &str) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().to_owned();
        // sshd reads the authorised keys as the user who logs in.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let keys = Server::new_keys().await;
        let lines: Vec<_> = keys
            .iter()
            .map(|key| key.public_key().to_string())
            .collect();
        fs::write(folder.join("authorized_keys"), lines.join("\n")).unwrap();

        let at = folder.display();
        let mut config = format!(
            "{settings}\nAuthorizedKeysFile {at}/authorized_keys\nAllowUsers {USER}\n\
             StrictModes no\nUsePAM no\nPasswordAuthentication no\nLogLevel VERBOSE\n\
             PubkeyAcceptedAlgorithms -ssh-rsa\n"
        );
        for (kind, bits) in [("ed25519", "256"), ("ecdsa", "256"), ("rsa", "2048")] {
            ssh_keygen(&folder, &["-t", kind, "-b", bits, "-N", "", "-f", kind]).await;
            config += &format!("HostKey {at}/{kind}\n");
        }
        fs::write(folder.join("config"), config).unwrap();

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let server = Server {
            host: Ipv4Addr::LOCALHOST.to_string(),
            port: listener.local_addr().unwrap().port(),
            keys,
            _running: Box::new(temporary),
        };
        tokio::spawn(serve(listener, folder.clone()));
        Self { server, folder }
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    /// Makes `key` the only one that is admitted, and returns the file that says so.
    pub(super) fn authorize(&self, key: &PrivateKey) -> PathBuf {
        let file = self.folder.join("authorized_keys");
        fs::write(&file, key.public_key().to_string()).unwrap();
        file
    }

    pub(super) fn host_key(&self, kind: &str) -> PublicKey {
        self.read(&format!("{kind}.pub")).parse().unwrap()
    }
}

async fn serve(listener: TcpListener, folder: PathBuf) {
    let mut processes = Vec::new();
    while let Ok((socket, _)) = listener.accept().await {
        let socket = OwnedFd::from(socket.into_std().unwrap());
        let process = Command::new(std::env::var_os("INTEROP_SSHD").unwrap())
            .args(["-i", "-f"])
            .arg(folder.join("config"))
            .arg("-E")
            .arg(folder.join("log"))
            .stdin(socket.try_clone().unwrap())
            .stdout(socket)
            .kill_on_drop(true)
            .spawn();
        processes.push(process.unwrap());
    }
}

pub(crate) async fn ssh_keygen(folder: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("ssh-keygen");
    let output = command
        .current_dir(folder)
        .args(arguments)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
