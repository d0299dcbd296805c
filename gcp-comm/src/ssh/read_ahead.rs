//! A stream that goes on reading while a write waits.
//!
//! russh does not. If the route can take our bytes only once we have taken its own, as when IAP's
//! acks or a bastion's window adjustments queue behind data, both would wait for ever.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::io::poll_read_buf;

use super::link::WINDOW;
use crate::Duplex;

/// Reads grow from one to the other, so that only a busy connection pays for a large buffer.
const FIRST_READ: usize = 4 << 10;
const LARGEST_READ: usize = 256 << 10;
/// A server can send no more than a window for each channel, and OpenSSH allows ten sessions.
const LONGEST_BACKLOG: usize = 16 * WINDOW as usize;

pub(super) struct ReadAhead {
    stream: Box<dyn Duplex>,
    /// Also an ordinary buffer: russh reads each packet in two pieces.
    backlog: BytesMut,
    is_oversized: bool,
    read_size: usize,
    /// What the reader meets after the backlog.
    failure: Option<io::Error>,
}

impl ReadAhead {
    pub(super) fn new(stream: Box<dyn Duplex>) -> Self {
        Self {
            stream,
            backlog: BytesMut::new(),
            is_oversized: false,
            read_size: FIRST_READ,
            failure: None,
        }
    }

    fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let size = self.read_size.min(LONGEST_BACKLOG - self.backlog.len());
        self.backlog.reserve(size);
        let mut room = (&mut self.backlog).limit(size);
        let count = ready!(poll_read_buf(Pin::new(&mut self.stream), cx, &mut room))?;
        if count == self.read_size {
            self.read_size = (count * 2).min(LARGEST_READ);
        }
        self.is_oversized |= self.backlog.len() > 2 * LARGEST_READ;
        Poll::Ready(Ok(count))
    }

    fn read_if_pending<T>(&mut self, write: Poll<T>, cx: &mut Context<'_>) -> Poll<T> {
        while write.is_pending() && self.failure.is_none() && self.backlog.len() < LONGEST_BACKLOG {
            match self.poll_fill(cx) {
                Poll::Pending | Poll::Ready(Ok(0)) => break,
                Poll::Ready(Err(failure)) => self.failure = Some(failure),
                Poll::Ready(Ok(_)) => {}
            }
        }
        write
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.backlog.is_empty() {
            if let Some(failure) = this.failure.take() {
                return Poll::Ready(Err(failure));
            }
            if std::mem::take(&mut this.is_oversized) {
                this.backlog = BytesMut::new();
            }
            ready!(this.poll_fill(cx))?;
        }
        let length = this.backlog.len().min(buffer.remaining());
        buffer.put_slice(&this.backlog[..length]);
        this.backlog.advance(length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.read_if_pending(write, cx)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flush = Pin::new(&mut self.stream).poll_flush(cx);
        self.read_if_pending(flush, cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::time::timeout;

    use super::*;

    const LIMIT: Duration = Duration::from_secs(10);

    #[tokio::test(start_paused = true)]
    async fn two_sides_that_write_before_they_read_both_finish() {
        let (ours, mut theirs) = tokio::io::duplex(4);
        let mut ours = ReadAhead::new(Box::new(ours));
        tokio::spawn(async move {
            theirs.write_all(b"too long to fit").await?;
            theirs.read_exact(&mut [0; 8]).await?;
            theirs.write_all(b", and more").await
        });
        let write = timeout(LIMIT, ours.write_all(b"likewise")).await;
        write.unwrap().unwrap();

        let mut heard = String::new();
        ours.read_to_string(&mut heard).await.unwrap();
        assert_eq!(heard, "too long to fit, and more");
    }

    #[tokio::test]
    async fn only_a_busy_connection_gets_a_large_buffer() {
        let (ours, mut theirs) = tokio::io::duplex(4 * LARGEST_READ);
        let mut ours = ReadAhead::new(Box::new(ours));
        for (length, read_size) in [(100, FIRST_READ), (4 * LARGEST_READ, LARGEST_READ)] {
            let mut bytes = vec![7; length];
            theirs.write_all(&bytes).await.unwrap();
            ours.read_exact(&mut bytes).await.unwrap();
            assert_eq!(ours.read_size, read_size);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_buffer_of_a_flood_is_given_back() {
        let (ours, mut theirs) = tokio::io::duplex(LARGEST_READ);
        let (mut ours, block) = (ReadAhead::new(Box::new(ours)), vec![0; 2 * LARGEST_READ]);
        let flood = vec![0; 8 * LARGEST_READ];
        let sent = async { theirs.write_all(&flood).await.unwrap() };
        let (stuck, ()) = tokio::join!(timeout(LIMIT, ours.write_all(&block)), sent);
        stuck.unwrap_err();
        theirs.write_all(b"!").await.unwrap();

        let mut heard = vec![0; flood.len() + 1];
        ours.read_exact(&mut heard).await.unwrap();
        assert!(!ours.backlog.try_reclaim(2 * LARGEST_READ));
    }

    #[tokio::test(start_paused = true)]
    async fn a_side_that_only_writes_is_held_back_in_the_end() {
        let (ours, mut theirs) = tokio::io::duplex(LARGEST_READ);
        let (mut ours, block) = (ReadAhead::new(Box::new(ours)), vec![0; 2 * LARGEST_READ]);
        let flood = vec![0; 2 * LONGEST_BACKLOG];
        tokio::spawn(async move { theirs.write_all(&flood).await });
        timeout(LIMIT, ours.write_all(&block)).await.unwrap_err();
        assert_eq!(ours.backlog.len(), LONGEST_BACKLOG);
    }
}
