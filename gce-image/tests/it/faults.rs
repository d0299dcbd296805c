//! Each call of a plain build goes wrong in turn, in each way.

use std::time::Duration;

use gce_image::{Build, ErrorKind, ImageConfig, Shell, Timeouts};
use gcp_emulator::{Emulator, Fault, Guest};

use crate::support::{IMAGE_PATH, Run, config, hasty, recorder, remains, run};

/// The `nth` call of `method` in a build that meets no fault.
#[derive(Debug)]
struct Call {
    method: String,
    nth: usize,
    starts_operation: bool,
}

fn plain_build() -> ImageConfig {
    plain_build_cleaning_up_for(Duration::from_secs(60))
}

fn plain_build_cleaning_up_for(limit: Duration) -> ImageConfig {
    config!()
        .timeouts(Timeouts::builder().clean_up(limit).build())
        .image_name("web-1")
        .provision(Shell::inline(["true"]))
        .build()
        .unwrap()
}

/// Operations take a moment, so that each is waited for.
async fn emulator() -> Emulator {
    let builder = Emulator::builder().guest(Guest::Recorder);
    builder
        .operation_time(Duration::from_millis(5))
        .start()
        .await
        .unwrap()
}

async fn calls() -> Vec<Call> {
    let emulator = emulator().await;
    run(&emulator, plain_build()).await.outcome();
    let mut calls: Vec<Call> = Vec::new();
    for request in emulator.requests() {
        calls.push(Call {
            method: request.method().to_owned(),
            nth: 1 + calls
                .iter()
                .filter(|call| call.method == request.method())
                .count(),
            starts_operation: request.query("requestId").is_some(),
        });
    }
    assert!(calls.len() >= 16, "{calls:?}");
    calls
}

#[derive(Clone, Copy)]
enum Caller {
    Patient,
    /// Soon stops retrying, for faults that last.
    Impatient,
    /// Cancels when the fault strikes, and then lifts it.
    Cancelling,
}

/// Builds with `fault` at `call`, and checks what must hold however a build ends.
async fn build_with(call: &Call, fault: Fault, caller: Caller) -> Run {
    let emulator = emulator().await;
    let fault = emulator.inject(fault.nth(call.nth)).unwrap();
    let deadline = match caller {
        Caller::Impatient => Duration::from_millis(100),
        Caller::Patient | Caller::Cancelling => Duration::from_secs(60),
    };
    let config = plain_build_cleaning_up_for(deadline);
    let build = Build::start(&emulator.cloud().with_retry(hasty(deadline)), config);
    if let Caller::Cancelling = caller {
        fault.struck().await;
        build.cancel_handle().cancel();
        fault.lift();
    }
    let run = Run::of(build).await;
    assert!(fault.strikes() > 0, "{call:?} was not made");

    let leftovers = match &run.result {
        Ok(outcome) => outcome.leftovers(),
        Err(error) => error.leftovers(),
    };
    let mut listed: Vec<_> = leftovers
        .iter()
        .map(|left| left.resource().path())
        .collect();
    if run.result.is_ok() {
        let resources = emulator.resources();
        let image = resources
            .iter()
            .find(|resource| resource.path() == IMAGE_PATH);
        assert_eq!(image.unwrap().json()["status"], "READY", "{call:?}");
        listed.push(IMAGE_PATH.to_owned());
    }
    for path in remains(&emulator) {
        assert!(
            listed.contains(&path),
            "{call:?} leaked {path}: {:?}",
            run.result
        );
    }
    run
}

#[track_caller]
fn assert_clean(call: &Call, run: &Run, allowed_failure: Option<ErrorKind>) {
    let leftovers = match &run.result {
        Ok(outcome) => outcome.leftovers(),
        Err(error) => {
            assert_eq!(Some(error.kind()), allowed_failure, "{call:?}: {error}");
            error.leftovers()
        }
    };
    assert_eq!(leftovers, [], "{call:?}");
}

#[tokio::test]
async fn a_passing_refusal_or_a_lost_reply_ends_in_success() {
    for call in calls().await {
        for fault in [
            Fault::refuse(&call.method, 503, "backendError"),
            Fault::lose_reply(&call.method),
        ] {
            assert_clean(
                &call,
                &build_with(&call, fault, Caller::Patient).await,
                None,
            );
        }
    }
}

#[tokio::test]
async fn a_lasting_refusal_leaves_nothing_unlisted() {
    for call in calls().await {
        let fault = Fault::refuse(&call.method, 403, "forbidden").always();
        let run = build_with(&call, fault, Caller::Patient).await;
        if let Err(error) = &run.result {
            assert_eq!(error.kind(), ErrorKind::Permission, "{call:?}: {error}");
        }
    }
}

#[tokio::test]
async fn a_change_whose_every_reply_is_lost_leaves_nothing_unlisted() {
    for call in calls().await.iter().filter(|call| call.starts_operation) {
        build_with(
            call,
            Fault::lose_reply(&call.method).always(),
            Caller::Impatient,
        )
        .await;
    }
}

#[tokio::test]
async fn a_failed_operation_leaves_nothing() {
    for call in calls().await.iter().filter(|call| call.starts_operation) {
        let fault = Fault::fail_operation(&call.method, "INTERNAL_ERROR");
        let run = build_with(call, fault, Caller::Patient).await;
        assert_clean(call, &run, Some(ErrorKind::Unavailable));
        assert_eq!(
            run.result.is_ok(),
            call.method.ends_with(".delete"),
            "{call:?}"
        );
    }
}

#[tokio::test]
async fn cancelling_during_any_call_leaves_nothing() {
    let mut is_image_ready = false;
    for call in calls().await {
        let mut faults = vec![Fault::stall(&call.method)];
        if call.starts_operation {
            faults.extend([
                Fault::stall_reply(&call.method),
                Fault::stall_operation(&call.method),
            ]);
        }
        for fault in faults {
            let run = build_with(&call, fault, Caller::Cancelling).await;
            assert_clean(&call, &run, Some(ErrorKind::Cancelled));
            assert_eq!(run.result.is_ok(), is_image_ready, "{call:?}");
        }
        is_image_ready |= call.method == "compute.images.get" && call.nth == 2;
    }
}

#[tokio::test]
async fn a_vm_that_cannot_be_deleted_is_listed_beside_the_image() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.instances.delete", 403, "forbidden").message("No.");
    emulator.inject(refusal.always()).unwrap();
    let run = run(&emulator, plain_build()).await;

    insta::assert_snapshot!(run.outcome().to_string().replace(&run.id, "ID"), @r"
    projects/demo-project/global/images/web-1
    projects/demo-project/zones/us-central1-a/instances/gce-image-ID may be left behind: deleting VM gce-image-ID: No. (403 forbidden)
    projects/demo-project/zones/us-central1-a/disks/gce-image-ID may be left behind: deleting disk gce-image-ID: The disk resource 'projects/demo-project/zones/us-central1-a/disks/gce-image-ID' is already being used by 'projects/demo-project/zones/us-central1-a/instances/gce-image-ID' (400 resourceInUseByAnotherResource)
    ");
}

#[tokio::test]
async fn clean_up_outlasts_an_outage_that_the_retry_policy_would_not() {
    let emulator = recorder().await;
    let outage = Fault::refuse("compute.instances.delete", 503, "backendError");
    let outage = emulator.inject(outage.times(5)).unwrap();
    let without_retries = emulator.cloud().with_retry(hasty(Duration::ZERO));

    let run = Run::of(Build::start(&without_retries, plain_build())).await;

    assert_eq!((run.outcome().leftovers(), outage.strikes()), (&[][..], 5));
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}
