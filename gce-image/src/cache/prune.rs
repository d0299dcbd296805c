//! Removes old checkpoints.

use std::fmt;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use gcp_types::internal::FormatVersion;
use gcp_types::{Cloud, Diagnostics, GoDuration, Input, ProjectId, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CACHE_LABEL, Entry, Kind};
use crate::config::checks::{check_owner, check_timeout};
use crate::google::{Compute, FoundImage, Sighting};
use crate::ownership::OWNER_LABEL;
use crate::sweep::SIDE_BY_SIDE;
use crate::{Image, Resource, SweepStatus};

/// Finds and deletes the [`Cache`](crate::Cache)'s old checkpoints, and never any other image.
#[derive(Clone, Debug)]
pub struct Prune {
    project: ProjectId,
    owner: Option<String>,
    older_than: Duration,
    timeout: Duration,
}

#[bon::bon]
impl Prune {
    /// Describes a pruning. The project is required.
    #[builder(finish_fn(doc {
        /// Checks the settings, and reports every problem at once. It makes no network call.
    }))]
    pub fn new(
        /// The project in which the builds ran.
        #[builder(into)]
        project: Input<ProjectId>,
        /// Takes only the checkpoints of builds with this `owner`. The default is every owner's.
        #[builder(into)]
        owner: Option<String>,
        /// Takes those of at least this age, counted as for the cache's `max_age`. The default is
        /// the same too: 7 days.
        #[builder(into, default = "168h")]
        older_than: Input<GoDuration>,
        /// How long each checkpoint may take to become free and be deleted. The default is
        /// 30 minutes.
        #[builder(into, default = "30m")]
        timeout: Input<GoDuration>,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        check_owner(owner.as_deref(), &mut problems);
        let older_than = problems.take("older_than", older_than);
        let timeout = check_timeout("timeout", &timeout, &mut problems);
        problems.finish(|| {
            Some(Self {
                project: project?,
                owner,
                older_than: older_than?.get(),
                timeout: timeout?,
            })
        })
    }
}

impl Prune {
    /// Lists what [`delete`](Self::delete) would take, and changes nothing.
    ///
    /// # Errors
    ///
    /// If the project's images cannot be listed.
    #[tracing::instrument(name = "prune", skip_all, fields(project = self.project.as_str()))]
    pub async fn find(&self, cloud: &Cloud) -> Result<PruneReport> {
        let checkpoints = self.search(&Compute::new(cloud)).await?;
        Ok(PruneReport::new(checkpoints))
    }

    /// Deletes what is due, and carries on past any failure. The future can be dropped at any time.
    ///
    /// # Errors
    ///
    /// As for [`find`](Self::find). A failed delete is not an error: see
    /// [`PruneReport::is_complete`].
    #[tracing::instrument(name = "prune", skip_all, fields(project = self.project.as_str()))]
    pub async fn delete(&self, cloud: &Cloud) -> Result<PruneReport> {
        let compute = Compute::new(cloud);
        let mut deletes = Vec::new();
        for due in self.search(&compute).await? {
            deletes.push(Box::pin(self.delete_one(&compute, due)));
        }
        let checkpoints = stream::iter(deletes).buffered(SIDE_BY_SIDE).collect().await;
        Ok(PruneReport::new(checkpoints))
    }

    async fn search(&self, compute: &Compute) -> Result<Vec<PrunedCheckpoint>> {
        let labels = [
            (CACHE_LABEL, Some(Kind::Checkpoint.label())),
            (OWNER_LABEL, self.owner.as_deref()),
        ];
        let images = compute.list_images(&self.project, &labels).await?;
        Ok(images.iter().filter_map(|it| self.if_due(it)).collect())
    }

    fn if_due(&self, found: &FoundImage) -> Option<PrunedCheckpoint> {
        let Entry { found, tag } = Entry::read(found)?;
        let age = tag.origin.age(Timestamp::now());
        // Whoever puts a checkpoint into a family has made it more than that.
        let is_checkpoint = tag.kind == Kind::Checkpoint && found.image.family().is_none();
        (is_checkpoint && age >= self.older_than).then(|| PrunedCheckpoint {
            image: found.image,
            age: age.into(),
            status: SweepStatus::Found,
            reason: None,
        })
    }

    async fn delete_one(&self, compute: &Compute, due: PrunedCheckpoint) -> PrunedCheckpoint {
        let resource = Resource::image(due.image.project(), due.image.name());
        let look = || async {
            let Some(found) = compute.image(&resource).await? else {
                return Ok(Sighting::Absent);
            };
            Ok(match self.if_due(&found) {
                Some(again) if again.image.id() == due.image.id() => Sighting::Ours,
                _ => Sighting::NotOurs,
            })
        };
        let removal = compute.remove(&resource, look, || (), false, self.timeout);
        let (status, reason) = SweepStatus::after(removal.await);
        PrunedCheckpoint {
            status,
            reason,
            ..due
        }
    }
}

/// The result of a [`Prune`]. It prints as a line for each checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "pruning carries on past failures, which only its report shows"]
pub struct PruneReport {
    format_version: FormatVersion,
    checkpoints: Vec<PrunedCheckpoint>,
}

impl PruneReport {
    fn new(checkpoints: Vec<PrunedCheckpoint>) -> Self {
        Self {
            format_version: FormatVersion,
            checkpoints,
        }
    }

    /// What was due, the newest first.
    pub fn checkpoints(&self) -> &[PrunedCheckpoint] {
        &self.checkpoints
    }

    /// Whether no delete has failed.
    pub fn is_complete(&self) -> bool {
        let mut checkpoints = self.checkpoints.iter();
        checkpoints.all(|checkpoint| checkpoint.status != SweepStatus::Failed)
    }
}

impl fmt::Display for PruneReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.checkpoints.iter().map(ToString::to_string).collect();
        match lines.is_empty() {
            true => f.write_str("Found nothing to prune"),
            false => f.write_str(&lines.join("\n")),
        }
    }
}

/// An old checkpoint, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrunedCheckpoint {
    image: Image,
    age: GoDuration,
    status: SweepStatus,
    reason: Option<String>,
}

impl PrunedCheckpoint {
    /// Which one it is.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The age of the oldest work in it.
    pub fn age(&self) -> Duration {
        self.age.get()
    }

    /// What became of it.
    pub fn status(&self) -> SweepStatus {
        self.status
    }

    /// Why it was spared, or why its delete failed.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

impl fmt::Display for PrunedCheckpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, name, age) = (self.status.verb(), self.image.name(), self.age);
        write!(f, "{verb} checkpoint {name} ({age} old)")?;
        self.reason().map_or(Ok(()), |why| write!(f, ": {why}"))
    }
}
