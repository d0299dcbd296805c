//! A resize is the plan of a spec that declares nothing but a node count.

use gcp_types::{Error, ErrorKind, Result};

use crate::google::Google;
use crate::{NodePoolSpec, Plan, PoolId, observe};

pub(super) async fn plan(google: &Google, id: &PoolId, nodes_per_zone: u32) -> Result<Plan> {
    let spec = NodePoolSpec::builder()
        .project(id.project().as_str())
        .location(id.location().to_string())
        .cluster(id.cluster().as_str())
        .name(id.name().as_str())
        .node_count(nodes_per_zone)
        .build()?;
    let pool = observe::get(google, id).await?;
    // A plan leaves the count alone in these two cases, which would pass for a resize that worked.
    if pool.autoscaling().enabled() {
        return Err(
            Error::new(ErrorKind::Conflict, "the autoscaler sizes this pool")
                .with_advice("change the autoscaling limits, or turn autoscaling off"),
        );
    }
    if pool.has_both_colours() {
        return Err(
            Error::new(ErrorKind::Busy, "the pool is in a blue-green upgrade")
                .with_advice("complete the upgrade or roll it back first"),
        );
    }
    if pool.counts_by_zone().is_none() {
        let message = "the pool's size is not known, so neither is whether this removes nodes";
        return Err(Error::new(ErrorKind::Permission, message)
            .with_advice("grant compute.instanceGroupManagers.get"));
    }
    crate::plan(&spec, Some(&pool))
}
