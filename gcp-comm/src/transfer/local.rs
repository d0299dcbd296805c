//! Files on this machine. Each call is a trip to another thread, so they are few and large.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncRead, AsyncWriteExt, BufWriter};
use tokio::task::spawn_blocking;
use tokio_util::io::StreamReader;

use crate::{Error, ErrorKind, Result};

const CHUNK: usize = 1 << 20;
pub(crate) const FILE_MODE: u32 = 0o644;
#[cfg(any(feature = "ssh", feature = "winrm", not(unix)))]
pub(crate) const FOLDER_MODE: u32 = 0o755;

/// Runs `work` where it may block.
pub(crate) async fn blocking<T: Send + 'static, E: From<Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    spawn_blocking(work).await.map_err(|cause| {
        Error::new(ErrorKind::Io, "the work on local files was interrupted").with_source(cause)
    })?
}

/// Opens a file for reading, always one chunk ahead of the reader. A small one takes one trip.
pub(crate) async fn open(path: &Path) -> Result<impl AsyncRead + Send + Unpin + use<>> {
    let path = path.to_owned();
    let (first, rest) = blocking(move || {
        let start = fs::File::open(&path).and_then(read_chunk);
        start.map_err(|cause| unreadable(&path, cause))
    })
    .await?;
    let read_ahead = |file: Option<fs::File>| file.map(|file| spawn_blocking(|| read_chunk(file)));
    let rest = stream::try_unfold(read_ahead(rest), move |reading| async move {
        let Some(reading) = reading else {
            return io::Result::Ok(None);
        };
        let (chunk, rest) = reading.await??;
        Ok(Some((chunk, read_ahead(rest))))
    });
    let chunks = stream::iter([Ok(first)]).chain(rest.fuse());
    Ok(StreamReader::new(chunks.boxed()))
}

/// Gives the file back unless it has ended.
fn read_chunk(mut file: fs::File) -> io::Result<(Bytes, Option<fs::File>)> {
    let expected = file.metadata()?.len().min(CHUNK as u64);
    let mut chunk = Vec::with_capacity(expected as usize);
    let length = (&mut file).take(CHUNK as u64).read_to_end(&mut chunk)?;
    Ok((chunk.into(), (length == CHUNK).then_some(file)))
}

/// A download in the making, which is removed unless it is published.
pub(crate) struct Draft {
    pub(crate) sink: BufWriter<tokio::fs::File>,
    path: TempPath,
    destination: PathBuf,
}

impl Draft {
    pub(crate) async fn of(destination: PathBuf) -> Result<Self> {
        blocking(move || {
            let draft = draft_beside(&destination);
            let (file, path) = draft.map_err(|e| unwritable(&destination, e))?.into_parts();
            Ok(Self {
                sink: BufWriter::with_capacity(CHUNK, file.into()),
                path,
                destination,
            })
        })
        .await
    }

    pub(crate) async fn publish(mut self, mode: u32) -> Result<()> {
        let flushed = self.sink.flush().await;
        flushed.map_err(|cause| unwritable(&self.destination, cause))?;
        drop(self.sink);
        blocking(move || publish(self.path, &self.destination, mode)).await
    }
}

/// A private file on the destination's file system.
pub(super) fn draft_beside(destination: &Path) -> io::Result<NamedTempFile> {
    let destination = std::path::absolute(destination)?;
    let folder = destination.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    NamedTempFile::with_prefix_in(".download-", folder)
}

/// A link at `destination` is replaced, not followed.
pub(super) fn publish(draft: TempPath, destination: &Path, mode: u32) -> Result<()> {
    set_mode(&draft, mode)
        .and_then(|()| draft.persist(destination).map_err(|failure| failure.error))
        .map_err(|cause| unwritable(destination, cause))
}

pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read {}", path.display())).with_source(cause)
}

pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write {}", path.display())).with_source(cause)
}

/// For formats that state a file's length ahead of its content.
pub(crate) fn changed_length() -> io::Error {
    io::Error::other("its length changed while it was read")
}

#[cfg(unix)]
pub(super) fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o777
}

#[cfg(not(unix))]
pub(super) fn mode_of(metadata: &Metadata) -> u32 {
    match metadata.is_dir() {
        true => FOLDER_MODE,
        false => FILE_MODE,
    }
}

#[cfg(unix)]
pub(super) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode & 0o777);
    fs::set_permissions(path, permissions)
}

#[cfg(not(unix))]
pub(super) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = fs::metadata(path)?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}
