//! The `ansible` provisioner.

use std::sync::Arc;

use super::reading::{Reading, assignments, warn_of};
use super::{BuildNames, checked};
use crate::template::Settings;
use crate::{Ansible, Provisioner};

const OF_THE_PROXY: [&str; 4] = [
    "ansible_proxy_key_type",
    "sftp_command",
    "ssh_authorized_key_file",
    "ssh_host_key_file",
];
const OF_A_GENERATED_INVENTORY: [&str; 6] = [
    "empty_groups",
    "groups",
    "host_alias",
    "inventory_directory",
    "inventory_file_template",
    "keep_inventory_file",
];

pub(crate) fn decode(
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn Provisioner>> {
    settings.require("playbook_file");
    let playbook = settings.path("playbook_file");
    let has_playbook = playbook.is_some();
    let uses_proxy = settings.flag("use_proxy").unwrap_or(true);
    let mut step = Ansible::playbook(playbook.unwrap_or_default())
        .working_dir(&settings.host.working_dir)
        .base_env(&settings.host.env)
        .var("packer_build_name", &build.name)
        .var("packer_builder_type", &build.builder_type)
        .keep_login_user(uses_proxy);
    for (name, value) in assignments(settings, "ansible_env_vars") {
        step = step.env(name, value);
    }
    let reading = Reading { settings, step }
        .set("command", Settings::text, Ansible::command)
        .set("extra_arguments", Settings::texts, Ansible::extra_arguments)
        .set(
            "ansible_ssh_extra_args",
            Settings::texts,
            Ansible::ssh_extra_args,
        )
        .set("user", Settings::text, Ansible::user)
        .set("local_port", Settings::integer, Ansible::local_port)
        .set(
            "skip_version_check",
            Settings::flag,
            Ansible::skip_version_check,
        )
        .set("galaxy_file", Settings::path, Ansible::galaxy_file)
        .set("galaxy_command", Settings::text, Ansible::galaxy_command)
        .set(
            "galaxy_force_install",
            Settings::flag,
            Ansible::galaxy_force_install,
        )
        .set(
            "galaxy_force_with_deps",
            Settings::flag,
            Ansible::galaxy_force_with_deps,
        )
        .set("roles_path", Settings::path, Ansible::galaxy_roles_path)
        .set(
            "collections_path",
            Settings::path,
            Ansible::galaxy_collections_path,
        );
    let step = read_inventory(reading).step;
    warn_of_idle_settings(settings);
    let names = [("playbook", "playbook_file"), ("env", "ansible_env_vars")];
    has_playbook.then(|| checked(settings, step, &names))?
}

fn read_inventory<'r, 'a>(reading: Reading<'r, 'a, Ansible>) -> Reading<'r, 'a, Ansible> {
    if reading.settings.has("inventory_file") {
        warn_of(
            reading.settings,
            &OF_A_GENERATED_INVENTORY,
            "it has no effect beside inventory_file",
        );
        return reading.set("inventory_file", Settings::path, Ansible::inventory_file);
    }
    reading
        .set("host_alias", Settings::text, Ansible::host_alias)
        .set("groups", Settings::texts, Ansible::groups)
        .set("empty_groups", Settings::texts, Ansible::empty_groups)
        .set(
            "inventory_directory",
            Settings::path,
            Ansible::inventory_directory,
        )
        .set(
            "inventory_file_template",
            Settings::text,
            Ansible::inventory_file_template,
        )
        .set(
            "keep_inventory_file",
            Settings::flag,
            Ansible::keep_inventory_file,
        )
}

fn warn_of_idle_settings(settings: &mut Settings<'_>) {
    warn_of(
        settings,
        &OF_THE_PROXY,
        "it has no effect, as Ansible talks to the guest's own SSH server",
    );
    if settings.flag("use_sftp") == Some(false) {
        settings.warn(
            "use_sftp",
            "Ansible tries SFTP first, unless its own settings say otherwise",
        );
    }
    if settings.flag("ansible_winrm_use_http") == Some(true) {
        settings.warn(
            "ansible_winrm_use_http",
            "it has no effect, as Ansible connects by SSH",
        );
    }
}
