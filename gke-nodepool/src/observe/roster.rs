//! A cluster's pools from one list call, indexed for finding a spec's.

use std::collections::HashMap;

use gcp_types::{Error, ErrorKind, Result};

use crate::google::Google;
use crate::{ClusterId, NodePoolSpec, ObservedPool, PoolName};

/// The pools of a cluster, without their node counts.
#[derive(Debug, Default)]
pub(crate) struct Roster {
    by_name: HashMap<PoolName, ObservedPool>,
    by_mark: HashMap<String, Vec<PoolName>>,
}

impl Roster {
    pub(crate) async fn read(google: &Google, cluster: &ClusterId) -> Result<Self> {
        let listed = google.list_pools(cluster).await?.into_iter();
        Ok(Self::of(
            listed.map(|(id, pool)| ObservedPool::from_json(id, pool)),
        ))
    }

    pub(crate) fn of(pools: impl IntoIterator<Item = ObservedPool>) -> Self {
        let mut roster = Self::default();
        for pool in pools {
            let name = pool.id().name().clone();
            if let Some(prefix) = pool.name_prefix() {
                let marked = roster.by_mark.entry(prefix.to_owned()).or_default();
                marked.push(name.clone());
            }
            roster.by_name.insert(name, pool);
        }
        roster
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = &ObservedPool> {
        self.by_name.values()
    }

    pub(crate) fn named(&self, name: &PoolName) -> Option<&ObservedPool> {
        self.by_name.get(name)
    }

    /// The pools with the mark of a name prefix.
    pub(crate) fn marked(&self, prefix: &str) -> Vec<&ObservedPool> {
        let names = self.by_mark.get(prefix).into_iter().flatten();
        names.filter_map(|name| self.named(name)).collect()
    }

    /// The pool with the spec's mark, or else the one with its name.
    pub(crate) fn pool_of(&self, spec: &NodePoolSpec) -> Result<Option<&ObservedPool>> {
        let marked = spec
            .name_prefix()
            .and_then(|prefix| self.by_mark.get_key_value(prefix));
        let name = match marked.map(|(prefix, names)| (prefix, names.as_slice())) {
            None => spec.id().name(),
            Some((_, [name])) => name,
            Some((prefix, names)) => return Err(ambiguous(spec.id().cluster_id(), prefix, names)),
        };
        Ok(self.by_name.get(name))
    }
}

fn ambiguous(cluster: &ClusterId, prefix: &str, names: &[PoolName]) -> Error {
    let mut names: Vec<&str> = names.iter().map(PoolName::as_str).collect();
    names.sort_unstable();
    let message = format!(
        "several pools of {cluster} have the mark of namePrefix {prefix:?}: {}",
        names.join(", ")
    );
    Error::new(ErrorKind::Conflict, message)
        .with_advice("delete all but one, or give the spec the name of one in place of the prefix")
}
