//! Stages the files on the guest, and runs Ansible there.

use std::path::{Component, Path, PathBuf};

use gcp_comm::{Command, CommunicatorExt};
use gcp_types::internal::shell_quote;
use gcp_types::{Result, Secret};

use super::AnsibleLocal;
use crate::provision::ansible::galaxy::Content;
use crate::provision::ansible::variables::literal_file;
use crate::provision::local::process::Surroundings;
use crate::provision::script::Script;
use crate::{Shell, StepContext};

const STAGING_PARENT: &str = "/tmp/packer-provisioner-ansible-local";
const GENERATED_INVENTORY: &str = "gce-image-inventory";

/// The guest's staging directory.
struct Stage(String);

impl Stage {
    async fn upload_folder(&self, local: &Path, place: &str, context: &StepContext) -> Result<()> {
        let (contents, remote) = (local.join(""), format!("{}/{place}", self.0));
        context
            .communicator()
            .upload_path(contents, &remote)
            .await?;
        Ok(())
    }

    async fn make_folder(&self, place: &str, context: &StepContext) -> Result<()> {
        let command = Command::new("mkdir").args(["-p", "--", &format!("{}/{place}", self.0)]);
        context.communicator().run(&command).await?;
        Ok(())
    }

    async fn upload_file(&self, local: &Path, place: &str, context: &StepContext) -> Result<()> {
        if let Some((folder, _)) = place.rsplit_once('/') {
            self.make_folder(folder, context).await?;
        }
        let remote = format!("{}/{place}", self.0);
        context.communicator().upload_file(local, &remote).await?;
        Ok(())
    }

    /// Uploads a file to the top, and gives its name.
    async fn add(&self, local: &Path, context: &StepContext) -> Result<String> {
        let name = name_of(local)?;
        self.upload_file(local, &name, context).await?;
        Ok(name)
    }

    /// Runs `lines` there by the login shell, as a script that a timeout can end.
    async fn run(&self, lines: &str, title: &str, context: &mut StepContext) -> Result<()> {
        let lines = [format!("cd -- {} || exit\n{lines}", shell_quote(&self.0))];
        let shell = Shell::inline([""]).execute_command(r#""${SHELL:-/bin/sh}" {{.Path}}"#);
        shell
            .run(&Script::from_lines(&lines, None, true), title, context)
            .await
    }
}

impl AnsibleLocal {
    pub(super) async fn run(&self, context: &mut StepContext) -> Result<()> {
        let fresh = || format!("{STAGING_PARENT}/{}", uuid::Uuid::new_v4());
        let stage = Stage(self.staging_directory.clone().unwrap_or_else(fresh));
        // Uploads do not reconnect by themselves.
        context.expect_disconnect();
        context.recover().await?;
        stage.make_folder("", context).await?;
        self.upload_folders(&stage, context).await?;
        let mut playbooks = Vec::new();
        for playbook in &self.playbooks {
            let (place, is_there) = self.place_of_playbook(playbook)?;
            if !is_there {
                stage.upload_file(playbook, &place, context).await?;
            }
            playbooks.push(place);
        }
        let inventory = self.upload_inventory(&stage, context).await?;
        let mut exports = self.install_requirements(&stage, context).await?;
        if !self.collection_paths.is_empty() {
            exports += &search_also(Content::Collections, &staged("collections"));
        }
        for playbook in playbooks {
            let lines = exports.clone() + &self.playbook_lines(&playbook, &inventory);
            let name = playbook.rsplit('/').next().unwrap_or_default();
            stage
                .run(&lines, &format!("ansible-playbook {name}"), context)
                .await?;
        }
        if self.clean_staging_directory {
            let command = Command::new("rm").args(["-rf", "--", &stage.0]);
            context.communicator().run(&command).await?;
        }
        Ok(())
    }

    async fn upload_folders(&self, stage: &Stage, context: &StepContext) -> Result<()> {
        for (folder, place) in [
            (&self.playbook_dir, ""),
            (&self.group_vars, "group_vars"),
            (&self.host_vars, "host_vars"),
        ] {
            if let Some(folder) = folder {
                stage.upload_folder(folder, place, context).await?;
            }
        }
        for (folders, parent) in [
            (&self.role_paths, "roles"),
            (&self.collection_paths, "collections"),
            (&self.playbook_paths, "playbooks"),
        ] {
            for folder in folders {
                let place = format!("{parent}/{}", name_of(folder)?);
                stage.upload_folder(folder, &place, context).await?;
            }
        }
        Ok(())
    }

    /// Its place in the staging directory, and whether the playbook folder brings it there.
    pub(super) fn place_of_playbook(&self, local: &Path) -> Result<(String, bool)> {
        if !self.keeps_layout {
            return Ok((name_of(local)?, false));
        }
        let names = names_of(local)?;
        if let Some(folder) = &self.playbook_dir
            && let Some(below) = names.strip_prefix(names_of(folder)?.as_slice())
        {
            return Ok((below.join("/"), true));
        }
        Ok((names.join("/"), false))
    }

    async fn upload_inventory(&self, stage: &Stage, context: &StepContext) -> Result<String> {
        if let Some(file) = &self.inventory_file {
            return stage.add(file, context).await;
        }
        let groups = self.inventory_groups.iter();
        let groups: String = groups
            .map(|name| format!("[{name}]\n127.0.0.1\n"))
            .collect();
        let text = format!("127.0.0.1\n{groups}");
        let remote = format!("{}/{GENERATED_INVENTORY}", stage.0);
        context
            .communicator()
            .upload(&mut text.as_bytes(), &remote, 0o644)
            .await?;
        Ok(GENERATED_INVENTORY.into())
    }

    /// Gives the lines that let Ansible find what was installed.
    async fn install_requirements(
        &self,
        stage: &Stage,
        context: &mut StepContext,
    ) -> Result<String> {
        let mut exports = String::new();
        let Some(local) = &self.galaxy_file else {
            return Ok(exports);
        };
        let file = staged(&stage.add(local, context).await?);
        for content in Content::of_file(&full_path(local)?).await? {
            let (chosen, default) = match content {
                Content::Roles => (&self.galaxy_roles_path, "galaxy_roles"),
                Content::Collections => (&self.galaxy_collections_path, "galaxy_collections"),
            };
            let folder = staged(chosen.as_deref().unwrap_or(default));
            let (galaxy, install) = (&self.galaxy_command, content.install().join(" "));
            let force = if self.galaxy_force_install { " -f" } else { "" };
            let line = format!("{galaxy} {install} {file} -p {folder}{force}");
            stage.run(&line, "ansible-galaxy", context).await?;
            exports += &search_also(content, &folder);
        }
        Ok(exports)
    }

    /// The variables are in a private file for as long as the playbook runs.
    fn playbook_lines(&self, playbook: &str, inventory: &str) -> String {
        let vars = literal_file(self.vars.iter());
        let extra: Vec<_> = self.extra_arguments.iter().map(Secret::expose).collect();
        format!(
            "vars=$(mktemp) || exit\n\
             trap 'rm -f \"$vars\"' EXIT\n\
             printf %s {vars} >\"$vars\" || exit\n\
             {command} {playbook} --extra-vars \"@$vars\" {extra} -c local -i {inventory}",
            vars = shell_quote(&vars),
            command = self.command.expose().trim_end(),
            playbook = staged(playbook),
            extra = extra.join(" "),
            inventory = staged(inventory),
        )
    }
}

/// The shell's word for a full path, or for one that starts at the staging directory.
fn staged(path: &str) -> String {
    match path.starts_with('/') {
        true => shell_quote(path).into_owned(),
        false => format!("\"$PWD\"/{}", shell_quote(path)),
    }
}

fn search_also(content: Content, folder: &str) -> String {
    let name = match content {
        Content::Roles => "ANSIBLE_ROLES_PATH",
        Content::Collections => "ANSIBLE_COLLECTIONS_PATH",
    };
    format!("{name}=${name}:{folder}; export {name}\n")
}

fn full_path(local: &Path) -> Result<PathBuf> {
    Surroundings::default().locate(local)
}

/// The names in a local path from the root on, with no `..` to lead out of the staging directory.
fn names_of(local: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for component in full_path(local)?.components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy().into_owned()),
            Component::ParentDir => drop(names.pop()),
            _ => {}
        }
    }
    Ok(names)
}

pub(super) fn name_of(local: &Path) -> Result<String> {
    Ok(names_of(local)?.pop().unwrap_or_default())
}
