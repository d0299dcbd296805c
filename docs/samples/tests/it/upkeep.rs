//! Families, pruning and sweeping.

use serde_json::json;

use crate::pages;
use crate::printed::assert_printed;
use crate::support::{assert_holds, bodies, images, recorder};

#[tokio::test]
async fn a_family_is_trimmed_rolled_back_copied_and_shared() {
    let emulator = recorder().await;
    for name in ["web-1", "web-2", "web-3"] {
        let image = json!({"name": name, "family": "web"});
        emulator.add_image("demo-project", image).unwrap();
    }
    pages::families::tend(&emulator.cloud()).await.unwrap();

    let image =
        |project, name| emulator.resource(&format!("projects/{project}/global/images/{name}"));
    assert!(image("demo-project", "web-1").is_none());
    assert!(image("demo-project", "web-3").unwrap().as_json()["deprecated"].is_object());
    assert_eq!(
        image("prod-images", "web-2").unwrap().as_json()["family"],
        "web"
    );
    let policy = bodies(&emulator, "compute.images.setIamPolicy")[0].to_string();
    assert_holds(&policy, &["group:ops@example.com"]);
}

#[tokio::test]
async fn pruning_takes_the_owners_old_checkpoint() {
    let emulator = recorder().await;
    pages::cache::bake(&emulator.cloud(), "web").await.unwrap();
    let mut labels = bodies(&emulator, "compute.images.insert")[0]["labels"].take();
    labels["gce-image-origin"] = "1700000000-00000000000000aa".into();
    let kept = images(&emulator);
    let old = json!({"name": "old", "labels": labels});
    emulator.add_image("acme-images", old).unwrap();

    pages::cache::tidy(&emulator.cloud()).await.unwrap();
    assert_printed("Found checkpoint old");
    assert_eq!(images(&emulator), kept);
}

#[tokio::test]
async fn a_sweep_takes_the_owners_expired_image() {
    let emulator = recorder().await;
    for (name, owner) in [("ours", "ci"), ("theirs", "cd")] {
        let labels = json!({
            "gce-image-build": "00000000000000aa",
            "gce-image-owner": owner,
            "gce-image-expires": "1700000000",
        });
        let image = json!({"name": name, "labels": labels});
        emulator.add_image("acme-images", image).unwrap();
    }
    pages::sweep::tidy(&emulator.cloud()).await.unwrap();
    assert_printed("ours");
    assert_eq!(images(&emulator), ["theirs"]);
}
