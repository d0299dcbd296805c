//! Folders over SFTP: a level of folders at a time, then many files side by side.

use std::path::PathBuf;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};

use super::client::Client;
use super::packet::{Attributes, MKDIR, REALPATH, Request, SETSTAT, STAT};
use super::remote_file;
use crate::transfer::destination::Destination;
use crate::transfer::listing::{Entry, Listing};
use crate::transfer::local::{self, Draft, FILE_MODE, FOLDER_MODE, blocking};
use crate::transfer::paths::{check_name, join, no_such_folder, refused, shown};
use crate::{Error, ErrorKind, Progress, Result, Transferred};

const SMALL_AT_ONCE: usize = 64;
/// Each of these fills the channel on its own, and takes megabytes of memory to do so.
const LARGE_AT_ONCE: usize = 2;
const LARGE_BYTES: u64 = 256 << 10;
/// Linux takes no longer path, so only a server that invents folders goes beyond it.
const LONGEST_PATH: usize = 4096;

/// Does `job` for each item, so many at once, and stops at the first failure.
fn each<'a, I: Send + 'a, T: Send + 'a, F: Future<Output = Result<T>> + Send + 'a>(
    items: Vec<I>,
    at_once: usize,
    job: impl FnMut(I) -> F + Send + 'a,
) -> impl Future<Output = Result<Vec<T>>> + Send + 'a {
    let results: BoxStream<'a, Result<T>> = stream::iter(items)
        .map(job)
        .buffer_unordered(at_once)
        .boxed();
    results.try_collect()
}

/// The small files and the large ones, each with the number to move at once.
fn by_size<T>(files: Vec<T>, length: fn(&T) -> Option<u64>) -> [(Vec<T>, usize); 2] {
    let is_small = |file: &T| length(file).is_some_and(|length| length < LARGE_BYTES);
    let (small, large) = files.into_iter().partition(is_small);
    [(small, SMALL_AT_ONCE), (large, LARGE_AT_ONCE)]
}

/// Names the entry. One that is missing must not read as if the whole folder were.
fn at(path: &[u8], error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::new(ErrorKind::Io, error.message()),
        _ => error,
    }
    .context(shown(path))
}

pub(super) async fn upload(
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

async fn stat(client: &Client, path: &[u8]) -> Result<Attributes> {
    client.send(Request::new(STAT, path)).attributes().await
}

async fn send_file(client: &Client, root: &[u8], file: &Entry, progress: &Progress) -> Result<()> {
    let mut source = progress.meter(&file.path, local::open(&file.local).await?);
    let sent = remote_file::upload(client, &mut source, &join(root, &file.path), file.mode).await;
    sent.map(drop).map_err(|error| at(&file.path, error))
}

/// A file or folder in the guest, with links followed.
struct Found {
    path: Vec<u8>,
    attributes: Attributes,
    /// The real paths of the links that led here.
    links: Vec<Bytes>,
}

pub(super) async fn download(
    client: &Client,
    remote: &str,
    mut destination: Destination,
    progress: &Progress,
) -> Result<Transferred> {
    let root = remote.as_bytes();
    let (folders, files) = walk(client, root).await?;
    let lengths = files.iter().filter_map(|file| file.attributes.length);
    progress.start(files.len() as u64, lengths.fold(0, u64::saturating_add));

    let mut destination = blocking(move || {
        for (path, mode) in folders {
            destination.make_folder(&path, mode)?;
        }
        Ok::<_, Error>(destination)
    })
    .await?;
    for (files, at_once) in by_size(files, |file| file.attributes.length) {
        let fetch = |file| fetch_file(client, root, file, &destination, progress);
        let fetched = each(files, at_once, fetch).await?;
        for (place, bytes) in fetched {
            destination.count_file(place, bytes);
        }
    }
    blocking(|| destination.finish()).await
}

/// The folders with their modes, from the top down, and the files.
async fn walk(client: &Client, root: &[u8]) -> Result<(Vec<(Vec<u8>, u32)>, Vec<Found>)> {
    let attributes = stat(client, root).await?;
    if !attributes.is_folder() {
        return Err(no_such_folder());
    }
    let (mut folders, mut files) = (Vec::new(), Vec::new());
    let mut level = vec![Found {
        path: Vec::new(),
        attributes,
        links: Vec::new(),
    }];
    while !level.is_empty() {
        for folder in &level {
            let mode = folder.attributes.mode.unwrap_or(FOLDER_MODE);
            folders.push((folder.path.clone(), mode));
        }
        let listed = each(level, SMALL_AT_ONCE, |folder| list(client, root, folder)).await?;
        let entries = listed.into_iter().flatten().collect();
        let entries = each(entries, SMALL_AT_ONCE, |entry| follow(client, root, entry)).await?;
        level = Vec::new();
        for entry in entries {
            match entry.attributes.is_folder() {
                true => level.push(entry),
                false => files.push(entry),
            }
        }
    }
    Ok((folders, files))
}

async fn list(client: &Client, root: &[u8], folder: Found) -> Result<Vec<Found>> {
    if folder.path.len() > LONGEST_PATH {
        return Err(refused(&folder.path, "is too deep"));
    }
    let entries = remote_file::list(client, &join(root, &folder.path)).await;
    let entries = entries.map_err(|error| at(&folder.path, error))?;
    let found = entries.into_iter().map(|(name, attributes)| {
        check_name(&name)?;
        Ok(Found {
            path: join(&folder.path, &name),
            attributes,
            links: folder.links.clone(),
        })
    });
    found.collect()
}

async fn follow(client: &Client, root: &[u8], mut entry: Found) -> Result<Found> {
    if entry.attributes.is_file() || entry.attributes.is_folder() {
        return Ok(entry);
    }
    let remote = join(root, &entry.path);
    let real_path = client.send(Request::new(REALPATH, &remote));
    let target = stat(client, &remote).await;
    entry.attributes = target.map_err(|error| at(&entry.path, error))?;
    if entry.attributes.is_folder() {
        let names = real_path.names().await;
        let names = names.map_err(|error| at(&entry.path, error))?;
        let (real_path, _) = names.and_then(|mut all| all.pop()).unwrap_or_default();
        if entry.links.contains(&real_path) {
            return Err(refused(&entry.path, "links to a folder that holds it"));
        }
        entry.links.push(real_path);
    } else if !entry.attributes.is_file() {
        return Err(refused(&entry.path, "is neither a file nor a folder"));
    }
    Ok(entry)
}

async fn fetch_file(
    client: &Client,
    root: &[u8],
    file: Found,
    destination: &Destination,
    progress: &Progress,
) -> Result<(PathBuf, u64)> {
    let place = destination.place(&file.path)?;
    let mut draft = Draft::of(place.clone()).await?;
    let mut sink = progress.meter(&file.path, &mut draft.sink);
    let fetched = remote_file::download(client, &join(root, &file.path), &mut sink).await;
    let fetched = fetched.map_err(|error| at(&file.path, error))?;
    draft.publish(fetched.mode().unwrap_or(FILE_MODE)).await?;
    Ok((place, fetched.bytes()))
}

#[cfg(test)]
mod tests {
    use super::super::packet::{OPENDIR, READDIR, Reply};
    use super::*;

    const FOLDER: u32 = 0o040_755;
    const FILE: u32 = 0o100_644;

    /// A server on which every folder holds one entry, of this name and mode.
    fn server(name: &'static str, mode: u32) -> std::sync::Arc<Client> {
        let attributes = |mode| Attributes {
            length: Some(1),
            mode: Some(mode),
        };
        let mut unlisted = None;
        Client::scripted(move |kind, subject| match kind {
            STAT if subject == b"/a" => Reply::Attributes(attributes(FOLDER)),
            STAT => Reply::Attributes(attributes(mode)),
            OPENDIR => {
                unlisted = Some((name.into(), attributes(mode)));
                Reply::Handle("handle".into())
            }
            READDIR => Reply::Names(unlisted.take().into_iter().collect()),
            _ => Reply::Done,
        })
    }

    #[tokio::test]
    async fn no_listing_reaches_outside_the_destination() {
        for (name, mode, words) in [
            ("../f", FILE, "not a plain name"),
            ("/f", FILE, "not a plain name"),
            ("link/f", FILE, "not a plain name"),
            ("", FOLDER, "not a plain name"),
            ("../..", FOLDER, "not a plain name"),
            ("link", 0o120_777, "neither a file nor a folder"),
            ("device", 0o020_666, "neither a file nor a folder"),
            ("a folder that holds itself", FOLDER, "too deep"),
        ] {
            let here = tempfile::tempdir().unwrap();
            let into = Destination::new("/a", here.path()).unwrap();
            let result = download(&server(name, mode), "/a", into, &Progress::default()).await;
            assert!(result.unwrap_err().message().contains(words), "{name}");
            assert_eq!(here.path().read_dir().unwrap().count(), 0);
        }
    }
}
