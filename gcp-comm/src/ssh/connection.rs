//! SSH as a [`Communicator`].

use super::exec;
use super::session::Session;
use super::sftp::Sftp;
use crate::{
    Command, Communicator, Exit, Reader, Result, Streams, Transferred, Writer, async_trait,
};

#[derive(Debug)]
pub(super) struct Connection {
    session: Session,
    sftp: Sftp,
}

impl Connection {
    pub(super) fn new(session: Session) -> Self {
        let sftp = Sftp::default();
        Self { session, sftp }
    }
}

#[async_trait]
impl Communicator for Connection {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        exec::execute(&self.session, command.posix_line()?, streams)
            .await
            .map_err(|error| error.context(format!("running {}", command.name())))
    }

    async fn upload(
        &self,
        source: &mut Reader<'_>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let upload = self.sftp.upload(&self.session, source, remote, mode);
        let result = self.session.while_connected(upload).await;
        result.map_err(|error| error.context(format!("uploading to {remote:?}")))
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        let download = self.sftp.download(&self.session, remote, sink);
        let result = self.session.while_connected(download).await;
        result.map_err(|error| error.context(format!("downloading {remote:?}")))
    }

    async fn close(&self) {
        self.session.close().await;
    }
}
