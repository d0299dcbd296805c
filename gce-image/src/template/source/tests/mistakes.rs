use serde_json::{Value as Json, json};

use super::{Parts, Site, UNKNOWN, assert_only, rows};

/// Settings, the line of the one problem, and a part of its message.
const MISTAKES: &str = r#"
[{"project_id": null}, "project_id", "project_id: googlecompute needs it"]
[{"ssh_username": ""}, "ssh_username", "needs it"]
[{"source_image_family": null}, "googlecompute", "give it or source_image_family"]
[{"disk_sise": 1}, "disk_sise", "did you mean \"disk_size\"?"]
[{"disk_size": "big"}, "disk_size", "expected a whole number"]
[{"disk_size": 1}, "disk_size", "between 4 and"]
[{"zone": ["a"]}, "zone", "expected a string"]
[{"image_storage_locations": ["us", "eu"]}, "image_storage_locations", "one at most"]
[{"image_signatures_db": ["."]}, "image_signatures_db", "not a regular file"]
[{"image_labels": {"A": "b"}}, "image_labels", "\"A\""]
[{"image_encryption_key": {"rawKey": "x"}}, "image_encryption_key", "base64"]
[{"disk_encryption_key": {"kmsKeyName": "x"}}, "disk_encryption_key", "\"x\""]
[{"metadata": {"a b": "c"}}, "metadata", "metadata key"]
[{"metadata_files": {"a b": "a.sh"}}, "metadata_files", "metadata key"]
[{"metadata_files": {"a": "absent"}}, "metadata_files", "cannot read absent"]
[{"resource_manager_tags": {"a": "b"}}, "resource_manager_tags", "tagKeys/ID"]
[{"accelerator_count": 1}, "accelerator_count", "needs accelerator_type"]
[{"accelerator_count": 1, "accelerator_type": "nvidia-l4"}, "accelerator_type", "E2"]
[{"preemptible": true, "on_host_maintenance": "MIGRATE"}, "on_host_maintenance", "cannot migrate"]
[{"max_run_duration_in_seconds": 5}, "max_run_duration_in_seconds", "30 seconds"]
[{"enable_vtpm": false, "enable_integrity_monitoring": true}, "enable_integrity_monitoring", "vTPM"]
[{"node_affinity": [{"key": "k", "operator": "ON", "values": ["v"]}]}, "node_affinity", "block 1: operator:"]
[{"reservation_affinity": {"consume_reservation_type": "SOME"}}, "reservation_affinity", "\"SOME\" is not"]
[{"disable_default_service_account": true, "service_account_email": "default"}, "disable_default_service_account", "does not go with"]
[{"disk_attachment": [{"volume_size": 10}]}, "disk_attachment", "volume_type: disk_attachment needs it"]
[{"disk_attachment": [{"volume_type": "pd-ssd"}]}, "disk_attachment", "block 1: volume_size:"]
[{"disk_attachment": [{"source_volume": "d", "volume_size": 10}]}, "disk_attachment", "does not go with source_volume"]
[{"machine_type": "n2-standard-2", "disk_attachment": [{"volume_type": "scratch", "keep_device": true}]}, "disk_attachment", "keep_device: it does not go"]
[{"omit_external_ip": true}, "omit_external_ip", "needs use_internal_ip"]
[{"subnetwork": "s", "region": "europe-west1"}, "region", "but the VM is in"]
[{"communicator": "none", "use_iap": true}, "use_iap", "needs a communicator"]
[{"communicator": "winrm"}, "googlecompute", "winrm_username: googlecompute needs it"]
[{"communicator": "winrm", "winrm_username": "a/b"}, "winrm_username", "user name"]
[{"communicator": "winrm", "winrm_username": "a", "winrm_host": "h:1"}, "winrm_host", "without a port"]
[{"communicator": "winrm", "winrm_username": "a", "use_os_login": true}, "use_os_login", "no effect"]
[{"communicator": "winrm", "winrm_username": "a", "winrm_insecure": true}, "winrm_insecure", "no effect"]
[{"communicator": "winrm", "winrm_username": "a", "winrm_host": "h", "use_iap": true}, "winrm_host", "no effect"]
[{"ssh_port": 70000}, "ssh_port", "in its range"]
[{"ssh_private_key_file": "a.sh"}, "ssh_private_key_file", "a.sh"]
[{"ssh_local_tunnels": ["1:h:2", "1:h:3"]}, "ssh_local_tunnels", "another tunnel"]
[{"temporary_key_pair_type": "ecdsa", "temporary_key_pair_bits": 7}, "temporary_key_pair_bits", "256, 384 or 521"]
[{"ssh_bastion_host": "b", "ssh_bastion_username": "bo"}, "ssh_bastion_host", "needs ssh_bastion_password"]
[{"ssh_bastion_host": "b", "ssh_bastion_password": "pw"}, "ssh_bastion_host", "needs ssh_bastion_username"]
[{"ssh_proxy_host": "p", "use_iap": true}, "ssh_proxy_host", "does not go with use_iap"]
[{"ssh_proxy_host": "p", "ssh_proxy_username": "u"}, "ssh_proxy_username", "the password must be"]
[{"access_token": "t", "credentials_file": "f"}, "credentials_file", "access_token gives credentials already"]
[{"vault_gcp_oauth_engine": "gcp/token"}, "vault_gcp_oauth_engine", "not supported"]
[{"custom_endpoints": {"compute": "host"}}, "custom_endpoints", "expected https://HOST"]
"#;

/// None of these takes such a text.
const CHECKED: &str = "project_id zone source_image source_image_family source_image_project_id
    machine_type instance_name on_host_maintenance instance_termination_action scopes
    service_account_email disk_name disk_type network subnetwork network_project_id address
    network_ip tags image_name image_family image_project_id image_licenses image_architecture
    image_guest_os_features image_storage_locations image_platform_key image_key_exchange_key
    image_signatures_db image_forbidden_signatures_db deprecate_at obsolete_at delete_at
    startup_script_file state_timeout communicator ssh_username ssh_host ssh_ciphers
    ssh_key_exchange_algorithms ssh_file_transfer_method ssh_keep_alive_interval
    ssh_remote_tunnels ssh_certificate_file temporary_key_pair_type oslogin_ssh_username
    impersonate_service_account winrm_port winrm_timeout winrm_use_ssl windows_password_timeout";

#[test]
fn each_mistake_is_reported_once_on_its_line() {
    let site = Site::new(false);
    for (changes, name, text) in rows::<(Json, String, String)>(MISTAKES) {
        assert_only(&site.problems(&changes), &name, &text);
    }
    for name in CHECKED.split_whitespace() {
        let (decoded, problems) = site.source(&json!({name: "no good!"}), Parts::default());
        assert_only(&problems, name, &format!("{name}: "));
        assert!(decoded.is_none());
    }
}

#[test]
fn all_mistakes_come_in_one_pass_even_beside_an_unknown_setting() {
    let changes = json!({"source_image": UNKNOWN, "zone": "x", "disk_size": "big", "tags": "A"});
    assert_eq!(Site::new(false).problems(&changes).len(), 3);
}
