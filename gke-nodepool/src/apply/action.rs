//! The caller's hold on a change: await it, or start it and listen.

use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use gcp_types::internal::{EventSender, Events, Wait, events};
use gcp_types::{CancelHandle, Error, ErrorKind, Result};
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::{ApplyError, ApplyOutcome, PoolEvent};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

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
    timeout: Duration,
}

impl<T: Send + 'static, E: Send + 'static> Action<T, E> {
    pub(super) fn new<F>(work: impl FnOnce(Controls) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        Self {
            work: Box::new(|controls| Box::pin(work(controls))),
            cancel: CancelHandle::new(),
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// Makes it end with [`ErrorKind::Cancelled`] when `cancel` fires.
    pub fn cancelled_by(mut self, cancel: &CancelHandle) -> Self {
        self.cancel = cancel.child();
        self
    }

    /// Makes it end with [`ErrorKind::Timeout`] after this long in all. The default is 24 hours.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// Runs it as a task on the current Tokio runtime. Without one, it ends with
    /// [`ErrorKind::Unsupported`].
    pub fn start(self) -> Running<T, E> {
        let cancel = CancelOnDrop(self.cancel.clone());
        let (sender, events) = events();
        let task = match tokio::runtime::Handle::try_current() {
            Ok(runtime) => Ok(runtime.spawn(self.run(sender).in_current_span())),
            Err(cause) => Err(Error::new(
                ErrorKind::Unsupported,
                "a change must be started inside a Tokio runtime",
            )
            .with_source(cause)),
        };
        Running {
            task,
            events,
            cancel,
        }
    }

    fn run(self, events: EventSender<PoolEvent>) -> Work<T, E> {
        let limit = Wait::new("GKE", self.timeout).cancelled_by(&self.cancel);
        (self.work)(Controls {
            limit,
            events,
            returns_at_soak: false,
        })
    }
}

impl<T: Into<ApplyOutcome> + Send + 'static> Action<T, ApplyError> {
    /// Sets the time limit, and makes reaching it [`ApplyOutcome::InProgress`] rather than an error.
    pub fn return_after(self, limit: Duration) -> Action<ApplyOutcome, ApplyError> {
        self.returning_early(false).timeout(limit)
    }

    /// Makes it end with [`ApplyOutcome::InProgress`] when a blue-green upgrade starts to soak, or at
    /// the time limit if that comes first.
    pub fn return_at_soak(self) -> Action<ApplyOutcome, ApplyError> {
        self.returning_early(true)
    }

    fn returning_early(self, at_soak: bool) -> Action<ApplyOutcome, ApplyError> {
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
            timeout: self.timeout,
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
            .field("timeout", &self.timeout)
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

    /// How many events were dropped so far, because more than 1,024 were unread.
    pub fn missed_events(&self) -> u64 {
        self.events.missed()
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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn reporting(nodes: u64) -> Action<()> {
        Action::new(move |controls| async move {
            for done in 1..=nodes {
                controls
                    .events
                    .send(PoolEvent::NodesDone { done, total: nodes });
            }
            Ok(())
        })
    }

    #[tokio::test]
    async fn past_1024_unread_events_the_oldest_are_dropped_and_counted() {
        for (total, missed) in [(1024, 0), (1030, 6)] {
            // The runtime has one thread, so all are sent before the first is read.
            let mut running = reporting(total).start();
            let done = missed + 1;
            let first = running.next_event().await;
            assert_eq!(first, Some(PoolEvent::NodesDone { done, total }));
            assert_eq!(running.missed_events(), missed);
            running.finish().await.unwrap();
        }
    }

    #[test]
    fn starting_outside_a_runtime_is_unsupported() {
        let ended = reporting(0).start().finish().now_or_never().unwrap();
        assert_eq!(ended.unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
