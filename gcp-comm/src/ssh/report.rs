//! What the server says about a command: its output, and how it ended.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use gcp_types::internal::Wait;
use russh::{ChannelMsg, ChannelReadHalf, Sig};
use tokio::io::AsyncWriteExt;

use super::link::WINDOW;
use super::session::Session;
use crate::failures::unwritable_output;
use crate::{Error, ErrorKind, Exit, Result, Writer};

/// Files and terminals cost a change of thread for each write, so packets that wait are joined.
const BATCH: u64 = 256 << 10;
/// How long a command's children may keep its output open after it has exited.
const GRACE: Duration = Duration::from_secs(2);
/// A server with output still to send sends more than this within a round trip.
const TRICKLE: u64 = 8 << 10;
/// More than the server and the pipes can have held when the command exited.
const LARGEST_BACKLOG: u64 = 2 * WINDOW as u64;

pub(super) struct Report<'a> {
    channel: ChannelReadHalf,
    sinks: Sinks<'a>,
    exit: Option<Exit>,
    output_is_complete: bool,
    channel_was_closed: bool,
    link_was_lost: bool,
    bytes_received: u64,
}

impl<'a> Report<'a> {
    pub(super) fn new(
        channel: ChannelReadHalf,
        stdout: Box<Writer<'a>>,
        stderr: Box<Writer<'a>>,
    ) -> Self {
        Self {
            channel,
            sinks: Sinks {
                stdout,
                stderr,
                batch: Vec::new(),
                batch_is_stderr: false,
            },
            exit: None,
            output_is_complete: false,
            channel_was_closed: false,
            link_was_lost: false,
            bytes_received: 0,
        }
    }

    /// Passes the output on until the command has ended.
    pub(super) async fn collect(&mut self, session: &Session, limit: &Wait) -> Result<Exit> {
        while self.exit.is_none() && self.is_open() {
            let message = self.channel.wait().await;
            self.take(message).await?;
        }
        // The exit status can overtake the last of the output.
        // The command has ended in time, so waiting for its children must not pass its limit.
        let mut grace = pin!(tokio::time::sleep(GRACE.min(limit.remaining() / 2)));
        while self.is_open() {
            tokio::select! {
                biased;
                () = &mut grace => break,
                message = self.channel.wait() => self.take(message).await?,
            }
        }
        self.collect_backlog(session).await?;

        match self.exit.clone() {
            Some(exit) if self.output_is_complete || !self.link_was_lost => Ok(exit),
            None if self.channel_was_closed => {
                let message = "the guest closed the channel without an exit status";
                Err(Error::new(ErrorKind::Disconnected, message).with_unknown_outcome())
            }
            _ => Err(session.lost()),
        }
    }

    /// The output is still open, because of a slow link, a slow writer or a background child.
    /// No clock can tell them apart, but a round trip that brings next to nothing can.
    async fn collect_backlog(&mut self, session: &Session) -> Result<()> {
        let at_first = self.bytes_received;
        while self.is_open() {
            let before = self.bytes_received;
            let mut round_trip = pin!(session.answers());
            while self.is_open() {
                if self.bytes_received - at_first > LARGEST_BACKLOG {
                    return Ok(());
                }
                // Unconstrained, so that "nothing waits" is never the runtime's call to yield.
                let next = tokio::task::unconstrained(self.channel.wait());
                tokio::select! {
                    biased;
                    message = next => self.take(message).await?,
                    answered = &mut round_trip => {
                        self.link_was_lost = !answered;
                        break;
                    }
                }
            }
            if self.bytes_received - before < TRICKLE {
                break;
            }
        }
        Ok(())
    }

    /// Waits for word that the command has ended, and throws its output away meanwhile.
    pub(super) async fn hears_of_exit(&mut self) -> bool {
        while self.exit.is_none() {
            match self.channel.wait().await {
                Some(ChannelMsg::ExitStatus { .. } | ChannelMsg::ExitSignal { .. }) => break,
                Some(_) => {}
                None => return false,
            }
        }
        true
    }

    fn is_open(&self) -> bool {
        !self.channel_was_closed && !self.link_was_lost
    }

    /// Takes `first` and a batch of what already waits behind it.
    async fn take(&mut self, first: Option<ChannelMsg>) -> Result<()> {
        let before = self.bytes_received;
        self.note(first).await?;
        while self.is_open()
            && self.bytes_received - before < BATCH
            && let Some(message) = self.channel.wait().now_or_never()
        {
            self.note(message).await?;
        }
        self.sinks.flush().await
    }

    async fn note(&mut self, message: Option<ChannelMsg>) -> Result<()> {
        match message {
            Some(ChannelMsg::Data { data }) => self.keep(&data, false).await?,
            Some(ChannelMsg::ExtendedData { data, .. }) => self.keep(&data, true).await?,
            Some(ChannelMsg::ExitStatus { exit_status }) => {
                self.exit.get_or_insert(Exit::Code(exit_status));
            }
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                self.exit = Some(Exit::Signal(name_of(signal_name)));
            }
            Some(ChannelMsg::Eof) => self.output_is_complete = true,
            Some(ChannelMsg::Close) => self.channel_was_closed = true,
            Some(ChannelMsg::Failure) => {
                let message = "the server refused to start it";
                return Err(Error::new(ErrorKind::Permission, message));
            }
            Some(_) => {}
            None => self.link_was_lost = true,
        }
        Ok(())
    }

    async fn keep(&mut self, bytes: &[u8], is_stderr: bool) -> Result<()> {
        if self.sinks.batch_is_stderr != is_stderr {
            self.sinks.flush().await?;
            self.sinks.batch_is_stderr = is_stderr;
        }
        self.sinks.batch.extend_from_slice(bytes);
        self.bytes_received += bytes.len() as u64;
        Ok(())
    }
}

struct Sinks<'a> {
    stdout: Box<Writer<'a>>,
    stderr: Box<Writer<'a>>,
    batch: Vec<u8>,
    batch_is_stderr: bool,
}

impl Sinks<'_> {
    async fn flush(&mut self) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let sink = if self.batch_is_stderr {
            &mut self.stderr
        } else {
            &mut self.stdout
        };
        sink.write_all(&self.batch)
            .await
            .map_err(unwritable_output)?;
        self.batch.clear();
        sink.flush().await.map_err(unwritable_output)
    }
}

fn name_of(signal: Sig) -> String {
    match signal {
        Sig::Custom(name) => name,
        // russh keeps its table of names private, but its variants bear the same ones.
        known => format!("{known:?}"),
    }
}
