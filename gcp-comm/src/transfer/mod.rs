//! The local side of transfers, shared by all protocols.

mod file;

pub(crate) use file::{download_file, upload_file};

/// What a transfer moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transferred {
    bytes: u64,
    mode: Option<u32>,
}

impl Transferred {
    /// Reports a transfer of so many bytes.
    pub fn new(bytes: u64) -> Self {
        Self { bytes, mode: None }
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

    /// The remote file's Unix permissions, if the guest has such a thing.
    pub fn mode(&self) -> Option<u32> {
        self.mode
    }
}
