//! What can be wrong with a shell step's settings.

use gcp_types::Diagnostics;

use super::Shell;
use crate::provision::check_remote;
use crate::provision::exit::check_exit_codes;
use crate::provision::template::{CommandTemplate, Placeholder, VariableFormat};
use crate::provision::variables::check_posix;

impl Shell {
    pub(super) fn check(&self, problems: &mut Diagnostics) {
        self.code.check(self.inline_shebang.as_deref(), problems);
        self.code.check_files(self.binary, problems);
        check_exit_codes(&self.valid_exit_codes, problems);
        self.variables.check(check_posix, problems);
        self.check_command(problems);
        self.check_paths(problems);
        self.start_retry_timeout
            .check_limit("start_retry_timeout", problems);
        self.pause_after.check_pause("pause_after", problems);
    }

    fn check_command(&self, problems: &mut Diagnostics) {
        if let Some(Err(invalid)) = self.env_var_format.as_deref().map(VariableFormat::parse) {
            problems.invalid("env_var_format", invalid);
        }
        let Some(line) = self.command_line() else {
            return;
        };
        if self.sudo {
            problems.invalid(
                "sudo",
                "it does not go with execute_command, env_var_format or use_env_var_file; \
                 put sudo into execute_command",
            );
        }
        let template = match CommandTemplate::parse(line) {
            Ok(template) => template,
            Err(invalid) => return problems.invalid("execute_command", invalid),
        };
        if !template.has(Placeholder::Path) && self.script_path().is_none() {
            let message = "without {{.Path}} it cannot find the script";
            problems.invalid("execute_command", message);
        }
        if template.has(Placeholder::EnvVarFile) && !self.use_env_var_file {
            let message = "{{.EnvVarFile}} needs use_env_var_file";
            problems.invalid("execute_command", message);
        }
    }

    fn check_paths(&self, problems: &mut Diagnostics) {
        check_remote("remote_folder", &self.remote_folder, problems);
        for (field, path) in [
            ("remote_file", &self.remote_file),
            ("remote_path", &self.remote_path),
        ] {
            let Some(path) = path else { continue };
            check_remote(field, path, problems);
            if path.ends_with('/') {
                problems.invalid(field, format!("{path:?} is a folder; name a file"));
            }
        }
        if self.remote_file.is_some() && self.remote_path.is_some() {
            problems.invalid("remote_file", "remote_path names the file already");
        }
    }
}
