//! Setting up and looking at GKE from a test, without a request.

use std::collections::BTreeMap;
use std::sync::Arc;

use gcp_types::Result;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::{not_found, require};
use super::json::{entries, fill, set};
use super::methods::{check_location, check_project};
use super::operation::{Ending, Operation, Work};
use super::path::ClusterPath;
use super::pool::Pool;
use super::{defaults, limits, schema};
use crate::Emulator;
use crate::world::Shared;

/// GKE. A cluster is named `projects/P/locations/L/clusters/C`, and a pool by that followed by
/// `/nodePools/N`.
impl Emulator {
    /// Adds a cluster, or changes one. Each field of `settings`, a `Cluster` of the REST API,
    /// replaces the cluster's own.
    ///
    /// A new cluster has no pools and no release channel, and has Workload Identity. In a region
    /// it spans three zones.
    ///
    /// # Errors
    /// If the name is malformed, its project or location is unknown, a field has the wrong type,
    /// or `settings` has pools.
    pub fn put_cluster(&self, cluster: &str, settings: Value) -> Result<()> {
        let path = ClusterPath::parse(cluster)?;
        let world = &mut *self.shared.world();
        check_project(&world.compute, &path.project)?;
        check_location(&path.location)?;
        limits::check_name("The cluster name", &path.name)?;
        let settings = schema::read_seed("Cluster", &settings, &mut world.gke.extra_fields)?;
        require(
            settings.get("nodePools").is_none(),
            "add a cluster's pools with put_node_pool",
        )?;
        let cluster = world
            .gke
            .clusters
            .entry(path.clone())
            .or_insert_with(|| Cluster::new(path));
        for (key, value) in entries(&settings) {
            set(&mut cluster.settings, key, value.clone());
        }
        Ok(())
    }

    /// Adds a pool or overwrites one, at once, from a `NodePool` of the REST API.
    ///
    /// GKE's defaults are filled in, but its limits are not checked until a request changes the
    /// pool. The name, links and etag are the emulator's. Unknown fields are kept, and from then on
    /// requests may carry them, as with a newer GKE. A zone that is new to the pool gets
    /// `initialNodeCount` nodes.
    ///
    /// # Errors
    /// If the name is malformed, the cluster is missing, or a field has the wrong type.
    pub fn put_node_pool(&self, pool: &str, resource: Value) -> Result<()> {
        let (path, name) = ClusterPath::parse_pool(pool)?;
        limits::check_name("The pool name", name)?;
        let world = &mut *self.shared.world();
        let mut resource = schema::read_seed("NodePool", &resource, &mut world.gke.extra_fields)?;
        let cluster = world.gke.cluster(&path)?;
        resource["name"] = name.into();
        set(&mut resource, "selfLink", Value::Null);
        fill(&mut resource, &json!({"status": "RUNNING"}));
        defaults::complete(&mut resource, cluster);
        let pool = cluster
            .pools
            .entry(name.to_owned())
            .or_insert_with(|| Pool::new(&path, name));
        pool.store(resource, &mut world.compute);
        cluster.note_running_nodes(&world.compute);
        Ok(())
    }

    /// The pool as `nodePools.get` would answer, or `None` if there is no such pool.
    pub fn node_pool(&self, pool: &str) -> Option<Value> {
        let (path, name) = ClusterPath::parse_pool(pool).ok()?;
        self.shared
            .world()
            .gke
            .clusters
            .get(&path)?
            .show_named_pool(name)
            .ok()
    }

    /// The number of nodes in each of the pool's zones, or `None` if there is no such pool.
    pub fn node_pool_sizes(&self, pool: &str) -> Option<BTreeMap<String, u64>> {
        let (path, name) = ClusterPath::parse_pool(pool).ok()?;
        let world = self.shared.world();
        Some(
            world
                .gke
                .clusters
                .get(&path)?
                .pools
                .get(name)?
                .groups
                .sizes(&world.compute),
        )
    }

    /// Resizes one zone of a pool as the autoscaler does: the pool's fields and etag stay the same.
    ///
    /// # Errors
    /// If the pool is missing or is not in that zone.
    pub fn set_node_pool_size(&self, pool: &str, zone: &str, nodes: u64) -> Result<()> {
        let (path, name) = ClusterPath::parse_pool(pool)?;
        let world = &mut *self.shared.world();
        let cluster = world.gke.cluster(&path)?;
        let groups = &mut cluster.pool(name)?.groups;
        if !groups.sizes(&world.compute).contains_key(zone) {
            return Err(
                not_found(format_args!("node pool \"{name}\" is not in zone {zone}")).into(),
            );
        }
        groups.resize(&mut world.compute, zone, nodes);
        cluster.note_running_nodes(&world.compute);
        Ok(())
    }

    /// How many updates have replaced all of the pool's nodes, or `None` if there is no such pool.
    pub fn node_recreations(&self, pool: &str) -> Option<u32> {
        let (path, name) = ClusterPath::parse_pool(pool).ok()?;
        Some(
            self.shared
                .world()
                .gke
                .clusters
                .get(&path)?
                .pools
                .get(name)?
                .recreations,
        )
    }

    /// Starts a control plane upgrade, as GKE may at any time. Until it is finished, every change
    /// to the cluster's pools is refused with `message`.
    ///
    /// # Errors
    /// If the cluster is missing.
    pub fn start_cluster_operation(
        &self,
        cluster: &str,
        message: BusyMessage,
    ) -> Result<ClusterOperation> {
        let cluster = ClusterPath::parse(cluster)?;
        let operation = Operation::new(&cluster, None, "UPGRADE_MASTER", Work::Cluster(message));
        let name = operation.name.clone();
        self.shared
            .world()
            .gke
            .cluster(&cluster)?
            .running
            .push(operation);
        Ok(ClusterOperation {
            shared: self.shared.clone(),
            cluster,
            name,
        })
    }

    /// Sets how many operations may run in a cluster at once; one more gets a 429. The default is 100.
    ///
    /// # Errors
    /// If the cluster is missing.
    pub fn limit_cluster_operations(&self, cluster: &str, limit: usize) -> Result<()> {
        self.shared
            .world()
            .gke
            .cluster(&ClusterPath::parse(cluster)?)?
            .operation_limit = limit;
        Ok(())
    }
}

/// How GKE words its refusal while a cluster is busy. Both are a 400 `FAILED_PRECONDITION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BusyMessage {
    /// "Cluster is running incompatible operation …", with the reason `CLUSTER_ALREADY_HAS_OPERATION`.
    IncompatibleOperation,
    /// The older "Operation … is currently upgrading cluster …", with no details.
    CurrentlyUpgrading,
}

/// An operation that keeps a cluster busy. Dropping this handle leaves it running.
#[must_use = "the cluster stays busy until `finish` is called"]
pub struct ClusterOperation {
    shared: Arc<Shared>,
    cluster: ClusterPath,
    name: String,
}

impl ClusterOperation {
    /// The name that refusals quote and `operations.get` takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Ends the operation successfully.
    pub fn finish(self) {
        self.shared
            .world()
            .end_gke_operation(&self.cluster, &self.name, &Ending::Done);
    }
}

impl std::fmt::Debug for ClusterOperation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClusterOperation")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
