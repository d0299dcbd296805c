//! Which guest to reach, by which route, and as whom.

use std::sync::Arc;

use gcp_types::{Diagnostics, Validate};

use crate::{Dialer, Tcp};
#[cfg(feature = "ssh")]
use crate::{HostKeys, PrivateKey};

/// A user and the proof of being that user.
#[derive(Clone, Debug)]
pub struct Login {
    user: String,
    #[cfg(feature = "ssh")]
    key: Option<PrivateKey>,
}

impl Login {
    /// A user with no proof, for a server or a connector that asks for none.
    pub fn new(user: impl Into<String>) -> Self {
        Self {
            user: user.into(),
            #[cfg(feature = "ssh")]
            key: None,
        }
    }

    /// A user who holds an SSH key.
    #[cfg(feature = "ssh")]
    pub fn key(user: impl Into<String>, key: PrivateKey) -> Self {
        Self {
            key: Some(key),
            ..Self::new(user)
        }
    }

    /// The account's name in the guest.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The user's SSH key.
    #[cfg(feature = "ssh")]
    pub fn private_key(&self) -> Option<&PrivateKey> {
        self.key.as_ref()
    }
}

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

impl Validate for Login {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.user.is_empty() || self.user.contains(char::is_control) {
            problems.invalid("user", format!("{:?} cannot name an account", self.user));
        }
    }
}
