//! How far a transfer has come.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::watch;

/// Where one transfer reports how far it has come. Nobody listens to the default one.
///
/// To listen, call [`channel`](Self::channel). The other methods are for a
/// [`Communicator`](crate::Communicator) that moves folders in a way of its own.
#[derive(Clone, Debug, Default)]
pub struct Progress(watch::Sender<TransferEvent>);

impl Progress {
    /// A `Progress` to hand to a transfer, and the events that it will give.
    pub fn channel() -> (Self, TransferEvents) {
        let (sender, receiver) = watch::channel(TransferEvent::default());
        (Self(sender), TransferEvents(receiver))
    }

    /// Reports how much there is to move, and counts from zero.
    pub fn start(&self, files: u64, bytes: u64) {
        self.0.send_replace(TransferEvent {
            total_files: Some(files),
            total_bytes: Some(bytes),
            ..TransferEvent::default()
        });
    }

    /// Reports that another file has been begun.
    pub fn begin_file(&self, name: impl Into<String>) {
        self.0.send_modify(|event| {
            event.files += 1;
            event.file = name.into();
        });
    }

    /// Reports that so many more bytes of content have been moved.
    pub fn advance(&self, bytes: u64) {
        self.0
            .send_modify(|event| event.bytes = event.bytes.saturating_add(bytes));
    }

    /// Begins the file `name`, whose content passes through `stream`.
    pub(crate) fn meter<S>(&self, name: &[u8], stream: S) -> Metered<'_, S> {
        self.begin_file(String::from_utf8_lossy(name));
        Metered {
            stream,
            progress: self,
        }
    }
}

/// The events of one transfer.
///
/// Each event replaces the one before, so a slow listener skips some and holds nothing up.
/// The last one is never skipped.
#[derive(Debug)]
pub struct TransferEvents(watch::Receiver<TransferEvent>);

impl TransferEvents {
    /// Waits for news. `None` once the transfer has ended, in whichever way.
    pub async fn next_event(&mut self) -> Option<TransferEvent> {
        self.0.changed().await.ok()?;
        Some(self.0.borrow_and_update().clone())
    }
}

/// The state of a transfer at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransferEvent {
    file: String,
    files: u64,
    bytes: u64,
    total_files: Option<u64>,
    total_bytes: Option<u64>,
}

impl TransferEvent {
    /// The file that was begun last, as a path within the transfer. The guest may have chosen it.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// How many files have been begun.
    pub fn files(&self) -> u64 {
        self.files
    }

    /// How much content has been sent or received. What was sent may still be on its way.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// How many files there are, if that is known ahead, as it is for uploads.
    pub fn total_files(&self) -> Option<u64> {
        self.total_files
    }

    /// How much content there is, if that is known ahead, as it is for uploads.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }
}

impl fmt::Display for TransferEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = |total: Option<u64>| total.map(|n| format!(" of {n}")).unwrap_or_default();
        let (all_bytes, all_files) = (of(self.total_bytes), of(self.total_files));
        write!(f, "{}{all_bytes} bytes", self.bytes)?;
        match self.files {
            0 => Ok(()),
            number => write!(f, ", file {number}{all_files}: {:?}", self.file),
        }
    }
}

/// A stream that reports what passes through it.
pub(crate) struct Metered<'a, S> {
    stream: S,
    progress: &'a Progress,
}

impl<S: io::Read> io::Read for Metered<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.progress.advance(length as u64);
        Ok(length)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        let length = buffer.filled().len() - before;
        self.progress.advance(length as u64);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let length = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes))?;
        self.progress.advance(length as u64);
        Poll::Ready(Ok(length))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
