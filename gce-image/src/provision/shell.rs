use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gcp_types::{
    DiagnosticCode, Diagnostics, Error, ErrorKind, InvalidValue, Result, Secret, async_trait,
};

use super::script::{RESERVED_PREFIX, Script};
use super::{Provisioner, StepContext, unreadable};

/// A step that runs scripts on the guest, as the login user.
///
/// A script's `#!` line picks its interpreter. Its standard input is empty. Byte order marks and
/// CRLF line ends are removed on the way.
///
/// A step lasts until its output ends, so redirect that of a program that it leaves running.
#[derive(Clone, Debug)]
#[must_use]
pub struct Shell {
    code: Code,
    variables: BTreeMap<String, Variable>,
    valid_exit_codes: Vec<u32>,
}

#[derive(Clone, Debug)]
enum Code {
    Inline(Vec<String>),
    Files(Vec<PathBuf>),
}

#[derive(Clone, Debug)]
enum Variable {
    Plain(String),
    Secret(Secret),
}

impl Shell {
    /// Runs `lines` as one script. Without a `#!` line that is by `/bin/sh -e`, which stops at
    /// the first command that fails.
    pub fn inline(lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Code::Inline(lines.into_iter().map(Into::into).collect()))
    }

    /// Runs a local script file. Without a `#!` line that is by `/bin/sh`.
    pub fn script(path: impl Into<PathBuf>) -> Self {
        Self::scripts([path])
    }

    /// Runs local script files in turn, and stops at the first that fails.
    pub fn scripts(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self::new(Code::Files(paths.into_iter().map(Into::into).collect()))
    }

    fn new(code: Code) -> Self {
        Self {
            code,
            variables: BTreeMap::new(),
            valid_exit_codes: vec![0],
        }
    }

    /// Sets an environment variable. The value arrives unchanged, whatever it holds.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables
            .insert(name.into(), Variable::Plain(value.into()));
        self
    }

    /// Sets an environment variable whose value is masked in the whole build's output.
    pub fn secret_env(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.variables
            .insert(name.into(), Variable::Secret(value.into()));
        self
    }

    /// The exit codes that count as success. The default is 0 alone.
    pub fn valid_exit_codes(mut self, codes: impl IntoIterator<Item = u32>) -> Self {
        self.valid_exit_codes = codes.into_iter().collect();
        self
    }

    fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables
            .iter()
            .map(|(name, variable)| match variable {
                Variable::Plain(value) => (name.as_str(), value.as_str()),
                Variable::Secret(value) => (name.as_str(), value.expose()),
            })
    }

    async fn run(&self, script: &Script, title: &str, context: &mut StepContext) -> Result<()> {
        let input = script.input(self.variables());
        let exit = context.execute(&script.command(), input.as_bytes()).await?;
        if exit
            .code()
            .is_some_and(|code| self.valid_exit_codes.contains(&code))
        {
            return Ok(());
        }
        let mut message = format!("{title} ended with {exit}");
        if self.valid_exit_codes != [0] {
            message += &format!("; the valid codes are {:?}", self.valid_exit_codes);
        }
        Err(Error::new(ErrorKind::CommandFailed, message))
    }
}

#[async_trait]
impl Provisioner for Shell {
    fn name(&self) -> String {
        let summary = match &self.code {
            Code::Inline(lines) => {
                let mut lines = lines.iter().flat_map(|text| text.lines()).map(str::trim);
                let is_command = |line: &&str| !line.is_empty() && !line.starts_with('#');
                lines.find(is_command).unwrap_or_default().to_owned()
            }
            Code::Files(paths) => {
                let names = paths.iter().filter_map(|path| path.file_name());
                names
                    .map(|name| name.to_string_lossy())
                    .collect::<Vec<_>>()
                    .join(", ")
            }
        };
        format!("shell: {summary}")
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        match &self.code {
            Code::Inline(lines) => {
                self.run(&Script::from_lines(lines), "the script", context)
                    .await
            }
            Code::Files(paths) => {
                for path in paths {
                    let bytes = tokio::fs::read(path).await;
                    let bytes = bytes.map_err(|cause| unreadable(path, &cause))?;
                    let script = Script::from_file(path, &bytes)?;
                    self.run(&script, &path.display().to_string(), context)
                        .await?;
                }
                Ok(())
            }
        }
    }

    fn validate(&self, problems: &mut Diagnostics) {
        let mut require = |path: &str, is_given: bool, message: &str| {
            if !is_given {
                problems.error(path, DiagnosticCode::MissingValue, message);
            }
        };
        match &self.code {
            Code::Inline(lines) => require("inline", !lines.is_empty(), "there is no line to run"),
            Code::Files(paths) => {
                require("scripts", !paths.is_empty(), "there is no script to run")
            }
        }
        let has_codes = !self.valid_exit_codes.is_empty();
        require(
            "valid_exit_codes",
            has_codes,
            "with no valid code the step can only fail",
        );

        if let Code::Files(paths) = &self.code {
            for (index, path) in paths.iter().enumerate() {
                problems.within(&format!("scripts[{index}]"), |problems| {
                    check_file(path, problems)
                });
            }
        }
        for (name, value) in self.variables() {
            if let Err(invalid) = check_variable(name, value) {
                problems.invalid("env", invalid);
            }
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        let secret = |variable: &Variable| match variable {
            Variable::Secret(secret) => Some(secret.clone()),
            Variable::Plain(_) => None,
        };
        self.variables.values().filter_map(secret).collect()
    }
}

fn check_file(path: &Path, problems: &mut Diagnostics) {
    match std::fs::read(path).map(|bytes| Script::from_file(path, &bytes)) {
        Ok(Ok(_)) => {}
        Ok(Err(not_text)) => problems.invalid("", not_text.message()),
        Err(cause) => problems.error("", DiagnosticCode::MissingFile, unreadable(path, &cause)),
    }
}

fn check_variable(name: &str, value: &str) -> Result<(), InvalidValue> {
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let invalid_name = |rule| Err(InvalidValue::new("variable name", name, rule));
    if !is_identifier {
        invalid_name("use letters, digits and underscores, with no digit first".to_owned())
    } else if name.starts_with(RESERVED_PREFIX) {
        invalid_name(format!(
            "names that start with {RESERVED_PREFIX} are the build's own"
        ))
    } else if value.contains('\0') {
        Err(InvalidValue::secret(
            &format!("value for {name}"),
            "it holds a NUL character",
        ))
    } else {
        Ok(())
    }
}
