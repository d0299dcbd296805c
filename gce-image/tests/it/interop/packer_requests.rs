//! The same options give the same requests as Packer's, but for what `docs/packer-requests.md` lists.

use std::path::Path;

use gce_image::{
    Accelerator, Access, BootDisk, EncryptionKey, ImageConfig, ImageOptions, Machine, Network,
    Scheduling, ShieldedVm, Source, StartupScript,
};
use serde_json::{Value, json};

use super::{differences, packer};
use crate::support::{body_of, config, recorder, run};

const ACCOUNT: &str = "baker@demo-project.iam.gserviceaccount.com";
const LICENSE: &str = "projects/vm-options/global/licenses/enable-vmx";
const RAW_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

/// Builds with both tools, each on an emulator of its own. `options` add to the required ones.
async fn compare(set: &str, folder: &Path, options: Value, ours: ImageConfig) {
    let mut builder = json!({
        "type": "googlecompute",
        "project_id": "demo-project",
        "zone": "us-central1-a",
        "source_image_family": "debian-12",
        "source_image_project_id": ["debian-cloud"],
        "ssh_username": "builder",
        // Its default, RSA, takes seconds to make.
        "temporary_key_pair_type": "ed25519",
    });
    builder
        .as_object_mut()
        .unwrap()
        .extend(options.as_object().unwrap().clone());
    let (packers_cloud, our_cloud) = (recorder().await, recorder().await);
    for emulator in [&packers_cloud, &our_cloud] {
        emulator
            .add_address("demo-project", "us-central1", "door")
            .unwrap();
    }
    packer::build(&packers_cloud, folder, json!({"builders": [builder]})).await;
    run(&our_cloud, ours).await.outcome();

    let mut mismatches = Vec::new();
    for method in ["instances.insert", "images.insert"] {
        let body = |emulator| body_of(emulator, &format!("compute.{method}"));
        let found = differences::between(&body(&packers_cloud), &body(&our_cloud));
        let lines = differences::mismatches(&differences::listed(method, set), &found);
        mismatches.extend(lines.iter().map(|line| format!("{method}: {line}")));
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[tokio::test]
#[ignore = "needs Packer 1.6.6: run scripts/interop"]
async fn the_defaults_differ_from_packers_only_as_listed() {
    let folder = tempfile::tempdir().unwrap();
    compare(
        "minimal",
        folder.path(),
        json!({}),
        config!().build().unwrap(),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Packer 1.6.6: run scripts/interop"]
async fn a_broad_set_of_options_differs_from_packers_only_as_listed() {
    let folder = tempfile::tempdir().unwrap();
    let (motd, script) = (folder.path().join("motd"), folder.path().join("start.sh"));
    std::fs::write(&motd, "Welcome\n").unwrap();
    std::fs::write(&script, "#!/bin/sh\necho up\n").unwrap();
    let options = json!({
        "accelerator_count": 1,
        "accelerator_type": "projects/demo-project/zones/us-central1-a/acceleratorTypes/nvidia-tesla-t4",
        "address": "door",
        "disk_size": 30,
        "disk_type": "pd-ssd",
        "enable_integrity_monitoring": true,
        "enable_secure_boot": true,
        "enable_vtpm": true,
        "image_description": "Web server",
        "image_encryption_key": {"rawKey": RAW_KEY},
        "image_family": "web",
        "image_labels": {"tier": "front"},
        "image_licenses": [LICENSE],
        "image_name": "web-1",
        "image_storage_locations": ["us-east1"],
        "labels": {"team": "web"},
        "machine_type": "n1-standard-4",
        "metadata": {"role": "web"},
        "metadata_files": {"motd": "motd"},
        "min_cpu_platform": "Intel Skylake",
        "network": "shared",
        "network_project_id": "host-project",
        "on_host_maintenance": "TERMINATE",
        "preemptible": true,
        "region": "us-central1",
        "scopes": ["https://www.googleapis.com/auth/cloud-platform"],
        "service_account_email": ACCOUNT,
        "source_image": "debian-13-v20260113",
        "startup_script_file": "start.sh",
        "subnetwork": "builds",
        "tags": ["builder", "ssh"],
        "wrap_startup_script": false,
    });

    let scheduling = Scheduling::builder()
        .provisioning("PREEMPTIBLE")
        .on_host_maintenance("TERMINATE");
    let shielded = ShieldedVm::builder()
        .secure_boot(true)
        .vtpm(true)
        .integrity_monitoring(true);
    let machine = Machine::builder()
        .machine_type("n1-standard-4")
        .min_cpu_platform("Intel Skylake")
        .accelerator(Accelerator::new("nvidia-tesla-t4", 1))
        .scheduling(scheduling.build())
        .shielded(shielded.build())
        .labels([("team", "web")])
        .metadata([("role", "web")])
        .metadata_files([("motd", motd)])
        .service_account(ACCOUNT)
        .scopes(["cloud-platform"]);
    let network = Network::builder()
        .project("host-project")
        .network("shared")
        .region("us-central1")
        .subnetwork("builds")
        .address("door")
        .tags(["builder", "ssh"]);
    let image = ImageOptions::builder()
        .encryption_key(EncryptionKey::raw(RAW_KEY))
        .licenses([LICENSE])
        .storage_location("us-east1");
    let ours = config!(Source::image("debian-13-v20260113").in_project("debian-cloud"))
        .machine(machine.build())
        .boot_disk(BootDisk::builder().size_gb(30).disk_type("pd-ssd").build())
        .network(network.build())
        .startup_script(StartupScript::file(script).wrapped(false))
        .image_name("web-1")
        .image_family("web")
        .image_description("Web server")
        .image_labels([("tier", "front")])
        .image_options(image.build());
    compare("broad", folder.path(), options, ours.build().unwrap()).await;
}

#[tokio::test]
#[ignore = "needs Packer 1.6.6: run scripts/interop"]
async fn a_named_vm_without_an_external_address_differs_from_packers_only_as_listed() {
    let folder = tempfile::tempdir().unwrap();
    let options = json!({
        "disk_name": "oven",
        "image_name": "web-1",
        "instance_name": "oven",
        "omit_external_ip": true,
        "use_internal_ip": true,
    });
    let machine = Machine::builder().name("oven");
    let ours = config!()
        .machine(machine.build())
        .boot_disk(BootDisk::builder().name("oven").build())
        .network(Network::builder().external_ip(false).build())
        .access(Access::builder().internal_ip(true).build())
        .image_name("web-1");
    compare("private", folder.path(), options, ours.build().unwrap()).await;
}
