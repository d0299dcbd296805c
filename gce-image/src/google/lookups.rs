//! Calls that only read.

use std::collections::BTreeMap;

use gcp_types::internal::ComputeRequest;
use gcp_types::{Labels, ProjectId, ResourceName, Result, Zone};
use google_cloud_compute_v1::model;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Compute, FoundImage, if_found};
use crate::{Resource, ResourceKind};

#[derive(Clone, Debug)]
pub(crate) struct VmState {
    /// `STAGING`, `RUNNING`, `TERMINATED` and so on.
    pub(crate) status: String,
    pub(crate) internal_ip: Option<String>,
    pub(crate) external_ip: Option<String>,
}

impl VmState {
    pub(super) fn of(instance: model::Instance) -> Self {
        let mut interfaces = instance.network_interfaces.into_iter();
        let interface = interfaces.next().unwrap_or_default();
        let mut configs = interface.access_configs.into_iter();
        Self {
            status: word(instance.status),
            internal_ip: interface.network_ip,
            external_ip: configs.find_map(|config| config.nat_ip),
        }
    }

    /// Whether it has stopped, or is on its way there.
    pub(crate) fn is_down(&self) -> bool {
        let down = [
            "STOPPING",
            "STOPPED",
            "TERMINATED",
            "SUSPENDING",
            "SUSPENDED",
        ];
        down.contains(&self.status.as_str())
    }

    pub(crate) fn is_off(&self) -> bool {
        matches!(self.status.as_str(), "TERMINATED" | "STOPPED")
    }
}

impl Compute {
    pub(crate) async fn check_zone(&self, project: &ProjectId, zone: &Zone) -> Result<()> {
        let request = ComputeRequest::get(format!("projects/{project}/zones/{zone}"));
        let action = format!("looking up zone {zone}");
        let _: IgnoredAny = request.call(&self.cloud, &action).await?;
        Ok(())
    }

    pub(crate) async fn image(&self, image: &Resource) -> Result<Option<FoundImage>> {
        let found = if_found(self.get_image(image).await)?;
        found
            .map(|found| FoundImage::new(image.project(), found))
            .transpose()
    }

    pub(crate) async fn newest_in_family(
        &self,
        project: &ProjectId,
        family: &ResourceName,
    ) -> Result<Option<FoundImage>> {
        let path = format!("projects/{project}/global/images/family/{family}");
        let action = format!("looking up image family {family} in project {project}");
        if_found(ComputeRequest::get(path).call(&self.cloud, &action).await)?
            .map(|found| FoundImage::new(project, found))
            .transpose()
    }

    /// The metadata that all of the project's VMs see.
    pub(crate) async fn project_metadata(
        &self,
        project: &ProjectId,
    ) -> Result<BTreeMap<String, String>> {
        let action = format!("reading the metadata of project {project}");
        let request = ComputeRequest::get(format!("projects/{project}"));
        let found: Project = request.call(&self.cloud, &action).await?;
        let items = found.common_instance_metadata.unwrap_or_default().items;
        let pairs = items.into_iter().filter_map(|it| it.key.zip(it.value));
        Ok(pairs.collect())
    }

    /// `None` if there is no such VM.
    pub(crate) async fn vm_state(&self, vm: &Resource) -> Result<Option<VmState>> {
        Ok(if_found(self.get_instance(vm).await)?.map(VmState::of))
    }

    /// The keys and values that the guest has written under `namespace`.
    pub(crate) async fn guest_attributes(
        &self,
        vm: &Resource,
        namespace: &str,
    ) -> Result<Vec<(String, String)>> {
        let request = ComputeRequest::get(format!("{}/getGuestAttributes", vm.path()));
        let request = request.query("queryPath", format!("{namespace}/"));
        let action = format!("reading the guest attributes of {vm}");
        self.attribute_quota.take_turn().await;
        let answer: Result<model::GuestAttributes> = request.call(&self.cloud, &action).await;
        let written = if_found(answer)?.and_then(|attributes| attributes.query_value);
        let entries = written.unwrap_or_default().items.into_iter();
        Ok(entries
            .filter_map(|entry| entry.key.zip(entry.value))
            .collect())
    }

    /// The resource's labels, or `None` if it does not exist.
    pub(crate) async fn labels(&self, resource: &Resource) -> Result<Option<Labels>> {
        let labels = match resource.kind() {
            ResourceKind::Vm => self.get_instance(resource).await.map(|vm| vm.labels),
            ResourceKind::Disk => self.get_disk(resource).await.map(|disk| disk.labels),
            ResourceKind::Image => self.get_image(resource).await.map(|image| image.labels),
            ResourceKind::LoginKey => Err(super::not_in_compute(resource)),
        };
        Ok(if_found(labels)?.map(Labels::from_iter))
    }

    pub(super) async fn get_instance(&self, vm: &Resource) -> Result<model::Instance> {
        self.look_up(vm).await
    }

    pub(super) async fn get_disk(&self, disk: &Resource) -> Result<model::Disk> {
        self.look_up(disk).await
    }

    pub(super) async fn get_image(&self, image: &Resource) -> Result<model::Image> {
        self.look_up(image).await
    }

    async fn look_up<T: DeserializeOwned>(&self, resource: &Resource) -> Result<T> {
        let action = format!("looking up {resource} in project {}", resource.project());
        ComputeRequest::get(resource.path())
            .call(&self.cloud, &action)
            .await
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Project {
    common_instance_metadata: Option<model::Metadata>,
}

pub(super) fn word(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
