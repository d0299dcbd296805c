//! Ansible, run on the guest itself.

mod inputs;
mod run;

use std::path::PathBuf;

use gcp_types::{DiagnosticCode, Diagnostics, Result, Secret, async_trait};

use super::ansible::{check_commands, inventory};
use super::local::process::{Entry, Surroundings};
use super::variables::Variables;
use super::{Provisioner, StepContext, check_remote};
use crate::Inputs;

/// A step that uploads playbooks and runs `ansible-playbook` on the guest, which must have it.
#[derive(Clone, Debug)]
#[must_use]
pub struct AnsibleLocal {
    playbooks: Vec<PathBuf>,
    /// Whether playbooks keep their places relative to each other.
    keeps_layout: bool,
    command: Secret,
    /// They often hold passwords, so `Debug` must not show them.
    extra_arguments: Vec<Secret>,
    vars: Variables,
    staging_directory: Option<String>,
    clean_staging_directory: bool,
    playbook_dir: Option<PathBuf>,
    playbook_paths: Vec<PathBuf>,
    role_paths: Vec<PathBuf>,
    collection_paths: Vec<PathBuf>,
    group_vars: Option<PathBuf>,
    host_vars: Option<PathBuf>,
    inventory_file: Option<PathBuf>,
    inventory_groups: Vec<String>,
    galaxy_file: Option<PathBuf>,
    galaxy_command: String,
    galaxy_force_install: bool,
    galaxy_roles_path: Option<String>,
    galaxy_collections_path: Option<String>,
}

impl AnsibleLocal {
    /// Runs the playbook in this local file, from the top of the staging directory.
    pub fn playbook(path: impl Into<PathBuf>) -> Self {
        Self {
            keeps_layout: false,
            ..Self::playbooks([path])
        }
    }

    /// Runs playbooks in turn, and stops at the first that fails.
    ///
    /// One below the [playbook folder](Self::playbook_dir) keeps its place in it. Any other has
    /// its full local path below the staging directory.
    pub fn playbooks(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            playbooks: paths.into_iter().map(Into::into).collect(),
            keeps_layout: true,
            command: Secret::new("PYTHONUNBUFFERED=1 ansible-playbook"),
            extra_arguments: Vec::new(),
            vars: Variables::default(),
            staging_directory: None,
            clean_staging_directory: false,
            playbook_dir: None,
            playbook_paths: Vec::new(),
            role_paths: Vec::new(),
            collection_paths: Vec::new(),
            group_vars: None,
            host_vars: None,
            inventory_file: None,
            inventory_groups: Vec::new(),
            galaxy_file: None,
            galaxy_command: "ansible-galaxy".into(),
            galaxy_force_install: false,
            galaxy_roles_path: None,
            galaxy_collections_path: None,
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

    /// The login shell's words that start Ansible, such as `sudo /opt/venv/bin/ansible-playbook`.
    pub fn command(mut self, words: impl Into<String>) -> Self {
        self.command = Secret::new(words.into());
        self
    }

    /// Further arguments. They are joined by spaces and read by the login shell, so quote them.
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

    /// The guest's folder for the uploads. The default is a new one in
    /// `/tmp/packer-provisioner-ansible-local`.
    pub fn staging_directory(mut self, folder: impl Into<String>) -> Self {
        self.staging_directory = Some(folder.into());
        self
    }

    /// Removes the staging directory, with all that it holds, once the playbooks have succeeded.
    pub fn clean_staging_directory(mut self, removes: bool) -> Self {
        self.clean_staging_directory = removes;
        self
    }

    /// A local folder whose contents go to the top of the staging directory.
    pub fn playbook_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.playbook_dir = Some(folder.into());
        self
    }

    /// Local folders that go into `playbooks` there.
    pub fn playbook_paths(mut self, folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.playbook_paths = folders.into_iter().map(Into::into).collect();
        self
    }

    /// Local folders that go into `roles` there.
    pub fn role_paths(mut self, folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.role_paths = folders.into_iter().map(Into::into).collect();
        self
    }

    /// Local folders that go into `collections` there, where Ansible is told to look.
    pub fn collection_paths(
        mut self,
        folders: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Self {
        self.collection_paths = folders.into_iter().map(Into::into).collect();
        self
    }

    /// A local folder that becomes `group_vars` there.
    pub fn group_vars(mut self, folder: impl Into<PathBuf>) -> Self {
        self.group_vars = Some(folder.into());
        self
    }

    /// A local folder that becomes `host_vars` there.
    pub fn host_vars(mut self, folder: impl Into<PathBuf>) -> Self {
        self.host_vars = Some(folder.into());
        self
    }

    /// A local inventory, in place of one that holds only 127.0.0.1.
    pub fn inventory_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.inventory_file = Some(path.into());
        self
    }

    /// The generated inventory's groups, which each hold 127.0.0.1.
    pub fn inventory_groups(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.inventory_groups = names.into_iter().map(Into::into).collect();
        self
    }

    /// A local requirements file, whose roles and collections the guest installs first.
    pub fn galaxy_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.galaxy_file = Some(path.into());
        self
    }

    /// The login shell's words that start `ansible-galaxy`.
    pub fn galaxy_command(mut self, words: impl Into<String>) -> Self {
        self.galaxy_command = words.into();
        self
    }

    /// Installs roles and collections again that are there already.
    pub fn galaxy_force_install(mut self, is_forced: bool) -> Self {
        self.galaxy_force_install = is_forced;
        self
    }

    /// The guest's folder for Galaxy's roles. The default is `galaxy_roles` in the staging directory.
    pub fn galaxy_roles_path(mut self, folder: impl Into<String>) -> Self {
        self.galaxy_roles_path = Some(folder.into());
        self
    }

    /// The same for collections, where the default is `galaxy_collections`.
    pub fn galaxy_collections_path(mut self, folder: impl Into<String>) -> Self {
        self.galaxy_collections_path = Some(folder.into());
        self
    }

    /// Each field that names local files or folders, with those.
    #[cfg(feature = "template")]
    pub(crate) fn local_paths(&self) -> [(&'static str, Vec<PathBuf>); 9] {
        self.uploads()
            .map(|(field, paths, _)| (field, paths.to_vec()))
    }

    fn uploads(&self) -> [(&'static str, &[PathBuf], Entry); 9] {
        [
            ("playbooks", self.playbooks.as_slice(), Entry::File),
            (
                "inventory_file",
                self.inventory_file.as_slice(),
                Entry::File,
            ),
            ("galaxy_file", self.galaxy_file.as_slice(), Entry::File),
            ("playbook_dir", self.playbook_dir.as_slice(), Entry::Folder),
            ("group_vars", self.group_vars.as_slice(), Entry::Folder),
            ("host_vars", self.host_vars.as_slice(), Entry::Folder),
            (
                "playbook_paths",
                self.playbook_paths.as_slice(),
                Entry::Folder,
            ),
            ("role_paths", self.role_paths.as_slice(), Entry::Folder),
            (
                "collection_paths",
                self.collection_paths.as_slice(),
                Entry::Folder,
            ),
        ]
    }

    fn check_uploads(&self, problems: &mut Diagnostics) {
        let here = Surroundings::default();
        for (field, paths, wanted) in self.uploads() {
            for path in paths {
                here.check_path(field, path, wanted, problems);
            }
        }
    }
}

#[async_trait]
impl Provisioner for AnsibleLocal {
    fn name(&self) -> String {
        let names = self.playbooks.iter().filter_map(|path| path.file_name());
        let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        format!("ansible on the guest: {}", names.join(", "))
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        self.run(context).await
    }

    fn guest_os(&self) -> Option<gcp_comm::GuestOs> {
        Some(gcp_comm::GuestOs::Posix)
    }

    fn validate(&self, problems: &mut Diagnostics) {
        if self.playbooks.is_empty() {
            problems.error(
                "playbooks",
                DiagnosticCode::MissingValue,
                "there is no playbook to run",
            );
        }
        self.check_uploads(problems);
        check_commands(self.command.expose(), &self.galaxy_command, problems);
        for (field, path) in [
            ("staging_directory", &self.staging_directory),
            ("galaxy_roles_path", &self.galaxy_roles_path),
            ("galaxy_collections_path", &self.galaxy_collections_path),
        ] {
            if let Some(path) = path {
                check_remote(field, path, problems);
            }
        }
        inventory::check_names("inventory_groups", &self.inventory_groups, problems);
        if self.inventory_file.is_some() && !self.inventory_groups.is_empty() {
            problems.invalid("inventory_groups", inventory::NOT_GENERATED);
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        self.vars.secrets()
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        self.staged_inputs().map(Some)
    }
}
