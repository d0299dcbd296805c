use gcp_emulator::ResourceKind;
use gcp_types::ErrorKind;
use serde_json::{Value, json};

use super::{CLUSTER, Gke, LOCATION, POOL};

const REGIONAL: &str = "projects/demo-project/locations/europe-west1/clusters/wide";

#[tokio::test]
async fn the_demo_cluster_runs_a_version_on_offer_and_shows_its_pools() {
    let gke = Gke::with_pool(json!({"initialNodeCount": 2})).await;
    let cluster = gke.api.get(CLUSTER).await.ok();
    let offer = gke.api.get(&format!("{LOCATION}/serverConfig")).await.ok();
    assert_eq!(
        cluster["currentMasterVersion"],
        offer["defaultClusterVersion"]
    );
    assert_eq!(cluster["currentNodeCount"], 2);
    assert_eq!(cluster["nodePools"], json!([gke.pool().await]));
    let found = gke.emulator.resource(POOL).unwrap();
    assert_eq!((found.kind(), found.path()), (ResourceKind::NodePool, POOL));
    assert_eq!(gke.emulator.resource(found.name()), None);
}

#[tokio::test]
async fn clusters_are_listed_by_location_or_everywhere() {
    let gke = Gke::start().await;
    gke.emulator.put_cluster(REGIONAL, json!({})).unwrap();
    for (location, count) in [
        ("-", Some(2)),
        ("europe-west1", Some(1)),
        ("us-east1", None),
    ] {
        let list = gke
            .api
            .get(&format!(
                "projects/demo-project/locations/{location}/clusters"
            ))
            .await
            .ok();
        assert_eq!(
            list["clusters"].as_array().map(Vec::len),
            count,
            "{location}"
        );
    }
}

#[tokio::test]
async fn a_regional_pool_has_a_group_in_each_zone_that_can_be_sized_apart() {
    let gke = Gke::start().await;
    gke.emulator.put_cluster(REGIONAL, json!({})).unwrap();
    let request = json!({"nodePool": {"name": "web", "initialNodeCount": 2}});
    gke.wait(
        &gke.api
            .post(&format!("{REGIONAL}/nodePools"), request)
            .await
            .ok(),
    )
    .await;
    let path = format!("{REGIONAL}/nodePools/web");
    let pool = gke.api.get(&path).await.ok();

    gke.emulator
        .set_node_pool_size(&path, "europe-west1-d", 3)
        .unwrap();
    assert_eq!(gke.sizes(&pool).await, [2, 2, 3]);
    assert_eq!(
        gke.emulator.node_pool_sizes(&path).unwrap()["europe-west1-d"],
        3
    );
    assert_eq!(gke.emulator.node_pool(&path), Some(pool));
}

#[tokio::test]
async fn a_clusters_settings_bind_its_pools() {
    let gke = Gke::start().await;
    let settings = json!({"releaseChannel": {"channel": "REGULAR"}, "workloadIdentityConfig": {}});
    gke.emulator.put_cluster(CLUSTER, settings).unwrap();
    gke.create(json!({"management": {"autoRepair": true}}))
        .await
        .assert_refused(400, "badRequest", "release_channel REGULAR");
    gke.create(json!({"config": {"workloadMetadataConfig": {"mode": "GKE_METADATA"}}}))
        .await
        .assert_refused(400, "badRequest", "Workload Identity");
}

#[tokio::test]
async fn a_seeded_pool_can_play_a_newer_gke() {
    let kubelet = json!({"novelty": {"level": 0}});
    let gke =
        Gke::with_pool(json!({"status": "DREAMING", "config": {"kubeletConfig": kubelet}})).await;
    let pool = gke
        .pool_after(gke.update(json!({"kubeletConfig": kubelet})).await)
        .await;
    assert_eq!(pool["status"], "DREAMING");
    assert_eq!(
        pool["config"]["kubeletConfig"]["novelty"],
        json!({"level": 0})
    );
    gke.update(json!({"gvnic": kubelet})).await.assert_refused(
        400,
        "badRequest",
        "Unknown name \"novelty\"",
    );
}

#[tokio::test]
async fn bad_seeds_are_refused() {
    let emulator = Gke::with_pool(json!({})).await.emulator;
    let refusals = [
        (
            emulator.put_cluster("demo", json!({})),
            ErrorKind::InvalidInput,
        ),
        (
            emulator.put_cluster(&CLUSTER.replace("us-", "moon-"), json!({})),
            ErrorKind::InvalidInput,
        ),
        (
            emulator.put_node_pool(POOL, json!({"config": 3})),
            ErrorKind::InvalidInput,
        ),
        (
            emulator.put_node_pool(POOL, json!([])),
            ErrorKind::InvalidInput,
        ),
        (
            emulator.put_node_pool(&format!("{REGIONAL}/nodePools/a"), json!({})),
            ErrorKind::NotFound,
        ),
        (
            emulator.set_node_pool_size(POOL, "us-central1-b", 1),
            ErrorKind::NotFound,
        ),
    ];
    for (result, kind) in refusals {
        assert_eq!(result.unwrap_err().kind(), kind);
    }
}

#[tokio::test]
async fn a_cluster_update_changes_one_thing_of_one_pool() {
    let gke = Gke::with_pool(json!({})).await;
    let update = async |update: Value| {
        let request = Some(json!({"update": update}));
        gke.api
            .try_send(reqwest::Method::PUT, CLUSTER, request)
            .await
            .unwrap()
    };
    let limits = json!({"enabled": true, "maxNodeCount": 4});

    let scaled =
        update(json!({"desiredNodePoolId": "web", "desiredNodePoolAutoscaling": limits})).await;
    assert_eq!(
        gke.pool_after(scaled).await["autoscaling"]["maxNodeCount"],
        4
    );
    let reimaged =
        update(json!({"desiredNodePoolId": "web", "desiredImageType": "UBUNTU_CONTAINERD"})).await;
    assert_eq!(
        gke.pool_after(reimaged).await["config"]["imageType"],
        "UBUNTU_CONTAINERD"
    );

    assert_eq!(
        update(json!({"desiredNodePoolId": "web"})).await.status,
        400
    );
    assert_eq!(
        update(json!({"desiredMasterVersion": "1.34"})).await.status,
        501
    );
}

#[tokio::test]
async fn a_type_that_a_zone_lacks_is_missing_in_compute_and_refused_by_gke() {
    let gke = Gke::start().await;
    let compute = crate::api::Api::new(&gke.emulator, "/compute/v1/projects/demo-project/zones/");
    let gpu = json!({"acceleratorType": "nvidia-h100-80gb", "acceleratorCount": 1});
    let cases = [
        (
            "machineTypes/t2a-standard-4",
            json!({"machineType": "t2a-standard-4"}),
        ),
        (
            "acceleratorTypes/nvidia-h100-80gb",
            json!({"machineType": "n1-standard-4", "accelerators": [gpu]}),
        ),
    ];
    for (path, config) in cases {
        let (collection, name) = path.split_once('/').unwrap();
        for (zone, is_offered) in [("us-central1-a", true), ("us-central1-c", false)] {
            assert_eq!(
                compute.get(&format!("{zone}/{path}")).await.status == 200,
                is_offered
            );
            let listed = compute.get(&format!("{zone}/{collection}")).await.ok();
            assert_eq!(listed.to_string().contains(name), is_offered);
        }
        let pool = json!({"locations": ["us-central1-a", "us-central1-c"], "config": config});
        gke.create(pool)
            .await
            .assert_refused(400, "badRequest", "in zone us-central1-c");
    }
}
