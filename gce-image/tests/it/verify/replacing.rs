use gce_image::{Build, EncryptionKey, ImageConfig, ImageOptions};
use gcp_emulator::{Emulator, Fault};
use serde_json::{Value, json};

use super::{
    Check, RAW_KEY, assert_a_sweep_takes_nothing, changes, checking, is_temporary, web, with_family,
};
use crate::support::{IMAGE_PATH, Run, cloud, json_of, recorder, remains, run};

const INSERT: &str = "compute.images.insert";

fn forced(check: Check) -> ImageConfig {
    let options = ImageOptions::builder().guest_os_features(["IDPF"]);
    let options = options.encryption_key(EncryptionKey::raw(RAW_KEY)).build();
    let config = web!().image_description("new").image_options(options);
    config.force(true).verify(checking(check)).build().unwrap()
}

#[tokio::test]
async fn the_old_image_goes_only_after_the_new_one_has_passed_under_another_name() {
    let emulator = with_family("web-1").await;
    let run = run(&emulator, forced(Check::Passes)).await;

    assert_eq!(run.output(), [format!("on gce-image-{}-candidate", run.id)]);
    assert_eq!(
        changes(&emulator)[2..],
        [
            "images.insert",
            "instances.delete",
            "instances.insert",
            "images.delete",
            "images.insert",
            "instances.delete",
            "images.delete"
        ]
    );
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    let image = json_of(&emulator, IMAGE_PATH);
    assert_eq!(image["id"], run.outcome().image().unwrap().id());
    assert_eq!([&image["description"], &image["family"]], ["new", "web"]);
    let features = image["guestOsFeatures"].as_array().unwrap();
    assert!(features.contains(&json!({"type": "IDPF"})));
    assert!(image["licenses"][0].as_str().unwrap().contains("debian"));
    assert!(image["imageEncryptionKey"]["sha256"].is_string());
    assert!(!is_temporary(&emulator, IMAGE_PATH));
}

#[tokio::test]
async fn a_failed_check_or_a_refused_delete_leaves_the_old_image_and_nothing_else() {
    for check in [Check::Fails, Check::Passes] {
        let emulator = with_family("web-1").await;
        let old = json_of(&emulator, IMAGE_PATH);
        let refusal = Fault::refuse("compute.images.delete", 403, "forbidden");
        emulator.inject(refusal.path_containing("web-1")).unwrap();
        let run = run(&emulator, forced(check)).await;

        assert_eq!(run.error().kept_image(), None);
        assert_eq!(remains(&emulator), [IMAGE_PATH]);
        assert_eq!(json_of(&emulator, IMAGE_PATH), old);
    }
}

async fn assert_only_the_verified_image_is_kept(emulator: &Emulator, run: &Run) {
    let kept = run.error().kept_image().unwrap().path();
    assert!(run.error().to_string().contains(&format!("{kept} is kept")));
    assert_eq!(remains(emulator), [kept.as_str()]);
    assert_a_sweep_takes_nothing(emulator).await;
    let image = json_of(emulator, &kept);
    assert_eq!(image["labels"]["gce-image-kept"], "capture-failed");
    assert_eq!(image["family"], Value::Null);
}

#[tokio::test]
async fn a_failed_copy_keeps_the_verified_image() {
    let emulator = with_family("web-1").await;
    let fault = Fault::fail_operation(INSERT, "QUOTA_EXCEEDED");
    emulator.inject(fault.nth(2)).unwrap();
    let run = run(&emulator, forced(Check::Passes)).await;

    assert_only_the_verified_image_is_kept(&emulator, &run).await;
}

#[tokio::test]
async fn a_cancelled_copy_keeps_the_verified_image() {
    let emulator = with_family("web-1").await;
    let held = Fault::stall_operation(INSERT).nth(2);
    let held = emulator.inject(held).unwrap();
    let build = Build::start(&cloud(&emulator), forced(Check::Passes));
    held.struck().await;
    build.cancel_handle().cancel();
    held.lift();

    assert_only_the_verified_image_is_kept(&emulator, &Run::of(build).await).await;
}

#[tokio::test]
async fn with_no_old_image_nothing_is_copied() {
    let emulator = recorder().await;
    let run = run(&emulator, forced(Check::Passes)).await;

    assert_eq!(run.output(), ["on web-1"]);
    assert_eq!(super::bodies(&emulator, INSERT).len(), 1);
}
