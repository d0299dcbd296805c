//! The SSH connector and its options.

use std::time::Duration;

use gcp_types::Diagnostics;
use gcp_types::internal::Validate;

use super::guest::Guest;
use super::{Agent, algorithms, tunnels};
use crate::{Communicator, Connector, GuestOs, Result, Target, Tunnel, async_trait};

/// Connects over SSH, and moves files by tar, SFTP, SCP or PowerShell.
#[derive(Clone, Debug, bon::Builder)]
pub struct Ssh {
    /// The server's port. 22 unless set.
    port: Option<u16>,
    /// What kind of guest the server runs on, which decides how commands are quoted and how
    /// paths are read. POSIX unless set. On Windows, the server's shell must be `cmd.exe`, as it
    /// is unless `DefaultShell` has been set.
    guest_os: Option<GuestOs>,
    /// The limit for key exchange, host key check and login together. 1 minute unless set.
    #[builder(default = Duration::from_secs(60))]
    pub(super) handshake_timeout: Duration,
    /// The ciphers to offer, best first, by OpenSSH's names. AES-GCM, ChaCha20-Poly1305 and
    /// AES-CTR unless set. AES-CBC and `3des-cbc` are offered only if named, and arcfour never.
    #[builder(with = |names: impl IntoIterator<Item = impl Into<String>>| strings(names))]
    pub(super) ciphers: Option<Vec<String>>,
    /// The key exchanges to offer, best first. Those with SHA-1 are offered only if named.
    #[builder(with = |names: impl IntoIterator<Item = impl Into<String>>| strings(names))]
    pub(super) key_exchanges: Option<Vec<String>>,
    /// The host key algorithms to offer. `ssh-rsa` (SHA-1) and `ssh-dss` are offered only if
    /// named. Those of keys that are already trusted go first.
    #[builder(with = |names: impl IntoIterator<Item = impl Into<String>>| strings(names))]
    pub(super) host_key_algorithms: Option<Vec<String>>,
    /// The MACs to offer for CTR and CBC ciphers, best first. Those with SHA-1 are offered only
    /// if named.
    #[builder(with = |names: impl IntoIterator<Item = impl Into<String>>| strings(names))]
    pub(super) macs: Option<Vec<String>>,
    /// Lets commands in the guest use this agent. Off unless set, because root in the guest can
    /// then sign with its keys for as long as the connection lasts.
    pub(super) forward_agent: Option<Agent>,
    /// How long the server may be quiet before it is asked for a sign of life. 5 seconds unless
    /// set. Zero turns keep-alive off, and its timeout with it.
    #[builder(default = Duration::from_secs(5))]
    keep_alive_interval: Duration,
    /// How long that sign may take before the connection counts as lost. 1 minute unless set.
    #[builder(default = Duration::from_secs(60))]
    keep_alive_timeout: Duration,
    /// How files and folders travel. Unless set, the fastest way that the guest has: tar (for
    /// folders), then SFTP, then SCP. On Windows, a stream through PowerShell, checked by SHA-256.
    pub(super) transfer: Option<super::TransferMethod>,
    /// The longest that one read or write may wait for the network before the connection counts
    /// as lost. No limit unless set. With keep-alive off, a quiet command runs into it too.
    read_write_timeout: Option<Duration>,
    /// Runs commands on a pseudo-terminal (`xterm`, 80 by 40, no echo), unless
    /// [`Command::pty`](crate::Command::pty) says otherwise. Transfers never use one.
    #[builder(default)]
    pub(super) pty: bool,
    /// Ports on this machine's 127.0.0.1 that lead to hosts as the guest reaches them.
    #[builder(default, with = FromIterator::from_iter)]
    pub(super) local_tunnels: Vec<Tunnel>,
    /// Ports on the guest's 127.0.0.1 that lead to hosts as this machine reaches them.
    #[builder(default, with = FromIterator::from_iter)]
    pub(super) remote_tunnels: Vec<Tunnel>,
    /// Makes a call that finds the connection dead open another, in one attempt, with the same
    /// tunnels and the same host key. Work that was under way still fails and is never repeated.
    /// Each call spends a round trip on the check.
    #[builder(default)]
    pub(super) reconnect: bool,
}

impl Ssh {
    /// The server's port.
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(22)
    }

    /// Whether commands run on a pseudo-terminal unless they say otherwise.
    pub fn uses_pty(&self) -> bool {
        self.pty
    }

    /// Uses `port` instead of 22, unless a port has been set.
    #[doc(hidden)]
    #[must_use]
    pub fn with_default_port(mut self, port: u16) -> Self {
        self.port.get_or_insert(port);
        self
    }

    /// What kind of guest the server runs on.
    pub fn guest_os(&self) -> GuestOs {
        self.guest_os.unwrap_or_default()
    }

    /// Takes the guest for one of this kind, unless a kind has been set.
    #[doc(hidden)]
    #[must_use]
    pub fn with_default_guest_os(mut self, guest_os: GuestOs) -> Self {
        self.guest_os.get_or_insert(guest_os);
        self
    }

    pub(super) fn keep_alive_interval(&self) -> Option<Duration> {
        // russh adds the interval to the time of day, which must not overflow.
        const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
        // A healthy guest that has nothing to say must not run into the read timeout.
        let longest = self
            .read_write_timeout
            .map_or(YEAR, |limit| YEAR.min(limit / 2));
        Some(self.keep_alive_interval.min(longest)).filter(|interval| !interval.is_zero())
    }

    pub(super) fn longest_silence(&self) -> Option<Duration> {
        let unanswered = self
            .keep_alive_interval()
            .map(|interval| interval.saturating_add(self.keep_alive_timeout));
        unanswered.into_iter().chain(self.read_write_timeout).min()
    }
}

fn strings(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl Default for Ssh {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Ssh {
    fn validate(&self, problems: &mut Diagnostics) {
        algorithms::validate(self, problems);
        if self.port() == 0 {
            problems.invalid("port", "must be from 1 to 65535");
        }
        for (name, limit) in [
            ("handshake_timeout", self.handshake_timeout),
            ("keep_alive_timeout", self.keep_alive_timeout),
            (
                "read_write_timeout",
                self.read_write_timeout.unwrap_or(Duration::MAX),
            ),
        ] {
            if limit.is_zero() {
                problems.invalid(name, "must be longer than zero");
            }
        }
        tunnels::validate("local_tunnels", &self.local_tunnels, problems);
        tunnels::validate("remote_tunnels", &self.remote_tunnels, problems);
    }
}

#[async_trait]
impl Connector for Ssh {
    async fn connect(&self, target: &Target) -> Result<Box<dyn Communicator>> {
        self.connect_lingering(target, Duration::ZERO).await
    }

    async fn connect_lingering(
        &self,
        target: &Target,
        linger: Duration,
    ) -> Result<Box<dyn Communicator>> {
        let mut problems = Diagnostics::new();
        problems.check("ssh", self);
        problems.check("login", target.login());
        problems.finish(|| Some(()))?;

        Ok(Box::new(Guest::connect(self, target, linger).await?))
    }
}
