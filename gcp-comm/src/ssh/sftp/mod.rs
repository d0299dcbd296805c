//! Transfers over the `sftp` subsystem.

mod client;
mod folder;
mod packet;
mod remote_file;

use std::fmt;
use std::sync::Arc;

use self::client::Client;
use super::session::Session;
use crate::transfer::destination::Destination;
use crate::transfer::listing::Listing;
use crate::{Progress, Reader, Result, Transferred, Writer};

/// One SFTP channel, which any number of transfers share.
#[derive(Clone)]
pub(super) struct Sftp(Arc<Client>);

impl Sftp {
    /// Fails as `Unsupported` if the server has no SFTP.
    pub(super) async fn start(session: &Session) -> Result<Self> {
        Client::start(session).await.map(Self)
    }

    /// The SFTP server can die while the connection lives.
    pub(super) fn is_alive(&self) -> bool {
        self.0.is_alive()
    }

    pub(super) async fn upload(
        &self,
        source: &mut Reader<'_>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        remote_file::upload(&self.0, source, remote.as_bytes(), mode).await
    }

    pub(super) async fn download(
        &self,
        remote: &str,
        sink: &mut Writer<'_>,
    ) -> Result<Transferred> {
        remote_file::download(&self.0, remote.as_bytes(), sink).await
    }

    pub(super) async fn upload_folder(
        &self,
        listing: &Listing,
        remote: &str,
        progress: &Progress,
    ) -> Result<Transferred> {
        folder::upload(&self.0, listing, remote, progress).await
    }

    pub(super) async fn download_folder(
        &self,
        remote: &str,
        destination: Destination,
        progress: &Progress,
    ) -> Result<Transferred> {
        folder::download(&self.0, remote, destination, progress).await
    }
}

impl fmt::Debug for Sftp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sftp").finish_non_exhaustive()
    }
}
