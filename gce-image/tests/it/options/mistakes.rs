//! Each mistake in an option gets one problem, at its place.

use gce_image::{
    Accelerator, BootDisk, Diagnostics, EncryptionKey, ExistingDisk, ImageConfig, ImageOptions,
    Labels, Machine, Network, NewDisk, NodeAffinity, Reservation, Scheduling, ScratchDisk,
    ShieldedVm,
};
use serde_json::json;

use super::{KMS_KEY, RAW_KEY, machine};
use crate::support::config;

/// Each row is a setter of the top builder, the part that it is given, and the problem's start.
macro_rules! assert_refused {
    ($base:expr; $($setter:ident($part:expr) => $expected:expr,)+) => {
        $(assert_one_problem($base.$setter($part.build()).build(), $expected);)+
    };
}

#[track_caller]
fn assert_one_problem(config: Result<ImageConfig, Diagnostics>, expected: &str) {
    let problems = config.expect_err(expected);
    assert_eq!(problems.len(), 1, "{problems}");
    assert!(problems.to_string().starts_with(expected), "{problems}");
}

#[test]
fn mistakes_in_the_machine() {
    let vm = Machine::builder;
    let n1 = || vm().machine_type("n1-standard-4");
    let gpu = |count| Accelerator::new("nvidia-tesla-t4", count);
    let maintenance = |word: &str| Scheduling::builder().on_host_maintenance(word).build();
    let blind = ShieldedVm::builder().vtpm(false).integrity_monitoring(true);
    assert_refused! { config!();
        machine(vm().name("My VM")) => "machine.name: ",
        machine(vm().min_cpu_platform(" ")) => "machine.min_cpu_platform: ",
        machine(n1().accelerator(gpu(0))) => "machine.accelerator.count: ",
        machine(vm().accelerator(gpu(1))) => "machine.accelerator: an E2 VM cannot have GPUs",
        machine(vm().confidential("SEV")) => "machine.confidential: an E2 VM cannot",
        machine(n1().confidential("SEV-SNP")) => "machine.confidential: \"SEV-SNP\" is not",
        machine(vm().shielded(blind.build())) => "machine.shielded.integrity_monitoring: it needs the vTPM",
        machine(vm().scheduling(maintenance("TERMINATE"))) => "machine.scheduling.on_host_maintenance: an E2 VM",
        machine(n1().accelerator(gpu(1)).scheduling(maintenance("MIGRATE")))
            => "machine.scheduling.on_host_maintenance: a VM with GPUs cannot migrate",
        machine(vm().resource_manager_tags([("tagKeys/1", "prod")])) => "machine.resource_manager_tags.tagKeys/1: ",
        machine(vm().overlay(json!({"scheduling": {"terminationTime": "2140-01-01T00:00:00Z"}})))
            => "machine.overlay.scheduling.terminationTime: the build relies",
    }
}

#[test]
fn mistakes_in_the_scheduling() {
    let terms = Scheduling::builder;
    let spot = || terms().provisioning("SPOT");
    let legacy = || terms().provisioning("PREEMPTIBLE");
    let near = NodeAffinity::new("workload", "NEAR", ["images"]);
    for (scheduling, expected) in [
        (
            terms().preemption_retries(1).build(),
            "preemption_retries: only a Spot",
        ),
        (
            terms().on_host_maintenance("move").build(),
            "on_host_maintenance: \"MOVE\" is not MIGRATE or TERMINATE",
        ),
        (
            spot().on_host_maintenance("MIGRATE").build(),
            "on_host_maintenance: a Spot or",
        ),
        (
            terms().run_limit("29s").build(),
            "run_limit: a run limit is between",
        ),
        (
            terms().run_limit("2881h").build(),
            "run_limit: a run limit is between",
        ),
        (terms().run_limit("-1h").build(), "run_limit: "),
        (
            terms().termination_action("pause").build(),
            "termination_action: \"PAUSE\" is not",
        ),
        (
            legacy().run_limit("1h").build(),
            "run_limit: a preemptible VM takes none",
        ),
        (
            legacy().termination_action("STOP").build(),
            "termination_action: a preemptible",
        ),
        (
            terms().node_affinities([near]).build(),
            "node_affinities[0].operator: ",
        ),
        (
            terms().reservation(Reservation::named("")).build(),
            "reservation.values: ",
        ),
        (
            spot().reservation(Reservation::named("r")).build(),
            "reservation: a Spot or",
        ),
    ] {
        assert_refused! { config!();
            machine(Machine::builder().scheduling(scheduling)) => &format!("machine.scheduling.{expected}"),
        }
    }
}

#[test]
fn mistakes_in_a_disk() {
    let boot = BootDisk::builder;
    let new = || NewDisk::builder().size_gb(10);
    let old = |source: &str| ExistingDisk::builder().source(source);
    assert_refused! { config!();
        boot_disk(boot().name("Root")) => "boot_disk.name: ",
        boot_disk(boot().disk_type("hyperdisk-ml")) => "boot_disk.disk_type: no VM can boot",
        boot_disk(boot().encryption_key(EncryptionKey::raw("c2hvcnQ="))) => "boot_disk.encryption_key: ",
        boot_disk(boot().overlay(json!({"diskEncryptionKey": {}}))) => "boot_disk.overlay.diskEncryptionKey: ",
        attach(NewDisk::builder()) => "attach[0].size_gb: a disk needs a size or a source_image",
        attach(new().disk_type("pd_ssd")) => "attach[0].disk_type: \"pd_ssd\" is not",
        attach(new().disk_type("scratch")) => "attach[0].disk_type: a local SSD",
        attach(new().source_image("global/snapshots/s")) => "attach[0].source_image: ",
        attach(new().iops(20_000)) => "attach[0].iops: it cannot be set for pd-standard",
        attach(new().disk_type("pd-extreme").iops(9999)) => "attach[0].iops: pd-extreme has between",
        attach(new().disk_type("pd-ssd").throughput(1)) => "attach[0].throughput: ",
        attach(new().mode("ro")) => "attach[0].mode: \"RO\" is not READ_WRITE or READ_ONLY",
        attach(new().interface("SATA")) => "attach[0].interface: ",
        attach(new().device_name("/dev/sdb")) => "attach[0].device_name: ",
        attach(new().labels([("gce-image-kept", "x")])) => "attach[0].labels.gce-image-kept: ",
        attach(new().overlay(json!({"name": "x"}))) => "attach[0].overlay.name: ",
        attach(new().replica_zones(["us-central1-a"])) => "attach[0].replica_zones: name exactly one",
        attach(new().replica_zones(["us-central1-b", "us-central1-c"])) => "attach[0].replica_zones: name exactly one",
        attach(new().replica_zones(["us-east1-b"])) => "attach[0].replica_zones: it is in us-east1, but",
        attach(new().replica_zones(["us-central1-b"]).disk_type("pd-standard")) => "attach[0].size_gb: a regional",
        attach(old("zones/us-central1-b/disks/d")) => "attach[0].source: it is in us-central1-b, but",
        attach(old("global/images/d")) => "attach[0].source: ",
        attach(ScratchDisk::builder()) => "attach[0]: an E2 VM cannot have a local SSD",
    }
    assert_refused! { config!().machine(machine("n2-standard-2"));
        attach(ScratchDisk::builder().size_gb(750)) => "attach[0].size_gb: a local SSD has 375 GB",
    }
    assert_refused! { config!().machine(machine("n4-standard-2"));
        boot_disk(boot().disk_type("pd-ssd")) => "boot_disk.disk_type: n4-standard-2 takes no pd-ssd disk",
    }
    assert_refused! { config!().machine(machine("c3-standard-4"));
        attach(new().disk_type("pd-standard")) => "attach[0].disk_type: c3-standard-4 takes no",
    }
}

#[test]
fn disks_that_clash() {
    let labels = |stem: &str| {
        (0..30)
            .map(|n| (format!("{stem}{n}"), "x"))
            .collect::<Labels>()
    };
    let vm = Machine::builder().name("vm").labels(labels("a")).build();
    let first = ExistingDisk::builder().source("data").device_name("data");
    let first = first.create_image(true).build();
    let new = || NewDisk::builder().size_gb(10);
    assert_refused! { config!().machine(vm.clone()).attach(first.clone());
        attach(new().name("vm")) => "attach[1].name: another disk of the build",
        attach(new().device_name("data")) => "attach[1].device_name: another disk",
        attach(new().create_image(true)) => "attach[1].create_image: ",
        attach(new().labels(labels("b"))) => "attach[1].labels: with the machine's there are 60",
        attach(ExistingDisk::builder().source("zones/us-central1-a/disks/data"))
            => "attach[1].source: this disk is attached already",
    }
}

#[test]
fn mistakes_in_the_network_and_the_image() {
    let (nic, image) = (Network::builder, ImageOptions::builder);
    assert_refused! { config!();
        network(nic().address("203.0.113.9")) => "network.address: ",
        network(nic().internal_ip("fd00::1")) => "network.internal_ip: \"fd00::1\" is not",
        network(nic().region("us-east1")) => "network.region: it is in us-east1, but the VM is in us-central1-a",
        network(nic().subnetwork("global/subnetworks/s")) => "network.subnetwork: ",
        network(nic().nic_type("virtio net")) => "network.nic_type: ",
        add_network(nic().network("back").address("a").external_ip(false)) => "add_network[0].address: it is external",
        image_options(image().project("Acme")) => "image_options.project: ",
        image_options(image().encryption_key(EncryptionKey::kms("k"))) => "image_options.encryption_key: ",
        image_options(image().licenses(["global/images/l"])) => "image_options.licenses[0]: ",
        image_options(image().guest_os_features(["A,B"])) => "image_options.guest_os_features[0]: ",
        image_options(image().storage_location("us,eu")) => "image_options.storage_location: ",
        image_options(image().architecture("amd64")) => "image_options.architecture: \"AMD64\" is not X86_64 or ARM64",
        image_options(image().deprecate_at("2140-01-01")) => "image_options.deprecate_at: \"2140-01-01\" is not",
        image_options(image().obsolete_at("2020-01-01T00:00:00Z")) => "image_options.obsolete_at: 2020-01-01T00:00:00Z has passed",
        image_options(image().deprecate_at("2141-01-01T00:00:00Z").delete_at("2140-01-01T00:00:00Z"))
            => "image_options.delete_at: it is before deprecate_at",
        image_options(image().overlay(json!({"sourceImage": "x"}))) => "image_options.overlay.sourceImage: ",
    }
    assert_refused! { config!().network(nic().address("a").build());
        add_network(nic().network("back").address("a")) => "add_network[0].address: another interface",
    }
}

#[test]
fn a_fallback_zone_that_cannot_work_is_refused() {
    let nic = Network::builder;
    let old = |source: &str| ExistingDisk::builder().source(source);
    let too_far =
        |path| format!("{path}: it is in us-central1, so the build cannot fall back to us-east1-b");
    assert_refused! { config!().fallback_zones(["us-central1-b", "us-east1-b"]);
        network(nic().subnetwork("regions/us-central1/subnetworks/s")) => &too_far("network.subnetwork"),
        network(nic().address("egress")) => &too_far("network.address"),
        network(nic().internal_ip("127.0.0.9")) => &too_far("network.internal_ip"),
        network(nic().region("us-central1")) => &too_far("network.region"),
        boot_disk(BootDisk::builder().encryption_key(EncryptionKey::kms(KMS_KEY))) => &too_far("boot_disk.encryption_key"),
        attach(NewDisk::builder().size_gb(10).replica_zones(["us-central1-c"])) => &too_far("attach[0].replica_zones"),
        attach(old("regions/us-central1/disks/d")) => &too_far("attach[0].source"),
        attach(old("d")) => "attach[0].source: it is in us-central1-a, so the build cannot fall back to us-central1-b",
    }

    let global = EncryptionKey::kms(KMS_KEY.replace("us-central1", "global"));
    let anywhere = config!()
        .fallback_zones(["us-east1-b"])
        .boot_disk(BootDisk::builder().encryption_key(global).build())
        .network(nic().subnetwork("build").build());
    anywhere.build().unwrap();
}

#[test]
fn a_raw_key_is_never_printed() {
    let key = || EncryptionKey::raw(RAW_KEY);
    let config = config!()
        .boot_disk(BootDisk::builder().encryption_key(key()).build())
        .attach(NewDisk::builder().size_gb(10).encryption_key(key()).build())
        .image_options(ImageOptions::builder().encryption_key(key()).build());
    assert!(!format!("{:?}", config.build().unwrap()).contains(RAW_KEY));
}

#[test]
fn two_interfaces_cannot_share_a_subnetwork() {
    let nic = Network::builder;
    let clash = "add_network[0]: another interface is on projects/demo-project/";
    assert_refused! { config!();
        add_network(nic()) => clash,
        add_network(nic().network("global/networks/default")) => clash,
    }
    let front = || config!().network(nic().network("vpc").subnetwork("front").build());
    assert_refused! { front();
        add_network(nic().subnetwork("regions/us-central1/subnetworks/front")) => clash,
    }
    for other in [
        nic().network("vpc").subnetwork("back").build(),
        nic().project("acme-shared").subnetwork("front").build(),
    ] {
        front().add_network(other).build().unwrap();
    }
    let moved = nic().overlay(json!({"network": "global/networks/back"}));
    config!().add_network(moved.build()).build().unwrap();
}

#[test]
fn an_existing_disk_is_not_imaged_after_a_preemption() {
    let spot = |retries| {
        let terms = Scheduling::builder()
            .provisioning("SPOT")
            .preemption_retries(retries);
        config!().machine(Machine::builder().scheduling(terms.build()).build())
    };
    let disk = |is_imaged| {
        ExistingDisk::builder()
            .source("data")
            .create_image(is_imaged)
    };
    assert_refused! { spot(1);
        attach(disk(true)) => "attach[0].create_image: a retry would image this disk",
    }
    spot(0).attach(disk(true).build()).build().unwrap();
    spot(1).attach(disk(false).build()).build().unwrap();
}
