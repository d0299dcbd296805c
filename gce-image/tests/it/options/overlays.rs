//! An overlay may replace a default, but not what a setter was given.

use gce_image::{
    Accelerator, BootDisk, Diagnostics, EncryptionKey, ImageConfig, ImageOptions, Machine, Network,
    NewDisk, NodeAffinity, Reservation, Scheduling, SecureBootKeys, ServiceAccount, ShieldedVm,
    Verify,
};
use serde_json::{Value, json};

use super::{KMS_KEY, VM};
use crate::support::{body_of, config, recorder, run, trial};

/// The overlay that removes the field at the dotted `path`.
fn removing(path: &str) -> Value {
    path.rsplit('.')
        .fold(Value::Null, |inner, name| json!({name: inner}))
}

#[track_caller]
fn assert_clash(config: Result<ImageConfig, Diagnostics>, part: &str, path: &str) {
    assert_eq!(
        config.expect_err(path).to_string(),
        format!("{part}.overlay.{path}: a typed field sets this too; set it in one place")
    );
}

/// Each row is a part with a setter called, and that setter's field. A `$plain` part takes the
/// same overlay.
macro_rules! assert_clashes {
    ($setter:ident at $part:literal, $plain:expr; $($typed:expr => $path:literal,)+) => {
        let with = |part| config!().$setter(part).build();
        $(
            assert_clash(with($typed.overlay(removing($path)).build()), $part, $path);
            with($plain.overlay(removing($path)).build()).unwrap();
        )+
    };
}

#[test]
fn a_field_of_the_machine_is_set_in_one_place() {
    let vm = Machine::builder;
    let n1 = || vm().machine_type("n1-standard-4");
    let (shielded, terms) = (ShieldedVm::builder, Scheduling::builder);
    let node = NodeAffinity::new("workload", "IN", ["images"]);
    assert_clashes! { machine at "machine", vm();
        vm().machine_type("e2-standard-2") => "machineType",
        vm().min_cpu_platform("Intel Skylake") => "minCpuPlatform",
        vm().nested_virtualization(false) => "advancedMachineFeatures.enableNestedVirtualization",
        n1().accelerator(Accelerator::new("nvidia-tesla-t4", 1)) => "guestAccelerators",
        vm().shielded(shielded().secure_boot(true).build()) => "shieldedInstanceConfig.enableSecureBoot",
        vm().shielded(shielded().vtpm(true).build()) => "shieldedInstanceConfig.enableVtpm",
        vm().shielded(shielded().integrity_monitoring(false).build())
            => "shieldedInstanceConfig.enableIntegrityMonitoring",
        n1().confidential("SEV") => "confidentialInstanceConfig.confidentialInstanceType",
        n1().confidential("SEV") => "confidentialInstanceConfig.enableConfidentialCompute",
        vm().scheduling(terms().on_host_maintenance("MIGRATE").build()) => "scheduling.onHostMaintenance",
        vm().scheduling(terms().node_affinities([node]).build()) => "scheduling.nodeAffinities",
        vm().scheduling(terms().reservation(Reservation::none()).build()) => "reservationAffinity",
        vm().resource_manager_tags([("tagKeys/1", "tagValues/2")]) => "params.resourceManagerTags",
        vm().service_account(ServiceAccount::none()) => "serviceAccounts",
        vm().scopes(["compute"]) => "serviceAccounts",
    }
}

#[test]
fn a_field_of_a_disk_or_a_network_is_set_in_one_place() {
    let (boot, nic) = (BootDisk::builder, Network::builder);
    let new = || NewDisk::builder().size_gb(10);
    let tuned = || new().disk_type("hyperdisk-balanced");
    assert_clashes! { boot_disk at "boot_disk", boot();
        boot().disk_type("pd-ssd") => "initializeParams.diskType",
    }
    assert_clashes! { attach at "attach[0]", new();
        new().disk_type("pd-ssd") => "type",
        new().source_image("tools") => "sourceImage",
        tuned().iops(4000) => "provisionedIops",
        tuned().throughput(200) => "provisionedThroughput",
    }
    assert_clashes! { add_network at "add_network[0]", nic();
        nic().network("back") => "network",
        nic().project("acme-shared") => "network",
        nic().subnetwork("build") => "subnetwork",
        nic().internal_ip("10.0.0.2") => "networkIP",
        nic().nic_type("GVNIC") => "nicType",
        nic().external_ip(false) => "accessConfigs",
        nic().address("egress") => "accessConfigs",
    }
}

#[test]
fn a_field_of_the_image_is_set_in_one_place() {
    let (image, folder) = (ImageOptions::builder, tempfile::tempdir().unwrap());
    let file = folder.path().join("db");
    std::fs::write(&file, "list").unwrap();
    let keys = SecureBootKeys::builder().signatures([file]).build();
    assert_clashes! { image_options at "image_options", image();
        image().encryption_key(EncryptionKey::kms(KMS_KEY)) => "imageEncryptionKey",
        image().licenses(["mine"]) => "licenses",
        image().guest_os_features(["GVNIC"]) => "guestOsFeatures",
        image().storage_location("eu") => "storageLocations",
        image().architecture("ARM64") => "architecture",
        image().secure_boot_keys(keys) => "shieldedInstanceInitialState",
        image().delete_at("2140-01-01T00:00:00Z") => "deprecated",
    }
}

#[test]
fn the_setters_of_other_parts_count_too() {
    let with = |path| {
        let options = ImageOptions::builder().overlay(removing(path));
        config!().image_options(options.build())
    };
    assert_clash(
        with("family").image_family("web").build(),
        "image_options",
        "family",
    );
    let described = with("description").image_description("Web");
    assert_clash(described.build(), "image_options", "description");

    let machine = || {
        Machine::builder()
            .overlay(json!({"tags": {"items": ["db"]}}))
            .build()
    };
    let tagged = || config!().network(Network::builder().tags(["ssh"]).build());
    assert_clash(tagged().machine(machine()).build(), "machine", "tags.items");
    let verify = Verify::builder().machine(machine()).build();
    assert_clash(
        tagged().verify(verify).build(),
        "verify.machine",
        "tags.items",
    );
    config!().machine(machine()).build().unwrap();
}

#[tokio::test]
async fn defaults_give_way_in_either_spelling() {
    let emulator = recorder().await;
    let machine_type = "zones/us-central1-a/machineTypes/e2-medium";
    let overlay = json!({"machine_type": machine_type, "service_accounts": null});
    let config = trial!().machine(Machine::builder().overlay(overlay).build());
    run(&emulator, config.build().unwrap()).await.outcome();

    let vm = body_of(&emulator, VM);
    assert_eq!(vm["machineType"], machine_type);
    assert_eq!(vm["serviceAccounts"], Value::Null);
}
