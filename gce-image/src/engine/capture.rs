//! Stops the VM and makes the image of its disk.

use gcp_types::internal::Wait;
use gcp_types::{ErrorKind, Result};

use super::blueprint::{Blueprint, PlannedImage};
use super::launch::RunningVm;
use super::preflight::Findings;
use super::undo::Replacement;
use super::{Event, Job, UndoLog};
use crate::google::{FoundImage, Mutation};
use crate::{Image, Resource};

/// Proof that the guest has shut down in good order, so that all it wrote is on the disk.
#[derive(Clone, Debug)]
pub(super) struct StoppedVm(pub(super) Resource);

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn stop(&self, vm: RunningVm, blueprint: &Blueprint) -> Result<StoppedVm> {
        let vm = vm.resource;
        self.events.send(Event::Stopping {
            resource: vm.clone(),
        });
        let limit = self.config.timeouts.state();
        let mut wait = Wait::new(format!("{vm} to be ready to stop"), limit);
        let stopped = loop {
            let stop = Mutation::stop_vm(&vm, blueprint.has_local_ssd);
            match self.compute.change(stop, limit).await {
                // A change of its metadata may still be under way.
                Err(error) if error.kind() == ErrorKind::Busy && wait.pause().await.is_ok() => {}
                outcome => break outcome,
            }
        };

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

    /// Makes the image, and publishes it at once unless it is to be verified first.
    #[tracing::instrument(skip_all, fields(image = plan.resource.name().as_str()))]
    pub(super) async fn capture(
        &self,
        StoppedVm(vm): StoppedVm,
        plan: &PlannedImage,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        undo.begin_imaging();
        if let Some(verify) = &self.config.verify {
            let published = self.publish_if_verified(verify, plan, findings, undo);
            return Box::pin(published).await;
        }
        let labels = self.entry_labels(findings).await;
        let fallback = plan.disk.clone().map(|disk| Replacement::Disk { vm, disk });
        self.make_way(&plan.resource, fallback, undo).await?;
        self.make_image(&plan.with_labels(&labels), undo).await
    }

    pub(super) async fn make_image(
        &self,
        plan: &PlannedImage,
        undo: &mut UndoLog,
    ) -> Result<Image> {
        let id = self.insert_image(plan, undo).await?;
        // The operation's success says as much, so the right to read images is not needed.
        let ready = self.unless_forbidden(self.wait_until_ready(&plan.resource).await)?;
        let image = ready.map_or_else(|| plan.as_made(id), |found| found.image);
        self.set_dates(plan).await?;
        Ok(self.hand_over(image, plan, undo))
    }

    /// Gives Google's id for the image.
    pub(super) async fn insert_image(
        &self,
        plan: &PlannedImage,
        undo: &mut UndoLog,
    ) -> Result<Option<u64>> {
        let insert = Mutation::insert(&plan.resource, plan.body.clone())?;
        let entry = undo.register(insert, vec![plan.resource.clone()]);
        self.create(entry, self.config.timeouts.imaging()).await?;
        Ok(entry.insert.target_id())
    }

    pub(super) async fn set_dates(&self, plan: &PlannedImage) -> Result<()> {
        let Some(dates) = &plan.deprecation else {
            return Ok(());
        };
        let deprecate = Mutation::deprecate(&plan.resource, dates.clone());
        let limit = self.config.timeouts.state();
        self.compute.change(deprecate, limit).await
    }

    /// With `force`, deletes the image `old` if it exists. Clean-up then keeps `fallback`, unless
    /// a new image has taken its place.
    pub(super) async fn make_way(
        &self,
        old: &Resource,
        fallback: Option<Replacement>,
        undo: &mut UndoLog,
    ) -> Result<()> {
        if !self.config.force {
            return Ok(());
        }
        match self.compute.image(old).await {
            Ok(None) => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Permission => return Err(error),
            Ok(Some(_)) | Err(_) => {}
        }
        undo.replacement = fallback;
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

    pub(super) async fn wait_until_ready(&self, image: &Resource) -> Result<FoundImage> {
        let limit = self.config.timeouts.imaging();
        let mut wait = Wait::new(format!("{image} to be ready"), limit);
        self.compute.until_ready(image, &mut wait).await
    }
}
