use gcp_types::ErrorKind;
use serde_json::json;

use crate::fixtures::{Compute, ZONE};

#[tokio::test]
async fn zones_are_the_real_ones() {
    let compute = Compute::start().await;
    assert_eq!(compute.get(ZONE).await.ok()["status"], "UP");
    compute
        .get("demo-project/zones/us-east1-a")
        .await
        .assert_refused(404, "notFound", "us-east1-a");
    compute
        .get("demo-project/zones/us-east1-a/disks")
        .await
        .assert_refused(400, "invalid", "Unknown zone");
    let listed = compute
        .get("demo-project/zones?filter=name eq us-central1-.")
        .await
        .ok();
    assert_eq!(listed["items"].as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn machine_types_are_predefined_or_custom() {
    let compute = Compute::start().await;
    let types = format!("{ZONE}/machineTypes");
    for (name, cpus, memory) in [("e2-standard-4", 4, 16384), ("n2-custom-2-5120", 2, 5120)] {
        let machine = compute.read(&types, name).await;
        assert_eq!(
            [&machine["guestCpus"], &machine["memoryMb"]],
            [cpus, memory]
        );
    }
    for name in ["e2-standard-3", "n2-custom-3-5120", "n2-custom-2-5000"] {
        compute
            .get(&format!("{types}/{name}"))
            .await
            .assert_refused(404, "notFound", name);
    }
}

#[tokio::test]
async fn a_project_exists_once_it_is_added() {
    let compute = Compute::start().await;
    compute
        .get("acme-images/global/images")
        .await
        .assert_refused(404, "notFound", "'projects/acme-images'");

    let emulator = &compute.emulator;
    emulator.add_project("acme-images").unwrap();
    emulator
        .set_project_metadata("acme-images", "enable-oslogin", "TRUE")
        .unwrap();
    let project = compute.get("acme-images").await.ok();
    assert_eq!(
        project["commonInstanceMetadata"]["items"],
        json!([{"key": "enable-oslogin", "value": "TRUE"}])
    );
    assert_eq!(
        emulator.add_project("acme-images").unwrap_err().kind(),
        ErrorKind::Conflict
    );
}

#[tokio::test]
async fn bad_seeds_are_errors() {
    let emulator = Compute::start().await.emulator;
    for (seeded, kind) in [
        (emulator.add_project("Not An Id"), ErrorKind::InvalidInput),
        (
            emulator.add_image("no-such-project", json!({"name": "a"})),
            ErrorKind::NotFound,
        ),
        (
            emulator.add_image("demo-project", json!({"name": "A"})),
            ErrorKind::InvalidInput,
        ),
        (
            emulator.add_image("demo-project", json!(null)),
            ErrorKind::InvalidInput,
        ),
        (
            emulator.set_project_metadata("demo-project", "a b", ""),
            ErrorKind::InvalidInput,
        ),
    ] {
        assert_eq!(seeded.unwrap_err().kind(), kind);
    }
}

#[tokio::test]
async fn a_node_pools_group_can_be_read_in_three_ways() {
    let compute = Compute::start().await;
    compute.add_node_pool(3);
    let groups = format!("{ZONE}/instanceGroupManagers");
    let listed = compute.get(&groups).await.ok();
    let group = &listed["items"][0];
    assert_eq!(group["targetSize"], 3);
    assert_eq!(
        &compute.read(&groups, group["name"].as_str().unwrap()).await,
        group
    );

    let all = compute
        .get("demo-project/aggregated/instanceGroupManagers")
        .await
        .ok();
    assert_eq!(
        all["items"]["zones/us-central1-a"]["instanceGroupManagers"],
        listed["items"]
    );
    assert_eq!(
        all["items"]["zones/us-west1-a"]["warning"]["code"],
        "NO_RESULTS_ON_PAGE"
    );
}
