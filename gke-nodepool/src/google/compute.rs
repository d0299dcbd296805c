//! Compute Engine: the instance groups behind a pool, and the hardware that a zone offers.

use std::collections::{HashMap, HashSet};

use gcp_types::internal::{Call, client};
use gcp_types::{Error, ErrorKind, ProjectId, ResourceLink, ResourceName, Result, Service, Zone};
use google_cloud_compute_v1::client::{AcceleratorTypes, InstanceGroupManagers, MachineTypes};
use google_cloud_compute_v1::model::managed_instance::{CurrentAction, InstanceStatus};
use google_cloud_compute_v1::model::{InstanceGroupManager, ManagedInstance};

use super::Google;

/// A zone, as one project sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub(crate) project: ProjectId,
    pub(crate) zone: Zone,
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
}

/// Something that only some zones have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hardware {
    Machine(ResourceName),
    Accelerator(ResourceName),
}

impl Google {
    /// The target size of a group, unless it is gone.
    pub(crate) async fn group_size(&self, group: &Group) -> Result<Option<u32>> {
        let Place { project, zone } = &group.place;
        let request = self.groups().await?.get();
        let request = request
            .set_project(project.as_str())
            .set_zone(zone.as_str())
            .set_instance_group_manager(&group.name);
        let action = format!("reading instance group {} in {zone}", group.name);
        let answer = Call::new(&self.cloud, action)
            .send(|| request.clone().send())
            .await;
        Ok(if_found(answer)?.as_ref().map(target_size))
    }

    /// The target size of every group in a zone, by name.
    pub(crate) async fn group_sizes(&self, place: &Place) -> Result<HashMap<String, u32>> {
        let Place { project, zone } = place;
        let request = self.groups().await?.list();
        let mut request = request
            .set_project(project.as_str())
            .set_zone(zone.as_str());
        let action = format!("listing the instance groups of project {project} in {zone}");
        let (mut sizes, mut tokens) = (HashMap::new(), HashSet::new());
        loop {
            let page = Call::new(&self.cloud, &action)
                .send(|| request.clone().send())
                .await?;
            for group in &page.items {
                sizes.insert(group.name.clone().unwrap_or_default(), target_size(group));
            }
            match next_page(page.next_page_token, &mut tokens, &action)? {
                Some(token) => request = request.set_page_token(token),
                None => return Ok(sizes),
            }
        }
    }

    /// How many of a group's instances are running, with nothing being done to them.
    pub(crate) async fn running_in(&self, group: &Group) -> Result<u32> {
        let Place { project, zone } = &group.place;
        let request = self.groups().await?.list_managed_instances();
        let mut request = request
            .set_project(project.as_str())
            .set_zone(zone.as_str())
            .set_instance_group_manager(&group.name);
        let action = format!("listing the instances of group {} in {zone}", group.name);
        let (mut running, mut tokens) = (0, HashSet::new());
        loop {
            let answer = Call::new(&self.cloud, &action)
                .send(|| request.clone().send())
                .await;
            let Some(page) = if_found(answer)? else {
                return Ok(0);
            };
            running += page
                .managed_instances
                .iter()
                .map(is_up)
                .map(u32::from)
                .sum::<u32>();
            match next_page(page.next_page_token, &mut tokens, &action)? {
                Some(token) => request = request.set_page_token(token),
                None => return Ok(running),
            }
        }
    }

    /// Whether a zone has a machine or accelerator type.
    pub(crate) async fn offers(&self, place: &Place, hardware: &Hardware) -> Result<bool> {
        let (project, zone) = (place.project.as_str(), place.zone.as_str());
        let look_up = |name| Call::new(&self.cloud, format!("looking for {name} in {zone}"));
        let answer = match hardware {
            Hardware::Machine(name) => {
                let types = client(&self.cloud, Service::Compute, MachineTypes::builder).await?;
                let request = types.get().set_project(project).set_zone(zone);
                let request = request.set_machine_type(name.as_str());
                look_up(name)
                    .send(|| request.clone().send())
                    .await
                    .map(drop)
            }
            Hardware::Accelerator(name) => {
                let types =
                    client(&self.cloud, Service::Compute, AcceleratorTypes::builder).await?;
                let request = types.get().set_project(project).set_zone(zone);
                let request = request.set_accelerator_type(name.as_str());
                look_up(name)
                    .send(|| request.clone().send())
                    .await
                    .map(drop)
            }
        };
        Ok(if_found(answer)?.is_some())
    }

    async fn groups(&self) -> Result<InstanceGroupManagers> {
        client(
            &self.cloud,
            Service::Compute,
            InstanceGroupManagers::builder,
        )
        .await
    }
}

fn next_page(
    token: Option<String>,
    seen: &mut HashSet<String>,
    action: &str,
) -> Result<Option<String>> {
    match token.filter(|token| !token.is_empty()) {
        Some(token) if !seen.insert(token.clone()) => {
            Err(Error::new(ErrorKind::Other, "the pages go in a circle").context(action))
        }
        token => Ok(token),
    }
}

fn is_up(instance: &ManagedInstance) -> bool {
    instance.instance_status == Some(InstanceStatus::Running)
        && instance.current_action == Some(CurrentAction::None)
}

fn target_size(group: &InstanceGroupManager) -> u32 {
    let size = group.target_size.and_then(|size| u32::try_from(size).ok());
    size.unwrap_or(0)
}

fn if_found<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}
