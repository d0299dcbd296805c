//! What [`WinRm`] hands out.

use std::path::Path;
use std::time::Duration;

use tokio_util::task::TaskTracker;

use super::shell::{LONGEST_FAREWELL, Shell};
use super::soap::Client;
use super::transport::Transport;
use super::{WinRm, exec};
use crate::windows::transfer;
use crate::{
    Command, Communicator, Error, ErrorKind, Exit, GuestOs, Progress, Reader, Result, Streams,
    Transferred, Writer, async_trait,
};

#[derive(Debug)]
pub(super) struct Guest {
    client: Client,
    /// The requests that make and delete shells, which outlast a caller that is dropped.
    chores: TaskTracker,
}

impl Guest {
    /// Opens a shell, since nothing less proves that the user may run commands.
    pub(super) async fn connect(winrm: &WinRm, transport: Transport) -> Result<Self> {
        let (client, chores) = (Client::new(winrm, transport), TaskTracker::new());
        Shell::create(&client, &chores).await?.remove().await;
        Ok(Self { client, chores })
    }
}

#[async_trait]
impl Communicator for Guest {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        if command.wants_pty() == Some(true) {
            let error = Error::new(ErrorKind::Unsupported, "WinRM has no terminals");
            return Err(command.blame(error.with_advice("turn `pty` off")));
        }
        let line = command.windows_line()?;
        let limit = command.time_limit().unwrap_or(Duration::MAX);
        let exit = exec::execute(&self.client, &self.chores, &line, limit, streams).await;
        exit.map_err(|error| command.blame(error))
    }

    async fn upload(
        &self,
        source: &mut Reader<'_>,
        remote: &str,
        _mode: u32,
    ) -> Result<Transferred> {
        transfer::upload(self, source, remote).await
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        transfer::download(self, remote, sink).await
    }

    async fn upload_folder(
        &self,
        local: &Path,
        remote: &str,
        progress: &Progress,
    ) -> Result<Transferred> {
        transfer::upload_folder(self, local, remote, progress).await
    }

    async fn download_folder(
        &self,
        remote: &str,
        local: &Path,
        progress: &Progress,
    ) -> Result<Transferred> {
        transfer::download_folder(self, remote, local, progress).await
    }

    fn guest_os(&self) -> GuestOs {
        GuestOs::Windows
    }

    async fn close(&self) {
        self.chores.close();
        let _ = tokio::time::timeout(LONGEST_FAREWELL, self.chores.wait()).await;
    }
}
