//! One term as the leader: renewing the Lease, and refusing writes once it is in doubt.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use gcp_types::{CancelHandle, Error, ErrorKind, Result, async_trait};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::record::{Record, holder, is_same_term, now, whole_seconds};
use crate::google::Gate;
use crate::{ApiCall, PoolId};

/// The right to write. Once lost it never comes back. Dropping it ends the term, and leaves the
/// Lease to run out.
#[derive(Debug)]
pub(crate) struct Leadership {
    term: Arc<Term>,
    renewing: JoinHandle<()>,
}

#[derive(Debug)]
struct Term {
    record: Record,
    claim: LeaseSpec,
    times: Mutex<Times>,
    over: CancelHandle,
}

#[derive(Debug)]
struct Times {
    /// When the last renewal that succeeded was sent.
    renewed: Moment,
    /// When the last write to Google was let through.
    admitted: Option<Instant>,
}

/// A time by two clocks, since the monotonic one stands still while the machine is suspended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub(super) fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

impl Leadership {
    pub(super) fn begin(record: Record, claim: LeaseSpec, sent: Moment) -> Self {
        let term = Arc::new(Term {
            record,
            claim,
            times: Mutex::new(Times {
                renewed: sent,
                admitted: None,
            }),
            over: CancelHandle::new(),
        });
        let renewing = tokio::spawn(Arc::clone(&term).keep());
        Self { term, renewing }
    }

    /// For writes to Google. Before a delete it reads the Lease afresh.
    pub(crate) fn gate(&self) -> Arc<dyn Gate> {
        self.term.clone()
    }

    /// Whether a write may start now. The error is [`ErrorKind::Cancelled`].
    pub(crate) fn check(&self) -> Result<()> {
        self.term.check()
    }

    /// Waits until the term is over.
    pub(crate) async fn lost(&self) {
        self.term.ended().await;
    }

    /// Ends the term and frees the Lease, so that the next leader need not wait for it to run out.
    pub(crate) async fn release(mut self) {
        self.term.over.cancel();
        // A renewal under way is awaited, or it could arrive between the read and the write below.
        let _ = (&mut self.renewing).await;
        if let Err(error) = self.term.hand_back().await {
            tracing::warn!("the Lease is left to run out: {error:#}");
        }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.term.over.cancel();
        self.renewing.abort();
    }
}

impl Term {
    fn times(&self) -> MutexGuard<'_, Times> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn time_left(&self) -> Duration {
        let deadline = self.record.election.renew_deadline;
        deadline.saturating_sub(self.times().renewed.elapsed())
    }

    /// Reads the clock itself, so it is right even if no other task has run since a freeze.
    fn check(&self) -> Result<()> {
        if self.time_left().is_zero() {
            self.end("it was not renewed in time");
        }
        match self.over.is_cancelled() {
            true => Err(self.refusal()),
            false => Ok(()),
        }
    }

    fn end(&self, why: &str) {
        if !self.over.is_cancelled() {
            self.over.cancel();
            tracing::warn!("lost {}: {why}", self.record);
        }
    }

    fn refusal(&self) -> Error {
        let message = format!("this replica no longer holds {}", self.record);
        Error::new(ErrorKind::Cancelled, message)
    }

    async fn ended(&self) {
        while self.check().is_ok() {
            let _ = tokio::time::timeout(self.time_left(), self.over.cancelled()).await;
        }
    }

    async fn keep(self: Arc<Self>) {
        loop {
            tokio::select! {
                () = self.ended() => return,
                () = sleep(self.record.election.retry_period) => {}
            }
            if let Err(error) = self.renew().await
                && !self.over.is_cancelled()
            {
                tracing::warn!("{error:#}");
            }
        }
    }

    async fn renew(&self) -> Result<()> {
        let lease = self.read_own().await?;
        self.check()?;
        let sent = Moment::now();
        let renewal = LeaseSpec {
            renew_time: now(),
            ..self.claim.clone()
        };
        self.record.write(Some(lease), renewal).await?;
        self.check()?;
        self.times().renewed = sent;
        Ok(())
    }

    /// The Lease, if it is still this term's. If it is not, the term is over.
    async fn read_own(&self) -> Result<Lease> {
        let lease = self.record.read().await?.unwrap_or_default();
        match &lease.spec {
            Some(spec) if is_same_term(spec, &self.claim) => return Ok(lease),
            Some(spec) => self.end(&format!("{} holds it", holder(spec).unwrap_or("nobody"))),
            None => self.end("it was deleted"),
        }
        Err(self.refusal())
    }

    async fn hand_back(&self) -> Result<()> {
        let lease = match self.read_own().await {
            Err(error) if error.kind() == ErrorKind::Cancelled => return Ok(()),
            lease => lease?,
        };
        // A write that may still be on its way keeps the time that it would have had to arrive.
        let election = &self.record.election;
        let margin = election
            .lease_duration
            .saturating_sub(election.renew_deadline);
        let admitted = self.times().admitted;
        let wait = admitted.map_or(Duration::ZERO, |at| margin.saturating_sub(at.elapsed()));
        let last = LeaseSpec {
            holder_identity: (!wait.is_zero()).then(|| election.identity.clone()),
            lease_duration_seconds: Some(whole_seconds(wait).max(1)),
            renew_time: now(),
            ..self.claim.clone()
        };
        self.record.write(Some(lease), last).await.map(drop)
    }
}

#[async_trait]
impl Gate for Term {
    async fn admit(&self, pool: &PoolId, call: ApiCall) -> Result<()> {
        if call == ApiCall::Delete {
            self.check()?;
            // Kubernetes' kind of error must not pass for Google's answer about the pool.
            self.read_own().await.map_err(|cause| {
                let message = format!("{pool} is not deleted: {cause:#}");
                Error::new(ErrorKind::Cancelled, message)
            })?;
        }
        // Noted first, so that a release on another thread either sees it or makes the check fail.
        let earlier = self.times().admitted.replace(Instant::now());
        self.check()
            .inspect_err(|_| self.times().admitted = earlier)
    }
}
