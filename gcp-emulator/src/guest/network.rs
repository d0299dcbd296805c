//! Gives each VM a loopback address of its own, on ports that all of an emulator's VMs share.

use std::collections::HashSet;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcp_types::{Error, ErrorKind, Result};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::lock;
use super::machine::Tasks;

const HOSTS_PER_SUBNET: u32 = 254;
const SUBNETS: u32 = 1 << 16;
/// How long a server rests when it cannot accept, which is mostly for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Where every VM's servers listen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ports {
    pub(crate) ssh: u16,
    pub(crate) winrm_http: u16,
    pub(crate) winrm_https: u16,
}

impl Ports {
    /// The port of the server that a client means by `port`: its own, or its standard one.
    pub(crate) fn resolve(self, port: u16) -> Option<u16> {
        match port {
            _ if [self.ssh, self.winrm_http, self.winrm_https].contains(&port) => Some(port),
            22 => Some(self.ssh),
            5985 => Some(self.winrm_http),
            5986 => Some(self.winrm_https),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Network {
    ports: Ports,
    leases: Mutex<Leases>,
}

#[derive(Debug)]
struct Leases {
    /// Holding the ports on 127.0.0.1 keeps other emulators from choosing them, so their VMs and
    /// ours can have the same addresses.
    reservations: Vec<TcpSocket>,
    issued: u32,
    in_use: HashSet<Ipv4Addr>,
}

impl Network {
    /// Port 0 picks a free one.
    pub(super) fn reserve(wanted: Ports) -> Result<Arc<Self>> {
        let mut reservations = Vec::new();
        let mut bind = |port: u16| -> io::Result<u16> {
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
            let port = socket.local_addr()?.port();
            reservations.push(socket);
            Ok(port)
        };
        let mut reserve = |port: u16, protocol: &str| {
            bind(port).map_err(|error| {
                let message =
                    format!("cannot reserve port {port} for the guests' {protocol} servers");
                Error::new(ErrorKind::Io, message).with_source(error)
            })
        };
        let ports = Ports {
            ssh: reserve(wanted.ssh, "SSH")?,
            winrm_http: reserve(wanted.winrm_http, "WinRM HTTP")?,
            winrm_https: reserve(wanted.winrm_https, "WinRM HTTPS")?,
        };
        Ok(Arc::new(Self {
            ports,
            leases: Mutex::new(Leases {
                reservations,
                issued: 0,
                in_use: HashSet::new(),
            }),
        }))
    }

    pub(super) fn ports(&self) -> Ports {
        self.ports
    }

    /// Gives `wanted` if that is free, and otherwise any address.
    pub(super) fn lease(self: &Arc<Self>, wanted: Option<Ipv4Addr>) -> Option<Address> {
        self.lease_where(wanted, |ip| {
            TcpSocket::new_v4().is_ok_and(|socket| socket.bind((ip, 0).into()).is_ok())
        })
    }

    fn lease_where(
        self: &Arc<Self>,
        wanted: Option<Ipv4Addr>,
        exists: impl Fn(Ipv4Addr) -> bool,
    ) -> Option<Address> {
        let mut leases = lock(&self.leases);
        // A fresh address, so that a client of a deleted VM does not reach its successor.
        let fresh = nth_address(HOSTS_PER_SUBNET + leases.issued);
        leases.issued = (leases.issued + 1) % (HOSTS_PER_SUBNET * (SUBNETS - 1));
        // Outside Linux, loopback has only 127.0.0.1 and the aliases that its owner added.
        let aliases = (1..HOSTS_PER_SUBNET).chain([0]).map(nth_address);
        let ip = wanted
            .into_iter()
            .chain([fresh])
            .chain(aliases)
            .find(|&ip| !leases.in_use.contains(&ip) && exists(ip))?;
        if ip == Ipv4Addr::LOCALHOST {
            leases.reservations.clear();
        }
        leases.in_use.insert(ip);
        Some(Address {
            ip,
            network: Arc::clone(self),
        })
    }
}

/// Counts from 127.0.0.1, and leaves out the addresses that end in 0 or 255.
fn nth_address(n: u32) -> Ipv4Addr {
    let (subnet, host) = (n / HOSTS_PER_SUBNET, n % HOSTS_PER_SUBNET + 1);
    Ipv4Addr::from_bits(127 << 24 | subnet << 8 | host)
}

/// A leased address, which is free again once this is dropped.
#[derive(Debug)]
pub(crate) struct Address {
    ip: Ipv4Addr,
    network: Arc<Network>,
}

impl Address {
    pub(crate) fn ip(&self) -> Ipv4Addr {
        self.ip
    }

    pub(super) fn ports(&self) -> Ports {
        self.network.ports
    }

    /// Has `serve` take each connection to `port`, from `delay` on and until `tasks` end. With no
    /// delay, it is listening when this returns.
    pub(super) async fn serve<F>(
        self: Arc<Self>,
        port: u16,
        delay: Duration,
        tasks: &Tasks,
        serve: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> io::Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let early = if delay.is_zero() {
            Some(self.listen(port).await?)
        } else {
            None
        };
        let connections = tasks.clone();
        tasks.spawn(async move {
            let listener = match early {
                Some(listener) => Ok(listener),
                None => {
                    tokio::time::sleep(delay).await;
                    self.listen(port).await
                }
            };
            let listener = match listener {
                Ok(listener) => listener,
                Err(error) => return tracing::warn!(%error, port, "a guest cannot listen"),
            };
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => connections.spawn(serve(stream)),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        });
        Ok(())
    }

    async fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let address = SocketAddr::from((self.ip, port));
        // A child process holds a copy of the last boot's listener between its fork and its exec.
        for _ in 0..100 {
            match TcpListener::bind(address).await {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                outcome => return outcome,
            }
        }
        TcpListener::bind(address).await
    }
}

impl Drop for Address {
    fn drop(&mut self) {
        lock(&self.network.leases).in_use.remove(&self.ip);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_machines_get_a_thousand_addresses() {
        let network = Network::reserve(Ports::default()).unwrap();
        let lease = |_| network.lease_where(None, |_| true).unwrap().ip();
        let addresses: HashSet<_> = (0..1000).map(lease).collect();
        assert_eq!(addresses.len(), 1000);
        let is_host = |ip: &Ipv4Addr| matches!(ip.octets(), [127, _, _, 1..=254]);
        assert!(addresses.iter().all(is_host));
    }

    #[test]
    fn two_emulators_cannot_share_a_port() {
        let first = Network::reserve(Ports::default()).unwrap();
        assert!(Network::reserve(first.ports()).is_err());
    }

    #[tokio::test]
    async fn a_lone_loopback_address_serves_one_machine_at_a_time() {
        let network = Network::reserve(Ports::default()).unwrap();
        let lease = || network.lease_where(None, |ip| ip == Ipv4Addr::LOCALHOST);
        let first = lease().unwrap();
        first.listen(first.ports().ssh).await.unwrap();
        assert!(lease().is_none());
        drop(first);
        assert_eq!(lease().unwrap().ip(), Ipv4Addr::LOCALHOST);
    }
}
