//! Removes what killed builds have left behind.

mod claim;
mod deletion;
mod report;
mod search;

use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{
    CancelHandle, Cloud, Diagnostics, GoDuration, Input, InvalidValue, ProjectId, Result,
};
use jiff::Timestamp;

pub(crate) use deletion::SIDE_BY_SIDE;
pub use report::{SweepReport, SweepStatus, SweptResource};

use crate::config::checks::{check_owner, check_timeout};
use crate::google::Compute;
use search::Findings;

/// Finds and deletes what builds could not clean up, as when their process was killed.
///
/// It goes by the labels that builds put on temporary VMs, disks and images, and by the comment
/// on their OS Login keys. Unless given [`older_than`](SweepBuilder::older_than) or a
/// [`build_id`](SweepBuilder::build_id) it takes only what is past its build's deadline, so it is
/// safe beside live builds. It never takes a kept disk, a published image or anything that no build
/// made.
#[derive(Clone, Debug)]
pub struct Sweep {
    project: ProjectId,
    owner: Option<String>,
    build_id: Option<String>,
    older_than: Option<Duration>,
    timeout: Duration,
    cancel: CancelHandle,
}

#[bon::bon]
impl Sweep {
    /// Describes a sweep. The project is required.
    #[builder(finish_fn(doc {
        /// Checks the settings, and reports every problem at once. It makes no network call.
    }))]
    pub fn new(
        /// The project in which the builds ran.
        #[builder(into)]
        project: Input<ProjectId>,
        /// Takes only what builds with this `owner` made. The default is every owner's.
        #[builder(into)]
        owner: Option<String>,
        /// Takes only what the build with this [id](crate::Build::id) made, and without
        /// `older_than` does so at once. That is how to try its [leftovers](crate::Leftover) again.
        ///
        /// It also takes a kept disk or image that the build's error says a sweep will take.
        #[builder(into)]
        build_id: Option<String>,
        /// Takes what was created at least this long ago, in place of what has expired. That
        /// includes the VM of a build that is still running.
        #[builder(into)]
        older_than: Option<Input<GoDuration>>,
        /// How long each resource may take to become free and be deleted. The default is
        /// 30 minutes.
        #[builder(into, default = "30m")]
        timeout: Input<GoDuration>,
        /// Ends the sweep early. Once it has begun to delete, it still gives its report.
        #[builder(default, with = |cancel: &CancelHandle| cancel.clone())]
        cancelled_by: CancelHandle,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        check_owner(owner.as_deref(), &mut problems);
        if let Some(id) = build_id.as_ref().filter(|id| !claim::is_build_id(id)) {
            let rule = "expected 16 hex digits, as Build::id gives";
            problems.invalid("build_id", InvalidValue::new("build id", id, rule));
        }
        let older_than = older_than.and_then(|age| problems.take("older_than", age));
        let timeout = check_timeout("timeout", &timeout, &mut problems);
        problems.finish(|| {
            Some(Self {
                project: project?,
                owner,
                build_id,
                older_than: older_than.map(|age| age.get()),
                timeout: timeout?,
                cancel: cancelled_by,
            })
        })
    }
}

impl Sweep {
    /// Lists what [`delete`](Self::delete) would take, and changes nothing.
    ///
    /// # Errors
    ///
    /// If nothing in the project can be listed. A list that fails alone is one of the report's
    /// [`gaps`](SweepReport::gaps).
    #[tracing::instrument(name = "sweep", skip_all, fields(project = self.project.as_str()))]
    pub async fn find(&self, cloud: &Cloud) -> Result<SweepReport> {
        let (_, mut findings) = self.begin(cloud).await?;
        let due = findings.due.drain(..);
        let found = due
            .map(|due| due.report(SweepStatus::Found, None))
            .collect();
        Ok(findings.report(found))
    }

    /// Deletes what is due, and carries on past any failure.
    ///
    /// Dropping the future, or running several sweeps at once, does no harm: deletes that Google
    /// has accepted finish, and the next sweep finds the rest.
    ///
    /// # Errors
    ///
    /// As for [`find`](Self::find). A failed delete is not an error: see
    /// [`SweepReport::is_complete`].
    #[tracing::instrument(name = "sweep", skip_all, fields(project = self.project.as_str()))]
    pub async fn delete(&self, cloud: &Cloud) -> Result<SweepReport> {
        let (pass, mut findings) = self.begin(cloud).await?;
        let swept = Box::pin(pass.delete_all(std::mem::take(&mut findings.due))).await;
        Ok(findings.report(swept))
    }

    async fn begin(&self, cloud: &Cloud) -> Result<(Pass<'_>, Findings)> {
        let pass = Pass {
            sweep: self,
            compute: Compute::new(cloud),
            now: Timestamp::now(),
        };
        let findings = pass
            .wait("the search")
            .run(Box::pin(pass.search()))
            .await??;
        Ok((pass, findings))
    }
}

/// One run of a sweep.
struct Pass<'a> {
    sweep: &'a Sweep,
    compute: Compute,
    /// Read once, so that nothing becomes due halfway through.
    now: Timestamp,
}

impl Pass<'_> {
    /// Only cancellation ends it: the calls inside have their own deadlines.
    fn wait(&self, awaited: &str) -> Wait {
        Wait::new(awaited, Duration::MAX).cancelled_by(&self.sweep.cancel)
    }
}
