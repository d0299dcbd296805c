//! Routes to a guest's ports.

mod http_proxy;
#[cfg(feature = "iap")]
pub(crate) mod iap;
mod local_port;
mod socks5;
mod tcp;
mod tunnel;

use std::fmt::Debug;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Result, async_trait};

pub use http_proxy::{HttpProxy, HttpProxyBuilder};
#[cfg(feature = "iap")]
pub use iap::{Iap, IapBuilder, IapHosts};
pub use local_port::LocalPort;
#[cfg(feature = "ssh")]
pub(crate) use local_port::ResetOnDrop;
pub use socks5::{Socks5, Socks5Builder};
pub(crate) use tcp::check_host;
pub use tcp::{Tcp, TcpBuilder};
pub use tunnel::Tunnel;

/// How long each hop of a route may take, unless it is told otherwise.
pub(crate) const DIAL_TIMEOUT: Duration = Duration::from_secs(15);

/// A two-way stream of bytes. Everything with tokio's I/O traits is one.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + ?Sized> Duplex for S {}

/// A route to a guest's ports, which knows nothing of the protocol that it carries.
///
/// Dialers stack: one that speaks to a proxy holds another that reaches the proxy.
#[async_trait]
pub trait Dialer: Debug + Send + Sync {
    /// Opens one stream to `port` of `host`.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) or [`Timeout`](crate::ErrorKind::Timeout)
    /// for a failure that may pass, as while a guest boots.
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>>;
}

/// `host:port`, with an IPv6 address in brackets.
pub(crate) fn address(host: &str, port: u16) -> String {
    if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    }
}
