//! Keeps a team's pools converged as a service would, on an embedded emulator.
#![allow(clippy::print_stdout)]

use gcp_emulator::Emulator;
use gke_nodepool::{Claim, Fleet, NodePoolSpec, Result, Tenant};

#[tokio::main]
async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let emulator = Emulator::start().await?;
    let cloud = emulator.cloud(); // For Google Cloud: `Cloud::from_env().await?`
    let shop = Tenant::new(&cloud, ["demo-project"])?;
    let (fleet, mut updates) = Fleet::builder().start()?;

    // A service hands over its whole set whenever its database changes.
    let refused = fleet.replace_all([
        Claim::new("shop/web", &shop, pool("web", 3)?),
        Claim::new("shop/batch", &shop, pool("batch", 1)?),
        Claim::new("shop/web-again", &shop, pool("web", 5)?),
    ]);
    for error in refused.values() {
        println!("refused: {}", error.message());
    }

    while let Some(update) = updates.next_update().await {
        // A service would store `update.status()`, for `Claim::last_status` after a restart.
        println!("{update}");
        if update.claim() == "shop/batch" && update.status().is_ready() {
            fleet.retire("shop/batch")?; // Only this deletes a pool.
        }
        let web_is_ready = fleet.status("shop/web").is_some_and(|it| it.is_ready());
        if web_is_ready && fleet.claims() == ["shop/web"] {
            fleet.shutdown().await;
        }
    }
    Ok(())
}

fn pool(name: &str, nodes: u32) -> Result<NodePoolSpec> {
    Ok(NodePoolSpec::builder()
        .project("demo-project")
        .location("us-central1-a")
        .cluster("demo")
        .name(name)
        .node_count(nodes)
        .build()?)
}
