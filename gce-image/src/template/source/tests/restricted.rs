use gcp_types::DiagnosticCode;
use serde_json::{Value as Json, json};

use super::{Site, assert_only, rows};
use crate::template::policy::uses_of;

/// The refused setting, its value, and what else it takes to have an effect.
const REFUSED: &str = r#"
["access_token", "t", {}]
["credentials_file", "a.sh", {}]
["credentials_json", "{}", {}]
["account_file", "a.sh", {}]
["impersonate_service_account", "a@acme-ci.iam.gserviceaccount.com", {}]
["vault_gcp_oauth_engine", "gcp/token", {}]
["universe_domain", "example.test", {}]
["custom_endpoints", {"compute": "http://127.0.0.1:9"}, {}]
["ssh_agent_auth", true, {}]
["ssh_host", "h", {}]
["winrm_host", "h", {}]
["ssh_bastion_host", "h", {"ssh_bastion_username": "bo", "ssh_bastion_agent_auth": true}]
["ssh_proxy_host", "h", {}]
["ssh_local_tunnels", ["1:h:2"], {}]
["ssh_remote_tunnels", ["1:h:2"], {}]
["iap_localhost_port", 8022, {"use_iap": true}]
["network_ip", "10.128.0.9", {"use_internal_ip": true}]
["ssh_private_key_file", "../outside", {}]
["ssh_certificate_file", "../outside", {}]
["startup_script_file", "../outside", {}]
["metadata_files", {"a": "../outside"}, {}]
["image_platform_key", "../outside", {}]
["image_key_exchange_key", ["../outside"], {}]
["image_signatures_db", ["../outside"], {}]
["image_forbidden_signatures_db", ["../outside"], {}]
"#;

#[test]
fn each_way_out_is_refused() {
    let site = Site::new(true);
    for (name, value, mut changes) in rows::<(String, Json, Json)>(REFUSED) {
        changes[&name] = value;
        let problems = site.problems(&changes);
        assert_only(&problems, &name, "template may");
        assert!(
            problems
                .iter()
                .all(|problem| problem.code() == DiagnosticCode::Unsupported)
        );
    }
}

#[test]
fn what_is_unset_is_allowed_and_the_vm_has_no_account() {
    let decoded = Site::new(true).decoded(&json!({
        "ssh_agent_auth": false,
        "ssh_local_tunnels": [],
        "custom_endpoints": {},
        "account_file": "",
        "network_ip": "10.128.0.9",
        "scopes": ["cloud-platform"],
    }));
    assert_eq!(decoded.config.machine.account_email(), None);
    assert!(decoded.cloud.is_empty());
}

#[test]
fn a_policy_sees_all_that_is_used_with_its_whole_path() {
    let site = Site::new(true);
    site.write("destination", "gs://acme-logs/a\n");
    let key = |name| json!({"kmsKeyName": format!("projects/acme-keys/locations/global/keyRings/r/cryptoKeys/{name}")});
    let decoded = site.decoded(&json!({
        "source_image_project_id": ["acme-base", "debian-cloud"],
        "service_account_email": "vm@acme-ci.iam.gserviceaccount.com",
        "network_project_id": "acme-net",
        "network": "n",
        "subnetwork": "s",
        "address": "ip",
        "tags": ["ssh"],
        "metadata": {"startup-script-log-dest": "gs://overridden"},
        "metadata_files": {"startup-script-log-dest": "destination"},
        "resource_manager_tags": {"tagKeys/1": "tagValues/2"},
        "reservation_affinity": {"consume_reservation_type": "SPECIFIC_RESERVATION", "key": "k", "values": ["r"]},
        "disk_encryption_key": key("boot"),
        "disk_attachment": [
            {"source_volume": "projects/acme-data/zones/us-central1-a/disks/d"},
            {"volume_type": "pd-ssd", "source_image": "tools", "disk_encryption_key": key("extra")},
        ],
        "image_project_id": "acme-images",
        "image_name": "web-1",
        "image_family": "web",
        "image_licenses": ["l"],
        "image_encryption_key": key("image"),
    }));
    site.write("destination", "gs://changed-after-loading");
    let uses: Vec<_> = uses_of(&decoded.config)
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        uses,
        [
            "the project acme-images",
            "the project demo-project",
            "the source image projects/acme-base/global/images/family/debian-12",
            "the source image projects/debian-cloud/global/images/family/debian-12",
            "the source image projects/demo-project/global/images/tools",
            "the image projects/acme-images/global/images/web-1",
            "the image family projects/acme-images/global/images/family/web",
            "the licence projects/acme-images/global/licenses/l",
            "the service account vm@acme-ci.iam.gserviceaccount.com",
            "the network projects/acme-net/global/networks/n",
            "the subnetwork projects/acme-net/regions/us-central1/subnetworks/s",
            "the network tag ssh",
            "the address projects/demo-project/regions/us-central1/addresses/ip",
            "the disk projects/acme-data/zones/us-central1-a/disks/d",
            "the key projects/acme-keys/locations/global/keyRings/r/cryptoKeys/boot",
            "the key projects/acme-keys/locations/global/keyRings/r/cryptoKeys/extra",
            "the key projects/acme-keys/locations/global/keyRings/r/cryptoKeys/image",
            "the reservation r",
            "the tag tagKeys/1 with tagValues/2",
            "the storage path gs://acme-logs/a",
        ]
    );
}
