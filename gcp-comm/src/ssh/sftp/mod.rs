//! Transfers over the `sftp` subsystem.

mod remote_file;

use std::fmt;
use std::sync::Arc;

use russh::ChannelMsg;
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::protocol::StatusCode;
use tokio::sync::Mutex;

use self::remote_file::RemoteFile;
use super::session::Session;
use crate::{Error, ErrorKind, Reader, Result, Transferred, Writer};

/// Only a hung disk takes this long: keep-alive finds a dead connection much sooner.
const LONGEST_REQUEST_SECONDS: u64 = 600;

/// One SFTP channel, opened at the first transfer and shared by all.
#[derive(Default)]
pub(super) struct Sftp(Mutex<Option<Arc<RawSftpSession>>>);

impl Sftp {
    pub(super) async fn upload(
        &self,
        session: &Session,
        source: &mut Reader<'_>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        check_path(remote)?;
        if mode > 0o7777 {
            let message = format!("{mode:#o} is not a set of Unix permissions");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.with_client(session, |client| async move {
            let file = RemoteFile::create(session, client, remote, mode).await?;
            let bytes = file.fill(source, mode).await?;
            file.close().await?;
            Ok(Transferred::new(bytes).with_mode(mode))
        })
        .await
    }

    pub(super) async fn download(
        &self,
        session: &Session,
        remote: &str,
        sink: &mut Writer<'_>,
    ) -> Result<Transferred> {
        check_path(remote)?;
        self.with_client(session, |client| async move {
            let file = RemoteFile::open(session, client, remote).await?;
            let mode = file.mode().await?;
            let transferred = Transferred::new(file.copy_to(sink).await?);
            file.close().await?;
            Ok(mode.map_or(transferred, |mode| transferred.with_mode(mode)))
        })
        .await
    }

    async fn with_client<F: Future<Output = Result<Transferred>>>(
        &self,
        session: &Session,
        transfer: impl FnOnce(Arc<RawSftpSession>) -> F,
    ) -> Result<Transferred> {
        let client = match &mut *self.0.lock().await {
            Some(client) => Arc::clone(client),
            vacant => Arc::clone(vacant.insert(Arc::new(start(session).await?))),
        };
        let result = transfer(client).await;
        // The SFTP server can die while the connection lives; the next transfer starts another.
        if matches!(&result, Err(error) if error.kind() == ErrorKind::Disconnected) {
            *self.0.lock().await = None;
        }
        result
    }
}

impl fmt::Debug for Sftp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sftp").finish_non_exhaustive()
    }
}

async fn start(session: &Session) -> Result<RawSftpSession> {
    let no_sftp = || {
        Error::new(ErrorKind::Unsupported, "the server does not speak SFTP").with_advice(
            "check `Subsystem sftp` in its sshd_config, and that login scripts print nothing",
        )
    };
    let mut channel = session.open_channel().await?;
    let request = channel.request_subsystem(true, "sftp").await;
    request.map_err(|_| session.gone())?;
    loop {
        match channel.wait().await {
            Some(ChannelMsg::Success) => break,
            Some(ChannelMsg::Failure | ChannelMsg::Close) => {
                let _ = channel.close().await;
                return Err(no_sftp());
            }
            Some(_) => {}
            None => return Err(session.gone()),
        }
    }
    let client = RawSftpSession::new(channel.into_stream());
    client.set_timeout(LONGEST_REQUEST_SECONDS);
    match client.init().await {
        Ok(_) => Ok(client),
        Err(_) if session.has_ended() => Err(session.gone()),
        Err(_) => Err(no_sftp()),
    }
}

fn check_path(remote: &str) -> Result<()> {
    if remote.is_empty() || remote.ends_with('/') || remote.contains('\0') {
        let message = "that is not the path of a file";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(())
}

fn translate(session: &Session, cause: SftpError) -> Error {
    let status = match cause {
        SftpError::Status(status) => status,
        _ if session.has_ended() => return session.lost(),
        cause => {
            return Error::new(ErrorKind::Disconnected, "the SFTP server stopped answering")
                .with_source(cause)
                .with_unknown_outcome();
        }
    };
    match status.status_code {
        StatusCode::NoSuchFile => Error::new(ErrorKind::NotFound, "no such file or folder"),
        StatusCode::PermissionDenied => Error::new(ErrorKind::Permission, "permission denied")
            .with_advice("transfers run as the login user: go through /tmp, and move with sudo"),
        _ => {
            let message = format!("the server answered {:?}", status.error_message);
            Error::new(ErrorKind::Io, message)
                .with_advice("check that the path is not a folder and that the disk is not full")
        }
    }
}
