//! Stops the VM and makes the image of its disk.

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::blueprint::{Blueprint, PlannedImage};
use super::launch::RunningVm;
use super::undo::Replacement;
use super::{Event, Job, UndoLog};
use crate::google::Mutation;
use crate::{Image, Resource};

/// Proof that the guest has shut down in good order, so that all it wrote is on the disk.
#[derive(Debug)]
pub(super) struct StoppedVm(pub(super) Resource);

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn stop(&self, vm: RunningVm, blueprint: &Blueprint) -> Result<StoppedVm> {
        let vm = vm.resource;
        self.events.send(Event::Stopping {
            resource: vm.clone(),
        });
        let stop = Mutation::stop_vm(&vm, blueprint.has_local_ssd);
        let stopped = self.compute.change(stop, self.config.timeouts.state());
        let stopped = stopped.await;

        // Stopping succeeds for a VM that has already lost its power, and with it its last writes.
        match self.interruption(&vm).await {
            Ok(Some(interruption)) => return Err(interruption),
            Ok(None) => {}
            Err(error) if error.kind() == ErrorKind::Permission => {
                self.warn(format!("skipped a check: {}", error.message()));
            }
            Err(error) => return Err(stopped.err().unwrap_or(error)),
        }
        stopped.map(|()| StoppedVm(vm))
    }

    #[tracing::instrument(skip_all, fields(image = plan.resource.name().as_str()))]
    pub(super) async fn capture(
        &self,
        StoppedVm(vm): StoppedVm,
        plan: &PlannedImage,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        let insert = Mutation::insert(&plan.resource, plan.body.clone())?;
        undo.begin_imaging();
        if self.config.force {
            self.make_way(vm, plan, undo).await?;
        }
        self.make_image(insert, plan, undo).await
    }

    pub(super) async fn make_image(
        &self,
        insert: Mutation,
        plan: &PlannedImage,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        let (resource, timeouts) = (&plan.resource, &self.config.timeouts);
        let entry = undo.register(insert, vec![resource.clone()]);
        self.create(entry, timeouts.imaging()).await?;
        let wait = Wait::new(format!("{resource} to be ready"), timeouts.imaging());
        let image = match self.wait_until_ready(resource, wait).await {
            // The operation's success says as much, so the right to read images is not needed.
            Err(error) if error.kind() == ErrorKind::Permission => {
                self.warn(format!("skipped a check: {}", error.message()));
                plan.as_made(entry.insert.target_id())
            }
            ready => ready?,
        };
        if let Some(dates) = &plan.deprecation {
            let deprecate = Mutation::deprecate(resource, dates.clone())?;
            self.compute.change(deprecate, timeouts.state()).await?;
        }

        undo.keep(resource);
        undo.replacement = None;
        self.events.send(Event::ImageReady {
            image: image.clone(),
        });
        Ok(image)
    }

    /// Deletes the image that has the new one's name, if there is one.
    async fn make_way(&self, vm: Resource, plan: &PlannedImage, undo: &mut UndoLog) -> Result<()> {
        let old = &plan.resource;
        match self.compute.image(old).await {
            Ok(None) => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Permission => return Err(error),
            Ok(Some(_)) | Err(_) => {}
        }
        undo.replacement = plan.disk.clone().map(|disk| Replacement { vm, disk });
        self.events.send(Event::Deleting {
            resource: old.clone(),
        });
        let limit = self.config.timeouts.state();
        match self.compute.change(Mutation::delete(old), limit).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) if !error.outcome_is_unknown() => {
                undo.replacement = None;
                Err(error)
            }
            deleted => deleted,
        }
    }

    async fn wait_until_ready(&self, image: &Resource, mut wait: Wait) -> Result<Image> {
        let state = loop {
            match wait.run(self.compute.image(image)).await?? {
                Some(found) if found.status == "READY" => return Ok(found.image),
                Some(found) if found.status == "PENDING" => wait.pause().await?,
                Some(found) => break found.status,
                None => break "gone".to_owned(),
            }
        };
        let message = format!("{image} was created, but is {state}");
        Err(Error::new(ErrorKind::Other, message))
    }
}
