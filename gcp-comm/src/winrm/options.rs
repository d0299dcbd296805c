//! The WinRM connector and its options.

use std::ops::RangeInclusive;
use std::time::Duration;

use gcp_types::Diagnostics;
use gcp_types::internal::Validate;

use super::guest::Guest;
use super::transport::Transport;
use crate::{Communicator, Connector, Result, Target, async_trait};

/// WS-Management allows no smaller envelope. The upper end bounds the memory for one reply.
const ENVELOPE_SIZES: RangeInclusive<usize> = 8192..=64 * 1024 * 1024;
const OPERATION_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(24 * 60 * 60);

/// Connects to a Windows guest over WinRM.
///
/// The defaults, HTTPS and NTLM, need no change to the guest's WinRM settings. The target needs
/// a login with a password and, for HTTPS, a [`ServerTrust`](crate::ServerTrust). A domain
/// account is written `DOMAIN\user` or `user@domain`.
#[derive(Clone, Debug, bon::Builder)]
pub struct WinRm {
    /// The server's port. 5986 for HTTPS and 5985 for HTTP unless set.
    pub(super) port: Option<u16>,
    /// Whether to use HTTPS. On unless set.
    #[builder(default = true)]
    pub(super) https: bool,
    /// How to log in. NTLM unless set.
    #[builder(default)]
    pub(super) auth: WinRmAuth,
    /// How long the server may hold one request, such as a poll for output. 20 seconds unless
    /// set. It does not limit a command. A reply that is a minute later counts as lost.
    #[builder(default = Duration::from_secs(20))]
    pub(super) operation_timeout: Duration,
    /// The largest message in either direction, in bytes. 153600 unless set. It must not exceed
    /// the guest's `MaxEnvelopeSizekb`.
    #[builder(default = 153_600)]
    pub(super) max_envelope_size: usize,
}

/// How to log in to WinRM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WinRmAuth {
    /// NTLMv2, which never sends the password. Over HTTP it encrypts every message, and over
    /// HTTPS it binds the login to the server's certificate.
    #[default]
    Ntlm,
    /// The password itself, for local accounts. Windows has it turned off by default. Over HTTP,
    /// anyone on the route can read the password and every message.
    Basic,
    /// NTLM where the server offers it and it succeeds, else Basic where the server offers that.
    /// Over HTTP, anyone on the route can therefore ask for the password.
    Any,
}

impl WinRm {
    /// The server's port.
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(if self.https { 5986 } else { 5985 })
    }

    /// Whether it uses HTTPS.
    pub fn uses_https(&self) -> bool {
        self.https
    }

    /// Uses `port` instead of 5986 or 5985, unless a port has been set.
    #[doc(hidden)]
    #[must_use]
    pub fn with_default_port(mut self, port: u16) -> Self {
        self.port.get_or_insert(port);
        self
    }
}

impl Default for WinRm {
    fn default() -> Self {
        Self::builder().build()
    }
}

#[async_trait]
impl Connector for WinRm {
    async fn connect(&self, target: &Target) -> Result<Box<dyn Communicator>> {
        let mut problems = Diagnostics::new();
        problems.check("winrm", self);
        problems.check("login", target.login());
        problems.finish(|| Some(()))?;

        let transport = Transport::new(self, target)?;
        Ok(Box::new(Guest::connect(self, transport).await?))
    }
}

impl Validate for WinRm {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.port() == 0 {
            problems.invalid("port", "must be from 1 to 65535");
        }
        if !OPERATION_TIMEOUTS.contains(&self.operation_timeout) {
            problems.invalid("operation_timeout", "must be from 1 ms to 24 hours");
        }
        if !ENVELOPE_SIZES.contains(&self.max_envelope_size) {
            problems.invalid("max_envelope_size", "must be from 8192 bytes to 64 MiB");
        }
    }
}
