//! Whole builds, and their options.

use gcp_emulator::{GuestAnswer, ResourceKind};
use serde_json::{Value, json};

use crate::folder::{in_folder, read};
use crate::pages;
use crate::printed::assert_printed;
use crate::support::{assert_holds, bake, bodies, config, images, recorder, sent_to_vm, vms};

#[tokio::test]
async fn the_readmes_bake_an_image_with_nginx() {
    let emulator = recorder().await;
    let cloud = emulator.cloud();
    let outcomes = [
        pages::readme::bake(&cloud).await.unwrap(),
        pages::gce_image_readme::bake(&cloud).await.unwrap(),
    ];
    for (place, outcome) in outcomes.iter().enumerate() {
        assert_eq!(outcome.image().unwrap().family().unwrap().as_str(), "web");
        assert_holds(&sent_to_vm(&emulator, place), &["install -y nginx"]);
    }
    assert!(emulator.resource_names(ResourceKind::Instance).is_empty());
}

#[test]
fn a_build_uploads_a_site_and_runs_a_script() {
    let files = [("site/index.html", "Welcome"), ("install.sh", "set-up")];
    in_folder(&files, async {
        let emulator = recorder().await;
        let cloud = emulator.cloud();
        pages::images::bake(&cloud, "hunter2".into()).await.unwrap();
        assert_holds(&sent_to_vm(&emulator, 0), &["Welcome", "set-up", "hunter2"]);
        assert_printed("projects/acme-images/global/images/web-");
    });
}

#[tokio::test]
async fn options_reach_the_vm_and_the_image() {
    let emulator = recorder().await;
    let config = pages::image_options::configure().await.unwrap();
    let outcome = bake(&emulator, config).await;

    let vm = &vms(&emulator)[0];
    assert_eq!(vm["scheduling"]["provisioningModel"], "SPOT");
    assert_eq!(vm["disks"][1]["deviceName"], "cache");
    assert_holds(&vm["networkInterfaces"].to_string(), &["acme-net", "GVNIC"]);
    let image = outcome.image().unwrap();
    assert_eq!(image.project().as_str(), "acme-images");
    assert_eq!(image.disk_size_gb(), 50);
}

#[tokio::test]
async fn an_overlay_reaches_the_vm() {
    let emulator = recorder().await;
    let machine = pages::image_options::one_thread_per_core().await;
    bake(&emulator, config!().machine(machine).build().unwrap()).await;
    let features = &vms(&emulator)[0]["advancedMachineFeatures"];
    assert_eq!(*features, json!({"threadsPerCore": 1}));
}

#[test]
fn a_startup_script_reaches_the_vm() {
    in_folder(&[("setup.sh", "prepare-the-disk")], async {
        let emulator = recorder().await;
        let cloud = emulator.cloud();
        pages::startup_scripts::bake(&cloud).await.unwrap();
        let metadata = vms(&emulator)[0]["metadata"].to_string();
        assert_holds(&metadata, &["startup-script", "prepare-the-disk"]);
        assert_eq!(images(&emulator).len(), 1);
    });
}

#[tokio::test]
async fn a_dry_run_lists_requests_and_makes_nothing() {
    let emulator = recorder().await;
    let (cloud, config) = (emulator.cloud(), config!().build().unwrap());
    pages::preflight::review(&cloud, &config).await.unwrap();
    assert_printed("from projects/debian-cloud/global/images/debian-12-");
    assert_printed("projects/demo-project/zones/us-central1-a/instances");
    assert!(vms(&emulator).is_empty());
}

#[tokio::test]
async fn checks_run_on_a_second_vm_before_the_image_joins_its_family() {
    let emulator = recorder().await;
    crate::steps::answer_one_reboot(&emulator);
    let outcome = bake(&emulator, pages::verifying::tested().unwrap()).await;
    assert_holds(&sent_to_vm(&emulator, 1), &["is-active nginx", "curl -fsS"]);
    assert_eq!(outcome.image().unwrap().family().unwrap().as_str(), "web");

    let failure = GuestAnswer::to("is-active nginx").exit_code(3);
    emulator.add_answer(failure).unwrap();
    let build = gce_image::Build::start(&emulator.cloud(), pages::verifying::tested().unwrap());
    build.finish().await.unwrap_err();
    assert_eq!(images(&emulator).len(), 1);
}

#[test]
fn post_processors_export_and_write_manifests() {
    in_folder(&[], async {
        let emulator = recorder().await;
        let cloud = emulator.cloud();
        pages::post_processors::publish(&cloud).await.unwrap();
        let first_build = |file| {
            let mut manifest: Value = serde_json::from_str(&read(file)).unwrap();
            manifest["builds"][0].take()
        };
        let image = &bodies(&emulator, "compute.images.insert")[0]["name"];
        assert_eq!(first_build("images.json")["artifact_id"], *image);
        let archive = "gs://acme-images/web.tar.gz";
        assert_holds(&first_build("archives.json").to_string(), &[archive]);
        assert_printed(archive);
    });
}

#[test]
fn a_set_builds_two_images_on_a_third() {
    pages::build_sets::main().unwrap();
    for name in ["base", "web", "db"] {
        let image = format!("projects/demo-project/global/images/{name}-");
        assert_printed(&format!("{name}: succeeded with {image}"));
    }
}
