//! WinRM: SOAP messages over HTTP or HTTPS, which run commands in a Windows guest.

mod ntlm;
mod options;
mod thumbprint;
mod tls;
mod transport;
mod trust;

pub use options::{WinRm, WinRmAuth, WinRmBuilder};
pub use thumbprint::Thumbprint;
pub use trust::ServerTrust;
