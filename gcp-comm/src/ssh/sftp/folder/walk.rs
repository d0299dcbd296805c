//! What a folder in the guest holds, read before anything is fetched.

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

use super::{SMALL_AT_ONCE, at, each, stat};
use crate::ssh::sftp::client::Client;
use crate::ssh::sftp::packet::{Attributes, REALPATH, Request};
use crate::ssh::sftp::remote_file;
use crate::transfer::local::FOLDER_MODE;
use crate::transfer::paths::{check_name, join, no_such_folder, refused};
use crate::{Error, ErrorKind, Result};

/// Linux takes no longer path, so only a server that invents folders goes beyond it.
const LONGEST_PATH: usize = 4096;
/// The whole list is held in memory. This is about a million entries.
const MOST_MIB_LISTED: u64 = 256;
/// What an entry takes besides its paths.
const ENTRY_BYTES: usize = 192;

/// A file or folder in the guest, with links followed.
pub(super) struct Found {
    pub(super) path: Vec<u8>,
    pub(super) attributes: Attributes,
    /// The real paths of the links that led here.
    links: Vec<Bytes>,
}

/// The folders with their modes, from the top down, and the files.
pub(super) async fn walk(
    client: &Client,
    root: &[u8],
) -> Result<(Vec<(Vec<u8>, u32)>, Vec<Found>)> {
    let attributes = stat(client, root).await?;
    if !attributes.is_folder() {
        return Err(no_such_folder());
    }
    let walk = Walk {
        client,
        root,
        bytes_listed: AtomicU64::new(0),
    };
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
        let listed = each(level, SMALL_AT_ONCE, |folder| walk.list(folder)).await?;
        let entries = listed.into_iter().flatten().collect();
        let entries = each(entries, SMALL_AT_ONCE, |entry| walk.follow(entry)).await?;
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

struct Walk<'a> {
    client: &'a Client,
    root: &'a [u8],
    bytes_listed: AtomicU64,
}

impl Walk<'_> {
    async fn list(&self, folder: Found) -> Result<Vec<Found>> {
        if folder.path.len() > LONGEST_PATH {
            return Err(refused(&folder.path, "is too deep"));
        }
        let mut entries = Vec::new();
        let take = |name: &[u8], attributes| {
            let entry = Found {
                path: join(&folder.path, name),
                attributes,
                links: folder.links.clone(),
            };
            // The dots count too, or a server could send them for ever.
            self.count(&entry)?;
            if !matches!(name, b"." | b"..") {
                check_name(name)?;
                entries.push(entry);
            }
            Ok(())
        };
        let listed = remote_file::list(self.client, &join(self.root, &folder.path), take).await;
        listed.map_err(|error| at(&folder.path, error))?;
        Ok(entries)
    }

    async fn follow(&self, mut entry: Found) -> Result<Found> {
        if entry.attributes.is_file() || entry.attributes.is_folder() {
            return Ok(entry);
        }
        let remote = join(self.root, &entry.path);
        let real_path = self.client.send(Request::new(REALPATH, &remote));
        let target = stat(self.client, &remote).await;
        entry.attributes = target.map_err(|error| at(&entry.path, error))?;
        if entry.attributes.is_folder() {
            let names = real_path.names().await;
            let names = names.map_err(|error| at(&entry.path, error))?;
            let (real_path, _) = names.and_then(|mut all| all.pop()).unwrap_or_default();
            if entry.links.contains(&real_path) {
                return Err(refused(&entry.path, "links to a folder that holds it"));
            }
            // A copy, since the path would keep all of its reply in memory.
            entry.links.push(Bytes::copy_from_slice(&real_path));
            self.count(&entry)?;
        } else if !entry.attributes.is_file() {
            return Err(refused(&entry.path, "is neither a file nor a folder"));
        }
        Ok(entry)
    }

    fn count(&self, entry: &Found) -> Result<()> {
        let links = (entry.links.iter()).map(|link| size_of::<Bytes>() + link.len());
        let bytes = (ENTRY_BYTES + entry.path.len() + links.sum::<usize>()) as u64;
        if self.bytes_listed.fetch_add(bytes, Ordering::Relaxed) + bytes > MOST_MIB_LISTED << 20 {
            let message = format!("the list of entries is over {MOST_MIB_LISTED} MiB");
            return Err(Error::new(ErrorKind::Io, message)
                .with_advice("download the folder in parts, or by tar or SCP"));
        }
        Ok(())
    }
}
