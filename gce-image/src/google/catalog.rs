//! Look-ups of what a build uses but does not make.

use gcp_types::internal::Call;
use gcp_types::{ProjectId, Region, ResourceName, Result, Zone};
use google_cloud_compute_v1::model::{Address, MachineType};

use super::lookups::word;
use super::{Compute, if_found};

#[derive(Debug)]
pub(crate) struct FoundMachineType {
    pub(crate) name: ResourceName,
    /// `X86_64`, `ARM64`, or empty if Google does not say.
    pub(crate) architecture: String,
}

#[derive(Debug)]
pub(crate) struct FoundAddress {
    pub(crate) ip: String,
    pub(crate) is_internal: bool,
    pub(crate) is_in_use: bool,
}

impl Compute {
    pub(crate) async fn machine_type(
        &self,
        project: &ProjectId,
        zone: &Zone,
        name: &ResourceName,
    ) -> Result<Option<FoundMachineType>> {
        let path = format!("projects/{project}/zones/{zone}/machineTypes/{name}");
        let action = format!("looking up machine type {name} in {zone}");
        let call = Call::new(&self.cloud, action);
        let found = if_found(self.read::<MachineType>(call, &path).await)?;
        Ok(found.map(|found| FoundMachineType {
            name: name.clone(),
            architecture: word(found.architecture),
        }))
    }

    pub(crate) async fn static_address(
        &self,
        project: &ProjectId,
        region: &Region,
        name: &ResourceName,
    ) -> Result<Option<FoundAddress>> {
        let path = format!("projects/{project}/regions/{region}/addresses/{name}");
        let action = format!("looking up address {name} in {region}");
        let call = Call::new(&self.cloud, action);
        let found = if_found(self.read::<Address>(call, &path).await)?;
        Ok(found.map(|found| FoundAddress {
            ip: word(found.address),
            is_internal: word(found.address_type) == "INTERNAL",
            is_in_use: word(found.status) == "IN_USE",
        }))
    }
}
