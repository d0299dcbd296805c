//! Makes a family resolve to an earlier image.

use gcp_types::{Cloud, Diagnostics, ErrorKind, Input, ProjectId, ResourceName, Result};

use super::member::{Member, Snapshot};
use super::{FamilyAction, FamilyChange, FamilyPlan};
use crate::google::Compute;

/// Makes a family resolve to an earlier image, by deprecating those that are newer.
///
/// It deletes nothing, so another rollback [`to`](FamilyRollbackBuilder::to) the newer image
/// undoes it.
#[derive(Clone, Debug)]
pub struct FamilyRollback {
    project: ProjectId,
    family: ResourceName,
    to: Option<ResourceName>,
}

#[bon::bon]
impl FamilyRollback {
    /// Describes a rollback. The project and the family are required.
    #[builder(finish_fn(doc {
        /// Checks the settings, and reports every problem at once. It makes no network call.
    }))]
    pub fn new(
        /// The project that holds the family.
        #[builder(into)]
        project: Input<ProjectId>,
        /// The family's name.
        #[builder(into)]
        family: Input<ResourceName>,
        /// The image to go back to, which is reinstated if it is deprecated or obsolete. The
        /// default is the second newest that is not deprecated.
        #[builder(into)]
        to: Option<Input<ResourceName>>,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        let family = problems.take("family", family);
        let to = to.and_then(|name| problems.take("to", name));
        problems.finish(|| {
            Some(Self {
                project: project?,
                family: family?,
                to,
            })
        })
    }
}

impl FamilyRollback {
    /// Lists the family and says what would change. It changes nothing.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if the family has no ready image to go back to.
    pub async fn plan(&self, cloud: &Cloud) -> Result<FamilyPlan> {
        let compute = Compute::new(cloud);
        let seen = Snapshot::take(&compute, &self.project, &self.family).await?;
        Ok(back_to(&seen, self.target(&seen)?))
    }

    fn target<'a>(&self, seen: &'a Snapshot) -> Result<&'a Member> {
        let missing = |what: &str| seen.error(ErrorKind::NotFound, &format!("has no {what}"));
        match &self.to {
            Some(name) => (seen.member(name).filter(|member| member.is_ready()))
                .ok_or_else(|| missing(&format!("ready image {name}"))),
            // A deprecated one may itself have been rolled back, so only the caller can choose it.
            None => seen.current().nth(1).ok_or_else(|| {
                missing("earlier image that is ready and not deprecated")
                    .with_advice("to go back to a deprecated image, name it with `to`")
            }),
        }
    }
}

/// In this order the family goes to `target` in one move, by way of no other image.
fn back_to(seen: &Snapshot, target: &Member) -> FamilyPlan {
    let newer = seen.members.iter().take_while(|member| *member != target);
    let withdrawn: Vec<_> = newer.filter(|member| member.is_current()).collect();
    let paths: Vec<_> = withdrawn
        .iter()
        .map(|it| seen.resource(&it.name).path())
        .collect();
    let recommends_withdrawn = |member: &&Member| {
        let is_retired = member.is_ready() && !member.is_current() && *member != target;
        is_retired
            && member
                .replacement
                .as_ref()
                .is_some_and(|path| paths.contains(path))
    };

    let mut changes = Vec::new();
    if !target.is_current() {
        changes.push(FamilyChange::new(target, FamilyAction::Reinstate));
    }
    for member in withdrawn.iter().rev() {
        changes.push(FamilyChange::new(member, FamilyAction::Deprecate));
    }
    for member in seen.members.iter().filter(recommends_withdrawn) {
        changes.push(FamilyChange::new(member, FamilyAction::SetReplacement));
    }
    FamilyPlan::new(seen, target, changes)
}
