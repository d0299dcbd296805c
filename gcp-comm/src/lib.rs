//! Run commands and move files on virtual machines over SSH.

mod command;
mod communicator;
mod connect;
mod dial;
mod output;
#[cfg(feature = "ssh")]
mod ssh;
mod streams;
mod target;
mod transfer;

pub use async_trait::async_trait;
pub use gcp_types::{CancelHandle, Error, ErrorKind, Result};

pub use command::Command;
pub use communicator::{Communicator, CommunicatorExt};
pub use connect::{Connector, ConnectorExt, Patience, PatienceBuilder};
pub use dial::{Dialer, Duplex, Tcp, TcpBuilder};
pub use output::{Exit, Output};
#[cfg(feature = "ssh")]
pub use ssh::{HostKeys, KeyKind, PrivateKey, PublicKey, Ssh, SshBuilder};
pub use streams::{Reader, Streams, Writer};
pub use target::{Login, Target};
pub use transfer::Transferred;
