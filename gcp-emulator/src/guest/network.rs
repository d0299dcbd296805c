//! Gives each VM a loopback address of its own, on a port that all of an emulator's VMs share.

use std::collections::HashSet;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};

use super::lock;

const HOSTS_PER_SUBNET: u32 = 254;
const SUBNETS: u32 = 1 << 16;

#[derive(Debug)]
pub(super) struct Network {
    port: u16,
    leases: Mutex<Leases>,
}

#[derive(Debug)]
struct Leases {
    /// Holding the port on 127.0.0.1 keeps other emulators from choosing it, so their VMs and ours
    /// can have the same addresses.
    reservation: Option<TcpSocket>,
    issued: u32,
    in_use: HashSet<Ipv4Addr>,
}

impl Network {
    /// Port 0 picks a free one.
    pub(super) fn reserve(port: u16) -> io::Result<Arc<Self>> {
        let reservation = TcpSocket::new_v4()?;
        reservation.bind((Ipv4Addr::LOCALHOST, port).into())?;
        Ok(Arc::new(Self {
            port: reservation.local_addr()?.port(),
            leases: Mutex::new(Leases {
                reservation: Some(reservation),
                issued: 0,
                in_use: HashSet::new(),
            }),
        }))
    }

    pub(super) fn port(&self) -> u16 {
        self.port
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
            drop(leases.reservation.take());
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

    pub(super) async fn listen(&self) -> io::Result<TcpListener> {
        let address = SocketAddr::from((self.ip, self.network.port));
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
        let network = Network::reserve(0).unwrap();
        let lease = |_| network.lease_where(None, |_| true).unwrap().ip();
        let addresses: HashSet<_> = (0..1000).map(lease).collect();
        assert_eq!(addresses.len(), 1000);
        let is_host = |ip: &Ipv4Addr| matches!(ip.octets(), [127, _, _, 1..=254]);
        assert!(addresses.iter().all(is_host));
    }

    #[test]
    fn two_emulators_cannot_share_a_port() {
        let first = Network::reserve(0).unwrap();
        assert!(Network::reserve(first.port()).is_err());
    }

    #[tokio::test]
    async fn a_lone_loopback_address_serves_one_machine_at_a_time() {
        let network = Network::reserve(0).unwrap();
        let lease = || network.lease_where(None, |ip| ip == Ipv4Addr::LOCALHOST);
        let first = lease().unwrap();
        first.listen().await.unwrap();
        assert!(lease().is_none());
        drop(first);
        assert_eq!(lease().unwrap().ip(), Ipv4Addr::LOCALHOST);
    }
}
