//! Gets one write done exactly once, through a busy cluster and lost replies.

use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::action::Controls;
use super::pending::Pending;
use super::{BlueGreenPhase, PoolEvent};
use crate::google::{Google, Operation, OperationName, poll_pause};
use crate::{ApiCall, ObservedPool, PoolId, observe};

/// How often a write is sent if it keeps getting no answer and leaving no trace.
pub(super) const MAX_UNANSWERED: u32 = 4;

/// The work on one pool. Its futures may be dropped at any time: `pending` is always up to date.
pub(super) struct Session {
    pub(super) google: Google,
    pub(super) id: PoolId,
    pub(super) pending: Pending,
    controls: Controls,
    is_blue_green: bool,
}

/// What is known just before a write is tried.
pub(super) struct Look<'a> {
    pub(super) pool: Option<&'a ObservedPool>,
    /// Whether an earlier try went unanswered.
    pub(super) may_have_arrived: bool,
    /// In that case, the pool's last operation, which has ended.
    pub(super) trace: Option<&'a Operation>,
}

impl Session {
    pub(super) fn new(google: Google, id: PoolId, controls: Controls) -> Self {
        Self {
            google,
            id,
            pending: Pending::default(),
            controls,
            is_blue_green: false,
        }
    }

    pub(super) fn emit(&self, event: PoolEvent) {
        tracing::debug!(pool = %self.id, "{event}");
        self.controls.events.send(event);
    }

    pub(super) async fn observe(&mut self) -> Result<Option<ObservedPool>> {
        let pool = observe::find(&self.google, &self.id).await?;
        self.is_blue_green = pool.as_ref().is_some_and(ObservedPool::upgrades_blue_green);
        Ok(pool)
    }

    /// Makes a call, or takes up the pending one, and waits for its operation to succeed.
    ///
    /// Before each try, `request` returns the body, or `None` if nothing is left to do.
    pub(super) async fn write(
        &mut self,
        call: ApiCall,
        mut pool: Option<ObservedPool>,
        request: impl Fn(Look<'_>) -> Result<Option<Value>> + Send,
    ) -> Result<()> {
        if let Some(operation) = self.pending_operation().await? {
            return self.follow(operation).await.map(drop);
        }
        let mut backoff = self.backoff();
        let mut unanswered = u32::from(self.pending.unanswered);
        loop {
            let mut trace = None;
            if unanswered > 0 {
                trace = self.trace().await?;
                let before = std::mem::replace(&mut pool, self.observe().await?);
                // The pool has moved since our request, so that failure is not an old one.
                let etags = [&before, &pool].map(|pool| pool.as_ref().and_then(ObservedPool::etag));
                if let (Some(operation), [Some(old), Some(new)]) = (&trace, etags)
                    && old != new
                {
                    self.outcome_of(operation).await?;
                }
            }
            let look = Look {
                pool: pool.as_ref(),
                may_have_arrived: unanswered > 0,
                trace: trace.as_ref(),
            };
            // With the pool at rest and just read, nothing of ours can be under way.
            self.pending = Pending::default();
            let Some(body) = request(look)? else {
                // A pool can show a change whose rollout failed.
                return match trace {
                    Some(operation) => self.outcome_of(&operation).await,
                    None => Ok(()),
                };
            };
            self.pending = Pending::request();
            let error = match self.google.write(&self.id, call, &body).await {
                Ok(operation) => {
                    self.pending.unanswered = false;
                    return self.follow(operation).await.map(drop);
                }
                Err(error) => error,
            };
            // After a lost reply, a conflict may be with our own earlier request.
            if error.outcome_is_unknown() || (unanswered > 0 && error.kind() == ErrorKind::Conflict)
            {
                unanswered += 1;
                if unanswered == MAX_UNANSWERED {
                    return Err(error);
                }
                self.reply_lost(&error, &mut backoff).await?;
                continue;
            }
            self.pending.unanswered = unanswered > 0 && is_busy(&error);
            match (call, error.kind()) {
                (ApiCall::Delete, ErrorKind::NotFound) => return Ok(()),
                (ApiCall::Create, ErrorKind::NotFound) => {
                    // This fails with the better error if it is the cluster that is missing.
                    self.google.list_pools(self.id.cluster_id()).await?;
                    return Err(error);
                }
                _ if is_busy(&error) => self.wait_out(&error, &mut backoff).await?,
                _ => return Err(error),
            }
            if unanswered == 0 {
                pool = self.observe().await?;
            }
        }
    }

    pub(super) fn backoff(&self) -> Wait {
        let policy = self.google.cloud().retry();
        Wait::new("another try", Duration::MAX).pauses(policy.first_pause(), policy.longest_pause())
    }

    pub(super) async fn reply_lost(&self, error: &Error, backoff: &mut Wait) -> Result<()> {
        self.emit(PoolEvent::ReplyLost {
            cause: error.message().to_owned(),
        });
        backoff.pause().await
    }

    /// The operation that a handle names as ours, if GKE still knows it.
    async fn pending_operation(&mut self) -> Result<Option<Operation>> {
        let Some(name) = self
            .pending
            .operation
            .clone()
            .filter(|_| !self.pending.unanswered)
        else {
            return Ok(None);
        };
        match self.operation(&name).await {
            Ok(operation) if operation.is_aimed_at(&self.id) => Ok(Some(operation)),
            Ok(_) => {
                self.pending = Pending::default();
                let message =
                    format!("the handle names {name}, which is not an operation of this pool");
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
            // GKE forgets old operations, so the pool has to tell what became of the step.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.pending = Pending::request();
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The pool's last operation, once it has ended. It may be that of an unanswered request.
    async fn trace(&mut self) -> Result<Option<Operation>> {
        match self.google.latest_operation(&self.id).await? {
            Some(running) if !running.is_done() => {
                let ended = self.follow(running).await?;
                self.pending = Pending::request();
                Ok(Some(ended))
            }
            ended => Ok(ended),
        }
    }

    /// Waits for the operation that is in the way, whatever its outcome, or else for a while.
    pub(super) async fn wait_out(&self, refusal: &Error, backoff: &mut Wait) -> Result<()> {
        let blocker = Operation::named_in(refusal);
        self.emit(PoolEvent::Waiting {
            operation: blocker.as_ref().map(ToString::to_string),
        });
        if let Some(name) = blocker
            && let Ok(operation) = self.operation(&name).await
            && !operation.is_done()
        {
            let started = Instant::now();
            while let Ok(later) = self.poll(&operation, started).await {
                if later.is_done() {
                    return Ok(());
                }
            }
        }
        backoff.pause().await
    }

    /// Waits for an operation to succeed.
    pub(super) async fn follow(&mut self, operation: Operation) -> Result<Operation> {
        let ended = self.watch(operation).await?;
        self.outcome_of(&ended).await?;
        Ok(ended)
    }

    /// Waits for an operation to end, and reports its progress.
    pub(super) async fn watch(&mut self, mut operation: Operation) -> Result<Operation> {
        let name = operation.name().clone();
        self.emit(PoolEvent::OperationStarted {
            operation: name.to_string(),
        });
        self.pending.operation = Some(name);
        let started = Instant::now();
        let (mut reported_nodes, mut reported_phase) = (None, None);
        while !operation.is_done() {
            operation = self.poll(&operation, started).await?;
            if let Some((done, total)) = news(operation.node_progress(), &mut reported_nodes) {
                (self.pending.nodes_done, self.pending.nodes_total) = (Some(done), Some(total));
                self.emit(PoolEvent::NodesDone { done, total });
            }
            if let Some(phase) = news(self.phase_of(&operation).await, &mut reported_phase) {
                self.reach(phase)?;
            }
        }
        self.pending = Pending::default();
        Ok(operation)
    }

    /// A failed read only costs an event, so it must not end the wait.
    async fn phase_of(&self, operation: &Operation) -> Option<BlueGreenPhase> {
        if !self.is_blue_green || !operation.is_upgrade() || operation.is_done() {
            return None;
        }
        self.google.blue_green_phase(&self.id).await.ok()?
    }

    /// For a caller who asked for that, the soak is where the time is up.
    fn reach(&mut self, phase: BlueGreenPhase) -> Result<()> {
        let is_time_up = self.controls.returns_at_soak && phase == BlueGreenPhase::Soaking;
        self.pending.phase = Some(phase.clone());
        self.emit(PoolEvent::PhaseReached { phase });
        match is_time_up {
            true => Err(Error::new(ErrorKind::Timeout, "the upgrade is soaking")),
            false => Ok(()),
        }
    }

    async fn poll(&self, operation: &Operation, started: Instant) -> Result<Operation> {
        sleep(poll_pause(started.elapsed())).await;
        self.operation(operation.name()).await
    }

    pub(super) async fn operation(&self, name: &OperationName) -> Result<Operation> {
        self.google.get_operation(&self.id, name).await
    }

    async fn outcome_of(&mut self, ended: &Operation) -> Result<()> {
        if !ended.has_failed() {
            return Ok(());
        }
        // Interrupted here, a handle must still lead to this failure.
        self.pending.operation = Some(ended.name().clone());
        // The pool only adds detail, so failing to read it must not hide the operation's error.
        let pool = self.google.get_pool(&self.id).await.unwrap_or_default();
        self.pending = Pending::default();
        Err(ended.failure(&pool))
    }
}

/// What was seen, unless it is what was last reported.
fn news<T: Clone + PartialEq>(seen: Option<T>, reported: &mut Option<T>) -> Option<T> {
    let seen = seen.filter(|seen| reported.as_ref() != Some(seen))?;
    *reported = Some(seen.clone());
    Some(seen)
}

/// The cap on a cluster's operations is a 429, but lasts as long as those operations do.
pub(super) fn is_busy(error: &Error) -> bool {
    error.kind() == ErrorKind::Busy
        || (error.kind() == ErrorKind::RateLimit
            && error.message().contains("concurrent operations"))
}
