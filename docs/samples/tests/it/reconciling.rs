//! Keeping pools converged.

use gke_nodepool::{Fleet, NodePools, Tenant};

use crate::pages;
use crate::pools::{assert_enlarged, gke, larger};
use crate::printed::{assert_printed, printed};
use crate::support::{recorder, run_until};

#[tokio::test]
async fn a_loop_of_passes_converges() {
    let emulator = recorder().await;
    let pools = NodePools::new(&emulator.cloud());
    let is_done = || printed().contains("UpToDate").then_some(());
    run_until(pages::reconciling::keep(&pools, larger()), is_done).await;
    assert_enlarged(&emulator);
}

#[test]
fn a_fleet_reports_its_claim_as_ready() {
    pages::fleet::main().unwrap();
    assert_printed("shop/web: UpToDate: The resource is up to date");
}

#[tokio::test]
async fn an_approved_plan_is_carried_out() {
    let (emulator, pools) = gke().await;
    let shop = Tenant::new(&emulator.cloud(), ["demo-project"]).unwrap();
    let (fleet, _updates) = Fleet::builder().start().unwrap();
    let shown = pools.plan(&larger()).await.unwrap();
    let approval = pages::fleet::approve(&fleet, &shop, larger(), shown);
    approval.await.unwrap();
    assert_eq!(printed(), "done\n");
    assert_enlarged(&emulator);
}
