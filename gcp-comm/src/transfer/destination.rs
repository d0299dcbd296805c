//! The local folder of a download, and the only way from a name that the guest sent to a path.
//!
//! Nothing can land outside it, because every name is a plain one, every parent is a folder
//! that was made or checked here, no link is ever made, and files arrive by renaming.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::local::{set_mode, unwritable};
use super::paths::{check_name, refused, remote_name};
use crate::{Error, ErrorKind, Result, Transferred};

/// Paths given to it are relative to the remote folder, whose own path is empty.
#[derive(Debug)]
pub(crate) struct Destination {
    /// The caller's choice, which may be a link and keeps its mode.
    base: PathBuf,
    /// What stands for the remote folder: `base`, or a folder in it.
    top: PathBuf,
    folder_modes: BTreeMap<PathBuf, u32>,
    files: HashSet<PathBuf>,
    bytes: u64,
}

impl Destination {
    /// Touches nothing until the first folder arrives.
    pub(crate) fn new(remote: &str, local: &Path) -> Result<Self> {
        if local.as_os_str().is_empty() {
            let message = "the local path is empty";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Self {
            base: local.to_owned(),
            top: match remote_name(remote) {
                Some(name) => local.join(check_name(name.as_bytes())?),
                None => local.to_owned(),
            },
            folder_modes: BTreeMap::new(),
            files: HashSet::new(),
            bytes: 0,
        })
    }

    /// Makes a folder, in which the owner has full rights until [`finish`](Self::finish). Blocks.
    pub(crate) fn make_folder(&mut self, path: &[u8], mode: u32) -> Result<()> {
        let folder = if path.is_empty() {
            fs::create_dir_all(&self.base).map_err(|cause| unwritable(&self.base, cause))?;
            self.top.clone()
        } else {
            self.place(path)?
        };
        if folder != self.base {
            make_real_folder(&folder, mode).map_err(|cause| unwritable(&folder, cause))?;
        }
        self.folder_modes.insert(folder, mode);
        Ok(())
    }

    /// Where `path` belongs. Its folder must have been made.
    pub(crate) fn place(&self, path: &[u8]) -> Result<PathBuf> {
        let mut place = self.top.clone();
        for name in path.split(|byte| *byte == b'/') {
            let name = check_name(name).map_err(|_| refused(path, "is not a plain name"))?;
            if !self.folder_modes.contains_key(&place) {
                return Err(refused(path, "is in no folder that it sent"));
            }
            place.push(name);
        }
        Ok(place)
    }

    pub(crate) fn count_file(&mut self, place: PathBuf, bytes: u64) {
        self.files.insert(place);
        self.bytes += bytes;
    }

    /// Where this download has put the file `path`, if it has.
    pub(crate) fn stored_file(&self, path: &[u8]) -> Option<PathBuf> {
        let place = self.place(path).ok();
        place.filter(|place| self.files.contains(place))
    }

    /// Gives the folders their modes, from the inside out. Blocks.
    pub(crate) fn finish(self) -> Result<Transferred> {
        if self.folder_modes.is_empty() {
            return Err(Error::new(ErrorKind::Io, "the guest sent nothing"));
        }
        for (folder, mode) in self.folder_modes.iter().rev() {
            if *folder != self.base {
                set_mode(folder, *mode).map_err(|cause| unwritable(folder, cause))?;
            }
        }
        Ok(Transferred::folder(self.files.len() as u64, self.bytes))
    }
}

fn make_real_folder(folder: &Path, mode: u32) -> io::Result<()> {
    match fs::create_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            if !fs::symlink_metadata(folder)?.is_dir() {
                let why = "a file or a link is in the folder's place";
                return Err(io::Error::other(why));
            }
        }
        made => made?,
    }
    set_mode(folder, mode | 0o700)
}
