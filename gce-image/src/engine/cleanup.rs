//! Deletes what a build made, however the build ended.

use gcp_types::{Error, ErrorKind, Result};

use super::outcome::Remains;
use super::undo::{Replacement, Undo};
use super::{Event, Job, Leftover, UndoLog};
use crate::google::{Mutation, Progress, Removal, Sighting};
use crate::{Resource, ResourceKind};

impl Job {
    /// Undoes the log. It ignores cancellation, and carries on past any failure.
    #[tracing::instrument(skip_all)]
    pub(super) async fn clean_up(mut self, mut log: UndoLog, failure: Option<&Error>) -> Remains {
        // An outage that ends the build must not also leave its VM running.
        self.compute
            .keep_trying_for(self.config.timeouts.clean_up());
        let mut remains = Remains::default();

        let mut spared = Vec::new();
        if let Some(replacement) = log.replacement.take() {
            spared = self.save_disk(replacement, &mut log, &mut remains).await;
        }
        let is_for_debugging = self.config.keep_on_error
            && failure.is_some_and(|error| error.kind() != ErrorKind::Cancelled);

        for undo in log.inserts.iter_mut().rev() {
            undo.resources
                .retain(|resource| !log.kept.contains(resource) && !spared.contains(resource));
            let is_image = undo.insert.target().kind() == ResourceKind::Image;
            if is_for_debugging && undo.insert.has_succeeded() && !is_image {
                let reason = "it is kept for debugging, until the build's deadline";
                for resource in undo.resources.drain(..) {
                    self.give_up_on(resource, reason, &mut remains.leftovers);
                }
            }
            self.undo(undo, &mut remains.leftovers).await;
        }
        self.remove_login_key(&mut log, &mut remains.leftovers)
            .await;

        remains.kept_disks = log.kept;
        remains
            .kept_disks
            .retain(|kept| kept.kind() == ResourceKind::Disk);
        remains
    }

    /// Removes all that an attempt has made, kept disks too, and says whether that worked. What
    /// stays in the log gets another try when the build ends.
    pub(super) async fn abandon_attempt(&self, log: &mut UndoLog) -> bool {
        log.kept.clear();
        let mut quiet = self.clone();
        quiet.events = gcp_types::internal::events().0;
        while let Some(undo) = log.inserts.last_mut() {
            let mut leftovers = Vec::new();
            quiet.undo(undo, &mut leftovers).await;
            if !leftovers.is_empty() {
                return false;
            }
            log.inserts.pop();
        }
        true
    }

    /// With the old image gone and no new one, the disk is the only copy of either. Gives what
    /// must not be deleted for its sake, apart from what the log now keeps.
    async fn save_disk(
        &self,
        Replacement { vm, disk }: Replacement,
        log: &mut UndoLog,
        remains: &mut Remains,
    ) -> Vec<Resource> {
        remains.saved_disk = Some(disk.clone());
        let is_ours = |undo: &Undo| undo.resources.contains(&disk);
        if log.kept.contains(&disk) || !log.inserts.iter().any(is_ours) {
            return Vec::new();
        }
        log.keep(&disk);
        let limit = self.config.timeouts.clean_up();
        let relabel = |labels: &_| self.ownership.kept(labels, "capture-failed");
        let relabelled = self.compute.relabel_disk(&disk, relabel, limit).await;
        let freed = self.compute.spare_disk(&vm, &disk, limit).await;
        if let Err(error) = relabelled {
            self.warn(format!("a sweep will take {disk}: {}", error.message()));
        }
        let Err(error) = freed else {
            return Vec::new();
        };
        let reason = format!("deleting it would delete {disk}: {}", error.message());
        self.give_up_on(vm.clone(), &reason, &mut remains.leftovers);
        vec![vm]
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
        let look = || async {
            match self.compute.labels(resource).await {
                Ok(Some(labels)) if self.ownership.has_made(&labels) => Ok(Sighting::Ours),
                Ok(Some(_)) => Ok(Sighting::NotOurs),
                Ok(None) => Ok(Sighting::Absent),
                // Where labels may not be read, the insert's success is the proof that it is ours.
                Err(error) if error.kind() == ErrorKind::Permission && insert.has_succeeded() => {
                    Ok(Sighting::Presumed)
                }
                Err(error) => Err(error),
            }
        };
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
