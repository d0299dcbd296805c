//! Keeps a family's newest images, and retires the older ones.

use gcp_types::{Cloud, Diagnostics, ErrorKind, Input, ProjectId, ResourceName, Result};

use super::member::{ACTIVE, DEPRECATED, Member, Snapshot};
use super::{FamilyAction, FamilyChange, FamilyPlan};
use crate::google::Compute;

/// What becomes of the images that a [`FamilyUpkeep`] does not keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Retire {
    /// They can still be used by name, with a warning that names the replacement.
    #[default]
    Deprecate,
    /// They stay, but no disk can be made from them.
    MakeObsolete,
    /// They are deleted, which cannot be undone.
    Delete,
}

/// Keeps the newest images of a family, and retires those that are older.
///
/// Only images that are ready and not deprecated count, so one that was rolled back takes no
/// good image's place. It goes by the family alone, whoever made the images.
#[derive(Clone, Debug)]
pub struct FamilyUpkeep {
    project: ProjectId,
    family: ResourceName,
    keep: usize,
    retire: Retire,
}

#[bon::bon]
impl FamilyUpkeep {
    /// Describes the upkeep. The project, the family and `keep` are required.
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
        /// How many images to keep: at least 1.
        keep: usize,
        /// What becomes of the older ones. The default is to deprecate them.
        #[builder(default)]
        retire: Retire,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        let family = problems.take("family", family);
        if keep == 0 {
            problems.invalid("keep", "at least one image must be kept");
        }
        problems.finish(|| {
            Some(Self {
                project: project?,
                family: family?,
                keep,
                retire,
            })
        })
    }
}

impl FamilyUpkeep {
    /// Lists the family and says what would change. It changes nothing.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if the family resolves to no image.
    pub async fn plan(&self, cloud: &Cloud) -> Result<FamilyPlan> {
        let compute = Compute::new(cloud);
        self.decide(&Snapshot::take(&compute, &self.project, &self.family).await?)
    }

    fn decide(&self, seen: &Snapshot) -> Result<FamilyPlan> {
        let Some(newest) = seen.current().next() else {
            return Err(seen.error(
                ErrorKind::NotFound,
                "has no image that is ready and not deprecated",
            ));
        };
        // With fewer to keep than was asked, none is too old.
        let last_kept = seen.current().nth(self.keep - 1);
        let older = last_kept.into_iter().flat_map(|kept| seen.older_than(kept));
        let mut changes: Vec<_> = older
            .filter(|member| member.is_ready())
            .filter_map(|member| Some(FamilyChange::new(member, self.action(member)?)))
            .collect();
        changes.reverse();
        Ok(FamilyPlan::new(seen, newest, changes))
    }

    fn action(&self, member: &Member) -> Option<FamilyAction> {
        match (self.retire, member.state.as_str()) {
            (Retire::Delete, _) => Some(FamilyAction::Delete),
            (Retire::Deprecate, ACTIVE) => Some(FamilyAction::Deprecate),
            (Retire::MakeObsolete, ACTIVE | DEPRECATED) => Some(FamilyAction::MakeObsolete),
            _ => member
                .replacement
                .is_none()
                .then_some(FamilyAction::SetReplacement),
        }
    }
}
