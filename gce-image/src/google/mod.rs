//! Compute Engine, in the engine's terms. Nothing else uses Google's generated clients.

mod lookups;
mod mutation;
mod shape;

use std::time::Duration;

use gcp_types::internal::client;
use gcp_types::{Cloud, ErrorKind, Result, RetryPolicy, Service, Zone};
use google_cloud_compute_v1::client::{
    Disks, GlobalOperations, Images, Instances, ZoneOperations, Zones,
};

pub(crate) use lookups::{FoundImage, VmState};
pub(crate) use mutation::{Mutation, Progress};
pub(crate) use shape::Shape;

use crate::Resource;

/// The clients that a build needs. They are shared with every other user of the same cloud.
#[derive(Clone, Debug)]
pub(crate) struct Compute {
    cloud: Cloud,
    disks: Disks,
    images: Images,
    instances: Instances,
    zones: Zones,
    global_operations: GlobalOperations,
    zone_operations: ZoneOperations,
}

impl Compute {
    pub(crate) async fn new(cloud: &Cloud) -> Result<Self> {
        let (disks, images, instances, zones, global_operations, zone_operations) = tokio::try_join!(
            client(cloud, Service::Compute, Disks::builder),
            client(cloud, Service::Compute, Images::builder),
            client(cloud, Service::Compute, Instances::builder),
            client(cloud, Service::Compute, Zones::builder),
            client(cloud, Service::Compute, GlobalOperations::builder),
            client(cloud, Service::Compute, ZoneOperations::builder),
        )?;
        Ok(Self {
            cloud: cloud.clone(),
            disks,
            images,
            instances,
            zones,
            global_operations,
            zone_operations,
        })
    }

    /// Retries passing failures for `deadline`, whatever the cloud's policy says.
    pub(crate) fn keep_trying_for(&mut self, deadline: Duration) {
        let policy = self.cloud.retry();
        let patient = RetryPolicy::builder()
            .first_pause(policy.first_pause())
            .longest_pause(policy.longest_pause())
            .attempt_timeout(policy.attempt_timeout())
            .deadline(deadline);
        self.cloud = self.cloud.with_retry(patient.build());
    }

    pub(crate) fn cloud(&self) -> &Cloud {
        &self.cloud
    }
}

/// A resource's project, zone and name, as the generated clients take them.
fn address(resource: &Resource) -> (&str, &str, &str) {
    let zone = resource.zone().map_or("", Zone::as_str);
    (resource.project().as_str(), zone, resource.name().as_str())
}

fn if_found<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}
