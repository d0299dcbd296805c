//! What transfers have in common, whatever the protocol.

pub(crate) mod archive;
pub(crate) mod conversation;
pub(crate) mod destination;
pub(crate) mod file;
pub(crate) mod folder;
pub(crate) mod listing;
pub(crate) mod local;
pub(crate) mod paths;
mod progress;
pub(crate) mod script;

use serde::{Deserialize, Serialize};

pub use progress::{Progress, TransferEvent, TransferEvents};

/// What a transfer moved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transferred {
    bytes: u64,
    files: u64,
    mode: Option<u32>,
}

impl Transferred {
    /// Reports one file of so many bytes.
    pub fn new(bytes: u64) -> Self {
        Self::folder(1, bytes)
    }

    /// Reports a folder with so many files below it, of so many bytes together.
    pub fn folder(files: u64, bytes: u64) -> Self {
        Self {
            bytes,
            files,
            mode: None,
        }
    }

    /// Adds the remote file's Unix permissions. Bits that give the file's type are dropped.
    #[must_use]
    pub fn with_mode(mut self, mode: u32) -> Self {
        self.mode = Some(mode & 0o7777);
        self
    }

    /// The length of the content.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The number of files. Folders do not count.
    pub fn files(&self) -> u64 {
        self.files
    }

    /// A single remote file's Unix permissions, if the guest has such a thing.
    pub fn mode(&self) -> Option<u32> {
        self.mode
    }
}
