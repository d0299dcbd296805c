//! The route through Google's Identity-Aware Proxy.
//!
//! A [`tunnel`] is one TCP connection. Its task moves bytes between the caller's [`stream`] and a
//! WebSocket [`link`], and replaces a link that drops; the [`ledger`] knows what to send again.

mod failure;
mod frame;
#[cfg(feature = "unstable-fuzzing")]
pub(crate) mod fuzzing;
mod hosts;
mod ledger;
mod link;
mod relay;
mod stream;
#[cfg(test)]
mod tests;
mod tunnel;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gcp_types::{Cloud, Diagnostics, Input, ProjectId};
use tokio::time::Instant;

use super::{Dialer, Duplex, address};
use crate::{Error, ErrorKind, Result, async_trait};
use failure::{NOT_AUTHORIZED, recast};
use hosts::Hosts;
use relay::Relay;

pub use hosts::IapHosts;

/// A host that was not refused for this long may be a new VM of the same name.
const REFUSALS_LAPSE_AFTER: Duration = Duration::from_secs(600);

/// Dials VMs that have no public address, through Google's Identity-Aware Proxy.
///
/// It speaks to the relay itself, with the [`Cloud`]'s credentials and proxy. A stream is returned
/// when the VM has accepted the connection, and carries on over a new link if one drops. One that
/// cannot be saved fails with an [`std::io::Error`] that holds this crate's [`Error`].
///
/// The protocol has no half-close: `shutdown` delivers what was written, then ends both directions.
#[derive(Clone, Debug)]
pub struct Iap {
    relay: Arc<dyn Relay>,
    project: ProjectId,
    hosts: Hosts,
    timeout: Duration,
    silence_timeout: Duration,
    resume_timeout: Duration,
    permission_grace: Duration,
    refusals: Arc<Mutex<HashMap<String, Refusals>>>,
}

/// When the relay first and last said that we may not reach an address.
#[derive(Debug)]
struct Refusals {
    first: Instant,
    last: Instant,
}

#[bon::bon]
impl Iap {
    /// Starts a dialer for the hosts of one project and place.
    #[builder(finish_fn(doc {
        /// Checks the settings. It sends nothing.
    }))]
    pub fn new(
        /// Whose credentials and endpoint to use.
        cloud: &Cloud,
        /// The project of the VMs or the destination group.
        #[builder(into)]
        project: Input<ProjectId>,
        /// Which hosts are reached.
        hosts: IapHosts,
        /// The limit for reaching the relay, and the VM through it. 1 minute unless set.
        #[builder(default = Duration::from_secs(60))]
        timeout: Duration,
        /// How long the relay may be silent before the link is replaced. It is pinged halfway.
        /// 20 seconds unless set.
        #[builder(default = Duration::from_secs(20))]
        silence_timeout: Duration,
        /// How long to try for a new link after a drop. 2 minutes unless set; zero never tries.
        #[builder(default = Duration::from_secs(120))]
        resume_timeout: Duration,
        /// How long after its first "not authorised" (code 4033) a host fails as
        /// [`Unavailable`](ErrorKind::Unavailable) rather than
        /// [`Permission`](ErrorKind::Permission), since a new VM is refused for about a minute.
        /// 90 seconds unless set.
        #[builder(default = Duration::from_secs(90))]
        permission_grace: Duration,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        let hosts = problems.within("hosts", |problems| hosts.check(problems));
        for (name, limit) in [("timeout", timeout), ("silence_timeout", silence_timeout)] {
            if limit.is_zero() {
                problems.invalid(name, "the relay cannot answer in no time");
            }
        }
        problems.finish(|| {
            Some(Self {
                relay: Arc::new(cloud.clone()),
                project: project?,
                hosts: hosts?,
                timeout,
                silence_timeout,
                resume_timeout,
                permission_grace,
                refusals: Arc::default(),
            })
        })
    }
}

impl Iap {
    fn refusals(&self) -> MutexGuard<'_, HashMap<String, Refusals>> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a refusal, and says whether it may still pass.
    fn refusal_is_early(&self, address: &str) -> bool {
        let now = Instant::now();
        let mut refusals = self.refusals();
        refusals.retain(|_, refused| now - refused.last < REFUSALS_LAPSE_AFTER);
        let refused = refusals.entry(address.into()).or_insert(Refusals {
            first: now,
            last: now,
        });
        refused.last = now;
        now - refused.first < self.permission_grace
    }

    /// Makes the error tell a caller that waits for a guest whether waiting can help.
    fn judge(&self, error: Error, address: &str) -> Error {
        match error.reason() {
            Some(code) if code.parse() == Ok(NOT_AUTHORIZED) && self.refusal_is_early(address) => {
                recast(&error, ErrorKind::Unavailable)
            }
            None if error.kind() == ErrorKind::Unauthenticated => {
                error.with_reason("UNAUTHENTICATED")
            }
            _ => error,
        }
    }
}

#[async_trait]
impl Dialer for Iap {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        let address = address(host, port);
        let opened = match port {
            0 => Err(Error::new(
                ErrorKind::InvalidInput,
                "a port is between 1 and 65535",
            )),
            _ => tunnel::open(self, host, port).await,
        };
        let stream = opened.map_err(|error| {
            self.judge(error, &address)
                .context(format!("cannot open an IAP tunnel to {address}"))
        })?;
        self.refusals().remove(&address);
        Ok(Box::new(stream))
    }
}
