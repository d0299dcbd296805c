//! The caller's hold on a change: await it, or start it and listen.

use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use gcp_types::internal::{EventSender, Wait, events};
use gcp_types::{CancelHandle, Error, ErrorKind, Events, Result};
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::PoolEvent;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);

type Work<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

/// What the work gets from its caller.
pub(super) struct Controls {
    /// The time limit and the cancel handle.
    pub(super) limit: Wait,
    pub(super) events: EventSender<PoolEvent>,
}

/// A change to a pool that has not begun. Await it, or [`start`](Self::start) it to get its events.
///
/// Cancelling it, dropping it or reaching its time limit ends the wait and sends no further step.
/// An operation that GKE has already taken on runs to its end.
#[must_use = "nothing happens until it is awaited or started"]
pub struct Action<T> {
    work: Box<dyn FnOnce(Controls) -> Work<T> + Send + Sync>,
    cancel: CancelHandle,
    time_limit: Duration,
}

impl<T: Send + 'static> Action<T> {
    pub(super) fn new<F>(work: impl FnOnce(Controls) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T>> + Send + 'static,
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
    pub fn start(self) -> Running<T> {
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

    fn run(self, events: EventSender<PoolEvent>) -> Work<T> {
        let limit = Wait::new("GKE", self.time_limit).cancelled_by(&self.cancel);
        (self.work)(Controls { limit, events })
    }
}

impl<T: Send + 'static> IntoFuture for Action<T> {
    type Output = Result<T>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        self.run(events().0)
    }
}

impl<T> fmt::Debug for Action<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Action")
            .field("time_limit", &self.time_limit)
            .finish_non_exhaustive()
    }
}

/// An [`Action`] under way. It goes on whether or not its events are read. Dropping it cancels it.
#[derive(Debug)]
#[must_use = "dropping it cancels the change"]
pub struct Running<T> {
    task: Result<JoinHandle<Result<T>>>,
    events: Events<PoolEvent>,
    cancel: CancelOnDrop,
}

impl<T> Running<T> {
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
    pub async fn finish(self) -> Result<T> {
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
