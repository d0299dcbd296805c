//! SSH. The types of the crates that speak it stay inside this module.

mod agent;
mod algorithms;
mod bastion;
mod certificate;
mod connection;
mod exec;
mod forwarded;
#[cfg(feature = "unstable-fuzzing")]
pub(crate) mod fuzzing;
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

use crate::callback::Callback;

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
