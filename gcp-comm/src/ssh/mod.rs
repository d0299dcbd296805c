//! SSH. The types of the crates that speak it stay inside this module.

mod algorithms;
mod connection;
mod exec;
mod handshake;
mod host_keys;
mod known_hosts;
mod link;
mod login;
mod options;
mod private_key;
mod public_key;
mod session;
mod sftp;

use std::path::Path;

use crate::{Error, ErrorKind, Result};

pub use host_keys::HostKeys;
pub use options::{Ssh, SshBuilder};
pub use private_key::{KeyKind, PrivateKey};
pub use public_key::PublicKey;

async fn read_file(what: &str, path: &Path) -> Result<Vec<u8>> {
    tokio::fs::read(path).await.map_err(|cause| {
        let message = format!("cannot read the {what} {}", path.display());
        Error::new(ErrorKind::Io, message).with_source(cause)
    })
}
