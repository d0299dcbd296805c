//! Runs many builds as one task: in order of their sources, and a few at a time.

mod event;
mod graph;
mod report;
mod runner;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gcp_types::internal::{Events, events_keeping};
use gcp_types::{CancelHandle, Cloud, Diagnostics, Error, ErrorKind, Input, ResourceName, Result};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

pub use event::SetEvent;
pub use report::SetReport;

use crate::ImageConfig;
use runner::Runner;

/// The stream keeps this many unread events, and more for each build that may run at once.
const UNREAD_EVENTS: usize = 1024;
const UNREAD_EVENTS_PER_BUILD: usize = 64;

/// Builds that run together, some of them [from another's image](crate::Source::build).
///
/// The set runs as a task of its own, whether or not its events are read. Dropping this handle
/// cancels its builds, which then clean up for as long as the runtime lives. So before your program
/// ends, cancel and await [`finish`](Self::finish).
///
/// ```
/// use gce_image::{BuildSet, ImageConfig, Source};
///
/// # #[tokio::main] async fn main() -> gce_image::Result<()> {
/// # let emulator = gcp_emulator::Emulator::builder().guest(gcp_emulator::Guest::Recorder).start().await?;
/// # let cloud = emulator.cloud();
/// let config = || ImageConfig::builder().project("demo-project").zone("us-central1-a");
/// let mut set = BuildSet::builder()
///     .add("base", config().source(Source::family("debian-12")).build()?)
///     .add("web", config().source(Source::build("base")).build()?)
///     .start(&cloud)?;
/// while let Some(event) = set.next_event().await {
///     eprintln!("{event}");
/// }
/// set.finish().await.check()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a set cancels its builds"]
pub struct BuildSet {
    names: Vec<ResourceName>,
    events: Events<SetEvent>,
    missed_by_runner: Arc<AtomicU64>,
    cancel: CancelHandle,
    task: JoinHandle<SetReport>,
}

#[bon::bon]
impl BuildSet {
    /// Describes a set. Give it builds with [`add`](BuildSetBuilder::add).
    #[builder(
        builder_type(name = BuildSetBuilder, vis = "pub"),
        start_fn(name = builder, vis = "pub"),
        finish_fn(name = start, vis = "pub", doc {
            /// Checks the set and starts it on the current tokio runtime. Its builds share `cloud`'s
            /// connections, tokens and rate limit.
            ///
            /// # Errors
            ///
            /// Nothing is started if a name is invalid, used twice or unknown, if builds start from
            /// each other in a cycle or from one that makes no image, if two would make the same
            /// image, or if the limit is 0. [`Error::diagnostics`] has every such problem.
        }),
    )]
    fn launch(
        #[builder(field)] builds: Vec<(Input<ResourceName>, ImageConfig)>,
        #[builder(finish_fn)] cloud: &Cloud,
        /// How many builds may run at once. One counts until its clean-up has ended. The default
        /// is 8.
        #[builder(default = 8)]
        limit: usize,
        /// Cancels the other builds as soon as one fails. By default they carry on, apart from
        /// those that need its image.
        #[builder(default)]
        fail_fast: bool,
        /// Also cancels the set when this handle is cancelled, such as at a service's shutdown.
        #[builder(with = |cancel: &CancelHandle| cancel.clone())]
        cancelled_by: Option<CancelHandle>,
    ) -> Result<Self> {
        let mut problems = Diagnostics::new();
        if limit == 0 {
            problems.invalid("limit", "a limit of 0 would let no build run");
        }
        let members = graph::link(builds, &mut problems);
        let members = problems.finish(|| members)?;
        let runtime = Handle::try_current().map_err(|_| {
            let message = "a set of builds must be started inside a tokio runtime";
            Error::new(ErrorKind::Unsupported, message)
        })?;

        let at_once = limit.min(members.len());
        let (sender, events) = events_keeping(UNREAD_EVENTS + UNREAD_EVENTS_PER_BUILD * at_once);
        let cancel = cancelled_by.unwrap_or_default().child();
        let missed_by_runner = Arc::<AtomicU64>::default();
        let names = members.iter().map(|member| member.name.clone()).collect();
        let span = tracing::info_span!("build_set", builds = members.len());
        let runner = Runner {
            cloud: cloud.clone(),
            limit,
            fail_fast,
            events: sender,
            missed: Arc::clone(&missed_by_runner),
            stop: cancel.child(),
            first_failure: Default::default(),
        };
        let work = runner.run(members).instrument(span);
        Ok(Self {
            names,
            events,
            missed_by_runner,
            cancel,
            task: runtime.spawn(work.with_current_subscriber()),
        })
    }
}

impl<S: build_set_builder::State> BuildSetBuilder<'_, S> {
    /// Adds a build. Of the builds whose source is there, those added first start first.
    ///
    /// `name` is for events, results and [`Source::build`](crate::Source::build). It follows the
    /// rules for an image's name, but does not name the image.
    pub fn add(mut self, name: impl Into<Input<ResourceName>>, config: ImageConfig) -> Self {
        self.builds.push((name.into(), config));
        self
    }
}

impl BuildSet {
    /// The next event of any build, or `None` once all have ended. Dropping the future loses no
    /// event.
    ///
    /// The set keeps 1,024 unread events, and 64 more for each build that may run at once. Beyond
    /// that the oldest are dropped.
    pub async fn next_event(&mut self) -> Option<SetEvent> {
        self.events.next().await
    }

    /// How many events were dropped because they were not read in time.
    pub fn missed_events(&self) -> u64 {
        self.events.missed() + self.missed_by_runner.load(Ordering::Relaxed)
    }

    /// A handle that cancels the set from anywhere.
    ///
    /// Running builds stop and clean up, no other starts, and finished images stay.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel.clone()
    }

    /// Waits until every build and its clean-up have ended. Dropping the future cancels the set.
    pub async fn finish(mut self) -> SetReport {
        (&mut self.task).await.unwrap_or_else(|cause| {
            let message = "the set's task ended before its builds had cleaned up";
            let error = Error::new(ErrorKind::Other, message).with_source(cause);
            let error = error.with_advice("run a Sweep to delete what they left");
            let names = self.names.drain(..);
            let results = names.map(|name| (name, Err(error.clone().into())));
            SetReport::new(results.collect(), None)
        })
    }
}

impl Drop for BuildSet {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
