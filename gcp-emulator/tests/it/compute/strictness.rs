use gcp_emulator::ResourceKind;
use serde_json::{Value, json};

use crate::fixtures::{Compute, DISKS, IMAGES, INSTANCES, vm, with};

#[tokio::test]
async fn a_vm_that_google_would_refuse_is_refused_and_leaves_nothing() {
    let compute = Compute::start().await;
    let item = |key: &str, size: usize| json!({"key": key, "value": "x".repeat(size)});
    let machine = |name: &str| json!(format!("zones/us-central1-a/machineTypes/{name}"));
    let many_labels: Value = (0..65).map(|n| (format!("k{n}"), "")).collect();
    let gpu = json!([{"acceleratorType": "zones/us-central1-a/acceleratorTypes/nvidia-tesla-t4", "acceleratorCount": 1}]);
    let cases = [
        ("name", json!(null), 400, "Required field 'resource.name'"),
        ("name", json!("Web"), 400, "match of regex"),
        ("name", json!("a".repeat(64)), 400, "match of regex"),
        ("colour", json!("red"), 400, "Unknown name \"colour\""),
        ("canIpForward", json!("yes"), 400, "true or false"),
        ("machineType", json!("e2-medium"), 400, "URL is malformed"),
        ("machineType", machine("e9-huge"), 400, "does not exist"),
        (
            "machineType",
            json!("zones/us-west1-a/machineTypes/e2-medium"),
            400,
            "must be in",
        ),
        (
            "machineType",
            machine("t2a-standard-1"),
            400,
            "architecture",
        ),
        ("labels", json!({"Team": "a"}), 400, "key 'Team'"),
        ("labels", json!({"team": "a.b"}), 400, "value 'a.b'"),
        ("labels", many_labels, 400, "At most 64"),
        ("tags.items", json!(["a_b"]), 400, "tags"),
        ("metadata.items", json!([item("a b", 1)]), 400, "'a b'"),
        (
            "metadata.items",
            json!([item("a", 1), item("a", 1)]),
            400,
            "duplicate",
        ),
        ("metadata.items", json!([item("a", 262_145)]), 413, "262144"),
        (
            "metadata.items",
            json!([item("a", 262_144), item("b", 262_144)]),
            413,
            "524288",
        ),
        ("disks", json!([]), 400, "No disks"),
        ("disks.0.boot", json!(false), 400, "boot disk"),
        (
            "disks.0.source",
            json!("zones/us-central1-a/disks/d"),
            400,
            "Exactly one",
        ),
        (
            "disks.0.initializeParams.diskSizeGb",
            json!(9),
            400,
            "smaller than the image",
        ),
        (
            "disks.0.initializeParams.diskType",
            json!("zones/us-central1-a/diskTypes/floppy"),
            400,
            "floppy",
        ),
        (
            "disks.0.initializeParams.diskType",
            json!("zones/us-central1-a/diskTypes/hyperdisk-balanced"),
            400,
            "cannot be used by",
        ),
        (
            "disks.0.initializeParams.sourceImage",
            json!("global/images/missing"),
            404,
            "images/missing",
        ),
        (
            "disks.0.diskEncryptionKey.rawKey",
            json!("c2hvcnQ="),
            400,
            "256 bits",
        ),
        ("networkInterfaces", json!([]), 400, "network interface"),
        (
            "networkInterfaces.0.subnetwork",
            json!("regions/us-west1/subnetworks/s"),
            400,
            "region",
        ),
        ("guestAccelerators", gpu, 400, "live migration"),
        (
            "scheduling.onHostMaintenance",
            json!("PAUSE"),
            400,
            "one of MIGRATE, TERMINATE",
        ),
        (
            "scheduling",
            json!({"preemptible": true, "automaticRestart": true}),
            400,
            "preemptible be false",
        ),
        (
            "scheduling.maxRunDuration.seconds",
            json!("29"),
            400,
            "30 seconds",
        ),
        (
            "scheduling.maxRunDuration.seconds",
            json!("60"),
            400,
            "requires instanceTerminationAction",
        ),
        (
            "networkInterfaces.0.networkIP",
            json!("127.0.9"),
            400,
            "resource.networkInterfaces[0].networkIP",
        ),
        (
            "disks.0.initializeParams.sourceSnapshot",
            json!("global/snapshots/s"),
            501,
            "sourceSnapshot",
        ),
    ];
    for (field, value, status, message_part) in cases {
        let answer = compute.post(INSTANCES, with(vm("a"), field, value)).await;
        let message = answer.json["error"]["message"].as_str().unwrap_or_default();
        assert_eq!(answer.status, status, "{field}: {message}");
        assert!(message.contains(message_part), "{field}: {message}");
    }
    assert!(compute.names(ResourceKind::Instance).is_empty());
    assert!(compute.names(ResourceKind::Disk).is_empty());
}

#[tokio::test]
async fn an_image_needs_one_source_that_exists_and_valid_settings() {
    let compute = Compute::start().await;
    compute.change(DISKS, json!({"name": "d"})).await;
    let image = |field, value: Value| with(crate::fixtures::image_of_disk("i", "d"), field, value);
    for (body, status, reason, message_part) in [
        (
            image("sourceDisk", json!(null)),
            400,
            "badRequest",
            "Exactly one",
        ),
        (
            image("sourceDisk", json!("zones/us-central1-a/disks/e")),
            404,
            "notFound",
            "disks/e",
        ),
        (image("family", json!("Web")), 400, "invalid", "family"),
        (
            image("storageLocations", json!(["mars"])),
            400,
            "invalid",
            "mars",
        ),
        (
            image("storageLocations", json!(["us", "eu"])),
            400,
            "invalid",
            "At most one",
        ),
        (
            image(
                "shieldedInstanceInitialState.pk.content",
                json!("-----BEGIN CERTIFICATE-----"),
            ),
            400,
            "invalid",
            "base64",
        ),
        (
            image("sourceSnapshot", json!("global/snapshots/nightly")),
            501,
            "notImplemented",
            "sourceSnapshot",
        ),
    ] {
        compute
            .post(IMAGES, body)
            .await
            .assert_refused(status, reason, message_part);
    }
}

#[tokio::test]
async fn the_oddities_of_packers_requests_are_taken() {
    let compute = Compute::start().await;
    let items = json!([null, {"key": "a", "value": "b"}]);
    compute
        .change(INSTANCES, with(vm("a"), "metadata.items", items))
        .await;
    assert_eq!(
        compute.read(INSTANCES, "a").await["metadata"]["items"],
        json!([{"key": "a", "value": "b"}])
    );

    let source = format!("{}/compute/v1/{DISKS}/a", compute.emulator.endpoint());
    let path = format!("{IMAGES}?alt=json&prettyPrint=false&forceCreate=True");
    compute
        .change(&path, json!({"name": "i", "sourceDisk": source}))
        .await;
}
