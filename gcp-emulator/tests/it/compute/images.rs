use gcp_emulator::{Fault, ResourceKind};
use serde_json::{Value, json};

use crate::fixtures::{Compute, DEBIAN, DISKS, IMAGES, INSTANCES, image_of_disk, vm, with};

async fn with_images(images: impl IntoIterator<Item = Value>) -> Compute {
    let compute = Compute::start().await;
    for image in images {
        compute.emulator.add_image("demo-project", image).unwrap();
    }
    compute
}

fn names(list: &Value) -> Vec<&str> {
    let items = list["items"].as_array().into_iter().flatten();
    items.map(|item| item["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn public_images_can_be_read_but_not_changed() {
    let compute = Compute::start().await;
    let windows = compute
        .read("windows-cloud/global/images", "family/windows-2022")
        .await;
    assert_eq!(windows["diskSizeGb"], "50");
    let path = crate::fixtures::relative(&windows);
    compute
        .delete(path)
        .await
        .assert_refused(403, "forbidden", "windows-cloud");
    assert!(compute.names(ResourceKind::Image).is_empty());
}

#[tokio::test]
async fn a_running_vms_disk_is_imaged_only_by_force() {
    let compute = Compute::start().await;
    compute.change(INSTANCES, vm("a")).await;
    let refused = compute.post(IMAGES, image_of_disk("live", "a")).await;
    refused.assert_refused(400, "resourceInUseByAnotherResource", "instances/a");

    compute
        .change(
            &format!("{IMAGES}?forceCreate=true"),
            image_of_disk("forced", "a"),
        )
        .await;
    compute
        .change(&format!("{INSTANCES}/a/stop"), json!({}))
        .await;
    compute.change(IMAGES, image_of_disk("stopped", "a")).await;
    assert_eq!(compute.names(ResourceKind::Image), ["forced", "stopped"]);
}

#[tokio::test]
async fn an_image_inherits_from_its_disk() {
    let compute = Compute::start().await;
    compute
        .change(
            DISKS,
            json!({"name": "d", "sourceImage": DEBIAN, "sizeGb": 30}),
        )
        .await;
    let features = json!([{"type": "GVNIC"}, {"type": "IDPF"}]);
    compute
        .change(
            IMAGES,
            with(image_of_disk("i", "d"), "guestOsFeatures", features),
        )
        .await;

    let (disk, image) = (
        compute.read(DISKS, "d").await,
        compute.read(IMAGES, "i").await,
    );
    assert_eq!(image["diskSizeGb"], "30");
    assert_eq!(image["sourceDiskId"], disk["id"]);
    assert!(
        image["licenses"][0]
            .as_str()
            .unwrap()
            .ends_with("/licenses/debian-12")
    );
    assert_eq!(image["guestOsFeatures"].as_array().unwrap().len(), 7);
}

#[tokio::test]
async fn a_pending_image_holds_its_name_and_its_disk_and_is_in_no_family() {
    let compute = Compute::start().await;
    compute.change(DISKS, json!({"name": "d"})).await;
    let stall = compute
        .emulator
        .inject(Fault::stall_operation("compute.images.insert"))
        .unwrap();
    let request = with(image_of_disk("i", "d"), "family", "web");
    let operation = compute.post(IMAGES, request.clone()).await.ok();

    assert_eq!(compute.read(IMAGES, "i").await["status"], "PENDING");
    compute
        .post(IMAGES, request)
        .await
        .assert_refused(409, "alreadyExists", "images/i");
    compute.delete(&format!("{IMAGES}/i")).await.assert_refused(
        400,
        "resourceNotReady",
        "images/i",
    );
    compute.delete(&format!("{DISKS}/d")).await.assert_refused(
        400,
        "resourceInUseByAnotherResource",
        "images/i",
    );
    assert_eq!(
        compute.get(&format!("{IMAGES}/family/web")).await.status,
        404
    );

    stall.lift();
    compute.wait(&operation).await;
    assert_eq!(compute.read(IMAGES, "family/web").await["status"], "READY");
    compute.remove(&format!("{IMAGES}/i")).await;
    assert!(compute.names(ResourceKind::Image).is_empty());
}

#[tokio::test]
async fn a_family_gives_its_newest_image_that_is_not_deprecated() {
    let compute =
        with_images(["z-old", "a-new"].map(|name| json!({"name": name, "family": "web"}))).await;
    let deprecate = format!("{IMAGES}/a-new/deprecate");
    assert_eq!(compute.read(IMAGES, "family/web").await["name"], "a-new");
    compute
        .change(&deprecate, json!({"state": "DEPRECATED"}))
        .await;
    assert_eq!(compute.read(IMAGES, "family/web").await["name"], "z-old");
    compute.change(&deprecate, json!({})).await;
    assert_eq!(compute.read(IMAGES, "family/web").await["name"], "a-new");
    compute
        .post(&deprecate, json!({"obsolete": "soon"}))
        .await
        .assert_refused(400, "invalid", "RFC 3339");
}

#[tokio::test]
async fn a_deprecated_image_warns_and_an_obsolete_one_is_refused() {
    let states = ["DEPRECATED", "OBSOLETE"];
    let compute = with_images(
        states.map(|state| json!({"name": state.to_lowercase(), "deprecated": {"state": state}})),
    )
    .await;
    let disk =
        |image: &str| json!({"name": image, "sourceImage": format!("global/images/{image}")});
    let operation = compute.change(DISKS, disk("deprecated")).await;
    assert_eq!(operation["warnings"][0]["code"], "DEPRECATED_RESOURCE_USED");
    compute
        .post(DISKS, disk("obsolete"))
        .await
        .assert_refused(400, "invalid", "OBSOLETE");
}

#[tokio::test]
async fn paging_skips_nothing_when_images_are_deleted_between_pages() {
    let compute = with_images(["c", "a-1", "a", "d", "b"].map(|name| json!({"name": name}))).await;
    let first = compute.get(&format!("{IMAGES}?maxResults=3")).await.ok();
    assert_eq!(names(&first), ["a", "a-1", "b"]);
    compute.remove(&format!("{IMAGES}/a")).await;

    let token = first["nextPageToken"].as_str().unwrap();
    let last = compute
        .get(&format!("{IMAGES}?maxResults=3&pageToken={token}"))
        .await
        .ok();
    assert_eq!(names(&last), ["c", "d"]);
    assert_eq!(last.get("nextPageToken"), None);
}

#[tokio::test]
async fn lists_are_filtered_and_bad_list_parameters_refused() {
    let compute = with_images([
        json!({"name": "a", "labels": {"team": "x"}}),
        json!({"name": "b"}),
    ])
    .await;
    assert_eq!(
        names(
            &compute
                .get(&format!("{IMAGES}?filter=labels.team=x"))
                .await
                .ok()
        ),
        ["a"]
    );
    assert_eq!(
        compute
            .get(&format!("{IMAGES}?filter=name=c"))
            .await
            .ok()
            .get("items"),
        None
    );
    for (name, value) in [
        ("filter", "colour=red"),
        ("maxResults", "501"),
        ("orderBy", "family"),
        ("pageToken", "abcd"),
    ] {
        compute
            .get(&format!("{IMAGES}?{name}={value}"))
            .await
            .assert_refused(400, "invalid", name);
    }
}

#[tokio::test]
async fn labels_are_replaced_under_the_current_fingerprint() {
    let compute = with_images([json!({"name": "i", "labels": {"old": "1"}})]).await;
    let fingerprint = compute.read(IMAGES, "i").await["labelFingerprint"].clone();
    let request = json!({"labels": {"größe": "2"}, "labelFingerprint": fingerprint});
    let path = format!("{IMAGES}/i/setLabels");
    compute.change(&path, request.clone()).await;
    assert_eq!(
        compute.read(IMAGES, "i").await["labels"],
        json!({"größe": "2"})
    );
    compute
        .post(&path, request)
        .await
        .assert_refused(412, "conditionNotMet", "fingerprint");
}

#[tokio::test]
async fn a_source_family_may_be_named_by_its_zonal_view() {
    let compute = with_images([json!({"name": "web-1", "family": "web"})]).await;
    let source = "projects/demo-project/zones/-/imageFamilyViews/web";
    compute
        .change(DISKS, json!({"name": "d", "sourceImage": source}))
        .await;
    assert_eq!(
        compute.read(DISKS, "d").await["sourceImageId"],
        compute.read(IMAGES, "web-1").await["id"]
    );
}

#[tokio::test]
async fn an_image_shows_its_keys_location_and_architecture() {
    let compute = Compute::start().await;
    compute.change(DISKS, json!({"name": "d"})).await;
    let settings = [
        ("architecture", json!("ARM64")),
        ("storageLocations", json!(["europe-west4"])),
        (
            "shieldedInstanceInitialState",
            json!({"dbs": [{"content": "a2V5", "fileType": "X509"}]}),
        ),
    ];
    let body = settings
        .iter()
        .fold(image_of_disk("i", "d"), |body, (field, value)| {
            with(body, field, value.clone())
        });
    compute.change(IMAGES, body).await;
    let image = compute.read(IMAGES, "i").await;
    for (field, value) in settings {
        assert_eq!(image[field], value);
    }
}
