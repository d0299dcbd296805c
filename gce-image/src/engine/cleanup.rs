//! Deletes what a build made, however the build ended.

use gcp_types::{Error, ErrorKind, Result};

use super::outcome::Remains;
use super::undo::{Replacement, Undo};
use super::{Event, Job, Leftover, UndoLog};
use crate::google::{Mutation, Progress, Removal};
use crate::ownership::EXPIRES_LABEL;
use crate::{Resource, ResourceKind};

impl Job {
    /// Undoes the log. It ignores cancellation, and carries on past any failure.
    #[tracing::instrument(skip_all)]
    pub(super) async fn clean_up(mut self, mut log: UndoLog, failure: Option<&Error>) -> Remains {
        // An outage that ends the build must not also leave its VM running.
        self.compute
            .keep_trying_for(self.config.timeouts.clean_up());
        let mut remains = Remains::default();

        if let Some(mut test) = log.test_vm.take() {
            let leftovers = &mut remains.leftovers;
            self.undo_all(&mut test, &[], failure, leftovers).await;
            self.remove_login_key(&mut test, leftovers).await;
        }
        self.keep_image(&mut log, failure, &mut remains).await;

        let mut spared = Vec::new();
        let mut unlabelled = None;
        if let Some(Replacement::Disk { vm, disk }) = log.replacement.take() {
            let is_ours = |undo: &Undo| undo.resources.contains(&disk);
            // With the old image gone and no new one, the disk is the only copy of either.
            if !log.kept.contains(&disk) && log.inserts.iter().any(is_ours) {
                log.keep(&disk);
                unlabelled = self.label_as_kept(&disk).await.err().map(|_| disk.clone());
                spared.extend(self.free_disk(vm, &disk, &mut remains.leftovers).await);
            }
            remains.notes.push(format!(
                "the old image may be gone, so {} is kept to make the new one from",
                disk.path()
            ));
        }
        self.undo_all(&mut log, &spared, failure, &mut remains.leftovers)
            .await;
        // The disk may have been too busy before, with the image that was being made of it.
        if let Some(disk) = unlabelled
            && let Err(error) = self.label_as_kept(&disk).await
        {
            remains.notes.push(self.sweep_warning("disk", &error));
        }
        self.remove_login_key(&mut log, &mut remains.leftovers)
            .await;

        remains.kept_disks = log.kept;
        remains
            .kept_disks
            .retain(|kept| kept.kind() == ResourceKind::Disk);
        remains
    }

    /// Undoes the inserts, newest first, but for what is kept or `spared`.
    async fn undo_all(
        &self,
        log: &mut UndoLog,
        spared: &[Resource],
        failure: Option<&Error>,
        leftovers: &mut Vec<Leftover>,
    ) {
        let is_for_debugging = self.config.keep_on_error
            && log.inserts.iter().any(Undo::has_made_vm)
            && failure.is_some_and(|error| {
                !matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Preempted)
            });
        for undo in log.inserts.iter_mut().rev() {
            undo.resources
                .retain(|resource| !log.kept.contains(resource) && !spared.contains(resource));
            let is_image = undo.insert.target().kind() == ResourceKind::Image;
            if is_for_debugging && undo.insert.has_succeeded() && !is_image {
                let reason = "it is kept for debugging, until the build's deadline";
                for resource in undo.resources.drain(..) {
                    self.give_up_on(resource, reason, leftovers);
                }
            }
            self.undo(undo, leftovers).await;
        }
    }

    /// Spares an unpublished image that the caller wants, or that is all that is left of a name.
    async fn keep_image(&self, log: &mut UndoLog, failure: Option<&Error>, remains: &mut Remains) {
        let is_wanted = (self.config.verify.as_ref()).is_some_and(|verify| verify.keep_on_error)
            && failure.is_some_and(|error| error.kind() != ErrorKind::Cancelled);
        let (mut image, reason, note) = match (&log.replacement, &log.under_test) {
            (Some(Replacement::Image(image)), _) => (
                image.clone(),
                "capture-failed",
                format!("the old image may be gone, so the new {image} is kept to copy"),
            ),
            (_, Some(image)) if is_wanted => (
                image.clone(),
                "check-failed",
                format!("the image {image} is kept, in no family"),
            ),
            _ => return,
        };
        let resource = Resource::image(image.project(), image.name());
        log.keep(&resource);
        remains.notes.push(note);

        let relabel = |labels: &_| match self.ownership.has_made(labels) {
            true => self.ownership.kept(labels, reason),
            false => labels.clone(),
        };
        let limit = self.config.timeouts.clean_up();
        match self.compute.relabel_image(&resource, relabel, limit).await {
            Ok(()) => image.details.labels = self.ownership.kept(image.labels(), reason),
            Err(error) => remains.notes.push(self.sweep_warning("image", &error)),
        }
        remains.kept_image = Some(image);
    }

    fn sweep_warning(&self, noun: &str, cause: &Error) -> String {
        format!(
            "a sweep will take that {noun} after {}, or at once if given this build's id, unless you \
             remove its label {EXPIRES_LABEL}: {}",
            self.ownership.expires(),
            cause.message()
        )
    }

    /// Deletes the VM and its temporary disks once the image is made. What will not go stays in
    /// the log, and gets another try when the build ends.
    pub(super) async fn release_vm(&self, log: &mut UndoLog) {
        let is_image = |undo: &Undo| undo.insert.target().kind() == ResourceKind::Image;
        while let Some(index) = log.inserts.iter().rposition(|undo| !is_image(undo)) {
            let undo = &log.inserts[index];
            for resource in undo.resources.iter().filter(|it| !log.kept.contains(it)) {
                match self.remove(resource, &undo.insert, false).await {
                    Ok(Removal::Deleted | Removal::Absent) => {}
                    Ok(Removal::Unlabelled) => return,
                    Err(error) => return self.warn(format!("going on after {}", error.message())),
                }
            }
            log.inserts.remove(index);
        }
    }

    /// Removes all that an attempt has made, kept disks too, and says whether that worked. What
    /// stays in the log gets another try when the build ends.
    pub(super) async fn abandon_attempt(&self, log: &mut UndoLog) -> bool {
        log.kept.clear();
        while !log.inserts.is_empty() {
            if !self.undo_last(log).await {
                return false;
            }
        }
        true
    }

    /// The same for the newest insert alone.
    pub(super) async fn undo_last(&self, log: &mut UndoLog) -> bool {
        let mut quiet = self.clone();
        quiet.events = gcp_types::internal::events().0;
        let mut leftovers = Vec::new();
        if let Some(undo) = log.inserts.last_mut() {
            quiet.undo(undo, &mut leftovers).await;
        }
        log.inserts.pop_if(|_| leftovers.is_empty());
        leftovers.is_empty()
    }

    async fn label_as_kept(&self, disk: &Resource) -> Result<()> {
        let relabel = |labels: &_| self.ownership.kept(labels, "capture-failed");
        let limit = self.config.timeouts.clean_up();
        self.compute.relabel_disk(disk, relabel, limit).await
    }

    /// Gives the VM back, as a leftover, if deleting it would still take `disk` along.
    async fn free_disk(
        &self,
        vm: Resource,
        disk: &Resource,
        leftovers: &mut Vec<Leftover>,
    ) -> Option<Resource> {
        let limit = self.config.timeouts.clean_up();
        let error = self.compute.spare_disk(&vm, disk, limit).await.err()?;
        let reason = format!("deleting it would delete {disk}: {}", error.message());
        self.give_up_on(vm.clone(), &reason, leftovers);
        Some(vm)
    }

    async fn undo(&self, undo: &mut Undo, leftovers: &mut Vec<Leftover>) {
        if *undo.insert.progress() == Progress::NoEffect {
            return;
        }
        let mut doubt = self.settle(&mut undo.insert).await.err();
        for resource in &undo.resources {
            // A disk stays busy for as long as its VM, or an image that is being made of it, stays.
            let is_held = resource.kind() == ResourceKind::Disk
                && leftovers
                    .iter()
                    .any(|left| left.resource().kind() != ResourceKind::Disk);
            let cause = match self.remove(resource, &undo.insert, is_held).await {
                // What could be deleted had been made, so nothing more is to come.
                Ok(Removal::Deleted) => {
                    doubt = None;
                    None
                }
                Ok(Removal::Unlabelled) if undo.insert.has_succeeded() => Some(Error::new(
                    ErrorKind::Conflict,
                    "it has lost this build's label, so it was not deleted",
                )),
                // While the insert may still be at work, absence proves nothing.
                Ok(Removal::Absent | Removal::Unlabelled) => doubt.clone(),
                Err(error) => Some(error),
            };
            if let Some(cause) = cause {
                self.give_up_on(resource.clone(), cause.message(), leftovers);
            }
        }
    }

    pub(super) fn give_up_on(&self, resource: Resource, reason: &str, all: &mut Vec<Leftover>) {
        let leftover = Leftover::new(resource, reason);
        tracing::warn!("{leftover}");
        self.events.send(Event::LeftBehind {
            leftover: leftover.clone(),
        });
        all.push(leftover);
    }

    /// Waits until `insert` can change nothing more.
    ///
    /// One that got no answer is sent again under its request id. That finds its operation if it
    /// had arrived, and makes the first copy harmless if that is still on its way.
    async fn settle(&self, insert: &mut Mutation) -> Result<()> {
        if *insert.progress() == Progress::Ended {
            return Ok(());
        }
        self.events.send(Event::Settling {
            resource: insert.target().clone(),
        });
        let timeouts = &self.config.timeouts;
        let limit = match insert.target().kind() {
            ResourceKind::Image => timeouts.clean_up().max(timeouts.imaging()),
            _ => timeouts.clean_up(),
        };
        let outcome = self.compute.carry_out(insert, limit).await;
        match insert.progress() {
            Progress::Ended => Ok(()),
            _ => outcome,
        }
    }

    /// Deletes `resource` if it is this build's. It is no use to wait for one that `is_held`.
    pub(super) async fn remove(
        &self,
        resource: &Resource,
        insert: &Mutation,
        is_held: bool,
    ) -> Result<Removal> {
        let look = || self.compute.sighting(resource, self.ownership.id(), insert);
        let announce = || {
            self.events.send(Event::Deleting {
                resource: resource.clone(),
            });
        };
        let (compute, limit) = (&self.compute, self.config.timeouts.clean_up());
        let removal = compute.remove(resource, look, announce, is_held, limit);
        let removal = removal.await?;
        if removal == Removal::Unlabelled {
            self.warn(format!(
                "{resource} does not carry this build's label, so it stays"
            ));
        }
        Ok(removal)
    }
}
