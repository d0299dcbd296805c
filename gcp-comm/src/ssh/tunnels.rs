//! Ports in the guest that lead back to our side, and the rules for both kinds of tunnel.

use std::collections::HashSet;
use std::sync::Arc;

use gcp_types::Diagnostics;
use gcp_types::internal::Wait;
use russh::client::{ChannelOpenHandle, Msg};
use russh::{Channel, ChannelOpenFailure};

use super::Ssh;
use super::forwarded::Forwarded;
use super::link::LinkState;
use super::session::Session;
use crate::dial::ResetOnDrop;
use crate::{Error, ErrorKind, Result, Tcp, Tunnel};

/// Given `localhost`, OpenSSH reports success if it got the port on `::1` alone.
pub(super) const LOOPBACK: &str = "127.0.0.1";

pub(super) fn validate(name: &str, tunnels: &[Tunnel], problems: &mut Diagnostics) {
    let mut taken = HashSet::new();
    for (index, tunnel) in tunnels.iter().enumerate() {
        let (path, port) = (format!("{name}[{index}]"), tunnel.listen_port());
        problems.check(&path, tunnel);
        if port == 0 {
            problems.invalid(&path, "must listen on a port from 1 to 65535");
        } else if !taken.insert(port) {
            problems.invalid(&path, format!("another tunnel listens on port {port}"));
        }
    }
}

pub(super) async fn listen_remotely(session: &Session, ssh: &Ssh) -> Result<()> {
    for tunnel in &ssh.remote_tunnels {
        let (name, port) = (format!("the remote tunnel {tunnel}"), tunnel.listen_port());
        let request = session.handle.tcpip_forward(LOOPBACK, port.into());
        match Wait::new(&name, ssh.handshake_timeout).run(request).await? {
            Ok(_) => {}
            Err(russh::Error::RequestDenied) => {
                let message = format!("{} refused {name}", session.address);
                return Err(
                    Error::new(ErrorKind::Permission, message).with_advice(format!(
                        "check that port {port} is free there, that the user may listen on it, \
                     and that AllowTcpForwarding is on"
                    )),
                );
            }
            Err(_) => return Err(session.gone()),
        }
    }
    Ok(())
}

/// Serves a connection that the server says came in on `port`, if we asked it to listen there.
pub(super) fn answer(
    tunnels: &[Tunnel],
    port: u32,
    channel: Channel<Msg>,
    reply: ChannelOpenHandle,
    link: &Arc<LinkState>,
) {
    let is_asked_for = |tunnel: &&Tunnel| u32::from(tunnel.listen_port()) == port;
    // Dropping `reply` refuses the channel.
    let Some(tunnel) = tunnels.iter().find(is_asked_for).cloned() else {
        return;
    };
    let link = Arc::clone(link);
    tokio::spawn(async move {
        let socket = match Tcp::default().socket(tunnel.host(), tunnel.port()).await {
            Ok(socket) => ResetOnDrop::new(socket),
            Err(failure) => {
                tracing::warn!(%tunnel, "a forwarded connection failed: {failure:#}");
                return reply.reject(ChannelOpenFailure::ConnectFailed).await;
            }
        };
        reply.accept().await;
        if let Err(failure) = socket.carry(&mut Forwarded::new(channel, link, None)).await {
            tracing::warn!(%tunnel, "a forwarded connection broke off: {failure}");
        }
    });
}
