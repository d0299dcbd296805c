//! The choice among tar, SFTP, SCP and PowerShell.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::exec::Manner;
use super::session::Session;
use super::sftp::Sftp;
use super::{exec, scp};
use crate::transfer::archive;
use crate::transfer::conversation::Runner;
use crate::transfer::destination::Destination;
use crate::transfer::listing::Listing;
use crate::transfer::paths::{check_file_path, check_folder_path, with_slashes};
use crate::windows;
use crate::{
    Command, Error, ErrorKind, Exit, GuestOs, Progress, Reader, Result, Streams, Transferred,
    Writer,
};

/// A protocol for files and folders, to be used whatever else the guest has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TransferMethod {
    /// The guest's `scp` program.
    Scp,
    /// The server's `sftp` subsystem. It needs no shell.
    Sftp,
}

/// The transfers of one session, and what they have learnt about the guest.
#[derive(Debug)]
pub(super) struct Transfers {
    method: Option<TransferMethod>,
    lacks_tar: AtomicBool,
    sftp: Mutex<SftpState>,
}

#[derive(Debug)]
enum SftpState {
    Untried,
    Running(Sftp),
    Missing,
}

impl Runner for Session {
    async fn start(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        exec::execute(Manner::default(), self, exec::line(self, command)?, streams).await
    }
}

impl Transfers {
    pub(super) fn new(method: Option<TransferMethod>) -> Self {
        Self {
            method,
            lacks_tar: AtomicBool::new(false),
            sftp: Mutex::new(SftpState::Untried),
        }
    }

    pub(super) async fn upload(
        &self,
        session: &Session,
        source: &mut Reader<'_>,
        length: Option<u64>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        if self.is_by_powershell(session) {
            return windows::transfer::upload(session, source, remote).await;
        }
        let upload = async {
            check_file_path(session.guest_os, remote)?;
            let remote = &*with_slashes(session.guest_os, remote);
            if mode > 0o7777 {
                let message = format!("{mode:#o} is not a set of Unix permissions");
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            match self.sftp(session).await? {
                Some(sftp) => sftp.upload(source, remote, mode).await,
                None => self.last_resort(scp::upload(session, source, length, remote, mode).await),
            }
        };
        attend(session, upload, format!("uploading to {remote:?}")).await
    }

    pub(super) async fn download(
        &self,
        session: &Session,
        remote: &str,
        sink: &mut Writer<'_>,
    ) -> Result<Transferred> {
        if self.is_by_powershell(session) {
            return windows::transfer::download(session, remote, sink).await;
        }
        let download = async {
            check_file_path(session.guest_os, remote)?;
            let remote = &*with_slashes(session.guest_os, remote);
            match self.sftp(session).await? {
                Some(sftp) => sftp.download(remote, sink).await,
                None => self.last_resort(scp::download(session, remote, sink).await),
            }
        };
        attend(session, download, format!("downloading {remote:?}")).await
    }

    pub(super) async fn upload_folder(
        &self,
        session: &Session,
        local: &Path,
        remote: &str,
        progress: &Progress,
    ) -> Result<Transferred> {
        if self.is_by_powershell(session) {
            return windows::transfer::upload_folder(session, local, remote, progress).await;
        }
        let upload = async {
            check_folder_path(remote)?;
            let remote = &*with_slashes(session.guest_os, remote);
            let listing = Arc::new(Listing::of(local).await?);
            if session.guest_os == GuestOs::Windows {
                windows::transfer::check_names(&listing)?;
            }
            let by_tar = archive::upload(session, &listing, remote, progress);
            if let Some(transferred) = self.try_tar(by_tar).await? {
                return Ok(transferred);
            }
            match self.sftp(session).await? {
                Some(sftp) => sftp.upload_folder(&listing, remote, progress).await,
                None => {
                    self.last_resort(scp::upload_folder(session, &listing, remote, progress).await)
                }
            }
        };
        attend(session, upload, format!("uploading to {remote:?}")).await
    }

    pub(super) async fn download_folder(
        &self,
        session: &Session,
        remote: &str,
        local: &Path,
        progress: &Progress,
    ) -> Result<Transferred> {
        if self.is_by_powershell(session) {
            return windows::transfer::download_folder(session, remote, local, progress).await;
        }
        let download = async {
            check_folder_path(remote)?;
            let remote = &*with_slashes(session.guest_os, remote);
            let by_tar = archive::download(session, remote, local, progress);
            if let Some(transferred) = self.try_tar(by_tar).await? {
                return Ok(transferred);
            }
            let into = Destination::new(remote, local)?;
            match self.sftp(session).await? {
                Some(sftp) => sftp.download_folder(remote, into, progress).await,
                None => {
                    self.last_resort(scp::download_folder(session, remote, into, progress).await)
                }
            }
        };
        attend(session, download, format!("downloading {remote:?}")).await
    }

    fn is_by_powershell(&self, session: &Session) -> bool {
        session.guest_os == GuestOs::Windows && self.method.is_none()
    }

    /// `None` if another method is to be used.
    async fn try_tar(
        &self,
        transfer: impl Future<Output = Result<Option<Transferred>>>,
    ) -> Result<Option<Transferred>> {
        if self.method.is_some() || self.lacks_tar.load(Ordering::Relaxed) {
            return Ok(None);
        }
        match transfer.await {
            Ok(None) => self.lacks_tar.store(true, Ordering::Relaxed),
            // SFTP may hold the only channel that the server allows.
            Err(error) if error.kind() == ErrorKind::Busy => {}
            result => return result,
        }
        Ok(None)
    }

    /// `None` if SCP is to be used.
    async fn sftp(&self, session: &Session) -> Result<Option<Sftp>> {
        if self.method == Some(TransferMethod::Scp) {
            return Ok(None);
        }
        let mut state = self.sftp.lock().await;
        match &*state {
            SftpState::Running(sftp) if sftp.is_alive() => return Ok(Some(sftp.clone())),
            SftpState::Missing => return Ok(None),
            SftpState::Untried | SftpState::Running(_) => {}
        }
        match Sftp::start(session).await {
            Err(error) if error.kind() == ErrorKind::Unsupported && self.method.is_none() => {
                *state = SftpState::Missing;
                Ok(None)
            }
            started => {
                let sftp = started?;
                *state = SftpState::Running(sftp.clone());
                Ok(Some(sftp))
            }
        }
    }

    fn last_resort(&self, by_scp: Result<Transferred>) -> Result<Transferred> {
        by_scp.map_err(|error| match error.kind() {
            ErrorKind::Unsupported if self.method.is_none() => {
                Error::new(ErrorKind::Unsupported, "the guest has neither SFTP nor scp")
                    .with_advice("set `Subsystem sftp` in its sshd_config, or install scp")
            }
            _ => error,
        })
    }
}

/// Runs a transfer, and blames the connection if that is what failed.
async fn attend(
    session: &Session,
    transfer: impl Future<Output = Result<Transferred>>,
    action: String,
) -> Result<Transferred> {
    let result = session.while_connected(transfer).await;
    result.map_err(|error| match error.kind() {
        ErrorKind::Disconnected if session.has_ended() => session.lost().context(action),
        _ => error.context(action),
    })
}
