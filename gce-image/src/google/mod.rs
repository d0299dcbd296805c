//! Compute Engine, in the engine's terms. Nothing else uses Google's generated clients.

mod catalog;
mod console;
#[cfg(feature = "template")]
pub(crate) mod data;
mod edits;
mod grpc;
mod history;
mod http;
mod images;
mod inventory;
pub(crate) mod kms;
mod lookups;
mod mutation;
pub(crate) mod os_login;
mod preview;
mod removal;
mod send;
mod shape;
mod sharing;
mod storage;

use std::time::Duration;

use gcp_types::internal::{Call, client, for_clean_up, send_json};
use gcp_types::{Cloud, ErrorKind, Location, Result, RetryPolicy, Service};
use google_cloud_compute_v1::client::{
    Disks, GlobalOperations, Images, Instances, RegionDisks, RegionOperations, ZoneOperations,
};
use google_cloud_gax::error::Error as ClientError;
use reqwest::Method;
use serde::de::DeserializeOwned;

pub(crate) use catalog::FoundMachineType;
pub(crate) use history::Interruption;
pub(crate) use images::FoundImage;
pub(crate) use inventory::{Inventory, Item, linked_resource};
pub(crate) use lookups::VmState;
pub(crate) use mutation::{Mutation, Progress};
pub(crate) use preview::Preview;
pub(crate) use removal::{Removal, Sighting};
pub(crate) use shape::Shape;
pub(crate) use storage::{Object, Upload, upload_text};

use crate::Resource;

/// The clients that a build needs. They are shared with every other user of the same cloud.
///
/// Each generated client reads the system's certificates and has connections of its own. So those
/// that few builds need are made on first use, and simple look-ups go through [`Self::read`].
#[derive(Clone, Debug)]
pub(crate) struct Compute {
    cloud: Cloud,
    attribute_quota: console::AttributeQuota,
    images: Images,
    instances: Instances,
    global_operations: GlobalOperations,
    zone_operations: ZoneOperations,
}

impl Compute {
    pub(crate) async fn new(cloud: &Cloud) -> Result<Self> {
        let service = Service::Compute;
        let (images, instances, global_operations, zone_operations) = tokio::try_join!(
            client(cloud, service, Images::builder),
            client(cloud, service, Instances::builder),
            client(cloud, service, GlobalOperations::builder),
            client(cloud, service, ZoneOperations::builder),
        )?;
        Ok(Self {
            cloud: cloud.clone(),
            attribute_quota: console::AttributeQuota::default(),
            images,
            instances,
            global_operations,
            zone_operations,
        })
    }

    async fn disks(&self) -> Result<Disks> {
        client(&self.cloud, Service::Compute, Disks::builder).await
    }

    async fn region_disks(&self) -> Result<RegionDisks> {
        client(&self.cloud, Service::Compute, RegionDisks::builder).await
    }

    async fn region_operations(&self) -> Result<RegionOperations> {
        client(&self.cloud, Service::Compute, RegionOperations::builder).await
    }

    /// Gets what is at `path`, which starts with `projects/` and holds only validated names.
    async fn read<T: DeserializeOwned>(&self, call: Call<'_>, path: &str) -> Result<T> {
        let path = format!("/compute/v1/{path}");
        let get = || async {
            let json = send_json(&self.cloud, Service::Compute, Method::GET, &path, None).await?;
            serde_json::from_value(json).map_err(ClientError::deser)
        };
        call.send(get).await
    }

    /// Retries passing failures for `deadline`, whatever the cloud's policy says, and does not
    /// queue behind other work for the rate limit.
    pub(crate) fn keep_trying_for(&mut self, deadline: Duration) {
        let policy = self.cloud.retry();
        let patient = RetryPolicy::builder()
            .first_pause(policy.first_pause())
            .longest_pause(policy.longest_pause())
            .attempt_timeout(policy.attempt_timeout())
            .deadline(deadline);
        self.cloud = for_clean_up(&self.cloud.with_retry(patient.build()));
    }

    pub(crate) fn cloud(&self) -> &Cloud {
        &self.cloud
    }
}

/// A resource's project, zone or region, and name, as the generated clients take them.
fn address(resource: &Resource) -> (&str, &str, &str) {
    let place = resource.location().map_or("", Location::as_str);
    (resource.project().as_str(), place, resource.name().as_str())
}

fn not_in_compute(resource: &Resource) -> gcp_types::Error {
    let message = format!("{resource} is not a resource of Compute Engine");
    gcp_types::Error::new(ErrorKind::InvalidInput, message)
}

fn if_found<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}
