//! What to run, kept as words until a communicator knows which shell will read them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use gcp_types::internal::shell_quote;

use crate::windows::line;
use crate::{Error, ErrorKind, Result};

/// A command for the guest's shell.
///
/// Every word arrives exactly as given, unless it was added by a method named `raw`. Arguments
/// and variables can be seen in the guest's process list, so send secrets on
/// [stdin](crate::Streams::stdin). `Debug` and errors show the program's name and nothing else.
///
/// It runs as the login user. To run as root, make `sudo` the program, as in
/// `Command::new("sudo").args(["-n", "systemctl", "restart", "nginx"])`. `sudo` drops most
/// variables, and logs its arguments in the guest.
#[derive(Clone, PartialEq, Eq)]
pub struct Command {
    words: Vec<Word>,
    variables: BTreeMap<String, String>,
    time_limit: Option<Duration>,
    pty: Option<bool>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Word {
    Literal(String),
    Raw(String),
    /// A script. It is always the first word.
    PowerShell(String),
}

impl Word {
    pub(crate) fn text(&self) -> &str {
        let (Self::Literal(text) | Self::Raw(text) | Self::PowerShell(text)) = self;
        text
    }

    pub(crate) fn as_literal(&self) -> Option<&str> {
        matches!(self, Self::Literal(_)).then(|| self.text())
    }
}

impl Command {
    /// Runs `program`, which the guest looks up on its `PATH`.
    pub fn new(program: impl Into<String>) -> Self {
        Self::starting_with(Word::Literal(program.into()))
    }

    /// Hands `line` to the guest's shell as it is, with its pipes, variables and wildcards.
    pub fn raw(line: impl Into<String>) -> Self {
        Self::starting_with(Word::Raw(line.into()))
    }

    /// Runs `script` in Windows PowerShell, or in `pwsh` on a POSIX guest.
    ///
    /// Arguments arrive in `$args`; the script cannot start with `param` or `using`. Output is
    /// UTF-8, progress is off, and input is read from `[Console]::OpenStandardInput()`. Without
    /// an `exit`, the code is 1 if the last statement failed, and else 0.
    pub fn powershell(script: impl Into<String>) -> Self {
        Self::starting_with(Word::PowerShell(script.into()))
    }

    fn starting_with(word: Word) -> Self {
        Self {
            words: vec![word],
            variables: BTreeMap::new(),
            time_limit: None,
            pty: None,
        }
    }

    /// Adds one argument.
    #[must_use]
    pub fn arg(self, argument: impl Into<String>) -> Self {
        self.args([argument])
    }

    /// Adds several arguments.
    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let words = arguments.into_iter().map(|text| Word::Literal(text.into()));
        self.words.extend(words);
        self
    }

    /// Adds text for the shell to interpret, such as `2>&1` or `*.log`.
    #[must_use]
    pub fn raw_arg(mut self, text: impl Into<String>) -> Self {
        self.words.push(Word::Raw(text.into()));
        self
    }

    /// Sets an environment variable. The server's `AcceptEnv` list has no say in this.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Kills the command and its children once it has run this long, and fails the call with
    /// [`Timeout`](ErrorKind::Timeout).
    ///
    /// The kill has the login user's rights, so it does not reach what runs under `sudo`, nor
    /// what has left the process group.
    #[must_use]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Runs the command on a pseudo-terminal, or without one, whatever the connector's default.
    ///
    /// A terminal merges standard error into standard output, turns `\n` into `\r\n`, and acts
    /// on control characters in the input. It is for text only.
    #[must_use]
    pub fn pty(mut self, wanted: bool) -> Self {
        self.pty = Some(wanted);
        self
    }

    /// What [`timeout`](Self::timeout) set, for a communicator to enforce.
    pub fn time_limit(&self) -> Option<Duration> {
        self.time_limit
    }

    /// What [`pty`](Self::pty) set, for a communicator to grant or refuse.
    pub fn wants_pty(&self) -> Option<bool> {
        self.pty
    }

    /// The line that makes a POSIX shell run this command.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput) for what no shell can take: a NUL character,
    /// or a variable whose name is not an identifier.
    pub fn posix_line(&self) -> Result<String> {
        self.check().map_err(|error| self.blame(error))?;
        if let [Word::PowerShell(script), rest @ ..] = self.words.as_slice() {
            return Ok(line::for_powershell("pwsh", script, rest, &self.variables));
        }
        let exports = (self.variables.iter())
            .map(|(name, value)| Cow::Owned(format!("export {name}={};", shell_quote(value))));
        let words = self.words.iter().map(|word| match word.as_literal() {
            Some(text) => shell_quote(text),
            None => Cow::Borrowed(word.text()),
        });
        Ok(exports.chain(words).collect::<Vec<_>>().join(" "))
    }

    /// The line that makes `cmd.exe` run this command.
    ///
    /// A raw line, or words that need no quotes, are the line itself. Anything else is started
    /// by PowerShell, so its program must be a file and not a built-in such as `echo`. A batch
    /// file started that way fails if an argument holds a character that is special to
    /// `cmd.exe`. Windows takes an empty variable for one that is not set. A raw line that starts
    /// with one `"` goes through PowerShell to a second `cmd.exe`, so that it keeps its quotes.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput) as for [`posix_line`](Self::posix_line), for a
    /// line break in a command with raw text, and for a line of over 8191 characters. That is
    /// about 2,850 characters of PowerShell, arguments and variables.
    pub fn windows_line(&self) -> Result<String> {
        self.check()
            .and_then(|()| line::for_cmd(&self.words, &self.variables))
            .map_err(|error| self.blame(error))
    }

    fn check(&self) -> Result<()> {
        let invalid = |why: String| Error::new(ErrorKind::InvalidInput, why);
        if let Some(name) = self.variables.keys().find(|name| !is_identifier(name)) {
            return Err(invalid(format!("{name:?} cannot name a variable"))
                .with_advice("use letters, digits and _, and do not start with a digit"));
        }
        let values = self.variables.values().map(String::as_str);
        let mut texts = self.words.iter().map(Word::text).chain(values);
        if texts.any(|text| text.contains('\0')) {
            return Err(invalid("it contains a NUL character".into())
                .with_advice("send binary data on stdin"));
        }
        Ok(())
    }

    /// Says in `error` which command it is about.
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.context(format!("running {}", self.name()))
    }

    /// What errors call this command: its program in backticks, or else only its kind, since a raw
    /// line or a script may hold secrets anywhere.
    pub fn name(&self) -> String {
        match self.words.first() {
            Some(Word::Literal(program)) => format!("`{}`", program.escape_debug()),
            Some(Word::PowerShell(_)) => "a PowerShell script".into(),
            _ => "a shell command".into(),
        }
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Command({})", self.name())
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_raw_words_reach_the_shell_unquoted() {
        let command = Command::new("my tool")
            .args(["-v", "$HOME", ""])
            .raw_arg("2>&1")
            .env("NAME", "it's");
        assert_eq!(
            command.posix_line().unwrap(),
            r"export NAME='it'\''s'; 'my tool' -v '$HOME' '' 2>&1"
        );
    }

    #[test]
    fn what_no_shell_can_take_is_refused() {
        let plain = || Command::new("env");
        let names = ["", "1A", "A-B", "A;B", "É"].map(|name| plain().env(name, "x"));
        let nuls = [plain().arg("a\0"), plain().env("A", "\0")];
        for command in names.into_iter().chain(nuls) {
            let error = command.posix_line().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.message().starts_with("running `env`: "), "{error}");
        }
    }

    #[test]
    fn debug_shows_no_argument_or_variable() {
        let command = Command::new("login").arg("hunter2").env("A", "hunter2");
        assert_eq!(format!("{command:?}"), "Command(`login`)");
        let raw = Command::raw("A=hunter2 login");
        assert_eq!(format!("{raw:?}"), "Command(a shell command)");
    }
}
