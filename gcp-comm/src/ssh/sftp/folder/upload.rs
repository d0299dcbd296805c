//! A folder on its way to the guest.

use super::{SMALL_AT_ONCE, at, by_size, each, stat};
use crate::ssh::sftp::client::Client;
use crate::ssh::sftp::packet::{Attributes, MKDIR, Request, SETSTAT};
use crate::ssh::sftp::remote_file;
use crate::transfer::listing::{Entry, Listing};
use crate::transfer::local;
use crate::transfer::paths::join;
use crate::{Error, ErrorKind, Progress, Result, Transferred};

pub(in crate::ssh::sftp) async fn upload(
    client: &Client,
    listing: &Listing,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    let (root, totals) = (remote.as_bytes(), listing.announce(progress));
    make_root(client, remote).await?;
    for level in levels(listing) {
        each(level, SMALL_AT_ONCE, |folder| {
            make_folder(client, root, folder)
        })
        .await?;
    }
    for (files, at_once) in by_size(listing.files().collect(), |file| file.length) {
        each(files, at_once, |file| {
            send_file(client, root, file, progress)
        })
        .await?;
    }
    for mut level in levels(listing).into_iter().rev() {
        level.retain(|folder| folder.mode & 0o700 != 0o700);
        let restrict = |folder| set_mode(client, root, folder, 0);
        each(level, SMALL_AT_ONCE, restrict).await?;
    }
    Ok(totals)
}

/// The folders by depth, from the top down.
fn levels(listing: &Listing) -> Vec<Vec<&Entry>> {
    let depth = |folder: &Entry| folder.path.iter().filter(|byte| **byte == b'/').count();
    let mut folders: Vec<_> = listing.folders().collect();
    folders.sort_by_key(|folder| depth(folder));
    let levels = folders.chunk_by(|a, b| depth(a) == depth(b));
    levels.map(<[_]>::to_vec).collect()
}

/// As `mkdir -p`.
async fn make_root(client: &Client, remote: &str) -> Result<()> {
    let (mut missing, mut path) = (Vec::new(), remote.trim_end_matches('/'));
    while !path.is_empty() {
        match stat(client, path.as_bytes()).await {
            Ok(found) if found.is_folder() => break,
            Ok(_) => return Err(at(path.as_bytes(), in_the_way())),
            Err(error) if error.kind() == ErrorKind::NotFound => missing.push(path),
            Err(error) => return Err(error),
        }
        path = path.rsplit_once('/').map_or("", |(parent, _)| parent);
    }
    while let Some(path) = missing.pop() {
        ensure_folder(client, path.as_bytes(), None).await?;
    }
    Ok(())
}

/// The owner has full rights until the folder is filled.
async fn make_folder(client: &Client, root: &[u8], folder: &Entry) -> Result<()> {
    let mode = folder.mode | 0o700;
    let found = ensure_folder(client, &join(root, &folder.path), Some(mode)).await?;
    match found.mode.map(|mode| mode & 0o777) == Some(mode) {
        true => Ok(()),
        false => set_mode(client, root, folder, 0o700).await,
    }
}

/// SFTP has no code for "it exists", so what counts is what is there afterwards.
async fn ensure_folder(client: &Client, path: &[u8], mode: Option<u32>) -> Result<Attributes> {
    let made = client.send(Request::new(MKDIR, path).attributes(mode));
    match (stat(client, path).await, made.done().await) {
        (Ok(found), _) if found.is_folder() => Ok(found),
        (Ok(_), _) => Err(at(path, in_the_way())),
        (_, Err(error)) | (Err(error), _) => Err(at(path, error)),
    }
}

fn in_the_way() -> Error {
    Error::new(ErrorKind::Io, "a file is in the folder's place")
}

async fn set_mode(client: &Client, root: &[u8], folder: &Entry, extra_bits: u32) -> Result<()> {
    let request = Request::new(SETSTAT, &join(root, &folder.path));
    let answer = client.send(request.attributes(Some(folder.mode | extra_bits)));
    answer.done().await.map_err(|error| at(&folder.path, error))
}

async fn send_file(client: &Client, root: &[u8], file: &Entry, progress: &Progress) -> Result<()> {
    let mut source = progress.meter(&file.path, local::open(&file.local).await?);
    let sent = remote_file::upload(client, &mut source, &join(root, &file.path), file.mode).await;
    sent.map(drop).map_err(|error| at(&file.path, error))
}
