use std::time::Duration;

use gce_image::{CancelHandle, EncryptionKey, ErrorKind, ImageCopy};
use gcp_emulator::{Emulator, Fault};
use serde_json::{Value, json};

use super::{count, family_of};
use crate::support::{IMAGE_PATH, cloud, json_of, remains};

const COPY: &str = "projects/prod-images/global/images/web-1";
const INSERT: &str = "compute.images.insert";
const RAW_KEY: &str = "SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0=";

macro_rules! copy {
    () => {
        ImageCopy::builder()
            .project("demo-project")
            .image("web-1")
            .to_project("prod-images")
    };
}

async fn with_source(mut image: Value) -> Emulator {
    let emulator = family_of(0).await;
    image["name"] = "web-1".into();
    emulator.add_image("demo-project", image).unwrap();
    emulator.add_project("prod-images").unwrap();
    emulator
}

#[tokio::test]
async fn a_copy_is_like_its_source_but_for_the_builds_labels() {
    let key = "projects/keys/locations/europe/keyRings/r/cryptoKeys/k";
    let emulator = with_source(json!({
        "description": "nginx",
        "architecture": "ARM64",
        "licenses": ["projects/debian-cloud/global/licenses/debian-12-bookworm"],
        "guestOsFeatures": [{"type": "UEFI_COMPATIBLE"}, {"type": "GVNIC"}],
        "shieldedInstanceInitialState": {"pk": {"content": "AAAA", "fileType": "BIN"}},
        "storageLocations": ["eu"],
        "imageEncryptionKey": {"kmsKeyName": key},
        "labels": {"app": "web", "stage": "dev", "gce-image-owner": "ci", "gce-image-expires": "1"},
    }))
    .await;
    let copy = copy!()
        .to_family("web")
        .labels([("stage", "prod")])
        .build()
        .unwrap();
    let image = copy.run(&cloud(&emulator)).await.unwrap();
    assert_eq!(image.path(), COPY);
    assert_eq!(image.family().unwrap(), "web");

    let (source, mut made) = (json_of(&emulator, IMAGE_PATH), json_of(&emulator, COPY));
    for field in [
        "description",
        "architecture",
        "licenses",
        "guestOsFeatures",
        "shieldedInstanceInitialState",
        "storageLocations",
        "imageEncryptionKey",
    ] {
        assert_eq!(made[field], source[field], "{field}");
    }
    made["labels"]
        .as_object_mut()
        .unwrap()
        .remove("gce-image-build")
        .unwrap();
    assert_eq!(
        made["labels"],
        json!({"app": "web", "stage": "prod", "gce-image-owner": "ci"})
    );
}

#[tokio::test]
async fn a_raw_key_is_asked_for_and_also_protects_the_copy() {
    let emulator = with_source(json!({"imageEncryptionKey": {"rawKey": RAW_KEY}})).await;
    let error = copy!()
        .build()
        .unwrap()
        .run(&cloud(&emulator))
        .await
        .unwrap_err();
    assert_eq!(error.advice(), Some("give that key as source_key"));

    let copy = copy!()
        .source_key(EncryptionKey::raw(RAW_KEY))
        .storage_location("asia")
        .build()
        .unwrap();
    assert!(!format!("{copy:?}").contains(RAW_KEY));
    copy.run(&cloud(&emulator)).await.unwrap();
    let (source, made) = (json_of(&emulator, IMAGE_PATH), json_of(&emulator, COPY));
    assert_eq!(made["imageEncryptionKey"], source["imageEncryptionKey"]);
    assert_eq!(made["storageLocations"], json!(["asia"]));
}

#[tokio::test]
async fn a_deprecated_image_is_copied_only_outside_a_family() {
    let emulator = with_source(json!({"deprecated": {"state": "DEPRECATED"}})).await;
    let copy = copy!().to_family("web").build().unwrap();
    let error = copy.run(&cloud(&emulator)).await.unwrap_err();
    assert_eq!(error.message(), format!("{IMAGE_PATH} is DEPRECATED"));
    copy!()
        .build()
        .unwrap()
        .run(&cloud(&emulator))
        .await
        .unwrap();
}

#[tokio::test]
async fn anothers_image_of_the_same_name_is_never_deleted() {
    let emulator = with_source(json!({})).await;
    emulator
        .add_image("prod-images", json!({"name": "web-1"}))
        .unwrap();
    // After a 503 the first request may have made the image, for all that the client knows.
    emulator
        .inject(Fault::refuse(INSERT, 503, "backendError"))
        .unwrap();
    let error = copy!()
        .build()
        .unwrap()
        .run(&cloud(&emulator))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert_eq!(count(&emulator, "compute.images.delete"), 0);
}

#[tokio::test]
async fn whichever_call_fails_there_is_a_copy_only_after_a_success() {
    let refuse = |nth| Fault::refuse("*", 403, "forbidden").nth(nth);
    let faults = (1..=4).flat_map(|nth| {
        [
            (refuse(nth), false),
            (Fault::lose_reply("*").nth(nth), true),
        ]
    });
    for (fault, succeeds) in faults.chain([
        (Fault::fail_operation(INSERT, "QUOTA_EXCEEDED"), false),
        (Fault::fail_operation(INSERT, "INTERNAL_ERROR"), true),
    ]) {
        let emulator = with_source(json!({})).await;
        let injected = emulator.inject(fault.clone()).unwrap();
        let result = copy!().build().unwrap().run(&cloud(&emulator)).await;
        assert_eq!(
            (injected.strikes(), result.is_ok()),
            (1, succeeds),
            "{fault:?}: {result:?}"
        );
        assert_eq!(
            remains(&emulator),
            [IMAGE_PATH, COPY][..=usize::from(succeeds)],
            "{fault:?}"
        );
    }
}

#[tokio::test]
async fn a_cancelled_copy_is_removed_or_else_named() {
    for may_delete in [true, false] {
        let emulator = with_source(json!({})).await;
        let held = emulator.inject(Fault::stall_operation(INSERT)).unwrap();
        if !may_delete {
            emulator
                .inject(Fault::refuse("compute.images.delete", 403, "forbidden"))
                .unwrap();
        }
        let (cancel, cloud) = (CancelHandle::new(), cloud(&emulator));
        let copy = copy!().cancelled_by(&cancel).build().unwrap();
        let (result, ()) = tokio::join!(copy.run(&cloud), async {
            held.struck().await;
            cancel.cancel();
            held.lift();
        });
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert_eq!(remains(&emulator).len(), if may_delete { 1 } else { 2 });
        assert_eq!(
            error
                .message()
                .contains(&format!("{COPY} may be left behind")),
            !may_delete
        );
    }
}

#[tokio::test]
async fn a_dropped_copy_is_removed_in_the_background() {
    let emulator = with_source(json!({})).await;
    let held = emulator.inject(Fault::stall_operation(INSERT)).unwrap();
    let (copy, cloud) = (copy!().build().unwrap(), cloud(&emulator));
    tokio::select! {
        result = copy.run(&cloud) => panic!("{result:?}"),
        () = held.struck() => held.lift(),
    }
    let removed = async {
        while remains(&emulator) != [IMAGE_PATH] {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), removed)
        .await
        .unwrap();
}

#[test]
fn every_mistake_is_reported() {
    let copy = ImageCopy::builder()
        .project("demo-project")
        .image("web-1")
        .to_project("demo-project");
    let copy = copy.to_family("Web").storage_location("EU").timeout("0s");
    let problems = copy
        .encryption_key(EncryptionKey::raw("short"))
        .build()
        .unwrap_err();
    let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    assert_eq!(
        paths,
        [
            "to_family",
            "to_name",
            "storage_location",
            "encryption_key",
            "timeout"
        ]
    );
}
