//! Which disks a build images, keeps and leaves alone.

use gce_image::{BootDisk, ErrorKind, ExistingDisk, NewDisk};
use gcp_emulator::{Emulator, Fault};
use serde_json::json;

use super::{DISK, IMAGE, REGIONAL_DISK, VM};
use crate::support::{IMAGE_PATH, body_of, config, recorder, remains, run, trial};

const DATA: &str = "projects/demo-project/zones/us-central1-a/disks/data";

/// An emulator that has the disk `data`, which an earlier build has kept.
async fn with_kept_disk() -> Emulator {
    let emulator = recorder().await;
    let disk = NewDisk::builder().name("data").size_gb(10).keep(true);
    let config = trial!().attach(disk.build()).build().unwrap();
    run(&emulator, config).await.outcome();
    emulator
}

#[tokio::test]
async fn a_kept_disk_outlives_the_build_and_never_expires() {
    let emulator = with_kept_disk().await;

    assert_eq!(remains(&emulator), [DATA]);
    let labels = &body_of(&emulator, DISK)["labels"];
    assert_eq!(labels["gce-image-kept"], "requested");
    assert_eq!(labels.get("gce-image-expires"), None);
}

#[tokio::test]
async fn an_imaged_disk_gives_the_image_its_size_and_is_deleted() {
    let emulator = recorder().await;
    let disk = NewDisk::builder().size_gb(33).create_image(true);
    let config = config!().image_name("web-1").attach(disk.build());
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.outcome().image().unwrap().disk_size_gb(), 33);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn an_existing_disk_can_be_imaged_by_name_or_link_and_stays() {
    for source in ["data", DATA] {
        let emulator = with_kept_disk().await;
        let disk = ExistingDisk::builder().source(source).create_image(true);
        let config = config!().image_name("web-1").attach(disk.build());
        run(&emulator, config.build().unwrap()).await.outcome();

        assert_eq!(body_of(&emulator, IMAGE)["sourceDisk"], DATA);
        let mut remains = remains(&emulator);
        remains.sort();
        assert_eq!(remains, [IMAGE_PATH, DATA]);
    }
}

#[tokio::test]
async fn a_disk_of_the_boot_disks_name_is_not_adopted_even_if_the_preflight_misses_it() {
    let emulator = with_kept_disk().await;
    let miss = Fault::refuse("compute.disks.get", 404, "notFound");
    emulator.inject(miss).unwrap();
    let config = config!().boot_disk(BootDisk::builder().name("data").build());
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Conflict);
    assert_eq!(remains(&emulator), [DATA]);
}

#[tokio::test]
async fn a_regional_disk_keeps_two_zones_when_the_build_falls_back() {
    for (fallback, other) in [("b", "a"), ("c", "b")] {
        let emulator = recorder().await;
        emulator.inject(Fault::stockout(VM)).unwrap();
        let disk = NewDisk::builder().size_gb(10);
        let config = trial!()
            .fallback_zones([format!("us-central1-{fallback}")])
            .attach(disk.replica_zones(["us-central1-b"]).build());
        run(&emulator, config.build().unwrap()).await.outcome();

        let requests = emulator.requests();
        let last = requests.iter().rfind(|sent| sent.method() == REGIONAL_DISK);
        let zones =
            [fallback, other].map(|z| format!("projects/demo-project/zones/us-central1-{z}"));
        assert_eq!(last.unwrap().body()["replicaZones"], json!(zones));
        assert_eq!(remains(&emulator), [""; 0]);
    }
}
