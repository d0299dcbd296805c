use std::time::Duration;

use gce_image::{Build, ErrorKind, ImageOptions, Verify};
use gcp_emulator::Fault;
use serde_json::{Value, json};

use super::{
    Check, INSERT_VM, OLD_PATH, PATCH, assert_a_sweep_takes_nothing, bodies, changes, checking,
    is_temporary, web, with_family,
};
use crate::support::{
    IMAGE_PATH, Run, assert_nothing_remains, cloud, config, hasty, json_of, recorder, remains, run,
};

const SET_LABELS: &str = "compute.images.setLabels";

fn keeping(check: Check) -> Verify {
    Verify::builder().check(check).keep_on_error(true).build()
}

#[tokio::test]
async fn an_image_is_temporary_and_in_no_family_until_it_has_passed() {
    let emulator = with_family("web-0").await;
    let held = emulator.inject(Fault::stall(INSERT_VM).nth(2)).unwrap();
    let config = web!().image_labels([("team", "web")]);
    let config = config.verify(checking(Check::Passes)).build().unwrap();
    let build = Build::start(&cloud(&emulator), config);
    held.struck().await;
    assert_eq!(json_of(&emulator, IMAGE_PATH)["family"], Value::Null);
    assert!(is_temporary(&emulator, IMAGE_PATH));
    held.lift();
    let run = Run::of(build).await;

    assert_eq!(run.outcome().image().unwrap().family().unwrap(), "web");
    assert_eq!(run.output(), ["on web-1"]);
    assert_eq!(remains(&emulator), [OLD_PATH, IMAGE_PATH]);
    let image = json_of(&emulator, IMAGE_PATH);
    assert_eq!(image["family"], "web");
    assert_eq!(
        image["labels"],
        json!({"team": "web", "gce-image-build": run.id, "gce-image-owner": "default"})
    );
    let published = run.outcome().image().unwrap();
    assert_eq!(json!(published.labels()), image["labels"]);
    let created: jiff::Timestamp = image["creationTimestamp"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(published.created(), Some(created.try_into().unwrap()));
    let events = run.events.iter().map(ToString::to_string);
    let events = events.skip_while(|line| !line.starts_with("Verifying"));
    let events: Vec<_> = events
        .filter(|line| !line.starts_with("Connect") && !line.contains(" took "))
        .collect();
    insta::assert_snapshot!(events.join("\n").replace(&run.id, "ID"), @r"
    Verifying image web-1
    Deleting VM gce-image-ID
    Creating VM gce-image-test-ID in us-central1-a
    Check 1 of 1: port 80
      | on web-1
    Image web-1 has passed
    Image web-1 is ready
    Deleting VM gce-image-test-ID
    ");
}

#[tokio::test]
async fn a_failed_check_leaves_the_family_as_it_was_and_deletes_the_image() {
    let emulator = with_family("web-0").await;
    let old = json_of(&emulator, OLD_PATH);
    let verify = Verify::builder().check(Check::Passes).check(Check::Fails);
    let run = run(&emulator, web!().verify(verify.build()).build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::CommandFailed);
    insta::assert_snapshot!(run.error().error().message().lines().next().unwrap(), @"verifying image web-1: check 2 of 2 (port 80): nothing listens");
    assert_eq!(run.error().step(), Some(2));
    let passed = |event: &gce_image::Event| event.to_string().starts_with("Check 1 took ");
    assert!(run.events.iter().any(passed));
    assert_eq!(run.error().kept_image(), None);
    assert_eq!(remains(&emulator), [OLD_PATH]);
    assert_eq!(json_of(&emulator, OLD_PATH), old);
    assert!(bodies(&emulator, PATCH).is_empty());
}

#[tokio::test]
async fn a_failed_image_is_kept_on_request_outside_its_family_and_no_sweep_takes_it() {
    let emulator = recorder().await;
    let config = web!().verify(keeping(Check::Fails)).build().unwrap();
    let run = run(&emulator, config).await;

    assert_eq!(run.error().kept_image().unwrap().path(), IMAGE_PATH);
    assert!(run.error_text().contains(&format!("{IMAGE_PATH} is kept")));
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    assert_a_sweep_takes_nothing(&emulator).await;
    let image = json_of(&emulator, IMAGE_PATH);
    assert_eq!(image["family"], Value::Null);
    assert_eq!(image["labels"]["gce-image-kept"], "check-failed");
    let kept = run.error().kept_image().unwrap();
    assert_eq!(json!(kept.labels()), image["labels"]);
}

#[tokio::test]
async fn a_cancelled_test_keeps_no_image() {
    let emulator = recorder().await;
    let held = emulator.inject(Fault::stall(INSERT_VM).nth(2)).unwrap();
    let config = web!().verify(keeping(Check::Passes)).build().unwrap();
    let build = Build::start(&cloud(&emulator), config);
    held.struck().await;
    build.cancel_handle().cancel();
    held.lift();

    assert_nothing_remains(&emulator, &Run::of(build).await);
}

#[tokio::test]
async fn keep_on_error_leaves_the_test_vm() {
    let emulator = recorder().await;
    let config = web!().keep_on_error(true).verify(checking(Check::Fails));
    let run = run(&emulator, config.build().unwrap()).await;

    let name = format!("gce-image-test-{}", run.id);
    let remains = remains(&emulator);
    assert_eq!((remains.len(), run.error().leftovers().len()), (2, 2));
    assert!(remains.iter().all(|path| path.ends_with(&name)));
}

#[tokio::test]
async fn a_family_from_the_overlay_and_the_dates_wait_for_the_checks() {
    let emulator = recorder().await;
    let options = ImageOptions::builder().overlay(json!({"family": "other"}));
    let options = options.deprecate_at("2099-01-01T00:00:00Z").build();
    let config = config!().image_name("web-1").image_options(options);
    let config = config.verify(Verify::default());
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.outcome().image().unwrap().family().unwrap(), "other");
    let inserted = bodies(&emulator, "compute.images.insert");
    assert_eq!(inserted[0]["family"], Value::Null);
    assert_eq!(json_of(&emulator, IMAGE_PATH)["family"], "other");
    let last = ["images.deprecate", "images.patch", "images.setLabels"];
    assert_eq!(changes(&emulator)[5..8], last);
}

#[tokio::test]
async fn a_change_whose_every_reply_is_lost_counts_if_the_image_shows_it() {
    for (method, family) in [(PATCH, Some("web")), (SET_LABELS, None)] {
        let emulator = recorder().await;
        emulator.inject(Fault::lose_reply(method).always()).unwrap();
        let config = config!().image_name("web-1").maybe_image_family(family);
        let config = config.verify(Verify::default()).build().unwrap();
        let impatient = emulator
            .cloud()
            .with_retry(hasty(Duration::from_secs(1)))
            .unwrap();
        let run = Run::of(Build::start(&impatient, config)).await;

        run.outcome();
        assert_eq!(json_of(&emulator, IMAGE_PATH)["family"], json!(family));
        assert!(!is_temporary(&emulator, IMAGE_PATH));
    }
}

#[tokio::test]
async fn an_image_that_cannot_be_published_is_deleted() {
    for (method, family) in [(PATCH, Some("web")), (SET_LABELS, None)] {
        let emulator = recorder().await;
        let refusal = Fault::refuse(method, 403, "forbidden");
        emulator.inject(refusal).unwrap();
        let config = config!().image_name("web-1").maybe_image_family(family);
        let config = config.verify(keeping(Check::Passes)).build().unwrap();
        let run = run(&emulator, config).await;

        assert_eq!(run.error().kind(), ErrorKind::Permission);
        assert_nothing_remains(&emulator, &run);
    }
}

#[tokio::test]
async fn an_image_in_its_family_is_never_swept_though_its_labels_are_stale() {
    let emulator = recorder().await;
    let refusal = Fault::refuse(SET_LABELS, 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let run = run(&emulator, web!().verify(Verify::default()).build().unwrap()).await;

    run.outcome();
    assert!(run.warnings()[0].starts_with("image web-1 is published, but"));
    assert_a_sweep_takes_nothing(&emulator).await;
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn an_image_that_took_the_name_during_the_test_is_neither_published_nor_deleted() {
    let emulator = recorder().await;
    let held = Fault::stall_reply(INSERT_VM).nth(2);
    let held = emulator.inject(held).unwrap();
    let config = web!().verify(Verify::default()).build().unwrap();
    let build = Build::start(&cloud(&emulator), config);
    held.struck().await;
    let forced = config!().image_name("web-1").force(true).build().unwrap();
    let other = run(&emulator, forced).await;
    let labels = json_of(&emulator, IMAGE_PATH)["labels"].clone();
    held.lift();
    let run = Run::of(build).await;

    assert_eq!(run.error().kind(), ErrorKind::Conflict);
    let image = json_of(&emulator, IMAGE_PATH);
    assert_eq!(image["id"], other.outcome().image().unwrap().id());
    assert_eq!(
        (&image["family"], &image["labels"]),
        (&Value::Null, &labels)
    );
}
