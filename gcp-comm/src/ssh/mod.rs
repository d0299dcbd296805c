//! SSH. The types of the crates that speak it stay inside this module.

mod agent;
mod algorithms;
mod bastion;
mod certificate;
mod connection;
mod exec;
mod forwarded;
mod guest;
mod handshake;
mod holdup;
mod host_keys;
mod interactive;
mod key_kind;
mod key_text;
mod known_hosts;
mod line;
mod link;
mod login;
mod options;
mod private_key;
mod proofs;
mod public_key;
mod read_ahead;
mod report;
mod scp;
mod session;
mod sftp;
mod transfers;
mod tunnels;

use std::path::Path;

use crate::callback::Callback;
use crate::{Error, ErrorKind, Result};

pub use agent::Agent;
pub use bastion::Bastion;
pub use certificate::Certificate;
pub use host_keys::HostKeys;
pub use interactive::{Challenge, Prompt};
pub use key_kind::KeyKind;
pub use options::{Ssh, SshBuilder};
pub use private_key::PrivateKey;
pub(crate) use proofs::Proofs;
pub use public_key::PublicKey;
pub use transfers::TransferMethod;

async fn read_file(what: &str, path: &Path) -> Result<Vec<u8>> {
    let path = crate::home::expand(path)?;
    tokio::fs::read(&path).await.map_err(|cause| {
        let message = format!("cannot read the {what} {}", path.display());
        Error::new(ErrorKind::Io, message).with_source(cause)
    })
}
