//! Stockouts, preemptions and operations that fail.

use gce_image::{
    Build, ErrorKind, Event, ImageConfig, Machine, NewDisk, Provisioning, Scheduling, Shell,
};
use gcp_emulator::{Emulator, Fault};

use crate::support::{
    IMAGE_PATH, Run, assert_nothing_remains, body_of, cloud, config, recorder, remains, run,
    sandbox,
};

const INSERT_VM: &str = "compute.instances.insert";

/// The zone and the request id of each insert of a VM.
fn vm_inserts(emulator: &Emulator) -> Vec<(String, String)> {
    let requests = emulator.requests();
    let inserts = requests.iter().filter(|call| call.method() == INSERT_VM);
    inserts
        .map(|call| {
            let zone = call.path().rsplit('/').nth(1).unwrap();
            (zone.into(), call.query("requestId").unwrap().into())
        })
        .collect()
}

fn fresh_starts(run: &Run) -> Vec<String> {
    let events = run.events.iter();
    let starts = events.filter(|event| matches!(event, Event::StartingAgain { .. }));
    starts
        .map(|event| event.to_string().replace(&run.id, "ID"))
        .collect()
}

fn with_fallbacks() -> ImageConfig {
    config!()
        .image_name("web-1")
        .fallback_zones(["us-central1-b", "europe-west1-b"])
        .attach(
            NewDisk::builder()
                .name("data")
                .size_gb(10)
                .keep(true)
                .build(),
        )
        .build()
        .unwrap()
}

#[tokio::test]
async fn a_stockout_moves_the_build_to_the_next_zone_and_leaves_nothing_in_the_first() {
    let emulator = recorder().await;
    let stockout = Fault::stockout(INSERT_VM).path_containing("us-central1-");
    emulator.inject(stockout.always()).unwrap();
    let run = run(&emulator, with_fallbacks()).await;

    let kept = "projects/demo-project/zones/europe-west1-b/disks/data";
    assert_eq!(run.outcome().kept_disks()[0].path(), kept);
    let mut remains = remains(&emulator);
    remains.sort();
    assert_eq!(remains, [IMAGE_PATH, kept]);
    let zones: Vec<_> = vm_inserts(&emulator)
        .into_iter()
        .map(|call| call.0)
        .collect();
    assert_eq!(zones, ["us-central1-a", "us-central1-b", "europe-west1-b"]);
    assert!(fresh_starts(&run)[1].starts_with("Starting again in europe-west1-b: creating VM"));
}

#[tokio::test]
async fn a_stockout_in_every_zone_is_the_error() {
    let emulator = recorder().await;
    emulator
        .inject(Fault::stockout(INSERT_VM).always())
        .unwrap();
    let run = run(&emulator, with_fallbacks()).await;

    assert_eq!(run.error().kind(), ErrorKind::Stockout);
    assert_eq!(vm_inserts(&emulator).len(), 3);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_quota_is_not_worth_another_zone() {
    let emulator = recorder().await;
    let fault = Fault::fail_operation(INSERT_VM, "QUOTA_EXCEEDED");
    emulator.inject(fault).unwrap();
    let run = run(&emulator, with_fallbacks()).await;

    assert_eq!(run.error().kind(), ErrorKind::Quota);
    assert_eq!(vm_inserts(&emulator).len(), 1);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_failed_operation_is_told_at_once_and_tried_again_under_new_request_ids() {
    let emulator = recorder().await;
    let fault = Fault::fail_operation(INSERT_VM, "INTERNAL_ERROR").message("Code 42.");
    emulator.inject(fault.always()).unwrap();
    let run = run(&emulator, config!().build().unwrap()).await;

    let text = run.error_text();
    assert!(
        text.contains("Code 42.") && text.contains("INTERNAL_ERROR"),
        "{text}"
    );
    assert_eq!(
        run.warnings(),
        [0, 1].map(|_| format!("{text}; trying again"))
    );
    let mut inserts = vm_inserts(&emulator);
    inserts.sort();
    inserts.dedup();
    assert_eq!(inserts.len(), 3);
    assert_nothing_remains(&emulator, &run);
}

fn machine(provisioning: Provisioning, retries: u32) -> Machine {
    let scheduling = Scheduling::builder().provisioning(provisioning);
    let scheduling = scheduling.preemption_retries(retries).build();
    Machine::builder().scheduling(scheduling).build()
}

/// Preempts the first `times` VMs in the middle of their script.
async fn preempted_build(emulator: &Emulator, machine: Machine, times: usize) -> Run {
    let config = config!()
        .image_name("web-1")
        .machine(machine)
        .provision(Shell::inline([
            "test ! -e ~/begun",
            "touch ~/begun",
            "echo begun",
            "sleep 1",
        ]));
    let mut build = Build::start(&cloud(emulator), config.build().unwrap());
    let (mut events, mut preemptions) = (Vec::new(), 0..times);
    while let Some(event) = build.next_event().await {
        if matches!(event, Event::Output { .. }) && preemptions.next().is_some() {
            let vm = format!("gce-image-{}", build.id());
            emulator.preempt(&vm).await.unwrap();
        }
        events.push(event);
    }
    Run {
        events,
        ..Run::of(build).await
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_preemption_is_named_and_makes_no_image() {
    for provisioning in [Provisioning::Spot, Provisioning::Preemptible] {
        let emulator = sandbox().await;
        let run = preempted_build(&emulator, machine(provisioning, 0), 1).await;

        assert_eq!(run.error().kind(), ErrorKind::Preempted);
        assert!(
            run.error_text()
                .starts_with("VM gce-image-ID was preempted")
        );
        assert_nothing_remains(&emulator, &run);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_fresh_spot_vm_finishes_a_preempted_build() {
    let emulator = sandbox().await;
    let run = preempted_build(&emulator, machine(Provisioning::Spot, 2), 2).await;

    assert_eq!(run.output(), ["begun"; 3]);
    assert_eq!(
        fresh_starts(&run),
        ["Starting again in us-central1-a: VM gce-image-ID was preempted"; 2]
    );
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    let scheduling = &body_of(&emulator, INSERT_VM)["scheduling"];
    assert_eq!(scheduling["provisioningModel"], "SPOT");
}

#[tokio::test]
async fn a_vm_that_loses_its_power_after_the_last_step_makes_no_image() {
    let emulator = recorder().await;
    let held = emulator
        .inject(Fault::stall("compute.instances.stop"))
        .unwrap();
    let machine = machine(Provisioning::Preemptible, 0);
    let build = Build::start(
        &cloud(&emulator),
        config!().machine(machine).build().unwrap(),
    );
    held.struck().await;
    emulator
        .preempt(&format!("gce-image-{}", build.id()))
        .await
        .unwrap();
    held.lift();
    let run = Run::of(build).await;

    assert_eq!(run.error().kind(), ErrorKind::Preempted);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn keep_on_error_keeps_no_disk_of_a_build_that_never_had_a_vm() {
    let emulator = recorder().await;
    emulator.inject(Fault::stockout(INSERT_VM)).unwrap();
    let disk = NewDisk::builder().size_gb(10).keep(true).build();
    let run = run(
        &emulator,
        config!().attach(disk).keep_on_error(true).build().unwrap(),
    )
    .await;

    assert_nothing_remains(&emulator, &run);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_preemption_that_may_not_be_looked_up_is_named_as_the_likely_cause() {
    let emulator = sandbox().await;
    let refusal = Fault::refuse("compute.zoneOperations.list", 403, "forbidden");
    emulator.inject(refusal.always()).unwrap();
    let run = preempted_build(&emulator, machine(Provisioning::Spot, 1), 1).await;

    assert_eq!(run.error().kind(), ErrorKind::Disconnected);
    assert!(
        run.error_text()
            .contains("may have been preempted: listing")
    );
    assert_nothing_remains(&emulator, &run);
}
