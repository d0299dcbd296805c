use gce_image::{Artifact, Build, ErrorKind, ImageConfig, Import, PostSequence};
use gcp_emulator::{Emulator, Fault};
use tempfile::TempDir;

use crate::support::{Run, assert_nothing_remains, body_of, cloud, recorder, remains, run, trial};

const OBJECT: &str = "in box/disk.tar.gz";
const IMPORTED: &str = "projects/demo-project/global/images/imported";
const PUT: &str = "storage.uploads.put";

struct Setup {
    emulator: Emulator,
    config: ImageConfig,
    archive: Vec<u8>,
    _folder: TempDir,
}

async fn setup(size: usize, keep_object: bool) -> Setup {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    emulator.add_bucket("staging").unwrap();
    let path = folder.path().join("disk.tar.gz");
    let archive = b"\x1f\x8b1234567".repeat(size / 9);
    std::fs::write(&path, &archive).unwrap();
    let import = Import::builder().bucket("staging").object_name(OBJECT);
    let import = import
        .keep_object(keep_object)
        .image_name("imported")
        .image_family("raw");
    let config = trial!()
        .access(gce_image::Access::none())
        .post_process(PostSequence::new(Artifact::from_files([path])).then(import.build()));
    Setup {
        emulator,
        config: config.build().unwrap(),
        archive,
        _folder: folder,
    }
}

#[tokio::test]
async fn an_archive_becomes_an_image_once_and_its_object_goes() {
    let Setup {
        emulator, config, ..
    } = &setup(100, false).await;
    emulator
        .inject(Fault::lose_reply("compute.images.insert"))
        .unwrap();
    let first = run(emulator, config.clone()).await;

    let made = first.outcome().artifacts().last().unwrap();
    assert_eq!(made.image().unwrap().family().unwrap().as_str(), "raw");
    assert_eq!(
        body_of(emulator, "compute.images.insert")["rawDisk"]["source"],
        "https://storage.googleapis.com/staging/in%20box/disk.tar.gz"
    );
    assert_eq!(emulator.object("staging", OBJECT), None);

    let second = run(emulator, config.clone()).await;
    assert_eq!(second.error().kind(), ErrorKind::Conflict);
    assert_eq!(remains(emulator), [IMPORTED]);
}

#[tokio::test]
async fn an_upload_resumes_after_lost_replies_and_outages() {
    let Setup {
        emulator,
        config,
        archive,
        ..
    } = &setup(17 << 20, true).await;
    emulator.inject(Fault::lose_reply(PUT)).unwrap();
    emulator
        .inject(Fault::refuse(PUT, 503, "backendError").nth(3))
        .unwrap();
    run(emulator, config.clone()).await.outcome();

    assert!(emulator.object("staging", OBJECT).unwrap() == *archive);
    // Three chunks, of which one is refused once, and a question after each failure.
    let requests = emulator.requests();
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.method() == PUT)
            .count(),
        6
    );
}

#[tokio::test]
async fn a_failed_import_leaves_no_object_and_no_image() {
    for fault in [
        Fault::refuse("storage.objects.insert", 403, "forbidden"),
        Fault::refuse(PUT, 403, "forbidden"),
        Fault::refuse("compute.images.insert", 403, "forbidden"),
        Fault::fail_operation("compute.images.insert", "INVALID_IMAGE_TAR"),
    ] {
        let Setup {
            emulator, config, ..
        } = &setup(100, true).await;
        emulator.inject(fault.message("not today")).unwrap();
        let run = run(emulator, config.clone()).await;

        assert!(
            run.error_text().contains("not today"),
            "{}",
            run.error_text()
        );
        assert_eq!(run.warnings(), [""; 0]);
        assert_eq!(emulator.object("staging", OBJECT), None);
        assert_nothing_remains(emulator, &run);
    }
}

#[tokio::test]
async fn a_cancelled_import_undoes_what_was_never_answered() {
    for method in [PUT, "compute.images.insert"] {
        let Setup {
            emulator, config, ..
        } = &setup(100, false).await;
        let fault = emulator.inject(Fault::stall_reply(method)).unwrap();
        let build = Build::start(&cloud(emulator), config.clone());
        fault.struck().await;
        assert!(emulator.object("staging", OBJECT).is_some());
        build.cancel_handle().cancel();
        let run = Run::of(build).await;

        assert_eq!(run.error().kind(), ErrorKind::Cancelled);
        assert_eq!(emulator.object("staging", OBJECT), None);
        assert_nothing_remains(emulator, &run);
    }
}
