//! Reads pools from GKE, and their sizes from Compute Engine.

use gcp_types::{ErrorKind, Result};

use super::sizes::with_counts;
use super::{ListedSizes, Roster};
use crate::google::Google;
use crate::{ClusterId, NodePoolSpec, ObservedPool, PoolId};

pub(crate) async fn get(google: &Google, id: &PoolId) -> Result<ObservedPool> {
    let pool = ObservedPool::from_json(id.clone(), google.get_pool(id).await?);
    with_counts(google, pool).await
}

/// Like [`get`], with `None` for a pool or a cluster that does not exist.
pub(crate) async fn find(google: &Google, id: &PoolId) -> Result<Option<ObservedPool>> {
    match get(google, id).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        pool => pool.map(Some),
    }
}

/// The spec's pool, by name or by mark. A missing cluster is an error.
pub(crate) async fn find_for(google: &Google, spec: &NodePoolSpec) -> Result<Option<ObservedPool>> {
    let google = &google.for_spec(spec);
    if spec.name_prefix().is_none()
        && let Some(pool) = find(google, spec.id()).await?
    {
        return Ok(Some(pool));
    }
    // The list also tells a missing cluster from a missing pool.
    let roster = Roster::read(google, spec.id().cluster_id()).await?;
    match crate::replace::serving(spec, &roster)? {
        Some(pool) => with_counts(google, pool.clone()).await.map(Some),
        None => Ok(None),
    }
}

pub(crate) async fn list(google: &Google, cluster: &ClusterId) -> Result<Vec<ObservedPool>> {
    let listed = google.list_pools(cluster).await?.into_iter();
    let mut pools: Vec<_> = listed
        .map(|(id, pool)| ObservedPool::from_json(id, pool))
        .collect();
    pools.sort_unstable_by(|a, b| a.id().cmp(b.id()));
    let sizes = ListedSizes::read(google, pools.iter().collect()).await;
    pools.into_iter().map(|pool| sizes.add_to(pool)).collect()
}
