//! What makes a guest Windows: its passwords, its WinRM settings and its way of going down.
//!
//! [`Windows`] wraps the sandbox or the recorder. A sandbox with PowerShell runs commands, and
//! reports those that change the machine. Otherwise the changes are read from the commands' text.

mod effect;
mod line;
mod passwords;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use gcp_types::{Error, ErrorKind, Result, async_trait};
use jiff::Timestamp;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::effect::Effect;
pub(super) use self::line::encoded_script;
use self::passwords::PasswordAgent;
use super::metadata::Accounts;
use super::recorder::{Answers, record};
use super::system::{Disk, Files, Hardware, PowerRequest, Process, System};
use super::{ActivityLog, winrm};

/// The account that runs the scripts in metadata.
pub(super) const SYSTEM: &str = "SYSTEM";
/// .NET counts time in ticks of 100 ns from the year 1.
const TICKS_AT_UNIX_EPOCH: i128 = 621_355_968_000_000_000;

/// What a Windows VM keeps from one boot to the next.
pub(crate) struct Installation {
    pub(super) winrm: winrm::Service,
    pub(super) passwords: PasswordAgent,
    /// Cancelled when the first boot's scripts have ended.
    pub(super) set_up: CancellationToken,
}

impl Installation {
    pub(crate) fn new(host_name: &str) -> Result<Self> {
        let winrm = winrm::Service::new(host_name).map_err(|error| {
            let message = format!("cannot make a certificate for VM {host_name}");
            Error::new(ErrorKind::Io, message).with_source(error)
        })?;
        Ok(Self {
            passwords: PasswordAgent::new(host_name, winrm.clone()),
            set_up: CancellationToken::new(),
            winrm,
        })
    }

    /// `going_down` is added to every wait between a request to go down and the event.
    pub(super) async fn boot(
        &self,
        disk: Arc<dyn Disk>,
        mut hardware: Hardware,
        going_down: Duration,
    ) -> io::Result<Arc<dyn System>> {
        let (power, plans) = unbounded_channel();
        let winrm = self.winrm.clone();
        let reporter = Reporter { winrm, power };
        hardware.windows = Some(reporter.clone());
        Ok(Arc::new(Windows {
            reporter,
            activity: hardware.activity.clone(),
            answers: hardware.answers.clone(),
            booted: Timestamp::now(),
            power: tokio::sync::Mutex::new(plans),
            going_down,
            inner: disk.boot(hardware).await?,
        }))
    }
}

/// A request to go down after a time, or `None` to withdraw one.
type PowerPlan = Option<(PowerRequest, Duration)>;

/// Carries out the commands that change the machine itself.
#[derive(Clone)]
pub(super) struct Reporter {
    winrm: winrm::Service,
    power: UnboundedSender<PowerPlan>,
}

impl Reporter {
    /// Takes a command's words, and ignores a command that changes nothing.
    pub(super) fn obey(&self, words: &[String]) {
        match Effect::of(words) {
            // Nobody listens once the boot is over.
            Some(Effect::Power(plan)) => drop(self.power.send(plan)),
            Some(Effect::Password { user, password }) => self.winrm.set_password(user, password),
            Some(Effect::AllowBasic(allow)) => self.winrm.allow_basic(allow),
            Some(Effect::AllowUnencrypted(allow)) => self.winrm.allow_unencrypted(allow),
            None => {}
        }
    }

    fn obey_text(&self, text: &str) {
        line::commands(text).for_each(|words| self.obey(&words));
    }

    /// A provisioning step's input is a line of JSON and then a script. Other input is only data.
    fn obey_sysprep_in_step(&self, input: &str) {
        if input.starts_with('{') {
            let commands = input.lines().filter_map(|it| line::commands(it).next());
            commands
                .filter(|words| effect::is_sysprep(words))
                .for_each(|words| self.obey(&words));
        }
    }
}

struct Windows {
    inner: Arc<dyn System>,
    reporter: Reporter,
    activity: ActivityLog,
    answers: Answers,
    booted: Timestamp,
    power: tokio::sync::Mutex<UnboundedReceiver<PowerPlan>>,
    going_down: Duration,
}

impl Windows {
    async fn planned_power_request(&self) -> PowerRequest {
        let mut plans = self.power.lock().await;
        let mut planned = None;
        loop {
            let due = async move {
                let Some((request, time)) = planned else {
                    return std::future::pending().await;
                };
                tokio::time::sleep_until(time).await;
                request
            };
            tokio::select! {
                request = due => return request,
                Some(plan) = plans.recv() => {
                    // As on Windows, a request does not replace one that is under way.
                    planned = plan.and_then(|(request, wait)| {
                        let time = Instant::now().checked_add(wait.saturating_add(self.going_down));
                        planned.or(time.map(|time| (request, time)))
                    });
                }
            }
        }
    }
}

#[async_trait]
impl System for Windows {
    async fn install_accounts(&self, accounts: &Accounts) -> io::Result<()> {
        self.inner.install_accounts(accounts).await
    }

    async fn authorized_keys(&self, user: &str) -> io::Result<String> {
        self.inner.authorized_keys(user).await
    }

    async fn spawn(self: Arc<Self>, user: &str, line: &str) -> io::Result<Process> {
        if self.inner.runs_windows_commands() {
            return Arc::clone(&self.inner).spawn(user, line).await;
        }
        let text = encoded_script(line).unwrap_or_else(|| line.to_owned());
        let output = if text.contains("LastBootUpTime") {
            let ticks = TICKS_AT_UNIX_EPOCH + self.booted.as_nanosecond() / 100;
            format!("{ticks}\r\n")
        } else {
            String::new()
        };
        let reporter = self.reporter.clone();
        let obey = move |input: &[u8]| {
            reporter.obey_text(&text);
            reporter.obey_sysprep_in_step(&String::from_utf8_lossy(input));
        };
        let (activity, answers) = (&self.activity, &self.answers);
        Ok(record(activity, answers, user, line, output, obey))
    }

    async fn spawn_script(self: Arc<Self>, key: &str) -> io::Result<Process> {
        if self.inner.runs_windows_commands() {
            return Arc::clone(&self.inner).spawn_script(key).await;
        }
        let reporter = self.reporter.clone();
        let obey = move |script: &[u8]| reporter.obey_text(&String::from_utf8_lossy(script));
        let (activity, answers) = (&self.activity, &self.answers);
        Ok(record(activity, answers, SYSTEM, key, String::new(), obey))
    }

    fn files(self: Arc<Self>) -> Arc<dyn Files> {
        Arc::clone(&self.inner).files()
    }

    fn takes_terminals(&self) -> bool {
        !self.inner.runs_windows_commands()
    }

    async fn power_request(&self) -> PowerRequest {
        tokio::select! {
            request = self.inner.power_request() => request,
            request = self.planned_power_request() => request,
        }
    }

    async fn stop_processes(&self) {
        self.inner.stop_processes().await;
    }

    async fn halt(self: Arc<Self>) {
        Arc::clone(&self.inner).halt().await;
    }
}
