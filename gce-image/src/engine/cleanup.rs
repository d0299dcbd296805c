//! Deletes what a build made, however the build ended.

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::{Event, Job, Leftover};
use crate::Resource;
use crate::config::BUILD_LABEL;
use crate::google::{Mutation, Progress};

/// Every insert that a build may have sent, oldest first.
#[derive(Debug, Default)]
pub(super) struct UndoLog(Vec<Undo>);

#[derive(Debug)]
struct Undo {
    insert: Mutation,
    /// What the insert makes, in the order in which it can be deleted.
    resources: Vec<Resource>,
}

impl UndoLog {
    /// Takes an insert and lends it back, so that none can be sent before its undo is logged.
    pub(super) fn register<const N: usize>(
        &mut self,
        insert: Mutation,
        makes: [&Resource; N],
    ) -> &mut Mutation {
        let resources = makes.map(Resource::clone).into();
        &mut self.0.push_mut(Undo { insert, resources }).insert
    }

    /// Takes a result of the build out of clean-up's reach.
    pub(super) fn keep(&mut self, kept: &Resource) {
        for undo in &mut self.0 {
            undo.resources.retain(|resource| resource != kept);
        }
    }
}

/// What clean-up found under a name.
#[derive(Debug, PartialEq, Eq)]
enum Removal {
    Deleted,
    Absent,
    Unlabelled,
}

impl Job {
    /// Undoes the log, newest first. It ignores cancellation, and carries on past any failure.
    #[tracing::instrument(skip_all)]
    pub(super) async fn clean_up(&self, log: UndoLog) -> Vec<Leftover> {
        let mut leftovers = Vec::new();
        for mut undo in log.0.into_iter().rev() {
            if *undo.insert.progress() == Progress::NoEffect {
                continue;
            }
            let mut doubt = self.settle(&mut undo.insert).await.err();
            let mut is_held = false;
            for resource in undo.resources {
                let cause = match self.remove(&resource, is_held).await {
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
                    is_held = true;
                    let leftover = Leftover::new(resource, &cause);
                    tracing::warn!("{leftover}");
                    self.events.send(Event::LeftBehind {
                        leftover: leftover.clone(),
                    });
                    leftovers.push(leftover);
                }
            }
        }
        leftovers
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
        let outcome = self
            .compute
            .carry_out(insert, self.config.timeouts.clean_up())
            .await;
        match insert.progress() {
            Progress::Ended => Ok(()),
            _ => outcome,
        }
    }

    /// A resource that `is_held` by a leftover, as a disk by its VM, will stay busy.
    async fn remove(&self, resource: &Resource, is_held: bool) -> Result<Removal> {
        let limit = self.config.timeouts.clean_up();
        let policy = self.compute.cloud().retry();
        let mut wait = Wait::new(format!("{resource} to be deleted"), limit)
            .pauses(policy.first_pause(), policy.longest_pause());
        let may_pass = |error: &Error| match error.kind() {
            ErrorKind::Busy => !is_held,
            // After a 404, the next look tells whether the resource or its operation is gone.
            ErrorKind::NotFound | ErrorKind::Unavailable | ErrorKind::RateLimit => true,
            _ => false,
        };

        let mut has_begun = false;
        loop {
            match wait.run(self.compute.labels(resource)).await?? {
                Some(labels) if labels.get(BUILD_LABEL) == Some(self.id.as_str()) => {}
                _ if has_begun => return Ok(Removal::Deleted),
                None => return Ok(Removal::Absent),
                Some(_) => {
                    self.warn(format!(
                        "{resource} does not carry this build's label, so it stays"
                    ));
                    return Ok(Removal::Unlabelled);
                }
            }
            if !std::mem::replace(&mut has_begun, true) {
                self.events.send(Event::Deleting {
                    resource: resource.clone(),
                });
            }
            let mut delete = Mutation::delete(resource);
            match self.compute.carry_out(&mut delete, limit).await {
                Ok(()) => return Ok(Removal::Deleted),
                Err(error) if may_pass(&error) => wait.pause().await.map_err(|_| error)?,
                Err(error) => return Err(error),
            }
        }
    }
}
