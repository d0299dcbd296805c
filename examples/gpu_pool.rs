//! Creates a pool of Spot GPU nodes that scales from zero, on an embedded emulator.
#![allow(clippy::print_stdout)]

use gcp_emulator::Emulator;
use gke_nodepool::{
    Allow, Autoscaling, GpuDriverVersion, GpuSharingStrategy, LocationPolicy, NodeAccelerator,
    NodeConfig, NodePoolSpec, NodePools, ProvisioningModel, Taint, TaintEffect, UpgradeSettings,
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let emulator = Emulator::start().await?;
    let pools = NodePools::new(&emulator.cloud()); // For Google Cloud: `Cloud::from_env().await?`

    let gpu = NodeAccelerator::new("nvidia-l4", 1)
        .driver(GpuDriverVersion::Latest)
        .shared(GpuSharingStrategy::TimeSharing, 2);
    let nodes = NodeConfig::builder()
        .machine_type("g2-standard-4")
        .provisioning_model(ProvisioningModel::Spot)
        .accelerators([gpu])
        .image_streaming(true)
        .taints([Taint::new(
            "dedicated",
            "inference",
            TaintEffect::NoSchedule,
        )])
        .build();
    let spec = NodePoolSpec::builder()
        .project("demo-project")
        .location("us-central1-a")
        .cluster("demo")
        .name("inference")
        .autoscaling(Autoscaling::total(0, 8).location_policy(LocationPolicy::Any))
        // GPUs are scarce, so an upgrade frees one before it asks for the next.
        .upgrade_settings(UpgradeSettings::surge(0, 1))
        .config(nodes)
        .build()?;

    let plan = pools.plan(&spec).await?;
    println!("{plan}");
    pools.apply(plan, Allow::KeepNodes).await?;

    // GKE has added a taint and labels of its own, which are not drift.
    println!("\n{}", pools.plan(&spec).await?);
    Ok(())
}
