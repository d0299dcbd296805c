//! Links to Compute Engine resources.

use std::fmt;
use std::str::FromStr;

use crate::internal::text_value;
use crate::{InvalidValue, Location, ProjectId, Region, Zone};

/// A link to a Compute Engine resource, such as `projects/acme/zones/us-central1-a/disks/data`.
///
/// It parses from a full URL, a path, or a path without the project, and prints as the path. The
/// URL's host is dropped: calls go to the configured endpoint, never to a host named in a link.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceLink {
    project: Option<ProjectId>,
    location: Option<Location>,
    collection: String,
    name: String,
}

impl ResourceLink {
    /// The project, unless the link leaves it to the context.
    pub fn project(&self) -> Option<&ProjectId> {
        self.project.as_ref()
    }

    /// The zone or region; `None` for a global resource.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// The zone of a zonal resource.
    pub fn zone(&self) -> Option<&Zone> {
        match &self.location {
            Some(Location::Zone(zone)) => Some(zone),
            _ => None,
        }
    }

    /// The kind of resource, such as `disks`. For an image family it is `images/family`.
    pub fn collection(&self) -> &str {
        &self.collection
    }

    /// The resource's own name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same link, in `project` if it names none.
    #[must_use]
    pub fn or_in_project(mut self, project: &ProjectId) -> Self {
        self.project.get_or_insert_with(|| project.clone());
        self
    }

    fn from_path(path: &str) -> Result<Self, String> {
        const FORM: &str = "expected projects/P/zones/Z/COLLECTION/NAME, or the same with \
                            regions/R or global in place of zones/Z";
        let explain = |invalid: InvalidValue| invalid.to_string();
        let segments: Vec<&str> = path.split('/').collect();
        let (project, scoped) = match segments.as_slice() {
            ["projects", project, rest @ ..] => (Some(project.parse().map_err(explain)?), rest),
            rest => (None, rest),
        };
        let (location, resource) = match scoped {
            ["global", rest @ ..] => (None, rest),
            ["zones", zone, rest @ ..] => {
                (Some(Zone::from_str(zone).map_err(explain)?.into()), rest)
            }
            ["regions", region, rest @ ..] => (
                Some(Region::from_str(region).map_err(explain)?.into()),
                rest,
            ),
            _ => return Err(FORM.into()),
        };
        let (collection, name) = match resource {
            ["images", "family", name] if is_segment(name) => ("images/family", name),
            [collection, name] if is_segment(collection) && is_segment(name) => (*collection, name),
            _ => return Err(FORM.into()),
        };
        Ok(Self {
            project,
            location,
            collection: collection.to_owned(),
            name: (*name).to_owned(),
        })
    }
}

fn is_segment(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

impl FromStr for ResourceLink {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let has_host = ["https://", "http://", "/"]
            .iter()
            .any(|start| text.starts_with(start));
        let path = match text.find("/projects/") {
            Some(slash) if has_host => text.get(slash + 1..).unwrap_or(text),
            _ => text,
        };
        Self::from_path(path).map_err(|rule| InvalidValue::new("resource link", text, rule))
    }
}

impl fmt::Display for ResourceLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(project) = &self.project {
            write!(f, "projects/{project}/")?;
        }
        match &self.location {
            Some(Location::Zone(zone)) => write!(f, "zones/{zone}")?,
            Some(Location::Region(region)) => write!(f, "regions/{region}")?,
            None => f.write_str("global")?,
        }
        write!(f, "/{}/{}", self.collection, self.name)
    }
}

text_value!(ResourceLink);
