//! The entry point.

use gcp_types::{Cloud, Error, ErrorKind, Input, Result};

use crate::google::Google;
use crate::{Action, Allow, NodePoolSpec, ObservedPool, Plan, PoolId, apply, observe};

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
    /// [`ErrorKind::NotFound`] if the pool or its cluster does not exist.
    pub async fn get(&self, pool: impl Into<Input<PoolId>>) -> Result<ObservedPool> {
        observe::get(&self.google, &pool_id(pool)?).await
    }

    /// Reads the pool and works out how to make it match `spec`. Writes nothing.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the cluster does not exist, and those of [`plan`](crate::plan()).
    pub async fn plan(&self, spec: &NodePoolSpec) -> Result<Plan> {
        let pool = observe::find(&self.google, spec.id()).await?;
        if pool.is_none() {
            self.google.require_cluster(spec.id()).await?;
        }
        crate::plan(spec, pool.as_ref())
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
