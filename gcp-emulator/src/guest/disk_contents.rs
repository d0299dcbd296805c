//! The files of a disk or an image.

use std::sync::Arc;
use std::{fmt, io};

use gcp_types::{Error, ErrorKind, Result};
use russh_sftp::protocol::OpenFlags;

use super::system::{Disk, Files, Hardware, Links};

const READ_BYTES: u32 = 1 << 20;
const FILE_TYPE_BITS: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;

/// Clones are the same disk, which is freed with the last of them.
#[derive(Clone)]
pub(crate) struct DiskContents(pub(super) Arc<dyn Disk>);

impl DiskContents {
    /// An independent copy, for an image of a disk or a disk from an image.
    pub(crate) async fn copy(&self) -> Result<Self> {
        self.0.copy().await.map(Self).map_err(|error| {
            Error::new(
                ErrorKind::Io,
                format!("cannot copy a disk's files: {error}"),
            )
        })
    }

    /// Boots a copy to read it, so that no link on the disk can lead to the host.
    pub(crate) async fn read_file(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let hardware = Hardware {
            host_name: "reader".to_owned(),
            console: Default::default(),
            attributes: Default::default(),
            activity: Default::default(),
            answers: Default::default(),
            windows: None,
        };
        let system = self.0.copy().await?.boot(hardware).await?;
        let read = read_whole(Arc::clone(&system).files(), path).await;
        system.halt().await;
        match read {
            Err(error) if is_missing(&error) => Ok(None),
            read => read.map(Some),
        }
    }
}

fn is_missing(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory)
}

async fn read_whole(files: Arc<dyn Files>, path: &str) -> io::Result<Vec<u8>> {
    // A pipe or a device may never end.
    let mode = files.attributes(path, Links::Follow).await?.permissions;
    if mode.unwrap_or_default() & FILE_TYPE_BITS != REGULAR_FILE {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut file = files.open(path, OpenFlags::READ, 0).await?;
    let mut contents = Vec::new();
    loop {
        let piece = file.read(contents.len() as u64, READ_BYTES).await?;
        contents.extend_from_slice(&piece);
        if piece.len() < READ_BYTES as usize {
            return Ok(contents);
        }
    }
}

impl fmt::Debug for DiskContents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DiskContents").finish_non_exhaustive()
    }
}
