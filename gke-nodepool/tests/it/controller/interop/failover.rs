//! Two replicas, and the end of the one that leads.

use std::time::Duration;

use gcp_emulator::Fault;

use super::{Running, election, under_each_crd};
use crate::controller::harness::{
    Crd, LEASE, Site, UPDATE, eventually, machine_type, pool_path, struck,
};

/// Its Lease runs out soon.
async fn replica(site: &Site, name: &str) -> Running {
    let election = election(site, name)
        .lease_duration(Duration::from_secs(8))
        .renew_deadline(Duration::from_secs(7));
    Running::of(site, site.account(name).await, election)
}

under_each_crd!(a_killed_leaders_rollouts_are_finished_and_not_sent_again);
async fn a_killed_leaders_rollouts_are_finished_and_not_sent_again(crd: Crd) {
    let site = Site::with(crd, "failover").await;
    let leader = replica(&site, "leader").await;
    site.add_pool("running").await;
    let standby = replica(&site, "standby").await;
    site.add_pool("unanswered").await;

    // The leader has noted one rollout in the object, and has yet to hear of the other.
    let inject = |fault: Fault, pool| site.emulator.inject(fault.path_containing(pool)).unwrap();
    let rollout = inject(Fault::stall_operation(UPDATE), "running");
    let reply = inject(Fault::stall_reply(UPDATE), "unanswered");
    site.patch("running", machine_type("e2-standard-4")).await;
    site.reason("running", "Updating").await;
    site.patch("unanswered", machine_type("e2-standard-4"))
        .await;
    struck(&reply).await;
    assert_eq!(standby.account.writes(), []);
    leader.kill().await;

    site.led_by("standby").await;
    site.ready("unanswered").await;
    site.looks(2).await;
    site.reason("running", "Updating").await;
    rollout.lift();
    site.ready("running").await;

    standby.stop().await;
    assert_eq!(
        site.cloud_writes(),
        ["create", "create", "update", "update"]
    );
    for pool in ["running", "unanswered"] {
        let config = &site.pool(pool).unwrap()["config"];
        assert_eq!(config["machineType"], "e2-standard-4");
        assert_eq!(site.emulator.node_recreations(&pool_path(pool)), Some(1));
    }
}

#[tokio::test]
#[ignore = "needs Kubernetes: run scripts/interop"]
async fn a_leader_whose_lease_is_taken_stands_by_and_leads_again_later() {
    let site = Site::new("deposed").await;
    let controller = Running::at(&site).await;
    site.add_pool("web").await;
    let hand_to = async |holder: &str| {
        let patch = format!(r#"--patch={{"spec": {{"holderIdentity": "{holder}"}}}}"#);
        site.kubectl(&["patch", "lease", LEASE, "--type=merge", &patch], "")
            .await;
    };

    hand_to("another").await;
    site.start_deleting("web").await;
    // Each of its looks at the Lease comes a retry period after the last.
    let looks = || {
        controller
            .account
            .calls()
            .iter()
            .filter(|c| c.resource == "leases")
            .count()
    };
    let goal = looks() + 4;
    eventually("it looks at the Lease", async || {
        (looks() >= goal).then_some(()).ok_or(looks())
    })
    .await;
    assert_eq!(site.cloud_writes(), ["create"]);

    hand_to("").await;
    site.gone("web").await;
    assert_eq!(site.cloud_writes(), ["create", "delete"]);
    controller.stop().await;
}
