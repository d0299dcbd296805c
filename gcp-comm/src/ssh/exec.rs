//! One command on one channel.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use gcp_types::internal::Wait;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Pty, Sig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::report::Report;
use super::session::Session;
use crate::failures::{overdue, unreadable_input, unwritable_output};
use crate::windows::clixml::Readable;
use crate::{Command, Error, ErrorKind, Exit, GuestOs, Reader, Result, Streams};

/// Most commands have little input or none, so chunks grow only while they are filled.
const FIRST_CHUNK: usize = 4 << 10;
const LARGEST_CHUNK: usize = 256 << 10;
const LONGEST_WAIT_FOR_KILL: Duration = Duration::from_secs(2);
/// A terminal's input cannot be closed. One Ctrl-D ends an unfinished line, the next the input.
const END_OF_TYPING: &[u8] = b"\x04\x04";

#[derive(Clone, Copy, Default)]
pub(super) struct Manner {
    pub(super) pty: bool,
    pub(super) time_limit: Option<Duration>,
}

/// `command`, for the guest's shell.
pub(super) fn line(session: &Session, command: &Command) -> Result<String> {
    match session.guest_os {
        GuestOs::Posix => command.posix_line(),
        GuestOs::Windows => command.windows_line(),
    }
}

pub(super) async fn execute(
    manner: Manner,
    session: &Session,
    line: String,
    streams: Streams<'_>,
) -> Result<Exit> {
    if session.guest_os == GuestOs::Posix {
        return run(manner, session, line, streams).await;
    }
    let (stdin, stdout, stderr) = streams.into_parts();
    let mut stderr = Readable::new(stderr);
    let streams = Streams::new().stdin(stdin).stdout(stdout);
    let exit = run(manner, session, line, streams.stderr(&mut stderr)).await?;
    stderr.shutdown().await.map_err(unwritable_output)?;
    Ok(exit)
}

async fn run(
    manner: Manner,
    session: &Session,
    line: String,
    streams: Streams<'_>,
) -> Result<Exit> {
    let limit = manner.time_limit.unwrap_or(Duration::MAX);
    let wait = Wait::new("the guest to start it", limit);
    let (mut stdin, stdout, stderr) = streams.into_parts();
    let (mut incoming, outgoing) = wait.run(session.open_channel()).await??.split();
    let outgoing = Arc::new(outgoing);
    let mut process = CloseOnDrop {
        session,
        channel: Arc::clone(&outgoing),
        must_kill: true,
    };
    let start = async {
        if manner.pty {
            request_pty(session, &mut incoming, &outgoing).await?;
        }
        if session.forwards_agent {
            // As with `ssh -A`, a server that declines still runs the command.
            let _ = outgoing.agent_forward(false).await;
        }
        outgoing.exec(true, line).await.map_err(|_| session.gone())
    };
    wait.run(start).await??;

    let mut report = Report::new(incoming, stdout, stderr);
    // A Windows console would take Ctrl-D for text.
    let is_terminal = manner.pty && session.guest_os == GuestOs::Posix;
    // Side by side, since a command may not read on until its output has been taken.
    let run = async {
        tokio::select! {
            exit = report.collect(session, &wait) => exit,
            Err(error) = feed(&mut stdin, &outgoing, is_terminal) => Err(error),
        }
    };
    let Ok(exit) = tokio::time::timeout(wait.remaining(), run).await else {
        return Err(kill_overdue(&mut report, &outgoing, limit).await);
    };
    process.must_kill = exit.is_err();
    exit
}

async fn request_pty(
    session: &Session,
    incoming: &mut ChannelReadHalf,
    outgoing: &ChannelWriteHalf<Msg>,
) -> Result<()> {
    let request = outgoing.request_pty(true, "xterm", 80, 40, 0, 0, &[(Pty::ECHO, 0)]);
    request.await.map_err(|_| session.gone())?;
    loop {
        match incoming.wait().await {
            Some(ChannelMsg::Success) => return Ok(()),
            Some(ChannelMsg::Failure | ChannelMsg::Close) => {
                let message = "the server refused a terminal";
                return Err(Error::new(ErrorKind::Permission, message)
                    .with_advice("turn `pty` off, or check the server's PermitTTY"));
            }
            Some(_) => {}
            None => return Err(session.gone()),
        }
    }
}

/// Ends only if `stdin` fails. A channel that fails is for the [`Report`] to tell.
async fn feed(
    stdin: &mut Reader<'_>,
    channel: &ChannelWriteHalf<Msg>,
    is_terminal: bool,
) -> Result<Infallible> {
    send_all(stdin, channel).await.map_err(unreadable_input)?;
    if is_terminal {
        let _ = channel.data_bytes(END_OF_TYPING).await;
    }
    let _ = channel.eof().await;
    std::future::pending().await
}

/// Copies until `source` ends or fails, or the connection is gone.
pub(super) async fn send_all(
    source: &mut Reader<'_>,
    channel: &ChannelWriteHalf<Msg>,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(FIRST_CHUNK);
    while source.read_buf(&mut buffer).await? > 0
        && channel.data_bytes(buffer.clone()).await.is_ok()
    {
        let next_chunk = (2 * buffer.len()).min(LARGEST_CHUNK);
        buffer.clear();
        buffer.reserve_exact(next_chunk);
    }
    Ok(())
}

async fn kill_overdue(
    report: &mut Report<'_>,
    channel: &ChannelWriteHalf<Msg>,
    limit: Duration,
) -> Error {
    // Side by side, since russh sends nothing while output waits to be taken.
    let kill = async { tokio::join!(channel.signal(Sig::KILL), report.hears_of_exit()).1 };
    let confirmed = tokio::time::timeout(LONGEST_WAIT_FOR_KILL, kill).await;
    overdue(limit, confirmed == Ok(true))
}

struct CloseOnDrop<'a> {
    session: &'a Session,
    channel: Arc<ChannelWriteHalf<Msg>>,
    /// Closing the channel alone leaves the process running.
    must_kill: bool,
}

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        let (channel, must_kill) = (Arc::clone(&self.channel), self.must_kill);
        self.session.tidy(async move {
            if must_kill {
                let _ = channel.signal(Sig::KILL).await;
            }
            let _ = channel.close().await;
        });
    }
}
