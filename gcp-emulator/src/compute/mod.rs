//! Compute Engine v1.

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

mod catalog;
mod errors;
mod filter;
mod groups;
mod listing;
mod places;
mod rules;
mod scope;
mod stamps;
mod store;

use serde_json::Value;

pub(crate) use self::catalog::{has_machine_type, is_zone, zones_of};
use self::store::Store;
use crate::server::Routes;
use crate::{Resource, ResourceKind};

#[derive(Debug, Default)]
pub(crate) struct State {
    groups: Store<Value>,
}

pub(crate) fn register(routes: &mut Routes) {
    groups::register(routes);
    places::register(routes);
}

impl State {
    pub(crate) fn has_project(&self, project: &str) -> bool {
        project == crate::DEMO_PROJECT
    }

    pub(crate) fn resources(&self) -> Vec<Resource> {
        let groups = self.groups.iter();
        groups
            .map(|(path, group)| {
                Resource::new(ResourceKind::InstanceGroupManager, path, group.clone())
            })
            .collect()
    }
}
