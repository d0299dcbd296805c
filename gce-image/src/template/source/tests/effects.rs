use gcp_emulator::{Emulator, Guest};
use serde_json::{Value as Json, json};

use super::{Parts, Site, UNKNOWN, rows};
use crate::{Build, DryRun, KeyKind, PrivateKey, Shell, Step};

/// Settings, the request, a pointer into its body, and what is there.
const REQUESTS: &str = r#"
[{}, "images", "/description", "Created by Packer"]
[{}, "instances", "/serviceAccounts/0/email", "default"]
[{"image_name": "web"}, "images", "/name", "web"]
[{"image_family": "web"}, "images", "/family", "web"]
[{"image_description": "d"}, "images", "/description", "d"]
[{"image_labels": {"a": 1}}, "images", "/labels/a", "1"]
[{"image_licenses": ["projects/vm-options/global/licenses/enable-vmx"]}, "images", "/licenses/0", "projects/vm-options/global/licenses/enable-vmx"]
[{"image_guest_os_features": "GVNIC"}, "images", "/guestOsFeatures/0/type", "GVNIC"]
[{"image_storage_locations": ["us"]}, "images", "/storageLocations/0", "us"]
[{"image_storage_locations": [""]}, "images", "/storageLocations", null]
[{"image_architecture": "x86_64"}, "images", "/architecture", "X86_64"]
[{"image_platform_key": "a.sh"}, "images", "/shieldedInstanceInitialState/pk/fileType", "BIN"]
[{"image_key_exchange_key": ["a.sh"]}, "images", "/shieldedInstanceInitialState/keks/0/fileType", "BIN"]
[{"image_signatures_db": ["a.sh"]}, "images", "/shieldedInstanceInitialState/dbs/0/fileType", "BIN"]
[{"image_forbidden_signatures_db": ["a.sh"]}, "images", "/shieldedInstanceInitialState/dbxs/0/fileType", "BIN"]
[{"image_encryption_key": [{"RawKey": "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}]}, "images", "/imageEncryptionKey/rawKey", "<redacted>"]
[{"disk_encryption_key": {"rawKey": "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}}, "instances", "/disks/0/diskEncryptionKey/rawKey", "<redacted>"]
[{"instance_name": "vm"}, "instances", "/name", "vm"]
[{"machine_type": "n2-standard-2"}, "instances", "/machineType", "zones/us-central1-a/machineTypes/n2-standard-2"]
[{"min_cpu_platform": "Intel Haswell"}, "instances", "/minCpuPlatform", "Intel Haswell"]
[{"enable_nested_virtualization": "true"}, "instances", "/advancedMachineFeatures/enableNestedVirtualization", true]
[{"machine_type": "n1-standard-2", "accelerator_type": "nvidia-tesla-t4", "accelerator_count": 2}, "instances", "/guestAccelerators/0/acceleratorCount", 2]
[{"accelerator_type": "nvidia-tesla-t4", "accelerator_count": 0}, "instances", "/guestAccelerators", null]
[{"enable_secure_boot": true}, "instances", "/shieldedInstanceConfig/enableSecureBoot", true]
[{"enable_vtpm": true}, "instances", "/shieldedInstanceConfig/enableVtpm", true]
[{"enable_integrity_monitoring": true}, "instances", "/shieldedInstanceConfig/enableIntegrityMonitoring", true]
[{"enable_secure_boot": false, "enable_vtpm": false}, "instances", "/shieldedInstanceConfig", null]
[{"preemptible": true}, "instances", "/scheduling/preemptible", true]
[{"on_host_maintenance": "MIGRATE"}, "instances", "/scheduling/onHostMaintenance", "MIGRATE"]
[{"max_run_duration_in_seconds": 600}, "instances", "/scheduling/maxRunDuration/seconds", "600"]
[{"max_run_duration_in_seconds": 600}, "instances", "/scheduling/instanceTerminationAction", "STOP"]
[{"max_run_duration_in_seconds": 600, "instance_termination_action": "delete"}, "instances", "/scheduling/instanceTerminationAction", "DELETE"]
[{"preemptible": true, "instance_termination_action": "STOP"}, "instances", "/scheduling/instanceTerminationAction", null]
[{"node_affinity": [{"key": "k", "operator": "IN", "values": ["v"]}]}, "instances", "/scheduling/nodeAffinities/0/values/0", "v"]
[{"reservation_affinity": [{"consume_reservation_type": "NO_RESERVATION"}]}, "instances", "/reservationAffinity/consumeReservationType", "NO_RESERVATION"]
[{"resource_manager_tags": {"tagKeys/1": "tagValues/2"}}, "instances", "/params/resourceManagerTags/tagKeys~11", "tagValues/2"]
[{"labels": {"a": "b"}}, "instances", "/labels/a", "b"]
[{"metadata": {"a": "b"}}, "instances", "/metadata/items/0/key", "a"]
[{"tags": ["b", null, "a"]}, "instances", "/tags/items", ["a", "b"]]
[{"scopes": ["https://www.googleapis.com/auth/x"]}, "instances", "/serviceAccounts/0/scopes", ["https://www.googleapis.com/auth/x"]]
[{"service_account_email": "default", "scopes": []}, "instances", "/serviceAccounts/0/email", "default"]
[{"disable_default_service_account": true, "scopes": ["x"]}, "instances", "/serviceAccounts", null]
[{"disk_size": "50"}, "instances", "/disks/0/initializeParams/diskSizeGb", "50"]
[{"disk_size": 0}, "instances", "/disks/0/initializeParams/diskSizeGb", "20"]
[{"disk_type": "pd_ssd"}, "instances", "/disks/0/initializeParams/diskType", "zones/us-central1-a/diskTypes/pd-ssd"]
[{"disk_name": "boot"}, "disks", "/name", "boot"]
[{"disk_attachment": [{"volume_type": "pd-ssd", "volume_size": 25, "disk_name": "d"}]}, "disks", "/sizeGb", "25"]
[{"disk_attachment": [{"volume_type": "pd_extreme", "volume_size": 500, "iops": 10000}]}, "disks", "/provisionedIops", "10000"]
[{"disk_attachment": [{"volume_type": "pd-ssd", "volume_size": 25, "replica_zones": ["us-central1-b"]}]}, "regionDisks", "/replicaZones/1", "projects/demo-project/zones/us-central1-b"]
[{"disk_attachment": [{"volume_type": "pd-ssd", "volume_size": 25, "keep_device": true}]}, "instances", "/disks/1/autoDelete", false]
[{"disk_attachment": [{"volume_type": "pd-ssd", "volume_size": 25, "device_name": "d"}]}, "instances", "/disks/1/deviceName", "d"]
[{"disk_attachment": [{"volume_type": "pd-ssd", "volume_size": 25, "attachment_mode": "READ_ONLY"}]}, "instances", "/disks/1/mode", "READ_ONLY"]
[{"disk_attachment": [{"volume_type": "pd-ssd", "volume_size": 25, "disk_name": "d", "create_image": true}]}, "images", "/sourceDisk", "projects/demo-project/zones/us-central1-a/disks/d"]
[{"machine_type": "n2-standard-2", "disk_attachment": [{"volume_type": "scratch", "volume_size": 375, "interface_type": "NVME"}]}, "instances", "/disks/1/interface", "NVME"]
[{"network": "n", "network_project_id": "acme-net"}, "instances", "/networkInterfaces/0/network", "projects/acme-net/global/networks/n"]
[{"network": "default", "network_project_id": "acme-net"}, "instances", "/networkInterfaces/0/network", "projects/demo-project/global/networks/default"]
[{"subnetwork": "s", "region": "us-central1"}, "instances", "/networkInterfaces/0/subnetwork", "projects/demo-project/regions/us-central1/subnetworks/s"]
[{"region": "europe-west1"}, "instances", "/networkInterfaces/0/subnetwork", null]
[{"network_ip": "10.128.0.9"}, "instances", "/networkInterfaces/0/networkIP", "10.128.0.9"]
[{"omit_external_ip": true, "use_internal_ip": true}, "instances", "/networkInterfaces/0/accessConfigs", null]
"#;

/// Settings, and what the config's `Debug` text then holds.
const FIELDS: &str = r#"
[{}, "handshake_attempts: Some(10)"]
[{}, "connect: None"]
[{}, "user: Some(\"ada\"), temporary_key: None"]
[{"source_image": "i"}, "selector: Image, name: Input(Ok(ResourceName(\"i\")))"]
[{"source_image_project_id": "debian-cloud"}, "projects: [Input(Ok(ProjectId(\"debian-cloud\")))]"]
[{"image_project_id": "acme-images"}, "ImageOptions { project: Some(Input(Ok(ProjectId(\"acme-images\"))))"]
[{"deprecate_at": "2140-01-01T00:00:00Z"}, "deprecate_at: Some("]
[{"obsolete_at": "2140-01-01T00:00:00Z"}, "obsolete_at: Some("]
[{"delete_at": "2140-01-01T00:00:00Z"}, "delete_at: Some("]
[{"skip_create_image": true}, "skip_create_image: true"]
[{"state_timeout": "10m"}, "state: Input(Ok(GoDuration(600s)))"]
[{"state_timeout": "0s"}, "state: Input(Ok(GoDuration(300s)))"]
[{"startup_script_file": "a.sh"}, "origin: Text(<secret>), is_wrapped: true"]
[{"startup_script_file": "a.sh", "metadata_files": {"startup-script": "a.sh"}}, "origin: Metadata"]
[{"wrap_startup_script": false}, "is_wrapped: false"]
[{"communicator": "none", "ssh_username": null}, "connects: false"]
[{"ssh_timeout": "6m"}, "handshake_attempts: None"]
[{"ssh_timeout": "6m", "ssh_wait_timeout": "7m"}, "connect: Some(Input(Ok(GoDuration(420s)))"]
[{"ssh_handshake_attempts": 3}, "connect: Some(Input(Ok(GoDuration(86400s)))"]
[{"ssh_handshake_attempts": 3}, "handshake_attempts: Some(3)"]
[{"ssh_host": "h"}, "host: Some(\"h\")"]
[{"ssh_host": "h", "use_iap": true}, "host: None"]
[{"communicator": "winrm", "winrm_username": "a"}, "https: false, auth: Any"]
[{"communicator": "winrm", "winrm_username": "a", "winrm_use_ntlm": true}, "auth: Ntlm"]
[{"communicator": "winrm", "winrm_username": "a", "use_internal_ip": true}, "internal_ip: true"]
[{"communicator": "winrm", "winrm_username": "a", "pause_before_connecting": "1s"}, "pause_before_connecting: Some("]
[{"ssh_port": 2222}, "Ssh { port: Some(2222)"]
[{"ssh_pty": "true"}, "pty: true"]
[{"ssh_ciphers": ["arcfour", "aes128-ctr"]}, "ciphers: Some([\"aes128-ctr\"])"]
[{"ssh_key_exchange_algorithms": ["ecdh-sha2-nistp256"]}, "key_exchanges: Some([\"ecdh-sha2-nistp256\"])"]
[{"ssh_keep_alive_interval": "9s"}, "keep_alive_interval: 9s"]
[{"ssh_keep_alive_interval": "-1s"}, "keep_alive_interval: 0ns"]
[{"ssh_read_write_timeout": "5m"}, "read_write_timeout: Some(300s)"]
[{"ssh_file_transfer_method": "scp"}, "transfer: Some(Scp)"]
[{"ssh_local_tunnels": ["1:h:2"]}, "local_tunnels: [Tunnel { listen_port: 1"]
[{"ssh_remote_tunnels": ["1:h:2"]}, "remote_tunnels: [Tunnel { listen_port: 1"]
[{"ssh_password": "pw"}, "further_proofs: (Some(<secret>), None)"]
[{"ssh_agent_auth": true}, "further_proofs: (None, Some(Agent"]
[{"ssh_private_key_file": "key", "temporary_key_pair_type": "rsa"}, "login: Some(Login { user: \"ada\""]
[{"temporary_key_pair_type": "ecdsa"}, "temporary_key: Some(EcdsaP521)"]
[{"temporary_key_pair_bits": 2048}, "temporary_key: Some(Rsa { bits: 2048 })"]
[{"wait_to_add_ssh_keys": "1s"}, "wait_to_add_ssh_keys: Some(Input(Ok(GoDuration(1s))))"]
[{"pause_before_connecting": "1s"}, "pause_before_connecting: Some(Input(Ok(GoDuration(1s))))"]
[{"use_os_login": true}, "os_login: Some(true)"]
[{"use_os_login": false, "oslogin_ssh_username": "bo"}, "os_login: Some(false), os_login_options: None"]
[{"oslogin_ssh_username": "__external__"}, "OsLoginUser(External)"]
[{"oslogin_ssh_key_expire_after": "1h"}, "key_lifetime: Some(Input(Ok(GoDuration(3600s))))"]
[{"use_iap": true, "iap_hashbang": "/bin/sh", "iap_ext": ".sh", "iap_localhost_port": 8022}, "local_port: Some(8022)"]
[{"use_iap": true, "iap_tunnel_launch_wait": 9}, "launch_timeout: Some(Input(Ok(GoDuration(9s))))"]
[{"ssh_proxy_host": "p", "ssh_proxy_port": 9, "ssh_proxy_username": "u", "ssh_proxy_password": "pw"}, "host: \"p\", port: 9, login: Some((\"u\", <secret>))"]
[{"ssh_bastion_host": "b", "ssh_bastion_username": "bo", "ssh_private_key_file": "key"}, "host: \"b\", login: Login { user: \"bo\""]
[{"ssh_bastion_host": "b", "ssh_bastion_username": "bo", "ssh_bastion_port": 9, "ssh_bastion_agent_auth": true}, "port: Some(9)"]
[{"ssh_bastion_private_key_file": "absent", "ssh_bastion_port": 22, "winrm_insecure": true}, "Route(Direct)"]
"#;

async fn emulator() -> Emulator {
    Emulator::builder()
        .guest(Guest::Recorder)
        .start()
        .await
        .unwrap()
}

#[tokio::test]
async fn each_option_reaches_its_field_of_the_request() {
    let (site, emulator) = (Site::new(false), emulator().await);
    for (changes, collection, pointer, expected) in rows::<(Json, String, String, Json)>(REQUESTS) {
        let plan = DryRun::of(&emulator.cloud(), &site.decoded(&changes).config).await;
        let plan = plan.unwrap_or_else(|error| panic!("{changes}: {error}"));
        let method = format!("compute.{collection}.insert");
        let request = plan.requests().iter().find(|sent| sent.method() == method);
        let found = request.unwrap().body().unwrap().pointer(&pointer);
        assert_eq!(found.unwrap_or(&Json::Null), &expected, "{changes}");
    }
}

#[tokio::test]
async fn each_other_option_reaches_its_field_of_the_config() {
    let site = Site::new(false);
    let key = PrivateKey::generate(KeyKind::Ed25519).await.unwrap();
    site.write("key", key.to_openssh().unwrap().expose());
    for (changes, expected) in rows::<(Json, String)>(FIELDS) {
        let config = format!("{:?}", site.decoded(&changes).config);
        assert!(config.contains(&expected), "{changes}: {config}");
    }
}

#[tokio::test]
async fn a_build_has_packers_names_and_a_key_beside_its_password() {
    let (site, emulator) = (Site::new(false), emulator().await);
    let steps = vec![Shell::inline(["true"]).into()];
    let parts = Parts {
        steps,
        ..Parts::default()
    };
    let decoded = site
        .source(&json!({"ssh_password": "unheard-of"}), parts)
        .0
        .unwrap();
    let plan = DryRun::of(&emulator.cloud(), &decoded.config)
        .await
        .unwrap();
    let vm = plan.requests()[0].body().unwrap()["name"].as_str().unwrap();
    assert!(vm.starts_with("packer-"), "{vm}");

    let outcome = Build::start(&emulator.cloud(), decoded.config)
        .finish()
        .await;
    let name = format!("packer-{}", site.host.started.as_second());
    assert!(outcome.unwrap().to_string().ends_with(&name));
    assert_eq!(decoded.options["image_name"], name);
}

#[tokio::test]
async fn without_a_communicator_only_a_step_that_needs_the_guest_fails() {
    let (site, emulator) = (Site::new(false), emulator().await);
    let shell = || Step::new(Shell::inline(["true"]));
    let build = |parts| {
        let decoded = site.source(&json!({"communicator": "none"}), parts).0;
        Build::start(&emulator.cloud(), decoded.unwrap().config).finish()
    };
    let steps = vec![shell().pause_before("1ms")];
    let error = build(Parts {
        steps,
        ..Parts::default()
    })
    .await
    .unwrap_err();
    assert!(
        format!("{error:#}").contains(r#"communicator = "none""#),
        "{error:#}"
    );
    build(Parts {
        on_error: Some(shell()),
        ..Parts::default()
    })
    .await
    .unwrap();
}

#[cfg(unix)]
#[test]
fn an_agent_is_forwarded_only_if_it_is_there_and_allowed() {
    for (is_restricted, is_there, is_disabled, expected) in [
        (false, true, false, true),
        (false, true, true, false),
        (false, false, false, false),
        (true, true, false, false),
    ] {
        let site = Site::new(is_restricted);
        let listen = || std::os::unix::net::UnixListener::bind(&site.host.env["SSH_AUTH_SOCK"]);
        let _agent = is_there.then(|| listen().unwrap());
        let decoded = site.decoded(&json!({"ssh_disable_agent_forwarding": is_disabled}));
        let config = format!("{:?}", decoded.config);
        assert_eq!(config.contains("forward_agent: Some("), expected);
    }
}

#[test]
fn the_options_are_coerced_and_hold_no_secret() {
    let site = Site::new(false);
    let raw = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
    let decoded = site.decoded(&json!({
        "disk_size": "50",
        "tags": "a,b",
        "preemptible": "true",
        "ssh_password": "hunter2",
        "access_token": "ya29.token",
        "disk_encryption_key": {"rawKey": raw},
    }));
    let options = Json::Object(decoded.options);
    assert_eq!(options["disk_size"], 50);
    assert_eq!(options["tags"], json!(["a", "b"]));
    assert_eq!(options["preemptible"], true);
    for secret in ["hunter2", "ya29.token", raw] {
        assert!(!options.to_string().contains(secret));
        assert!(
            site.host
                .secrets()
                .iter()
                .any(|known| known.expose() == secret)
        );
    }
}

#[tokio::test]
async fn the_cloud_has_the_templates_credentials_and_endpoints() {
    let site = Site::new(false);
    assert!(
        site.decoded(&json!({"account_file": "", "custom_endpoints": {}}))
            .cloud
            .is_empty()
    );
    let decoded = site.decoded(&json!({
        "access_token": "ya29.token",
        "universe_domain": "example.test",
        "custom_endpoints": {"compute": "http://127.0.0.1:9/compute/v1/"},
    }));
    let cloud = decoded.cloud.connect().await.unwrap();
    assert_eq!(cloud.access_token().await.unwrap().expose(), "ya29.token");
    assert_eq!(cloud.universe_domain(), "example.test");
    assert_eq!(
        cloud.endpoint(gcp_types::Service::Compute),
        "http://127.0.0.1:9"
    );
    for (changes, expected) in [
        (json!({"account_file": "key.json"}), "root/key.json"),
        (json!({"account_file": "{}"}), "key JSON"),
        (json!({"credentials_file": "key.json"}), "root/key.json"),
        (json!({"credentials_json": "{}"}), "key JSON"),
        (
            json!({"impersonate_service_account": "a@acme-ci.iam.gserviceaccount.com"}),
            "a@acme-ci",
        ),
    ] {
        let cloud = format!("{:?}", site.decoded(&changes).cloud);
        assert!(cloud.contains(expected), "{cloud}");
    }
}

#[test]
fn a_setting_that_is_not_yet_known_is_no_mistake() {
    let site = Site::new(false);
    let tables = rows::<Vec<Json>>(&format!("{REQUESTS}{FIELDS}"));
    let needs_no_key = |row: &&Vec<Json>| row[0].get("ssh_private_key_file").is_none();
    for row in tables.iter().filter(needs_no_key) {
        let names = row[0].as_object().unwrap().keys().map(String::as_str);
        for name in names.chain(["project_id", "zone", "source_image_family", "ssh_username"]) {
            let mut changes = row[0].clone();
            changes[name] = UNKNOWN.into();
            let (decoded, problems) = site.source(&changes, Parts::default());
            assert!(
                decoded.is_none() && !problems.has_errors(),
                "{changes}: {problems}"
            );
        }
    }
}
