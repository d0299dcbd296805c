use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt, GuestOs};
use gcp_types::internal::Wait;
use gcp_types::{Diagnostics, Error, ErrorKind, GoDuration, Input, Result, Secret, async_trait};

use crate::Inputs;
use crate::provision::shutdown::{check_line, request_shutdown};
use crate::provision::{Length, Provisioner, StepContext};

const DEFAULT_COMMAND: &str = r#"shutdown /r /f /t 0 /c "image build restart""#;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// PowerShell starts slowly on a system that has just booted.
const QUESTION_LIMIT: Duration = Duration::from_secs(60);

const SERVICING: &str =
    r"HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion\Component Based Servicing";
const SERVICING_KEYS: [&str; 3] = ["RebootPending", "PackagesPending", "RebootInProgress"];

const PRINT_BOOT: &str = "$ErrorActionPreference = 'Stop'
(Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToUniversalTime().Ticks
[DateTime]::UtcNow.Ticks";
const PRINT_EXISTING: &str = "$ErrorActionPreference = 'Stop'
$args | Where-Object { Test-Path $_ }";

/// A step that restarts a Windows guest, and ends when the guest answers with a new boot time.
///
/// So the next step never runs on a system that is still on its way down.
#[derive(Clone, Debug)]
#[must_use]
pub struct WindowsRestart {
    /// The commands may hold a password, so `Debug` must not show them.
    command: Secret,
    check_command: Option<Secret>,
    checks_registry: Option<bool>,
    registry_keys: Option<Vec<String>>,
    timeout: Length,
}

impl WindowsRestart {
    /// Restarts the guest with `shutdown /r /f /t 0`.
    pub fn new() -> Self {
        Self {
            command: Secret::new(DEFAULT_COMMAND.to_owned()),
            check_command: None,
            checks_registry: None,
            registry_keys: None,
            timeout: Length::default(),
        }
    }

    /// The line for cmd.exe that causes the restart, at once or after a while.
    pub fn command(mut self, line: impl Into<String>) -> Self {
        self.command = Secret::new(line.into());
        self
    }

    /// A line for cmd.exe that runs after the restart. The step waits for it to end, and an exit
    /// code other than 0 is a warning.
    pub fn check_command(mut self, line: impl Into<String>) -> Self {
        self.check_command = Some(Secret::new(line.into()));
        self
    }

    /// Also waits while the registry shows that Windows is installing updates, through any further
    /// restarts that they cause.
    pub fn check_registry(mut self, checks: bool) -> Self {
        self.checks_registry = Some(checks);
        self
    }

    /// The same with keys of your own, such as `HKLM:\SOFTWARE\Acme\Installing`, in place of
    /// those. The step waits while any of them exists.
    pub fn registry_keys(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.registry_keys = Some(keys.into_iter().map(Into::into).collect());
        self
    }

    /// How long the guest may take from the command to the end of the checks. The default is
    /// 5 minutes.
    pub fn timeout(mut self, limit: impl Into<Input<GoDuration>>) -> Self {
        self.timeout = Length::of(limit);
        self
    }

    fn awaited_keys(&self) -> Vec<String> {
        match (&self.registry_keys, self.checks_registry) {
            (Some(keys), _) => keys.clone(),
            (None, Some(true)) => SERVICING_KEYS
                .map(|key| format!(r"{SERVICING}\{key}"))
                .into(),
            (None, _) => Vec::new(),
        }
    }

    /// Moves `stage` on as far as the guest's answers allow.
    async fn advance(&self, stage: &mut Stage, context: &mut StepContext) -> Result<()> {
        if let Stage::Restarting(old) = stage {
            if !Boot::read(context, QUESTION_LIMIT).await?.follows(old) {
                return Ok(());
            }
            *stage = Stage::Checking;
        }
        if let (Stage::Checking, Some(line)) = (&stage, &self.check_command) {
            let exit = context.execute(&Command::raw(line.expose()), &[]).await?;
            if !exit.success() {
                let message = format!("the restart's check command ended with {exit}");
                context.log.warn(&message);
            }
            *stage = Stage::Servicing(None);
        }
        *stage = match self.existing_key(context).await? {
            None => Stage::Ready,
            key => Stage::Servicing(key),
        };
        Ok(())
    }

    async fn existing_key(&self, context: &StepContext) -> Result<Option<String>> {
        let keys = self.awaited_keys();
        if keys.is_empty() {
            return Ok(None);
        }
        let test = Command::powershell(PRINT_EXISTING).args(keys);
        let test = test.timeout(QUESTION_LIMIT).pty(false);
        let output = context.communicator().run(&test).await;
        let output = output.map_err(|error| error.context("reading the registry"))?;
        let mut keys = output.lines().map(str::trim);
        Ok(keys.find(|key| !key.is_empty()).map(str::to_owned))
    }
}

impl Default for WindowsRestart {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Provisioner for WindowsRestart {
    fn name(&self) -> String {
        "windows-restart".to_owned()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.last_command.is_followed = true;
        context.expect_disconnect();
        context.recover().await?;
        let mut stage = Stage::Restarting(Boot::read(context, DEFAULT_TIMEOUT).await?);

        let limit = self.timeout.get().unwrap_or(DEFAULT_TIMEOUT);
        let mut wait = Wait::new("the guest to restart", limit);
        let late = |failure: &str| format!("{failure} within {}", GoDuration::from(limit));
        let mut last_failure = None;
        if let Ok(requested) = wait.run(request_shutdown(context, &self.command)).await {
            requested?;
            while let Ok(answer) = wait.run(self.advance(&mut stage, context)).await {
                if matches!(stage, Stage::Ready) {
                    // Updates may yet restart it again.
                    context.expect_disconnect();
                    return Ok(());
                }
                last_failure = answer.err();
                if wait.pause().await.is_err() {
                    break;
                }
                if last_failure.is_some() {
                    let reconnected = context.reconnect_within(wait.remaining()).await;
                    reconnected.map_err(|error| match error.kind() {
                        ErrorKind::Timeout => error.context(late(GONE)),
                        _ => error.context("connecting after the restart"),
                    })?;
                }
            }
        }
        let error = Error::new(ErrorKind::Timeout, late(&stage.failure()));
        let details = last_failure.iter().map(|failure| failure.message());
        Err(details.fold(error, Error::with_detail))
    }

    fn validate(&self, problems: &mut Diagnostics) {
        check_line("command", self.command.expose(), problems);
        if let Some(line) = &self.check_command {
            check_line("check_command", line.expose(), problems);
        }
        if self.registry_keys.is_some() && self.checks_registry == Some(false) {
            problems.invalid("registry_keys", "has no effect, as check_registry is false");
        }
        for key in self.registry_keys.iter().flatten() {
            // Without a drive it would be a file's name, and the wait would pass at once.
            if !key.contains(':') || key.contains(char::is_control) {
                let rule = format!(r"{key:?} is not a PowerShell path such as HKLM:\SOFTWARE\Acme");
                problems.invalid("registry_keys", rule);
            }
        }
        self.timeout.check_limit("timeout", problems);
    }

    fn guest_os(&self) -> Option<GuestOs> {
        Some(GuestOs::Windows)
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let Self {
            command,
            check_command,
            // These two give the keys.
            checks_registry: _,
            registry_keys: _,
            timeout: _,
        } = self;
        let inputs = Inputs::new("windows-restart")
            .secret("command", command)
            .secrets("check_command", check_command)
            .each("registry_key", self.awaited_keys());
        Ok(Some(inputs))
    }
}

const GONE: &str = "the guest did not come back";

/// What the step is waiting for.
enum Stage {
    Restarting(Boot),
    Checking,
    /// With the key that was last seen.
    Servicing(Option<String>),
    Ready,
}

impl Stage {
    fn failure(&self) -> String {
        match self {
            Self::Restarting(_) => "the guest did not restart".to_owned(),
            Self::Servicing(Some(key)) => format!("the registry key {key} did not go away"),
            _ => "the guest restarted, but its checks did not end".to_owned(),
        }
    }
}

/// In ticks of the guest's clock.
#[derive(Debug)]
struct Boot {
    time: u64,
    uptime: u64,
}

impl Boot {
    async fn read(context: &StepContext, limit: Duration) -> Result<Self> {
        let print = Command::powershell(PRINT_BOOT).timeout(limit).pty(false);
        let output = context.communicator().run(&print).await;
        let output = output.map_err(|error| error.context("reading the boot time"))?;
        Self::parse(&output)
            .ok_or_else(|| Error::new(ErrorKind::Unsupported, "the guest shows no boot time"))
    }

    fn parse(output: &str) -> Option<Self> {
        let lines = output.trim_start_matches('\u{feff}').lines();
        let mut ticks = lines.filter_map(|line| line.trim().parse::<u64>().ok());
        let time = ticks.next()?;
        let uptime = ticks.next().map_or(0, |now| now.saturating_sub(time));
        Some(Self { time, uptime })
    }

    /// Setting the clock moves the boot time a little. A restart moves it by the whole uptime.
    fn follows(&self, old: &Self) -> bool {
        self.time.abs_diff(old.time) > old.uptime / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrected_clock_does_not_pass_for_a_restart() {
        let boot = |output| Boot::parse(output).unwrap();
        let old = boot("\u{feff}5000\r\n5600\r\n");
        assert!(!boot("5000\r\n5700\r\n").follows(&old));
        assert!(!boot("5002\r\n5700\r\n").follows(&old));
        assert!(boot("5650\r\n5700\r\n").follows(&old));
        assert!(Boot::parse("Access is denied.").is_none());
    }

    #[test]
    fn keys_of_your_own_replace_the_usual_ones_in_either_order() {
        let (restart, own) = (WindowsRestart::new, [r"HKLM:\A"]);
        assert_eq!(restart().check_registry(true).awaited_keys().len(), 3);
        assert_eq!(restart().check_registry(false).awaited_keys(), [""; 0]);
        for step in [
            restart().registry_keys(own),
            restart().registry_keys(own).check_registry(true),
            restart().check_registry(true).registry_keys(own),
        ] {
            assert_eq!(step.awaited_keys(), own);
        }

        let mut problems = Diagnostics::new();
        restart()
            .registry_keys(own)
            .check_registry(false)
            .validate(&mut problems);
        assert_eq!(
            problems.to_string(),
            "registry_keys: has no effect, as check_registry is false"
        );
    }
}
