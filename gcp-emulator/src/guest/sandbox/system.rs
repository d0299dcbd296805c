//! A booted sandbox: its accounts, its commands and its power.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use gcp_types::async_trait;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};

use super::namespaces::{Namespaces, OutputPipes, pipe_input, pipe_output};
use super::{OverlayDisk, stdout_or_error, windows};
use crate::guest::ActivityLog;
use crate::guest::attributes::Attributes;
use crate::guest::metadata::Accounts;
use crate::guest::system::{
    Exit, Files, Hardware, PowerRequest, Process, Signals, System, home_of,
};
use crate::guest::windows::{Reporter, SYSTEM};

/// Tells its process id, which is also its group's, and becomes the user's shell.
const LOG_IN: &str = r#"
    echo $$
    umask 022
    cd "$HOME" 2>/dev/null
    if [ -x /bin/bash ]; then export SHELL=/bin/bash; else export SHELL=/bin/sh; fi
    exec $SHELL -c -- "$1""#;

const RUN_SCRIPT: &str = r#"
    folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT &&
    cat >"$folder/script" && chmod +x "$folder/script" && cd / && "$folder/script" 2>&1"#;

const SAVE_INPUT: &str = r#"mkdir -p "${1%/*}" && cat >"$1""#;

/// Linux's signals from number 1.
const SIGNALS: [&str; 15] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM",
];

pub(super) struct Sandbox {
    namespaces: Arc<Namespaces>,
    power_requests: tokio::sync::Mutex<Lines<BufReader<Receiver>>>,
    activity: ActivityLog,
    attributes: Attributes,
    /// Present if the sandbox has the Windows layer.
    windows: Option<Reporter>,
    /// Last, so that it is freed only when nothing runs on it.
    _disk: Arc<OverlayDisk>,
}

impl Sandbox {
    /// Waits until init has shut the host out. Nothing may enter the namespaces before that.
    pub(super) async fn attach(
        namespaces: Arc<Namespaces>,
        OutputPipes { stdout, mut stderr }: OutputPipes,
        disk: Arc<OverlayDisk>,
        hardware: Hardware,
    ) -> io::Result<Self> {
        let mut lines = BufReader::new(stdout).lines();
        if lines.next_line().await?.as_deref() != Some("ready") {
            namespaces.begin_to_end();
            let mut complaint = String::new();
            stderr.read_to_string(&mut complaint).await?;
            return Err(io::Error::other(complaint.trim()));
        }
        tokio::spawn(async move {
            let mut bytes = Vec::with_capacity(4096);
            while let Ok(1..) = stderr.read_buf(&mut bytes).await {
                hardware.console.write(&bytes);
                bytes.clear();
            }
        });
        let sandbox = Self {
            namespaces,
            power_requests: tokio::sync::Mutex::new(lines),
            activity: hardware.activity,
            attributes: hardware.attributes,
            windows: hardware.windows,
            _disk: disk,
        };
        sandbox.restore_attributes().await?;
        Ok(sandbox)
    }

    /// Lets the guest read what it wrote in earlier boots.
    async fn restore_attributes(&self) -> io::Result<()> {
        let attributes = self.attributes.all();
        for own in attributes.iter().filter(|own| own.namespace != "hostkeys") {
            let path = format!("/run/guest-attributes/{}/{}", own.namespace, own.key);
            let tool = self.start_tool(&["sh", "-c", SAVE_INPUT, "sh", &path])?;
            feed(tool, own.value.as_bytes()).await?;
        }
        Ok(())
    }

    /// Starts a program inside, with all three streams piped.
    pub(super) fn start_tool(&self, arguments: &[&str]) -> io::Result<Child> {
        let mut command = Command::from(self.namespaces.enter()?);
        command.args(arguments).stdin(Stdio::piped());
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    }

    /// Runs a program inside, and returns its output.
    pub(super) async fn run_tool(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        stdout_or_error(self.start_tool(arguments)?.wait_with_output().await?)
    }

    async fn log_in(self: Arc<Self>, user: &str, line: &str) -> io::Result<Process> {
        let log_in = self.windows.as_ref().map_or(LOG_IN, |_| windows::LOG_IN);
        let mut command = self.namespaces.enter()?;
        command
            .args(["sh", "-c", log_in, "login", line])
            .envs([("USER", user), ("LOGNAME", user), ("HOME", &home_of(user))])
            .env("LANG", "C.UTF-8")
            // As user 0, tar would try to give files to owners that do not exist here.
            .env("TAR_OPTIONS", "--no-same-owner");
        let (stdin, output) = (pipe_input(&mut command)?, pipe_output(&mut command)?);
        let mut child = Command::from(command).spawn()?;
        let (mut stdout, mut leader) = (BufReader::new(output.stdout), String::new());
        stdout.read_line(&mut leader).await?;
        let leader = leader.trim().parse().ok();
        let group = leader.map(|leader| {
            let sandbox = Arc::clone(&self);
            Box::new(ProcessGroup { sandbox, leader }) as Box<dyn Signals>
        });
        Ok(Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(output.stderr),
            exit: Box::pin(async move {
                match (
                    child.wait().await.map_or(Exit::Status(255), exit_of),
                    leader,
                ) {
                    (Exit::Status(status), Some(leader)) if self.windows.is_some() => {
                        Exit::Status(self.wide_exit_code(leader, status).await.unwrap_or(status))
                    }
                    (exit, _) => exit,
                }
            }),
            signals: group,
        })
    }

    /// The 32 bits of a Windows command's exit code, if Linux has cut them down to `status`.
    async fn wide_exit_code(&self, leader: u32, status: u32) -> Option<u32> {
        let file = format!("/run/exit-code.{leader}");
        let text = self.run_tool(&["head", "--bytes=32", &file]).await.ok()?;
        let code = str::from_utf8(&text).ok()?.trim().parse::<i64>().ok()? as u32;
        (code & 0xff == status).then_some(code)
    }

    fn obey(&self, line: &str) {
        match (&self.windows, windows::reported_words(line)) {
            (Some(reporter), Some(words)) => reporter.obey(&words),
            _ => self.attributes.obey(line),
        }
    }
}

/// Gives a tool its input, and waits for it to succeed.
async fn feed(mut tool: Child, input: &[u8]) -> io::Result<()> {
    if let Some(stdin) = &mut tool.stdin {
        // If the tool has failed, its own complaint says more than a broken pipe.
        stdin.write_all(input).await.ok();
    }
    stdout_or_error(tool.wait_with_output().await?).map(drop)
}

/// `nsenter` ends in the same way as the process that it started.
fn exit_of(status: ExitStatus) -> Exit {
    let Some(signal) = status.signal() else {
        return Exit::Status(status.code().map_or(255, i32::unsigned_abs));
    };
    match (1..).zip(SIGNALS).find(|&(number, _)| number == signal) {
        Some((_, name)) => Exit::Signal(name),
        None => Exit::Status(128 + signal.unsigned_abs()),
    }
}

#[async_trait]
impl System for Sandbox {
    async fn install_accounts(&self, accounts: &Accounts) -> io::Result<()> {
        let lines = accounts.iter().flat_map(|(user, keys)| {
            keys.iter()
                .map(move |key| format!("{user} {} {key}\n", home_of(user)))
        });
        let input: String = lines.collect();
        let script = self.start_tool(&["sh", "-euc", include_str!("scripts/accounts.sh")])?;
        feed(script, input.as_bytes()).await
    }

    async fn authorized_keys(&self, user: &str) -> io::Result<String> {
        let path = format!("{}/.ssh/authorized_keys", home_of(user));
        let file = self.run_tool(&["head", "--bytes=1M", &path]).await?;
        Ok(String::from_utf8_lossy(&file).into_owned())
    }

    async fn spawn(self: Arc<Self>, user: &str, line: &str) -> io::Result<Process> {
        self.activity.add_command(user, line);
        self.log_in(user, line).await
    }

    async fn spawn_script(self: Arc<Self>, key: &str) -> io::Result<Process> {
        if self.windows.is_some() {
            self.activity.add_command(SYSTEM, key);
            return self.log_in(SYSTEM, &windows::script_line(key)).await;
        }
        self.activity.add_command("root", key);
        self.log_in("root", RUN_SCRIPT).await
    }

    fn files(self: Arc<Self>) -> Arc<dyn Files> {
        self
    }

    fn runs_windows_commands(&self) -> bool {
        self.windows.is_some()
    }

    async fn power_request(&self) -> PowerRequest {
        let mut requests = self.power_requests.lock().await;
        loop {
            match requests.next_line().await.as_ref().map(Option::as_deref) {
                Ok(Some("reboot")) => return PowerRequest::Reboot,
                Ok(Some("poweroff") | None) => return PowerRequest::PowerOff,
                // Programs written for containers log to process 1's output, so it may be anything.
                Ok(Some(line)) => self.obey(line),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
                Err(_) => return PowerRequest::PowerOff,
            }
        }
    }

    async fn stop_processes(&self) {
        let script = include_str!("scripts/stop.sh");
        if let Err(error) = self.run_tool(&["sh", "-c", script]).await {
            tracing::debug!(%error, "a guest's processes were not asked to end");
        }
    }

    async fn halt(self: Arc<Self>) {
        self.namespaces.begin_to_end();
        let ended = tokio::task::spawn_blocking(move || self.namespaces.end());
        // This fails only as the runtime stops, and dropping the namespaces ends them too.
        ended.await.ok();
    }
}

struct ProcessGroup {
    sandbox: Arc<Sandbox>,
    leader: u32,
}

#[async_trait]
impl Signals for ProcessGroup {
    async fn send(&self, signal: &str) {
        // As with OpenSSH, no signal can suspend a command; `nsenter` would stop with it.
        if !SIGNALS.contains(&signal) {
            return;
        }
        let kill = format!("kill -s {signal} -- -{}", self.leader);
        if let Err(error) = self.sandbox.run_tool(&["sh", "-c", &kill]).await {
            tracing::debug!(%error, "a signal did not reach a guest's command");
        }
    }
}
