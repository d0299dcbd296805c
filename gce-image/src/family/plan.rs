//! The changes to a family, before they are made.

use std::fmt;

use gcp_types::internal::FormatVersion;
use gcp_types::{ProjectId, ResourceName};
use serde::{Deserialize, Serialize};

use super::member::{Member, Snapshot};

/// What a [`FamilyUpkeep`](crate::FamilyUpkeep) or a [`FamilyRollback`](crate::FamilyRollback)
/// would change. It prints as a line for each change.
///
/// It serialises, so one process can plan, a person approve, and another [`apply`](Self::apply).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "a plan changes nothing until it is applied"]
pub struct FamilyPlan {
    format_version: FormatVersion,
    pub(super) seen: Snapshot,
    pub(super) newest: ResourceName,
    pub(super) changes: Vec<FamilyChange>,
}

impl FamilyPlan {
    pub(super) fn new(seen: &Snapshot, newest: &Member, changes: Vec<FamilyChange>) -> Self {
        Self {
            format_version: FormatVersion,
            seen: seen.clone(),
            newest: newest.name.clone(),
            changes,
        }
    }

    /// The project that holds the family.
    pub fn project(&self) -> &ProjectId {
        &self.seen.project
    }

    /// The family's name.
    pub fn family(&self) -> &ResourceName {
        &self.seen.family
    }

    /// The image that the family resolves to afterwards. It is the `replacement` that is set.
    pub fn newest(&self) -> &ResourceName {
        &self.newest
    }

    /// The changes, in the order in which they begin.
    pub fn changes(&self) -> &[FamilyChange] {
        &self.changes
    }

    /// Whether the family is already as it should be.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Whether the family resolves to another image afterwards.
    pub(super) fn moves_the_family(&self) -> bool {
        self.seen
            .current()
            .next()
            .is_none_or(|head| head.name != self.newest)
    }
}

impl fmt::Display for FamilyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let newest = &self.newest;
        write!(f, "Family {} in {} ", self.family(), self.project())?;
        match self.seen.current().next() {
            Some(head) if head.name == *newest => write!(f, "stays at {newest}")?,
            Some(head) => write!(f, "goes from {} to {newest}", head.name)?,
            None => write!(f, "goes from no image to {newest}")?,
        }
        for FamilyChange { image, action } in &self.changes {
            match action {
                FamilyAction::Reinstate => write!(f, "\n  + reinstate {image}"),
                FamilyAction::Deprecate => {
                    write!(f, "\n  ~ deprecate {image}, replaced by {newest}")
                }
                FamilyAction::MakeObsolete => {
                    write!(f, "\n  ~ make {image} obsolete, replaced by {newest}")
                }
                FamilyAction::SetReplacement => {
                    write!(f, "\n  ~ set the replacement of {image} to {newest}")
                }
                FamilyAction::Delete => write!(f, "\n  - delete {image}"),
            }?;
        }
        for member in self.seen.members.iter().filter(|it| !it.is_ready()) {
            write!(
                f,
                "\n  ! {} is {}, and is left alone",
                member.name, member.status
            )?;
        }
        match self.is_empty() {
            true => f.write_str("\n  no changes"),
            false => Ok(()),
        }
    }
}

/// One change to one image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FamilyChange {
    image: ResourceName,
    action: FamilyAction,
}

impl FamilyChange {
    pub(super) fn new(member: &Member, action: FamilyAction) -> Self {
        let image = member.name.clone();
        Self { image, action }
    }

    /// The image's name.
    pub fn image(&self) -> &ResourceName {
        &self.image
    }

    /// What is done to it.
    pub fn action(&self) -> FamilyAction {
        self.action
    }
}

/// What a [`FamilyChange`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FamilyAction {
    /// Makes a deprecated or obsolete image active again.
    Reinstate,
    /// The family passes the image over. It can still be used by name, with a warning.
    Deprecate,
    /// The family passes the image over, and no disk can be made from it.
    MakeObsolete,
    /// Changes only the replacement of an image that is already retired.
    SetReplacement,
    /// Deletes the image for good.
    Delete,
}
