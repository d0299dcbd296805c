//! Builds that succeed.

use std::collections::BTreeSet;
use std::time::Duration;

use gce_image::{Access, Event, File, Machine, Network, Outcome, Shell, Source};
use gcp_emulator::{BootDelays, Fault};
use serde_json::json;

use crate::support::{
    IMAGE_PATH, assert_refuses_another_version, config, recorder, remains, run, sandbox, trial,
};

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_second_build_reads_what_the_first_baked() {
    let emulator = sandbox().await;
    let bake = config!()
        .image_name("web-1")
        .image_family("web")
        .provision(Shell::inline(["echo baked | sudo tee /etc/proof"]));
    let first = run(&emulator, bake.build().unwrap()).await;
    let image = first.outcome().image().unwrap();

    let read = config!(Source::family("web"))
        .skip_create_image(true)
        .provision(Shell::inline(["cat /etc/proof"]));
    let second = run(&emulator, read.build().unwrap()).await;

    assert_eq!(second.output(), ["baked"]);
    assert_eq!(second.outcome().source_image(), image);
    assert_eq!(second.outcome().image(), None);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn a_build_tells_its_progress_and_announces_the_image_before_cleaning_up() {
    let emulator = recorder().await;
    let config = config!()
        .image_name("web-1")
        .provision(File::content("hi", "/tmp/motd"));
    let run = run(&emulator, config.build().unwrap()).await;

    let source = run.outcome().source_image().to_string();
    let lines = run.events.iter().map(|event| {
        let line = event.to_string();
        match event {
            Event::Connecting { host, port, .. } => line.replace(&format!("{host}:{port}"), "HOST"),
            Event::Connected {
                host_key: Some(host_key),
                ..
            } => line.replace(host_key, "KEY"),
            Event::StepFinished { elapsed, .. } => line.replace(&elapsed.to_string(), "TIME"),
            _ => line.replace(&run.id, "ID").replace(&source, "SOURCE"),
        }
    });
    insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"), @r"
    Starting from SOURCE
    Creating VM gce-image-ID in us-central1-a
    Connecting to builder@HOST
    Connected; host key KEY is verified
    Step 1 of 1: write /tmp/motd
    Step 1 took TIME
    Stopping VM gce-image-ID
    Creating image web-1
    Image web-1 is ready
    Deleting VM gce-image-ID
    ");
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
    assert_eq!(emulator.resources()[0].as_json()["status"], "READY");
}

#[tokio::test]
async fn a_build_takes_four_operations_each_with_its_own_request_id() {
    let emulator = recorder().await;
    run(&emulator, config!().build().unwrap()).await.outcome();

    let requests = emulator.requests();
    let is_mutation = |verb: &str, method: &str| verb != "GET" && !method.ends_with(".wait");
    let mutations = || {
        requests
            .iter()
            .filter(|call| is_mutation(call.verb(), call.method()))
    };
    assert_eq!(
        mutations().map(|call| call.method()).collect::<Vec<_>>(),
        [
            "compute.instances.insert",
            "compute.instances.stop",
            "compute.images.insert",
            "compute.instances.delete",
        ]
    );
    let ids: BTreeSet<_> = mutations()
        .map(|call| call.query("requestId").unwrap())
        .collect();
    assert_eq!(ids.len(), 4);
    assert!(
        requests
            .iter()
            .all(|call| !call.method().ends_with("Operations.get"))
    );
}

#[tokio::test]
async fn events_and_the_outcome_survive_json() {
    let emulator = recorder().await;
    let run = run(
        &emulator,
        config!()
            .provision(Shell::inline(["true"]))
            .build()
            .unwrap(),
    )
    .await;

    let events = serde_json::to_value(&run.events).unwrap();
    assert_eq!(events[0]["event"], "source-resolved");
    assert_eq!(
        serde_json::from_value::<Vec<Event>>(events).unwrap(),
        run.events
    );
    let outcome = serde_json::to_value(run.outcome()).unwrap();
    assert_refuses_another_version(run.outcome());
    assert_eq!(
        &serde_json::from_value::<Outcome>(outcome).unwrap(),
        run.outcome()
    );
}

#[tokio::test]
async fn one_config_builds_twice_at_once_under_generated_names() {
    let emulator = recorder().await;
    let config = config!().image_family("a".repeat(63)).build().unwrap();
    let (one, other) = tokio::join!(run(&emulator, config.clone()), run(&emulator, config));

    assert_ne!(
        one.outcome().image().unwrap().name(),
        other.outcome().image().unwrap().name()
    );
    assert_eq!(remains(&emulator).len(), 2);
}

#[tokio::test]
async fn the_callers_own_image_wins_over_a_public_one_and_named_projects_go_in_order() {
    let emulator = recorder().await;
    let project_of = async |source: Source| {
        let run = run(
            &emulator,
            config!(source).skip_create_image(true).build().unwrap(),
        )
        .await;
        run.outcome().source_image().project().to_string()
    };
    let debian = || Source::family("debian-12");
    assert_eq!(project_of(debian()).await, "debian-cloud");

    emulator
        .add_image(
            "demo-project",
            json!({"name": "ours", "family": "debian-12"}),
        )
        .unwrap();
    assert_eq!(project_of(debian()).await, "demo-project");
    assert_eq!(project_of(Source::image("ours")).await, "demo-project");
    let named = debian()
        .in_project("cos-cloud")
        .in_project("debian-cloud")
        .in_project("demo-project");
    assert_eq!(project_of(named).await, "debian-cloud");
}

#[tokio::test]
async fn a_guest_whose_ssh_comes_late_is_reached_on_its_internal_address() {
    let emulator = recorder().await;
    emulator.delay_boot(
        BootDelays::builder()
            .ssh(Duration::from_millis(300))
            .build(),
    );
    let config = trial!()
        .network(Network::builder().external_ip(false).build())
        .access(Access::builder().internal_ip(true).user("ada").build())
        .provision(Shell::inline(["true"]));
    let run = run(&emulator, config.build().unwrap()).await;

    run.outcome();
    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    assert_eq!(activity.commands()[0].user(), "ada");
}

#[tokio::test]
async fn host_keys_that_change_during_first_boot_end_up_verified() {
    let emulator = recorder().await;
    let delays = BootDelays::builder().host_keys(Duration::from_millis(200));
    // Well after the keys, so that no login spans their change.
    emulator.delay_boot(delays.account(Duration::from_secs(3)).build());
    let run = run(&emulator, trial!().build().unwrap()).await;

    run.outcome();
    let is_verified = |event: &Event| {
        matches!(
            event,
            Event::Connected {
                is_verified: true,
                ..
            }
        )
    };
    assert!(run.events.iter().any(is_verified), "{:?}", run.events);
}

#[tokio::test]
async fn a_host_key_that_is_not_published_is_pinned_with_a_warning() {
    let emulator = recorder().await;
    let machine = Machine::builder()
        .metadata([("enable-guest-attributes", "FALSE")])
        .build();
    let run = run(&emulator, trial!().machine(machine).build().unwrap()).await;

    run.outcome();
    let warnings = run.warnings();
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].starts_with("trusting the host key of VM gce-image-ID unchecked: "));
    let is_pinned = |event: &Event| {
        matches!(
            event,
            Event::Connected {
                is_verified: false,
                ..
            }
        )
    };
    assert!(run.events.iter().any(is_pinned));
}

#[tokio::test]
async fn a_check_that_the_caller_may_not_make_is_a_warning() {
    let emulator = recorder().await;
    emulator
        .inject(Fault::refuse("compute.zones.get", 403, "forbidden").message("No."))
        .unwrap();
    let run = run(&emulator, trial!().build().unwrap()).await;

    run.outcome();
    assert_eq!(
        run.warnings(),
        ["skipped a check: looking up zone us-central1-a: No. (403 forbidden)"]
    );
}
