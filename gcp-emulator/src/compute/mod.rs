//! Compute Engine v1.
//!
//! Resources are kept as the JSON that the API gives, beside what the API does not show.

/// The request line of a method under a zone.
macro_rules! zonal {
    ($verb:literal, $rest:literal) => {
        concat!(
            $verb,
            " /compute/v1/projects/{project}/zones/{zone}/",
            $rest
        )
    };
}

/// The request line of a method under a region.
macro_rules! regional {
    ($verb:literal, $rest:literal) => {
        concat!(
            $verb,
            " /compute/v1/projects/{project}/regions/{region}/",
            $rest
        )
    };
}

/// The request line of a method under `global`.
macro_rules! global {
    ($verb:literal, $rest:literal) => {
        concat!($verb, " /compute/v1/projects/{project}/global/", $rest)
    };
}

mod addresses;
mod catalog;
mod demo_vm;
mod disk_types;
mod disks;
mod encryption;
mod errors;
mod filter;
mod groups;
mod image_edits;
mod image_iam;
mod image_seeding;
mod images;
mod imaging_rate;
mod instances;
mod labels;
mod listing;
mod messages;
mod metadata;
mod operations;
mod places;
mod policies;
mod projects;
mod public_images;
mod rules;
mod scope;
mod shape;
mod source;
mod stamps;
mod store;

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use uuid::Uuid;

pub(crate) use self::catalog::{has_accelerator_type, has_machine_type, is_zone, zones_of};
pub(crate) use self::groups::Group;
pub use self::policies::Policy;
use self::store::Store;
use crate::guest::ActivityLog;
use crate::server::{ApiError, Routes};
use crate::{DEMO_PROJECT, Resource, ResourceKind};

#[derive(Debug, Default)]
pub(crate) struct State {
    projects: Store<Value>,
    policies: HashSet<Policy>,
    addresses: Store<addresses::StaticAddress>,
    images: Store<images::Image>,
    disks: Store<disks::Disk>,
    instances: Store<instances::Instance>,
    groups: Store<Group>,
    /// Whether the instances that groups gain stay in creation.
    pub(crate) holds_new_nodes: bool,
    operations: Store<operations::Operation>,
    /// The path of the operation that each project and `requestId` started.
    operations_by_request: HashMap<(String, Uuid), String>,
    activity_by_name: HashMap<String, ActivityLog>,
}

pub(crate) fn register(routes: &mut Routes) {
    addresses::register(routes);
    disks::register(routes);
    groups::register(routes);
    image_edits::register(routes);
    image_iam::register(routes);
    images::register(routes);
    instances::register(routes);
    operations::register(routes);
    places::register(routes);
    projects::register(routes);
}

impl State {
    /// Adds the demo project and the public images.
    pub(crate) fn seed(&mut self) -> Result<(), ApiError> {
        self.add_project(DEMO_PROJECT)?;
        public_images::seed(self)
    }

    pub(crate) fn resources(&self) -> Vec<Resource> {
        let instances = self
            .instances
            .iter()
            .map(|(path, vm)| (ResourceKind::Instance, path, &vm.json));
        let disks = self
            .disks
            .iter()
            .map(|(path, disk)| (ResourceKind::Disk, path, &disk.json));
        let images = self
            .images
            .iter()
            .map(|(path, image)| (ResourceKind::Image, path, &image.json));
        let groups = self
            .groups
            .iter()
            .map(|(path, group)| (ResourceKind::InstanceGroupManager, path, group.show()));
        (instances.chain(disks).chain(images))
            .map(|(kind, path, json)| (kind, path, json.clone()))
            .chain(groups)
            .filter(|(_, path, _)| !path.split('/').nth(1).is_some_and(public_images::is_public))
            .map(|(kind, path, json)| Resource::new(kind, path, json))
            .collect()
    }
}
