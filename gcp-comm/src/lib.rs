//! Run commands and move files on virtual machines over SSH or WinRM.
//!
//! A [`Connector`] such as `Ssh` reaches a [`Target`] through a [`Dialer`], and opens a
//! [`Communicator`]. You can implement each of the three traits.
//!
//! ```
//! # #[cfg(not(feature = "ssh"))] fn main() {}
//! # #[cfg(feature = "ssh")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> gcp_comm::Result<()> {
//! use gcp_comm::{Command, CommunicatorExt, ConnectorExt, Patience};
//! use gcp_comm::{HostKeys, KeyKind, Login, PrivateKey, Ssh, Target};
//!
//! let emulator = gcp_emulator::Emulator::start().await?;
//! let key = PrivateKey::generate(KeyKind::default()).await?;
//! let address = emulator.add_vm("web", &format!("admin:{}", key.public_key())).await?;
//!
//! let target = Target::new(address, Login::key("admin", key))
//!     .host_keys(HostKeys::trust_on_first_use());
//! let ssh = Ssh::builder().port(emulator.ssh_port()).build();
//! let guest = ssh.connect_when_ready(&target, &Patience::default()).await?;
//!
//! guest.upload_bytes("hello", "/tmp/my note", 0o644).await?;
//! guest.run(&Command::new("test").args(["-s", "/tmp/my note"])).await?;
//! assert_eq!(guest.download_bytes("/tmp/my note").await?, b"hello");
//! guest.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! # Where to look
//!
//! The manual is the repository's `docs` folder.
//!
//! | To | Start at | In the manual |
//! |---|---|---|
//! | Run commands | [`Command`], [`CommunicatorExt`] | `communicators.md` |
//! | Move files and folders | [`CommunicatorExt`], [`Progress`] | `transfers.md` |
//! | Log in, and wait for a booting guest | [`Target`], [`Login`], [`Patience`] | `ssh.md`, `winrm.md` |
//! | Go through a proxy, a bastion or IAP | [`Target::via`], [`Dialer`], [`LocalPort`] | `routes.md`, `iap.md` |
//!
//! # Features
//!
//! - `ssh` (default): the SSH connector, with keys, host key checks, SFTP and SCP. Without it the
//!   crate holds the traits, commands and the TCP, SOCKS5 and HTTP proxy dialers.
//! - `winrm`: the `WinRm` connector for Windows guests, over HTTP or HTTPS with NTLM or Basic.
//! - `iap`: the `Iap` dialer, which reaches VMs through Google's Identity-Aware Proxy.
//! - `conformance`: a suite that any communicator can be run through.
//! - `unstable-fuzzing`: for this crate's own fuzz targets. It is no part of the API.
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(any(feature = "ssh", feature = "winrm"))]
mod callback;
mod capture;
mod command;
mod communicator;
#[cfg(feature = "conformance")]
pub mod conformance;
mod connect;
mod dial;
#[cfg(any(feature = "ssh", feature = "winrm"))]
mod failures;
#[cfg(feature = "unstable-fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod guest_os;
mod login;
mod output;
#[cfg(feature = "ssh")]
mod ssh;
mod streams;
mod target;
mod transfer;
mod windows;
#[cfg(feature = "winrm")]
mod winrm;

use gcp_types::internal::home;

pub use async_trait::async_trait;
pub use gcp_types::{
    CancelHandle, Diagnostic, DiagnosticCode, Diagnostics, Error, ErrorKind, InvalidValue, Result,
    Secret, Severity,
};
#[cfg(feature = "iap")]
pub use gcp_types::{
    Cloud, CloudBuilder, Credentials, Input, ProjectId, Region, ResourceName, Zone,
};

pub use command::Command;
pub use communicator::{Communicator, CommunicatorExt};
pub use connect::{Connector, ConnectorExt, Patience, PatienceBuilder};
pub use dial::{
    Dialer, Duplex, HttpProxy, HttpProxyBuilder, LocalPort, Socks5, Socks5Builder, Tcp, TcpBuilder,
    Tunnel,
};
#[cfg(feature = "iap")]
pub use dial::{Iap, IapBuilder, IapHosts};
pub use guest_os::GuestOs;
pub use login::Login;
pub use output::{Exit, Output};
#[cfg(feature = "ssh")]
pub use ssh::{Agent, Bastion, Certificate, Challenge, Prompt};
#[cfg(feature = "ssh")]
pub use ssh::{HostKeys, KeyKind, PrivateKey, PublicKey, Ssh, SshBuilder, TransferMethod};
pub use streams::{Reader, Streams, Writer};
pub use target::Target;
pub use transfer::{Progress, TransferEvent, TransferEvents, Transferred};
#[cfg(feature = "winrm")]
pub use winrm::{ServerTrust, Thumbprint, WinRm, WinRmAuth, WinRmBuilder};
