//! Scripts that run on the machine that drives the build.

mod family;
pub(super) mod process;
mod run;

use std::path::PathBuf;

use gcp_types::{Diagnostics, Result, Secret, async_trait};

use self::process::{Entry, Surroundings};
use super::code::Code;
use super::exit::check_exit_codes;
use super::template::{CommandTemplate, Placeholder, VariableFormat};
use super::{OutputStream, Provisioner, StepContext};

const SYSTEMS: [&str; 6] = [
    "darwin", "freebsd", "linux", "openbsd", "solaris", "windows",
];

/// A step that runs scripts on this machine, with this process's rights.
///
/// A script's `#!` line picks its interpreter; on Windows `cmd` runs it. Its standard input is
/// empty. A timeout or a cancellation ends it and the processes that it has started.
#[derive(Clone, Debug)]
#[must_use]
pub struct LocalShell {
    code: Code,
    surroundings: Surroundings,
    valid_exit_codes: Vec<u32>,
    /// It may hold a password, so `Debug` must not show it.
    execute_command: Option<Vec<Secret>>,
    env_var_format: Option<String>,
    inline_shebang: Option<String>,
    tempfile_extension: Option<String>,
    only_on: Vec<String>,
    use_linux_pathing: bool,
}

impl LocalShell {
    /// Runs `lines` as one script. Without a `#!` line that is by `/bin/sh -e`.
    pub fn inline(lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Code::Inline(lines.into_iter().map(Into::into).collect()))
    }

    /// Runs a script file, which need not be executable. Without a `#!` line that is by `/bin/sh`.
    pub fn script(path: impl Into<PathBuf>) -> Self {
        Self::scripts([path])
    }

    /// Runs script files in turn, and stops at the first that fails.
    pub fn scripts(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self::new(Code::Files(paths.into_iter().map(Into::into).collect()))
    }

    fn new(code: Code) -> Self {
        Self {
            code,
            surroundings: Surroundings::default(),
            valid_exit_codes: vec![0],
            execute_command: None,
            env_var_format: None,
            inline_shebang: None,
            tempfile_extension: None,
            only_on: Vec::new(),
            use_linux_pathing: false,
        }
    }

    /// Sets an environment variable. The value arrives unchanged, whatever it holds.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.surroundings.variables.set(name, value);
        self
    }

    /// Sets an environment variable whose value is masked in the whole build's output.
    pub fn secret_env(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.surroundings.variables.set_secret(name, value);
        self
    }

    /// The environment that the script inherits, in place of this process's.
    pub fn base_env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.surroundings.set_base(variables);
        self
    }

    /// Where the script runs, and where relative paths start. The default is this process's.
    pub fn working_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.surroundings.working_dir = Some(folder.into());
        self
    }

    /// The exit codes that count as success. The default is 0 alone.
    pub fn valid_exit_codes(mut self, codes: impl IntoIterator<Item = u32>) -> Self {
        self.valid_exit_codes = codes.into_iter().collect();
        self
    }

    /// The program that runs the script, and its arguments, such as `["python3", "{{.Script}}"]`.
    ///
    /// `{{.Script}}` and `{{.Command}}` are the script's full path. `{{.Vars}}` is the variables'
    /// assignments, which then show in the process list. They are in the environment in any case.
    pub fn execute_command(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let words = words.into_iter().map(|word| Secret::new(word.into()));
        self.execute_command = Some(words.collect());
        self
    }

    /// How each variable is written in `{{.Vars}}`: `%s` for the name, then `%s` for the value.
    /// The default is `%s='%s' `, and on Windows `set %s=%s && `.
    pub fn env_var_format(mut self, format: impl Into<String>) -> Self {
        self.env_var_format = Some(format.into());
        self
    }

    /// The interpreter of inline lines, such as `/bin/bash -eu`. It wins over their own `#!` line.
    pub fn inline_shebang(mut self, interpreter: impl Into<String>) -> Self {
        self.inline_shebang = Some(interpreter.into());
        self
    }

    /// The extension of the file that holds inline lines. The default is none, and `cmd` on Windows.
    pub fn tempfile_extension(mut self, extension: impl Into<String>) -> Self {
        self.tempfile_extension = Some(extension.into());
        self
    }

    /// Skips the step unless this machine runs one of these systems: `darwin`, `freebsd`, `linux`,
    /// `openbsd`, `solaris` or `windows`.
    pub fn only_on(mut self, systems: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only_on = systems.into_iter().map(Into::into).collect();
        self
    }

    /// Writes a script file's path `C:\x` as `/mnt/c/x`, for the Windows Subsystem for Linux.
    pub fn use_linux_pathing(mut self, converts: bool) -> Self {
        self.use_linux_pathing = converts;
        self
    }

    fn runs_here(&self) -> bool {
        let here = match std::env::consts::OS {
            "macos" => "darwin",
            "illumos" => "solaris",
            other => other,
        };
        self.only_on.is_empty() || self.only_on.iter().any(|system| system == here)
    }

    fn check_command(&self, words: &[Secret], problems: &mut Diagnostics) {
        let templates = words.iter().map(Secret::expose);
        let templates: Result<Vec<_>, _> = templates.map(CommandTemplate::parse_local).collect();
        match templates {
            Err(invalid) => problems.invalid("execute_command", invalid),
            Ok(words) if words.iter().any(|word| word.has(Placeholder::Path)) => {}
            Ok(_) => {
                let message = "without {{.Script}} it cannot find the script";
                problems.invalid("execute_command", message);
            }
        }
    }
}

#[async_trait]
impl Provisioner for LocalShell {
    fn name(&self) -> String {
        format!("local shell: {}", self.code.summary())
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        let mut stdout = context.output(OutputStream::Stdout);
        let mut stderr = context.output(OutputStream::Stderr);
        self.run_with(&[], &mut stdout, &mut stderr).await
    }

    fn validate(&self, problems: &mut Diagnostics) {
        self.code.check(self.inline_shebang.as_deref(), problems);
        match &self.code {
            Code::Files(paths) if self.runs_here() => {
                for (index, path) in paths.iter().enumerate() {
                    let field = format!("scripts[{index}]");
                    self.surroundings
                        .check_path(&field, path, Entry::File, problems);
                }
            }
            Code::Inline(_) if self.use_linux_pathing => {
                problems.invalid("use_linux_pathing", "it needs a script file");
            }
            _ => {}
        }
        self.surroundings.check(problems);
        check_exit_codes(&self.valid_exit_codes, problems);
        if let Some(words) = &self.execute_command {
            self.check_command(words, problems);
        }
        if let Some(Err(invalid)) = self.env_var_format.as_deref().map(VariableFormat::parse) {
            problems.invalid("env_var_format", invalid);
        }
        if let Some(extension) = &self.tempfile_extension
            && extension.contains(['/', '\\', '\0'])
        {
            let message = format!("{extension:?} is not an extension");
            problems.invalid("tempfile_extension", message);
        }
        for system in &self.only_on {
            if !SYSTEMS.contains(&system.as_str()) {
                let message = format!("{system:?} is none of {}", SYSTEMS.join(", "));
                problems.invalid("only_on", message);
            }
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        self.surroundings.variables.secrets()
    }
}
