//! Runs a build: preflight, launch, connect, provision, capture, verify, publish, clean up,
//! post-process.

mod access_fit;
mod attempts;
mod blueprint;
mod cache;
mod capture;
mod checkpoint;
mod cleanup;
mod connect;
mod dry_run;
mod error;
mod event;
mod fit;
mod guest_work;
mod handle;
mod host_keys;
mod identity;
mod launch;
mod leave;
mod login;
mod mistakes;
mod names;
mod os_login;
mod outcome;
mod password;
mod post;
mod power_off;
mod preflight;
mod publish;
mod record;
mod serial;
mod source;
mod startup;
mod steps;
mod undo;
mod verify;
mod watch;
mod workshop;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use gcp_types::internal::{EventSender, Wait};
use gcp_types::{CancelHandle, Cloud, Error, ErrorKind, Result, Zone};

pub(crate) use connect::Connection;
pub use dry_run::{DryRun, PlannedRequest};
pub use error::BuildError;
pub(crate) use error::with_leftovers;
pub use event::Event;
pub use handle::Build;
pub(crate) use leave::Chore;
pub use outcome::{Leftover, Outcome};
pub use record::{Phase, PhaseTime, StepDigest};
pub(crate) use workshop::Workshop;

use crate::google::Compute;
use crate::ownership::{BuildId, Ownership};
use crate::provision::Mask;
use crate::{BuildFacts, ImageConfig};
use names::Names;
use record::{CurrentStep, Record};
use undo::UndoLog;

/// What every phase of one build reads. An attempt in another zone gets a copy of its own.
#[derive(Clone)]
struct Job {
    config: Arc<ImageConfig>,
    ownership: Ownership,
    zone: Zone,
    names: Names,
    compute: Compute,
    mask: Arc<Mask>,
    record: Arc<Record>,
    current_step: CurrentStep,
    /// Whether its VM is the test VM, and its steps are checks.
    is_test: bool,
    events: EventSender<Event>,
    cancel: CancelHandle,
}

/// The whole life of a build. It must not be dropped early, so it runs as a task of its own.
async fn run(
    cloud: Cloud,
    config: ImageConfig,
    id: BuildId,
    is_worker: bool,
    events: EventSender<Event>,
    cancel: CancelHandle,
) -> Result<Outcome, BuildError> {
    let mut job = Job::new(&cloud, config, id, events, cancel)?;
    if is_worker {
        // Its build, or an earlier worker, may have left a VM that is named after the id.
        job.names = Names::new(&job.config, &BuildId::random())?;
    }
    let deadline = Wait::new("the build to end", job.config.timeouts.whole_build());

    // Cancelling drops the forward work wherever it is; the log alone says what may exist.
    let mut undo = UndoLog::default();
    let baked = tokio::select! {
        biased;
        () = job.cancel.cancelled() => Err(Error::new(ErrorKind::Cancelled, "the build was cancelled")),
        baked = deadline.run(catching_panics(Box::pin(job.bake(&mut undo)))) => {
            match baked {
                Ok(baked) => baked,
                Err(late) => Err(job.with_serial_tail(late).await.with_advice("raise timeouts.whole_build")),
            }
        }
    };
    let baked = baked.map_err(|error| job.mask.error(error));
    if let Err(error) = &baked {
        job.events.send(Event::failed(error));
    }

    let last_phase = job.record.phase();
    job.enter(Phase::CleanUp);
    let mut remains = Box::pin(job.clone().clean_up(undo, baked.as_ref().err())).await;
    let facts = match baked {
        Ok(facts) => facts,
        Err(error) => return Err(BuildError::new(&job, error, last_phase, remains)),
    };
    let (source, image) = (facts.source_image.clone(), facts.image.clone());
    match Box::pin(job.post_process(facts, &deadline, &mut remains.leftovers)).await {
        Ok(products) => Ok(Outcome::new(&job, source, products, remains)),
        Err(error) => {
            Err(BuildError::new(&job, error, Phase::PostProcess, remains).with_image(image))
        }
    }
}

impl Job {
    fn new(
        cloud: &Cloud,
        config: ImageConfig,
        id: BuildId,
        events: EventSender<Event>,
        cancel: CancelHandle,
    ) -> Result<Self> {
        Ok(Self {
            zone: config.zone.clone(),
            names: Names::new(&config, &id)?,
            ownership: Ownership::new(id, config.owner.clone(), config.timeouts.whole_build()),
            compute: Compute::new(cloud),
            mask: Arc::new(Mask::new(config.secrets())),
            record: Arc::new(Record::start()),
            current_step: CurrentStep::default(),
            is_test: false,
            config: Arc::new(config),
            events,
            cancel,
        })
    }

    async fn bake(&self, undo: &mut UndoLog) -> Result<BuildFacts> {
        let findings = self.preflight().await?;
        if let Some(image) = Box::pin(self.take_shortcut(&findings, undo)).await? {
            return Ok(BuildFacts {
                login: None,
                build_id: self.ownership.id().to_string(),
                source_image: findings.source.image,
                image: Some(image),
                vm: self.vm(),
            });
        }
        Box::pin(self.preflight_test_vm(&findings)).await?;
        let plan = self.plan_login(&findings).await?;
        let login = self.prepare_login(plan, undo).await?;
        let mut job = self.clone();
        Arc::make_mut(&mut job.config)
            .timeouts
            .suit(findings.source.guest_os());
        job.keep_attempting(&findings, &login, undo).await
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
