//! Ansible, run on this machine against the guest.

pub(super) mod galaxy;
pub(super) mod inventory;
mod run;
pub(super) mod variables;

use std::path::PathBuf;

use gcp_types::{Diagnostics, Result, Secret, async_trait};

use super::local::process::{Entry, Surroundings};
use super::variables::Variables;
use super::{Provisioner, StepContext};

/// A step that runs `ansible-playbook` on this machine, against the guest.
///
/// Ansible reaches the guest's SSH server through a local port on the build's route, IAP included,
/// with the build's login and the guest's host key. This machine needs Ansible and OpenSSH.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ansible {
    playbook: PathBuf,
    surroundings: Surroundings,
    command: String,
    /// They often hold passwords, so `Debug` must not show them.
    extra_arguments: Vec<Secret>,
    ssh_extra_args: Vec<String>,
    vars: Variables,
    user: Option<String>,
    keeps_login_user: bool,
    local_port: u16,
    host_alias: String,
    groups: Vec<String>,
    empty_groups: Vec<String>,
    inventory_file: Option<PathBuf>,
    inventory_directory: Option<PathBuf>,
    inventory_file_template: Option<String>,
    keep_inventory_file: bool,
    galaxy_file: Option<PathBuf>,
    galaxy_command: String,
    galaxy_force_install: bool,
    galaxy_force_with_deps: bool,
    galaxy_roles_path: Option<PathBuf>,
    galaxy_collections_path: Option<PathBuf>,
    skip_version_check: bool,
}

impl Ansible {
    /// Runs the playbook in this local file.
    pub fn playbook(path: impl Into<PathBuf>) -> Self {
        Self {
            playbook: path.into(),
            surroundings: Surroundings::default(),
            command: "ansible-playbook".into(),
            extra_arguments: Vec::new(),
            ssh_extra_args: Vec::new(),
            vars: Variables::default(),
            user: None,
            keeps_login_user: false,
            local_port: 0,
            host_alias: "default".into(),
            groups: Vec::new(),
            empty_groups: Vec::new(),
            inventory_file: None,
            inventory_directory: None,
            inventory_file_template: None,
            keep_inventory_file: false,
            galaxy_file: None,
            galaxy_command: "ansible-galaxy".into(),
            galaxy_force_install: false,
            galaxy_force_with_deps: false,
            galaxy_roles_path: None,
            galaxy_collections_path: None,
            skip_version_check: false,
        }
    }

    /// Sets an extra variable. It arrives unchanged: Ansible does not read it as a template.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.set(name, value);
        self
    }

    /// Sets an extra variable whose value is masked in the whole build's output.
    pub fn secret_var(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.vars.set_secret(name, value);
        self
    }

    /// Sets an environment variable of Ansible's programs.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.surroundings.variables.set(name, value);
        self
    }

    /// Sets an environment variable whose value is masked in the whole build's output.
    pub fn secret_env(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.surroundings.variables.set_secret(name, value);
        self
    }

    /// The environment that Ansible inherits, in place of this process's.
    pub fn base_env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.surroundings.set_base(variables);
        self
    }

    /// Where Ansible runs, and where relative paths start. The default is this process's.
    pub fn working_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.surroundings.working_dir = Some(folder.into());
        self
    }

    /// The program to run in place of `ansible-playbook`. No shell reads it.
    pub fn command(mut self, program: impl Into<String>) -> Self {
        self.command = program.into();
        self
    }

    /// Further arguments of `ansible-playbook`. No shell reads them.
    pub fn extra_arguments(
        mut self,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.extra_arguments = arguments
            .into_iter()
            .map(|text| Secret::new(text.into()))
            .collect();
        self
    }

    /// Further options of `ssh`, such as `-o ServerAliveInterval=30`.
    pub fn ssh_extra_args(
        mut self,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.ssh_extra_args = arguments.into_iter().map(Into::into).collect();
        self
    }

    /// The account that Ansible logs in to, with the build's key. The default is the build's.
    pub fn user(mut self, name: impl Into<String>) -> Self {
        self.user = Some(name.into());
        self
    }

    /// The port of 127.0.0.1 that leads to the guest. The default is any free one.
    pub fn local_port(mut self, port: u16) -> Self {
        self.local_port = port;
        self
    }

    /// The guest's name in the inventory. The default is `default`.
    pub fn host_alias(mut self, name: impl Into<String>) -> Self {
        self.host_alias = name.into();
        self
    }

    /// The inventory's groups that hold the guest.
    pub fn groups(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.groups = names.into_iter().map(Into::into).collect();
        self
    }

    /// The inventory's groups that hold no host.
    pub fn empty_groups(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.empty_groups = names.into_iter().map(Into::into).collect();
        self
    }

    /// Your own inventory, in place of a generated one. It names the guest by its address, or as
    /// 127.0.0.1 with the [local port](Self::local_port).
    pub fn inventory_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.inventory_file = Some(path.into());
        self
    }

    /// The folder for the generated inventory, where Ansible finds `group_vars` and `host_vars`.
    pub fn inventory_directory(mut self, folder: impl Into<PathBuf>) -> Self {
        self.inventory_directory = Some(folder.into());
        self
    }

    /// The guest's line in the generated inventory, with `{{.HostAlias}}`, `{{.Host}}`, `{{.Port}}`,
    /// `{{.User}}` and `{{.ID}}`, which is the VM's name.
    pub fn inventory_file_template(mut self, line: impl Into<String>) -> Self {
        self.inventory_file_template = Some(line.into());
        self
    }

    /// Leaves the generated inventory on this machine, and reports its path.
    pub fn keep_inventory_file(mut self, keeps_file: bool) -> Self {
        self.keep_inventory_file = keeps_file;
        self
    }

    /// A requirements file, whose roles and collections are installed on this machine first.
    pub fn galaxy_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.galaxy_file = Some(path.into());
        self
    }

    /// The program to run in place of `ansible-galaxy`.
    pub fn galaxy_command(mut self, program: impl Into<String>) -> Self {
        self.galaxy_command = program.into();
        self
    }

    /// Installs roles and collections again that are there already.
    pub fn galaxy_force_install(mut self, is_forced: bool) -> Self {
        self.galaxy_force_install = is_forced;
        self
    }

    /// Installs them and their dependencies again.
    pub fn galaxy_force_with_deps(mut self, is_forced: bool) -> Self {
        self.galaxy_force_with_deps = is_forced;
        self
    }

    /// Where Galaxy installs roles. Ansible must be set up to look there.
    pub fn galaxy_roles_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.galaxy_roles_path = Some(folder.into());
        self
    }

    /// Where Galaxy installs collections. Ansible must be set up to look there.
    pub fn galaxy_collections_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.galaxy_collections_path = Some(folder.into());
        self
    }

    /// Does not run the command with `--version` first, for a wrapper that does not know it.
    pub fn skip_version_check(mut self, skips: bool) -> Self {
        self.skip_version_check = skips;
        self
    }

    /// Makes [`user`](Self::user) only the value of `ansible_user`, as it is behind Packer's proxy.
    #[cfg(feature = "template")]
    pub(crate) fn keep_login_user(mut self, keeps: bool) -> Self {
        self.keeps_login_user = keeps;
        self
    }
}

#[async_trait]
impl Provisioner for Ansible {
    fn name(&self) -> String {
        let name = self.playbook.file_name().unwrap_or_default();
        format!("ansible: {}", name.display())
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        self.run(context).await
    }

    fn validate(&self, problems: &mut Diagnostics) {
        self.surroundings.check(problems);
        for (field, path, wanted) in [
            ("playbook", Some(&self.playbook), Entry::File),
            ("galaxy_file", self.galaxy_file.as_ref(), Entry::File),
            (
                "inventory_directory",
                self.inventory_directory.as_ref(),
                Entry::Folder,
            ),
        ] {
            if let Some(path) = path {
                self.surroundings.check_path(field, path, wanted, problems);
            }
        }
        check_commands(&self.command, &self.galaxy_command, problems);
        self.check_inventory(problems);
    }

    fn secrets(&self) -> Vec<Secret> {
        [self.vars.secrets(), self.surroundings.variables.secrets()].concat()
    }
}

pub(super) fn check_commands(command: &str, galaxy_command: &str, problems: &mut Diagnostics) {
    for (field, program) in [("command", command), ("galaxy_command", galaxy_command)] {
        if program.trim().is_empty() || program.contains('\0') {
            problems.invalid(field, "name a program");
        }
    }
}
