//! A config with a knob on every setting. Its parts are set directly, so that any mix will do.

use serde_json::json;

use super::knobs::{Knobs, Reach};
use crate::*;

const KEY: &str = "projects/demo-project/locations/global/keyRings/ring/cryptoKeys/key";

pub(super) fn config(k: &Knobs) -> ImageConfig {
    let mut config = ImageConfig::builder()
        .project(k.idle("demo-project", "other-project"))
        .zone(k.idle("us-central1-a", "europe-west1-b"))
        .fallback_zones(k.idle(vec![], vec!["us-central1-b"]))
        .source(k.idle(Source::family("debian-12"), Source::image("debian-12-v1")))
        .owner(k.input("web", "data"))
        .add_network(Network::builder().network(k.input("a", "b")).build())
        .image_name(k.idle("web-1", "web-2"))
        .maybe_image_family(k.idle(None, Some("web")))
        .image_description(k.idle("Monday", "Tuesday"))
        .image_labels([("built", k.idle("1700000000", "1700000001"))])
        .force(k.idle(false, true))
        .keep_on_error(k.idle(false, true))
        .timeouts(Timeouts::builder().state(k.idle("5m", "6m")).build())
        .on_error(Shell::inline([k.idle("dmesg", "journalctl")]))
        .mask(k.idle("not-in-any-step", "nor-is-this-one"))
        .build()
        .unwrap();
    config.skip_create_image = k.idle(false, true);
    let manifest = Manifest::builder().output(k.path("manifest.json")).build();
    config.post_processors = k.idle(vec![], vec![manifest.into()]);
    config.machine = machine(k);
    config.network = network(k);
    config.access = access(k);
    (config.boot_disk, config.extra_disks) = disks(k);
    let script = k.input("echo 1\n", "echo 2\n");
    let file = StartupScript::file(k.file("startup.sh", script));
    config.startup_script = (k.idle(StartupScript::text(script), file))
        .wrapped(k.flag())
        .awaited_on_windows(k.flag());
    k.reach(Reach::Image);
    config.image.options = image(k);
    config
}

fn machine(k: &Knobs) -> Machine {
    let shielded = ShieldedVm::builder()
        .secure_boot(k.flag())
        .vtpm(k.flag())
        .integrity_monitoring(k.flag());
    let scheduling = Scheduling::builder()
        .provisioning(k.idle("STANDARD", "SPOT"))
        .preemption_retries(k.idle(0, 2))
        .on_host_maintenance(k.idle("MIGRATE", "TERMINATE"))
        .run_limit(k.idle("1h", "2h"))
        .termination_action(k.idle("STOP", "DELETE"))
        .reservation(k.idle(Reservation::any(), Reservation::none()));
    let mut metadata = [(k.input("a", "b"), "1"), ("c", k.input("1", "2"))];
    metadata.rotate_left(k.idle(0, 1));
    let mut scopes = ["compute", k.input("logging.write", "cloud-platform")];
    scopes.rotate_left(k.idle(0, 1));
    let cards = Accelerator::new(k.input("nvidia-l4", "nvidia-t4"), k.input(1, 2));
    let hostname = k.input("a.example.com", "b.example.com");
    Machine::builder()
        .machine_type(k.input("n2-standard-2", "n2-standard-4"))
        .name(k.idle("vm-1", "vm-2"))
        .maybe_min_cpu_platform(k.maybe("Intel Ice Lake"))
        .nested_virtualization(k.flag())
        .accelerator(cards)
        .shielded(shielded.build())
        .maybe_confidential(k.maybe("SEV"))
        .scheduling(scheduling.build())
        .metadata(metadata)
        .metadata_files([("d", k.file("metadata", k.input("1", "2")))])
        .resource_manager_tags([("tagKeys/1", k.input("tagValues/1", "tagValues/2"))])
        .labels([("team", k.idle("a", "b"))])
        .service_account(k.input(ServiceAccount::default(), ServiceAccount::none()))
        .scopes(scopes)
        .overlay(k.idle(
            json!({"hostname": hostname, "canIpForward": true}),
            json!({"canIpForward": true, "hostname": hostname}),
        ))
        .build()
}

fn network(k: &Knobs) -> Network {
    let mut tags = ["build", k.input("a", "b")];
    tags.rotate_left(k.idle(0, 1));
    Network::builder()
        .maybe_network(k.maybe("shared"))
        .maybe_subnetwork(k.maybe("builds"))
        .maybe_project(k.maybe("host-project"))
        .region(k.idle("us-central1", "europe-west1"))
        .address(k.idle("a", "b"))
        .internal_ip(k.idle("10.0.0.2", "10.0.0.3"))
        .maybe_nic_type(k.maybe("GVNIC"))
        .external_ip(k.flag())
        .tags(tags)
        .maybe_overlay(k.maybe(json!({"stackType": "IPV4_IPV6"})))
        .build()
}

fn access(k: &Knobs) -> Access {
    let ssh = Ssh::builder()
        .pty(k.flag())
        .guest_os(k.input(GuestOs::Posix, GuestOs::Windows))
        .port(k.idle(22, 2222));
    let os_login = OsLogin::builder()
        .maybe_account(k.maybe("ada@example.com"))
        .user(k.input(OsLoginUser::external(), OsLoginUser::named("ada")))
        .key_lifetime(k.idle("1h", "2h"));
    let login = Login::new(k.input("ada", "bo")).with_password(k.idle("hunter2", "hunter3"));
    let mut access = Access::builder()
        .protocol(ssh.build())
        .route(k.idle(Route::default(), Route::iap()))
        .internal_ip(k.idle(false, true))
        .maybe_host(k.idle(None, Some("vm.example.com")))
        .maybe_user(k.maybe("ada"))
        .maybe_temporary_key(k.idle(None, Some(KeyKind::Rsa { bits: 2048 })))
        .login(login)
        .maybe_os_login(k.maybe(true))
        .os_login_options(os_login.build())
        .remove_user(k.flag())
        .host_keys(k.idle(
            HostKeyCheck::PreferPublished,
            HostKeyCheck::RequirePublished,
        ))
        .wait_to_add_ssh_keys(k.input("0s", "1s"))
        .pause_before_connecting(k.input("1s", "2s"))
        .handshake_attempts(k.idle(1, 2))
        .build();
    access.connects = k.flag();
    access
}

fn disks(k: &Knobs) -> (BootDisk, Vec<ExtraDisk>) {
    let boot = BootDisk::builder()
        .name(k.idle("boot-1", "boot-2"))
        .size_gb(k.input(20, 30))
        .disk_type(k.idle("pd-ssd", "pd-balanced"))
        .maybe_encryption_key(k.maybe(EncryptionKey::kms(KEY)))
        .labels([("team", k.idle("a", "b"))])
        .maybe_overlay(k.maybe(json!({"interface": "NVME"})));
    let new = NewDisk::builder()
        .name(k.idle("data-1", "data-2"))
        .size_gb(k.input(20, 30))
        .disk_type(k.idle("pd-ssd", "pd-extreme"))
        .iops(k.idle(10_000, 20_000))
        .throughput(k.idle(200, 300))
        .replica_zones(k.idle(vec![], vec!["us-central1-b"]))
        .encryption_key(EncryptionKey::raw(k.input("AAAA", "BBBB")))
        .labels([("team", k.idle("a", "b"))])
        .create_image(k.flag())
        .mode(k.input("READ_WRITE", "READ_ONLY"))
        .interface(k.input("SCSI", "NVME"))
        .maybe_device_name(k.maybe("data"))
        .maybe_overlay(k.maybe(json!({"physicalBlockSizeBytes": "16384"})));
    let scratch = ScratchDisk::builder().interface(k.input("SCSI", "NVME"));
    let mut extras = vec![new.build().into(), scratch.build().into()];
    extras.rotate_left(k.input(0, 1));
    (boot.build(), extras)
}

fn image(k: &Knobs) -> ImageOptions {
    let keys = SecureBootKeys::builder().signatures([k.file("db", k.input("1", "2"))]);
    let mut features = ["GVNIC", k.input("UEFI_COMPATIBLE", "SEV_CAPABLE")];
    features.rotate_left(k.idle(0, 1));
    ImageOptions::builder()
        .maybe_project(k.idle(None, Some("image-project")))
        .maybe_encryption_key(k.maybe(EncryptionKey::kms(KEY)))
        .licenses(k.maybe("projects/vm-options/global/licenses/enable-vmx"))
        .guest_os_features(features)
        .storage_location(k.idle("us", "eu"))
        .maybe_architecture(k.maybe("X86_64"))
        .secure_boot_keys(keys.build())
        .maybe_deprecate_at(k.idle(None, Some("2040-01-01T00:00:00Z")))
        .maybe_obsolete_at(k.idle(None, Some("2041-01-01T00:00:00Z")))
        .maybe_delete_at(k.idle(None, Some("2042-01-01T00:00:00Z")))
        .maybe_overlay(k.maybe(json!({"licenseCodes": ["1"]})))
        .build()
}
