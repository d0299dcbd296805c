//! Runs a build: preflight, launch, connect, provision, capture, clean up.

mod capture;
mod cleanup;
mod connect;
mod event;
mod handle;
mod host_keys;
mod launch;
mod names;
mod outcome;
mod preflight;
mod requests;
mod source;
mod steps;

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use gcp_comm::{KeyKind, PrivateKey};
use gcp_types::internal::EventSender;
use gcp_types::{CancelHandle, Cloud, Error, ErrorKind, Result};

pub(crate) use connect::Connection;
pub use event::Event;
pub use handle::Build;
pub use outcome::{BuildError, Leftover, Outcome};

use crate::google::Compute;
use crate::{Image, ImageConfig};
use cleanup::UndoLog;
use names::{BuildId, Names};

/// What every phase of one build reads.
struct Job {
    id: BuildId,
    config: ImageConfig,
    names: Names,
    compute: Compute,
    events: EventSender<Event>,
    cancel: CancelHandle,
}

/// The whole life of a build. It must not be dropped early, so it runs as a task of its own.
async fn run(
    cloud: Cloud,
    config: ImageConfig,
    id: BuildId,
    events: EventSender<Event>,
    cancel: CancelHandle,
) -> Result<Outcome, BuildError> {
    let mut job = Job {
        names: Names::new(&config, &id)?,
        compute: Compute::new(&cloud).await?,
        id,
        config,
        events,
        cancel,
    };

    // Cancelling drops the forward work wherever it is; the log alone says what may exist.
    let mut undo = UndoLog::default();
    let baked = tokio::select! {
        biased;
        () = job.cancel.cancelled() => Err(Error::new(ErrorKind::Cancelled, "the build was cancelled")),
        baked = catching_panics(Box::pin(job.bake(&mut undo))) => baked,
    };
    if let Err(error) = &baked {
        job.events.send(Event::failed(error));
    }

    // An outage that ends the build must not also leave its VM running.
    job.compute.keep_trying_for(job.config.timeouts.clean_up());
    let leftovers = job.clean_up(undo).await;
    match baked {
        Ok((source, image)) => Ok(Outcome::new(&job.id, source, image, leftovers)),
        Err(error) => Err(BuildError::new(error, leftovers)),
    }
}

impl Job {
    /// Gives the source image, and the new one unless that was skipped.
    async fn bake(&self, undo: &mut UndoLog) -> Result<(Image, Option<Image>)> {
        let source = self.preflight().await?;
        let key = PrivateKey::generate(KeyKind::default()).await?;
        let vm = self.launch(&source, &key.public_key(), undo).await?;
        let connection = self.connect(&vm, key).await?;
        self.provision(connection, &source).await?;
        if self.config.skip_create_image {
            return Ok((source, None));
        }
        let stopped = self.stop(vm).await?;
        let image = self.capture(stopped, undo).await?;
        Ok((source, Some(image)))
    }

    fn warn(&self, message: String) {
        self.events.send(Event::warning(message));
    }
}

async fn catching_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
            let message = format!("panicked: {}", text.unwrap_or("no message"));
            Err(Error::new(ErrorKind::Other, message))
        })
}
