//! Look-ups of what a build uses but does not make.

use gcp_types::internal::ComputeRequest;
use gcp_types::{ProjectId, Region, ResourceName, Result, Zone};
use serde_json::Value;

use super::{Compute, if_found};

#[derive(Debug)]
pub(crate) struct FoundMachineType {
    pub(crate) name: String,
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
        name: &str,
    ) -> Result<Option<FoundMachineType>> {
        let path = format!("projects/{project}/zones/{zone}/machineTypes/{name}");
        let action = format!("looking up machine type {name} in {zone}");
        let found = if_found(
            ComputeRequest::get(path)
                .call::<Value>(&self.cloud, &action)
                .await,
        )?;
        Ok(found.map(|found| FoundMachineType {
            name: name.to_owned(),
            architecture: text(&found["architecture"]),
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
        let found = if_found(
            ComputeRequest::get(path)
                .call::<Value>(&self.cloud, &action)
                .await,
        )?;
        Ok(found.map(|found| FoundAddress {
            ip: text(&found["address"]),
            is_internal: found["addressType"] == "INTERNAL",
            is_in_use: found["status"] == "IN_USE",
        }))
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
