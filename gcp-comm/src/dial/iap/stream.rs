//! The caller's end of a tunnel, and the buffers that it shares with the tunnel's task.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::ledger::{Inbox, Outbox};
use crate::{CancelHandle, Error, ErrorKind, Result};

/// The most that is held for each direction. At a round trip of 50 ms it allows 80 MiB/s.
pub(super) const WINDOW: usize = 4 * 1024 * 1024;

pub(super) struct Pipe {
    state: Mutex<State>,
    /// Fires when the caller drops its end.
    pub(super) abandoned: CancelHandle,
}

pub(super) struct State {
    pub(super) outbox: Outbox,
    pub(super) inbox: Inbox,
    /// The caller will write no more.
    pub(super) is_closing: bool,
    pub(super) reader: Sleeper,
    pub(super) writer: Sleeper,
    pub(super) task: Sleeper,
    outcome: Option<Result<()>>,
}

/// A task that waits for the state to change.
#[derive(Default)]
pub(super) struct Sleeper(Option<Waker>);

impl Sleeper {
    pub(super) fn register(&mut self, cx: &Context<'_>) {
        self.0 = Some(cx.waker().clone());
    }

    pub(super) fn wake(&mut self) {
        if let Some(waker) = self.0.take() {
            waker.wake();
        }
    }
}

impl Pipe {
    pub(super) fn open() -> (Stream, FarEnd) {
        let state = State {
            outbox: Outbox::new(WINDOW),
            inbox: Inbox::new(WINDOW),
            is_closing: false,
            reader: Sleeper::default(),
            writer: Sleeper::default(),
            task: Sleeper::default(),
            outcome: None,
        };
        let pipe = Arc::new(Self {
            state: Mutex::new(state),
            abandoned: CancelHandle::new(),
        });
        (Stream(Arc::clone(&pipe)), FarEnd(pipe))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first outcome stands. The reader meets it after the bytes that came before it.
    pub(super) fn end(&self, outcome: Result<()>) {
        let mut state = self.lock();
        state.outcome.get_or_insert(outcome);
        state.reader.wake();
        state.writer.wake();
    }
}

/// The task's hold on the pipe. However the task goes, the caller is not left waiting.
pub(super) struct FarEnd(pub(super) Arc<Pipe>);

impl Drop for FarEnd {
    fn drop(&mut self) {
        let message = "the IAP tunnel stopped with the runtime that opened it";
        let stopped = Error::new(ErrorKind::Disconnected, message);
        self.0.end(Err(stopped));
    }
}

pub(super) struct Stream(Arc<Pipe>);

impl State {
    fn check(&self) -> io::Result<()> {
        match &self.outcome {
            Some(Err(error)) => Err(io::Error::new(
                io::ErrorKind::ConnectionAborted,
                error.clone(),
            )),
            Some(Ok(())) | None => Ok(()),
        }
    }

    fn close(&mut self) {
        self.is_closing = true;
        self.task.wake();
    }
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the IAP tunnel is closed")
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        let unread = state.inbox.unread();
        if !unread.is_empty() {
            let length = unread.len().min(buffer.remaining());
            buffer.put_slice(&unread[..length]);
            state.inbox.consume(length);
            state.task.wake();
            Poll::Ready(Ok(()))
        } else if state.outcome.is_some() {
            Poll::Ready(state.check())
        } else {
            state.reader.register(cx);
            Poll::Pending
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.lock();
        state.check()?;
        if state.is_closing || state.outcome.is_some() {
            return Poll::Ready(Err(closed()));
        }
        let length = state.outbox.accept(bytes);
        if length == 0 && !bytes.is_empty() {
            state.writer.register(cx);
            return Poll::Pending;
        }
        state.task.wake();
        Poll::Ready(Ok(length))
    }

    /// As with TCP, what was written is on its way without this.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.lock().check())
    }

    /// The protocol has no half-close, so this ends both directions.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        state.check()?;
        match state.outcome {
            Some(_) if state.outbox.has_unsent() => Poll::Ready(Err(closed())),
            Some(_) => Poll::Ready(Ok(())),
            None => {
                state.close();
                state.writer.register(cx);
                Poll::Pending
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.0.abandoned.cancel();
        let mut state = self.0.lock();
        state.inbox.discard();
        state.close();
    }
}
