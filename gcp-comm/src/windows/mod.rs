//! What Windows guests need, whatever the protocol.

#[cfg(any(feature = "ssh", feature = "winrm"))]
pub(crate) mod clixml;
pub(crate) mod line;
#[cfg(any(feature = "ssh", feature = "winrm"))]
pub(crate) mod transfer;
