//! WinRM: SOAP messages over HTTP or HTTPS, which run commands in a Windows guest.

mod options;
mod thumbprint;
mod trust;

pub use options::{WinRm, WinRmAuth, WinRmBuilder};
pub use thumbprint::Thumbprint;
pub use trust::ServerTrust;
