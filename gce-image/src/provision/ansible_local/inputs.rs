//! What the step puts in a cache key.

use gcp_types::Result;

use super::AnsibleLocal;
use super::run::name_of;
use crate::Inputs;

impl AnsibleLocal {
    pub(super) fn staged_inputs(&self) -> Result<Inputs> {
        let Self {
            playbooks,
            // It shows in each playbook's place.
            keeps_layout: _,
            command,
            extra_arguments,
            vars,
            staging_directory,
            clean_staging_directory,
            playbook_dir,
            playbook_paths,
            role_paths,
            collection_paths,
            group_vars,
            host_vars,
            inventory_file,
            inventory_groups,
            galaxy_file,
            galaxy_command,
            galaxy_force_install,
            galaxy_roles_path,
            galaxy_collections_path,
        } = self;
        let mut inputs = Inputs::new("ansible-local")
            .secret("command", command)
            .secrets("extra_argument", extra_arguments)
            .parts("vars", [vars.inputs()])
            .each("staging_directory", staging_directory)
            .flag("clean_staging_directory", *clean_staging_directory)
            .each("inventory_group", inventory_groups)
            .text("galaxy_command", galaxy_command)
            .flag("galaxy_force_install", *galaxy_force_install)
            .each("galaxy_roles_path", galaxy_roles_path)
            .each("galaxy_collections_path", galaxy_collections_path);
        for playbook in playbooks {
            let (place, _) = self.place_of_playbook(playbook)?;
            inputs = inputs.text("place", place).file("playbook", playbook);
        }
        for (field, file) in [("inventory", inventory_file), ("galaxy", galaxy_file)] {
            if let Some(file) = file {
                inputs = inputs.text("name", name_of(file)?).file(field, file);
            }
        }
        for (field, folder) in [
            ("playbook_dir", playbook_dir),
            ("group_vars", group_vars),
            ("host_vars", host_vars),
        ] {
            if let Some(folder) = folder {
                inputs = inputs.folder(field, folder);
            }
        }
        for (field, folders) in [
            ("playbooks", playbook_paths),
            ("role", role_paths),
            ("collection", collection_paths),
        ] {
            for folder in folders {
                inputs = inputs.text("name", name_of(folder)?).folder(field, folder);
            }
        }
        Ok(inputs)
    }
}
