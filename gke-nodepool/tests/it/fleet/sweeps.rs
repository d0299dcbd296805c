//! The reads that pools share.

use super::*;

/// Four pools in each of three clusters, all as they should be.
fn twelve_pools(rig: &Rig) -> Vec<NodePoolSpec> {
    let mut specs = Vec::new();
    for cluster in ["one", "two", "six"] {
        rig.add_cluster(cluster);
        specs.extend(["a", "b", "c", "d"].map(|name| pool_with(name, json!({"cluster": cluster}))));
    }
    specs.iter().for_each(|spec| rig.seed(spec));
    specs
}

#[tokio::test]
async fn a_pass_lists_each_cluster_and_zone_once_and_an_unchanged_set_costs_nothing() {
    let rig = Rig::start().await;
    let claim = |spec: NodePoolSpec| rig.claim(&spec.id().to_string(), spec);
    let claims = Vec::from_iter(twelve_pools(&rig).into_iter().map(claim));
    for _ in 0..2 {
        assert!(rig.fleet.replace_all(claims.clone()).is_empty());
        rig.all_ready().await;
        tokio::time::sleep(OFTEN).await;
        let reads =
            json!({"nodePools.list": 3, "instanceGroupManagers.list": 1, "operations.list": 1});
        assert_eq!(rig.gke.reads(), reads);
    }
}

#[tokio::test]
async fn idle_pools_stay_together_and_send_no_updates() {
    let mut rig = Rig::start().await;
    let specs = ["a", "b", "c", "d"].map(|name| pool(name, 1));
    specs.iter().for_each(|spec| rig.seed(spec));
    let claims = specs.map(|spec| {
        let name = spec.id().name().to_string();
        let desired = DesiredPool::builder(spec).interval(OFTEN);
        rig.claim(&name, desired.observe_only(name == "d").build())
    });
    assert!(rig.fleet.replace_all(claims).is_empty());
    until(|| rig.calls("compute.instanceGroupManagers.list") >= 5).await;
    rig.fleet.shutdown().await;

    // A pool that strayed from the sweep would read its own group.
    let reads = rig.gke.reads();
    assert_eq!(reads.as_object().unwrap().len(), 3, "{reads}");
    assert_eq!(reads["operations.list"], 1);
    assert!(rig.calls(LIST) <= rig.calls("compute.instanceGroupManagers.list") + 1);
    for _ in 0..4 {
        assert!(rig.updates.next_update().await.unwrap().status().is_ready());
    }
    assert!(rig.updates.next_update().await.is_none());
}

#[tokio::test]
async fn a_sweep_finds_drift_and_only_that_pool_is_written_to() {
    let rig = Rig::start().await;
    for spec in ["a", "b", "c"].map(|name| pool(name, 2)) {
        rig.seed(&spec);
        rig.fleet
            .set(rig.claim(spec.id().name().as_str(), often(spec.clone())))
            .unwrap();
    }
    rig.all_ready().await;
    rig.gke
        .emulator
        .set_node_pool_size(&id("b"), "us-central1-a", 1)
        .unwrap();
    until(|| rig.nodes("b") == Some(2)).await;
    rig.all_ready().await;
    assert_eq!(rig.gke.writes(), ["setSize"]);
}

#[tokio::test]
async fn by_default_a_pool_is_read_again_after_five_to_fifteen_minutes() {
    let rig = Rig::start().await;
    rig.seed(&pool("web", 1));
    rig.want("web", 1);
    rig.all_ready().await;
    let before = rig.calls(LIST);
    let skip = async |seconds| {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(seconds)).await;
        tokio::time::resume();
    };
    skip(270).await;
    tokio::time::sleep(OFTEN).await;
    assert_eq!(rig.calls(LIST), before);
    skip(630).await;
    until(|| rig.calls(LIST) > before).await;
}

#[tokio::test]
async fn a_running_operation_is_followed_without_reading_its_cluster() {
    let rig = Rig::start().await;
    let stall = rig.inject(Fault::stall_operation(CREATE));
    rig.want("web", 1);
    stall.struck().await;
    let lists = rig.calls(LIST);
    until(|| rig.calls("container.operations.get") >= 2).await;
    assert_eq!(rig.calls(LIST), lists);
    stall.lift();
    rig.all_ready().await;
}

#[tokio::test]
async fn a_sweep_without_statuses_finds_a_cancelled_or_rolled_back_rollout() {
    for (is_rolled_back, observe_only, words) in [
        (false, false, "part old and part new"),
        (false, true, "part old and part new"),
        (true, false, "was cancelled"),
    ] {
        let rig = Rig::start().await;
        let larger = pool_with("a", json!({"config": {"machineType": "e2-standard-4"}}));
        let desired = || {
            let desired = DesiredPool::builder(larger.clone()).disrupt_on_adoption(true);
            desired.allow(gke_nodepool::Allow::RecreateNodes)
        };
        rig.seed(&pool("a", 1));
        rig.seed(&pool("b", 1));
        rig.inject(Fault::stall_operation(crate::faults::UPDATE));
        let pools = &rig.gke.pools;
        let sent = pools.reconcile(&desired().build(), None).await;
        assert!(sent.status().operation().is_some());
        assert!(pools.cancel_upgrade(id("a").as_str()).await.unwrap());
        if is_rolled_back {
            pools.rollback(id("a").as_str()).await.unwrap();
        }
        let writes = rig.gke.writes();

        let desired = desired().observe_only(observe_only).build();
        let claims = [rig.claim("a", desired), rig.claim("b", pool("b", 1))];
        assert!(rig.fleet.replace_all(claims).is_empty());
        until(|| rig.says("a", words) && rig.says("b", "UpToDate")).await;
        assert_eq!(rig.gke.writes(), writes);
    }
}
