//! Each call of a build goes wrong in turn, in each way.

mod trial;

use std::time::Duration;

use gce_image::{Build, ErrorKind, ImageConfig};
use gcp_emulator::Fault;

use crate::support::{IMAGE_PATH, Run, config, hasty, recorder, remains, run};
use trial::{Call, Caller, Kind, Trials};

/// Makes a test of each case for each kind of build.
macro_rules! for_each_kind {
    ($($case:ident),* $(,)?) => {
        for_each_kind!(@ plain, Plain, $($case),*);
        for_each_kind!(@ iap_with_os_login, Private, $($case),*);
        for_each_kind!(@ verified, Verified, $($case),*);
        for_each_kind!(@ checkpoint, Checkpoint, $($case),*);
        for_each_kind!(@ extra_disks, Disks, $($case),*);
    };
    (@ $module:ident, $kind:ident, $($case:ident),*) => {
        mod $module {$(
            #[tokio::test]
            async fn $case() {
                let (mut trials, calls) = super::Trials::of(super::Kind::$kind).await;
                for call in &calls {
                    super::$case(&mut trials, call).await;
                }
            }
        )*}
    };
}

for_each_kind!(
    a_passing_fault_ends_in_success,
    a_lasting_refusal_leaves_nothing_unlisted,
    a_lasting_outage_leaves_nothing_unlisted,
    cancelling_leaves_nothing,
    a_sweep_removes_what_a_kill_leaves,
);

async fn a_passing_fault_ends_in_success(trials: &mut Trials, call: &Call) {
    let mut faults = vec![
        Fault::refuse(&call.method, 503, "backendError"),
        Fault::lose_reply(&call.method),
    ];
    if call.starts_operation {
        faults.push(Fault::fail_operation(&call.method, "INTERNAL_ERROR"));
    }
    for fault in faults {
        let ending = trials.build(call, fault, Caller::Patient).await;
        let is_clean = ending.failure().is_none() && ending.leftovers().is_empty();
        assert!(is_clean, "{call:?}: {ending:?}");
    }
}

async fn a_lasting_refusal_leaves_nothing_unlisted(trials: &mut Trials, call: &Call) {
    let fault = Fault::refuse(&call.method, 403, "forbidden").always();
    let ending = trials.build(call, fault, Caller::Patient).await;
    let is_explained = matches!(ending.failure(), None | Some(ErrorKind::Permission));
    assert!(is_explained, "{call:?}: {ending:?}");
}

async fn a_lasting_outage_leaves_nothing_unlisted(trials: &mut Trials, call: &Call) {
    if call.starts_operation {
        for fault in [
            Fault::lose_reply(&call.method),
            Fault::fail_operation(&call.method, "INTERNAL_ERROR"),
        ] {
            trials.build(call, fault.always(), Caller::Impatient).await;
        }
    }
}

async fn cancelling_leaves_nothing(trials: &mut Trials, call: &Call) {
    for fault in stalls(call) {
        let ending = trials.build(call, fault, Caller::Cancelling).await;
        let is_explained = matches!(ending.failure(), None | Some(ErrorKind::Cancelled));
        assert!(
            is_explained && ending.leftovers().is_empty(),
            "{call:?}: {ending:?}"
        );
        if call.method.ends_with(".insert") {
            assert_eq!(ending.failure(), Some(ErrorKind::Cancelled), "{call:?}");
        }
    }
}

async fn a_sweep_removes_what_a_kill_leaves(trials: &mut Trials, call: &Call) {
    for fault in stalls(call) {
        trials.kill_and_sweep(call, fault).await;
    }
}

/// Holds a call before it takes effect, and a change also while and after it does.
fn stalls(call: &Call) -> Vec<Fault> {
    let mut faults = vec![Fault::stall(&call.method)];
    if call.starts_operation || call.method.contains("SshPublicKey") {
        faults.push(Fault::stall_reply(&call.method));
    }
    if call.starts_operation {
        faults.push(Fault::stall_operation(&call.method));
    }
    faults
}

fn plain_build() -> ImageConfig {
    config!().image_name("web-1").build().unwrap()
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
    let without_retries = emulator.cloud().with_retry(hasty(Duration::ZERO)).unwrap();

    let run = Run::of(Build::start(&without_retries, plain_build())).await;

    assert_eq!((run.outcome().leftovers(), outage.strikes()), (&[][..], 5));
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn a_disk_that_is_still_in_use_is_deleted_once_it_is_free() {
    let emulator = recorder().await;
    let in_use = Fault::refuse(
        "compute.disks.delete",
        400,
        "resourceInUseByAnotherResource",
    );
    let in_use = emulator.inject(in_use.times(3)).unwrap();
    let refusal = Fault::refuse("compute.instances.insert", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let disk = gce_image::BootDisk::builder().name("boot").build();
    let run = run(&emulator, config!().boot_disk(disk).build().unwrap()).await;

    assert_eq!(in_use.strikes(), 3);
    crate::support::assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_caller_who_may_read_no_image_of_the_project_still_builds() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.images.get", 403, "forbidden");
    emulator.inject(refusal.always()).unwrap();
    let run = run(&emulator, plain_build()).await;

    let made = crate::support::json_of(&emulator, IMAGE_PATH);
    let image = run.outcome().image().unwrap();
    assert_eq!(made["id"], image.id());
    assert_eq!(made["labels"], serde_json::json!(image.labels()));
    assert_eq!(image.created(), None);
    assert_eq!(run.warnings().len(), 2);
}
