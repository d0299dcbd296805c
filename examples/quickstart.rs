//! Bakes an image, boots it again to check it, then creates a node pool and changes it.
//!
//!     cargo run --example quickstart
#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::time::Duration;

use gce_image::{Build, CancelHandle, Cloud, Event, ImageConfig, Outcome, Shell, Source};
use gcp_emulator::{Emulator, Guest};
use gke_nodepool::{Allow, NodeConfig, NodePoolSpec, NodePools, Plan};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PROJECT: &str = "demo-project";
const ZONE: &str = "us-central1-a";
const CLUSTER: &str = "demo";

const GREETING: &str = "Baked by gce-image";

#[tokio::main]
async fn main() -> Result<()> {
    let pace = Duration::from_millis(300);
    let emulator = Emulator::builder().operation_time(pace).start().await?;
    // For Google Cloud, this line becomes `let cloud = Cloud::from_env().await?;`.
    let cloud = emulator.cloud();
    if emulator.guest() == Guest::Recorder {
        println!("Namespaces are unavailable here, so the recorder guest runs no command.");
    }

    let cancel = cancel_on_ctrl_c();
    bake_and_check(&cloud, &cancel).await?;
    create_and_change_pool(&cloud, &cancel).await?;

    println!("\n== What exists now");
    for resource in emulator.resources() {
        println!("{}", resource.path());
    }
    Ok(())
}

async fn bake_and_check(cloud: &Cloud, cancel: &CancelHandle) -> Result<()> {
    println!("== Bake an image");
    let write = Shell::inline([r#"echo "$GREETING" | sudo tee /etc/greeting"#]);
    let config = ImageConfig::builder()
        .project(PROJECT)
        .zone(ZONE)
        .source(Source::family("debian-12"))
        .image_family("web")
        .provision(write.env("GREETING", GREETING))
        .build()?;
    let (baked, _) = run(cloud, config, cancel).await?;
    println!("Baked {baked}");

    println!("\n== Boot it and read the file back");
    let image = baked.image().ok_or("the build made no image")?;
    let config = ImageConfig::builder()
        .project(PROJECT)
        .zone(ZONE)
        .source(image)
        .skip_create_image(true)
        .provision(Shell::inline(["cat /etc/greeting"]))
        .build()?;
    let (_, output) = run(cloud, config, cancel).await?;
    println!("The guest printed: {}", output.join("\n"));
    Ok(())
}

/// Shows a build's progress, and returns its outcome and what its steps printed.
async fn run(
    cloud: &Cloud,
    config: ImageConfig,
    cancel: &CancelHandle,
) -> Result<(Outcome, Vec<String>)> {
    let mut build = Build::start_cancelled_by(cloud, config, cancel);
    let mut output = Vec::new();
    while let Some(event) = build.next_event().await {
        eprintln!("{event}");
        if let Event::Output { line, .. } = event {
            output.push(line);
        }
    }
    Ok((build.finish().await?, output))
}

async fn create_and_change_pool(cloud: &Cloud, cancel: &CancelHandle) -> Result<()> {
    let pools = NodePools::new(cloud);
    let web_pool = |machine_type: &str, tier: &str| {
        let nodes = NodeConfig::builder()
            .machine_type(machine_type)
            .labels([("tier", tier)]);
        NodePoolSpec::builder()
            .project(PROJECT)
            .location(ZONE)
            .cluster(CLUSTER)
            .name("web")
            .node_count(3)
            .config(nodes.build())
            .build()
    };

    println!("\n== Create a node pool");
    let plan = pools.plan(&web_pool("e2-medium", "test")?).await?;
    apply(&pools, plan, Allow::KeepNodes, cancel).await?;

    println!("\n== Change a label and the machine type");
    let larger = web_pool("e2-standard-4", "live")?;
    let plan = pools.plan(&larger).await?;
    // With `Allow::KeepNodes`, this plan would be refused before any change.
    apply(&pools, plan, Allow::RecreateNodes, cancel).await?;

    println!("\n== Plan again");
    println!("{}", pools.plan(&larger).await?);
    Ok(())
}

async fn apply(pools: &NodePools, plan: Plan, allow: Allow, cancel: &CancelHandle) -> Result<()> {
    println!("{plan}");
    let mut running = pools.apply(plan, allow).cancelled_by(cancel).start();
    while let Some(event) = running.next_event().await {
        eprintln!("{event}");
    }
    running.finish().await?;
    Ok(())
}

/// Turns Ctrl-C into a cancellation, after which a build deletes its VM before it returns.
fn cancel_on_ctrl_c() -> CancelHandle {
    let cancel = CancelHandle::new();
    let trigger = cancel.clone();
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            trigger.cancel();
        }
    });
    cancel
}
