//! One pass of one claim.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use gcp_types::{Error, ErrorKind, Result};

use super::claim::Claim;
use super::turn::Turn;
use crate::google::poll_pause;
use crate::reconcile::{ClusterView, SweepReads};
use crate::{ClusterId, NodePools, Reconciled};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// A claim as it was when its pass began. A claim has one job at a time.
#[derive(Debug)]
pub(super) struct Job {
    pub(super) claim: Claim,
    /// No two versions in a fleet are the same, even of claims that had one name.
    pub(super) version: u64,
}

impl Job {
    pub(super) fn cluster(&self) -> &ClusterId {
        self.claim.pool().cluster_id()
    }

    pub(super) fn needs_beta(&self) -> bool {
        self.claim.desired.spec.needs_beta()
    }

    pub(super) async fn read_cluster(
        &self,
        jobs: &[Job],
        shared: &SweepReads,
    ) -> Result<ClusterView> {
        let claims = jobs.iter().map(|job| &job.claim);
        let claims = Vec::from_iter(claims.map(|it| (&*it.desired, it.status.as_deref())));
        let (cluster, beta) = (self.cluster(), self.needs_beta());
        let view = ClusterView::read(self.pools()?, cluster, beta, &claims, shared);
        catching_panics(view).await?
    }

    pub(super) fn settled_by(&self, view: &ClusterView) -> Option<Reconciled> {
        view.settled(&self.claim.desired, self.claim.status.as_deref())
    }

    pub(super) fn failed(&self, error: Error) -> Reconciled {
        Reconciled::failed(&self.claim.desired, self.claim.status.as_deref(), error)
    }

    /// When to ask again, if the operation in the claim's status is seen to be running.
    pub(super) async fn poll(&self) -> Option<Duration> {
        let operation = self.claim.status.as_deref()?.operation()?.parse().ok()?;
        let google = self.pools().ok()?.google.without_retries();
        let answer = catching_panics(google.get_operation(self.claim.pool(), &operation)).await;
        let running = answer.flatten().ok().filter(|it| !it.is_done())?;
        Some(poll_pause(running.age()).max(SHORTEST_PAUSE))
    }

    /// A whole pass, with reads of its own, which may write when `turn` lets it.
    pub(super) async fn run(&self, turn: Arc<Turn>) -> Reconciled {
        let (desired, last) = (&self.claim.desired, self.claim.status.as_deref());
        let pass = catching_panics(async {
            let pools = self.pools()?.gated(turn);
            Ok(match self.claim.is_retiring {
                true => pools.retire(desired, last).await,
                false => pools.reconcile(desired, last).await,
            })
        });
        let result = pass.await.flatten();
        result.unwrap_or_else(|error| self.failed(error))
    }

    fn pools(&self) -> Result<&NodePools> {
        self.claim.tenant.pools_for(self.claim.pool())
    }
}

/// A tenant's token source is the caller's code, and its panic must not leave a claim without passes.
async fn catching_panics<F: Future>(work: F) -> Result<F::Output> {
    let result = AssertUnwindSafe(work).catch_unwind().await;
    result.map_err(|_| Error::new(ErrorKind::Other, "a call to Google panicked"))
}
