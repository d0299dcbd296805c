//! Gets one write done exactly once, through a busy cluster and lost replies.

use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::PoolEvent;
use super::action::Controls;
use crate::google::{Google, Operation, poll_pause};
use crate::{ApiCall, ObservedPool, PoolId, observe};

/// How often a write is sent if it keeps getting no answer and leaving no trace.
const MAX_UNANSWERED: u32 = 4;

/// The work on one pool, within the caller's time limit and cancel handle.
pub(super) struct Session {
    google: Google,
    id: PoolId,
    controls: Controls,
    pending: Pending,
}

/// What GKE may still be doing for us, which an interrupted caller must be told.
enum Pending {
    Nothing,
    Request,
    Operation(String),
}

impl Session {
    pub(super) fn new(google: Google, id: PoolId, controls: Controls) -> Self {
        Self {
            google,
            id,
            controls,
            pending: Pending::Nothing,
        }
    }

    pub(super) fn emit(&self, event: PoolEvent) {
        tracing::debug!(pool = %self.id, "{event}");
        self.controls.events.send(event);
    }

    pub(super) async fn observe(&self) -> Result<Option<ObservedPool>> {
        self.controls
            .limit
            .run(observe::find(&self.google, &self.id))
            .await?
    }

    /// Makes a call and waits for its operation to succeed.
    ///
    /// Before each try, `request` gets the pool as just read, and whether an earlier try may have
    /// arrived. It returns the body, or `None` if nothing is left to do.
    pub(super) async fn write(
        &mut self,
        call: ApiCall,
        pool: Option<ObservedPool>,
        request: impl Fn(Option<&ObservedPool>, bool) -> Result<Option<Value>> + Send,
    ) -> Result<()> {
        let limit = self.controls.limit.clone();
        let outcome = limit
            .run(self.write_once(call, pool, request))
            .await
            .flatten();
        let pending = std::mem::replace(&mut self.pending, Pending::Nothing);
        outcome.map_err(|error| match pending {
            Pending::Nothing => error,
            Pending::Request => error
                .with_unknown_outcome()
                .with_advice("the request may have arrived; plan again to see what is left"),
            Pending::Operation(name) => error.with_unknown_outcome().with_advice(format!(
                "GKE goes on with {name}; plan again when it has ended"
            )),
        })
    }

    async fn write_once(
        &mut self,
        call: ApiCall,
        mut pool: Option<ObservedPool>,
        request: impl Fn(Option<&ObservedPool>, bool) -> Result<Option<Value>> + Send,
    ) -> Result<()> {
        let policy = self.google.cloud().retry();
        let mut backoff = Wait::new("another try", Duration::MAX)
            .pauses(policy.first_pause(), policy.longest_pause());
        let mut unanswered = 0;
        let mut trace: Option<Operation> = None;
        loop {
            let Some(body) = request(pool.as_ref(), unanswered > 0)? else {
                // A pool can show a change whose rollout failed.
                return match trace {
                    Some(operation) => self.outcome_of(&operation).await,
                    None => Ok(()),
                };
            };
            self.pending = Pending::Request;
            let error = match self.google.write(&self.id, call, &body).await {
                Ok(operation) => return self.follow(operation).await,
                Err(error) => error,
            };
            // After a lost reply, a conflict may be with our own earlier request.
            if error.outcome_is_unknown() || (unanswered > 0 && error.kind() == ErrorKind::Conflict)
            {
                unanswered += 1;
                if unanswered == MAX_UNANSWERED {
                    return Err(error);
                }
                self.emit(PoolEvent::ReplyLost {
                    cause: error.message().to_owned(),
                });
                backoff.pause().await?;
            } else {
                if unanswered == 0 {
                    self.pending = Pending::Nothing;
                }
                match (call, error.kind()) {
                    (ApiCall::Delete, ErrorKind::NotFound) => return Ok(()),
                    _ if is_busy(&error) => self.wait_out(&error, &mut backoff).await?,
                    _ => return Err(error),
                }
            }
            if unanswered > 0 {
                trace = self.google.latest_operation(&self.id).await?;
                if let Some(running) = trace.take_if(|operation| !operation.is_done()) {
                    self.follow(running).await?;
                }
            }
            pool = observe::find(&self.google, &self.id).await?;
        }
    }

    /// Waits for the operation that is in the way, whatever its outcome, or else for a while.
    async fn wait_out(&self, refusal: &Error, backoff: &mut Wait) -> Result<()> {
        let blocker = Operation::named_in(refusal);
        self.emit(PoolEvent::Waiting {
            operation: blocker.map(str::to_owned),
        });
        if let Some(name) = blocker
            && let Ok(operation) = self.google.get_operation(&self.id, name).await
            && !operation.is_done()
            && self.poll(operation, |_| {}).await.is_ok()
        {
            return Ok(());
        }
        backoff.pause().await
    }

    async fn follow(&mut self, operation: Operation) -> Result<()> {
        let name = operation.name().to_owned();
        self.pending = Pending::Operation(name.clone());
        self.emit(PoolEvent::OperationStarted { operation: name });
        let mut reported = None;
        let report = |operation: &Operation| {
            let progress = operation.node_progress();
            if let Some((done, total)) = progress.filter(|_| progress != reported) {
                reported = progress;
                self.emit(PoolEvent::NodesDone { done, total });
            }
        };
        let ended = self.poll(operation, report).await?;
        self.outcome_of(&ended).await
    }

    async fn poll(
        &self,
        mut operation: Operation,
        mut report: impl FnMut(&Operation),
    ) -> Result<Operation> {
        let started = Instant::now();
        while !operation.is_done() {
            sleep(poll_pause(started.elapsed())).await;
            operation = self
                .google
                .get_operation(&self.id, operation.name())
                .await?;
            report(&operation);
        }
        Ok(operation)
    }

    async fn outcome_of(&mut self, ended: &Operation) -> Result<()> {
        self.pending = Pending::Nothing;
        if !ended.has_failed() {
            return Ok(());
        }
        // The pool only adds detail, so failing to read it must not hide the operation's error.
        let pool = self.google.get_pool(&self.id).await.unwrap_or_default();
        Err(ended.failure(&pool))
    }
}

/// The cap on a cluster's operations is a 429, but lasts as long as those operations do.
fn is_busy(error: &Error) -> bool {
    error.kind() == ErrorKind::Busy
        || (error.kind() == ErrorKind::RateLimit
            && error.message().contains("concurrent operations"))
}
