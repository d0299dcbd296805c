//! Which nodes are really up, whatever their pool's status says.

use std::collections::BTreeMap;

use gcp_types::Result;

use super::cluster::Cluster;
use super::errors::{not_found, require};
use super::operation::Work;
use super::path::ClusterPath;
use crate::{Emulator, compute};

impl Cluster {
    fn running_nodes(&self, compute: &compute::State) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::<String, u64>::new();
        for (zone, nodes) in self
            .pools
            .values()
            .flat_map(|pool| pool.groups.running(compute))
        {
            let total = totals.entry(zone).or_default();
            *total = total.saturating_add(nodes);
        }
        totals
    }

    /// To be called after whatever may take nodes away.
    pub(super) fn note_running_nodes(&mut self, compute: &compute::State) {
        let Some(mut fewest) = self.fewest_running.take() else {
            return;
        };
        let now = self.running_nodes(compute);
        for (zone, nodes) in &mut fewest {
            *nodes = now.get(zone).map_or(0, |now| *now.min(nodes));
        }
        self.fewest_running = Some(fewest);
    }
}

impl Emulator {
    /// Until [`release_nodes`](Self::release_nodes), the nodes that any pool gains stay in
    /// creation. Operations succeed all the same, and pools become `RUNNING`.
    pub fn hold_new_nodes(&self) {
        self.shared.world().compute.holds_new_nodes = true;
    }

    /// Ends [`hold_new_nodes`](Self::hold_new_nodes), and brings up the missing nodes of every
    /// pool that is not still being created.
    pub fn release_nodes(&self) {
        let world = &mut *self.shared.world();
        world.compute.holds_new_nodes = false;
        for cluster in world.gke.clusters.values_mut() {
            for (name, pool) in &mut cluster.pools {
                let is_being_created = cluster.running.iter().any(|operation| {
                    matches!(operation.work, Work::Create) && operation.pool.as_ref() == Some(name)
                });
                if !is_being_created {
                    pool.all_groups()
                        .for_each(|groups| groups.start(&mut world.compute));
                }
            }
        }
    }

    /// Leaves this many of a pool's nodes up in one zone, and the rest in creation. The pool's
    /// size and status stay the same.
    ///
    /// # Errors
    /// If the pool is missing, is not in that zone, or has fewer nodes there.
    #[doc(hidden)]
    pub fn set_running_nodes(&self, pool: &str, zone: &str, nodes: u64) -> Result<()> {
        let (path, name) = ClusterPath::parse_pool(pool)?;
        let world = &mut *self.shared.world();
        let cluster = world.gke.cluster(&path)?;
        let groups = &cluster.pool(name)?.groups;
        let size = (groups.sizes(&world.compute).remove(zone))
            .ok_or_else(|| not_found(format_args!("node pool \"{name}\" is not in zone {zone}")))?;
        require(
            nodes <= size,
            format_args!("node pool \"{name}\" has only {size} nodes in zone {zone}"),
        )?;
        groups.change(&mut world.compute, |its_zone, group| {
            if its_zone == zone {
                group.set_started(nodes);
            }
        });
        cluster.note_running_nodes(&world.compute);
        Ok(())
    }

    /// How many of the pool's nodes are up and not being deleted, in each of its zones, or `None`
    /// if there is no such pool.
    #[doc(hidden)]
    pub fn running_nodes(&self, pool: &str) -> Option<BTreeMap<String, u64>> {
        let world = self.shared.world();
        let (_, pool) = world.gke.find_pool(pool)?;
        Some(pool.groups.running(&world.compute))
    }

    /// The fewest [running nodes](Self::running_nodes) that the cluster's pools had together at any
    /// moment since the last call, in each zone that they were in then. The first call gives the
    /// present numbers.
    ///
    /// # Errors
    /// If the cluster is missing.
    #[doc(hidden)]
    pub fn take_fewest_running_nodes(&self, cluster: &str) -> Result<BTreeMap<String, u64>> {
        let world = &mut *self.shared.world();
        let cluster = world.gke.cluster(&ClusterPath::parse(cluster)?)?;
        let now = cluster.running_nodes(&world.compute);
        Ok(cluster.fewest_running.replace(now.clone()).unwrap_or(now))
    }
}
