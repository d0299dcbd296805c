//! Deletes a resource for as long as a fresh look says that it may be deleted.

use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::{Compute, Mutation, Progress};
use crate::Resource;
use crate::ownership::BuildId;

/// What the look just before a delete found under the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sighting {
    Ours,
    /// It may not be read, but is known to be ours if it exists.
    Presumed,
    Absent,
    NotOurs,
}

/// What became of a name.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Removal {
    Deleted,
    Absent,
    Unlabelled,
}

impl Compute {
    /// Whether `resource`, which `insert` may have made, is that of the build `id`.
    pub(crate) async fn sighting(
        &self,
        resource: &Resource,
        id: &BuildId,
        insert: &Mutation,
    ) -> Result<Sighting> {
        match self.labels(resource).await {
            Ok(Some(labels)) if id.is_on(&labels) => Ok(Sighting::Ours),
            Ok(Some(_)) => Ok(Sighting::NotOurs),
            Ok(None) => Ok(Sighting::Absent),
            // Where labels may not be read, the insert's success is the proof that it is ours.
            Err(error) if error.kind() == ErrorKind::Permission && insert.has_succeeded() => {
                Ok(Sighting::Presumed)
            }
            Err(error) => Err(error),
        }
    }

    /// Looks, deletes, and does both again while the resource is in use or still being created.
    /// It is no use to wait for one that `is_held`. `announce` runs before the first delete.
    pub(crate) async fn remove<Look: Future<Output = Result<Sighting>>>(
        &self,
        resource: &Resource,
        look: impl Fn() -> Look,
        announce: impl FnOnce(),
        is_held: bool,
        limit: Duration,
    ) -> Result<Removal> {
        let policy = self.cloud.retry();
        let mut wait = Wait::new(format!("{resource} to be deleted"), limit)
            .pauses(policy.first_pause(), policy.longest_pause());
        let may_pass = |error: &Error| match error.kind() {
            ErrorKind::Busy => !is_held,
            // After a 404, the next look tells whether the resource or its operation is gone.
            ErrorKind::NotFound | ErrorKind::Unavailable | ErrorKind::RateLimit => true,
            _ => false,
        };

        let mut announce = Some(announce);
        let mut may_have_worked = false;
        loop {
            let has_begun = announce.is_none();
            let error = match wait.run(look()).await? {
                Ok(Sighting::Absent) if has_begun => return Ok(Removal::Deleted),
                // Somebody has taken the name that the delete freed.
                Ok(Sighting::NotOurs) if may_have_worked => return Ok(Removal::Deleted),
                Ok(Sighting::Absent) => return Ok(Removal::Absent),
                Ok(Sighting::NotOurs) => return Ok(Removal::Unlabelled),
                Ok(sighting) => {
                    if let Some(announce) = announce.take() {
                        announce();
                    }
                    let is_seen = sighting == Sighting::Ours;
                    let mut delete = Mutation::delete(resource);
                    let outcome = self.carry_out(&mut delete, limit).await;
                    may_have_worked |=
                        !matches!(delete.progress(), Progress::NoEffect | Progress::Ended);
                    match outcome {
                        Ok(()) => return Ok(Removal::Deleted),
                        Err(error) if error.kind() == ErrorKind::NotFound && !is_seen => {
                            return Ok(Removal::Absent);
                        }
                        Err(error) => error,
                    }
                }
                Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotFound) => {
                    error
                }
                Err(error) => return Err(error),
            };
            if !may_pass(&error) || wait.pause().await.is_err() {
                return Err(error);
            }
        }
    }
}
