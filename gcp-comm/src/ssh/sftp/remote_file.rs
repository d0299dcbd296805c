//! An open file in the guest. Many requests are in flight at once, to hide the round trips.

use std::sync::Arc;

use futures_util::stream::{self, FuturesOrdered, StreamExt, TryStreamExt};
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::translate;
use crate::ssh::session::Session;
use crate::{Error, ErrorKind, Reader, Result, Writer};

/// The size that every server must take.
const CHUNK: u32 = 32 << 10;
/// With [`CHUNK`], the 2 MiB of OpenSSH's channel window.
const MOST_IN_FLIGHT: usize = 64;

pub(super) struct RemoteFile<'a> {
    session: &'a Session,
    client: Arc<RawSftpSession>,
    handle: String,
    is_closed: bool,
}

impl<'a> RemoteFile<'a> {
    pub(super) async fn open(
        session: &'a Session,
        client: Arc<RawSftpSession>,
        path: &str,
    ) -> Result<Self> {
        Self::new(
            session,
            client,
            path,
            OpenFlags::READ,
            FileAttributes::empty(),
        )
        .await
    }

    pub(super) async fn create(
        session: &'a Session,
        client: Arc<RawSftpSession>,
        path: &str,
        mode: u32,
    ) -> Result<Self> {
        let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE;
        Self::new(session, client, path, flags, permissions(mode)).await
    }

    async fn new(
        session: &'a Session,
        client: Arc<RawSftpSession>,
        path: &str,
        flags: OpenFlags,
        attributes: FileAttributes,
    ) -> Result<Self> {
        let opened = client.open(path, flags, attributes).await;
        Ok(Self {
            session,
            handle: opened.map_err(|cause| translate(session, cause))?.handle,
            client,
            is_closed: false,
        })
    }

    /// Fails for a folder, which servers open but cannot read.
    pub(super) async fn mode(&self) -> Result<Option<u32>> {
        let attributes = self.checked(self.client.fstat(&self.handle).await)?.attrs;
        if attributes.file_type().is_dir() {
            return Err(Error::new(ErrorKind::InvalidInput, "it is a folder"));
        }
        Ok(attributes.permissions)
    }

    /// Writes the content and sets the mode, and returns the length.
    pub(super) async fn fill(&self, source: &mut Reader<'_>, mode: u32) -> Result<u64> {
        // The mode goes out first, so that a secret is never readable under an older one.
        let (mode_set, length) = tokio::join!(biased; self.set_mode(mode), self.copy_from(source));
        let length = length?;
        mode_set?;
        // Writing clears the set-user-ID and set-group-ID bits.
        if mode & 0o6000 != 0 {
            self.set_mode(mode).await?;
        }
        Ok(length)
    }

    async fn set_mode(&self, mode: u32) -> Result<()> {
        let answer = self.client.fsetstat(&self.handle, permissions(mode)).await;
        self.checked(answer)
            .map(drop)
            .map_err(|error| error.context(format!("setting the mode {mode:04o}")))
    }

    async fn copy_from(&self, source: &mut Reader<'_>) -> Result<u64> {
        let chunks = stream::try_unfold((source, 0), |(source, offset)| async move {
            let mut chunk = Vec::with_capacity(CHUNK as usize);
            let length = source.read_buf(&mut chunk).await.map_err(|cause| {
                Error::new(ErrorKind::Io, "cannot read the source").with_source(cause)
            })?;
            let write = self.write(offset, chunk);
            Ok((length > 0).then_some((write, (source, offset + length as u64))))
        });
        let mut writes = chunks.try_buffered(MOST_IN_FLIGHT).boxed();
        let mut total = 0;
        while let Some(length) = writes.try_next().await? {
            total += length;
        }
        Ok(total)
    }

    async fn write(&self, offset: u64, chunk: Vec<u8>) -> Result<u64> {
        let length = chunk.len() as u64;
        self.checked(self.client.write(&self.handle, offset, chunk).await)?;
        Ok(length)
    }

    /// Reads until the server reports the end: files under /proc misstate their size.
    pub(super) async fn copy_to(&self, sink: &mut Writer<'_>) -> Result<u64> {
        let unwritable =
            |cause| Error::new(ErrorKind::Io, "cannot store the content").with_source(cause);
        let mut reads = FuturesOrdered::new();
        let (mut received, mut requested, mut in_flight) = (0, 0, 1);
        loop {
            while reads.len() < in_flight {
                reads.push_back(self.read(requested));
                requested += u64::from(CHUNK);
            }
            let Some(chunk) = reads.try_next().await?.flatten() else {
                sink.flush().await.map_err(unwritable)?;
                return Ok(received);
            };
            sink.write_all(&chunk).await.map_err(unwritable)?;
            received += chunk.len() as u64;
            if chunk.len() == CHUNK as usize {
                in_flight = MOST_IN_FLIGHT.min(in_flight * 2);
            } else {
                // The reads behind a short one would leave a gap.
                (reads, requested, in_flight) = (FuturesOrdered::new(), received, 1);
            }
        }
    }

    /// `None` at the end of the file.
    async fn read(&self, offset: u64) -> Result<Option<Vec<u8>>> {
        match self.client.read(&self.handle, offset, CHUNK).await {
            Err(SftpError::Status(status)) if status.status_code == StatusCode::Eof => Ok(None),
            Ok(answer) if answer.data.is_empty() => {
                let message = "the server sent neither content nor the end of the file";
                Err(Error::new(ErrorKind::Io, message))
            }
            answer => Ok(Some(self.checked(answer)?.data)),
        }
    }

    /// A write can fail as late as this, so the answer counts.
    pub(super) async fn close(mut self) -> Result<()> {
        self.is_closed = true;
        self.checked(self.client.close(&self.handle).await)
            .map(drop)
    }

    fn checked<T>(&self, answer: Result<T, SftpError>) -> Result<T> {
        answer.map_err(|cause| translate(self.session, cause))
    }
}

impl Drop for RemoteFile<'_> {
    fn drop(&mut self) {
        // The channel lives on, and Linux will not run a file that is still open for writing.
        if !self.is_closed {
            let (client, handle) = (Arc::clone(&self.client), std::mem::take(&mut self.handle));
            self.session.tidy(async move {
                let _ = client.close(handle).await;
            });
        }
    }
}

fn permissions(mode: u32) -> FileAttributes {
    FileAttributes {
        permissions: Some(mode),
        ..FileAttributes::empty()
    }
}
