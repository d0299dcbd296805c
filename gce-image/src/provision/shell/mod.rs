mod check;
mod inputs;
mod run;

use std::path::PathBuf;
use std::time::Duration;

use gcp_types::{Diagnostics, GoDuration, Input, Result, Secret, async_trait};

use super::code::Code;
use super::script::Script;
use super::variables::Variables;
use super::{Length, Provisioner, StepContext};
use crate::Inputs;

/// A step that runs scripts on the guest, as the login user.
///
/// A script's `#!` line picks its interpreter. Its standard input is empty. Byte order marks and
/// CRLF line ends are removed on the way.
///
/// Redirect the output of a program that the script leaves running, or its next write fails.
#[derive(Clone, Debug)]
#[must_use]
pub struct Shell {
    code: Code,
    variables: Variables,
    valid_exit_codes: Vec<u32>,
    sudo: bool,
    /// It often holds a password, so `Debug` must not show it.
    execute_command: Option<Secret>,
    env_var_format: Option<String>,
    use_env_var_file: bool,
    inline_shebang: Option<String>,
    remote_folder: String,
    remote_file: Option<String>,
    remote_path: Option<String>,
    binary: bool,
    expect_disconnect: bool,
    skip_clean: bool,
    start_retry_timeout: Length,
    pause_after: Length,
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
            variables: Variables::default(),
            valid_exit_codes: vec![0],
            sudo: false,
            execute_command: None,
            env_var_format: None,
            use_env_var_file: false,
            inline_shebang: None,
            remote_folder: "/tmp".to_owned(),
            remote_file: None,
            remote_path: None,
            binary: false,
            expect_disconnect: false,
            skip_clean: false,
            start_retry_timeout: Length::default(),
            pause_after: Length::default(),
        }
    }

    /// Sets an environment variable. The value arrives unchanged, whatever it holds.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.set(name, value);
        self
    }

    /// Sets an environment variable whose value is masked in the whole build's output.
    pub fn secret_env(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.variables.set_secret(name, value);
        self
    }

    /// The exit codes that count as success. The default is 0 alone.
    pub fn valid_exit_codes(mut self, codes: impl IntoIterator<Item = u32>) -> Self {
        self.valid_exit_codes = codes.into_iter().collect();
        self
    }

    /// Runs the script as root with its variables, which stay out of `sudo`'s log. The login user
    /// must need no password for that.
    pub fn sudo(mut self, as_root: bool) -> Self {
        self.sudo = as_root;
        self
    }

    /// The line for the login shell that runs the script, such as
    /// `sudo -S sh -c '{{.Vars}} {{.Path}}'`.
    ///
    /// `{{.Path}}` is the script, `{{.Vars}}` the variables' assignments and `{{.EnvVarFile}}`
    /// their [file](Self::use_env_var_file). A line with neither of the last two gets the variables
    /// in its environment. `{{.Vars}}` shows in the guest's process list and in `sudo`'s log.
    pub fn execute_command(mut self, line: impl Into<String>) -> Self {
        self.execute_command = Some(Secret::new(line.into()));
        self
    }

    /// How each variable is written in `{{.Vars}}` and in their file: `%s` for the name, then `%s`
    /// for the value. The default is `%s='%s' `, and with a file `export %s='%s'` and a line end.
    ///
    /// A `'` in a value becomes `'"'"'`. A format that puts the value in single quotes is escaped
    /// to suit the quotes around `{{.Vars}}`. Any other is pasted in as it is.
    pub fn env_var_format(mut self, format: impl Into<String>) -> Self {
        self.env_var_format = Some(format.into());
        self
    }

    /// Writes the variables to a file of mode 0600, which is read before the script starts.
    pub fn use_env_var_file(mut self, uses_file: bool) -> Self {
        self.use_env_var_file = uses_file;
        self
    }

    /// The interpreter of inline lines, such as `/bin/bash -eu`. It wins over their own `#!` line.
    pub fn inline_shebang(mut self, interpreter: impl Into<String>) -> Self {
        self.inline_shebang = Some(interpreter.into());
        self
    }

    /// The guest's folder for the step's files, which must exist. The default is `/tmp`.
    pub fn remote_folder(mut self, folder: impl Into<String>) -> Self {
        self.remote_folder = folder.into();
        self
    }

    /// The script's name in the [remote folder](Self::remote_folder). The default is random.
    pub fn remote_file(mut self, name: impl Into<String>) -> Self {
        self.remote_file = Some(name.into());
        self
    }

    /// The script's whole path on the guest.
    pub fn remote_path(mut self, path: impl Into<String>) -> Self {
        self.remote_path = Some(path.into());
        self
    }

    /// Sends the script byte for byte, as a compiled program or a self-extracting archive needs.
    pub fn binary(mut self, is_binary: bool) -> Self {
        self.binary = is_binary;
        self
    }

    /// Counts a connection that is lost while the script runs as success.
    ///
    /// The next step connects again. Nothing waits for a restart: [`Reboot`](crate::Reboot) does.
    pub fn expect_disconnect(mut self, is_expected: bool) -> Self {
        self.expect_disconnect = is_expected;
        self
    }

    /// Leaves the script and the file of variables on the guest, and so perhaps in the image.
    pub fn skip_clean(mut self, keeps_files: bool) -> Self {
        self.skip_clean = keeps_files;
        self
    }

    /// How long to wait for a lost connection to come back before a script can start. The default
    /// is the build's connect timeout.
    pub fn start_retry_timeout(mut self, limit: impl Into<Input<GoDuration>>) -> Self {
        self.start_retry_timeout = Length::of(limit);
        self
    }

    /// Waits this long after the last script has succeeded.
    pub fn pause_after(mut self, pause: impl Into<Input<GoDuration>>) -> Self {
        self.pause_after = Length::of(pause);
        self
    }
}

#[async_trait]
impl Provisioner for Shell {
    fn name(&self) -> String {
        format!("shell: {}", self.code.summary())
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        match &self.code {
            Code::Inline(lines) => {
                let script = Script::from_lines(lines, self.inline_shebang.as_deref(), self.binary);
                self.run(&script, "the script", context).await?;
            }
            Code::Files(paths) => {
                for path in paths {
                    let script = Script::read(path, self.binary).await?;
                    self.run(&script, &path.display().to_string(), context)
                        .await?;
                }
            }
        }
        context.pause(self.pause_after.get()).await;
        Ok(())
    }

    fn guest_os(&self) -> Option<gcp_comm::GuestOs> {
        Some(gcp_comm::GuestOs::Posix)
    }

    fn validate(&self, problems: &mut Diagnostics) {
        self.check(problems);
    }

    fn reconnect_timeout(&self) -> Option<Duration> {
        self.start_retry_timeout.get()
    }

    fn secrets(&self) -> Vec<Secret> {
        self.variables.secrets()
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        self.script_inputs().await.map(Some)
    }
}
