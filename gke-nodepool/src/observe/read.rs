//! Reads a pool from GKE, and its size from Compute Engine.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use gcp_types::{ErrorKind, Result, Zone};

use crate::google::Google;
use crate::{ObservedPool, PoolId};

pub(crate) async fn get(google: &Google, id: &PoolId) -> Result<ObservedPool> {
    let mut pool = ObservedPool::from_json(id.clone(), google.get_pool(id).await?);
    pool.node_counts = match node_counts(google, &pool).await {
        Err(error) if error.kind() == ErrorKind::Permission => None,
        counts => Some(counts?),
    };
    Ok(pool)
}

/// Like [`get`], with `None` for a pool or a cluster that does not exist.
pub(crate) async fn find(google: &Google, id: &PoolId) -> Result<Option<ObservedPool>> {
    match get(google, id).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        pool => pool.map(Some),
    }
}

async fn node_counts(google: &Google, pool: &ObservedPool) -> Result<BTreeMap<Zone, u32>> {
    let reads = pool
        .instance_group_urls()
        .into_iter()
        .map(|url| google.group_size(url));
    let mut counts = BTreeMap::<Zone, u32>::new();
    for (zone, size) in try_join_all(reads).await?.into_iter().flatten() {
        let count = counts.entry(zone).or_default();
        *count = count.saturating_add(size);
    }
    Ok(counts)
}
