//! Setting up and looking at GKE from a test, without a request.

use std::collections::BTreeMap;
use std::fmt::Display;

use gcp_types::Result;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::{not_found, require};
use super::json::{entries, fill, set};
use super::methods::{check_location, check_project};
use super::path::ClusterPath;
use super::pool::Pool;
use super::{defaults, limits, schema};
use crate::Emulator;

/// GKE. A cluster is named `projects/P/locations/L/clusters/C`, and a pool by that followed by
/// `/nodePools/N`, which is how a `PoolId` of `gke-nodepool` prints.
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
    pub fn put_node_pool(&self, pool: &(impl Display + ?Sized), resource: Value) -> Result<()> {
        let pool = pool.to_string();
        let (path, name) = ClusterPath::parse_pool(&pool)?;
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
    pub fn node_pool(&self, pool: &(impl Display + ?Sized)) -> Option<Value> {
        let world = self.shared.world();
        let (cluster, pool) = world.gke.find_pool(&pool.to_string())?;
        Some(cluster.show_pool(pool))
    }

    /// The number of nodes in each of the pool's zones, or `None` if there is no such pool.
    pub fn node_pool_sizes(&self, pool: &(impl Display + ?Sized)) -> Option<BTreeMap<String, u64>> {
        let world = self.shared.world();
        let (_, pool) = world.gke.find_pool(&pool.to_string())?;
        Some(pool.groups.sizes(&world.compute))
    }

    /// Resizes one zone of a pool as the autoscaler does: the pool's fields and etag stay the same.
    ///
    /// # Errors
    /// If the pool is missing or is not in that zone.
    pub fn set_node_pool_size(
        &self,
        pool: &(impl Display + ?Sized),
        zone: &str,
        nodes: u64,
    ) -> Result<()> {
        let pool = pool.to_string();
        let (path, name) = ClusterPath::parse_pool(&pool)?;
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
    pub fn node_recreations(&self, pool: &(impl Display + ?Sized)) -> Option<u32> {
        let world = self.shared.world();
        let (_, pool) = world.gke.find_pool(&pool.to_string())?;
        Some(pool.recreations)
    }
}
