//! How a command ended, and what it wrote.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::capture::Capture;
use crate::{Command, Communicator, Error, ErrorKind, Result, Streams};

const BYTES_QUOTED_IN_ERRORS: usize = 2048;

/// How a command ended, as the guest reported it.
///
/// When no report arrives there is no `Exit`, but an error of the kind
/// [`Disconnected`](ErrorKind::Disconnected).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[must_use = "the command may have failed"]
pub enum Exit {
    /// The command exited with this code.
    Code(u32),
    /// A signal ended it. The name has no `SIG` in front: `KILL`, `TERM`.
    Signal(String),
}

impl Exit {
    /// Whether the exit code is 0.
    pub fn success(&self) -> bool {
        self.code() == Some(0)
    }

    /// The exit code, unless a signal ended the command.
    pub fn code(&self) -> Option<u32> {
        match self {
            Self::Code(code) => Some(*code),
            Self::Signal(_) => None,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(name) => write!(f, "signal {name}"),
        }
    }
}

/// A finished command with all that it wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the command may have failed"]
pub struct Output {
    exit: Exit,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Output {
    /// How the command ended.
    pub fn exit(&self) -> &Exit {
        &self.exit
    }

    /// Its standard output.
    pub fn stdout(&self) -> &[u8] {
        &self.stdout
    }

    /// Its standard error.
    pub fn stderr(&self) -> &[u8] {
        &self.stderr
    }

    pub(crate) async fn of(
        command: &Command,
        guest: &(impl Communicator + ?Sized),
    ) -> Result<Self> {
        let (mut stdout, mut stderr) = (
            Capture::instead_of("execute"),
            Capture::instead_of("execute"),
        );
        let streams = Streams::new().stdout(&mut stdout).stderr(&mut stderr);
        Ok(Self {
            exit: guest.execute(command, streams).await?,
            stdout: stdout.bytes,
            stderr: stderr.bytes,
        })
    }

    pub(crate) fn into_text_if_successful(self, command: &Command) -> Result<String> {
        if self.exit.success() {
            return Ok(String::from_utf8_lossy(&self.stdout).into_owned());
        }
        let mut message = format!("{} ended with {}", command.name(), self.exit);
        if let Some(last_words) = self
            .stderr
            .trim_ascii()
            .rchunks(BYTES_QUOTED_IN_ERRORS)
            .next()
        {
            message = format!("{message}: {}", String::from_utf8_lossy(last_words));
        }
        Err(Error::new(ErrorKind::CommandFailed, message))
    }
}
