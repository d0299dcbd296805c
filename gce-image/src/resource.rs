//! The things in the cloud that events and results speak of.

use std::fmt;
use std::time::SystemTime;

use gcp_types::{Labels, Location, ProjectId, Region, ResourceName, Zone};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What a [`Resource`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ResourceKind {
    /// A virtual machine.
    Vm,
    /// A persistent disk.
    Disk,
    /// An image.
    Image,
    /// An SSH key in the caller's OS Login profile. It is named after its build.
    LoginKey,
}

/// Names something that a build makes. It prints as `VM gce-image-3f2a…`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resource {
    kind: ResourceKind,
    project: ProjectId,
    location: Option<Location>,
    name: ResourceName,
    /// A login key's path, which the other fields do not give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

impl Resource {
    pub(crate) fn zonal(
        kind: ResourceKind,
        project: &ProjectId,
        zone: &Zone,
        name: &ResourceName,
    ) -> Self {
        Self {
            kind,
            project: project.clone(),
            location: Some(Location::Zone(zone.clone())),
            name: name.clone(),
            path: None,
        }
    }

    pub(crate) fn regional_disk(project: &ProjectId, region: &Region, name: &ResourceName) -> Self {
        Self {
            kind: ResourceKind::Disk,
            project: project.clone(),
            location: Some(Location::Region(region.clone())),
            name: name.clone(),
            path: None,
        }
    }

    pub(crate) fn image(project: &ProjectId, name: &ResourceName) -> Self {
        Self {
            kind: ResourceKind::Image,
            project: project.clone(),
            location: None,
            name: name.clone(),
            path: None,
        }
    }

    pub(crate) fn login_key(project: &ProjectId, name: &ResourceName) -> Self {
        Self {
            kind: ResourceKind::LoginKey,
            ..Self::image(project, name)
        }
    }

    pub(crate) fn place_in_profile(&mut self, account: &str, fingerprint: &str) {
        self.path = Some(format!("users/{account}/sshPublicKeys/{fingerprint}"));
    }

    /// What it is.
    pub fn kind(&self) -> ResourceKind {
        self.kind
    }

    /// The project that holds it, or that a login key's build ran in.
    pub fn project(&self) -> &ProjectId {
        &self.project
    }

    /// Its zone, or the region of a regional disk. An image or a login key has neither.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub(crate) fn is_regional(&self) -> bool {
        matches!(self.location, Some(Location::Region(_)))
    }

    /// Its own name.
    pub fn name(&self) -> &ResourceName {
        &self.name
    }

    /// Its path in the API, such as `projects/acme/zones/us-central1-a/disks/data` or
    /// `users/ada@example.com/sshPublicKeys/FINGERPRINT`.
    pub fn path(&self) -> String {
        let Self { project, name, .. } = self;
        let collection = match self.kind {
            ResourceKind::Vm => "instances",
            ResourceKind::Disk => "disks",
            ResourceKind::Image => "images",
            ResourceKind::LoginKey => return self.path.clone().unwrap_or_default(),
        };
        let scope = match &self.location {
            Some(region) if self.is_regional() => format!("regions/{region}"),
            Some(zone) => format!("zones/{zone}"),
            None => "global".to_owned(),
        };
        format!("projects/{project}/{scope}/{collection}/{name}")
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.kind {
            ResourceKind::Vm => "VM",
            ResourceKind::Disk => "disk",
            ResourceKind::Image => "image",
            ResourceKind::LoginKey => "OS Login key",
        };
        write!(f, "{noun} {}", self.name)
    }
}

/// An image that exists, as it was when it was read or made. It prints as its [path](Self::path).
///
/// Two readings of an image are equal even if their labels differ, or one lacks the creation time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub(crate) project: ProjectId,
    pub(crate) name: ResourceName,
    pub(crate) family: Option<ResourceName>,
    pub(crate) id: String,
    #[serde(flatten)]
    pub(crate) details: Box<ImageDetails>,
}

/// Boxed, since events and results hold images by value.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
pub(crate) struct ImageDetails {
    pub(crate) disk_size_gb: u64,
    #[serde(default)]
    pub(crate) labels: Labels,
    pub(crate) created: Option<Timestamp>,
}

impl PartialEq for ImageDetails {
    fn eq(&self, other: &Self) -> bool {
        self.disk_size_gb == other.disk_size_gb
    }
}

impl Image {
    /// The project that holds it.
    pub fn project(&self) -> &ProjectId {
        &self.project
    }

    /// Its own name.
    pub fn name(&self) -> &ResourceName {
        &self.name
    }

    /// The family that it is in.
    pub fn family(&self) -> Option<&ResourceName> {
        self.family.as_ref()
    }

    /// Google's id, which tells it from an earlier image of the same name.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The size of the smallest disk that can be made from it.
    pub fn disk_size_gb(&self) -> u64 {
        self.details.disk_size_gb
    }

    /// Its labels, with those that start with `gce-image-`.
    pub fn labels(&self) -> &Labels {
        &self.details.labels
    }

    /// When it was created. A build that may not read its new image does not know.
    pub fn created(&self) -> Option<SystemTime> {
        self.details.created?.try_into().ok()
    }

    /// Its path, which Compute Engine takes as a disk's `sourceImage`.
    pub fn path(&self) -> String {
        Resource::image(&self.project, &self.name).path()
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_image_stays_equal_to_itself_when_it_is_relabelled() {
        let read = |id, labels| -> Image {
            let image = json!({
                "project": "acme-images", "name": "web", "id": id, "disk_size_gb": 10, "labels": labels,
            });
            serde_json::from_value(image).unwrap()
        };
        assert_eq!(read("1", json!({})), read("1", json!({"team": "web"})));
        assert_ne!(read("1", json!({})), read("2", json!({})));
    }
}
