//! One command on one channel.

use std::convert::Infallible;
use std::sync::Arc;

use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::session::Session;
use crate::{Error, ErrorKind, Exit, Reader, Result, Streams, Writer};

const INPUT_CHUNK: usize = 256 << 10;

pub(super) async fn execute(session: &Session, line: String, streams: Streams<'_>) -> Result<Exit> {
    let (mut stdin, mut stdout, mut stderr) = streams.into_parts();
    let (mut incoming, outgoing) = session.open_channel().await?.split();
    let outgoing = Arc::new(outgoing);
    let mut process = KillOnDrop {
        session,
        channel: Some(Arc::clone(&outgoing)),
    };
    if session.forwards_agent {
        // As with `ssh -A`, a server that declines still runs the command.
        let _ = outgoing.agent_forward(false).await;
    }
    outgoing
        .exec(true, line)
        .await
        .map_err(|_| session.gone())?;

    // Side by side, since a command may not read on until its output has been taken.
    let report = tokio::select! {
        report = collect(&mut incoming, &mut stdout, &mut stderr) => report?,
        Err(error) = feed(&mut stdin, &outgoing) => return Err(error),
    };
    process.channel = None;
    report.into_exit(session)
}

/// Ends only if `stdin` fails. A channel that fails is for [`collect`] to report.
async fn feed(stdin: &mut Reader<'_>, channel: &ChannelWriteHalf<Msg>) -> Result<Infallible> {
    let mut buffer = Vec::with_capacity(INPUT_CHUNK);
    loop {
        buffer.clear();
        let length = stdin.read_buf(&mut buffer).await.map_err(|cause| {
            Error::new(ErrorKind::Io, "cannot read its input").with_source(cause)
        })?;
        if length == 0 || channel.data_bytes(buffer.clone()).await.is_err() {
            let _ = channel.eof().await;
            return std::future::pending().await;
        }
    }
}

/// What the server said about a command.
#[derive(Default)]
struct Report {
    exit: Option<Exit>,
    output_is_complete: bool,
    channel_was_closed: bool,
}

impl Report {
    fn into_exit(self, session: &Session) -> Result<Exit> {
        match self.exit {
            // The exit status can overtake the last of the output.
            Some(exit) if self.output_is_complete || self.channel_was_closed => Ok(exit),
            None if self.channel_was_closed => {
                let message = "the guest closed the channel without an exit status";
                Err(Error::new(ErrorKind::Disconnected, message).with_unknown_outcome())
            }
            _ => Err(session.lost()),
        }
    }
}

async fn collect(
    channel: &mut ChannelReadHalf,
    stdout: &mut Writer<'_>,
    stderr: &mut Writer<'_>,
) -> Result<Report> {
    let mut report = Report::default();
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Data { data } => pass_on(&data, stdout).await?,
            ChannelMsg::ExtendedData { data, .. } => pass_on(&data, stderr).await?,
            ChannelMsg::ExitStatus { exit_status } => {
                report.exit.get_or_insert(Exit::Code(exit_status));
            }
            ChannelMsg::ExitSignal { signal_name, .. } => {
                report.exit = Some(Exit::Signal(name_of(signal_name)));
            }
            ChannelMsg::Eof => report.output_is_complete = true,
            ChannelMsg::Close => {
                report.channel_was_closed = true;
                break;
            }
            ChannelMsg::Failure => {
                let message = "the server refused to start it";
                return Err(Error::new(ErrorKind::Permission, message));
            }
            _ => {}
        }
    }
    Ok(report)
}

async fn pass_on(bytes: &[u8], sink: &mut Writer<'_>) -> Result<()> {
    let write = async {
        sink.write_all(bytes).await?;
        sink.flush().await
    };
    write
        .await
        .map_err(|cause| Error::new(ErrorKind::Io, "cannot store its output").with_source(cause))
}

fn name_of(signal: Sig) -> String {
    match signal {
        Sig::Custom(name) => name,
        // russh keeps its table of names private, but its variants bear the same ones.
        known => format!("{known:?}"),
    }
}

/// Closing the channel alone would leave the process running.
struct KillOnDrop<'a> {
    session: &'a Session,
    channel: Option<Arc<ChannelWriteHalf<Msg>>>,
}

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(channel) = self.channel.take() {
            self.session.tidy(async move {
                let _ = channel.signal(Sig::KILL).await;
                let _ = channel.close().await;
            });
        }
    }
}
