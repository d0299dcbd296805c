//! The checks before a build, and the dry run that makes them alone.

use gce_image::{
    BootDisk, ConfidentialVm, DryRun, EncryptionKey, Error, ErrorKind, ExistingDisk, File,
    ImageConfig, ImageOptions, Machine, Network, NewDisk, ShieldedVm, Source,
};
use gcp_emulator::{Emulator, Fault};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{assert_refuses_another_version, cloud, config, post, recorder, remains, run};

const KEY: &str = "projects/demo-project/locations/us-central1/keyRings/ring/cryptoKeys/disks";
const RAW_KEY: &str = "SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0=";

async fn dry_run(emulator: &Emulator, config: &ImageConfig) -> Result<DryRun, Error> {
    let (cloud, config) = (cloud(emulator), config.clone());
    let spawned = tokio::spawn(async move { DryRun::of(&cloud, &config).await });
    spawned.await.unwrap()
}

/// The error of a build that must have ended before it changed anything.
async fn refusal(emulator: &Emulator, config: ImageConfig) -> String {
    let before = emulator.requests().len();
    let text = run(emulator, config).await.error_text();
    assert_only_reads(emulator, before);
    text
}

fn assert_only_reads(emulator: &Emulator, since: usize) {
    for request in &emulator.requests()[since..] {
        let verb = request.method().rsplit('.').next().unwrap();
        assert!(verb.starts_with("get"), "{}", request.method());
    }
}

async fn add_disk(emulator: &Emulator, zone: &str, name: &str) {
    let disk = json!({"name": name, "sizeGb": "10"});
    post(emulator, &format!("zones/{zone}/disks"), disk).await;
}

/// A config that needs every kind of look-up.
fn demanding() -> ImageConfig {
    let boot_disk = BootDisk::builder().encryption_key(EncryptionKey::kms(KEY));
    config!()
        .machine(Machine::builder().name("baker").build())
        .boot_disk(boot_disk.build())
        .network(Network::builder().address("front").build())
        .attach(ExistingDisk::builder().source("cache").build())
        .image_name("web-1")
        .build()
        .unwrap()
}

async fn ready_for_demands() -> Emulator {
    let emulator = recorder().await;
    add_disk(&emulator, "us-central1-a", "cache").await;
    let address = emulator.add_address("demo-project", "us-central1", "front");
    address.unwrap();
    emulator
}

#[tokio::test]
async fn every_mistake_comes_in_one_error_and_no_disk_is_adopted() {
    let emulator = recorder().await;
    add_disk(&emulator, "us-central1-a", "baker").await;
    let image = json!({"name": "web-1"});
    emulator.add_image("demo-project", image).unwrap();
    emulator.set_kms_key_state(KEY, "DISABLED").unwrap();
    let before = remains(&emulator);

    assert_snapshot!(refusal(&emulator, demanding()).await, @r"
    5 problems:
      image web-1 already exists in project demo-project
        help: choose another image_name, or set force to replace that image
      disk baker already exists in us-central1-a
        help: choose another name, or delete it: a build never takes over what it did not make
      there is no disk cache to attach in us-central1-a
        help: check its name; a regional disk is named by its link
      KMS key projects/demo-project/locations/us-central1/keyRings/ring/cryptoKeys/disks has a primary version that is DISABLED
        help: name a symmetric key whose primary version is enabled
      the static address front in us-central1 does not exist
        help: reserve it in that region
    ");
    assert_eq!(remains(&emulator), before);
}

#[tokio::test]
async fn fallback_zones_are_checked_like_the_first() {
    let emulator = recorder().await;
    add_disk(&emulator, "us-central1-b", "baker").await;
    let machine = Machine::builder().name("baker");
    let config = config!()
        .machine(machine.machine_type("t2a-standard-1").build())
        .fallback_zones(["us-central1-b", "us-central1-c", "us-central1-z"]);

    assert_snapshot!(refusal(&emulator, config.build().unwrap()).await, @r"
    4 problems:
      there is no machine type t2a-standard-1 in us-central1-c
        help: check its spelling, or choose a zone that offers it
      looking up zone us-central1-z: The resource 'projects/demo-project/zones/us-central1-z' was not found (404 notFound)
        help: check the spelling of the zone and the project
      machine type t2a-standard-1 is ARM64, but projects/debian-cloud/global/images/debian-12-v20260113 is for X86_64
        help: choose a machine type and a source of one architecture
      disk baker already exists in us-central1-b
        help: choose another name, or delete it: a build never takes over what it did not make
    ");
}

#[tokio::test]
async fn the_source_or_the_boot_disk_must_have_the_features_that_the_vm_needs() {
    let emulator = recorder().await;
    let image = json!({"name": "plain"});
    emulator.add_image("demo-project", image).unwrap();
    let config = |features: &[&str]| {
        let features: Value = features.iter().map(|name| json!({"type": name})).collect();
        let boot_disk = BootDisk::builder().overlay(json!({"guestOsFeatures": features}));
        let machine = Machine::builder()
            .machine_type("n2d-standard-2")
            .shielded(ShieldedVm::builder().secure_boot(true).build())
            .confidential(ConfidentialVm::SevSnp);
        config!(Source::image("plain"))
            .machine(machine.build())
            .boot_disk(boot_disk.build())
            .network(Network::builder().nic_type("gvnic").build())
            .build()
            .unwrap()
    };

    assert_snapshot!(refusal(&emulator, config(&[])).await, @r"
    3 problems:
      gVNIC needs the guest OS feature GVNIC, which projects/demo-project/global/images/plain lacks
        help: choose a source that has it, or turn the option off
      this Confidential VM needs the guest OS feature SEV_SNP_CAPABLE, which projects/demo-project/global/images/plain lacks
        help: choose a source that has it, or turn the option off
      Secure Boot needs the guest OS feature UEFI_COMPATIBLE, which projects/demo-project/global/images/plain lacks
        help: choose a source that has it, or turn the option off
    ");
    let declared = config(&["GVNIC", "SEV_SNP_CAPABLE", "UEFI_COMPATIBLE"]);
    dry_run(&emulator, &declared).await.unwrap();
}

#[tokio::test]
async fn files_and_dates_are_checked_again_when_the_build_starts() {
    let emulator = recorder().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let soon = |milliseconds| {
        let date = jiff::Timestamp::now() + std::time::Duration::from_millis(milliseconds);
        let options = ImageOptions::builder().deprecate_at(date.to_string());
        let machine = Machine::builder().metadata_files([("motd", file.path())]);
        let config = config!(Source::family("none").in_project("demo-project"))
            .machine(machine.build())
            .image_options(options.build())
            .provision(File::upload(file.path(), "/tmp/motd"));
        Some((config.build().ok()?, date))
    };
    // On a busy machine a date may pass before the config is built.
    let (config, date) = [20, 200, 2000].into_iter().find_map(soon).unwrap();
    drop(file);
    while jiff::Timestamp::now() <= date {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }

    let text = refusal(&emulator, config).await;
    for part in [
        "4 problems:",
        "\n  machine.metadata_files",
        "\n  image_options.deprecate_at: ",
        "\n  provision[0].local: cannot read",
        "\n  there is no source image family none",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[tokio::test]
async fn a_forbidden_look_up_is_a_warning_unless_the_build_needs_the_answer() {
    let emulator = ready_for_demands().await;
    let forbid = |method| {
        let refusal = Fault::refuse(method, 403, "forbidden").always();
        emulator.inject(refusal).unwrap()
    };
    let optional = [
        "cloudkms.cryptoKeys.get",
        "compute.disks.get",
        "compute.images.get",
        "compute.instances.get",
        "compute.machineTypes.get",
        "compute.zones.get",
    ];
    let faults = optional.map(forbid);
    let warned = dry_run(&emulator, &demanding()).await.unwrap();
    let strikes = faults.map(|fault| fault.strikes());
    assert_eq!(strikes, [1, 2, 1, 1, 1, 1]);
    let is_skip = |warning: &&String| warning.starts_with("skipped a check: ");
    assert_eq!(warned.warnings().iter().filter(is_skip).count(), 7);

    for needed in ["compute.addresses.get", "compute.images.getFromFamily"] {
        let fault = forbid(needed);
        let error = dry_run(&emulator, &demanding()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Permission, "{needed}");
        fault.lift();
    }
}

#[tokio::test]
async fn no_look_up_waits_for_another() {
    let emulator = ready_for_demands().await;
    let stall = emulator.inject(Fault::stall("*").always()).unwrap();
    let config = demanding();
    let (checked, ()) = tokio::join!(dry_run(&emulator, &config), async {
        // The zone, the machine type, the source, three names, a disk, an address and a key.
        while stall.strikes() < 9 {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
        stall.lift();
    });
    assert_eq!(checked.unwrap().warnings(), [""; 0]);
}

#[tokio::test]
async fn an_address_that_a_vm_holds_is_refused() {
    let emulator = recorder().await;
    let ip = emulator.add_address("demo-project", "us-central1", "front");
    let image = "projects/debian-cloud/global/images/family/debian-12";
    let vm = json!({
        "name": "holder",
        "machineType": "zones/us-central1-a/machineTypes/e2-small",
        "disks": [{"boot": true, "initializeParams": {"sourceImage": image}}],
        "networkInterfaces": [{"accessConfigs": [{"natIP": ip.unwrap()}]}],
    });
    post(&emulator, "zones/us-central1-a/instances", vm).await;
    let config = config!().network(Network::builder().address("front").build());

    let text = refusal(&emulator, config.build().unwrap()).await;
    assert!(text.starts_with("the static address front in us-central1 is in use"));
}

/// Blanks what differs from build to build, and what a dry run hides.
fn comparable(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(comparable),
        Value::Object(fields) => {
            for (name, field) in fields {
                match name.as_str() {
                    "gce-image-build" | "gce-image-expires" | "maxRunDuration" | "rawKey"
                    | "value" => *field = Value::Null,
                    _ => comparable(field),
                }
            }
        }
        _ => {}
    }
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_shows_the_requests_of_the_real_build() {
    let emulator = ready_for_demands().await;
    let old = json!({"name": "web-1"});
    emulator.add_image("demo-project", old).unwrap();
    let boot_disk = BootDisk::builder().encryption_key(EncryptionKey::raw(RAW_KEY));
    let options = ImageOptions::builder().deprecate_at("2099-01-01T00:00:00Z");
    let regional = NewDisk::builder().name("wide").size_gb(200);
    let config = config!()
        .machine(Machine::builder().name("baker").build())
        .boot_disk(boot_disk.build())
        .network(Network::builder().address("front").build())
        .attach(regional.replica_zones(["us-central1-b"]).build())
        .image_name("web-1")
        .image_options(options.build())
        .force(true);
    let config = config.build().unwrap();

    let before = emulator.requests().len();
    let planned = dry_run(&emulator, &config).await.unwrap();
    assert_only_reads(&emulator, before);
    let run = run(&emulator, config).await;
    assert_eq!(planned.source(), run.outcome().source_image());

    let row = |method: &str, path: &str, mut body: Value| {
        comparable(&mut body);
        (method.to_owned(), path.to_owned(), body)
    };
    let mut expected = Vec::new();
    for request in planned.requests() {
        let body = request.body().cloned().unwrap_or(json!({}));
        expected.push(row(request.method(), request.path(), body));
    }
    let mut sent = Vec::new();
    for request in &emulator.requests()[before..] {
        if request.query("requestId").is_some() {
            let path = request.path().strip_prefix("/compute/v1/").unwrap();
            sent.push(row(request.method(), path, request.body().clone()));
        }
    }
    // The two disks are made side by side.
    sent[..2].sort_by_key(|row| row.0.clone());
    assert_eq!(expected.len(), 8);
    assert_eq!(sent, expected);
}

#[tokio::test]
async fn a_dry_run_shows_no_raw_key_and_none_of_the_callers_metadata() {
    let emulator = recorder().await;
    let metadata = [
        ("enable-guest-attributes", "FALSE"),
        ("ssh-keys", "hunter2"),
        ("startup-script", "echo hunter2"),
        ("token", "hunter2"),
    ];
    let overlay = json!({"image_encryption_key": {"rsa_encrypted_key": "hunter2"}});
    let boot_disk = BootDisk::builder().encryption_key(EncryptionKey::raw(RAW_KEY));
    let config = config!()
        .machine(Machine::builder().metadata(metadata).build())
        .boot_disk(boot_disk.build())
        .image_options(ImageOptions::builder().overlay(overlay).build());
    let planned = dry_run(&emulator, &config.build().unwrap()).await.unwrap();

    assert_refuses_another_version(&planned);
    let stored = json!(planned);
    for text in [
        format!("{planned}"),
        format!("{planned:?}"),
        stored.to_string(),
    ] {
        assert!(
            !text.contains("hunter2") && !text.contains(RAW_KEY),
            "{text}"
        );
    }
    let items = stored["requests"][0]["body"]["metadata"]["items"].as_array();
    let mut shown = items.unwrap().clone();
    shown.retain(|item| item["value"] != "<redacted>");
    assert_eq!(
        shown,
        [json!({"key": "block-project-ssh-keys", "value": "TRUE"})]
    );
    let heading =
        "\n\ncompute.instances.insert projects/demo-project/zones/us-central1-a/instances\n{";
    assert!(planned.to_string().contains(heading));
    assert_eq!(planned, serde_json::from_value(stored).unwrap());
}
