//! What can be wrong with a shell step's settings.

use std::path::Path;

use gcp_types::{DiagnosticCode, Diagnostics, InvalidValue};

use super::{Code, Shell};
use crate::provision::script::Script;
use crate::provision::template::{CommandTemplate, Placeholder, VariableFormat};
use crate::provision::{check_local, check_remote};

impl Shell {
    pub(super) fn check(&self, problems: &mut Diagnostics) {
        self.code.check(self.inline_shebang.as_deref(), problems);
        if let Code::Files(paths) = &self.code {
            for (index, path) in paths.iter().enumerate() {
                check_script(&format!("scripts[{index}]"), path, self.binary, problems);
            }
        }
        check_exit_codes(&self.valid_exit_codes, problems);
        for (name, value) in self.variables() {
            if let Err(invalid) = check_variable(name, value) {
                problems.invalid("env", invalid);
            }
        }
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

impl Code {
    pub(in crate::provision) fn check(
        &self,
        inline_shebang: Option<&str>,
        problems: &mut Diagnostics,
    ) {
        let missing = DiagnosticCode::MissingValue;
        match self {
            Self::Inline(lines) if lines.is_empty() => {
                problems.error("inline", missing, "there is no line to run");
            }
            Self::Files(paths) if paths.is_empty() => {
                problems.error("scripts", missing, "there is no script to run");
            }
            _ => {}
        }
        let Some(shebang) = inline_shebang else {
            return;
        };
        if matches!(self, Self::Files(_)) {
            problems.invalid("inline_shebang", "a script file has its own #! line");
        } else if shebang.trim_start_matches("#!").trim().is_empty()
            || shebang.contains(['\0', '\r', '\n'])
        {
            let rule = "name a program, on one line";
            problems.invalid(
                "inline_shebang",
                InvalidValue::new("#! line", shebang, rule),
            );
        }
    }
}

pub(in crate::provision) fn check_script(
    field: &str,
    path: &Path,
    is_binary: bool,
    problems: &mut Diagnostics,
) {
    if let Some(bytes) = check_local(field, path, problems, |path| std::fs::read(path))
        && let Err(not_text) = Script::from_file(path, bytes, is_binary)
    {
        let advice = not_text.advice().unwrap_or_default();
        problems.invalid(field, format!("{}; {advice}", not_text.message()));
    }
}

pub(in crate::provision) fn check_exit_codes(valid: &[u32], problems: &mut Diagnostics) {
    if valid.is_empty() {
        let message = "with no valid code the step can only fail";
        problems.error("valid_exit_codes", DiagnosticCode::MissingValue, message);
    }
}

pub(in crate::provision) fn check_variable(name: &str, value: &str) -> Result<(), InvalidValue> {
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier {
        let rule = "use letters, digits and underscores, with no digit first";
        Err(InvalidValue::new("variable name", name, rule))
    } else if value.contains('\0') {
        Err(InvalidValue::secret(
            &format!("value for {name}"),
            "it holds a NUL character",
        ))
    } else {
        Ok(())
    }
}
