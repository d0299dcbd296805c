use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::internal::Wait;
use gcp_types::{Diagnostics, GoDuration, Input, Result, Secret, async_trait};

use super::shutdown::{check_line, request_shutdown};
use super::{Length, Provisioner, StepContext};
use crate::Inputs;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A last step after which the guest turns itself off.
///
/// The connection may be lost. The build does not stop the VM: it waits until the VM is
/// `TERMINATED`, and fails if a preemption, its host or another caller was the cause.
#[derive(Clone, Debug)]
#[must_use]
pub struct PowerOff {
    /// It may hold a password, so `Debug` must not show it.
    command: Secret,
    is_sysprep: bool,
    timeout: Length,
}

impl PowerOff {
    /// Runs a line in the login shell or in cmd.exe, such as `sudo shutdown -P now`.
    pub fn command(line: impl Into<String>) -> Self {
        Self {
            command: Secret::new(line.into()),
            is_sysprep: false,
            timeout: Length::default(),
        }
    }

    /// Generalises a Windows guest with `GCESysprep`, so that each VM made from the image gets an
    /// identity of its own.
    pub fn sysprep() -> Self {
        Self {
            is_sysprep: true,
            ..Self::command("GCESysprep")
        }
    }

    /// How long the guest may take over the command, and then again to be off. The default is
    /// 30 minutes.
    pub fn timeout(mut self, limit: impl Into<Input<GoDuration>>) -> Self {
        self.timeout = Length::of(limit);
        self
    }
}

#[async_trait]
impl Provisioner for PowerOff {
    fn name(&self) -> String {
        let name = if self.is_sysprep {
            "sysprep"
        } else {
            "power off"
        };
        name.to_owned()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        // GCESysprep waits for ever for a sysprep that has failed.
        let wait = Wait::new(
            "the command to end",
            self.timeout.get().unwrap_or(DEFAULT_TIMEOUT),
        );
        let ended = wait.run(request_shutdown(context, &self.command)).await;
        ended.map_err(|late| match self.is_sysprep {
            true => late.with_advice(r"see C:\Windows\System32\Sysprep\Panther\setuperr.log"),
            false => late,
        })?
    }

    fn validate(&self, problems: &mut Diagnostics) {
        check_line("command", self.command.expose(), problems);
        self.timeout.check_limit("timeout", problems);
    }

    fn guest_os(&self) -> Option<GuestOs> {
        self.is_sysprep.then_some(GuestOs::Windows)
    }

    fn power_off_timeout(&self) -> Option<Duration> {
        Some(self.timeout.get().unwrap_or(DEFAULT_TIMEOUT))
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let Self {
            command,
            is_sysprep,
            timeout: _,
        } = self;
        let inputs = Inputs::new("power-off").secret("command", command);
        Ok(Some(inputs.flag("sysprep", *is_sysprep)))
    }
}
