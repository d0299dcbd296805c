use serde_json::{Value, json};

use super::image_edits::{patch, set_policy};
use crate::fixtures::{
    Compute, DEBIAN, DISKS, IMAGES, INSTANCES, REGION, REGION_DISKS, ZONE, image_of_disk,
    regional_disk, relative, vm, with,
};
use crate::peers::{check_discovery, gcloud};

#[tokio::test]
#[ignore = "needs gcloud: run scripts/interop"]
async fn gcloud_makes_and_describes_a_vm_and_lists_its_image() {
    let compute = Compute::start().await;
    let run = async |line: &str| gcloud(&compute.emulator, line).await;
    run(
        "compute instances create a --zone us-central1-a --machine-type e2-medium \
         --image-family debian-12 --image-project debian-cloud --labels team=x",
    )
    .await;
    let instance = run("compute instances describe a --zone us-central1-a").await;
    assert_eq!(instance["status"], "RUNNING");
    assert_eq!(instance["labels"]["team"], "x");

    run("compute images create web-1 --source-disk a --source-disk-zone us-central1-a --force --family web").await;
    let images = run("compute images list --no-standard-images").await;
    assert_eq!(images, json!([compute.read(IMAGES, "family/web").await]));
}

#[tokio::test]
#[ignore = "needs gcloud: run scripts/interop"]
async fn gcloud_patches_shares_and_copies_an_image() {
    let compute = Compute::start().await;
    compute.emulator.add_project("other-project").unwrap();
    let image = json!({"name": "i", "architecture": "ARM64"});
    compute.emulator.add_image("demo-project", image).unwrap();
    let run = async |line: &str| gcloud(&compute.emulator, &format!("compute images {line}")).await;

    // With labels as well, gcloud would send a batch, which the emulator does not take.
    run("update i --family web --description first").await;
    let newest = compute.read(IMAGES, "family/web").await;
    assert_eq!(newest["description"], "first");

    let grant = "i --member user:ada@example.com --role roles/compute.imageUser";
    let policy = run(&format!("add-iam-policy-binding {grant}")).await;
    assert_eq!(
        policy["bindings"][0]["members"],
        json!(["user:ada@example.com"])
    );
    let policy = run(&format!("remove-iam-policy-binding {grant}")).await;
    assert_eq!(policy["bindings"], Value::Null);

    run("create copy --project other-project --source-image i --source-image-project demo-project")
        .await;
    let copy = compute.read("other-project/global/images", "copy").await;
    assert_eq!(copy["architecture"], "ARM64");
    assert_eq!(copy["sourceImageId"], newest["id"]);
}

/// Calls every method of the emulator's Compute API.
async fn tour(compute: &Compute) {
    let attributes = json!([{"key": "enable-guest-attributes", "value": "TRUE"}]);
    let ip = compute
        .emulator
        .add_address("demo-project", "us-central1", "door");
    let interfaces =
        json!([{"accessConfigs": [{"natIP": ip.unwrap()}]}, {"network": "global/networks/other"}]);
    let body = with(vm("a"), "metadata.items", attributes);
    let body = with(body, "networkInterfaces", interfaces);
    let regional = compute
        .change(REGION_DISKS, regional_disk("r", ["a", "b"]))
        .await;
    let body = with(
        body,
        "scheduling",
        json!({"provisioningModel": "SPOT", "maxRunDuration": {"seconds": 600}}),
    );
    let zonal = compute
        .change(
            INSTANCES,
            with(body, "serviceAccounts", json!([{"email": "default"}])),
        )
        .await;
    compute
        .change(DISKS, json!({"name": "d", "sourceImage": DEBIAN}))
        .await;
    let global = compute
        .change(IMAGES, with(image_of_disk("i", "d"), "family", "f"))
        .await;
    compute
        .done(patch(compute, "i", json!({"description": "d"})).await)
        .await;
    let binding = json!({"role": "roles/compute.imageUser", "members": ["domain:example.com"]});
    set_policy(compute, json!({"bindings": [binding]}))
        .await
        .ok();
    compute.read(IMAGES, "i/getIamPolicy").await;
    compute.add_node_pool(1);
    let groups = compute
        .get(&format!("{ZONE}/instanceGroupManagers"))
        .await
        .ok();
    for path in [
        "demo-project",
        "demo-project/zones",
        "demo-project/global/operations",
        "demo-project/aggregated/instanceGroupManagers",
        "demo-project/aggregated/instances",
        "demo-project/aggregated/disks",
        REGION_DISKS,
        relative(&regional),
        &format!("{REGION}/operations"),
        &format!("{REGION}/addresses"),
        &format!("{REGION}/addresses/door"),
        ZONE,
        INSTANCES,
        DISKS,
        IMAGES,
        relative(&zonal),
        relative(&global),
        relative(&groups["items"][0]),
        &format!("{ZONE}/operations"),
        &format!("{ZONE}/acceleratorTypes"),
        &format!("{ZONE}/acceleratorTypes/nvidia-l4"),
        &format!("{ZONE}/machineTypes"),
        &format!("{ZONE}/machineTypes/e2-small"),
        &format!("{IMAGES}/family/f"),
        &format!("{INSTANCES}/a/serialPort"),
        &format!("{INSTANCES}/a/getGuestAttributes?queryPath=hostkeys/"),
    ] {
        compute.get(path).await.ok();
    }

    let fingerprint = &compute.read(INSTANCES, "a").await["metadata"]["fingerprint"];
    compute
        .change(
            &format!("{INSTANCES}/a/setMetadata"),
            json!({"fingerprint": fingerprint}),
        )
        .await;
    for method in [
        "stop",
        "start",
        "setDiskAutoDelete?deviceName=persistent-disk-0&autoDelete=false",
    ] {
        compute
            .change(&format!("{INSTANCES}/a/{method}"), json!({}))
            .await;
    }
    compute
        .change(
            &format!("{IMAGES}/i/deprecate"),
            json!({"state": "DEPRECATED"}),
        )
        .await;
    compute
        .emulator
        .inject(gcp_emulator::Fault::stockout("compute.disks.insert"))
        .unwrap();
    let warned_and_failed = compute
        .post(
            DISKS,
            json!({"name": "e", "sourceImage": "global/images/i"}),
        )
        .await;
    compute.wait(&warned_and_failed.ok()).await;
    for path in [
        format!("{IMAGES}/i"),
        format!("{DISKS}/d"),
        format!("{REGION_DISKS}/r"),
        format!("{INSTANCES}/a"),
    ] {
        let fingerprint = &compute.get(&path).await.ok()["labelFingerprint"];
        compute
            .change(
                &format!("{path}/setLabels"),
                json!({"labelFingerprint": fingerprint}),
            )
            .await;
        compute.remove(&path).await;
    }
}

#[tokio::test]
#[ignore = "needs google-api-python-client: run scripts/interop"]
async fn every_methods_answer_fits_the_discovery_document() {
    let compute = Compute::start().await;
    tour(&compute).await;
    check_discovery("compute", &json!(compute.emulator.requests()))
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs google-api-python-client: run scripts/interop"]
async fn the_discovery_check_finds_what_does_not_fit() {
    let compute = Compute::start().await;
    compute.change(DISKS, json!({"name": "d"})).await;
    for (field, value, problem) in [
        (
            "0.answer.colour",
            json!("red"),
            "answer.colour: no such field",
        ),
        ("0.answer.status", json!("LATE"), "is not one of"),
        ("0.answer.id", json!(7), "is not of type string"),
        ("0.answer.user", Value::Null, "is not of type string"),
        ("0.body.sizeGb", json!("ten"), "not in the format int64"),
        ("0.query.force", json!("true"), "no such query parameter"),
        ("0.verb", json!("PUT"), "no method has"),
    ] {
        let spoilt = with(json!(compute.emulator.requests()), field, value);
        let report = check_discovery("compute", &spoilt).await.unwrap_err();
        assert!(report.contains(problem), "{report}");
    }
}
