//! Makes the image of a checkpoint.

use gcp_types::{Error, ErrorKind, Labels, Result};

use super::title;
use crate::Resource;
use crate::engine::blueprint::checkpoint_body;
use crate::engine::guest_work::Attempt;
use crate::engine::preflight::Findings;
use crate::engine::undo::Undo;
use crate::engine::{Event, Job, UndoLog};
use crate::google::{Mutation, Progress};

/// A checkpoint that a new VM can start from.
#[derive(Clone, Debug)]
pub(in crate::engine) struct Saved {
    pub(in crate::engine) steps_done: usize,
    pub(in crate::engine) image: Resource,
}

impl Saved {
    /// The one that an earlier build has left in the cache.
    pub(in crate::engine) fn found(findings: &Findings) -> Option<Self> {
        findings.resume.as_ref().map(|resume| Self {
            steps_done: resume.steps_done,
            image: resume.image.resource(),
        })
    }
}

impl Job {
    /// A checkpoint that cannot be saved only costs a later build some time, so it is a warning.
    pub(super) async fn save_checkpoint(
        &self,
        steps_done: usize,
        tidied: Result<()>,
        attempt: &mut Attempt<'_>,
        undo: &mut UndoLog,
    ) -> Result<()> {
        let Some(labels) = self.checkpoint_labels(attempt.findings, steps_done).await else {
            return Ok(());
        };
        let give_up = |cause: &str| {
            let message = format!("{} is not saved: {cause}", title(steps_done));
            self.warn(self.mask.text(&message));
            Ok(())
        };
        if let Err(error) = tidied {
            return give_up(error.message());
        }
        if !attempt.imaging_rate.admit() {
            return give_up(
                "a disk can be imaged six times in an hour, and the sixth is for the new image",
            );
        }

        let insert = self.save_request(steps_done, &labels)?;
        let (image, limit) = (insert.target().clone(), self.config.timeouts.imaging());
        self.events.send(Event::Creating {
            resource: image.clone(),
        });
        // A failed operation is not tried again, since each may count against the disk's rate.
        let entry = undo.register(insert, vec![image.clone()]);
        if let Err(error) = self.compute.carry_out(&mut entry.insert, limit).await {
            let is_over = |undo: &Undo| *undo.insert.progress() == Progress::Ended;
            // An insert that may yet take effect would save a later disk under this one's key.
            if !self.undo_last(undo).await && !undo.inserts.last().is_some_and(is_over) {
                return Err(error);
            }
            return give_up(error.message());
        }
        // It outlives this attempt and this build.
        undo.inserts.pop();
        self.events.send(Event::CheckpointSaved {
            steps_done,
            resource: image.clone(),
        });
        *attempt.saved = Some(Saved { steps_done, image });
        Ok(())
    }

    pub(super) fn save_request(&self, steps_done: usize, labels: &Labels) -> Result<Mutation> {
        let (stem, id) = (self.config.name_stem, self.ownership.id());
        let name = format!("{stem}-{id}-after-{steps_done}").parse()?;
        let image = Resource::image(&self.config.project, &name);
        Mutation::insert(&image, checkpoint_body(self, &image, labels))
    }

    /// Whether `failure` is that of a VM whose checkpoint was pruned after the build had chosen it,
    /// or may be closed to this caller.
    pub(in crate::engine) async fn has_lost(
        &self,
        saved: &Saved,
        failure: &Error,
        undo: &UndoLog,
    ) -> bool {
        use ErrorKind::{Busy, InvalidInput, NotFound, Permission};
        if !matches!(failure.kind(), Busy | InvalidInput | NotFound | Permission)
            || undo.inserts.iter().any(Undo::has_made_vm)
        {
            return false;
        }
        if failure.kind() == Permission {
            return true;
        }
        let found = self.compute.image(&saved.image).await;
        found.is_ok_and(|found| found.is_none_or(|found| !found.is_current()))
    }
}
