//! Follows a startup script until it ends.

use std::time::Duration;

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::STATUS_KEY;
use super::channel::{Attributes, Channel, LogFile, News, SerialPort, is_refusal};
use super::log::Log;
use super::transcript::{Entry, Transcript, shown};
use super::wrapper::Wrapper;
use crate::engine::launch::RunningVm;
use crate::engine::login::GuestLogin;
use crate::engine::{Connection, Event, Job};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How often the VM's state and its `startup-script-status` are read.
const STATUS_GAP: Duration = Duration::from_secs(2);
/// A burst of output pauses this often, so that a listener on the same thread keeps up.
const LINES_PER_TURN: usize = 64;

pub(super) struct Follower<'a> {
    job: &'a Job,
    vm: &'a RunningVm,
    login: &'a GuestLogin,
    keys_added: &'a SetOnce<()>,
    wrapper: Option<&'a Wrapper>,
    channel: Channel,
    /// Why each better channel is of no use.
    refusals: Vec<String>,
    transcript: Transcript,
    has_lost_output: bool,
    /// Whether the word of Windows' script runner ends the wait.
    heeds_runner: bool,
    pub(super) log: Log,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        job: &'a Job,
        vm: &'a RunningVm,
        login: &'a GuestLogin,
        keys_added: &'a SetOnce<()>,
        wrapper: Option<&'a Wrapper>,
    ) -> Self {
        Self {
            job,
            vm,
            login,
            keys_added,
            wrapper,
            channel: Channel::SerialPort(SerialPort::default()),
            refusals: Vec::new(),
            transcript: Transcript::new(wrapper.map(|wrapper| wrapper.tag.clone())),
            has_lost_output: false,
            heeds_runner: false,
            log: Log::default(),
        }
    }

    /// Unless `heeds_runner`, only `startup-script-status` ends the wait.
    pub(super) fn follow_windows(&mut self, heeds_runner: bool) {
        self.transcript = Transcript::of_windows();
        self.heeds_runner = heeds_runner;
    }

    /// The connection, if following took one.
    pub(super) fn into_connection(self) -> Option<Connection> {
        match self.channel {
            Channel::LogFile(file) => Some(*file.connection),
            _ => None,
        }
    }

    /// It has no deadline of its own.
    pub(super) async fn until_the_end(&mut self) -> Result<()> {
        let mut pace =
            Wait::new("the startup script", Duration::MAX).pauses(FIRST_PAUSE, LONGEST_PAUSE);
        let mut next_status = Instant::now();
        loop {
            if self.look().await? {
                // A script may set the status to `error` and still exit with 0.
                return self.read_status().await?.verdict.unwrap_or(Ok(()));
            }
            if Instant::now() >= next_status {
                next_status = Instant::now() + STATUS_GAP;
                let status = self.read_status().await?;
                if let Some(verdict) = status.verdict {
                    self.look().await?;
                    return verdict;
                }
                if status.is_down {
                    return self.look().await?.then_some(()).ok_or_else(shut_down);
                }
            }
            pace.pause().await?;
        }
    }

    async fn read_status(&self) -> Result<Status> {
        let (compute, vm) = (&self.job.compute, &self.vm.resource);
        let (state, value) = compute.state_and_metadata(vm, STATUS_KEY).await?;
        let verdict = match value.as_deref().map(str::trim) {
            Some("done") => Some(Ok(())),
            Some("error") => Some(Err(failed(&format!("failed: {STATUS_KEY} is error")))),
            _ => None,
        };
        Ok(Status {
            verdict,
            is_down: state.is_down(),
        })
    }

    /// Reports what is new, and says whether the script has succeeded.
    async fn look(&mut self) -> Result<bool> {
        let news = self.fetch().await?;
        if news.follows_gap {
            self.transcript.note_gap();
            if !std::mem::replace(&mut self.has_lost_output, true) {
                let message = "some of the startup script's output was lost";
                self.job.warn(message.to_owned());
            }
        }
        for (number, entry) in (1..).zip(self.transcript.read(&news.bytes)) {
            match entry {
                Entry::Output(text) => self.report(&text),
                Entry::Exit(0) => return Ok(true),
                Entry::Exit(code) => return Err(failed(&format!("exited with code {code}"))),
                Entry::RunnerFinished if self.heeds_runner => return Ok(true),
                Entry::ScriptFailed(how) if self.heeds_runner => return Err(failed(&how)),
                Entry::RunnerFinished | Entry::ScriptFailed(_) => {}
                Entry::NotStarted(cause) => {
                    let error = failed(&format!("could not be started by the agent: {cause}"));
                    return Err(self.job.with_serial_tail(error).await);
                }
            }
            if number % LINES_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        Ok(false)
    }

    fn report(&mut self, text: &str) {
        // Progress bars redraw after a bare CR, and each drawing counts as a line.
        for line in shown(text, &self.job.mask).trim_matches('\r').split('\r') {
            self.log.push(line.to_owned());
            let line = line.to_owned();
            self.job.events.send(Event::StartupOutput { line });
        }
    }

    async fn fetch(&mut self) -> Result<News> {
        let (compute, vm) = (&self.job.compute, &self.vm.resource);
        loop {
            let answer = match &mut self.channel {
                Channel::SerialPort(port) => port.look(compute, vm).await,
                Channel::Attributes(attributes) => attributes.look(compute, vm).await,
                Channel::LogFile(file) => return file.look().await,
                Channel::Silent => return Ok(News::default()),
            };
            match answer {
                Err(error) if is_refusal(&error) => self.refusals.push(error.message().to_owned()),
                answer => return answer,
            }
            self.channel = self.next_channel().await?;
        }
    }

    async fn next_channel(&mut self) -> Result<Channel> {
        if self.heeds_runner {
            let refusal = self.refusals.join("; ");
            let message = format!("only the serial port shows how Windows' scripts end: {refusal}");
            let advice = format!("allow it, or let the script set {STATUS_KEY}");
            return Err(Error::new(ErrorKind::Permission, message).with_advice(advice));
        }
        let Some(wrapper) = self.wrapper else {
            return Ok(Channel::Silent);
        };
        if let Channel::SerialPort(_) = self.channel {
            let patience = self.job.config.timeouts.connect();
            return Ok(Channel::Attributes(Attributes::new(wrapper, patience)));
        }
        self.keys_added.wait().await;
        match Box::pin(self.job.connect_or_show_console(self.vm, self.login)).await? {
            Some(connection) => Ok(Channel::LogFile(LogFile::new(wrapper, connection))),
            None => Err(out_of_reach(&self.refusals)),
        }
    }
}

struct Status {
    verdict: Option<Result<()>>,
    is_down: bool,
}

fn failed(how: &str) -> Error {
    let message = format!("the startup script {how}");
    Error::new(ErrorKind::CommandFailed, message)
}

fn shut_down() -> Error {
    failed("had not finished when the guest shut down")
        .with_advice("let the script exit; the build stops the VM itself")
}

fn out_of_reach(refusals: &[String]) -> Error {
    let message = "the build has no communicator, and no other way to learn how the startup \
                   script ends:";
    let lines = refusals.iter().map(|refusal| format!("  {refusal}"));
    lines
        .fold(
            Error::new(ErrorKind::Permission, message),
            Error::with_detail,
        )
        .with_advice("allow the serial port or guest attributes, or give the build a communicator")
}
