//! A pool's instance group managers, which live in Compute and alone know its size.

use std::collections::BTreeMap;

use super::path::ClusterPath;
use crate::compute;

#[derive(Debug)]
pub(super) struct Groups {
    project: String,
    prefix: String,
    by_zone: BTreeMap<String, Group>,
}

#[derive(Debug)]
struct Group {
    name: String,
    url: String,
}

impl Groups {
    pub(super) fn new(cluster: &ClusterPath, pool: &str) -> Self {
        // GKE shortens the two names to 32 characters in all.
        let cluster_length = cluster
            .name
            .len()
            .min(32_usize.saturating_sub(pool.len()).max(16));
        let pool_length = 32 - cluster_length;
        let prefix = format!("gke-{:.cluster_length$}-{pool:.pool_length$}", cluster.name);
        Self {
            project: cluster.project.clone(),
            prefix,
            by_zone: BTreeMap::new(),
        }
    }

    /// Groups of the same sizes under new names.
    pub(super) fn duplicate(&self, compute: &mut compute::State) -> Self {
        let mut twin = Self {
            project: self.project.clone(),
            prefix: self.prefix.clone(),
            by_zone: BTreeMap::new(),
        };
        for (zone, size) in self.sizes(compute) {
            twin.resize(compute, &zone, size);
        }
        twin
    }

    pub(super) fn urls(&self) -> impl Iterator<Item = &str> {
        self.by_zone.values().map(|group| group.url.as_str())
    }

    pub(super) fn sizes(&self, compute: &compute::State) -> BTreeMap<String, u64> {
        self.count(compute, compute::Group::size)
    }

    pub(super) fn running(&self, compute: &compute::State) -> BTreeMap<String, u64> {
        self.count(compute, compute::Group::running)
    }

    fn count(
        &self,
        compute: &compute::State,
        of: fn(&compute::Group) -> u64,
    ) -> BTreeMap<String, u64> {
        let count = |(zone, group): (&String, &Group)| {
            Some((
                zone.clone(),
                of(compute.group(&self.project, zone, &group.name)?),
            ))
        };
        self.by_zone.iter().filter_map(count).collect()
    }

    /// Calls `change` with each zone and its group.
    pub(super) fn change(
        &self,
        compute: &mut compute::State,
        change: impl Fn(&str, &mut compute::Group),
    ) {
        for (zone, group) in &self.by_zone {
            if let Some(group) = compute.group_mut(&self.project, zone, &group.name) {
                change(zone, group);
            }
        }
    }

    /// Brings up every node that is missing, unless new nodes are held.
    pub(super) fn start(&self, compute: &mut compute::State) {
        if !compute.holds_new_nodes {
            self.change(compute, |_, group| group.set_started(group.size()));
        }
    }

    pub(super) fn node_count(&self, compute: &compute::State) -> u64 {
        self.sizes(compute)
            .into_values()
            .fold(0, u64::saturating_add)
    }

    /// Makes the zone's group if there is none.
    pub(super) fn resize(&mut self, compute: &mut compute::State, zone: &str, size: u64) {
        let name = match self.by_zone.remove(zone) {
            Some(group) => group.name,
            None => format!("{}-{:08x}-grp", self.prefix, fastrand::u32(..)),
        };
        let url = compute.put_group(&self.project, zone, &name, size);
        self.by_zone.insert(zone.to_owned(), Group { name, url });
    }

    /// Leaves one group in each of `zones`. Only the new ones get `size`.
    pub(super) fn spread(&mut self, compute: &mut compute::State, zones: &[&str], size: u64) {
        for (zone, group) in self
            .by_zone
            .extract_if(.., |zone, _| !zones.contains(&zone.as_str()))
        {
            compute.remove_group(&self.project, &zone, &group.name);
        }
        for zone in zones {
            if !self.by_zone.contains_key(*zone) {
                self.resize(compute, zone, size);
            }
        }
    }

    pub(super) fn delete(mut self, compute: &mut compute::State) {
        self.spread(compute, &[], 0);
    }
}
