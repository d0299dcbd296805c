//! Where a request acts, and the paths and links of what is there.
//!
//! A resource's *path* is `projects/P/zones/Z/disks/D`; its *link* is the path as a URL.

use serde_json::{Value, json};

use super::errors::{invalid, not_found};
use super::{State, catalog};
use crate::server::{ApiError, Call};

const LINK_BASE: &str = "https://www.googleapis.com/compute/v1/";

pub(super) fn link(path: &str) -> String {
    format!("{LINK_BASE}{path}")
}

pub(super) fn path_of(link: &str) -> &str {
    link.trim_start_matches(LINK_BASE)
}

pub(super) fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A project that exists, and a zone or region that exists unless the request is global.
#[derive(Clone, Debug)]
pub(super) struct Scope {
    pub(super) project: String,
    pub(super) zone: Option<String>,
    pub(super) region: Option<String>,
}

impl Scope {
    pub(super) fn of(call: &Call, state: &State) -> Result<Self, ApiError> {
        let (project, zone) = (call.path("project"), call.path("zone"));
        let mut scope = Self::global(state, project)?;
        if !zone.is_empty() {
            if !catalog::is_zone(zone) {
                return Err(invalid("zone", zone, "Unknown zone or region."));
            }
            scope.zone = Some(zone.to_owned());
        }
        match call.path("region") {
            "" => Ok(scope),
            region => scope.in_region(region),
        }
    }

    pub(super) fn in_region(mut self, region: &str) -> Result<Self, ApiError> {
        if catalog::zones_of(region).is_empty() {
            return Err(invalid("region", region, "Unknown region."));
        }
        self.region = Some(region.to_owned());
        Ok(self)
    }

    /// The region of a zonal scope.
    pub(super) fn regional(&self) -> Self {
        Self {
            project: self.project.clone(),
            zone: None,
            region: self
                .zone
                .as_deref()
                .map(|zone| catalog::region_of(zone).to_owned()),
        }
    }

    /// The field `zone` or `region` of a resource that is here.
    pub(super) fn place_fields(&self) -> Value {
        let root = link(&self.root());
        json!({"zone": self.zone.as_ref().and(Some(&root)), "region": self.region.as_ref().and(Some(&root))})
    }

    pub(super) fn global(state: &State, project: &str) -> Result<Self, ApiError> {
        if !state.has_project(project) {
            return Err(not_found(&format!("projects/{project}")));
        }
        Ok(Self {
            project: project.to_owned(),
            zone: None,
            region: None,
        })
    }

    /// `projects/P/zones/Z`, `projects/P/regions/R` or `projects/P/global`.
    pub(super) fn root(&self) -> String {
        match (&self.zone, &self.region) {
            (Some(zone), _) => format!("projects/{}/zones/{zone}", self.project),
            (_, Some(region)) => format!("projects/{}/regions/{region}", self.project),
            _ => format!("projects/{}/global", self.project),
        }
    }

    pub(super) fn collection(&self, collection: &str) -> String {
        format!("{}/{collection}", self.root())
    }

    pub(super) fn path(&self, collection: &str, name: &str) -> String {
        format!("{}/{collection}/{name}", self.root())
    }

    /// The path that a full or partial URL in the request's `field` stands for.
    pub(super) fn resolve(
        &self,
        field: &str,
        url: &str,
        collection: &str,
    ) -> Result<String, ApiError> {
        let relative = ["/compute/v1/", "/compute/beta/"]
            .iter()
            .find_map(|base| url.split_once(base))
            .map_or(url, |(_, relative)| relative)
            .trim_start_matches('/');
        // Packer 1.6 leaves `projects/` out, and Google takes that.
        let relative = relative.strip_prefix("projects/").unwrap_or(relative);
        let segments: Vec<&str> = relative.split('/').collect();
        let (project, within) = match segments.as_slice() {
            all @ ["global" | "zones" | "regions", ..] => (self.project.as_str(), all),
            [project, within @ ..] => (*project, within),
            [] => ("", &[][..]),
        };
        // gcloud names a family by its view. Here, an image reaches every zone at once.
        if let ("images", ["zones", _, "imageFamilyViews", family]) = (collection, within) {
            return Ok(format!("projects/{project}/global/images/family/{family}"));
        }
        let found = match within {
            ["global", found, _] | ["zones" | "regions", _, found, _] => *found,
            ["global", "images", "family", _] => "images",
            _ => "",
        };
        if found != collection || segments.contains(&"") {
            return Err(invalid(field, url, "The URL is malformed."));
        }
        Ok(format!("projects/{project}/{}", within.join("/")))
    }

    /// Like `resolve`, for a resource that must be in the request's own zone.
    pub(super) fn resolve_here(
        &self,
        field: &str,
        url: &str,
        collection: &str,
    ) -> Result<String, ApiError> {
        let path = self.resolve(field, url, collection)?;
        if path != self.path(collection, last_segment(&path)) {
            return Err(invalid(
                field,
                url,
                format!("It must be in '{}'.", self.root()),
            ));
        }
        Ok(path)
    }
}
