//! Builds that are cut short by their caller, by a step, or by someone else.

use std::sync::Arc;
use std::time::Duration;

use gce_image::{
    Build, Error, ErrorKind, Event, Provisioner, Result, Secret, StepContext, Timeouts, async_trait,
};
use gcp_emulator::{Emulator, Fault};
use gcp_types::Service;
use gcp_types::internal::send_json;
use serde_json::json;
use wiremock::http::Method;

use crate::support::{
    IMAGE_PATH, Run, assert_nothing_remains, cloud, config, json_of, recorder, remains, run,
};

#[derive(Debug)]
enum Step {
    Hang,
    Panic,
    Leak,
}

#[async_trait]
impl Provisioner for Step {
    fn name(&self) -> String {
        format!("{self:?}")
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        match self {
            Self::Hang => std::future::pending().await,
            Self::Panic => panic!("a bug"),
            Self::Leak => {
                context.say("trying hunter2");
                Err(Error::new(ErrorKind::Permission, "hunter2 was refused"))
            }
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        vec!["hunter2".into()]
    }
}

async fn read_until(build: &mut Build, is_awaited: impl Fn(&Event) -> bool) {
    while !is_awaited(&build.next_event().await.unwrap()) {}
}

async fn hanging_build(emulator: &Emulator) -> Build {
    let step: Arc<dyn Provisioner> = Arc::new(Step::Hang);
    let mut build = Build::start(&cloud(emulator), config!().provision(step).build().unwrap());
    read_until(&mut build, |event| {
        matches!(event, Event::StepStarted { .. })
    })
    .await;
    assert_eq!(remains(emulator).len(), 2);
    build
}

#[tokio::test]
async fn cancelling_a_step_cleans_up() {
    let emulator = recorder().await;
    let build = hanging_build(&emulator).await;
    build.cancel_handle().cancel();
    let run = Run::of(build).await;

    assert_eq!(run.error().kind(), ErrorKind::Cancelled);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn dropping_the_handle_cleans_up() {
    let emulator = recorder().await;
    drop(hanging_build(&emulator).await);

    let emptied = async {
        while !remains(&emulator).is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), emptied)
        .await
        .expect("the VM is deleted");
}

#[tokio::test]
async fn a_step_that_panics_fails_the_build_and_cleans_up() {
    let emulator = recorder().await;
    let run = run(&emulator, config!().provision(Step::Panic).build().unwrap()).await;

    assert_eq!(run.error_text(), "step 1 of 1 (Panic): panicked: a bug");
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_custom_steps_secret_is_masked_in_its_error_and_its_output() {
    let emulator = recorder().await;
    let run = run(&emulator, config!().provision(Step::Leak).build().unwrap()).await;

    assert_eq!(
        run.error_text(),
        "step 1 of 1 (Leak): <secret> was refused\nits last output:\n  | trying <secret>"
    );
    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert!(!format!("{:?}", run.events).contains("hunter2"));
}

#[tokio::test]
async fn an_image_that_finishes_after_its_timeout_is_deleted() {
    let emulator = recorder().await;
    let slow = emulator
        .inject(Fault::stall_operation("compute.images.insert"))
        .unwrap();
    let config = config!()
        .image_name("web-1")
        .timeouts(Timeouts::builder().imaging("100ms").build());
    let mut build = Build::start(&cloud(&emulator), config.build().unwrap());
    read_until(&mut build, |event| matches!(event, Event::Settling { .. })).await;
    slow.lift();
    let run = Run::of(build).await;

    assert_eq!(
        run.error_text(),
        "creating image web-1: gave up waiting for Compute Engine after 100ms"
    );
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn someone_elses_image_of_the_same_name_is_never_deleted() {
    let emulator = recorder().await;
    let held = emulator
        .inject(Fault::stall("compute.images.insert"))
        .unwrap();
    let build = Build::start(
        &cloud(&emulator),
        config!().image_name("web-1").build().unwrap(),
    );
    held.struck().await;
    emulator
        .add_image("demo-project", json!({"name": "web-1"}))
        .unwrap();
    build.cancel_handle().cancel();
    let run = Run::of(build).await;

    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    assert_eq!(
        run.warnings(),
        ["image web-1 does not carry this build's label, so it stays"]
    );
    assert_eq!(run.error().leftovers(), []);
}

#[test]
fn starting_outside_a_runtime_is_an_error_and_no_panic() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let emulator = runtime.block_on(recorder());
    let build = Build::start(&emulator.cloud(), config!().build().unwrap());

    let run = runtime.block_on(Run::of(build));
    assert_eq!(
        run.error_text(),
        "the build was started outside a tokio runtime"
    );
}

#[tokio::test]
async fn what_has_lost_its_label_stays_and_is_listed() {
    let emulator = recorder().await;
    let cloud = cloud(&emulator);
    let held = emulator
        .inject(Fault::stall("compute.images.get").nth(2))
        .unwrap();
    let build = Build::start(&cloud, config!().image_name("web-1").build().unwrap());
    held.struck().await;
    let image = emulator
        .resources()
        .into_iter()
        .find(|found| found.path() == IMAGE_PATH);
    let no_labels = json!({"labelFingerprint": image.unwrap().as_json()["labelFingerprint"]});
    let path = format!("/compute/v1/{IMAGE_PATH}/setLabels");
    send_json(
        &cloud,
        Service::Compute,
        Method::POST,
        &path,
        Some(&no_labels),
    )
    .await
    .unwrap();
    build.cancel_handle().cancel();
    let run = Run::of(build).await;

    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    let [leftover] = run.error().leftovers() else {
        panic!("{:?}", run.result)
    };
    assert_eq!(leftover.resource().path(), IMAGE_PATH);
}

#[tokio::test]
async fn the_deadline_ends_a_build_that_hangs() {
    let emulator = recorder().await;
    let timeouts = Timeouts::builder().whole_build("300ms").build();
    let config = config!().timeouts(timeouts).provision(Step::Hang);
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    assert_eq!(
        run.error().error().advice(),
        Some("raise timeouts.whole_build")
    );
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn keep_on_error_leaves_and_lists_the_vm_after_a_failure_but_not_after_a_cancel() {
    let emulator = recorder().await;
    let config = config!().keep_on_error(true).provision(Step::Hang);
    let mut build = Build::start(&cloud(&emulator), config.build().unwrap());
    read_until(&mut build, |event| {
        matches!(event, Event::StepStarted { .. })
    })
    .await;
    build.cancel_handle().cancel();
    assert_nothing_remains(&emulator, &Run::of(build).await);

    let config = config!().keep_on_error(true).provision(Step::Panic);
    let run = run(&emulator, config.build().unwrap()).await;
    let [vm, disk] = run.error().leftovers() else {
        panic!("{:?}", run.result)
    };
    assert_eq!(
        vm.reason(),
        "it is kept for debugging, until the build's deadline"
    );
    assert_eq!(
        json_of(&emulator, &vm.resource().path())["status"],
        "RUNNING"
    );
    assert!(json_of(&emulator, &disk.resource().path())["labels"]["gce-image-expires"].is_string());
}

#[tokio::test]
async fn imaging_may_take_twelve_minutes() {
    let emulator = recorder().await;
    let slow = emulator
        .inject(Fault::stall_operation("compute.images.insert"))
        .unwrap();
    let build = Build::start(
        &cloud(&emulator),
        config!().image_name("web-1").build().unwrap(),
    );
    slow.struck().await;
    // In short leaps, between which the requests in flight are answered in real time.
    for _ in 0..12 * 6 {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(10)).await;
        tokio::time::resume();
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    slow.lift();

    assert_eq!(Run::of(build).await.outcome().leftovers(), []);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}
