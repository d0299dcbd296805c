//! What a user's program would do.

use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE};
use gke_nodepool::{
    Allow, Cloud, Credentials, NodeConfig, NodePoolSpec, NodePools, Taint, TaintEffect,
};

use super::{CLUSTER, NEW_TEAM, OLD_TEAM, POOLS};
use crate::Result;

#[derive(clap::Args)]
pub(crate) struct Options {
    work: Work,
    endpoint: String,
}

#[derive(Clone, clap::ValueEnum)]
enum Work {
    Plan,
    Update,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let cloud = Cloud::builder()
        .endpoint(options.endpoint.as_str())
        .credentials(Credentials::access_token("bench"));
    let pools = NodePools::new(&cloud.build().await?);
    match options.work {
        Work::Plan => {
            let specs = (0..POOLS).map(|number| spec(number, OLD_TEAM));
            for plan in pools.plan_all(&specs.collect::<Result<Vec<_>>>()?).await {
                let plan = plan?;
                if !plan.is_empty() {
                    return Err(format!("a pool would change: {plan}").into());
                }
                println!("{} is as it should be", plan.pool());
            }
        }
        Work::Update => {
            let plan = pools.plan(&spec(0, NEW_TEAM)?).await?;
            pools.apply(plan, Allow::KeepNodes).await?;
        }
    }
    Ok(())
}

/// The same pool as in `pools.tf`.
fn spec(number: usize, team: &str) -> Result<NodePoolSpec> {
    let nodes = NodeConfig::builder()
        .machine_type("e2-medium")
        .labels([("team", team)])
        .tags([format!("team-{team}")])
        .taints([Taint::new("team", team, TaintEffect::NoSchedule)]);
    Ok(NodePoolSpec::builder()
        .project(DEMO_PROJECT)
        .location(DEMO_ZONE)
        .cluster(CLUSTER)
        .name(format!("pool-{number}"))
        .node_count(1)
        .config(nodes.build())
        .build()?)
}
