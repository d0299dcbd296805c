//! One WebSocket of a session: it carries the pipe's bytes both ways until it ends.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::{FutureExt, SinkExt, StreamExt};
use gcp_types::GoDuration;
use tokio::time::{Instant, Sleep, sleep};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, frame::coding::CloseCode};
use tokio_tungstenite::tungstenite::{Error as SocketError, Message};

use super::failure::{Failure, NORMAL_CLOSE};
use super::frame::{self, Frame};
use super::relay::Socket;
use super::stream::Pipe;

/// An ack goes out once it covers this much, or with our own data, or after [`ACK_DELAY`].
const ACK_EVERY: u64 = 32 * 1024;
const ACK_DELAY: Duration = Duration::from_millis(100);

/// WebSocket's stand-in for a close that names no code.
const NO_CODE: u32 = 1005;

pub(super) type Incoming = Option<Result<Message, SocketError>>;

/// Reads a message as a frame. WebSocket's own close becomes the protocol's.
pub(super) fn frame_of(incoming: &Incoming) -> Result<Frame<'_>, Failure> {
    match incoming {
        Some(Ok(Message::Binary(bytes))) => {
            Frame::decode(bytes).ok_or_else(|| Failure::violation("a frame that is cut short"))
        }
        Some(Ok(Message::Close(Some(close)))) => {
            let code = u16::from(close.code).into();
            Ok(Frame::Close(code, close.reason.as_bytes()))
        }
        Some(Ok(Message::Close(None))) => Ok(Frame::Close(NO_CODE, b"")),
        Some(Ok(Message::Text(_))) => Err(Failure::violation("a text message")),
        Some(Ok(_)) => Ok(Frame::Unknown),
        Some(Err(SocketError::Capacity(_))) => Err(Failure::violation("an oversized message")),
        Some(Err(cause)) => Err(Failure::dropped(cause)),
        None => Err(Failure::dropped("it was closed")),
    }
}

pub(super) struct Link<'a> {
    socket: Socket,
    pipe: &'a Pipe,
    port: u16,
    sending: Sending,
    needs_flush: bool,
    ack_timer: Option<Pin<Box<Sleep>>>,
    watch: Watch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    Open,
    /// Our close is out, behind the last of our data.
    Closed,
    /// A write failed. What is still to be read may say why.
    Broken,
}

impl<'a> Link<'a> {
    pub(super) fn new(socket: Socket, pipe: &'a Pipe, port: u16, silence: Duration) -> Self {
        Self {
            socket,
            pipe,
            port,
            sending: Sending::Open,
            needs_flush: false,
            ack_timer: None,
            watch: Watch::new(silence),
        }
    }

    /// `Ok` if the session came to its proper end.
    pub(super) async fn run(mut self) -> Result<(), Failure> {
        let outcome = poll_fn(|cx| self.poll(cx)).await;
        // Sends the answer to the relay's close, if there was one and it needs no waiting.
        self.socket.flush().now_or_never();
        outcome
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        self.pipe.lock().task.register(cx);
        if self.sending != Sending::Broken
            && let Poll::Ready(Err(cause)) = self.poll_send(cx)
        {
            tracing::debug!("cannot write to the IAP relay: {cause}");
            self.sending = Sending::Broken;
        }
        while self.pipe.lock().inbox.has_room() {
            let Poll::Ready(incoming) = self.socket.poll_next_unpin(cx) else {
                return self.watch.poll_silence(cx).map(Err);
            };
            self.watch.reset();
            if let Poll::Ready(outcome) = self.receive(frame_of(&incoming)?) {
                return Poll::Ready(outcome);
            }
        }
        self.watch.reset();
        Poll::Pending
    }

    /// Writes all that waits, and flushes once at the end.
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), SocketError>> {
        while self.sending == Sending::Open {
            ready!(self.socket.poll_ready_unpin(cx))?;
            let Some(message) = self.next_message(cx) else {
                break;
            };
            self.socket.start_send_unpin(message)?;
            self.needs_flush = true;
        }
        if self.needs_flush {
            ready!(self.socket.poll_flush_unpin(cx))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }

    fn next_message(&mut self, cx: &mut Context<'_>) -> Option<Message> {
        let mut state = self.pipe.lock();
        let owed = state.inbox.owed();
        if owed >= ACK_EVERY || (owed > 0 && (state.outbox.has_unsent() || self.ack_is_late(cx))) {
            self.ack_timer = None;
            return Some(Message::binary(frame::ack(state.inbox.report_read())));
        }
        if std::mem::take(&mut self.watch.wants_ping) {
            return Some(Message::Ping(Vec::new().into()));
        }
        if let Some(payload) = state.outbox.next_payload() {
            return Some(Message::binary(frame::data(payload)));
        }
        state.is_closing.then(|| {
            self.sending = Sending::Closed;
            Message::Close(Some(CloseFrame {
                code: CloseCode::Normal,
                reason: "".into(),
            }))
        })
    }

    fn ack_is_late(&mut self, cx: &mut Context<'_>) -> bool {
        let timer = &mut self.ack_timer;
        let timer = timer.get_or_insert_with(|| Box::pin(sleep(ACK_DELAY)));
        timer.poll_unpin(cx).is_ready()
    }

    /// Ready if the frame ends the link.
    fn receive(&self, frame: Frame<'_>) -> Poll<Result<(), Failure>> {
        let mut state = self.pipe.lock();
        match frame {
            Frame::Data(payload) => {
                state.inbox.receive(payload);
                if self.pipe.abandoned.is_cancelled() {
                    state.inbox.discard();
                    state.task.wake();
                }
                state.reader.wake();
            }
            Frame::Ack(count) => {
                state.outbox.confirm(count).map_err(Failure::violation)?;
                state.writer.wake();
            }
            Frame::Close(NORMAL_CLOSE, _) => return Poll::Ready(Ok(())),
            Frame::Close(NO_CODE, _) if self.sending == Sending::Closed => {
                return Poll::Ready(Ok(()));
            }
            Frame::Close(code, reason) => {
                let reason = String::from_utf8_lossy(reason);
                return Poll::Ready(Err(Failure::closed(code, &reason, self.port)));
            }
            Frame::Connected(_) | Frame::Reconnected(_) => {
                return Poll::Ready(Err(Failure::violation("a second greeting")));
            }
            Frame::Unknown => {}
        }
        Poll::Pending
    }
}

/// Notices a relay that has gone silent. Only time spent listening counts.
struct Watch {
    limit: Duration,
    listening_since: Option<Instant>,
    timer: Pin<Box<Sleep>>,
    wants_ping: bool,
}

impl Watch {
    fn new(limit: Duration) -> Self {
        Self {
            limit,
            listening_since: None,
            timer: Box::pin(sleep(limit / 2)),
            wants_ping: false,
        }
    }

    /// The timer runs on, which is cheaper than setting it anew for each frame.
    fn reset(&mut self) {
        self.listening_since = None;
    }

    fn poll_silence(&mut self, cx: &mut Context<'_>) -> Poll<Failure> {
        let since = *self.listening_since.get_or_insert_with(Instant::now);
        loop {
            ready!(self.timer.poll_unpin(cx));
            let silence = since.elapsed();
            if silence >= self.limit {
                let cause = format!("it was silent for {}", GoDuration::from(self.limit));
                return Poll::Ready(Failure::dropped(cause));
            }
            let mut next_look = self.limit / 2;
            if silence >= next_look {
                next_look = self.limit;
                self.wants_ping = true;
                cx.waker().wake_by_ref();
            }
            self.timer.set(sleep(next_look - silence));
        }
    }
}
