//! Single files, between a path here and a path in the guest.

use std::path::Path;

use super::local::{self, Draft, FILE_MODE, mode_of, unreadable};
use super::paths::{local_name, remote_name, with_slashes};
use crate::{Communicator, Error, ErrorKind, Progress, Result, Transferred};

pub(crate) async fn upload(
    guest: &(impl Communicator + ?Sized),
    local: &Path,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    let metadata = tokio::fs::metadata(local).await;
    let metadata = metadata.map_err(|cause| unreadable(local, cause))?;
    if metadata.is_dir() {
        return Err(not_a_file(local));
    }
    let (length, mode) = (metadata.len(), mode_of(&metadata));
    // Pipes, and the files under /proc, give their length as zero.
    if length > 0 {
        progress.start(1, length);
    }
    let path = with_slashes(guest.guest_os(), remote);
    let mut source = progress.meter(name_of(&path), local::open(local).await?);
    match length {
        0 => guest.upload(&mut source, remote, mode).await,
        _ => guest.upload_sized(&mut source, length, remote, mode).await,
    }
}

pub(crate) async fn download(
    guest: &(impl Communicator + ?Sized),
    remote: &str,
    local: &Path,
    progress: &Progress,
) -> Result<Transferred> {
    // The final rename would put a plain file in the place of a device such as /dev/null.
    let existing = tokio::fs::metadata(local).await;
    if local_name(local).is_none() || existing.is_ok_and(|metadata| !metadata.is_file()) {
        return Err(not_a_file(local));
    }
    let mut draft = Draft::of(local.to_owned()).await?;
    let path = with_slashes(guest.guest_os(), remote);
    let mut sink = progress.meter(name_of(&path), &mut draft.sink);
    let transferred = guest.download(remote, &mut sink).await?;
    let mode = transferred.mode().unwrap_or(FILE_MODE);
    draft.publish(mode).await?;
    Ok(transferred)
}

fn name_of(remote: &str) -> &[u8] {
    remote_name(remote).unwrap_or(remote).as_bytes()
}

fn not_a_file(path: &Path) -> Error {
    let message = format!("{} is not a regular file", path.display());
    Error::new(ErrorKind::InvalidInput, message).with_advice("give the path of the file itself")
}
