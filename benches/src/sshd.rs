//! OpenSSH's server, and how the peers reach it. Clients use the files `key` and `known_hosts`.

use std::time::Duration;

use tokio::sync::OnceCell;

use crate::harness::sh;
use crate::{Result, latency};

pub(crate) const PORT: u16 = 2222;
/// The account that `scripts/isolated` provides.
pub(crate) const USER: &str = "packer";
pub(crate) const HOME: &str = "/run/packer";

/// OpenSSH is set to the cipher and key exchange that are fastest for it, which Packer uses too.
pub(crate) const OPENSSH: &str = "-i key -o UserKnownHostsFile=known_hosts -o BatchMode=yes \
    -o KexAlgorithms=curve25519-sha256 -c aes128-gcm@openssh.com";

pub(crate) const PACKER: &str = "Packer 1.15.1";

/// Starts it unless it runs, and returns a second port with a round trip of 20 ms.
pub(crate) async fn start() -> Result<u16> {
    static FAR_PORT: OnceCell<u16> = OnceCell::const_new();
    FAR_PORT.get_or_try_init(launch).await.copied()
}

/// The namespace's end stops the server.
async fn launch() -> Result<u16> {
    let program = std::env::var("INTEROP_SSHD")?;
    let far_port = latency::start(PORT, Duration::from_millis(20)).await?;
    let settings = format!(
        "ListenAddress 127.0.0.1:{PORT}\nHostKey /run/bench/host_key\n\
         AuthorizedKeysFile /run/bench/key.pub\nAllowUsers {USER}\nPidFile none\nStrictModes no\n\
         UsePAM no\nSubsystem sftp internal-sftp\n"
    );
    tokio::fs::write("sshd_config", settings).await?;
    sh(&format!(
        "ssh-keygen -q -t ed25519 -N '' -f key
         ssh-keygen -q -t ed25519 -N '' -f host_key
         echo [127.0.0.1]:{PORT},[127.0.0.1]:{far_port} $(cat host_key.pub) > known_hosts
         {program} -f /run/bench/sshd_config
         for try in $(seq 300); do ssh-keyscan -p {PORT} 127.0.0.1 && exit; sleep 0.1; done; exit 1"
    ))
    .await?;
    Ok(far_port)
}

/// Writes a template with a step of `kind` for each of `steps`, and returns the line that builds it.
pub(crate) async fn packer(
    name: &str,
    port: u16,
    kind: &str,
    steps: impl IntoIterator<Item = String>,
) -> Result<String> {
    let block = |settings| format!("provisioner \"{kind}\" {{\n{settings}\n}}\n");
    let steps: String = steps.into_iter().map(block).collect();
    let template = format!(
        r#"
        source "null" "guest" {{
          ssh_host             = "127.0.0.1"
          ssh_port             = {port}
          ssh_username         = "{USER}"
          ssh_private_key_file = "key"
        }}
        build {{
          sources = ["null.guest"]
          {steps}
        }}
        "#
    );
    tokio::fs::write(format!("{name}.pkr.hcl"), template).await?;
    Ok(format!("packer build -color=false {name}.pkr.hcl"))
}
