//! What each option does to the requests of a build that succeeds.

use gce_image::{
    Accelerator, BootDisk, EncryptionKey, ImageConfig, ImageOptions, Machine, Network, NewDisk,
    NodeAffinity, Provisioning, Reservation, Scheduling, ScratchDisk, ServiceAccount, ShieldedVm,
    Source,
};
use gcp_emulator::Emulator;
use serde_json::{Value, json};

use super::{DISK, IMAGE, KMS_KEY, RAW_KEY, REGIONAL_DISK, VM, machine};
use crate::support::{body_of, config, recorder, run, trial};

/// A config, and by method the values at some JSON pointers of the request. Null means absent.
pub(super) struct Row(ImageConfig, Value);

macro_rules! row {
    ($builder:expr, $($expected:tt)+) => {
        Row($builder.build().unwrap(), json!($($expected)+))
    };
}

impl Row {
    /// Gives the emulator, which has the requests.
    pub(super) async fn check(self) -> Emulator {
        let emulator = recorder().await;
        emulator.add_project("acme-shared").unwrap();
        emulator.add_kms_key(KMS_KEY, "ENCRYPT_DECRYPT").unwrap();
        let large = json!({"name": "large", "diskSizeGb": "64"});
        emulator.add_image("demo-project", large).unwrap();

        let run = run(&emulator, self.0).await;
        assert!(run.result.is_ok(), "{}\n{}", self.1, run.error());
        for (method, fields) in self.1.as_object().unwrap() {
            let body = body_of(&emulator, method);
            for (pointer, expected) in fields.as_object().unwrap() {
                let expected = Some(expected).filter(|value| !value.is_null());
                assert_eq!(body.pointer(pointer), expected, "{method} {pointer}");
            }
        }
        emulator
    }
}

pub(super) fn table() -> impl Iterator<Item = Row> {
    [machines(), schedules(), disks(), networks(), images()]
        .into_iter()
        .flatten()
}

#[tokio::test]
async fn each_option_reaches_its_field() {
    for row in table() {
        row.check().await;
    }
}

fn machines() -> Vec<Row> {
    let general = Machine::builder()
        .machine_type("n1-standard-4")
        .name("baker")
        .min_cpu_platform("Intel Skylake")
        .nested_virtualization(true)
        .accelerator(Accelerator::new("nvidia-tesla-t4", 2))
        .resource_manager_tags([("tagKeys/1", "tagValues/2")])
        .labels([("team", "web")])
        .service_account("baker@demo-project.iam.gserviceaccount.com")
        .scopes(["cloud-platform"])
        .overlay(json!({"canIpForward": true, "description": null}));
    let shielded = |shielded| trial!().machine(Machine::builder().shielded(shielded).build());
    let confidential = |machine_type: &str, kind: &str| {
        let machine = Machine::builder().machine_type(machine_type);
        trial!().machine(machine.confidential(kind).build())
    };
    vec![
        row!(config!(), {
            VM: {
                "/machineType": "zones/us-central1-a/machineTypes/e2-standard-2",
                "/disks/0/autoDelete": true,
                "/disks/0/initializeParams/diskSizeGb": "20",
                "/disks/0/initializeParams/diskType": "zones/us-central1-a/diskTypes/pd-standard",
                "/networkInterfaces/0/network": "projects/demo-project/global/networks/default",
                "/networkInterfaces/0/accessConfigs/0/type": "ONE_TO_ONE_NAT",
                "/serviceAccounts/0/email": "default",
                "/serviceAccounts/0/scopes/1": "https://www.googleapis.com/auth/compute",
                "/scheduling/instanceTerminationAction": "DELETE",
                "/shieldedInstanceConfig": null,
            },
            IMAGE: {"/shieldedInstanceInitialState": null, "/sourceDiskEncryptionKey": null},
        }),
        row!(trial!().machine(general.build()), {
            VM: {
                "/name": "baker",
                "/machineType": "zones/us-central1-a/machineTypes/n1-standard-4",
                "/minCpuPlatform": "Intel Skylake",
                "/advancedMachineFeatures/enableNestedVirtualization": true,
                "/guestAccelerators": [{
                    "acceleratorType": "zones/us-central1-a/acceleratorTypes/nvidia-tesla-t4",
                    "acceleratorCount": 2,
                }],
                "/scheduling/onHostMaintenance": "TERMINATE",
                "/params/resourceManagerTags": {"tagKeys/1": "tagValues/2"},
                "/labels/team": "web",
                "/serviceAccounts": [{
                    "email": "baker@demo-project.iam.gserviceaccount.com",
                    "scopes": ["https://www.googleapis.com/auth/cloud-platform"],
                }],
                "/canIpForward": true,
                "/description": null,
                "/disks/0/source": "projects/demo-project/zones/us-central1-a/disks/baker",
            },
            DISK: {"/name": "baker", "/labels/team": "web"},
        }),
        row!(
            trial!().machine(Machine::builder().service_account(ServiceAccount::none()).build()),
            {VM: {"/serviceAccounts": null}}
        ),
        row!(
            shielded(ShieldedVm::builder().secure_boot(true).integrity_monitoring(true).build()),
            {VM: {"/shieldedInstanceConfig": {
                "enableSecureBoot": true, "enableVtpm": true, "enableIntegrityMonitoring": true,
            }}}
        ),
        row!(shielded(ShieldedVm::builder().vtpm(false).build()), {
            VM: {"/shieldedInstanceConfig": {"enableVtpm": false, "enableIntegrityMonitoring": false}},
        }),
        row!(confidential("n2d-standard-2", "sev"), {
            VM: {"/confidentialInstanceConfig/confidentialInstanceType": "SEV"},
        }),
        row!(confidential("n2d-standard-2", "SEV_SNP"), {
            VM: {
                "/confidentialInstanceConfig/confidentialInstanceType": "SEV_SNP",
                "/scheduling/onHostMaintenance": "TERMINATE",
                "/disks/0/interface": "NVME",
            },
        }),
    ]
}

fn schedules() -> Vec<Row> {
    let with = |scheduling| {
        let machine = Machine::builder().machine_type("n2-standard-2");
        trial!().machine(machine.scheduling(scheduling).build())
    };
    let placed = Scheduling::builder()
        .on_host_maintenance("terminate")
        .node_affinities([NodeAffinity::new("workload", "IN", ["images"])])
        .reservation(Reservation::named("bakery"));
    let limited = Scheduling::builder().run_limit("1h");
    vec![
        row!(with(Scheduling::builder().provisioning(Provisioning::Spot).build()), {
            VM: {
                "/scheduling/provisioningModel": "SPOT",
                "/scheduling/automaticRestart": false,
                "/scheduling/onHostMaintenance": "TERMINATE",
            },
        }),
        row!(with(Scheduling::builder().provisioning("preemptible").build()), {
            VM: {"/scheduling": {
                "preemptible": true, "automaticRestart": false, "onHostMaintenance": "TERMINATE",
            }},
        }),
        row!(with(placed.build()), {
            VM: {
                "/scheduling/onHostMaintenance": "TERMINATE",
                "/scheduling/nodeAffinities": [{"key": "workload", "operator": "IN", "values": ["images"]}],
                "/reservationAffinity": {
                    "consumeReservationType": "SPECIFIC_RESERVATION",
                    "key": "compute.googleapis.com/reservation-name",
                    "values": ["bakery"],
                },
            },
        }),
        row!(with(limited.reservation(Reservation::none()).build()).attach(ScratchDisk::default()), {
            VM: {
                "/scheduling": {
                    "maxRunDuration": {"seconds": "3600"},
                    "instanceTerminationAction": "STOP",
                    "onInstanceStopAction": {"discardLocalSsd": true},
                },
                "/reservationAffinity": {"consumeReservationType": "NO_RESERVATION"},
                "/disks/1/interface": "SCSI",
            },
        }),
        row!(with(Scheduling::builder().run_limit("90s").termination_action("delete").build()), {
            VM: {"/scheduling": {"maxRunDuration": {"seconds": "90"}, "instanceTerminationAction": "DELETE"}},
        }),
    ]
}

fn disks() -> Vec<Row> {
    let boot = BootDisk::builder()
        .size_gb(50)
        .disk_type("pd-ssd")
        .encryption_key(EncryptionKey::kms(KMS_KEY))
        .overlay(json!({"initializeParams": {"description": "root"}}));
    let named = BootDisk::builder()
        .name("root")
        .encryption_key(EncryptionKey::raw(RAW_KEY))
        .overlay(json!({"initializeParams": {"description": "root"}}));
    let filled = NewDisk::builder()
        .name("tools")
        .source_image("projects/debian-cloud/global/images/family/debian-12")
        .mode("read_only")
        .interface("NVME")
        .device_name("kit")
        .encryption_key(EncryptionKey::kms(KMS_KEY))
        .overlay(json!({"description": "tools"}));
    let extreme = NewDisk::builder().disk_type("pd-extreme").size_gb(500);
    let regional = NewDisk::builder()
        .name("twin")
        .size_gb(10)
        .replica_zones(["us-central1-b"])
        .encryption_key(EncryptionKey::raw(RAW_KEY))
        .create_image(true);
    let tuned = NewDisk::builder().size_gb(100).iops(4000).throughput(200);
    let scratch = ScratchDisk::builder().interface("nvme");
    vec![
        row!(config!().boot_disk(boot.build()), {
            VM: {
                "/disks/0/initializeParams/diskSizeGb": "50",
                "/disks/0/initializeParams/diskType": "zones/us-central1-a/diskTypes/pd-ssd",
                "/disks/0/initializeParams/description": "root",
                "/disks/0/diskEncryptionKey": {"kmsKeyName": KMS_KEY},
            },
            IMAGE: {"/sourceDiskEncryptionKey": null},
        }),
        row!(config!().boot_disk(named.build()), {
            DISK: {
                "/name": "root",
                "/sizeGb": "20",
                "/type": "zones/us-central1-a/diskTypes/pd-standard",
                "/description": "root",
                "/diskEncryptionKey": {"rawKey": RAW_KEY},
            },
            VM: {"/disks/0/autoDelete": true, "/disks/0/initializeParams": null},
            IMAGE: {"/sourceDiskEncryptionKey": {"rawKey": RAW_KEY}},
        }),
        row!(config!(Source::image("large")), {
            VM: {"/disks/0/initializeParams/diskSizeGb": "64"},
        }),
        row!(trial!().attach(filled.build()), {
            DISK: {
                "/sourceImage": "projects/debian-cloud/global/images/family/debian-12",
                "/sizeGb": null,
                "/description": "tools",
                "/diskEncryptionKey": {"kmsKeyName": KMS_KEY},
            },
            VM: {"/disks/1": {
                "source": "projects/demo-project/zones/us-central1-a/disks/tools",
                "autoDelete": true,
                "mode": "READ_ONLY",
                "interface": "NVME",
                "deviceName": "kit",
                "diskEncryptionKey": {"kmsKeyName": KMS_KEY},
            }},
        }),
        row!(
            config!()
                .machine(machine("n2-standard-2"))
                .attach(extreme.iops(10_000).build())
                .attach(regional.build())
                .attach(scratch.build()),
            {
                DISK: {
                    "/type": "projects/demo-project/zones/us-central1-a/diskTypes/pd-extreme",
                    "/sizeGb": "500",
                    "/provisionedIops": "10000",
                },
                REGIONAL_DISK: {
                    "/type": "projects/demo-project/regions/us-central1/diskTypes/pd-balanced",
                    "/replicaZones": [
                        "projects/demo-project/zones/us-central1-a",
                        "projects/demo-project/zones/us-central1-b",
                    ],
                },
                VM: {"/disks/3": {
                    "type": "SCRATCH",
                    "autoDelete": true,
                    "interface": "NVME",
                    "initializeParams": {"diskType": "zones/us-central1-a/diskTypes/local-ssd", "diskSizeGb": "375"},
                }},
                IMAGE: {
                    "/sourceDisk": "projects/demo-project/regions/us-central1/disks/twin",
                    "/sourceDiskEncryptionKey": {"rawKey": RAW_KEY},
                },
            }
        ),
        row!(trial!().machine(machine("n4-standard-2")).attach(tuned.build()), {
            VM: {
                "/disks/0/initializeParams/diskType": "zones/us-central1-a/diskTypes/hyperdisk-balanced",
                "/disks/1/interface": "NVME",
            },
            DISK: {
                "/type": "projects/demo-project/zones/us-central1-a/diskTypes/hyperdisk-balanced",
                "/provisionedIops": "4000",
                "/provisionedThroughput": "200",
            },
        }),
    ]
}

fn networks() -> Vec<Row> {
    let shared = Network::builder()
        .network("shared")
        .subnetwork("build")
        .project("acme-shared")
        .region("us-central1")
        .internal_ip("127.77.0.9")
        .tags(["ssh"])
        .overlay(json!({"queueCount": 1}));
    let second = Network::builder()
        .network("https://www.googleapis.com/compute/v1/projects/demo-project/global/networks/back")
        .external_ip(false)
        .tags(["db", "ssh"]);
    vec![
        row!(trial!().network(shared.build()).add_network(second.build()), {
            VM: {
                "/networkInterfaces/0/network": "projects/acme-shared/global/networks/shared",
                "/networkInterfaces/0/subnetwork": "projects/acme-shared/regions/us-central1/subnetworks/build",
                "/networkInterfaces/0/networkIP": "127.77.0.9",
                "/networkInterfaces/0/queueCount": 1,
                "/networkInterfaces/1": {"network": "projects/demo-project/global/networks/back"},
                "/tags/items": ["db", "ssh"],
            },
        }),
    ]
}

fn images() -> Vec<Row> {
    let options = ImageOptions::builder()
        .encryption_key(EncryptionKey::kms(KMS_KEY))
        .licenses(["projects/vm-options/global/licenses/enable-vmx"])
        .guest_os_features(["multi_ip_subnet"])
        .storage_location("us-central1")
        .architecture("x86_64")
        .deprecate_at("2140-01-01T02:00:00+02:00")
        .obsolete_at("2141-01-01T00:00:00Z")
        .delete_at("2142-01-01T00:00:00Z");
    let described = config!()
        .image_name("web-1")
        .image_family("web")
        .image_description("Grüße")
        .image_labels([("release", "7")]);
    let raw = ImageOptions::builder()
        .encryption_key(EncryptionKey::raw(RAW_KEY))
        .overlay(json!({"storageLocations": ["eu"]}));
    vec![
        row!(described.image_options(options.build()), {
            IMAGE: {
                "/name": "web-1",
                "/family": "web",
                "/description": "Grüße",
                "/labels/release": "7",
                "/imageEncryptionKey": {"kmsKeyName": KMS_KEY},
                "/licenses": ["projects/vm-options/global/licenses/enable-vmx"],
                "/guestOsFeatures": [{"type": "MULTI_IP_SUBNET"}],
                "/storageLocations": ["us-central1"],
                "/architecture": "X86_64",
            },
            "compute.images.deprecate": {"": {
                "state": "ACTIVE",
                "deprecated": "2140-01-01T00:00:00Z",
                "obsolete": "2141-01-01T00:00:00Z",
                "deleted": "2142-01-01T00:00:00Z",
            }},
        }),
        row!(config!().image_options(raw.build()), {
            IMAGE: {"/imageEncryptionKey": {"rawKey": RAW_KEY}, "/storageLocations": ["eu"]},
        }),
    ]
}
