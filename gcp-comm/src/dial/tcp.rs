//! The direct route.

use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use gcp_types::internal::Wait;
use tokio::net::{TcpStream, lookup_host};

use super::{DIAL_TIMEOUT, Dialer, Duplex, address};
use crate::{Error, ErrorKind, Result, async_trait};

const FRESH_ATTEMPT_AFTER: Duration = Duration::from_secs(1);

/// Dials the guest directly.
#[derive(Clone, Debug, bon::Builder)]
pub struct Tcp {
    /// The limit for looking the name up and connecting. 15 seconds unless set.
    #[builder(default = DIAL_TIMEOUT)]
    timeout: Duration,
}

impl Default for Tcp {
    fn default() -> Self {
        Self::builder().build()
    }
}

#[async_trait]
impl Dialer for Tcp {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        Ok(Box::new(self.socket(host, port).await?))
    }
}

impl Tcp {
    pub(crate) async fn socket(&self, host: &str, port: u16) -> Result<TcpStream> {
        check_host(host)?;
        let address = address(host, port);
        Wait::new(format!("an answer from {address}"), self.timeout)
            .run(connect(host, port))
            .await
            .map_err(|e| e.with_advice(format!("check that the firewall admits port {port}")))?
            .map_err(|cause| {
                Error::new(
                    ErrorKind::Unavailable,
                    format!("cannot connect to {address}"),
                )
                .with_source(cause)
            })
    }
}

/// A host that can never resolve must not be mistaken for a guest that is still booting.
pub(crate) fn check_host(host: &str) -> Result<()> {
    let is_name = host
        .chars()
        .all(|c| c.is_alphanumeric() || "-._".contains(c));
    let without_zone = host.split('%').next().unwrap_or(host);
    if (is_name && !host.is_empty()) || without_zone.parse::<Ipv6Addr>().is_ok() {
        return Ok(());
    }
    let message = format!("{host:?} is not a host name or an IP address");
    Err(Error::new(ErrorKind::InvalidInput, message)
        .with_advice("give the host alone, with no user, port or brackets"))
}

/// A VM that is not up yet drops packets, and the kernel resends them ever more slowly. Fresh
/// attempts beside the open ones notice it sooner, and get past an address that is dead.
async fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let addresses: Vec<SocketAddr> = lookup_host((host, port)).await?.collect();
    let mut attempts = FuturesUnordered::new();
    let mut failures = 0;
    for &address in addresses.iter().cycle() {
        attempts.push(TcpStream::connect(address));
        match tokio::time::timeout(FRESH_ATTEMPT_AFTER, attempts.next()).await {
            Ok(Some(Ok(stream))) => {
                stream.set_nodelay(true)?;
                return Ok(stream);
            }
            Ok(Some(Err(error))) => {
                failures += 1;
                if failures == addresses.len() {
                    return Err(error);
                }
            }
            Ok(None) | Err(_) => {}
        }
    }
    Err(io::Error::other("the name has no address"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_a_name_or_an_address_and_nothing_more() {
        for host in ["web-1.internal", "10.0.0.2", "::1", "fe80::1%eth0"] {
            assert!(check_host(host).is_ok(), "{host}");
        }
        for host in ["", "web:22", "me@web", "[::1]", "ssh://web", "web\n"] {
            let kind = check_host(host).unwrap_err().kind();
            assert_eq!(kind, ErrorKind::InvalidInput, "{host}");
        }
    }
}
