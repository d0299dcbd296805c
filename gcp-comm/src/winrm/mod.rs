//! WinRM: SOAP messages over HTTP or HTTPS, which run commands in a Windows guest.

mod exec;
#[cfg(feature = "unstable-fuzzing")]
pub(crate) mod fuzzing;
mod guest;
mod ntlm;
mod options;
mod shell;
mod soap;
mod thumbprint;
mod tls;
mod transport;
mod trust;
mod xml;

pub use options::{WinRm, WinRmAuth, WinRmBuilder};
pub use thumbprint::Thumbprint;
pub use trust::ServerTrust;
