//! GKE v1 and v1beta1: clusters to read, and node pools with their operations.

mod busy;
mod cluster;
mod defaults;
mod errors;
mod groups;
mod json;
mod limits;
mod methods;
mod nodes;
mod operation;
mod path;
mod pod_range;
mod pool;
mod schema;
mod seeding;
mod update;
mod version;
mod write_limit;

use std::collections::BTreeMap;

pub use self::busy::{BusyMessage, ClusterOperation};
use self::cluster::Cluster;
pub(crate) use self::methods::register;
use self::operation::Ending;
use self::path::ClusterPath;
use self::pool::Pool;
use self::schema::ExtraFields;
use crate::inspect::{Resource, ResourceKind};
use crate::server::ApiError;
use crate::world::{Shared, World};
use crate::{DEMO_PROJECT, DEMO_ZONE};

#[derive(Debug, Default)]
pub(crate) struct State {
    clusters: BTreeMap<ClusterPath, Cluster>,
    extra_fields: ExtraFields,
    write_limit: Option<write_limit::WriteLimit>,
}

impl State {
    pub(crate) fn resources(&self) -> Vec<Resource> {
        let mut resources = Vec::new();
        for (path, cluster) in &self.clusters {
            resources.push(Resource::new(
                ResourceKind::Cluster,
                path.to_string(),
                cluster.resource(),
            ));
            for (name, pool) in &cluster.pools {
                let path = format!("{path}/nodePools/{name}");
                resources.push(Resource::new(
                    ResourceKind::NodePool,
                    path,
                    cluster.show_pool(pool),
                ));
            }
        }
        resources
    }

    /// By its full name.
    fn find_pool(&self, pool: &str) -> Option<(&Cluster, &Pool)> {
        let (path, name) = ClusterPath::parse_pool(pool).ok()?;
        let cluster = self.clusters.get(&path)?;
        Some((cluster, cluster.pools.get(name)?))
    }

    fn cluster(&mut self, path: &ClusterPath) -> Result<&mut Cluster, ApiError> {
        self.clusters
            .get_mut(path)
            .ok_or_else(|| errors::not_found(path.canonical()))
    }
}

impl World {
    fn end_gke_operation(&mut self, cluster: &ClusterPath, name: &str, ending: &Ending) {
        if let Some(cluster) = self.gke.clusters.get_mut(cluster) {
            cluster.end(name, ending, &mut self.compute);
            cluster.note_running_nodes(&self.compute);
        }
    }
}

pub(crate) fn seed(shared: &Shared) {
    let path = ClusterPath::new(DEMO_PROJECT, DEMO_ZONE, "demo");
    shared
        .world()
        .gke
        .clusters
        .insert(path.clone(), Cluster::new(path));
}
