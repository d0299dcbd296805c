//! The route through another SSH server.

use std::sync::Arc;
use std::time::Duration;

use gcp_types::Diagnostics;
use gcp_types::internal::Validate;

use super::line::Line;
use super::{Ssh, forwarded};
use crate::dial::{DIAL_TIMEOUT, check_host};
use crate::{Dialer, Duplex, Result, Target, async_trait};

/// Dials through an SSH server, as `ssh -J` does. The bastion looks up the guest's name, and sees
/// neither the guest's login nor its traffic.
///
/// The first dial logs in. Later ones, also by clones, share that connection, and open another
/// if it has died. It ends when the last clone and the last stream have been dropped.
#[derive(Clone, Debug)]
pub struct Bastion {
    line: Arc<Line>,
    timeout: Duration,
}

impl Bastion {
    /// The bastion is a `target` like any other, with its own login, host keys and route.
    /// `ssh` has its port, algorithms and keep-alive.
    pub fn new(ssh: Ssh, target: Target) -> Self {
        Self {
            line: Arc::new(Line::to_bastion(ssh, target)),
            timeout: DIAL_TIMEOUT,
        }
    }

    /// The limit for the bastion to reach the guest. 15 seconds unless set.
    #[must_use]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }
}

impl Validate for Bastion {
    fn validate(&self, problems: &mut Diagnostics) {
        let ssh = &self.line.ssh;
        problems.check("ssh", ssh);
        problems.check("login", self.line.target.login());
        if self.timeout.is_zero() {
            problems.invalid("timeout", "must be longer than zero");
        }
        for (name, is_set) in [
            ("ssh.pty", ssh.pty),
            ("ssh.transfer", ssh.transfer.is_some()),
            ("ssh.forward_agent", ssh.forward_agent.is_some()),
            ("ssh.local_tunnels", !ssh.local_tunnels.is_empty()),
        ] {
            if is_set {
                problems.invalid(name, "has no effect on a bastion; set it for the guest");
            }
        }
    }
}

#[async_trait]
impl Dialer for Bastion {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        let mut problems = Diagnostics::new();
        problems.check("bastion", self);
        problems.finish(|| Some(()))?;
        check_host(host)?;

        let dial = async {
            let connection = self.line.connection().await?;
            forwarded::dial(connection, host, port, self.timeout).await
        };
        let stream = dial.await;
        stream.map_err(|error| error.context("going through the bastion"))
    }
}
