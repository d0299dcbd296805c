//! A stream that goes on reading while a write waits.
//!
//! russh does not. If the route can take our bytes only once we have taken its own, as when IAP's
//! acks or a bastion's window adjustments queue behind data, both would wait for ever.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf};

use super::link::WINDOW;
use crate::Duplex;

/// russh reads each packet in two pieces, which would be two system calls.
const READ_BUFFER: usize = 256 << 10;
/// A server can send no more than a window for each channel, and OpenSSH allows ten sessions.
const LONGEST_BACKLOG: usize = 16 * WINDOW as usize;

pub(super) struct ReadAhead {
    stream: BufReader<Box<dyn Duplex>>,
    backlog: VecDeque<Bytes>,
    backlog_length: usize,
    /// What the reader meets after the backlog.
    failure: Option<io::Error>,
}

impl ReadAhead {
    pub(super) fn new(stream: Box<dyn Duplex>) -> Self {
        Self {
            stream: BufReader::with_capacity(READ_BUFFER, stream),
            backlog: VecDeque::new(),
            backlog_length: 0,
            failure: None,
        }
    }

    fn read_if_pending<T>(&mut self, write: Poll<T>, cx: &mut Context<'_>) -> Poll<T> {
        while write.is_pending() && self.failure.is_none() && self.backlog_length < LONGEST_BACKLOG
        {
            match Pin::new(&mut self.stream).poll_fill_buf(cx) {
                Poll::Pending | Poll::Ready(Ok([])) => break,
                Poll::Ready(Err(failure)) => self.failure = Some(failure),
                Poll::Ready(Ok(bytes)) => {
                    let length = bytes.len();
                    self.backlog.push_back(Bytes::copy_from_slice(bytes));
                    self.backlog_length += length;
                    Pin::new(&mut self.stream).consume(length);
                }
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
        let Some(oldest) = this.backlog.front_mut() else {
            return match this.failure.take() {
                Some(failure) => Poll::Ready(Err(failure)),
                None => Pin::new(&mut this.stream).poll_read(cx, buffer),
            };
        };
        let length = oldest.len().min(buffer.remaining());
        buffer.put_slice(&oldest[..length]);
        oldest.advance(length);
        this.backlog_length -= length;
        if oldest.is_empty() {
            this.backlog.pop_front();
        }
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

    #[tokio::test(start_paused = true)]
    async fn a_side_that_only_writes_is_held_back_in_the_end() {
        let (ours, mut theirs) = tokio::io::duplex(READ_BUFFER);
        let (mut ours, block) = (ReadAhead::new(Box::new(ours)), vec![0; 2 * READ_BUFFER]);
        let flood = vec![0; 2 * LONGEST_BACKLOG];
        tokio::spawn(async move { theirs.write_all(&flood).await });
        timeout(LIMIT, ours.write_all(&block)).await.unwrap_err();
        assert_eq!(ours.backlog_length, LONGEST_BACKLOG);
    }
}
