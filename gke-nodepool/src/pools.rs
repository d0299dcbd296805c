//! The entry point.

use gcp_types::{Cloud, Error, ErrorKind, Input, Result};

use crate::google::Google;
use crate::{
    Action, Allow, ClusterId, NodePoolSpec, ObservedPool, Plan, PoolId, apply, observe, survey,
};

/// Reads and changes the node pools of any project that a [`Cloud`] can reach.
///
/// Clones are cheap, and share one budget for polling GKE's operations.
#[derive(Clone, Debug)]
pub struct NodePools {
    google: Google,
}

impl NodePools {
    /// Makes no call.
    pub fn new(cloud: &Cloud) -> Self {
        Self {
            google: Google::new(cloud),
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

    /// Carries out a plan, step by step, and returns the pool as it then is.
    ///
    /// Await the result, or see [`Action`] for events, cancellation and the time limit. It waits
    /// while the cluster is busy. Finished steps stay after a failure, and a new plan holds the rest.
    ///
    /// # Errors
    ///
    /// Before any write: [`ErrorKind::ConsentRequired`] if the plan does more than `allow` permits,
    /// [`ErrorKind::Unsupported`] if it needs a new pool, and [`ErrorKind::Conflict`] if the pool
    /// has changed since the plan was made. After that, the failure of the step that it names.
    pub fn apply(&self, plan: Plan, allow: Allow) -> Action<ObservedPool> {
        apply::apply(self.google.clone(), plan, allow)
    }

    /// Deletes a pool with all its nodes, and tells whether there was one.
    ///
    /// GKE does not respect disruption budgets in a deletion unless the pool is set to.
    pub fn delete(&self, pool: impl Into<Input<PoolId>>) -> Action<bool> {
        apply::delete(self.google.clone(), pool_id(pool))
    }
}

fn pool_id(pool: impl Into<Input<PoolId>>) -> Result<PoolId> {
    let parsed = pool.into().into_result();
    parsed.map_err(|invalid| Error::new(ErrorKind::InvalidInput, invalid.to_string()))
}
