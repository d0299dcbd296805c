//! What a plan knows of a family's images.

use gcp_types::{Error, ErrorKind, ProjectId, ResourceName, Result};
use serde::{Deserialize, Serialize};

use crate::Resource;
use crate::google::{Compute, FoundImage, linked_resource};

pub(super) const ACTIVE: &str = "ACTIVE";
pub(super) const DEPRECATED: &str = "DEPRECATED";
pub(super) const OBSOLETE: &str = "OBSOLETE";

/// All that a plan rests on, so that any difference makes the plan stale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) name: ResourceName,
    pub(super) id: String,
    pub(super) status: String,
    /// `ACTIVE` also for an image that has no deprecation status.
    pub(super) state: String,
    /// A path, or whatever else Google gave.
    pub(super) replacement: Option<String>,
}

impl Member {
    pub(super) fn of(found: &FoundImage) -> Self {
        let path = |link: &String| linked_resource(link).map_or(link.clone(), |it| it.path());
        Self {
            name: found.image.name.clone(),
            id: found.image.id.clone(),
            status: found.status.clone(),
            state: match found.deprecation.as_str() {
                "" => ACTIVE.to_owned(),
                state => state.to_owned(),
            },
            replacement: found.replacement.as_ref().map(path),
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.status == "READY"
    }

    pub(super) fn is_current(&self) -> bool {
        self.is_ready() && self.state == ACTIVE
    }

    /// What has become of this image, if `now` is not the same.
    pub(super) fn difference(&self, now: Option<&Self>) -> Option<String> {
        let change = match now {
            Some(now) if now == self => return None,
            None => "has left it".to_owned(),
            Some(now) if now.id != self.id => "was made anew".to_owned(),
            Some(now) if now.status != self.status => format!("is now {}", now.status),
            Some(now) if now.state != self.state => format!("is now {}", now.state),
            Some(_) => "has another replacement".to_owned(),
        };
        Some(format!("{} {change}", self.name))
    }
}

/// A family at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub(super) project: ProjectId,
    pub(super) family: ResourceName,
    /// Newest first.
    pub(super) members: Vec<Member>,
}

impl Snapshot {
    pub(super) async fn take(
        compute: &Compute,
        project: &ProjectId,
        family: &ResourceName,
    ) -> Result<Self> {
        let found = compute.family_images(project, family).await?;
        Ok(Self {
            project: project.clone(),
            family: family.clone(),
            members: found.iter().map(Member::of).collect(),
        })
    }

    pub(super) fn member(&self, name: &ResourceName) -> Option<&Member> {
        self.members.iter().find(|member| member.name == *name)
    }

    /// The first is the one that the family resolves to.
    pub(super) fn current(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_current())
    }

    pub(super) fn older_than(&self, member: &Member) -> impl Iterator<Item = &Member> + use<'_> {
        let place = self.members.iter().position(|other| other == member);
        self.members
            .iter()
            .skip(place.map_or(usize::MAX, |place| place + 1))
    }

    pub(super) fn resource(&self, name: &ResourceName) -> Resource {
        Resource::image(&self.project, name)
    }

    pub(super) fn differences(&self, now: &Self) -> Vec<String> {
        let joined = now
            .members
            .iter()
            .filter(|it| self.member(&it.name).is_none());
        let changed = self
            .members
            .iter()
            .filter_map(|it| it.difference(now.member(&it.name)));
        joined
            .map(|it| format!("{} has joined it", it.name))
            .chain(changed)
            .collect()
    }

    /// An error whose message goes on from the family's name.
    pub(super) fn error(&self, kind: ErrorKind, predicate: &str) -> Error {
        let Self {
            project, family, ..
        } = self;
        Error::new(
            kind,
            format!("image family {family} in project {project} {predicate}"),
        )
    }
}
