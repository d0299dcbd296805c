//! The gate of one pass, which remembers what it said.

use std::fmt;
use std::sync::{Arc, OnceLock};

use gcp_types::{Error, ErrorKind, Result, async_trait};
use tokio::time::Instant;

use super::Shared;
use super::claim::Name;
use super::job::Job;
use super::limits::Full;
use crate::google::Gate;
use crate::{ApiCall, PoolId};

/// What became of a pass's wish to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Write {
    Sent,
    Waits(Full),
}

pub(super) struct Turn {
    fleet: Arc<Shared>,
    claim: Name,
    version: u64,
    /// A pass writes once at most.
    write: OnceLock<Write>,
}

impl Turn {
    pub(super) fn new(fleet: &Arc<Shared>, job: &Job) -> Arc<Self> {
        Arc::new(Self {
            fleet: fleet.clone(),
            claim: job.claim.name.clone(),
            version: job.version,
            write: OnceLock::new(),
        })
    }

    pub(super) fn write(&self) -> Option<Write> {
        self.write.get().copied()
    }
}

#[async_trait]
impl Gate for Turn {
    /// It never waits: a write that is held would go out on a stale reading of the pool.
    async fn admit(&self, pool: &PoolId, _: ApiCall) -> Result<()> {
        let wait = |why| Err(Error::new(ErrorKind::Busy, why));
        let mut book = self.fleet.book();
        if self.fleet.stop.is_cancelled() || !book.is_current(&self.claim, self.version) {
            return wait("the fleet no longer wants this write");
        }
        let write = book.admit(&self.claim, pool, Instant::now())?;
        self.write.get_or_init(|| write);
        match write {
            Write::Sent => Ok(()),
            Write::Waits(Full::Cluster) => wait("waiting for the cluster's limit on operations"),
            Write::Waits(Full::Project { .. }) => wait("waiting for the project's limit on writes"),
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Turn").field(&self.claim).finish()
    }
}
