//! What [`Ssh`] hands out: a line to the guest, and the local ports that lead into it.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use gcp_types::internal::Wait;

use super::Ssh;
use super::line::{self, Line};
use crate::{
    Command, Communicator, Exit, GuestOs, LocalPort, Progress, Reader, Result, Streams, Target,
    Transferred, Writer, async_trait,
};

#[derive(Debug)]
pub(super) struct Guest {
    line: Arc<Line>,
    ports: Arc<Ports>,
    os: GuestOs,
}

#[derive(Debug)]
struct Ports(Mutex<Vec<LocalPort>>);

impl Ports {
    fn close(&self) {
        let mut ports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        ports.clear();
    }
}

impl Guest {
    pub(super) async fn connect(ssh: &Ssh, target: &Target, linger: Duration) -> Result<Self> {
        let first = line::open(ssh, target, linger).await?;
        let ended = first.session().link.ended.clone();
        let line = Arc::new(Line::to_guest(ssh, target, first));
        let mut ports = Vec::new();
        for tunnel in &ssh.local_tunnels {
            let port = LocalPort::open(line.clone(), tunnel).await;
            ports.push(port.map_err(|e| e.context(format!("opening the local tunnel {tunnel}")))?);
        }
        let ports = Arc::new(Ports(Mutex::new(ports)));
        if !ssh.reconnect && !ssh.local_tunnels.is_empty() {
            // The connection that replaces this one will want the same ports.
            let ports = Arc::downgrade(&ports);
            tokio::spawn(async move {
                ended.cancelled().await;
                if let Some(ports) = ports.upgrade() {
                    ports.close();
                }
            });
        }
        Ok(Self {
            line,
            ports,
            os: ssh.guest_os(),
        })
    }
}

#[async_trait]
impl Communicator for Guest {
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        let limit = command.time_limit().unwrap_or(Duration::MAX);
        let connection = Wait::new("a connection", limit)
            .run(self.line.connection())
            .await??;
        connection.execute(command, streams).await
    }

    async fn upload(
        &self,
        source: &mut Reader<'_>,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let connection = self.line.connection().await?;
        connection.upload(source, remote, mode).await
    }

    async fn upload_sized(
        &self,
        source: &mut Reader<'_>,
        length: u64,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let connection = self.line.connection().await?;
        connection.upload_sized(source, length, remote, mode).await
    }

    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred> {
        let connection = self.line.connection().await?;
        connection.download(remote, sink).await
    }

    async fn upload_folder(
        &self,
        local: &Path,
        remote: &str,
        progress: &Progress,
    ) -> Result<Transferred> {
        let connection = self.line.connection().await?;
        connection.upload_folder(local, remote, progress).await
    }

    async fn download_folder(
        &self,
        remote: &str,
        local: &Path,
        progress: &Progress,
    ) -> Result<Transferred> {
        let connection = self.line.connection().await?;
        connection.download_folder(remote, local, progress).await
    }

    fn guest_os(&self) -> GuestOs {
        self.os
    }

    async fn close(&self) {
        self.ports.close();
        self.line.close().await;
    }
}
