use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::{Diagnostics, GoDuration, Input, Result, Secret, async_trait};

use super::launcher::{Launch, Names, Start};
use super::scripts::{Language, Scripts, setters};
use crate::provision::Length;
use crate::provision::code::Code;
use crate::provision::template::{Placeholder, Values, VariableFormat};
use crate::{Inputs, Provisioner, StepContext};

/// A step that runs batch files on a Windows guest with cmd.exe, as the login user.
///
/// A batch file goes on after a command that fails, and its exit code is that of its last command.
/// It is saved as UTF-8 with CRLF line ends, and its standard input is empty.
#[derive(Clone, Debug)]
#[must_use]
pub struct WindowsShell {
    scripts: Scripts,
}

impl WindowsShell {
    /// Runs `lines` as one batch file.
    pub fn inline(lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Code::Inline(lines.into_iter().map(Into::into).collect()))
    }

    fn new(code: Code) -> Self {
        let scripts = Scripts::new(code);
        Self { scripts }
    }

    setters!();

    /// The line for cmd.exe that runs the script, such as `{{.Vars}}"{{.Path}}" /quiet`.
    ///
    /// `{{.Path}}` is the script. `{{.Vars}}` is empty, since the variables are in the line's
    /// environment, unless there is an [`env_var_format`](Self::env_var_format).
    pub fn execute_command(mut self, line: impl Into<String>) -> Self {
        self.scripts.execute_command = Some(Secret::new(line.into()));
        self
    }

    /// Sets the variables by `{{.Vars}}` instead, with `%s` for a name and then `%s` for its value,
    /// as in `set "%s=%s" && `. Values are pasted in as they are, for cmd.exe to interpret.
    pub fn env_var_format(mut self, format: impl Into<String>) -> Self {
        self.scripts.env_var_format = Some(format.into());
        self
    }

    fn assignments(&self) -> Result<String> {
        let Some(format) = &self.scripts.env_var_format else {
            return Ok(String::new());
        };
        let (format, variables) = (
            VariableFormat::parse(format)?,
            self.scripts.variables.iter(),
        );
        Ok(variables
            .map(|(name, value)| format.paste(name, value))
            .collect())
    }
}

impl Language for WindowsShell {
    const EXTENSIONS: &[&str] = &["bat", "cmd"];

    /// cmd.exe misses labels in a file whose lines end in a bare LF.
    fn prepare(text: String) -> String {
        text.lines().flat_map(|line| [line, "\r\n"]).collect()
    }

    fn launch(&self, names: Names, path: String) -> Result<Launch<'_>> {
        let vars = self.assignments()?;
        let line = match self.scripts.command()? {
            Some(line) => line.fill_bare(&Values::bare(&path, &vars)),
            None => format!(r#"{vars}"%GCE_IMAGE_SCRIPT%""#),
        };
        Ok(Launch {
            names,
            path,
            // cmd.exe would take the mark for a part of the first command.
            is_marked: false,
            start: Start::Line(line),
            variables: self.scripts.environment(),
            variables_file: None,
            account: None,
            keeps_files: self.scripts.skip_clean,
        })
    }
}

#[async_trait]
impl Provisioner for WindowsShell {
    fn name(&self) -> String {
        format!("windows-shell: {}", self.scripts.code.summary())
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        self.scripts.run(self, context).await
    }

    fn validate(&self, problems: &mut Diagnostics) {
        self.scripts.check::<Self>(problems);
        if self.scripts.env_var_format.is_some()
            && matches!(self.scripts.command(), Ok(Some(line)) if !line.has(Placeholder::Vars))
        {
            problems.invalid("env_var_format", "execute_command has no {{.Vars}} for it");
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        self.scripts.variables.secrets()
    }

    fn reconnect_timeout(&self) -> Option<Duration> {
        self.scripts.start_retry_timeout.get()
    }

    fn guest_os(&self) -> Option<GuestOs> {
        Some(GuestOs::Windows)
    }

    fn runs_sysprep(&self) -> bool {
        self.scripts.run_sysprep()
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let Self { scripts } = self;
        scripts.inputs::<Self>("windows-shell").await.map(Some)
    }
}
