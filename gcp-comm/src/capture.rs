//! What a guest sends, collected in memory.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::AsyncWrite;

const MOST_MIB_KEPT: usize = 16;

/// A buffer that fails rather than grow without end.
pub(crate) struct Capture {
    pub(crate) bytes: Vec<u8>,
    streaming_call: &'static str,
}

impl Capture {
    /// Its error recommends `streaming_call`.
    pub(crate) fn instead_of(streaming_call: &'static str) -> Self {
        Self {
            bytes: Vec::new(),
            streaming_call,
        }
    }
}

impl AsyncWrite for Capture {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.bytes.len() + bytes.len() > MOST_MIB_KEPT << 20 {
            let call = self.streaming_call;
            let why = format!("it is over {MOST_MIB_KEPT} MiB; stream it with `{call}`");
            return Poll::Ready(Err(io::Error::other(why)));
        }
        self.bytes.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
