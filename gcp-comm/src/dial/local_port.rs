//! A route offered to other programs as a port of this machine.

use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use gcp_types::Diagnostics;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};

use super::{Dialer, Duplex, Tunnel, address};
use crate::{Error, ErrorKind, Result};

const FAILURES_KEPT: usize = 16;
const COPY_BUFFER: usize = 64 << 10;
/// A process that is out of file descriptors fails each accept at once.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// A port on 127.0.0.1 whose connections are carried by a [`Dialer`].
///
/// Every user of this machine can connect to it. Dropping it frees the port and ends the
/// connections that it carries.
#[derive(Debug)]
#[must_use = "dropping it closes the port"]
pub struct LocalPort {
    address: SocketAddr,
    listener: Arc<Listener>,
    failures: tokio::sync::Mutex<mpsc::Receiver<Error>>,
    serving: JoinHandle<()>,
}

impl LocalPort {
    /// Listens on the tunnel's port, or on any free one if that is 0. Each connection is a
    /// fresh dial to the tunnel's host and port, and nothing is dialled before the first.
    ///
    /// # Errors
    ///
    /// [`Conflict`](ErrorKind::Conflict) if the port is taken.
    pub async fn open(dialer: Arc<dyn Dialer>, tunnel: &Tunnel) -> Result<Self> {
        let mut problems = Diagnostics::new();
        problems.check("tunnel", tunnel);
        problems.finish(|| Some(()))?;

        let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, tunnel.listen_port()));
        let cannot_listen = |cause: io::Error| {
            let kind = match cause.kind() {
                io::ErrorKind::AddrInUse => ErrorKind::Conflict,
                io::ErrorKind::PermissionDenied => ErrorKind::Permission,
                _ => ErrorKind::Io,
            };
            Error::new(kind, format!("cannot listen on {wanted}"))
                .with_source(cause)
                .with_advice("choose another port")
        };
        let socket = TcpListener::bind(wanted).await.map_err(cannot_listen)?;
        let address = socket.local_addr().map_err(cannot_listen)?;
        let listener = Arc::new(Listener(Mutex::new(Some(socket))));
        let (report, failures) = mpsc::channel(FAILURES_KEPT);
        let serving = serve(Arc::clone(&listener), dialer, tunnel.clone(), report);
        Ok(Self {
            address,
            listener,
            failures: failures.into(),
            serving: tokio::spawn(serving),
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits for a dial or a carried connection to fail. The port goes on listening.
    ///
    /// The client of that connection sees a reset. Up to 16 failures are kept until asked for,
    /// and all are logged. Dropping this future loses none.
    pub async fn next_failure(&self) -> Error {
        let failure = self.failures.lock().await.recv().await;
        failure.unwrap_or_else(|| {
            let message = format!("the runtime that served {} has stopped", self.address);
            Error::new(ErrorKind::Cancelled, message)
        })
    }
}

impl Drop for LocalPort {
    fn drop(&mut self) {
        self.serving.abort();
        self.listener.close();
    }
}

/// A socket that can be closed at once, where an aborted task would let go of it later.
#[derive(Debug)]
struct Listener(Mutex<Option<TcpListener>>);

impl Listener {
    async fn accept(&self) -> io::Result<TcpStream> {
        let accepted = poll_fn(|cx| {
            let socket = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            socket.as_ref().map_or(Poll::Pending, |s| s.poll_accept(cx))
        });
        let (client, _) = accepted.await?;
        client.set_nodelay(true)?;
        Ok(client)
    }

    fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

async fn serve(
    listener: Arc<Listener>,
    dialer: Arc<dyn Dialer>,
    tunnel: Tunnel,
    failures: mpsc::Sender<Error>,
) {
    let report = |failure: Error| {
        tracing::warn!(%tunnel, "a forwarded connection failed: {failure:#}");
        let _ = failures.try_send(failure);
    };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok(client) => {
                    connections.spawn(forward(client, Arc::clone(&dialer), tunnel.clone()));
                }
                Err(cause) => {
                    report(Error::new(ErrorKind::Io, "cannot accept a connection").with_source(cause));
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            },
            Some(ended) = connections.join_next() => {
                if let Ok(Err(failure)) = ended {
                    report(failure);
                }
            }
        }
    }
}

async fn forward(client: TcpStream, dialer: Arc<dyn Dialer>, tunnel: Tunnel) -> Result<()> {
    let near = ResetOnDrop::new(client);
    let mut far = dialer.dial(tunnel.host(), tunnel.port()).await?;
    near.carry(&mut *far).await.map_err(|cause| {
        let address = address(tunnel.host(), tunnel.port());
        let message = format!("a connection to {address} broke off");
        Error::new(ErrorKind::Disconnected, message).with_source(cause)
    })
}

/// A socket whose peer must not take a stream that was cut short for a whole one.
pub(crate) struct ResetOnDrop {
    socket: TcpStream,
    is_finished: bool,
}

impl ResetOnDrop {
    pub(crate) fn new(socket: TcpStream) -> Self {
        Self {
            socket,
            is_finished: false,
        }
    }

    /// Copies both ways until both have ended.
    pub(crate) async fn carry(mut self, far: &mut dyn Duplex) -> io::Result<()> {
        let near = &mut self.socket;
        tokio::io::copy_bidirectional_with_sizes(near, far, COPY_BUFFER, COPY_BUFFER).await?;
        self.is_finished = true;
        Ok(())
    }
}

impl Drop for ResetOnDrop {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = self.socket.set_zero_linger();
        }
    }
}
