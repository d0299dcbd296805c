//! Compute Engine: the instance groups behind a pool, and the hardware that a zone offers.

use std::collections::HashMap;

use gcp_types::internal::{ComputeRequest, ResourceLink, if_found};
use gcp_types::{Error, ErrorKind, ProjectId, ResourceName, Result, Zone};
use http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Google;

const GROUPS: &str = "instanceGroupManagers";

/// A zone, as one project sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub(crate) project: ProjectId,
    pub(crate) zone: Zone,
}

impl Place {
    fn path(&self, collection: &str) -> String {
        format!("projects/{}/zones/{}/{collection}", self.project, self.zone)
    }
}

/// An instance group manager.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) place: Place,
    pub(crate) name: String,
}

impl Group {
    /// The URL only names the group: calls go to the cloud's own endpoint.
    pub(crate) fn from_url(url: &str) -> Result<Self> {
        let group = url.parse::<ResourceLink>().ok().and_then(|link| {
            let place = Place {
                project: link.project()?.clone(),
                zone: link.zone()?.clone(),
            };
            let name = link.name().to_owned();
            Some(Self { place, name })
        });
        group.ok_or_else(|| {
            let message = format!("GKE names the instance group {url:?}, which is not in a zone");
            Error::new(ErrorKind::Other, message)
        })
    }

    fn path(&self) -> String {
        format!("{}/{}", self.place.path(GROUPS), self.name)
    }
}

/// Something that only some zones have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hardware {
    Machine(ResourceName),
    Accelerator(ResourceName),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FoundGroup {
    name: String,
    target_size: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedInstance {
    instance_status: String,
    current_action: String,
}

impl Google {
    /// The target size of a group, unless it is gone.
    pub(crate) async fn group_size(&self, group: &Group) -> Result<Option<u32>> {
        let Group { name, place } = group;
        let action = format!("reading instance group {name} in {}", place.zone);
        let answer = ComputeRequest::get(group.path())
            .call(&self.cloud, &action)
            .await;
        Ok(if_found(answer)?.map(|group: FoundGroup| group.target_size))
    }

    /// The target size of every group in a zone, by name.
    pub(crate) async fn group_sizes(&self, place: &Place) -> Result<HashMap<String, u32>> {
        let Place { project, zone } = place;
        let action = format!("listing the instance groups of project {project} in {zone}");
        let request = ComputeRequest::get(place.path(GROUPS));
        let groups: Vec<FoundGroup> = request.list(&self.cloud, &action).await?;
        Ok(groups
            .into_iter()
            .map(|group| (group.name, group.target_size))
            .collect())
    }

    /// How many of a group's instances are running, with nothing being done to them.
    pub(crate) async fn running_in(&self, group: &Group) -> Result<u32> {
        let Group { name, place } = group;
        let action = format!("listing the instances of group {name} in {}", place.zone);
        let path = format!("{}/listManagedInstances", group.path());
        let answer = ComputeRequest::new(Method::POST, path)
            .list(&self.cloud, &action)
            .await;
        let instances: Vec<ManagedInstance> = if_found(answer)?.unwrap_or_default();
        let is_up =
            |it: &ManagedInstance| it.instance_status == "RUNNING" && it.current_action == "NONE";
        Ok(instances.iter().map(is_up).map(u32::from).sum())
    }

    /// Whether a zone has a machine or accelerator type.
    pub(crate) async fn offers(&self, place: &Place, hardware: &Hardware) -> Result<bool> {
        let (collection, name) = match hardware {
            Hardware::Machine(name) => ("machineTypes", name),
            Hardware::Accelerator(name) => ("acceleratorTypes", name),
        };
        let request = ComputeRequest::get(format!("{}/{name}", place.path(collection)));
        let action = format!("looking for {name} in {}", place.zone);
        Ok(if_found::<IgnoredAny>(request.call(&self.cloud, &action).await)?.is_some())
    }
}
