//! Which guest to reach, by which route, and as whom.

use std::sync::Arc;

#[cfg(feature = "ssh")]
use crate::HostKeys;
#[cfg(feature = "winrm")]
use crate::ServerTrust;
use crate::{Dialer, Login, Tcp};

/// One guest: its address, the route to it, the login, and how to recognise it.
///
/// The port and all else that belongs to a protocol are the [`Connector`](crate::Connector)'s,
/// so one connector serves any number of targets.
#[derive(Clone, Debug)]
pub struct Target {
    host: String,
    login: Login,
    dialer: Arc<dyn Dialer>,
    #[cfg(feature = "ssh")]
    pub(crate) host_keys: HostKeys,
    #[cfg(feature = "winrm")]
    pub(crate) server_trust: Option<ServerTrust>,
}

impl Target {
    /// The guest with this name or IP address, reached directly over [`Tcp`].
    pub fn new(host: impl Into<String>, login: Login) -> Self {
        Self {
            host: host.into(),
            login,
            dialer: Arc::new(Tcp::default()),
            #[cfg(feature = "ssh")]
            host_keys: HostKeys::default(),
            #[cfg(feature = "winrm")]
            server_trust: None,
        }
    }

    /// Takes another route to the guest.
    #[must_use]
    pub fn via(mut self, dialer: Arc<dyn Dialer>) -> Self {
        self.dialer = dialer;
        self
    }

    /// Says which SSH host keys to trust, instead of those in `~/.ssh/known_hosts`.
    #[cfg(feature = "ssh")]
    #[must_use]
    pub fn host_keys(mut self, host_keys: HostKeys) -> Self {
        self.host_keys = host_keys;
        self
    }

    /// Says which certificate to trust. WinRM over HTTPS needs it.
    #[cfg(feature = "winrm")]
    #[must_use]
    pub fn server_trust(mut self, trust: ServerTrust) -> Self {
        self.server_trust = Some(trust);
        self
    }

    /// The guest's name or IP address.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Who logs in.
    pub fn login(&self) -> &Login {
        &self.login
    }

    /// The route to the guest.
    pub fn dialer(&self) -> &Arc<dyn Dialer> {
        &self.dialer
    }
}
