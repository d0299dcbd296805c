use gcp_types::internal::{Events, events};
use gcp_types::{CancelHandle, Cloud, Error, ErrorKind};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

use super::{BuildError, Event, Outcome, run};
use crate::ImageConfig;
use crate::ownership::BuildId;

/// A running build.
///
/// It runs as a task of its own, whether or not its events are read. Dropping this handle cancels
/// the build, which then cleans up for as long as the runtime lives. So before your program ends,
/// cancel and await [`finish`](Self::finish).
///
/// [`DryRun::of`](crate::DryRun::of) tells what a build would do, without starting it.
#[derive(Debug)]
#[must_use = "dropping a build cancels it"]
pub struct Build {
    id: BuildId,
    events: Events<Event>,
    cancel: CancelHandle,
    task: Option<JoinHandle<Result<Outcome, BuildError>>>,
}

impl Build {
    /// Starts a build on the current tokio runtime. Outside one, the build fails.
    pub fn start(cloud: &Cloud, config: ImageConfig) -> Self {
        Self::start_cancelled_by(cloud, config, &CancelHandle::new())
    }

    /// Starts a build that is also cancelled when `cancel` is, such as at a service's shutdown.
    pub fn start_cancelled_by(cloud: &Cloud, config: ImageConfig, cancel: &CancelHandle) -> Self {
        Self::spawn(cloud, config, None, cancel)
    }

    /// A worker has the id of its `parent` build, so that one sweep finds what either has left.
    pub(super) fn spawn(
        cloud: &Cloud,
        config: ImageConfig,
        parent: Option<&BuildId>,
        cancel: &CancelHandle,
    ) -> Self {
        let id = parent.cloned().unwrap_or_else(BuildId::random);
        let (sender, events) = events();
        let cancel = cancel.child();
        let span = tracing::info_span!(
            "build",
            id = id.as_str(),
            project = config.project.as_str(),
            zone = config.zone.as_str(),
        );
        let work = run(
            cloud.clone(),
            config,
            id.clone(),
            parent.is_some(),
            sender,
            cancel.clone(),
        );
        let work = Box::pin(work).instrument(span).with_current_subscriber();
        Self {
            id,
            events,
            cancel,
            task: Handle::try_current()
                .ok()
                .map(|runtime| runtime.spawn(work)),
        }
    }

    /// The value of the label `gce-image-build` on everything that this build makes.
    pub fn id(&self) -> &str {
        self.id.as_str()
    }

    /// The next event, or `None` once the build has ended. Dropping the future loses no event.
    ///
    /// Of more than 1,024 unread events the oldest are dropped.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.events.next().await
    }

    /// How many events were dropped because they were not read in time.
    pub fn missed_events(&self) -> u64 {
        self.events.missed()
    }

    /// A handle that cancels the build from anywhere.
    ///
    /// The build stops at once, cleans up, and fails with [`ErrorKind::Cancelled`]. Once the image
    /// is ready, cancelling stops only the post-processors.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel.clone()
    }

    /// Waits until the build and its clean-up have ended. Dropping the future cancels the build.
    ///
    /// # Errors
    ///
    /// The first failure, with whatever clean-up could not delete. If only clean-up failed, the
    /// build succeeds and [`Outcome::leftovers`] says what remains.
    pub async fn finish(mut self) -> Result<Outcome, BuildError> {
        let ended = self.join().await;
        ended.map_err(|failure| failure.of_build(&self.id))
    }

    async fn join(&mut self) -> Result<Outcome, BuildError> {
        let Some(task) = self.task.take() else {
            let message = "the build was started outside a tokio runtime";
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        };
        task.await.map_err(|cause| {
            let advice = format!("delete what has the label gce-image-build={}", self.id);
            Error::new(
                ErrorKind::Other,
                "the build's task ended before it had cleaned up",
            )
            .with_source(cause)
            .with_advice(advice)
        })?
    }
}

impl Drop for Build {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
