//! The exit codes and output that a test gives to recorded commands.

use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use gcp_types::{Error, ErrorKind, Result};

use crate::guest::lock;

/// What the [recorder](crate::Guest::Recorder) replies to the commands that contain some text. Pass
/// it to [`Emulator::add_answer`](crate::Emulator::add_answer).
///
/// ```
/// use gcp_emulator::{Emulator, Guest, GuestAnswer};
///
/// # #[tokio::main] async fn main() -> gcp_emulator::Result<()> {
/// let emulator = Emulator::builder().guest(Guest::Recorder).start().await?;
/// emulator.add_answer(GuestAnswer::to("nginx -t").exit_code(1).stderr("no such file\n"))?;
/// # Ok(()) }
/// ```
///
/// The text is looked for in a command's line as it arrives, with its quotes; in its input and its
/// [PowerShell source](crate::GuestCommand::script); and in each uploaded file whose name is in one
/// of those. Of a script step of `gce-image`, only the script and the files that it names count.
///
/// When several answers match a command, the oldest is given. `Debug` leaves out the output.
#[derive(Clone)]
#[must_use = "an answer does nothing until it is added"]
pub struct GuestAnswer {
    text: String,
    pub(super) exit_code: u32,
    pub(super) stdout: Bytes,
    pub(super) stderr: Bytes,
    times: usize,
}

impl GuestAnswer {
    /// Answers every command that contains `text`, by default with exit code 0 and no output.
    pub fn to(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            exit_code: 0,
            stdout: Bytes::new(),
            stderr: Bytes::new(),
            times: usize::MAX,
        }
    }

    /// The code that the command ends with.
    pub fn exit_code(mut self, code: u32) -> Self {
        self.exit_code = code;
        self
    }

    /// What the command writes to its standard output.
    pub fn stdout(mut self, output: impl Into<Vec<u8>>) -> Self {
        self.stdout = output.into().into();
        self
    }

    /// What the command writes to its standard error.
    pub fn stderr(mut self, output: impl Into<Vec<u8>>) -> Self {
        self.stderr = output.into().into();
        self
    }

    /// Answers only this many commands, as for a step that passes when it is tried again.
    pub fn times(mut self, times: usize) -> Self {
        self.times = times;
        self
    }
}

impl fmt::Debug for GuestAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuestAnswer")
            .field("text", &self.text)
            .field("exit_code", &self.exit_code)
            .finish_non_exhaustive()
    }
}

/// The answers in force on all of an emulator's VMs, oldest first.
#[derive(Clone, Default)]
pub(in crate::guest) struct Answers(Arc<Mutex<Vec<GuestAnswer>>>);

impl Answers {
    pub(in crate::guest) fn add(&self, answer: GuestAnswer) -> Result<()> {
        let flaw = if answer.text.is_empty() {
            "it needs a text to look for"
        } else if answer.times == 0 {
            "times must be at least 1"
        } else {
            lock(&self.0).push(answer);
            return Ok(());
        };
        let message = format!("cannot add an answer to {:?}: {flaw}", answer.text);
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Gives the oldest answer whose text `is_found`, and counts that use of it.
    pub(super) fn take(&self, is_found: impl Fn(&str) -> bool) -> Option<GuestAnswer> {
        let mut answers = lock(&self.0);
        let answer = answers.iter_mut().find(|answer| is_found(&answer.text))?;
        answer.times -= 1;
        let answer = answer.clone();
        answers.retain(|answer| answer.times > 0);
        Some(answer)
    }
}
