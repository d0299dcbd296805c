//! `force`: an image takes the place of another, and one of the two always survives in some form.

use std::time::Duration;

use gce_image::{Build, ErrorKind, ImageConfig, Sweep};
use gcp_emulator::{Emulator, Fault};
use serde_json::json;

use crate::support::{IMAGE_PATH, Run, cloud, config, json_of, recorder, remains, run};

async fn with_old_image() -> Emulator {
    let emulator = recorder().await;
    let old = json!({"name": "web-1", "description": "old"});
    emulator.add_image("demo-project", old).unwrap();
    emulator
}

fn forced() -> ImageConfig {
    let config = config!().image_name("web-1").image_description("new");
    config.force(true).build().unwrap()
}

#[tokio::test]
async fn the_old_image_goes_only_after_the_vm_has_stopped() {
    let emulator = with_old_image().await;
    run(&emulator, forced()).await.outcome();

    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    assert_eq!(json_of(&emulator, IMAGE_PATH)["description"], "new");
    let requests = emulator.requests();
    let changes = requests
        .iter()
        .filter(|call| call.query("requestId").is_some());
    let changes: Vec<_> = changes.map(|call| call.method()).collect();
    assert_eq!(
        changes[1..4],
        [
            "compute.instances.stop",
            "compute.images.delete",
            "compute.images.insert"
        ]
    );
}

#[tokio::test]
async fn a_failure_before_the_capture_leaves_the_old_image_and_nothing_else() {
    for method in ["compute.instances.stop", "compute.images.delete"] {
        let emulator = with_old_image().await;
        emulator
            .inject(Fault::refuse(method, 403, "forbidden"))
            .unwrap();
        let run = run(&emulator, forced()).await;

        assert_eq!(run.error().kept_disks(), []);
        assert_eq!(remains(&emulator), [IMAGE_PATH]);
        assert_eq!(json_of(&emulator, IMAGE_PATH)["description"], "old");
    }
}

async fn assert_only_the_disk_is_kept(emulator: &Emulator, run: &Run) {
    let disk = format!(
        "projects/demo-project/zones/us-central1-a/disks/{}",
        run.vm_name()
    );
    assert!(run.error().to_string().contains(&format!("{disk} is kept")));
    assert_eq!(run.error().kept_disks()[0].path(), disk);
    assert_eq!(run.error().leftovers(), []);
    assert_eq!(
        json_of(emulator, &disk)["labels"],
        json!({"gce-image-build": run.id, "gce-image-owner": "default", "gce-image-kept": "capture-failed"})
    );

    let sweep = Sweep::builder()
        .project("demo-project")
        .older_than(Duration::ZERO);
    let report = sweep.build().unwrap().delete(&cloud(emulator)).await;
    assert!(report.unwrap().resources().is_empty());
    assert_eq!(remains(emulator), [disk]);
}

#[tokio::test]
async fn a_failed_capture_keeps_the_disk() {
    let emulator = with_old_image().await;
    let fault = Fault::fail_operation("compute.images.insert", "QUOTA_EXCEEDED");
    emulator.inject(fault).unwrap();
    let run = run(&emulator, forced()).await;

    assert_eq!(run.error().kind(), ErrorKind::Quota);
    assert_only_the_disk_is_kept(&emulator, &run).await;
}

#[tokio::test]
async fn a_cancelled_capture_keeps_the_disk() {
    let emulator = with_old_image().await;
    let held = emulator
        .inject(Fault::stall_operation("compute.images.insert"))
        .unwrap();
    let build = Build::start(&cloud(&emulator), forced());
    held.struck().await;
    build.cancel_handle().cancel();
    held.lift();

    assert_only_the_disk_is_kept(&emulator, &Run::of(build).await).await;
}

#[tokio::test]
async fn a_vm_that_would_take_the_kept_disk_along_is_left_and_listed() {
    let emulator = with_old_image().await;
    for method in [
        "compute.images.insert",
        "compute.instances.setDiskAutoDelete",
    ] {
        emulator
            .inject(Fault::refuse(method, 403, "forbidden"))
            .unwrap();
    }
    let run = run(&emulator, forced()).await;

    let listed = [
        run.error().leftovers()[0].resource(),
        &run.error().kept_disks()[0],
    ];
    let mut remains = remains(&emulator);
    remains.sort_by(|a, b| b.cmp(a));
    assert_eq!(remains, listed.map(|resource| resource.path()));
}

#[tokio::test]
async fn with_no_old_image_a_failed_capture_keeps_nothing() {
    let emulator = recorder().await;
    let fault = Fault::refuse("compute.images.insert", 403, "forbidden");
    emulator.inject(fault).unwrap();
    let run = run(&emulator, forced()).await;

    crate::support::assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_kept_disk_is_labelled_at_the_second_try_or_the_error_warns_of_the_sweep() {
    for refusals in [1, 2] {
        let emulator = with_old_image().await;
        let fault = Fault::refuse("compute.images.insert", 403, "forbidden");
        emulator.inject(fault).unwrap();
        let busy = Fault::refuse("compute.disks.setLabels", 400, "resourceNotReady");
        emulator.inject(busy.times(refusals)).unwrap();
        let run = run(&emulator, forced()).await;

        assert_eq!(
            run.error_text().contains("a sweep will take that disk"),
            refusals == 2
        );
        if refusals == 1 {
            assert_only_the_disk_is_kept(&emulator, &run).await;
        }
    }
}
