//! What a local folder holds, read before anything is sent.

use std::fs;
use std::path::{Path, PathBuf};

use super::local::{blocking, mode_of, unreadable};
use super::paths::{join, local_name};
use crate::{Error, ErrorKind, Progress, Result, Transferred};

/// Files and folders to upload, each folder followed by all that is below it.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub(crate) entries: Vec<Entry>,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) local: PathBuf,
    /// Its place below the remote folder.
    pub(crate) path: Vec<u8>,
    pub(crate) mode: u32,
    /// `None` for a folder.
    pub(crate) length: Option<u64>,
}

impl Listing {
    /// Follows links. The folder itself is listed too, unless its path ends with a slash.
    pub(crate) async fn of(folder: &Path) -> Result<Self> {
        let folder = folder.to_owned();
        blocking(move || {
            let mut listing = Self::default();
            match local_name(&folder) {
                _ if folder.is_file() => return Err(refusal(&folder, "it is not a folder")),
                Some(name) => {
                    let path = name.as_encoded_bytes().to_vec();
                    listing.add(folder, path, &mut Vec::new())?;
                }
                None => listing.add_contents(&folder, b"", &mut Vec::new())?,
            }
            Ok(listing)
        })
        .await
    }

    fn add(&mut self, local: PathBuf, path: Vec<u8>, ancestors: &mut Vec<PathBuf>) -> Result<()> {
        let metadata = fs::metadata(&local).map_err(|cause| unreadable(&local, cause))?;
        if !metadata.is_dir() && !metadata.is_file() {
            return Err(refusal(&local, "it is neither a file nor a folder"));
        }
        self.entries.push(Entry {
            local: local.clone(),
            path: path.clone(),
            mode: mode_of(&metadata),
            length: metadata.is_file().then_some(metadata.len()),
        });
        match metadata.is_dir() {
            true => self.add_contents(&local, &path, ancestors),
            false => Ok(()),
        }
    }

    fn add_contents(
        &mut self,
        local: &Path,
        path: &[u8],
        ancestors: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let failed = |cause| unreadable(local, cause);
        let real_path = fs::canonicalize(local).map_err(failed)?;
        if ancestors.contains(&real_path) {
            return Err(refusal(local, "it links to a folder that holds it"));
        }
        let children = fs::read_dir(local).map_err(failed)?;
        let names = children.map(|child| Ok(child?.file_name()));
        let mut names = names.collect::<Result<Vec<_>, _>>().map_err(failed)?;
        names.sort();

        ancestors.push(real_path);
        for name in names {
            let child = join(path, name.as_encoded_bytes());
            self.add(local.join(name), child, ancestors)?;
        }
        ancestors.pop();
        Ok(())
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.length.is_some())
    }

    pub(crate) fn folders(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.length.is_none())
    }

    /// Tells `progress` the totals, and returns them.
    pub(crate) fn announce(&self, progress: &Progress) -> Transferred {
        let files = self.files().count() as u64;
        let lengths = self.files().filter_map(|file| file.length);
        let bytes = lengths.fold(0, u64::saturating_add);
        progress.start(files, bytes);
        Transferred::folder(files, bytes)
    }
}

pub(crate) fn refusal(local: &Path, why: &str) -> Error {
    let message = format!("cannot upload {}: {why}", local.display());
    Error::new(ErrorKind::InvalidInput, message)
}
