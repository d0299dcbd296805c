//! What the built-in post-processors borrow from the engine, and with it its clean-up.

use std::fmt;
use std::sync::Arc;

use gcp_types::internal::Wait;
use gcp_types::{CancelHandle, Error, ErrorKind, Result};

use super::blueprint::{PlannedImage, plan_import};
use super::{Build, Event, Job, Names, UndoLog};
use crate::config::ImageSettings;
use crate::provision::StepLog;
use crate::{Image, ImageConfig, Leftover, OutputStream};

pub(crate) struct Workshop(Job);

/// An image that can be made once its archive is in place.
pub(crate) struct PlannedImport {
    job: Job,
    plan: PlannedImage,
}

impl Workshop {
    pub(super) fn new(job: &Job) -> Self {
        Self(job.clone())
    }

    pub(crate) fn config(&self) -> &ImageConfig {
        &self.0.config
    }

    /// Runs another build under this one's id, whose startup script's lines go to `log`.
    pub(crate) async fn run_worker(
        &self,
        config: ImageConfig,
        cancel: &CancelHandle,
        log: &StepLog,
        leftovers: &mut Vec<Leftover>,
    ) -> Result<()> {
        let (cloud, id) = (self.0.compute.cloud(), self.0.ownership.id());
        let mut build = Build::spawn(cloud, config, Some(id), cancel);
        while let Some(event) = build.next_event().await {
            match event {
                Event::StartupOutput { line } => {
                    log.writer(OutputStream::Stdout)
                        .push(format!("{line}\n").as_bytes());
                }
                Event::Warning { message } => log.warn(&message),
                Event::Creating { .. }
                | Event::Settling { .. }
                | Event::Deleting { .. }
                | Event::LeftBehind { .. } => self.0.events.send(event),
                _ => {}
            }
        }
        // The worker's own error has its last lines.
        log.tail().clear();
        let ended = build.finish().await;
        leftovers.extend_from_slice(match &ended {
            Ok(outcome) => outcome.leftovers(),
            Err(failure) => failure.leftovers(),
        });
        ended.map(drop).map_err(|failure| failure.error().clone())
    }

    /// Fails if the name is taken, which is better known before a long upload.
    pub(crate) async fn plan_import(
        &self,
        image: ImageSettings,
        url: &str,
    ) -> Result<PlannedImport> {
        let keys = image.options.read_secure_boot_keys().await?;
        let mut config = self.config().clone();
        config.image = image;
        let job = Job {
            names: Names::new(&config, self.0.ownership.id())?,
            config: Arc::new(config),
            ..self.0.clone()
        };
        let plan = plan_import(&job, url, keys);
        match job.compute.image(&plan.resource).await {
            Ok(Some(found)) => {
                let message = format!("the image {} already exists", found.image);
                Err(Error::new(ErrorKind::Conflict, message))
            }
            Err(error) if error.kind() != ErrorKind::Permission => Err(error),
            _ => Ok(PlannedImport { job, plan }),
        }
    }
}

impl PlannedImport {
    /// A failure or `wait`'s end leaves no image.
    pub(crate) async fn carry_out(
        self,
        wait: &Wait,
        leftovers: &mut Vec<Leftover>,
    ) -> Result<Image> {
        let Self { job, plan } = self;
        let mut undo = UndoLog::default();
        let work = Box::pin(job.make_image(&plan, &mut undo));
        let made = wait.run(work).await.flatten();
        let remains = Box::pin(job.clean_up(undo, made.as_ref().err())).await;
        leftovers.extend(remains.leftovers);
        made
    }
}

impl fmt::Debug for Workshop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workshop").finish_non_exhaustive()
    }
}
