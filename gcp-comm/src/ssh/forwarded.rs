//! A TCP connection that a channel carries, as a stream.
//!
//! russh's own stream takes a lost link for a clean end, and waits for ever to write to a
//! channel that has closed.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use gcp_types::internal::Wait;
use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelOpenFailure, ChannelReadHalf};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::Connection;
use super::exec::send_all;
use super::link::{LinkState, WINDOW};
use super::tunnels::LOOPBACK;
use crate::dial::address;
use crate::{Duplex, Error, ErrorKind, Result};

/// How far a reader may fall behind before it holds up the whole connection. A session inside the
/// channel needs more than its window. Memory is taken only as it fills.
const BUFFER: usize = 2 * WINDOW as usize;
/// How long what was written to a dropped stream may take to leave.
const LINGER: Duration = Duration::from_secs(30);

/// Has the server connect to `port` of `host`.
pub(super) async fn dial(
    connection: Arc<Connection>,
    host: &str,
    port: u16,
    limit: Duration,
) -> Result<Box<dyn Duplex>> {
    let (server, far) = (&connection.session().address, address(host, port));
    let wait = Wait::new(format!("{server} to reach {far}"), limit);
    connection.session().link.announce_as_carrier();
    // In a task, so that a channel that opens after we have given up is closed again.
    let opening = tokio::spawn(open(connection, host.to_owned(), port));
    let stream = wait.run(opening).await?.map_err(|cause| {
        Error::new(ErrorKind::Cancelled, format!("the dial to {far} stopped")).with_source(cause)
    })??;
    Ok(Box::new(stream))
}

async fn open(connection: Arc<Connection>, host: String, port: u16) -> Result<Forwarded> {
    let session = connection.session();
    let (server, far) = (&session.address, address(&host, port));
    let handle = &session.handle;
    let answer = handle.channel_open_direct_tcpip(host, port.into(), LOOPBACK, 0);
    match answer.await {
        Ok(channel) => {
            let link = Arc::clone(&session.link);
            Ok(Forwarded::new(channel, link, Some(Arc::clone(&connection))))
        }
        Err(russh::Error::ChannelOpenFailure(
            ChannelOpenFailure::AdministrativelyProhibited | ChannelOpenFailure::UnknownChannelType,
        )) => {
            let message = format!("{server} does not allow forwarding to {far}");
            Err(Error::new(ErrorKind::Permission, message)
                .with_advice("check the server's AllowTcpForwarding and PermitOpen"))
        }
        Err(russh::Error::ChannelOpenFailure(_)) => {
            let message = format!("{server} cannot connect to {far}");
            Err(Error::new(ErrorKind::Unavailable, message))
        }
        Err(_) => Err(session.gone()),
    }
}

pub(super) struct Forwarded {
    pipe: DuplexStream,
    /// Why the stream was cut short, if it was.
    loss: Arc<OnceLock<String>>,
    _in_use: DropGuard,
}

impl Forwarded {
    /// `carrier` stays open for as long as the channel does.
    pub(super) fn new(
        channel: Channel<Msg>,
        link: Arc<LinkState>,
        carrier: Option<Arc<Connection>>,
    ) -> Self {
        let (pipe, far_end) = tokio::io::duplex(BUFFER);
        let (loss, dropped) = (Arc::<OnceLock<String>>::default(), CancellationToken::new());
        let stream = Self {
            pipe,
            loss: Arc::clone(&loss),
            _in_use: dropped.clone().drop_guard(),
        };
        tokio::spawn(async move {
            let (mut incoming, outgoing) = channel.split();
            let (mut written, mut to_read) = tokio::io::split(far_end);
            let send = async {
                let _ = send_all(&mut written, &outgoing).await;
                let _ = outgoing.eof().await;
                dropped.cancelled().await;
            };
            let linger = async {
                dropped.cancelled().await;
                tokio::time::sleep(LINGER).await;
            };
            tokio::select! {
                is_whole = receive(&mut incoming, &mut to_read) => if !is_whole {
                    loss.get_or_init(|| link.cause_of_end().into());
                },
                () = send => {}
                () = linger => {}
            }
            drop((incoming, written, to_read));
            let _ = outgoing.close().await;
            drop(carrier);
        });
        stream
    }

    fn check(&self) -> io::Result<()> {
        self.loss.get().map_or(Ok(()), |cause| {
            let message = format!("the SSH connection that carried it was lost: {cause}");
            Err(io::Error::new(io::ErrorKind::ConnectionAborted, message))
        })
    }
}

/// Ends with the channel, and says whether the far side had finished.
async fn receive(channel: &mut ChannelReadHalf, pipe: &mut (impl AsyncWrite + Unpin)) -> bool {
    let mut is_whole = false;
    while let Some(message) = channel.wait().await {
        // The pipe fails only once nobody is left to read it.
        let _ = match message {
            ChannelMsg::Data { data } => pipe.write_all(&data).await,
            ChannelMsg::Eof => {
                is_whole = true;
                pipe.shutdown().await
            }
            ChannelMsg::Close => return true,
            _ => Ok(()),
        };
    }
    is_whole
}

impl AsyncRead for Forwarded {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.pipe).poll_read(cx, buffer))?;
        let is_at_end = room > 0 && buffer.remaining() == room;
        Poll::Ready(if is_at_end { self.check() } else { Ok(()) })
    }
}

impl AsyncWrite for Forwarded {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check()?;
        Pin::new(&mut self.pipe).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_shutdown(cx)
    }
}
