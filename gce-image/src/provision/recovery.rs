//! Puts the connection and the guest in order after a lost link or a script that was cut off.

use std::time::Duration;

use gcp_comm::{Command, Streams};
use gcp_types::Result;
use gcp_types::internal::Wait;

use super::StepContext;
use super::launcher::Launch;
use super::staging::Staging;

/// The command that tests a link. POSIX shells, cmd.exe and PowerShell all take it.
pub(crate) const PROBE: &str = "exit 0";

/// A link that takes longer than this over a trifle counts as dead.
pub(super) const PROBE_LIMIT: Duration = Duration::from_secs(15);

/// PowerShell and the task scheduler's module are slow to load on a busy guest.
const WINDOWS_TIDYING_LIMIT: Duration = Duration::from_secs(90);

/// A staged upload may be a large folder.
const STAGING_REMOVAL_LIMIT: Duration = Duration::from_secs(90);

/// What the steps so far have left unsettled.
#[derive(Debug, Default)]
pub(crate) struct Recovery {
    pub(super) doubts_link: bool,
    has_lost_guest: bool,
    pub(super) unfinished: Option<Unfinished>,
}

/// A script whose end was not seen, or an upload that is still staged.
#[derive(Clone, Debug)]
pub(super) enum Unfinished {
    Posix { launch: Launch, must_end: bool },
    Windows(Tidying),
    Upload(Staging),
}

/// The command that removes what the run of `script` has left.
#[derive(Clone, Debug)]
pub(super) struct Tidying {
    pub(super) script: String,
    pub(super) command: Command,
    pub(super) input: Vec<u8>,
}

impl StepContext {
    /// Whether the last try to connect again failed or was given up.
    pub(crate) fn has_lost_guest(&self) -> bool {
        self.recovery.has_lost_guest
    }

    pub(crate) fn note_power_off(&mut self) {
        self.is_off = true;
        self.recovery.has_lost_guest = true;
    }

    fn needs_recovery(&self) -> bool {
        self.recovery.doubts_link || self.recovery.unfinished.is_some()
    }

    /// Makes sure of a working connection, and that nothing is left of an unfinished script.
    pub(crate) async fn recover(&mut self) -> Result<()> {
        let mut wait = Wait::new("the guest to answer", self.reconnect_timeout);
        while let Err(error) = self.recover_on_this_link().await {
            wait.pause().await.map_err(|_| error)?;
            self.reconnect_within(wait.remaining()).await?;
        }
        Ok(())
    }

    /// Fails only if the guest does not answer.
    pub(crate) async fn recover_on_this_link(&mut self) -> Result<()> {
        if !self.needs_recovery() {
            return Ok(());
        }
        let (command, input, limit) = match self.recovery.unfinished.clone() {
            Some(Unfinished::Posix { launch, must_end }) => {
                let (command, input) = launch.tidying(must_end);
                (command, input, PROBE_LIMIT)
            }
            Some(Unfinished::Windows(tidying)) => {
                (tidying.command, tidying.input, WINDOWS_TIDYING_LIMIT)
            }
            Some(Unfinished::Upload(staging)) => {
                (staging.removal(), Vec::new(), STAGING_REMOVAL_LIMIT)
            }
            None => (Command::raw(PROBE), Vec::new(), PROBE_LIMIT),
        };
        let streams = Streams::new().stdin(input.as_slice());
        let exit = Wait::new("the guest to answer", limit)
            .run(self.communicator().execute(&command, streams))
            .await??;
        if let Some(path) = self.unremoved_script().filter(|_| !exit.success()) {
            self.log.warn(&format!(
                "{path} may stay in the image: its removal ended with {exit}"
            ));
        }
        self.recovery = Recovery::default();
        Ok(())
    }

    /// The path of a script whose run may have left something on the guest, or of a staged upload.
    pub(crate) fn unremoved_script(&self) -> Option<&str> {
        Some(match self.recovery.unfinished.as_ref()? {
            Unfinished::Posix { launch, .. } => &launch.files.script,
            Unfinished::Windows(tidying) => &tidying.script,
            Unfinished::Upload(staging) => staging.folder(),
        })
    }

    pub(crate) async fn reconnect_within(&mut self, limit: Duration) -> Result<()> {
        // Set first, since a timeout drops this future.
        self.recovery.has_lost_guest = true;
        self.connection.reopen_within(limit).await?;
        self.recovery.has_lost_guest = false;
        Ok(())
    }

    /// People pause to let a guest restart, so the connection is in doubt afterwards.
    pub(super) async fn pause(&mut self, length: Option<Duration>) {
        if let Some(length) = length.filter(|length| !length.is_zero()) {
            self.expect_disconnect();
            tokio::time::sleep(length).await;
        }
    }
}
