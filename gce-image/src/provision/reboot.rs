use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt};
use gcp_types::internal::Wait;
use gcp_types::{Diagnostics, Error, ErrorKind, GoDuration, Input, Result, Secret, async_trait};

use super::launcher::BOOT_ID_FILE;
use super::recovery::PROBE_LIMIT;
use super::shutdown::{check_line, request_shutdown};
use super::{Length, Provisioner, StepContext};
use crate::Inputs;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// A step that restarts a Linux guest, and ends when the guest answers with a new boot id.
///
/// So the next step never runs on a system that is still on its way down.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reboot {
    /// It may hold a password, so `Debug` must not show it.
    command: Secret,
    timeout: Length,
}

impl Reboot {
    /// Restarts the guest with `sudo shutdown -r now`.
    pub fn new() -> Self {
        Self {
            command: Secret::new("sudo shutdown -r now".to_owned()),
            timeout: Length::default(),
        }
    }

    /// The line for the login shell that causes the restart, at once or after a while.
    pub fn command(mut self, line: impl Into<String>) -> Self {
        self.command = Secret::new(line.into());
        self
    }

    /// How long the guest may take from the command to its first answer after the restart. The
    /// default is 5 minutes.
    pub fn timeout(mut self, limit: impl Into<Input<GoDuration>>) -> Self {
        self.timeout = Length::of(limit);
        self
    }
}

impl Default for Reboot {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Provisioner for Reboot {
    fn name(&self) -> String {
        "reboot".to_owned()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.expect_disconnect();
        context.recover().await?;
        let old_id = boot_id(context).await?;

        let limit = self.timeout.get().unwrap_or(DEFAULT_TIMEOUT);
        let mut wait = Wait::new("the guest to restart", limit);
        let late = |failure| format!("the guest {failure} within {}", GoDuration::from(limit));
        if let Ok(requested) = wait.run(request_shutdown(context, &self.command)).await {
            requested?;
            while let Ok(answer) = wait.run(boot_id(context)).await {
                if answer.as_ref().is_ok_and(|id| *id != old_id) {
                    return Ok(());
                }
                if wait.pause().await.is_err() {
                    break;
                }
                if answer.is_err() {
                    // It keeps its own time, so that it can say what stood in the way.
                    let reconnected = context.reconnect_within(wait.remaining()).await;
                    reconnected.map_err(|error| match error.kind() {
                        ErrorKind::Timeout => error.context(late("did not come back")),
                        _ => error.context("connecting after the restart"),
                    })?;
                }
            }
        }
        let failure = match context.has_lost_guest() {
            true => "did not come back",
            false => "did not restart",
        };
        Err(Error::new(ErrorKind::Timeout, late(failure)))
    }

    fn guest_os(&self) -> Option<gcp_comm::GuestOs> {
        Some(gcp_comm::GuestOs::Posix)
    }

    fn validate(&self, problems: &mut Diagnostics) {
        check_line("command", self.command.expose(), problems);
        self.timeout.check_limit("timeout", problems);
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let Self {
            command,
            timeout: _,
        } = self;
        Ok(Some(Inputs::new("reboot").secret("command", command)))
    }
}

async fn boot_id(context: &StepContext) -> Result<String> {
    let read = Command::new("cat").arg(BOOT_ID_FILE).timeout(PROBE_LIMIT);
    let output = context.communicator().run(&read.pty(false)).await;
    let output = output.map_err(|error| error.context("reading the boot id"))?;
    // The login shell's start-up files may have printed something first.
    let id = output.split_whitespace().next_back().map(str::to_owned);
    id.ok_or_else(|| Error::new(ErrorKind::Unsupported, "the guest shows no boot id"))
}
