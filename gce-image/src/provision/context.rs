use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use gcp_comm::{Command, Communicator, Exit, GuestOs, Streams, Target};
use gcp_types::internal::Wait;
use gcp_types::{CancelHandle, ErrorKind, Result};
use tokio::io::AsyncWrite;

use super::exit::judge;
use super::recovery::Recovery;
use super::{LastCommand, OutputStream, Request, StepLog};
use crate::engine::{Chore, Connection};
use crate::{Image, Resource};

/// What a [`Provisioner`](crate::Provisioner) works with: the guest, and the build around it.
#[derive(Debug)]
pub struct StepContext {
    pub(crate) connection: Connection,
    pub(crate) build_id: String,
    pub(crate) vm: Resource,
    pub(crate) source_image: Image,
    pub(crate) cancel: CancelHandle,
    pub(crate) log: StepLog,
    pub(crate) reconnect_timeout: Duration,
    pub(crate) recovery: Recovery,
    pub(crate) last_command: LastCommand,
    /// The most that the steps before this one have asked of Windows.
    pub(crate) earlier_request: Request,
    /// What has to run before a step powers the guest off.
    pub(crate) chores: Vec<Chore>,
    /// The VM is off. Unless the last step has failed, it went off in good order.
    pub(crate) is_off: bool,
}

impl StepContext {
    /// The open connection to the guest. What runs through it directly shows in no event.
    pub fn communicator(&self) -> &dyn Communicator {
        self.connection.communicator()
    }

    /// The kind of guest, and so of the shell that reads a raw command.
    pub fn guest_os(&self) -> GuestOs {
        self.communicator().guest_os()
    }

    /// Runs `command` with empty input, and reports its output as the step's. To read the output,
    /// use the [`communicator`](Self::communicator).
    ///
    /// # Errors
    ///
    /// [`CommandFailed`](ErrorKind::CommandFailed) unless it exits with 0. The error names the
    /// program, but no argument and nothing of a raw line. If it ends the step, the build adds the
    /// last lines of output.
    pub async fn run(&mut self, command: &Command) -> Result<()> {
        judge(&self.execute(command, &[]).await?, &[0], &command.name())
    }

    /// Runs `command` with `stdin` as its input, and reports its output as the step's.
    ///
    /// If the connection had died before the command was sent, it connects again first. An exit
    /// code other than 0 is not an error.
    pub async fn execute(&mut self, command: &Command, stdin: &[u8]) -> Result<Exit> {
        self.execute_watching(command, stdin, None).await
    }

    /// The same for a launcher, whose marker sets `has_started`.
    pub(super) async fn execute_watching(
        &mut self,
        command: &Command,
        stdin: &[u8],
        has_started: Option<&Arc<AtomicBool>>,
    ) -> Result<Exit> {
        let mut wait = Wait::new("the guest to take the command", self.reconnect_timeout);
        loop {
            self.last_command.begin(command, stdin);
            let outcome = self.execute_once(command, stdin, has_started).await;
            self.last_command.end(&outcome);
            match outcome {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    wait.pause().await.map_err(|_| error)?;
                    self.reconnect_within(wait.remaining()).await?;
                }
                outcome => return outcome,
            }
        }
    }

    async fn execute_once(
        &self,
        command: &Command,
        stdin: &[u8],
        has_started: Option<&Arc<AtomicBool>>,
    ) -> Result<Exit> {
        let mut stdout = self.log.writer(OutputStream::Stdout);
        if let Some(has_started) = has_started {
            stdout.watch_for_start(has_started);
        }
        let mut stderr = self.output(OutputStream::Stderr);
        let streams = Streams::new()
            .stdin(stdin)
            .stdout(&mut stdout)
            .stderr(&mut stderr);
        self.communicator().execute(command, streams).await
    }

    /// Closes the connection and waits for a new one, for as long as the step's
    /// [`reconnect_timeout`](crate::Provisioner::reconnect_timeout).
    pub async fn reconnect(&mut self) -> Result<()> {
        self.reconnect_within(self.reconnect_timeout).await
    }

    /// Says that the step may have cost the connection, so that it is tested before the next.
    pub fn expect_disconnect(&mut self) {
        self.recovery.doubts_link = true;
    }

    /// A writer whose lines become [`Event::Output`](crate::Event::Output), with secrets masked.
    ///
    /// A last line that has no line end is reported when the writer is dropped.
    pub fn output(&self, stream: OutputStream) -> impl AsyncWrite + Send + Unpin + use<> {
        self.log.writer(stream)
    }

    /// Reports `text`, which may have several lines, as the step's standard output.
    pub fn say(&self, text: &str) {
        self.log.writer(OutputStream::Stdout).push(text.as_bytes());
    }

    /// The guest's address and login, and the dialer that reaches it.
    pub fn target(&self) -> &Target {
        self.connection.target()
    }

    /// The guest's port that the connection goes to.
    pub fn port(&self) -> u16 {
        self.connection.port()
    }

    /// The build's [id](crate::Build::id).
    pub fn build_id(&self) -> &str {
        &self.build_id
    }

    /// The temporary VM.
    pub fn vm(&self) -> &Resource {
        &self.vm
    }

    /// The build's source, also when the VM has booted from a checkpoint.
    pub fn source_image(&self) -> &Image {
        &self.source_image
    }

    /// Fires when the build is cancelled, for work that a step runs outside its own future.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel.child()
    }
}
