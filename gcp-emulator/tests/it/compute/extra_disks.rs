use gcp_emulator::ResourceKind;
use serde_json::{Value, json};

use crate::fixtures::{
    Compute, DISKS, IMAGES, INSTANCES, REGION, REGION_DISKS, on_machine, regional_disk, relative,
    vm, with, with_disk,
};

fn attaching(collection: &str, name: &str) -> Value {
    json!({"source": format!("projects/{collection}/{name}"), "deviceName": name, "autoDelete": true})
}

#[tokio::test]
async fn a_regional_disk_is_made_attached_imaged_and_deleted() {
    let compute = Compute::start().await;
    let operation = compute
        .change(REGION_DISKS, regional_disk("r", ["a", "b"]))
        .await;
    assert!(relative(&operation).starts_with(&format!("{REGION}/operations/")));
    let disk = compute.read(REGION_DISKS, "r").await;
    assert_eq!(disk["region"], operation["region"]);
    assert_eq!(disk["zone"], Value::Null);
    assert_eq!(compute.get(REGION_DISKS).await.ok()["items"], json!([disk]));

    compute
        .change(INSTANCES, with_disk(vm("a"), attaching(REGION_DISKS, "r")))
        .await;
    compute.delete(relative(&disk)).await.assert_refused(
        400,
        "resourceInUseByAnotherResource",
        "instances/a",
    );
    compute
        .change(&format!("{INSTANCES}/a/stop"), json!({}))
        .await;
    compute
        .change(IMAGES, json!({"name": "i", "sourceDisk": disk["selfLink"]}))
        .await;
    assert_eq!(compute.read(IMAGES, "i").await["sourceDiskId"], disk["id"]);
    compute.remove(&format!("{INSTANCES}/a")).await;
    assert!(compute.names(ResourceKind::Disk).is_empty());
}

#[tokio::test]
async fn a_regional_disk_needs_two_zones_of_its_region_and_a_type_that_replicates() {
    let compute = Compute::start().await;
    for (field, value, message_part) in [
        ("replicaZones", json!(null), "Exactly two"),
        (
            "replicaZones.1",
            json!("zones/us-central1-a"),
            "Exactly two",
        ),
        (
            "replicaZones.1",
            json!("zones/us-west1-a"),
            "zone of region",
        ),
        ("replicaZones.1", json!("us-central1-b"), "malformed"),
        (
            "type",
            json!("zones/us-central1-a/diskTypes/pd-ssd"),
            "must be in",
        ),
        (
            "type",
            json!("regions/us-central1/diskTypes/pd-extreme"),
            "cannot be found",
        ),
        ("type", json!(null), "at least 200 GB"),
    ] {
        compute
            .post(
                REGION_DISKS,
                with(regional_disk("r", ["a", "b"]), field, value),
            )
            .await
            .assert_refused(400, "invalid", message_part);
    }
    compute
        .post(
            DISKS,
            with(regional_disk("r", ["a", "b"]), "type", Value::Null),
        )
        .await
        .assert_refused(400, "invalid", "Only a regional disk");
}

#[tokio::test]
async fn a_regional_disk_needs_a_vm_in_a_replica_zone_and_of_a_series_that_takes_it() {
    let compute = Compute::start().await;
    compute
        .change(REGION_DISKS, regional_disk("far", ["b", "c"]))
        .await;
    compute
        .change(REGION_DISKS, regional_disk("near", ["a", "c"]))
        .await;
    let using = |disk| with_disk(vm("a"), attaching(REGION_DISKS, disk));
    compute
        .post(INSTANCES, using("far"))
        .await
        .assert_refused(400, "invalid", "replica zones");
    compute
        .post(INSTANCES, on_machine(using("near"), "c3-standard-4"))
        .await
        .assert_refused(400, "badRequest", "Regional pd-balanced");
}

#[tokio::test]
async fn only_some_disk_types_take_iops_and_throughput() {
    let compute = Compute::start().await;
    let disk = |kind: &str, field: &str, value: u32| json!({"name": "d", "type": format!("zones/us-central1-a/diskTypes/{kind}"), field: value});
    for (body, message_part) in [
        (
            disk("pd-ssd", "provisionedIops", 10_000),
            "cannot be specified",
        ),
        (
            disk("pd-extreme", "provisionedIops", 9_999),
            "from 10000 to 120000",
        ),
        (
            disk("pd-extreme", "provisionedThroughput", 200),
            "cannot be specified",
        ),
    ] {
        compute
            .post(DISKS, body)
            .await
            .assert_refused(400, "invalid", message_part);
    }
    compute
        .change(DISKS, disk("pd-extreme", "provisionedIops", 10_000))
        .await;
    assert_eq!(compute.read(DISKS, "d").await["provisionedIops"], "10000");
}

#[tokio::test]
async fn a_disk_that_is_no_longer_auto_deleted_outlives_its_vm() {
    let compute = Compute::start().await;
    compute.change(DISKS, json!({"name": "d"})).await;
    compute
        .change(INSTANCES, with_disk(vm("a"), attaching(DISKS, "d")))
        .await;
    let set = |query: &str| format!("{INSTANCES}/a/setDiskAutoDelete?{query}");
    compute
        .post(&set("deviceName=d"), json!({}))
        .await
        .assert_refused(400, "required", "autoDelete");
    compute
        .post(&set("deviceName=e&autoDelete=false"), json!({}))
        .await
        .assert_refused(400, "invalid", "device name");
    compute
        .change(&set("deviceName=d&autoDelete=false"), json!({}))
        .await;
    compute.remove(&format!("{INSTANCES}/a")).await;
    assert_eq!(compute.names(ResourceKind::Disk), ["d"]);
}

#[tokio::test]
async fn an_aggregated_list_pages_through_zones_and_regions() {
    let compute = Compute::start().await;
    let labelled = |body| with(body, "labels.team", "x");
    compute.change(DISKS, labelled(json!({"name": "d"}))).await;
    compute
        .change(REGION_DISKS, labelled(regional_disk("r", ["a", "b"])))
        .await;
    compute.change(INSTANCES, labelled(vm("a"))).await;
    compute.change(INSTANCES, vm("b")).await;
    let page = async |collection: &str, token: &str| {
        let query = format!("filter=labels.team=x&maxResults=1&pageToken={token}");
        compute
            .get(&format!("demo-project/aggregated/{collection}?{query}"))
            .await
            .ok()
    };

    let first = page("disks", "").await;
    assert_eq!(
        first["items"]["zones/us-central1-a"]["disks"][0]["name"],
        "d"
    );
    assert_eq!(
        first["items"]["regions/us-central1"]["warning"]["code"],
        "NO_RESULTS_ON_PAGE"
    );
    let second = page("disks", first["nextPageToken"].as_str().unwrap()).await;
    assert_eq!(
        second["items"]["regions/us-central1"]["disks"][0]["name"],
        "r"
    );
    assert_eq!(second["nextPageToken"], Value::Null);

    let vms = page("instances", "").await;
    assert_eq!(
        vms["items"]["zones/us-central1-a"]["instances"][0]["name"],
        "a"
    );
    assert_eq!(vms["nextPageToken"], Value::Null);
}
