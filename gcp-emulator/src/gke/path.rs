//! The names of clusters and pools, and the links made from them.

use std::fmt;

use super::errors::invalid;
use crate::compute;
use crate::server::ApiError;

const LINK_BASE: &str = "https://container.googleapis.com/v1";
const PROJECT_NUMBER: &str = "123456789012";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ClusterPath {
    pub(super) project: String,
    pub(super) location: String,
    pub(super) name: String,
}

impl ClusterPath {
    pub(super) fn new(project: &str, location: &str, name: &str) -> Self {
        Self {
            project: project.to_owned(),
            location: location.to_owned(),
            name: name.to_owned(),
        }
    }

    pub(super) fn parse(path: &str) -> Result<Self, ApiError> {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["projects", project, "locations", location, "clusters", name] => {
                Ok(Self::new(project, location, name))
            }
            _ => Err(invalid(format!(
                "{path:?} is not of the form projects/P/locations/L/clusters/C"
            ))),
        }
    }

    /// Splits a pool's path into its cluster and its name.
    pub(super) fn parse_pool(path: &str) -> Result<(Self, &str), ApiError> {
        let parts = path.split_once("/nodePools/");
        parts
            .and_then(|(cluster, pool)| Some((Self::parse(cluster).ok()?, pool)))
            .ok_or_else(|| {
                invalid(format!(
                    "{path:?} is not of the form projects/P/locations/L/clusters/C/nodePools/N"
                ))
            })
    }

    pub(super) fn is_zonal(&self) -> bool {
        compute::is_zone(&self.location)
    }

    pub(super) fn region(&self) -> &str {
        match self.location.rsplit_once('-') {
            Some((region, _)) if self.is_zonal() => region,
            _ => &self.location,
        }
    }

    /// The path as GKE writes it back, with `zones` for a zonal cluster.
    pub(super) fn canonical(&self) -> String {
        format!(
            "projects/{}/{}/clusters/{}",
            self.project,
            self.place(),
            self.name
        )
    }

    pub(super) fn self_link(&self) -> String {
        format!("{LINK_BASE}/{}", self.canonical())
    }

    /// A link as operations have them, by project number.
    pub(super) fn numbered_link(&self, rest: fmt::Arguments<'_>) -> String {
        format!(
            "{LINK_BASE}/projects/{PROJECT_NUMBER}/{}/{rest}",
            self.place()
        )
    }

    fn place(&self) -> String {
        let collection = if self.is_zonal() {
            "zones"
        } else {
            "locations"
        };
        format!("{collection}/{}", self.location)
    }
}

impl fmt::Display for ClusterPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            project,
            location,
            name,
        } = self;
        write!(f, "projects/{project}/locations/{location}/clusters/{name}")
    }
}
