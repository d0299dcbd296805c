//! Moves a typed config's problems to the settings that they came from.

use gcp_types::{Diagnostic, Diagnostics};

use crate::template::settings::{Settings, origin};

/// The start of a typed path, and Packer's setting. The first that matches counts.
const SETTINGS: &[(&str, &str)] = &[
    ("project", "project_id"),
    ("zone", "zone"),
    ("source.image", "source_image"),
    ("source.family", "source_image_family"),
    ("source.projects", "source_image_project_id"),
    ("machine.machine_type", "machine_type"),
    ("machine.name", "instance_name"),
    ("machine.min_cpu_platform", "min_cpu_platform"),
    ("machine.accelerator", "accelerator_type"),
    ("machine.shielded", "enable_integrity_monitoring"),
    (
        "machine.scheduling.on_host_maintenance",
        "on_host_maintenance",
    ),
    (
        "machine.scheduling.run_limit",
        "max_run_duration_in_seconds",
    ),
    (
        "machine.scheduling.termination_action",
        "instance_termination_action",
    ),
    ("machine.scheduling.node_affinities", "node_affinity"),
    ("machine.scheduling.reservation", "reservation_affinity"),
    ("machine.metadata", "metadata"),
    ("machine.resource_manager_tags", "resource_manager_tags"),
    ("machine.labels", "labels"),
    ("machine.service_account", "service_account_email"),
    ("machine.scopes", "scopes"),
    ("boot_disk.name", "disk_name"),
    ("boot_disk.size_gb", "disk_size"),
    ("boot_disk.disk_type", "disk_type"),
    ("boot_disk.encryption_key", "disk_encryption_key"),
    ("attach", "disk_attachment"),
    ("network.network", "network"),
    ("network.subnetwork", "subnetwork"),
    ("network.project", "network_project_id"),
    ("network.region", "region"),
    ("network.address", "address"),
    ("network.internal_ip", "network_ip"),
    ("network.external_ip", "omit_external_ip"),
    ("network.tags", "tags"),
    ("access.user", "ssh_username"),
    ("access.login.user", "ssh_username"),
    ("access.login.certificate", "ssh_certificate_file"),
    ("access.host", "ssh_host"),
    ("access.os_login_options.user", "oslogin_ssh_username"),
    ("access.protocol.ciphers", "ssh_ciphers"),
    (
        "access.protocol.key_exchanges",
        "ssh_key_exchange_algorithms",
    ),
    ("access.protocol.local_tunnels", "ssh_local_tunnels"),
    ("access.protocol.remote_tunnels", "ssh_remote_tunnels"),
    ("access.route.login.user", "ssh_bastion_username"),
    (
        "access.route.login.certificate",
        "ssh_bastion_certificate_file",
    ),
    ("access.route.login", "ssh_proxy_username"),
    ("image_name", "image_name"),
    ("image_family", "image_family"),
    ("image_description", "image_description"),
    ("image_labels", "image_labels"),
    ("startup_script", "startup_script_file"),
];

/// The same for an image's options, which an import has too.
pub(crate) const IMAGE_OPTIONS: &[(&str, &str)] = &[
    ("image_options.project", "image_project_id"),
    ("image_options.encryption_key", "image_encryption_key"),
    ("image_options.licenses", "image_licenses"),
    ("image_options.guest_os_features", "image_guest_os_features"),
    ("image_options.storage_location", "image_storage_locations"),
    ("image_options.architecture", "image_architecture"),
    (
        "image_options.secure_boot_keys.platform_key",
        "image_platform_key",
    ),
    (
        "image_options.secure_boot_keys.key_exchange_keys",
        "image_key_exchange_key",
    ),
    (
        "image_options.secure_boot_keys.signatures",
        "image_signatures_db",
    ),
    (
        "image_options.secure_boot_keys.forbidden_signatures",
        "image_forbidden_signatures_db",
    ),
    ("image_options.deprecate_at", "deprecate_at"),
    ("image_options.obsolete_at", "obsolete_at"),
    ("image_options.delete_at", "delete_at"),
];

/// The typed fields of a disk that Packer calls otherwise.
const DISK_FIELDS: [(&str, &str); 7] = [
    ("name", "disk_name"),
    ("size_gb", "volume_size"),
    ("disk_type", "volume_type"),
    ("source", "source_volume"),
    ("mode", "attachment_mode"),
    ("interface", "interface_type"),
    ("encryption_key", "disk_encryption_key"),
];

/// For these, an empty text stands in when they give none, which has been reported already.
const REQUIRED: [&str; 4] = ["project_id", "zone", "source_image", "source_image_family"];

pub(super) fn report(settings: &mut Settings<'_>, problems: &Diagnostics) {
    for problem in problems {
        let path = problem.path();
        let Some((mut name, rest)) = origin(SETTINGS, path).or(origin(IMAGE_OPTIONS, path)) else {
            settings.adopt(path, problem);
            continue;
        };
        let mut gives = |name, key: &str| {
            let entries = settings.json(name).unwrap_or_default();
            entries.get(key).is_some()
        };
        if name == "metadata" && gives("metadata_files", rest.trim_start_matches('.')) {
            name = "metadata_files";
        }
        let communicator = settings
            .value("communicator")
            .and_then(|value| value.to_text());
        name = match (name, communicator.as_deref()) {
            ("ssh_username", Some("winrm")) => "winrm_username",
            ("ssh_host", Some("winrm")) => "winrm_host",
            _ => name,
        };
        let text = settings.value(name).and_then(|value| value.to_text());
        if REQUIRED.contains(&name) && text.is_none() {
            continue;
        }
        let message = match name {
            "omit_external_ip" => "it needs use_internal_ip or use_iap".to_owned(),
            _ => format!("{}{}", detail(name, rest), problem.message()),
        };
        let problem = Diagnostic::new(problem.severity(), problem.code(), "", message);
        settings.adopt(name, &problem);
    }
}

/// Says which key or which block's field is meant. A problem with a list's item quotes the item.
fn detail(name: &str, rest: &str) -> String {
    let indexed = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (index, field) = indexed.unwrap_or(("", rest));
    let mut field = field.trim_start_matches('.');
    if name == "disk_attachment" {
        let renamed = DISK_FIELDS.iter().find(|(typed, _)| *typed == field);
        field = renamed.map_or(field, |(_, name)| name);
    }
    let is_block = matches!(name, "disk_attachment" | "node_affinity");
    match (index.parse::<usize>().ok().filter(|_| is_block), field) {
        (Some(index), "") => format!("block {}: ", index + 1),
        (Some(index), field) => format!("block {}: {field}: ", index + 1),
        (None, "") => String::new(),
        (None, field) => format!("{field}: "),
    }
}
