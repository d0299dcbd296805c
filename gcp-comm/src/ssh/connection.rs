//! SSH as a [`Communicator`].

use std::path::Path;

use super::Ssh;
use super::exec::{self, Manner};
use super::session::Session;
use super::transfers::Transfers;
use crate::{
    Command, Communicator, Exit, GuestOs, Progress, Reader, Result, Streams, Transferred, Writer,
    async_trait,
};

#[derive(Debug)]
pub(super) struct Connection {
    session: Session,
    pty: bool,
    transfers: Transfers,
}

impl Connection {
    pub(super) fn new(session: Session, ssh: &Ssh) -> Self {
        Self {
            session,
            pty: ssh.pty,
            transfers: Transfers::new(ssh.transfer),
        }
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }
}

#[async_trait]
impl Communicator for Connection {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        let manner = Manner {
            pty: command.wants_pty().unwrap_or(self.pty),
            time_limit: command.time_limit(),
        };
        let line = exec::line(&self.session, command)?;
        exec::execute(manner, &self.session, line, streams)
            .await
            .map_err(|error| command.blame(error))
    }

    async fn upload(
        &self,
        source: &mut Reader<'_>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let (session, transfers) = (&self.session, &self.transfers);
        transfers.upload(session, source, None, remote, mode).await
    }

    async fn upload_sized(
        &self,
        source: &mut Reader<'_>,
        length: u64,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let (session, transfers) = (&self.session, &self.transfers);
        transfers
            .upload(session, source, Some(length), remote, mode)
            .await
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        self.transfers.download(&self.session, remote, sink).await
    }

    async fn upload_folder(
        &self,
        local: &Path,
        remote: &str,
        progress: &Progress,
    ) -> Result<Transferred> {
        let (session, transfers) = (&self.session, &self.transfers);
        transfers
            .upload_folder(session, local, remote, progress)
            .await
    }

    async fn download_folder(
        &self,
        remote: &str,
        local: &Path,
        progress: &Progress,
    ) -> Result<Transferred> {
        let (session, transfers) = (&self.session, &self.transfers);
        transfers
            .download_folder(session, remote, local, progress)
            .await
    }

    fn guest_os(&self) -> GuestOs {
        self.session.guest_os
    }

    async fn close(&self) {
        self.session.close().await;
    }
}
