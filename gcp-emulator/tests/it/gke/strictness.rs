use serde_json::json;

use super::{CLUSTER, Gke, LOCATION, POOL, POOLS};

#[tokio::test]
async fn a_missing_pool_and_a_missing_cluster_are_told_apart_by_the_message() {
    let gke = Gke::start().await;
    gke.api
        .delete(POOL)
        .await
        .assert_refused(404, "notFound", "node pool \"web\" not found");
    gke.api
        .get(&format!("{LOCATION}/clusters/other/nodePools/web"))
        .await
        .assert_refused(
            404,
            "notFound",
            "projects/demo-project/zones/us-central1-a/clusters/other.",
        );
    gke.api
        .get(&format!("{LOCATION}/operations/other"))
        .await
        .assert_refused(404, "notFound", "operation");
    gke.api
        .get(&POOL.replace("us-", "moon-"))
        .await
        .assert_refused(400, "badRequest", "moon-central1-a");
    gke.api
        .get(&POOL.replace("demo-", "other-"))
        .await
        .assert_refused(403, "forbidden", "other-project");
}

#[tokio::test]
async fn a_taken_name_is_refused() {
    let gke = Gke::with_pool(json!({})).await;
    gke.create(json!({}))
        .await
        .assert_refused(409, "alreadyExists", "nodePools/web");
}

#[tokio::test]
async fn a_pool_that_breaks_a_rule_is_refused_and_not_made() {
    let gke = Gke::start().await;
    let blue_green = |settings| json!({"upgradeSettings": {"strategy": "BLUE_GREEN", "blueGreenSettings": settings}});
    let pools = [
        (json!({"name": "Web"}), "Node_pool.name"),
        (json!({"name": "a".repeat(41)}), "Node_pool.name"),
        (
            json!({"nodeCount": 1}),
            "Unknown name \"nodeCount\" at 'node_pool'",
        ),
        (json!({"initialNodeCount": 1001}), "between 0 and 1000"),
        (
            json!({"initialNodeCount": 1.5}),
            "Invalid value at 'node_pool.initial_node_count'",
        ),
        (json!({"version": "1.3"}), "unsupported"),
        (json!({"version": "1.32"}), "two minor versions"),
        (json!({"locations": ["us-east1-b"]}), "not a zone of region"),
        (
            json!({"maxPodsConstraint": {"maxPodsPerNode": "513"}}),
            "between 8 and 512",
        ),
        (
            json!({"autoscaling": {"enabled": true, "minNodeCount": 2, "maxNodeCount": 1}}),
            "at most the maximum",
        ),
        (
            json!({"autoscaling": {"enabled": true, "maxNodeCount": 1, "totalMaxNodeCount": 1}}),
            "mutually exclusive",
        ),
        (
            json!({"upgradeSettings": {"strategy": "SURGE", "maxSurge": 0}}),
            "both be 0",
        ),
        (
            blue_green(json!({"nodePoolSoakDuration": "1h"})),
            "node_pool_soak_duration",
        ),
        (
            blue_green(json!({"nodePoolSoakDuration": "604801s"})),
            "7 days",
        ),
        (
            blue_green(json!({"standardRolloutPolicy": {"batchPercentage": 20}})),
            "at most 1",
        ),
        (
            blue_green(
                json!({"standardRolloutPolicy": {"batchPercentage": 0.5, "batchNodeCount": 0}}),
            ),
            "oneof",
        ),
    ];
    let configs = [
        (json!({"machineType": "e2-enormous"}), "machine type"),
        (json!({"imageType": "COS"}), "Image type"),
        (json!({"diskType": "floppy"}), "Disk type"),
        (json!({"diskSizeGb": 9}), "Disk_size_gb"),
        (
            json!({"diskSizeGb": 20, "bootDisk": {"sizeGb": "30"}}),
            "must agree",
        ),
        (
            json!({"spot": true, "preemptible": true}),
            "both spot and preemptible",
        ),
        (
            json!({"accelerators": [{"acceleratorType": "nvidia-l4"}]}),
            "count above 0",
        ),
        (json!({"labels": {"a": true}}), "node_pool.config.labels[a]"),
        (json!({"labels": {"a b": "c"}}), "Kubernetes label"),
        (
            json!({"taints": [{"key": "a", "effect": "NoSchedule"}]}),
            "taints[0].effect",
        ),
        (
            json!({"taints": [{"key": "a", "effect": 9}]}),
            "taints[0].effect",
        ),
        (json!({"taints": [{"key": "a"}]}), "must have an effect"),
        (json!({"tags": ["-a"]}), "RFC 1035"),
        (json!({"resourceLabels": {"Team": "a"}}), "resource label"),
        (json!({"metadata": {"startup-script": "true"}}), "reserved"),
        (json!({"hostMaintenancePolicy": {}}), "Unknown name"),
        (
            json!({"kubeletConfig": {"podPidsLimit": "5"}}),
            "Pod_pids_limit",
        ),
        (
            json!({"kubeletConfig": {"cpuCfsQuotaPeriod": "2s"}}),
            "Cpu_cfs_quota_period",
        ),
        (
            json!({"kubeletConfig": {"imageGcHighThresholdPercent": 50}}),
            "must be below",
        ),
        (
            json!({"kubeletConfig": {"imageMaximumGcAge": "1m"}}),
            "Image_maximum_gc_age",
        ),
    ];
    let configs = configs.map(|(config, cause)| (json!({"config": config}), cause));
    for (pool, cause) in pools.into_iter().chain(configs) {
        gke.create(pool)
            .await
            .assert_refused(400, "badRequest", cause);
    }
    gke.api.post(POOLS, json!({})).await.assert_refused(
        400,
        "badRequest",
        "Node_pool must be specified",
    );
    assert_eq!(gke.api.get(POOLS).await.ok(), json!({}));
}

#[tokio::test]
async fn a_bad_change_is_refused_and_changes_nothing() {
    let gke = Gke::with_pool(json!({})).await;
    let before = gke.pool().await;
    for (request, cause) in [
        (json!({}), "At least one of ['node_version', "),
        (
            json!({"name": POOL, "etag": before["etag"], "locations": [], "imageType": ""}),
            "At least one of",
        ),
        (
            json!({"config": {"machineType": "e2-small"}}),
            "Unknown name \"config\"",
        ),
        (
            json!({"labels": {"team": "a"}}),
            "Unknown name \"team\" at 'labels'",
        ),
        (json!({"diskSizeGb": "5"}), "Disk_size_gb"),
        (
            json!({"diskType": "pd-ssd", "bootDisk": {"diskType": "pd-balanced"}}),
            "must agree",
        ),
        (
            json!({"nodeNetworkConfig": {"podRange": "other"}}),
            "pod_range cannot be changed",
        ),
    ] {
        gke.update(request)
            .await
            .assert_refused(400, "badRequest", cause);
    }
    gke.call("setSize", json!({"nodeCount": -1}))
        .await
        .assert_refused(400, "badRequest", "Node_count");
    gke.call("setManagement", json!({}))
        .await
        .assert_refused(400, "badRequest", "management");
    assert_eq!(gke.pool().await, before);
}

#[tokio::test]
async fn what_is_not_implemented_answers_501() {
    let gke = Gke::with_pool(json!({})).await;
    assert_eq!(gke.api.delete(CLUSTER).await.status, 501);
    assert_eq!(
        gke.api
            .get(&format!("{POOL}:fetchNodePoolUpgradeInfo"))
            .await
            .status,
        501
    );
    gke.update(json!({"imageProject": "custom"}))
        .await
        .assert_refused(501, "notImplemented", "imageProject");
}
