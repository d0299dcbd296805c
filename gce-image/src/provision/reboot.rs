use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt, Exit};
use gcp_types::internal::Wait;
use gcp_types::{Diagnostics, Error, ErrorKind, GoDuration, Input, Result, async_trait};

use super::launcher::BOOT_ID_FILE;
use super::recovery::PROBE_LIMIT;
use super::{Length, Provisioner, StepContext};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// What a shell reports of a command that the shutdown's `TERM` ended.
const TERMINATED: u32 = 143;

/// A step that restarts a Linux guest, and ends when the guest answers with a new boot id.
///
/// So the next step never runs on a system that is still on its way down.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reboot {
    command: String,
    timeout: Length,
}

impl Reboot {
    /// Restarts the guest with `sudo shutdown -r now`.
    pub fn new() -> Self {
        Self {
            command: "sudo shutdown -r now".to_owned(),
            timeout: Length::default(),
        }
    }

    /// The line for the login shell that causes the restart, at once or after a while.
    pub fn command(mut self, line: impl Into<String>) -> Self {
        self.command = line.into();
        self
    }

    /// How long the guest may take from the command to its first answer after the restart. The
    /// default is 5 minutes.
    pub fn timeout(mut self, limit: impl Into<Input<GoDuration>>) -> Self {
        self.timeout = Length::of(limit);
        self
    }

    async fn request(&self, context: &mut StepContext) -> Result<()> {
        match context.execute(&Command::raw(&self.command), &[]).await {
            Ok(Exit::Code(code)) if code != 0 && code != TERMINATED => {
                let message = format!("the command ended with exit code {code}");
                Err(Error::new(ErrorKind::CommandFailed, message))
            }
            Err(error) if error.kind() != ErrorKind::Disconnected => Err(error),
            _ => Ok(()),
        }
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
        let restart = async {
            self.request(context).await?;
            wait_for_other_boot(&old_id, context).await
        };
        if let Ok(outcome) = tokio::time::timeout(limit, restart).await {
            return outcome;
        }
        let failure = match context.has_lost_guest() {
            true => "did not come back",
            false => "did not restart",
        };
        let message = format!("the guest {failure} within {}", GoDuration::from(limit));
        Err(Error::new(ErrorKind::Timeout, message))
    }

    fn validate(&self, problems: &mut Diagnostics) {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            problems.invalid("command", "it is blank, or holds a NUL character");
        }
        self.timeout.check_limit("timeout", problems);
    }
}

/// The caller's timeout is the only limit.
async fn wait_for_other_boot(old_id: &str, context: &mut StepContext) -> Result<()> {
    let mut wait = Wait::new("the guest to restart", Duration::MAX);
    loop {
        match boot_id(context).await {
            Ok(id) if id != old_id => return Ok(()),
            Ok(_) => wait.pause().await?,
            Err(_) => {
                wait.pause().await?;
                context.reconnect_within(Duration::MAX).await?;
            }
        }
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
