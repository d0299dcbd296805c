use gcp_emulator::ResourceKind;
use serde_json::{Value, json};

use crate::fixtures::{Compute, DEBIAN, DISKS, IMAGES, INSTANCES, image_of_disk, vm, with};

fn vm_with_data_disk(name: &str, mode: &str) -> Value {
    let data = json!({"source": "zones/us-central1-a/disks/data", "mode": mode});
    let mut body = vm(name);
    body["disks"].as_array_mut().unwrap().push(data);
    body
}

#[tokio::test]
async fn an_attached_disk_cannot_be_deleted_even_when_its_vm_is_stopped() {
    let compute = Compute::start().await;
    compute
        .change(INSTANCES, with(vm("a"), "disks.0.autoDelete", false))
        .await;
    compute
        .change(&format!("{INSTANCES}/a/stop"), json!({}))
        .await;
    let disk = format!("{DISKS}/a");
    compute.delete(&disk).await.assert_refused(
        400,
        "resourceInUseByAnotherResource",
        "instances/a",
    );

    compute.remove(&format!("{INSTANCES}/a")).await;
    assert_eq!(compute.get(&disk).await.ok().get("users"), None);
    compute.remove(&disk).await;
    assert!(compute.names(ResourceKind::Disk).is_empty());
}

#[tokio::test]
async fn a_disk_that_has_the_boot_disks_name_is_attached_and_deleted_with_the_vm() {
    let compute = Compute::start().await;
    let made = compute
        .change(
            DISKS,
            json!({"name": "a", "labels": {"owner": "someone-else"}}),
        )
        .await;
    compute.change(INSTANCES, vm("a")).await;
    let disk = compute.read(DISKS, "a").await;
    assert_eq!(disk["id"], made["targetId"]);
    assert_eq!(
        disk["users"],
        json!([compute.read(INSTANCES, "a").await["selfLink"]])
    );

    compute.remove(&format!("{INSTANCES}/a")).await;
    assert!(compute.names(ResourceKind::Disk).is_empty());
}

#[tokio::test]
async fn only_readers_share_a_disk() {
    let compute = Compute::start().await;
    compute.change(DISKS, json!({"name": "data"})).await;
    compute
        .change(INSTANCES, vm_with_data_disk("a", "READ_ONLY"))
        .await;
    compute
        .change(INSTANCES, vm_with_data_disk("b", "READ_ONLY"))
        .await;
    let writer = compute
        .post(INSTANCES, vm_with_data_disk("c", "READ_WRITE"))
        .await;
    writer.assert_refused(400, "resourceInUseByAnotherResource", "disks/data");
    assert_eq!(compute.names(ResourceKind::Disk), ["a", "b", "data"]);
}

#[tokio::test]
async fn a_customers_key_is_never_shown_and_must_be_repeated() {
    let compute = Compute::start().await;
    let key = json!({"rawKey": "SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0="});
    compute
        .change(
            DISKS,
            json!({"name": "d", "sourceImage": DEBIAN, "diskEncryptionKey": key}),
        )
        .await;
    let stored = json!({"sha256": "esTuF7d4eatX4cnc4JsiEiaI+Rff78JgPhA/v1zxX9E="});
    assert_eq!(compute.read(DISKS, "d").await["diskEncryptionKey"], stored);

    let image = |key: Value| with(image_of_disk("i", "d"), "sourceDiskEncryptionKey", key);
    let keyless = compute.post(IMAGES, image(Value::Null)).await;
    keyless.assert_refused(
        400,
        "resourceIsEncryptedWithCustomerEncryptionKey",
        "disks/d",
    );
    let wrong = compute
        .post(
            IMAGES,
            image(json!({"rawKey": format!("{}=", "A".repeat(43))})),
        )
        .await;
    wrong.assert_refused(400, "customerEncryptionKeyIsIncorrect", "disks/d");
    compute.change(IMAGES, image(key)).await;
    assert!(
        !compute
            .read(IMAGES, "i")
            .await
            .to_string()
            .contains("rawKey")
    );
}
