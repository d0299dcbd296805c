//! Tunnels in both directions, and what a reconnect keeps.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use gcp_comm::{Bastion, Command, CommunicatorExt, Connector, ErrorKind, LocalPort, Ssh, Tunnel};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::sshd::Sshd;
use crate::support::relay::Redirect;
use crate::support::wire::{HERE, Wire, assert_echoes, free_port, listen, start_echo};
use crate::support::{LONG, assert_fails, content, sh};

async fn until_free(port: u16) {
    let wait = async {
        while TcpListener::bind((HERE, port)).await.is_err() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(LONG, wait).await.unwrap();
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn tunnels_listen_on_loopback_come_back_with_a_reconnect_and_end_with_the_guest() {
    let server = Sshd::start("GatewayPorts clientspecified").await.server;
    let (echo, wire) = (start_echo().await, Wire::new());
    let (local, remote) = (free_port().await, free_port().await);
    let tunnel = |port| [format!("{port}:localhost:{echo}").parse().unwrap()];
    let ssh = Ssh::builder()
        .port(server.port)
        .local_tunnels(tunnel(local))
        .remote_tunnels(tunnel(remote))
        .reconnect(true)
        .build();
    let guest = ssh
        .connect(&server.target().via(wire.clone()))
        .await
        .unwrap();
    for port in [local, remote] {
        assert_echoes(port, 10 << 20).await;
        TcpStream::connect(("127.0.0.2", port)).await.unwrap_err();
    }

    wire.reset();
    until_free(remote).await;
    assert_echoes(local, 100).await;
    assert_echoes(remote, 100).await;

    drop(guest);
    TcpListener::bind((HERE, local)).await.unwrap();
    until_free(remote).await;
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_lost_link_resets_what_a_tunnel_carried_and_frees_its_port() {
    let (server, wire) = (Sshd::start("").await.server, Wire::new());
    let ((far, far_port), local) = (listen().await, free_port().await);
    let tunnels = [Tunnel::new(local, HERE, far_port)];
    let ssh = Ssh::builder()
        .port(server.port)
        .local_tunnels(tunnels)
        .build();
    let _guest = ssh
        .connect(&server.target().via(wire.clone()))
        .await
        .unwrap();
    let mut client = TcpStream::connect((HERE, local)).await.unwrap();
    let (mut far, _) = far.accept().await.unwrap();
    far.write_u8(7).await.unwrap();
    assert_eq!(client.read_u8().await.unwrap(), 7);

    wire.reset();
    let error = client.read_u8().await.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    until_free(local).await;
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_port_that_is_taken_fails_the_connection() {
    let server = Sshd::start("").await.server;
    let (_taken, port) = listen().await;
    let (tunnel, target) = (Tunnel::new(port, HERE, 1), server.target());
    let (ssh, name) = (|| Ssh::builder().port(server.port), tunnel.to_string());
    let local = ssh().local_tunnels([tunnel.clone()]).build();
    assert_fails(local.connect(&target).await, ErrorKind::Conflict, &name);
    let remote = ssh().remote_tunnels([tunnel]).build();
    assert_fails(remote.connect(&target).await, ErrorKind::Permission, &name);
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_reconnect_takes_no_other_host_even_if_the_first_was_unchecked() {
    let (server, other) = (Sshd::start("").await.server, Sshd::start("").await.server);
    let route = Redirect::default();
    let wire = Wire::via(route.clone());
    route.to(server.port);
    let ssh = Ssh::builder().reconnect(true).build();
    let guest = ssh
        .connect(&server.target().via(wire.clone()))
        .await
        .unwrap();

    let command = Command::new("true");
    route.to(other.port);
    wire.reset();
    assert_fails(
        guest.run(&command).await,
        ErrorKind::HostKey,
        "reconnecting",
    );
    route.to(free_port().await);
    assert_fails(
        guest.run(&command).await,
        ErrorKind::Unavailable,
        "reconnect",
    );
    route.to(server.port);
    assert_eq!(sh(&*guest, "echo back").await, "back");
}

const DEADLINE: Duration = Duration::from_secs(2);

/// A client of `port`, and what `far` accepts for it.
async fn both_ends(port: u16, far: &TcpListener) -> (TcpStream, TcpStream) {
    let client = TcpStream::connect((HERE, port)).await.unwrap();
    (client, far.accept().await.unwrap().0)
}

/// Reads only after the sender has been held back for longer than [`DEADLINE`].
async fn assert_a_late_reader_gets_everything(mut sender: TcpStream, mut reader: TcpStream) {
    let (block, mut sent) = (content(1 << 20), 0);
    while let Ok(length) = timeout(DEADLINE * 2, sender.write(&block[sent % block.len()..])).await {
        sent += length.unwrap();
        // Most of this is for the kernel's buffers on three connections.
        assert!(sent < 160 << 20, "nothing holds the sender back");
    }
    drop(sender);

    let mut heard = Vec::new();
    let read = timeout(LONG, reader.read_to_end(&mut heard)).await;
    assert_eq!(read.unwrap().unwrap(), sent);
    assert!(heard.chunks(block.len()).all(|got| block.starts_with(got)));
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_tunnels_late_reader_is_not_taken_for_a_silent_guest() {
    let (server, (far, far_port)) = (Sshd::start("").await.server, listen().await);
    let (local, remote) = (free_port().await, free_port().await);
    let ssh = Ssh::builder()
        .port(server.port)
        .read_write_timeout(DEADLINE)
        .local_tunnels([Tunnel::new(local, HERE, far_port)])
        .remote_tunnels([Tunnel::new(remote, HERE, far_port)]);
    let guest = ssh.build().connect(&server.target()).await.unwrap();

    let (reader, sender) = both_ends(local, &far).await;
    assert_a_late_reader_gets_everything(sender, reader).await;
    let (sender, reader) = both_ends(remote, &far).await;
    assert_a_late_reader_gets_everything(sender, reader).await;
    assert_eq!(sh(&*guest, "echo alive").await, "alive");
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_late_reader_does_not_end_the_connections_that_share_its_bastion() {
    let (server, (far, far_port)) = (Sshd::start("").await.server, listen().await);
    let ssh = Ssh::builder().port(server.port);
    let ssh = ssh.read_write_timeout(DEADLINE).build();
    let shared = Arc::new(Bastion::new(ssh.clone(), server.target()));
    let behind_it = server.target().via(shared.clone());
    let second = Arc::new(Bastion::new(ssh.clone(), behind_it.clone()));
    let mut guests = Vec::new();
    for target in [behind_it, server.target().via(second)] {
        guests.push(ssh.connect(&target).await.unwrap());
    }
    let tunnel = Tunnel::new(0, HERE, far_port);
    let port = LocalPort::open(shared, &tunnel).await.unwrap();

    let (reader, sender) = both_ends(port.address().port(), &far).await;
    assert_a_late_reader_gets_everything(sender, reader).await;
    for guest in guests {
        assert_eq!(sh(&*guest, "echo alive").await, "alive");
    }
}
