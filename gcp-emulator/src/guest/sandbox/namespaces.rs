//! The namespaces of one boot, and the way into them.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::net::unix::pipe::{Receiver, Sender};

use super::host;
use crate::guest::lock;

/// How long init is given to notice that it should end, before it is killed.
const PATIENCE: Duration = Duration::from_secs(5);

/// Each of `nsenter`'s options, and the name of that namespace under `/proc`.
const KINDS: [(&str, &str); 6] = [
    ("user", "user"),
    ("mount", "mnt"),
    ("net", "net"),
    ("uts", "uts"),
    ("ipc", "ipc"),
    ("pid", "pid_for_children"),
];

/// Lives as long as init's input is open, and so never longer than this process.
pub(super) struct Namespaces {
    /// The parent of init. It is not reaped while its input is open, so its id is not reused.
    unshare: Mutex<Child>,
}

pub(super) struct OutputPipes {
    pub(super) stdout: Receiver,
    pub(super) stderr: Receiver,
}

impl Namespaces {
    pub(super) fn start(mut init: Command) -> io::Result<(Arc<Self>, OutputPipes)> {
        let output = pipe_output(&mut init)?;
        let unshare = Mutex::new(init.stdin(Stdio::piped()).spawn()?);
        Ok((Arc::new(Self { unshare }), output))
    }

    /// A command whose arguments are run inside, in a session of their own.
    ///
    /// Its process must not be killed: it stays outside, and reaps the one inside.
    pub(super) fn enter(&self) -> io::Result<Command> {
        let unshare = lock(&self.unshare);
        if unshare.stdin.is_none() {
            return Err(io::Error::other("the guest is off"));
        }
        let id = unshare.id();
        let mut command = host::command("env");
        command
            .args(["--default-signal", "nsenter", "--preserve-credentials"])
            .args(KINDS.map(|(option, name)| format!("--{option}=/proc/{id}/ns/{name}")))
            .args(["--", "setsid"]);
        Ok(command)
    }

    pub(super) fn begin_to_end(&self) {
        drop(lock(&self.unshare).stdin.take());
    }

    /// Blocks until no process is left inside, which takes some milliseconds.
    pub(super) fn end(&self) {
        self.begin_to_end();
        let started = Instant::now();
        while matches!(lock(&self.unshare).try_wait(), Ok(None)) {
            if started.elapsed() > PATIENCE && lock(&self.unshare).kill().is_err() {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        self.end();
    }
}

/// A pipe that the sandbox's user owns, as it must to open `/dev/stdout` and the like.
fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    std::os::unix::fs::fchown(&reader, host::stand_in(), host::stand_in())?;
    Ok((reader.into(), writer.into()))
}

pub(super) fn pipe_input(command: &mut Command) -> io::Result<Sender> {
    let (theirs, ours) = pipe()?;
    command.stdin(theirs);
    Sender::from_owned_fd(ours)
}

pub(super) fn pipe_output(command: &mut Command) -> io::Result<OutputPipes> {
    let ((stdout, their_stdout), (stderr, their_stderr)) = (pipe()?, pipe()?);
    command.stdout(their_stdout).stderr(their_stderr);
    Ok(OutputPipes {
        stdout: Receiver::from_owned_fd(stdout)?,
        stderr: Receiver::from_owned_fd(stderr)?,
    })
}
