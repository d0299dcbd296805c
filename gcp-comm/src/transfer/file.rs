//! Single files, between a path here and a path in the guest.

use std::fs::{Metadata, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};
use tokio::fs::File;
use tokio::io::{AsyncWriteExt, BufReader, BufWriter};

use crate::{Communicator, Error, ErrorKind, Result, Transferred};

/// Each call on a tokio file is a trip to another thread, so they are made few and large.
const BUFFER_SIZE: usize = 1 << 20;
const ORDINARY_MODE: u32 = 0o644;

pub(crate) async fn upload_file(
    guest: &(impl Communicator + ?Sized),
    local: &Path,
    remote: &str,
) -> Result<Transferred> {
    let unreadable = |cause| local_error("read", local, cause);
    let metadata = tokio::fs::metadata(local).await.map_err(unreadable)?;
    if metadata.is_dir() {
        return Err(not_a_file(local));
    }
    let file = File::open(local).await.map_err(unreadable)?;
    let mut source = BufReader::with_capacity(BUFFER_SIZE, file);
    guest.upload(&mut source, remote, mode_of(&metadata)).await
}

pub(crate) async fn download_file(
    guest: &(impl Communicator + ?Sized),
    remote: &str,
    local: &Path,
) -> Result<Transferred> {
    // The final rename would put a plain file in the place of a device such as /dev/null.
    let existing = tokio::fs::metadata(local).await;
    let names_a_folder = local.to_string_lossy().ends_with(std::path::is_separator);
    if names_a_folder || existing.is_ok_and(|metadata| !metadata.is_file()) {
        return Err(not_a_file(local));
    }

    let unwritable = |cause| local_error("write", local, cause);
    let (file, draft) = draft_beside(local).await.map_err(unwritable)?;
    let mut sink = BufWriter::with_capacity(BUFFER_SIZE, file);
    let transferred = guest.download(remote, &mut sink).await?;

    let mode = transferred.mode().unwrap_or(ORDINARY_MODE);
    let publish = async {
        sink.flush().await?;
        let file = sink.into_inner();
        let permissions = with_mode(file.metadata().await?.permissions(), mode);
        file.set_permissions(permissions).await?;
        drop(file);
        let local = local.to_owned();
        tokio::task::spawn_blocking(move || draft.persist(local).map_err(|e| e.error)).await?
    };
    publish.await.map_err(unwritable)?;
    Ok(transferred)
}

/// A private file on the destination's file system, which is removed when its path is dropped.
async fn draft_beside(destination: &Path) -> io::Result<(File, TempPath)> {
    let folder = std::path::absolute(destination)?
        .parent()
        .map(PathBuf::from)
        .ok_or(io::ErrorKind::IsADirectory)?;
    let draft = tokio::task::spawn_blocking(move || {
        std::fs::create_dir_all(&folder)?;
        NamedTempFile::with_prefix_in(".download-", folder)
    });
    let (file, path) = draft.await??.into_parts();
    Ok((File::from_std(file), path))
}

fn local_error(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot {verb} {}", path.display())).with_source(cause)
}

fn not_a_file(path: &Path) -> Error {
    let message = format!("{} is not a regular file", path.display());
    Error::new(ErrorKind::InvalidInput, message).with_advice("give the path of the file itself")
}

#[cfg(unix)]
fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o777
}

#[cfg(not(unix))]
fn mode_of(_: &Metadata) -> u32 {
    ORDINARY_MODE
}

#[cfg(unix)]
fn with_mode(_: Permissions, mode: u32) -> Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(mode & 0o777)
}

#[cfg(not(unix))]
fn with_mode(mut permissions: Permissions, mode: u32) -> Permissions {
    permissions.set_readonly(mode & 0o200 == 0);
    permissions
}
