//! What names a node pool and its cluster.

use std::fmt;
use std::str::FromStr;

use gcp_types::internal::{check_rfc1035, checked_string, text_value};
use gcp_types::{InvalidValue, Location, ProjectId, ResourceName};

checked_string! {
    /// A pool's name within its cluster: up to 40 lower-case letters, digits and hyphens.
    pub struct PoolName("node pool name", |text| check_rfc1035(text, 40));
}

/// A cluster's full name, written `projects/P/locations/L/clusters/C`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterId {
    project: ProjectId,
    location: Location,
    name: ResourceName,
}

impl ClusterId {
    /// Puts an id together from its parts.
    pub fn new(project: ProjectId, location: Location, name: ResourceName) -> Self {
        Self {
            project,
            location,
            name,
        }
    }

    /// The cluster's project.
    pub fn project(&self) -> &ProjectId {
        &self.project
    }

    /// The cluster's zone or region.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The cluster's name.
    pub fn name(&self) -> &ResourceName {
        &self.name
    }

    /// The id of this cluster's pool of that name.
    pub fn pool(&self, name: PoolName) -> PoolId {
        PoolId {
            cluster: self.clone(),
            name,
        }
    }
}

impl FromStr for ClusterId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let segments: Vec<&str> = text.split('/').collect();
        let ["projects", project, "locations", location, "clusters", name] = segments[..] else {
            let form = "expected projects/P/locations/L/clusters/C";
            return Err(InvalidValue::new("cluster id", text, form));
        };
        Ok(Self::new(
            project.parse()?,
            location.parse()?,
            name.parse()?,
        ))
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            project,
            location,
            name,
        } = self;
        write!(f, "projects/{project}/locations/{location}/clusters/{name}")
    }
}

text_value!(ClusterId);

/// A pool's full name, written `projects/P/locations/L/clusters/C/nodePools/N`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolId {
    cluster: ClusterId,
    name: PoolName,
}

impl PoolId {
    /// Puts an id together from its parts.
    pub fn new(
        project: ProjectId,
        location: Location,
        cluster: ResourceName,
        name: PoolName,
    ) -> Self {
        let cluster = ClusterId::new(project, location, cluster);
        Self { cluster, name }
    }

    /// The cluster's project.
    pub fn project(&self) -> &ProjectId {
        &self.cluster.project
    }

    /// The cluster's zone or region.
    pub fn location(&self) -> &Location {
        &self.cluster.location
    }

    /// The cluster's name.
    pub fn cluster(&self) -> &ResourceName {
        &self.cluster.name
    }

    /// The cluster's full name.
    pub fn cluster_id(&self) -> &ClusterId {
        &self.cluster
    }

    /// The pool's name.
    pub fn name(&self) -> &PoolName {
        &self.name
    }

    pub(crate) fn location_path(&self) -> String {
        format!("projects/{}/locations/{}", self.project(), self.location())
    }
}

impl FromStr for PoolId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let segments: Vec<&str> = text.split('/').collect();
        let [
            "projects",
            project,
            "locations",
            location,
            "clusters",
            cluster,
            "nodePools",
            name,
        ] = segments[..]
        else {
            let form = "expected projects/P/locations/L/clusters/C/nodePools/N";
            return Err(InvalidValue::new("node pool id", text, form));
        };
        Ok(Self::new(
            project.parse()?,
            location.parse()?,
            cluster.parse()?,
            name.parse()?,
        ))
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/nodePools/{}", self.cluster, self.name)
    }
}

text_value!(PoolId);
