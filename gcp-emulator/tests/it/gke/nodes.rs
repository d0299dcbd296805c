//! Nodes that are up or not, pod ranges, and the quota of writes.

use std::time::Duration;

use gcp_emulator::{DEMO_ZONE, Fault};
use reqwest::Method;
use serde_json::{Value, json};

use super::{CLUSTER, Gke, POOL};
use crate::api::{Answer, Api};

impl Gke {
    async fn instances(&self, query: &str) -> Answer {
        let pool = self.pool().await;
        let url = pool["instanceGroupUrls"][0].as_str().unwrap();
        let group = url.strip_prefix("https://www.googleapis.com").unwrap();
        let path = format!("{group}/listManagedInstances{query}");
        Api::new(&self.emulator, "")
            .try_send(Method::POST, &path, None)
            .await
            .unwrap()
    }

    async fn actions(&self) -> Value {
        let page = self.instances("").await.ok();
        let instances = page["managedInstances"].as_array().unwrap();
        instances
            .iter()
            .map(|one| json!([one["currentAction"], one["instanceStatus"]]))
            .collect()
    }

    async fn delete(&self) -> Value {
        self.api
            .try_send(Method::DELETE, POOL, None)
            .await
            .unwrap()
            .ok()
    }

    fn running(&self) -> u64 {
        self.emulator.running_nodes(POOL).unwrap()[DEMO_ZONE]
    }

    fn fewest(&self) -> u64 {
        self.emulator.take_fewest_running_nodes(CLUSTER).unwrap()[DEMO_ZONE]
    }
}

#[tokio::test]
async fn nodes_run_from_the_end_of_creation_to_the_start_of_deletion() {
    let gke = Gke::start().await;
    let stall = |method| gke.emulator.inject(Fault::stall_operation(method)).unwrap();
    let creation = stall("container.nodePools.create");
    let answer = gke.create(json!({"initialNodeCount": 1})).await;
    gke.emulator.release_nodes();
    assert_eq!(gke.actions().await, json!([["CREATING", null]]));
    creation.lift();
    let first = gke.pool_after(answer).await;
    assert_eq!(gke.actions().await, json!([["NONE", "RUNNING"]]));
    assert_eq!(gke.fewest(), 1);

    let deletion = stall("container.nodePools.delete");
    let operation = gke.delete().await;
    assert_eq!(gke.actions().await, json!([["DELETING", "RUNNING"]]));
    assert_eq!(gke.running(), 0);
    deletion.lift();
    gke.wait(&operation).await;

    let second = gke
        .pool_after(gke.create(json!({"initialNodeCount": 1})).await)
        .await;
    assert_ne!(first["instanceGroupUrls"], second["instanceGroupUrls"]);
    assert_eq!([gke.fewest(), gke.fewest()], [0, 1]);
}

#[tokio::test]
async fn held_nodes_are_missing_from_a_running_pool() {
    let gke = Gke::with_pool(json!({"initialNodeCount": 1})).await;
    gke.emulator.hold_new_nodes();
    let pool = gke
        .pool_after(gke.call("setSize", json!({"nodeCount": 3})).await)
        .await;
    assert_eq!(
        (pool["status"].as_str(), gke.running()),
        (Some("RUNNING"), 1)
    );
    let group = gke.group(&pool["instanceGroupUrls"][0]).await.ok();
    assert_eq!(group["currentActions"]["creating"], 2);
    assert_eq!(group["status"]["isStable"], false);

    gke.emulator.set_running_nodes(POOL, DEMO_ZONE, 2).unwrap();
    assert_eq!(gke.running(), 2);
    gke.emulator
        .set_running_nodes(POOL, DEMO_ZONE, 4)
        .unwrap_err();
    gke.emulator.release_nodes();
    let group = gke.group(&pool["instanceGroupUrls"][0]).await.ok();
    assert_eq!(group["currentActions"]["none"], 3);
    assert_eq!(group["status"]["isStable"], true);
}

#[tokio::test]
async fn a_failed_creation_has_no_running_nodes() {
    let gke = Gke::start().await;
    gke.emulator
        .inject(Fault::stockout("container.nodePools.create"))
        .unwrap();
    gke.wait(&gke.create(json!({"initialNodeCount": 2})).await.ok())
        .await;
    assert_eq!(gke.running(), 0);
}

#[tokio::test]
async fn managed_instances_come_in_pages() {
    let gke = Gke::with_pool(json!({"initialNodeCount": 501})).await;
    let first = gke.instances("").await.ok();
    assert_eq!(first["managedInstances"].as_array().unwrap().len(), 500);
    let token = first["nextPageToken"].as_str().unwrap();
    let last = gke.instances(&format!("?pageToken={token}")).await.ok();
    assert_eq!(last["managedInstances"].as_array().unwrap().len(), 1);
    assert_eq!(last["nextPageToken"], Value::Null);
    for query in ["?pageToken=x", "?orderBy=name", "?maxResults=501"] {
        assert_eq!(gke.instances(query).await.status, 400, "{query}");
    }
}

#[tokio::test]
async fn a_pod_range_is_created_only_once() {
    let gke = Gke::start().await;
    for (pool, range, block, status) in [
        ("a", "pods", "10.4.0.0/16", 200),
        ("b", "pods", "10.5.0.0/16", 400),
        ("c", "other", "10.4.128.0/20", 400),
        ("d", "other", "10.112.0.0/20", 400),
        ("e", "other", "10.5.0.0/16", 200),
    ] {
        let network = json!({"createPodRange": true, "podRange": range, "podIpv4CidrBlock": block});
        let answer = gke
            .create(json!({"name": pool, "networkConfig": network}))
            .await;
        assert_eq!(answer.status, status, "{pool}");
    }
    gke.create(json!({"networkConfig": {"podRange": "pods"}}))
        .await
        .ok();
}

#[tokio::test]
async fn writes_beyond_the_quota_are_refused_and_reads_are_not() {
    let gke = Gke::start().await;
    gke.emulator.limit_gke_writes(1, Duration::from_secs(3600));
    gke.pool_after(gke.create(json!({})).await).await;
    assert_eq!(gke.create(json!({"name": "b"})).await.status, 429);

    gke.emulator.limit_gke_writes(1, Duration::ZERO);
    for name in ["b", "c"] {
        gke.create(json!({"name": name})).await.ok();
    }
}
