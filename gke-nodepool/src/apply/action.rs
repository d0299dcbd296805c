//! The caller's hold on a change: await it, or start it and listen.

use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use gcp_types::internal::{EventSender, Wait, events};
use gcp_types::{CancelHandle, Error, ErrorKind, Events, Result};
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::{ApplyError, Outcome, PoolEvent};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);

type Work<T, E> = Pin<Box<dyn Future<Output = Result<T, E>> + Send>>;

/// What the work gets from its caller.
pub(super) struct Controls {
    /// The time limit and the cancel handle.
    pub(super) limit: Wait,
    pub(super) events: EventSender<PoolEvent>,
    pub(super) returns_at_soak: bool,
}

/// A change to a pool that has not begun. Await it, or [`start`](Self::start) it to get its events.
///
/// Cancelling it, dropping it or reaching its time limit ends the wait and sends no further step.
/// An operation that GKE has already taken on runs to its end: only
/// [`NodePools::cancel_upgrade`](crate::NodePools::cancel_upgrade) stops one.
#[must_use = "nothing happens until it is awaited or started"]
pub struct Action<T, E = Error> {
    work: Box<dyn FnOnce(Controls) -> Work<T, E> + Send + Sync>,
    cancel: CancelHandle,
    time_limit: Duration,
}

impl<T: Send + 'static, E: Send + 'static> Action<T, E> {
    pub(super) fn new<F>(work: impl FnOnce(Controls) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        Self {
            work: Box::new(|controls| Box::pin(work(controls))),
            cancel: CancelHandle::new(),
            time_limit: DEFAULT_TIME_LIMIT,
        }
    }

    /// Makes it end with [`ErrorKind::Cancelled`] when `cancel` fires.
    pub fn cancelled_by(mut self, cancel: &CancelHandle) -> Self {
        self.cancel = cancel.child();
        self
    }

    /// Makes it end with [`ErrorKind::Timeout`] after this long in all. The default is 24 hours.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Runs it as a task on the current Tokio runtime.
    pub fn start(self) -> Running<T, E> {
        let cancel = CancelOnDrop(self.cancel.clone());
        let (sender, events) = events();
        let task = match tokio::runtime::Handle::try_current() {
            Ok(runtime) => Ok(runtime.spawn(self.run(sender).in_current_span())),
            Err(cause) => {
                Err(Error::new(ErrorKind::Other, "cannot start the change").with_source(cause))
            }
        };
        Running {
            task,
            events,
            cancel,
        }
    }

    fn run(self, events: EventSender<PoolEvent>) -> Work<T, E> {
        let limit = Wait::new("GKE", self.time_limit).cancelled_by(&self.cancel);
        (self.work)(Controls {
            limit,
            events,
            returns_at_soak: false,
        })
    }
}

impl<T: Into<Outcome> + Send + 'static> Action<T, ApplyError> {
    /// Sets the time limit, and makes reaching it [`Outcome::InProgress`] rather than an error.
    pub fn return_after(self, limit: Duration) -> Action<Outcome, ApplyError> {
        self.returning_early(false).time_limit(limit)
    }

    /// Makes it end with [`Outcome::InProgress`] when a blue-green upgrade starts to soak, or at
    /// the time limit if that comes first.
    pub fn return_at_soak(self) -> Action<Outcome, ApplyError> {
        self.returning_early(true)
    }

    fn returning_early(self, at_soak: bool) -> Action<Outcome, ApplyError> {
        let work = self.work;
        let action = Action::new(move |mut controls| async move {
            controls.returns_at_soak |= at_soak;
            let ended = work(controls).await;
            ended
                .map(Into::into)
                .or_else(ApplyError::unless_out_of_time)
        });
        Action {
            cancel: self.cancel,
            time_limit: self.time_limit,
            ..action
        }
    }
}

impl<T: Send + 'static, E: Send + 'static> IntoFuture for Action<T, E> {
    type Output = Result<T, E>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<T, E>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        self.run(events().0)
    }
}

impl<T, E> fmt::Debug for Action<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Action")
            .field("time_limit", &self.time_limit)
            .finish_non_exhaustive()
    }
}

/// An [`Action`] under way. It goes on whether or not its events are read. Dropping it cancels it.
#[derive(Debug)]
#[must_use = "dropping it cancels the change"]
pub struct Running<T, E = Error> {
    task: Result<JoinHandle<Result<T, E>>>,
    events: Events<PoolEvent>,
    cancel: CancelOnDrop,
}

impl<T, E: From<Error>> Running<T, E> {
    /// The next event, or `None` once the action has ended. A slow reader misses the oldest.
    pub async fn next_event(&mut self) -> Option<PoolEvent> {
        self.events.next().await
    }

    /// A handle that cancels this action alone.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel.0.clone()
    }

    /// Waits for the end.
    ///
    /// # Errors
    ///
    /// Those of the call that made the action.
    pub async fn finish(self) -> Result<T, E> {
        self.task?.await.map_err(|cause| {
            Error::new(ErrorKind::Other, "the change's task was stopped").with_source(cause)
        })?
    }
}

#[derive(Debug)]
struct CancelOnDrop(CancelHandle);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
