use serde_json::{Value, json};

use super::{Gke, POOL, POOLS};

#[tokio::test]
async fn a_bare_pool_gets_gkes_defaults_and_no_nodes() {
    let gke = Gke::start().await;
    let autoscaling = json!({"enabled": true, "minNodeCount": 1, "maxNodeCount": 3});
    let pool = gke
        .pool_after(gke.create(json!({"autoscaling": autoscaling})).await)
        .await;
    assert_eq!(pool["status"], "RUNNING");
    assert_eq!(pool["config"]["machineType"], "e2-medium");
    assert_eq!(
        pool["config"]["bootDisk"],
        json!({"diskType": "pd-balanced", "sizeGb": "100"})
    );
    assert_eq!(pool["autoscaling"]["locationPolicy"], "BALANCED");
    assert_eq!(
        pool["upgradeSettings"],
        json!({"maxSurge": 1, "strategy": "SURGE"})
    );
    assert_eq!(gke.sizes(&pool).await, [0]);
    assert_eq!(gke.api.get(POOLS).await.ok(), json!({"nodePools": [pool]}));
}

#[tokio::test]
async fn values_come_back_normalised() {
    let gke = Gke::start().await;
    let request = json!({
        "version": "1.34",
        "status": "ERROR",
        "maxPodsConstraint": {"maxPodsPerNode": 32},
        "networkConfig": {"createPodRange": true, "podIpv4CidrBlock": "/20", "subnetwork": "other"},
        "config": {"imageType": "ubuntu_containerd", "machineType": "n4-standard-2", "spot": true},
    });
    let pool = gke.pool_after(gke.create(request).await).await;
    for (pointer, expected) in [
        ("/version", json!("1.34.9-gke.1131000")),
        ("/status", json!("RUNNING")),
        ("/maxPodsConstraint/maxPodsPerNode", json!("32")),
        ("/podIpv4CidrSize", json!(26)),
        ("/networkConfig/podIpv4CidrBlock", json!("10.128.0.0/20")),
        (
            "/networkConfig/subnetwork",
            json!("projects/demo-project/regions/us-central1/subnetworks/other"),
        ),
        ("/config/imageType", json!("UBUNTU_CONTAINERD")),
        ("/config/diskType", json!("hyperdisk-balanced")),
        (
            "/config/resourceLabels/goog-gke-node-pool-provisioning-model",
            json!("spot"),
        ),
    ] {
        assert_eq!(pool.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(pool["networkConfig"].get("createPodRange"), None);
}

#[tokio::test]
async fn zero_values_are_dropped_unless_the_field_has_presence() {
    let gke = Gke::start().await;
    let config = json!({
        "spot": false, "localSsdCount": 0, "tags": [], "minCpuPlatform": "", "nodeGroup": null,
        "kubeletConfig": {"cpuCfsQuota": false}, "gvnic": {"enabled": false}, "labels": {"empty": ""},
    });
    let pool = gke
        .pool_after(gke.create(json!({"config": config})).await)
        .await;
    let config = &pool["config"];
    for key in [
        "spot",
        "localSsdCount",
        "tags",
        "minCpuPlatform",
        "nodeGroup",
    ] {
        assert_eq!(config.get(key), None, "{key}");
    }
    assert_eq!(config["kubeletConfig"]["cpuCfsQuota"], false);
    assert_eq!(config["gvnic"], json!({}));
    assert_eq!(config["labels"], json!({"empty": ""}));
}

#[tokio::test]
async fn enums_travel_as_names_or_as_numbers() {
    let gke = Gke::start().await;
    let config = json!({"taints": [{"key": "a", "effect": 3}], "disk_size_gb": "20"});
    let pool = gke
        .pool_after(gke.create(json!({"config": config})).await)
        .await;
    assert_eq!(pool["config"]["taints"][0]["effect"], "NO_EXECUTE");
    assert_eq!(pool["config"]["diskSizeGb"], 20);

    let list = gke
        .api
        .get(&format!(
            "{POOLS}?projectId=&zone=&%24alt=json%3Benum-encoding%3Dint"
        ))
        .await
        .ok();
    assert_eq!(list["nodePools"][0]["status"], 2);
    assert_eq!(list["nodePools"][0]["config"]["taints"][0]["effect"], 3);
}

#[tokio::test]
async fn the_gpu_taint_is_added_only_beside_a_pool_without_gpus() {
    let gke = Gke::start().await;
    let mut config = json!({"machineType": "n1-standard-4", "accelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}]});
    let alone = gke
        .pool_after(gke.create(json!({"config": config})).await)
        .await;
    assert_eq!(alone["config"].get("taints"), None);
    assert_eq!(
        alone["config"]["resourceLabels"]["goog-gke-accelerator-type"],
        "nvidia-tesla-t4"
    );

    gke.emulator
        .put_node_pool(&format!("{POOLS}/plain"), json!({}))
        .unwrap();
    gke.create(json!({"name": "gpu", "config": config}))
        .await
        .ok();
    let taints = json!([{"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}]);
    assert_eq!(
        gke.api.get(&format!("{POOLS}/gpu")).await.ok()["config"]["taints"],
        taints
    );

    config["taints"] = taints;
    gke.create(json!({"name": "twice", "config": config}))
        .await
        .assert_refused(400, "badRequest", "more than one taint");
}

#[tokio::test]
async fn a_sandboxed_arm_pool_gets_taints_and_keeps_a_label_that_cannot_be_sent() {
    let gke = Gke::start().await;
    let config = json!({"machineType": "t2a-standard-1", "sandboxConfig": {"type": "GVISOR"}});
    let pool = gke
        .pool_after(gke.create(json!({"config": config})).await)
        .await;
    assert_eq!(pool["config"]["taints"][0]["key"], "sandbox.gke.io/runtime");
    assert_eq!(pool["config"]["taints"][1]["key"], "kubernetes.io/arch");

    let labels = json!({"sandbox.gke.io/runtime": "gvisor"});
    gke.update(json!({"labels": {"labels": labels}}))
        .await
        .assert_refused(400, "badRequest", "managed by GKE");
    let pool = gke
        .pool_after(gke.update(json!({"labels": {}})).await)
        .await;
    assert_eq!(pool["config"]["labels"], labels);
}

#[tokio::test]
async fn wrapped_lists_are_replaced_whole_and_keep_the_nodes() {
    let gke = Gke::with_pool(json!({"config": {"labels": {"a": "1"}, "tags": ["a"], "taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}})).await;
    let pool = gke
        .pool_after(
            gke.update(json!({"labels": {"labels": {"b": "2"}}, "taints": {}}))
                .await,
        )
        .await;
    assert_eq!(pool["config"]["labels"], json!({"b": "2"}));
    assert_eq!(pool["config"].get("taints"), None);
    assert_eq!(pool["config"]["tags"], json!(["a"]));
    assert_eq!(gke.emulator.node_recreations(POOL), Some(0));
}

#[tokio::test]
async fn each_request_that_needs_new_nodes_is_one_recreation() {
    let gke = Gke::with_pool(json!({"initialNodeCount": 1})).await;
    let pool = gke
        .pool_after(
            gke.update(json!({"machineType": "e2-standard-4", "diskSizeGb": "50"}))
                .await,
        )
        .await;
    assert_eq!(pool["config"]["diskSizeGb"], 50);
    assert_eq!(
        pool["config"]["bootDisk"],
        json!({"diskType": "pd-balanced", "sizeGb": "50"})
    );
    assert_eq!(gke.emulator.node_recreations(POOL), Some(1));

    let pool = gke
        .pool_after(
            gke.update(json!({"resourceLabels": {"labels": {"team": "a"}}}))
                .await,
        )
        .await;
    assert_eq!(
        pool["config"]["resourceLabels"],
        json!({"team": "a", "goog-gke-node-pool-provisioning-model": "on-demand"})
    );
    assert_eq!(gke.emulator.node_recreations(POOL), Some(2));
}

#[tokio::test]
async fn settings_that_are_sent_lose_what_they_leave_out() {
    let gke = Gke::with_pool(json!({"autoscaling": {"enabled": true, "maxNodeCount": 3}})).await;
    gke.pool_after(
        gke.update(json!({"upgradeSettings": {"maxUnavailable": 2}}))
            .await,
    )
    .await;
    gke.pool_after(
        gke.call("setManagement", json!({"management": {"autoRepair": true}}))
            .await,
    )
    .await;
    let pool = gke
        .pool_after(
            gke.call("setAutoscaling", json!({"autoscaling": {"enabled": false}}))
                .await,
        )
        .await;
    assert_eq!(
        pool["upgradeSettings"],
        json!({"maxUnavailable": 2, "strategy": "SURGE"})
    );
    assert_eq!(pool["management"], json!({"autoRepair": true}));
    assert_eq!(pool["autoscaling"], json!({}));
}

#[tokio::test]
async fn a_new_size_overwrites_the_initial_count_and_reaches_later_zones() {
    let gke = Gke::with_pool(json!({"initialNodeCount": 1})).await;
    let before = gke
        .pool_after(gke.call("setSize", json!({"nodeCount": 4})).await)
        .await;
    assert_eq!(before["initialNodeCount"], 4);

    let moved = gke
        .pool_after(
            gke.update(json!({"locations": ["us-central1-b", "us-central1-c"]}))
                .await,
        )
        .await;
    assert_eq!(gke.sizes(&moved).await, [4, 4]);
    assert_eq!(gke.group(&before["instanceGroupUrls"][0]).await.status, 404);

    let empty = gke.pool_after(gke.call("setSize", json!({})).await).await;
    assert_eq!(gke.sizes(&empty).await, [0, 0]);
    assert_eq!(empty["initialNodeCount"], Value::Null);
}

#[tokio::test]
async fn an_etag_holds_across_reads_and_goes_stale_with_a_change() {
    let gke = Gke::with_pool(json!({})).await;
    let request = json!({"tags": {"tags": ["a"]}, "etag": gke.pool().await["etag"]});
    assert_eq!(gke.pool().await["etag"], request["etag"]);
    gke.pool_after(gke.update(request.clone()).await).await;
    let stale = gke.update(request).await;
    stale.assert_refused(409, "aborted", "etag");
    assert_eq!(stale.json["error"]["status"], "ABORTED");
}

#[tokio::test]
async fn deleting_a_pool_deletes_its_groups() {
    let gke = Gke::with_pool(json!({})).await;
    let pool = gke.pool().await;
    gke.wait(&gke.api.delete(POOL).await.ok()).await;
    assert_eq!(gke.api.get(POOLS).await.ok(), json!({}));
    assert_eq!(gke.group(&pool["instanceGroupUrls"][0]).await.status, 404);
}
