//! The entry point.

use std::sync::Arc;

use gcp_types::{Cloud, ErrorKind, Input, Result};

use crate::google::{Gate, Google};
use crate::{ClusterId, NodePoolSpec, ObservedPool, Plan, PoolId, observe, survey};

/// Reads and changes the node pools of any project that a [`Cloud`] can reach.
///
/// Clones are cheap, and share one budget for polling GKE's operations.
#[derive(Clone, Debug)]
pub struct NodePools {
    pub(crate) google: Google,
}

impl NodePools {
    /// Makes no call.
    pub fn new(cloud: &Cloud) -> Self {
        Self {
            google: Google::new(cloud),
        }
    }

    /// A handle whose every write asks `gate` last.
    pub(crate) fn gated(&self, gate: Arc<dyn Gate>) -> Self {
        Self {
            google: self.google.gated(gate),
        }
    }

    /// Reads a pool, given as a [`PoolId`] or as its text, with its node count in each zone.
    ///
    /// A caller who may not read Compute Engine's instance groups gets the pool without counts.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the pool does not exist, and [`ErrorKind::MissingDependency`] if
    /// its cluster does not.
    pub async fn get(&self, pool: impl Into<Input<PoolId>>) -> Result<ObservedPool> {
        let id = pool.into().into_result()?;
        match observe::get(&self.google, &id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.google.require_cluster(id.cluster_id()).await?;
                Err(error)
            }
            pool => pool,
        }
    }

    /// Reads all the pools of a cluster, given as a [`ClusterId`] or as its text, in order of name.
    ///
    /// A caller who may not list Compute Engine's instance groups gets the pools without counts.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::MissingDependency`] if the cluster does not exist.
    pub async fn list(&self, cluster: impl Into<Input<ClusterId>>) -> Result<Vec<ObservedPool>> {
        let cluster = cluster.into().into_result()?;
        observe::list(&self.google, &cluster).await
    }

    /// Reads the pool that `spec` describes, if there is one: by its name, or by the mark of its
    /// [name prefix](crate::NodePoolSpecBuilder::name_prefix).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::MissingDependency`] if the cluster does not exist, and [`ErrorKind::Conflict`]
    /// if several pools have the mark.
    pub async fn find(&self, spec: &NodePoolSpec) -> Result<Option<ObservedPool>> {
        observe::find_for(&self.google, spec).await
    }

    /// Reads the pool and works out how to make it match `spec`. Writes nothing.
    ///
    /// The plan has a notice if it asks a zone for a machine or accelerator type that it lacks.
    ///
    /// # Errors
    ///
    /// Those of [`find`](Self::find) and of [`plan`](crate::plan()).
    pub async fn plan(&self, spec: &NodePoolSpec) -> Result<Plan> {
        survey::plan(&self.google, spec).await
    }

    /// Plans many pools, and gives a result for each spec, in their order. Writes nothing.
    ///
    /// It lists each cluster's pools once, and each zone's instance groups once, several at a
    /// time. A spec fails as in [`plan`](Self::plan), and does not stop the others.
    pub async fn plan_all(&self, specs: &[NodePoolSpec]) -> Vec<Result<Plan>> {
        survey::plan_all(&self.google, specs).await
    }
}
