//! The one retry loop.

use std::time::Duration;

use google_cloud_gax::error::Error as ClientError;

use super::Cloud;
use super::classify::from_client_error;
use super::pacer::Turn;
use crate::internal::Wait;
use crate::{CancelHandle, Error, ErrorKind, GoDuration, Result, Secret};

/// One API call, tried again under the cloud's retry policy while its failure may pass.
///
/// If any try may have taken effect, the final error's `outcome_is_unknown` is true.
#[derive(Debug)]
#[must_use]
pub struct Call<'a> {
    cloud: &'a Cloud,
    action: String,
    is_repeatable: bool,
    attempt_timeout: Duration,
    cancel: CancelHandle,
}

/// A failed try, and the token that it showed if it got that far.
struct Failure {
    error: Error,
    token: Option<Secret>,
}

impl<'a> Call<'a> {
    /// `action`, such as `reading image web-1`, starts the error's message.
    pub fn new(cloud: &'a Cloud, action: impl Into<String>) -> Self {
        Self {
            cloud,
            action: action.into(),
            is_repeatable: true,
            attempt_timeout: cloud.retry().attempt_timeout,
            cancel: CancelHandle::new(),
        }
    }

    /// For a write without a request id: it is sent again only if it surely had no effect.
    pub fn not_repeatable(mut self) -> Self {
        self.is_repeatable = false;
        self
    }

    /// For a long poll, which stays unanswered for longer than the policy allows a try.
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.attempt_timeout = timeout;
        self
    }

    /// Stops at once when `cancel` fires, even with a request in flight.
    pub fn cancelled_by(mut self, cancel: &CancelHandle) -> Self {
        self.cancel = cancel.clone();
        self
    }

    /// Runs `request` once for each try.
    pub async fn send<T, Request>(self, mut request: impl FnMut() -> Request) -> Result<T>
    where
        Request: Future<Output = Result<T, ClientError>>,
    {
        // A request's future is large. Inline, each layer above would hold a copy of it.
        let mut request = move || Box::pin(request());
        let policy = self.cloud.retry();
        // The retries' clock starts with the first try, however long the queue for it was.
        let first_turn = self.take_turn(policy.deadline).await;
        let mut turn = first_turn.map_err(|error| error.context(&self.action))?;
        let mut wait = Wait::new("another try", policy.deadline)
            .pauses(policy.first_pause, policy.longest_pause)
            .cancelled_by(&self.cancel);
        let mut may_renew_token = true;
        let mut may_have_taken_effect = false;

        let error = loop {
            let failure = match self.attempt(&mut request, turn).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            may_have_taken_effect |= failure.error.outcome_is_unknown();
            if may_renew_token && self.renew_refused_token(&failure).await {
                may_renew_token = false;
                match self.take_turn(wait.remaining()).await {
                    Ok(next) => turn = next,
                    Err(error) => break error,
                }
                continue;
            }
            let may_pass = matches!(
                failure.error.kind(),
                ErrorKind::RateLimit | ErrorKind::Unavailable
            );
            if !may_pass || (may_have_taken_effect && !self.is_repeatable) {
                break failure.error;
            }
            tracing::debug!(
                action = self.action,
                error = failure.error.message(),
                "trying again"
            );
            let next = match wait.pause().await {
                Ok(()) => self.take_turn(wait.remaining()).await,
                Err(ended) => Err(ended),
            };
            match next {
                Ok(next) => turn = next,
                Err(ended) if ended.kind() == ErrorKind::Cancelled => break cancelled(),
                // The last failure says more than that the time is up.
                Err(_) => break failure.error,
            }
        };
        let error = error.context(&self.action);
        Err(if may_have_taken_effect {
            error.with_unknown_outcome()
        } else {
            error
        })
    }

    /// `None` if the cloud has no rate limit.
    async fn take_turn(&self, patience: Duration) -> Result<Option<Turn<'a>>> {
        let cloud: &'a Cloud = self.cloud;
        let Some(pacer) = &cloud.0.pacer else {
            return Ok(None);
        };
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(cancelled()),
            turn = Box::pin(pacer.take_turn(cloud.0.lane, patience)) => turn.map(Some),
        }
    }

    async fn attempt<T, Request>(
        &self,
        request: &mut impl FnMut() -> Request,
        turn: Option<Turn<'_>>,
    ) -> Result<T, Failure>
    where
        Request: Future<Output = Result<T, ClientError>>,
    {
        // Fetched ahead of the request, so that a failure here is known to have sent nothing.
        let token = self
            .within_limits(self.cloud.access_token())
            .await
            .flatten()
            .map_err(|error| Failure { error, token: None })?;
        let answer = match self.within_limits(request()).await {
            Ok(answer) => answer.map_err(from_client_error),
            Err(interrupted) => Err(interrupted.with_unknown_outcome()),
        };
        if let Some(turn) = turn {
            turn.end(answer.as_ref().err(), self.cloud.retry());
        }
        answer.map_err(|error| Failure {
            error,
            token: Some(token),
        })
    }

    async fn within_limits<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let wait = Wait::new("an answer", self.attempt_timeout).cancelled_by(&self.cancel);
        wait.run(work).await.map_err(|ended| match ended.kind() {
            ErrorKind::Cancelled => cancelled(),
            _ => {
                let limit = GoDuration::from(self.attempt_timeout);
                Error::new(ErrorKind::Unavailable, format!("no answer within {limit}"))
            }
        })
    }

    async fn renew_refused_token(&self, failure: &Failure) -> bool {
        match &failure.token {
            Some(token) if failure.error.http_status() == Some(401) => {
                let forgotten = self.cloud.0.authorizer.forget(token);
                self.within_limits(forgotten).await.unwrap_or(false)
            }
            _ => false,
        }
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "cancelled")
}
