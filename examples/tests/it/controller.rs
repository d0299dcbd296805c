//! Replicas of the `controller` example as real processes, beside a real API server.

#[allow(
    dead_code,
    unused_imports,
    reason = "the crate's own tests use the rest"
)]
#[path = "../../../gke-nodepool/tests/it/controller/harness/mod.rs"]
mod harness;

mod interop {
    use gcp_emulator::Fault;
    use tokio::process::{Child, Command};

    use super::harness::{
        Account, Admin, Crd, Site, UPDATE, deploy_file, eventually, machine_type, pool_path, struck,
    };

    /// Its name is its identity in the Lease, and its token in the cloud.
    fn replica(site: &Site, account: &Account, name: &str) -> Child {
        crate::example("controller")
            .arg("--kubeconfig")
            .arg(&account.kubeconfig)
            .args(["--endpoint", site.emulator.endpoint()])
            .args(["--access-token", name, "--identity", name])
            .args(["--namespace", &site.namespace])
            .args(["--lease-namespace", &site.namespace])
            .args([
                "--lease-duration=8s",
                "--renew-deadline=7s",
                "--retry-period=500ms",
            ])
            .spawn()
            .unwrap()
    }

    async fn signal(replica: &Child, name: &str) {
        let kill = format!("kill -{name} {}", replica.id().unwrap());
        let status = Command::new("sh").args(["-c", &kill]).status().await;
        assert!(status.unwrap().success());
    }

    async fn terminate(mut replica: Child) {
        signal(&replica, "TERM").await;
        assert_eq!(replica.wait().await.unwrap().code(), Some(0));
    }

    /// Who sent each update.
    fn updaters(site: &Site) -> Vec<String> {
        let requests = site.emulator.requests();
        let updates = requests.iter().filter(|r| r.method() == UPDATE);
        updates
            .map(|r| r.bearer_token().unwrap().to_owned())
            .collect()
    }

    #[tokio::test]
    #[ignore = "needs Kubernetes: run scripts/interop"]
    async fn as_deployed_a_replica_finishes_the_rollout_of_a_killed_leader() {
        let admin = Admin::of_shared_server(Crd::ConfigConnectors).await;
        let file = deploy_file("controller.yaml");
        admin
            .kubectl(&["apply", "-f", file.to_str().unwrap()], "")
            .await;
        let account = Account::sign_in(&admin, "gke-nodepool", "gke-nodepool").await;
        let site = Site::on(admin, "gke-nodepool").await;
        let mut leader = replica(&site, &account, "leader");
        site.add_pool("web").await;
        let standby = replica(&site, &account, "standby");

        let rollout = site.emulator.inject(Fault::stall_operation(UPDATE));
        site.patch("web", machine_type("e2-standard-4")).await;
        site.reason("web", "Updating").await;
        leader.kill().await.unwrap();
        site.led_by("standby").await;
        site.looks(2).await;
        site.reason("web", "Updating").await;
        rollout.unwrap().lift();
        site.ready("web").await;

        terminate(standby).await;
        assert_eq!(updaters(&site), ["leader"]);
        assert_eq!(site.emulator.node_recreations(&pool_path("web")), Some(1));
        account.assert_never_forbidden();
    }

    #[tokio::test]
    #[ignore = "needs Kubernetes: run scripts/interop"]
    async fn a_frozen_leader_wakes_to_write_nothing() {
        let site = Site::new("frozen").await;
        let (old, new) = (site.account("old").await, site.account("new").await);
        let sleeper = replica(&site, &old, "sleeper");
        site.add_pool("web").await;
        site.event("web", "UpToDate").await;
        let standby = replica(&site, &new, "standby");

        // The edit waits in the sleeper's watch, and the pool still differs when it wakes.
        signal(&sleeper, "STOP").await;
        let update = site.emulator.inject(Fault::stall(UPDATE)).unwrap();
        site.patch("web", machine_type("e2-standard-4")).await;
        struck(&update).await;
        let (calls, writes) = (old.calls().len(), old.writes_beside_the_lease());
        signal(&sleeper, "CONT").await;
        eventually("the sleeper is a candidate again", async || {
            let looks = old.calls()[calls..]
                .iter()
                .filter(|c| c.resource == "leases")
                .count();
            (looks >= 3).then_some(()).ok_or(looks)
        })
        .await;
        update.lift();
        site.ready("web").await;
        assert_eq!(old.writes_beside_the_lease(), writes);

        terminate(standby).await;
        site.led_by("sleeper").await;
        terminate(sleeper).await;
        assert_eq!(updaters(&site), ["standby"]);
    }
}
