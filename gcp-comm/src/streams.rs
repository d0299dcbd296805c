//! Where a command's input comes from and where its output goes.

use std::fmt;

use tokio::io::{AsyncRead, AsyncWrite};

/// Any source of bytes, such as a `tokio::fs::File` or a `&[u8]`.
pub type Reader<'a> = dyn AsyncRead + Send + Unpin + 'a;

/// Any sink for bytes, such as a `tokio::fs::File` or a `Vec<u8>`.
pub type Writer<'a> = dyn AsyncWrite + Send + Unpin + 'a;

/// A command's standard streams. Unless set, input is empty and output is thrown away.
///
/// Output is written as it arrives, and a slow writer slows the command down instead of
/// filling memory.
pub struct Streams<'a> {
    stdin: Box<Reader<'a>>,
    stdout: Box<Writer<'a>>,
    stderr: Box<Writer<'a>>,
}

impl<'a> Streams<'a> {
    /// No input, and no output kept.
    pub fn new() -> Self {
        Self {
            stdin: Box::new(tokio::io::empty()),
            stdout: Box::new(tokio::io::sink()),
            stderr: Box::new(tokio::io::sink()),
        }
    }

    /// Feeds the command from `source`, until either of them ends.
    #[must_use]
    pub fn stdin(mut self, source: impl AsyncRead + Send + Unpin + 'a) -> Self {
        self.stdin = Box::new(source);
        self
    }

    /// Writes the command's standard output to `sink`, which is flushed but not shut down.
    #[must_use]
    pub fn stdout(mut self, sink: impl AsyncWrite + Send + Unpin + 'a) -> Self {
        self.stdout = Box::new(sink);
        self
    }

    /// Writes the command's standard error to `sink`, which is flushed but not shut down.
    #[must_use]
    pub fn stderr(mut self, sink: impl AsyncWrite + Send + Unpin + 'a) -> Self {
        self.stderr = Box::new(sink);
        self
    }

    /// Stdin, stdout and stderr, for a [`Communicator`](crate::Communicator) to serve.
    pub fn into_parts(self) -> (Box<Reader<'a>>, Box<Writer<'a>>, Box<Writer<'a>>) {
        (self.stdin, self.stdout, self.stderr)
    }
}

impl Default for Streams<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Streams<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streams").finish_non_exhaustive()
    }
}
