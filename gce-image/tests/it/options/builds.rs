//! Options whose effect takes more than one request to see.

use gce_image::{
    BootDisk, Build, ConfidentialVm, Credentials, ImageOptions, Machine, Network, NewDisk, NicType,
    Scheduling, Timeouts,
};
use serde_json::json;

use super::{DISK, VM, metadata};
use crate::support::{Run, body_of, cloud, config, recorder, remains, run, trial};

#[tokio::test]
async fn gvnic_two_subnets_tdx_and_disk_labels_all_reach_the_inserts() {
    let emulator = recorder().await;
    let machine = Machine::builder()
        .machine_type("c3-standard-4")
        .confidential(ConfidentialVm::Tdx)
        .labels([("team", "web"), ("role", "vm")]);
    let nic = |name: &str| {
        let network = Network::builder().network(name).subnetwork(name);
        network.nic_type(NicType::Gvnic).build()
    };
    let data = NewDisk::builder().size_gb(10).labels([("role", "data")]);
    let config = config!()
        .machine(machine.build())
        .boot_disk(BootDisk::builder().labels([("role", "boot")]).build())
        .attach(data.build())
        .network(nic("front"))
        .add_network(nic("back"));
    run(&emulator, config.build().unwrap()).await.outcome();

    let vm = body_of(&emulator, VM);
    let confidential = &vm["confidentialInstanceConfig"];
    assert_eq!(confidential["confidentialInstanceType"], "TDX");
    for (index, name) in ["front", "back"].into_iter().enumerate() {
        let nic = &vm["networkInterfaces"][index];
        let subnetwork = format!("projects/demo-project/regions/us-central1/subnetworks/{name}");
        assert_eq!(nic["subnetwork"], subnetwork);
        assert_eq!(nic["nicType"], "GVNIC");
    }
    let (boot, data) = (
        &vm["disks"][0]["initializeParams"],
        &body_of(&emulator, DISK),
    );
    for (disk, role) in [(boot, "boot"), (data, "data")] {
        assert_eq!(disk["labels"]["role"], role);
        assert_eq!(disk["labels"]["team"], "web");
    }
}

#[tokio::test]
async fn an_overlay_passes_a_field_that_no_client_knows() {
    let emulator = recorder().await;
    let machine = Machine::builder().overlay(json!({"warpDrive": {"factor": 9}}));
    run(
        &emulator,
        trial!().machine(machine.build()).build().unwrap(),
    )
    .await;

    assert_eq!(body_of(&emulator, VM)["warpDrive"], json!({"factor": 9}));
}

#[tokio::test]
async fn a_static_address_is_sent_as_its_ip() {
    let emulator = recorder().await;
    let ip = emulator.add_address("demo-project", "us-central1", "egress");
    let config = trial!().network(Network::builder().address("egress").build());
    run(&emulator, config.build().unwrap()).await.outcome();

    let nic = &body_of(&emulator, VM)["networkInterfaces"][0];
    assert_eq!(nic["accessConfigs"][0]["natIP"], ip.unwrap());
}

#[tokio::test]
async fn the_image_goes_to_its_own_project_and_is_not_deprecated_unasked() {
    let emulator = recorder().await;
    emulator.add_project("acme-images").unwrap();
    let options = ImageOptions::builder().project("acme-images").build();
    let config = config!().image_name("web-1").image_options(options);
    let run = run(&emulator, config.build().unwrap()).await;

    let path = "projects/acme-images/global/images/web-1";
    assert_eq!(run.outcome().to_string(), path);
    assert_eq!(remains(&emulator), [path]);
    let requests = emulator.requests();
    assert!(
        !requests
            .iter()
            .any(|sent| sent.method().ends_with("deprecate"))
    );
}

#[tokio::test]
async fn the_default_run_limit_is_the_deadline_within_the_apis_range() {
    for (deadline, expected) in [("2h", 7100..=7202), ("9000h", 10_368_000..=10_368_000)] {
        let emulator = recorder().await;
        let config = trial!().timeouts(Timeouts::builder().whole_build(deadline).build());
        run(&emulator, config.build().unwrap()).await.outcome();

        let limit = &body_of(&emulator, VM)["scheduling"]["maxRunDuration"]["seconds"];
        let seconds: u64 = limit.as_str().unwrap().parse().unwrap();
        assert!(expected.contains(&seconds), "{deadline}: {seconds}");
    }
}

#[tokio::test]
async fn a_run_limit_never_outlasts_the_deadline() {
    let emulator = recorder().await;
    let scheduling = Scheduling::builder().run_limit("72h").build();
    let config = trial!().machine(Machine::builder().scheduling(scheduling).build());
    run(&emulator, config.build().unwrap()).await.outcome();

    let limit = &body_of(&emulator, VM)["scheduling"]["maxRunDuration"]["seconds"];
    let seconds: u64 = limit.as_str().unwrap().parse().unwrap();
    assert!((86_300..=86_402).contains(&seconds), "{seconds}");
}

#[tokio::test]
async fn the_vm_and_its_disk_carry_the_builds_name_and_labels() {
    let emulator = recorder().await;
    let machine = Machine::builder().metadata([("ssh-keys", "ada:ssh-ed25519 AAAA ada")]);
    let run = run(
        &emulator,
        trial!().machine(machine.build()).build().unwrap(),
    )
    .await;

    let vm = body_of(&emulator, VM);
    let disk = &vm["disks"][0]["initializeParams"];
    assert_eq!(vm["name"], run.vm_name());
    assert_eq!(disk["diskName"], run.vm_name());
    assert_eq!(disk["sourceImage"], run.outcome().source_image().path());
    assert_eq!(vm["labels"]["gce-image-build"], run.id);
    assert_eq!(disk["labels"], vm["labels"]);
    assert!(metadata(&vm, "ssh-keys").ends_with("\nada:ssh-ed25519 AAAA ada"));
}

#[tokio::test]
async fn a_build_can_have_credentials_of_its_own() {
    let emulator = recorder().await;
    let tenant = Credentials::access_token("tenant");
    let cloud = cloud(&emulator).with_credentials(tenant).await.unwrap();
    let build = Build::start(&cloud, config!().build().unwrap());
    Run::of(build).await.outcome();

    for request in emulator.requests() {
        assert_eq!(request.bearer_token(), Some("tenant"));
    }
}
