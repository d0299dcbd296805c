//! What each setting does to the requests.

use gce_image::{BootDisk, Machine, Network, ServiceAccount, Source};
use serde_json::{Value, json};

use crate::support::{body_of, config, recorder, run, trial};

const INSERT_VM: &str = "compute.instances.insert";

fn metadata<'a>(vm: &'a Value, key: &str) -> &'a str {
    let items = vm["metadata"]["items"].as_array().unwrap();
    items.iter().find(|item| item["key"] == key).unwrap()["value"]
        .as_str()
        .unwrap()
}

#[tokio::test]
async fn the_defaults_make_a_small_labelled_vm_whose_disk_goes_with_it() {
    let emulator = recorder().await;
    let run = run(&emulator, trial!().build().unwrap()).await;

    let vm = body_of(&emulator, INSERT_VM);
    let labels = json!({"gce-image-build": run.id});
    assert_eq!(
        vm["machineType"],
        "zones/us-central1-a/machineTypes/e2-standard-2"
    );
    assert_eq!(vm["labels"], labels);
    let disk = json!({
        "diskName": run.vm_name(),
        "diskSizeGb": "20",
        "labels": labels,
        "sourceImage": run.outcome().source_image().path(),
    });
    assert_eq!(
        vm["disks"],
        json!([{"boot": true, "autoDelete": true, "initializeParams": disk}])
    );
    assert_eq!(
        vm["networkInterfaces"][0]["network"],
        "projects/demo-project/global/networks/default"
    );
    assert_eq!(vm["serviceAccounts"][0]["email"], "default");
    assert_eq!(metadata(&vm, "block-project-ssh-keys"), "TRUE");
}

#[tokio::test]
async fn each_setting_reaches_its_field() {
    let emulator = recorder().await;
    let machine = Machine::builder()
        .machine_type("n2-standard-4")
        .metadata([
            ("role", "a \"b\"\n"),
            ("ssh-keys", "ada:ssh-ed25519 AAAA ada"),
        ])
        .labels([("team", "web")])
        .service_account("baker@demo-project.iam.gserviceaccount.com")
        .scopes(["cloud-platform"])
        .overlay(json!({"canIpForward": true, "description": null}));
    let disk = BootDisk::builder()
        .size_gb(50)
        .disk_type("pd-ssd")
        .overlay(json!({"initializeParams": {"description": "scratch"}}));
    let network = Network::builder()
        .subnetwork("default")
        .tags(["ssh"])
        .overlay(json!({"nicType": "GVNIC"}));
    let config = config!()
        .machine(machine.build())
        .boot_disk(disk.build())
        .network(network.build())
        .image_name("web-1")
        .image_family("web")
        .image_description("Grüße")
        .image_labels([("release", "7")])
        .image_overlay(json!({"storageLocations": ["eu"]}));
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();

    let vm = body_of(&emulator, INSERT_VM);
    for (field, expected) in [
        (
            "/machineType",
            json!("zones/us-central1-a/machineTypes/n2-standard-4"),
        ),
        ("/labels/team", json!("web")),
        ("/tags/items", json!(["ssh"])),
        ("/canIpForward", json!(true)),
        (
            "/serviceAccounts/0/email",
            json!("baker@demo-project.iam.gserviceaccount.com"),
        ),
        (
            "/serviceAccounts/0/scopes",
            json!(["https://www.googleapis.com/auth/cloud-platform"]),
        ),
        ("/disks/0/initializeParams/diskSizeGb", json!("50")),
        (
            "/disks/0/initializeParams/diskType",
            json!("zones/us-central1-a/diskTypes/pd-ssd"),
        ),
        ("/disks/0/initializeParams/labels/team", json!("web")),
        ("/disks/0/initializeParams/description", json!("scratch")),
        ("/networkInterfaces/0/nicType", json!("GVNIC")),
        (
            "/networkInterfaces/0/subnetwork",
            json!("projects/demo-project/regions/us-central1/subnetworks/default"),
        ),
    ] {
        assert_eq!(vm.pointer(field), Some(&expected), "{field}");
    }
    assert_eq!(vm.get("description"), None);
    assert_eq!(vm.pointer("/networkInterfaces/0/network"), None);
    assert_eq!(metadata(&vm, "role"), "a \"b\"\n");
    assert!(metadata(&vm, "ssh-keys").ends_with(" builder\nada:ssh-ed25519 AAAA ada"));
    assert_eq!(
        body_of(&emulator, "compute.images.insert"),
        json!({
            "name": "web-1",
            "family": "web",
            "description": "Grüße",
            "labels": {"release": "7", "gce-image-build": run.id},
            "sourceDisk": format!("projects/demo-project/zones/us-central1-a/disks/{}", run.vm_name()),
            "storageLocations": ["eu"],
        })
    );
}

#[tokio::test]
async fn a_large_source_a_shared_network_and_a_field_of_tomorrow_reach_the_request() {
    let emulator = recorder().await;
    emulator
        .add_image("demo-project", json!({"name": "large", "diskSizeGb": "64"}))
        .unwrap();
    let machine = Machine::builder()
        .service_account(ServiceAccount::none())
        .overlay(json!({"warpDrive": {"factor": 9}}));
    let config = config!(Source::image("large"))
        .machine(machine.build())
        .network(
            Network::builder()
                .network("shared")
                .project("acme-net")
                .build(),
        );
    run(&emulator, config.build().unwrap()).await;

    let vm = body_of(&emulator, INSERT_VM);
    assert_eq!(vm["disks"][0]["initializeParams"]["diskSizeGb"], "64");
    assert_eq!(
        vm["networkInterfaces"][0]["network"],
        "projects/acme-net/global/networks/shared"
    );
    assert_eq!(vm["warpDrive"], json!({"factor": 9}));
    assert_eq!(vm.get("serviceAccounts"), None);
}
