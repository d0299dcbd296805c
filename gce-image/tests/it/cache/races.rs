//! Builds with one key that run at the same time all succeed.

use std::time::Duration;

use gce_image::{Build, ErrorKind, Event, ImageConfig, Shell, Verify};
use gcp_emulator::{Emulator, Fault, Guest};
use serde_json::json;

use super::{cached, how, named, path};
use crate::support::{IMAGE_PATH, Run, cloud, recorder, remains, run};

/// Operations take a moment, so that those of two builds overlap.
async fn unhurried() -> Emulator {
    let emulator = Emulator::builder().guest(Guest::Recorder);
    emulator
        .operation_time(Duration::from_millis(100))
        .start()
        .await
        .unwrap()
}

async fn race(emulator: &Emulator, configs: [ImageConfig; 2]) -> [Run; 2] {
    let [one, other] = configs.map(|config| run(emulator, config));
    tokio::join!(one, other).into()
}

/// Starts a build that has missed, and whose VM does not start until the fault is lifted.
async fn held_back(
    emulator: &Emulator,
    config: ImageConfig,
) -> (Build, gcp_emulator::InjectedFault) {
    let stall = emulator
        .inject(Fault::stall("compute.instances.insert"))
        .unwrap();
    let build = Build::start(&cloud(emulator), config);
    stall.struck().await;
    (build, stall)
}

#[track_caller]
fn assert_share_one_image(emulator: &Emulator, [one, other]: &[Run; 2]) {
    assert_eq!(one.outcome().image(), other.outcome().image());
    assert_eq!(
        [one.outcome().leftovers(), other.outcome().leftovers()],
        [[], []]
    );
    assert_eq!(remains(emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn under_two_names_each_gets_its_image() {
    let emulator = unhurried().await;
    for run in race(&emulator, [named("web-1"), named("web-2")]).await {
        run.outcome();
    }
    assert_eq!(remains(&emulator), [path("web-1"), path("web-2")]);
    assert!(how(&run(&emulator, named("web-3")).await).starts_with("copied"));
}

#[tokio::test]
async fn under_one_name_they_share_an_image() {
    for (force, verifies) in [(false, false), (true, false), (false, true), (true, true)] {
        let emulator = unhurried().await;
        if force {
            emulator
                .add_image("demo-project", json!({"name": "web-1"}))
                .unwrap();
        }
        let verify = verifies.then(|| Verify::builder().check(Shell::inline(["true"])).build());
        let config = cached!()
            .image_name("web-1")
            .image_family("web")
            .force(force);
        let config = config.maybe_verify(verify).build().unwrap();
        let runs = race(&emulator, [config.clone(), config]).await;
        assert_share_one_image(&emulator, &runs);
    }
}

#[tokio::test]
async fn the_slower_takes_the_image_of_the_faster_even_with_force() {
    for force in [false, true] {
        let emulator = recorder().await;
        let config = cached!().image_name("web-1").force(force).build().unwrap();
        let (slower, stall) = held_back(&emulator, config.clone()).await;
        let faster = run(&emulator, config).await;
        stall.lift();
        let slower = Run::of(slower).await;
        assert_eq!(how(&slower), "returned web-1");
        assert_eq!(slower.warnings(), [""; 0]);
        assert_share_one_image(&emulator, &[faster, slower]);
    }
}

#[tokio::test]
async fn force_spares_an_equal_image_that_is_published_during_its_test() {
    let emulator = recorder().await;
    emulator
        .add_image("demo-project", json!({"name": "web-1"}))
        .unwrap();
    let verify = Verify::builder().check(Shell::inline(["true"])).build();
    let config = cached!()
        .image_name("web-1")
        .force(true)
        .verify(verify)
        .build()
        .unwrap();
    let stall = emulator
        .inject(Fault::stall("compute.instances.insert").nth(2))
        .unwrap();
    let slower = Build::start(&cloud(&emulator), config.clone());
    stall.struck().await;
    let faster = run(&emulator, config).await;
    stall.lift();
    assert_share_one_image(&emulator, &[faster, Run::of(slower).await]);
}

#[tokio::test]
async fn with_another_key_the_slower_fails_and_leaves_the_image() {
    let emulator = recorder().await;
    let other = cached!()
        .image_name("web-1")
        .provision(Shell::inline(["true"]));
    let (slower, stall) = held_back(&emulator, other.build().unwrap()).await;
    run(&emulator, named("web-1")).await.outcome();
    stall.lift();
    assert_eq!(Run::of(slower).await.error().kind(), ErrorKind::Conflict);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn one_that_starts_during_the_others_imaging_waits_and_needs_no_vm() {
    let emulator = recorder().await;
    let stall = emulator
        .inject(Fault::stall_operation("compute.images.insert"))
        .unwrap();
    let first = Build::start(&cloud(&emulator), named("web-1"));
    stall.struck().await;
    let mut second = Build::start(&cloud(&emulator), named("web-1"));
    while !matches!(
        second.next_event().await.unwrap(),
        Event::AwaitingOtherBuild { .. }
    ) {}
    stall.lift();

    assert_share_one_image(&emulator, &[Run::of(first).await, Run::of(second).await]);
    let requests = emulator.requests();
    let vms = requests
        .iter()
        .filter(|call| call.method() == "compute.instances.insert");
    assert_eq!(vms.count(), 1);
}

#[tokio::test]
async fn two_copies_under_one_name_share_an_image() {
    let emulator = unhurried().await;
    run(&emulator, named("web-1")).await.outcome();
    let [one, other] = race(&emulator, [named("web-2"), named("web-2")]).await;
    assert_eq!(one.outcome().image(), other.outcome().image());
    assert_eq!(remains(&emulator), [path("web-1"), path("web-2")]);
}
