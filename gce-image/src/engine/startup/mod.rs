//! The guest's start: its startup script, then the login.

mod channel;
mod follow;
mod log;
mod rerun;
mod transcript;
mod windows;
mod wrapper;

use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};
use jiff::Timestamp;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use self::follow::Follower;
use self::log::Log;
pub(super) use self::rerun::{FinishedMark, LooseEnds};
use self::wrapper::{RETIRED, Wrapper};
use super::blueprint::Metadata;
use super::launch::RunningVm;
use super::login::GuestLogin;
use super::preflight::Findings;
use super::{Connection, Event, Job, Phase};
use crate::google::{Object, upload_text};
use crate::{HostKeyCheck, StartupScript};

const STATUS_KEY: &str = "startup-script-status";
const SPECIALIZE_KEYS: &str = "sysprep-specialize-script-";
const LOG_KEY: &str = "startup-script-log-dest";

/// For the log's upload, and for a command that makes or removes the mark.
const CHORE_LIMIT: Duration = Duration::from_secs(30);
/// The wait ends up to this long before the build does, to save the log and read the serial port.
const LAST_MOMENTS: Duration = Duration::from_secs(45);
/// How much later than the build's deadline its resources may expire.
const EXPIRY_ROUNDING: Duration = Duration::from_secs(2);

impl Job {
    /// Puts the script that counts into the caller's metadata, and checks the keys about it.
    pub(super) async fn read_startup_script(&self, metadata: &mut Metadata) -> Result<()> {
        self.config.startup_script.put_into(metadata).await?;
        log_destination(metadata).map(drop)
    }

    pub(super) fn add_startup_script(&self, findings: &Findings, metadata: &mut Metadata) {
        if let Some((wrapper, script)) = self.wrapper(findings).zip(script(findings)) {
            metadata.insert(StartupScript::KEY.to_owned(), wrapper.around(script));
            metadata
                .entry("enable-guest-attributes".to_owned())
                .or_insert_with(|| "TRUE".to_owned());
        }
    }

    /// For a VM that boots from a checkpoint: what runs once has run, on an earlier VM.
    pub(super) fn retire_scripts(&self, findings: &Findings, metadata: &mut Metadata) {
        if self.wrapper(findings).is_some() {
            metadata.insert(StartupScript::KEY.to_owned(), RETIRED.to_owned());
        }
        if let Some(status) = metadata.get_mut(STATUS_KEY) {
            "done".clone_into(status);
        }
        metadata.retain(|key, _| !key.starts_with(SPECIALIZE_KEYS));
    }

    fn wrapper(&self, findings: &Findings) -> Option<Wrapper> {
        let is_wanted = self.config.startup_script.is_wrapped && status(findings) != Some("done");
        (is_wanted && script(findings).is_some() && !findings.source.is_windows())
            .then(|| Wrapper::new(self.ownership.id()))
    }

    /// Waits until the guest is ready for the steps. A build with no communicator gets no
    /// connection.
    pub(super) async fn reach_guest(
        &self,
        vm: &RunningVm,
        findings: &Findings,
        login: &GuestLogin,
    ) -> Result<(Option<Connection>, LooseEnds)> {
        self.enter(Phase::Connect);
        let wrapper = self.wrapper(findings);
        // The keys do not wait for the script, which may itself be waiting for one of their users.
        let keys_added = SetOnce::new();
        let add_keys = async {
            self.add_late_keys(&vm.resource, login.plan()).await?;
            keys_added.set(()).ok();
            Ok(())
        };
        let awaited = self.await_script(vm, findings, login, &keys_added, wrapper.as_ref());
        let (connection, ()) = tokio::try_join!(Box::pin(awaited), Box::pin(add_keys))?;
        let connect = async {
            match connection {
                None => Box::pin(self.connect_or_show_console(vm, login)).await,
                open => Ok(open),
            }
        };
        let Some(wrapper) = wrapper else {
            return Ok((connect.await?, LooseEnds::default()));
        };
        self.prevent_rerun(&vm.resource, &wrapper, connect).await
    }

    /// The same for a VM that boots from a checkpoint. As after any reboot, no script is awaited.
    pub(super) async fn reach_resumed_guest(
        &self,
        vm: &RunningVm,
        login: &GuestLogin,
    ) -> Result<Option<Connection>> {
        self.enter(Phase::Connect);
        self.add_late_keys(&vm.resource, login.plan()).await?;
        self.connect_or_show_console(vm, login).await
    }

    async fn connect_or_show_console(
        &self,
        vm: &RunningVm,
        login: &GuestLogin,
    ) -> Result<Option<Connection>> {
        match self.connect(vm, login).await {
            Err(error) => Err(self.with_serial_tail(error).await),
            connection => connection,
        }
    }

    /// Gives the connection, if the wait took one.
    #[tracing::instrument(skip_all)]
    async fn await_script(
        &self,
        vm: &RunningVm,
        findings: &Findings,
        login: &GuestLogin,
        keys_added: &SetOnce<()>,
        wrapper: Option<&Wrapper>,
    ) -> Result<Option<Connection>> {
        let destination = log_destination(&findings.metadata)?;
        if findings.source.is_windows() && script(findings).is_some() {
            let message = "Windows does not run startup-script; use windows-startup-script-ps1";
            self.warn(message.to_owned());
        }
        let follows_runner =
            findings.source.is_windows() && self.config.startup_script.is_awaited_on_windows;
        let is_awaited = match status(findings) {
            Some(status) => status != "done",
            None => wrapper.is_some() || follows_runner,
        };
        if !is_awaited {
            if self.may_outrun_set_up(findings) {
                let message = "the login may get in before Windows' set-up restarts the guest, \
                               which would cut a step short; await the startup scripts \
                               (awaited_on_windows, or wrap_startup_script = true in a template)";
                self.warn(message.to_owned());
            }
            if destination.is_some() {
                self.warn(format!("{LOG_KEY} gets no log, since no script is awaited"));
            }
            return Ok(None);
        }

        self.events.send(Event::AwaitingStartupScript {});
        let started = Instant::now();
        let (limit, setting) = self.script_limit();
        let mut follower = Follower::new(self, vm, login, keys_added, wrapper);
        if findings.source.is_windows() {
            follower.follow_windows(follows_runner);
        }
        let wait = Wait::new("the startup script to finish", limit);
        let outcome = match wait.run(follower.until_the_end()).await {
            Ok(Err(error)) if error.kind() == ErrorKind::CommandFailed => {
                Err(follower.log.add_tail_to(error))
            }
            Ok(outcome) => outcome,
            Err(late) => {
                let late = late.with_advice(format!(
                    "raise timeouts.{setting}, or check that the image has Google's guest agent"
                ));
                Err(self.with_serial_tail(follower.log.add_tail_to(late)).await)
            }
        };
        if let Some(destination) = &destination {
            self.upload_log(&follower.log, destination).await;
        }
        outcome?;
        self.events
            .send(Event::startup_script_finished(started.elapsed()));
        Ok(follower.into_connection())
    }

    /// A specialize script can make the caller's account before the restart of the first boot. The
    /// agent's passwords and the published identity come only after it.
    fn may_outrun_set_up(&self, findings: &Findings) -> bool {
        let (access, mut keys) = (&self.config.access, findings.metadata.keys());
        findings.source.is_windows()
            && access.connects
            && access.login.is_some()
            && access.pause_before_connecting().is_zero()
            && !matches!(access.host_keys, HostKeyCheck::RequirePublished)
            && keys.any(|key| key.starts_with(SPECIALIZE_KEYS))
    }

    /// How long the script may take, and the timeout that says so.
    fn script_limit(&self) -> (Duration, &'static str) {
        let until_expiry = Timestamp::now().duration_until(self.ownership.expires());
        let left = Duration::try_from(until_expiry).unwrap_or_default();
        let left = left.saturating_sub(EXPIRY_ROUNDING);
        let left = Duration::from_secs((left - (left / 4).min(LAST_MOMENTS)).as_secs());
        match self.config.timeouts.startup_script() {
            Some(limit) if limit < left => (limit, "startup_script"),
            // Too little is left to give any of it up.
            _ if left.is_zero() => (self.config.timeouts.whole_build(), "whole_build"),
            _ => (left, "whole_build"),
        }
    }

    async fn upload_log(&self, log: &Log, object: &Object) {
        let text = log.text();
        let upload = upload_text(self.compute.cloud(), object, &text);
        let wait = Wait::new(format!("the upload to {object}"), CHORE_LIMIT);
        if let Err(error) = wait.run(upload).await.flatten() {
            let cause = error.message();
            self.warn(format!("the startup script's log is not saved: {cause}"));
        }
    }
}

fn script(findings: &Findings) -> Option<&str> {
    let script = findings.metadata.get(StartupScript::KEY)?;
    (!script.trim().is_empty()).then_some(script)
}

/// What the caller has set `startup-script-status` to.
fn status(findings: &Findings) -> Option<&str> {
    findings.metadata.get(STATUS_KEY).map(|value| value.trim())
}

fn log_destination(metadata: &Metadata) -> Result<Option<Object>> {
    let url = metadata.get(LOG_KEY).filter(|url| !url.is_empty());
    url.map(|url| log::destination(url))
        .transpose()
        .map_err(|invalid| Error::from(invalid).context(format!("metadata {LOG_KEY}")))
}
