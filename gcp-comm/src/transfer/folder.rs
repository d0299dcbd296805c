//! Folders over any [`Communicator`], and paths that may name a file or a folder.

use std::path::Path;
use std::sync::Arc;

use super::listing::{Entry, Listing, refusal};
use super::local::{self, unreadable};
use super::paths::{check_folder_path, join, local_name, operand, remote_name, with_slashes};
use super::{archive, file};
use crate::{
    Command, Communicator, CommunicatorExt, Error, ErrorKind, Progress, Result, Transferred,
};

/// Keeps a command of the longest paths below the guest's limit of 128 KiB.
const PATHS_PER_COMMAND: usize = 24;

pub(crate) async fn upload_path(
    guest: &(impl Communicator + ?Sized),
    local: &Path,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    let metadata = tokio::fs::metadata(local).await;
    if metadata.map_err(|cause| unreadable(local, cause))?.is_dir() {
        return guest.upload_folder(local, remote, progress).await;
    }
    let folder = with_slashes(guest.guest_os(), remote);
    let remote = match local_name(local) {
        Some(name) if remote_name(&folder).is_none() && !remote.is_empty() => {
            text(join(folder.as_bytes(), name.as_encoded_bytes()), local)?
        }
        _ => remote.to_owned(),
    };
    file::upload(guest, local, &remote, progress).await
}

pub(crate) async fn download_path(
    guest: &(impl Communicator + ?Sized),
    remote: &str,
    local: &Path,
    progress: &Progress,
) -> Result<Transferred> {
    let as_folder = guest.download_folder(remote, local, progress).await;
    let path = with_slashes(guest.guest_os(), remote);
    let (Some(name), Err(no_folder)) = (remote_name(&path), &as_folder) else {
        return as_folder;
    };
    let may_be_folder = match no_folder.kind() {
        ErrorKind::NotFound => false,
        ErrorKind::Unsupported => true,
        _ => return as_folder,
    };
    let existing = tokio::fs::metadata(local).await;
    let local = match local_name(local).is_none() || existing.is_ok_and(|found| found.is_dir()) {
        true => local.join(name),
        false => local.to_owned(),
    };
    match file::download(guest, remote, &local, progress).await {
        Err(error) if may_be_folder && error.kind() == ErrorKind::InvalidInput => as_folder,
        as_file => as_file,
    }
}

pub(crate) async fn upload(
    guest: &(impl Communicator + ?Sized),
    local: &Path,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    check_folder_path(remote)?;
    let listing = Arc::new(Listing::of(local).await?);
    match archive::upload(guest, &listing, remote, progress).await? {
        Some(transferred) => Ok(transferred),
        None => upload_one_by_one(guest, &listing, remote, progress).await,
    }
}

pub(crate) async fn download(
    guest: &(impl Communicator + ?Sized),
    remote: &str,
    local: &Path,
    progress: &Progress,
) -> Result<Transferred> {
    check_folder_path(remote)?;
    let transferred = archive::download(guest, remote, local, progress).await?;
    transferred.ok_or_else(|| {
        let message = "this communicator needs sh, find and tar in the guest to download a folder";
        Error::new(ErrorKind::Unsupported, message).with_advice("download the files one by one")
    })
}

async fn upload_one_by_one(
    guest: &(impl Communicator + ?Sized),
    listing: &Listing,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    let place = |entry: &Entry| text(join(remote.as_bytes(), &entry.path), &entry.local);
    let (mut folders, mut files) = (Vec::new(), Vec::new());
    for folder in listing.folders().rev() {
        folders.push((folder.mode, operand(&place(folder)?)));
    }
    for file in listing.files() {
        files.push((file, place(file)?));
    }

    let mkdir = Command::new("mkdir").arg("-p");
    guest.run(&mkdir.clone().arg(operand(remote))).await?;
    for batch in folders.chunks(PATHS_PER_COMMAND) {
        guest.run(&with_paths(mkdir.clone(), batch)).await?;
    }
    // Before the files, so that those in a private folder are never open to others.
    set_modes(guest, &folders, 0o700).await?;
    let totals = listing.announce(progress);
    for (file, remote) in files {
        let mut source = progress.meter(&file.path, local::open(&file.local).await?);
        guest.upload(&mut source, &remote, file.mode).await?;
    }
    folders.retain(|(mode, _)| mode & 0o700 != 0o700);
    set_modes(guest, &folders, 0).await?;
    Ok(totals)
}

async fn set_modes(
    guest: &(impl Communicator + ?Sized),
    folders: &[(u32, String)],
    extra_bits: u32,
) -> Result<()> {
    let mut commands = Vec::new();
    for alike in folders.chunk_by(|a, b| a.0 == b.0) {
        for batch in alike.chunks(PATHS_PER_COMMAND) {
            let mode = batch.first().map_or(0, |(mode, _)| mode | extra_bits);
            let chmod = Command::new("chmod").arg(format!("{mode:o}"));
            commands.push(with_paths(chmod, batch));
        }
    }
    for command in commands {
        guest.run(&command).await?;
    }
    Ok(())
}

fn with_paths(command: Command, folders: &[(u32, String)]) -> Command {
    command.args(folders.iter().map(|(_, path)| path))
}

fn text(remote: Vec<u8>, local: &Path) -> Result<String> {
    String::from_utf8(remote).map_err(|_| refusal(local, "its name is not UTF-8"))
}
