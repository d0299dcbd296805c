//! What a user's service would do.

use std::time::Instant;

use gke_nodepool::{
    Claim, Cloud, Credentials, DesiredPool, Fleet, NodeConfig, NodePoolSpec, StatusUpdates, Taint,
    TaintEffect, Tenant,
};
use serde_json::json;

use super::{PASSES, POOLS_PER_CLUSTER, Pass, REGION, ZONES, project_of};
use crate::Result;
use crate::harness::peak_memory_in;

/// Prints the figures of the last pass, and the peak of memory over them all.
pub(crate) async fn run(clusters: usize, endpoint: &str) -> Result<()> {
    let cloud = Cloud::builder()
        .endpoint(endpoint)
        .credentials(Credentials::access_token("bench"));
    let tenant = Tenant::with_any_project(&cloud.build().await?);
    let specs: Vec<_> = (0..clusters * POOLS_PER_CLUSTER)
        .map(spec)
        .collect::<Result<_>>()?;
    let (fleet, mut updates) = Fleet::builder().start()?;

    let mut pass = Pass::default();
    for generation in (1..).take(PASSES) {
        // A new generation brings the pass forward, and makes each pool report that it was seen.
        let claims = specs.iter().map(|spec| {
            let desired = DesiredPool::builder(spec.clone()).generation(generation);
            Claim::new(spec.id().to_string(), &tenant, desired.build())
        });
        let (started, used) = (Instant::now(), processor_seconds()?);
        if let Some((_, refusal)) = fleet.replace_all(claims).pop_first() {
            return Err(refusal.into());
        }
        all_ready(&mut updates, specs.len(), generation).await?;
        pass.seconds = started.elapsed().as_secs_f64();
        pass.processor_seconds = processor_seconds()? - used;
    }
    fleet.shutdown().await;
    pass.peak_mib = peak_memory_in(&std::fs::read_to_string("/proc/self/status")?)?;
    println!("{}", json!(pass));
    Ok(())
}

async fn all_ready(updates: &mut StatusUpdates, pools: usize, generation: i64) -> Result<()> {
    for _ in 0..pools {
        let update = updates.next_update().await.ok_or("the fleet has stopped")?;
        let status = update.status();
        if !status.is_ready()
            || status.observed_generation() != Some(generation)
            || status.external_ref() != Some(update.pool())
            || status.instance_group_urls().len() != ZONES
        {
            return Err(format!("a pool was not found as it should be: {update:?}").into());
        }
    }
    Ok(())
}

fn spec(number: usize) -> Result<NodePoolSpec> {
    let (cluster, pool) = (number / POOLS_PER_CLUSTER, number % POOLS_PER_CLUSTER);
    let nodes = NodeConfig::builder()
        .machine_type("e2-standard-4")
        .disk_size_gb(200)
        .labels([("team", "shop"), ("tier", "web")])
        .taints([Taint::new("dedicated", "web", TaintEffect::NoSchedule)]);
    Ok(NodePoolSpec::builder()
        .project(project_of(cluster))
        .location(REGION)
        .cluster(format!("cluster-{cluster}"))
        .name(format!("pool-{pool}"))
        .node_count(2)
        .config(nodes.build())
        .build()?)
}

/// The time in user and kernel mode, which Linux gives in hundredths of a second.
fn processor_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let (_, fields) = stat
        .rsplit_once(") ")
        .ok_or("the kernel reports no times")?;
    let ticks = fields.split(' ').skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? / 100.0)
}
