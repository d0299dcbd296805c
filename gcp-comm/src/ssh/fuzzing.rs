//! SCP's downloads over any communicator.

use std::path::Path;

use super::scp;
use crate::transfer::destination::Destination;
use crate::{Communicator, Progress, Result, Transferred, Writer};

/// Downloads one file from the guest's `scp`.
pub async fn scp_download(guest: &impl Communicator, sink: &mut Writer<'_>) -> Result<Transferred> {
    scp::download(guest, "file", sink).await
}

/// Downloads a folder from the guest's `scp`, as `local/folder`.
pub async fn scp_download_folder(guest: &impl Communicator, local: &Path) -> Result<Transferred> {
    let destination = Destination::new("folder", local)?;
    scp::download_folder(guest, "folder", destination, &Progress::default()).await
}
