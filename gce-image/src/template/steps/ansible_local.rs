//! The `ansible-local` provisioner.

use std::sync::Arc;

use super::confined::{Reach, confine_field};
use super::reading::{Reading, is_given, warn_of};
use super::{BuildNames, checked};
use crate::template::Settings;
use crate::{AnsibleLocal as Step, Provisioner};

pub(crate) fn decode(
    settings: &mut Settings<'_>,
    build: &BuildNames,
) -> Option<Arc<dyn Provisioner>> {
    let (one, many) = (
        settings.has("playbook_file"),
        is_given(settings, "playbook_files"),
    );
    let (name, playbooks) = match many {
        true => (
            "playbook_files",
            settings.paths("playbook_files").map(Step::playbooks),
        ),
        false => (
            "playbook_file",
            settings.path("playbook_file").map(Step::playbook),
        ),
    };
    if one == many && (!one || settings.is_known()) {
        settings.invalid(name, "give exactly one of playbook_file and playbook_files");
    }
    let is_whole = playbooks.is_some() && one != many;
    let step = playbooks
        .unwrap_or_else(|| Step::playbook(""))
        .var("packer_build_name", &build.name)
        .var("packer_builder_type", &build.builder_type);
    let mut reading = Reading { settings, step }
        .set("command", Settings::text, Step::command)
        .set("extra_arguments", Settings::texts, Step::extra_arguments)
        .set("staging_directory", Settings::text, Step::staging_directory)
        .set(
            "clean_staging_directory",
            Settings::flag,
            Step::clean_staging_directory,
        )
        .set("playbook_dir", Settings::path, Step::playbook_dir)
        .set("playbook_paths", Settings::paths, Step::playbook_paths)
        .set("role_paths", Settings::paths, Step::role_paths)
        .set("collection_paths", Settings::paths, Step::collection_paths)
        .set("group_vars", Settings::path, Step::group_vars)
        .set("host_vars", Settings::path, Step::host_vars)
        .set("inventory_file", Settings::path, Step::inventory_file)
        .set("galaxy_file", Settings::path, Step::galaxy_file)
        .set("galaxy_command", Settings::text, Step::galaxy_command)
        .set(
            "galaxy_force_install",
            Settings::flag,
            Step::galaxy_force_install,
        )
        .set("galaxy_roles_path", Settings::text, Step::galaxy_roles_path)
        .set(
            "galaxy_collections_path",
            Settings::text,
            Step::galaxy_collections_path,
        );
    if reading.settings.has("inventory_file") {
        warn_of(
            reading.settings,
            &["inventory_groups"],
            "it has no effect beside inventory_file",
        );
    } else {
        reading = reading.set("inventory_groups", Settings::texts, Step::inventory_groups);
    }
    let local_paths = reading.step.local_paths();
    let mut step: Arc<dyn Provisioner> = Arc::new(reading.step);
    for (field, paths) in local_paths {
        step = confine_field(settings.host, step, field, Reach::Reads(paths));
    }
    is_whole.then(|| checked(settings, step, &[("playbooks", name)]))?
}
