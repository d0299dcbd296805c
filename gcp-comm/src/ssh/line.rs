//! The current connection to one server, opened anew when it has died.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::connection::Connection;
use super::{HostKeys, Ssh, forwarded, handshake, tunnels};
use crate::dial::{DIAL_TIMEOUT, address};
use crate::{Communicator, Dialer, Duplex, Error, ErrorKind, Result, Target, async_trait};

#[derive(Debug)]
pub(super) struct Line {
    pub(super) ssh: Ssh,
    pub(super) target: Target,
    reopens: bool,
    current: Mutex<Option<Arc<Connection>>>,
    closed: CancellationToken,
}

impl Line {
    /// Connects when first asked.
    pub(super) fn to_bastion(ssh: Ssh, target: Target) -> Self {
        Self {
            ssh,
            target,
            reopens: true,
            current: Mutex::default(),
            closed: CancellationToken::new(),
        }
    }

    /// Goes on from `first`, and will take no other machine for the guest that it led to.
    pub(super) fn to_guest(ssh: &Ssh, target: &Target, first: Arc<Connection>) -> Self {
        let same_host = HostKeys::pinned(first.session().link.host_key.get().cloned());
        Self {
            ssh: ssh.clone(),
            target: target.clone().host_keys(same_host),
            reopens: ssh.reconnect,
            current: Mutex::new(Some(first)),
            closed: CancellationToken::new(),
        }
    }

    pub(super) async fn connection(&self) -> Result<Arc<Connection>> {
        let connection = self.closed.run_until_cancelled(self.find_or_open()).await;
        connection.unwrap_or_else(|| {
            let address = address(self.target.host(), self.ssh.port());
            let message = format!("the connection to {address} is gone: we closed it");
            Err(Error::new(ErrorKind::Unavailable, message))
        })
    }

    async fn find_or_open(&self) -> Result<Arc<Connection>> {
        let known = self.current.lock().await.clone();
        // A guest that has rebooted says so only when spoken to. Asking first, rather than
        // trying the work and then again, means that no work is ever sent twice.
        if let Some(known) = known
            && (!self.reopens || known.session().answers().await)
        {
            return Ok(known);
        }
        let mut current = self.current.lock().await;
        let attempt = open(&self.ssh, &self.target, Duration::ZERO);
        let fresh = match &*current {
            Some(opened_meanwhile) if !opened_meanwhile.session().has_ended() => {
                return Ok(Arc::clone(opened_meanwhile));
            }
            Some(_) => attempt.await.map_err(not_reopened)?,
            None => attempt.await?,
        };
        Ok(Arc::clone(current.insert(fresh)))
    }

    pub(super) async fn close(&self) {
        self.closed.cancel();
        let current = self.current.lock().await.clone();
        if let Some(connection) = current {
            connection.close().await;
        }
    }
}

/// One attempt, with the remote tunnels.
pub(super) async fn open(ssh: &Ssh, target: &Target, linger: Duration) -> Result<Arc<Connection>> {
    let span = tracing::debug_span!("ssh", host = target.host(), port = ssh.port());
    let session = handshake::open(ssh, target, linger)
        .instrument(span)
        .await?;
    tunnels::listen_remotely(&session, ssh).await?;
    Ok(Arc::new(Connection::new(session, ssh)))
}

/// To the caller, `Timeout` and `Disconnected` would mean that the work had begun.
fn not_reopened(failure: Error) -> Error {
    match failure.kind() {
        ErrorKind::Timeout | ErrorKind::Disconnected => {
            Error::new(ErrorKind::Unavailable, "cannot reconnect").with_source(failure)
        }
        _ => failure.context("reconnecting"),
    }
}

#[async_trait]
impl Dialer for Line {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        forwarded::dial(self.connection().await?, host, port, DIAL_TIMEOUT).await
    }
}
