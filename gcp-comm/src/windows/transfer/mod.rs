//! Transfers to and from Windows, over anything that runs commands.
//!
//! Each is one PowerShell process and one stream of [frames](frame), however many files it holds.

mod download;
mod frame;
mod script;
#[cfg(test)]
mod tests;
mod upload;

use std::path::Path;

use crate::transfer::conversation::Runner;
use crate::{Progress, Reader, Result, Transferred, Writer};

#[cfg(feature = "ssh")]
pub(crate) use upload::check_names;

/// There is no mode: a new file takes its folder's access rules.
pub(crate) async fn upload(
    guest: &(impl Runner + ?Sized),
    source: &mut Reader<'_>,
    remote: &str,
) -> Result<Transferred> {
    let result = upload::file(guest, source, remote).await;
    result.map_err(|error| error.context(format!("uploading to {remote:?}")))
}

pub(crate) async fn download(
    guest: &(impl Runner + ?Sized),
    remote: &str,
    sink: &mut Writer<'_>,
) -> Result<Transferred> {
    let result = download::file(guest, remote, sink).await;
    result.map_err(|error| error.context(format!("downloading {remote:?}")))
}

pub(crate) async fn upload_folder(
    guest: &(impl Runner + ?Sized),
    local: &Path,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    let result = upload::folder(guest, local, remote, progress).await;
    result.map_err(|error| error.context(format!("uploading to {remote:?}")))
}

pub(crate) async fn download_folder(
    guest: &(impl Runner + ?Sized),
    remote: &str,
    local: &Path,
    progress: &Progress,
) -> Result<Transferred> {
    let result = download::folder(guest, remote, local, progress).await;
    result.map_err(|error| error.context(format!("downloading {remote:?}")))
}
