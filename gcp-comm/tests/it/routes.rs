//! Routes and tunnels, as far as they need no outside program.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use gcp_comm::{
    Bastion, Connector, Dialer, Duplex, Error, ErrorKind, HostKeys, LocalPort, Login, Socks5, Ssh,
    Target, Tcp, Tunnel, async_trait,
};
use russh::server;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::wire::{HERE, assert_echoes, listen, start_echo};
use crate::support::{USER, assert_fails, new_key};

async fn offer(dialer: impl Dialer + 'static, port: u16) -> LocalPort {
    let tunnel = Tunnel::new(0, HERE, port);
    LocalPort::open(Arc::new(dialer), &tunnel).await.unwrap()
}

#[tokio::test]
async fn a_local_port_is_on_loopback_and_carries_connections_side_by_side() {
    let local = offer(Tcp::default(), start_echo().await).await;
    assert_eq!(local.address().ip().to_string(), HERE);
    let _idle = TcpStream::connect(local.address()).await.unwrap();
    assert_echoes(local.address().port(), 1 << 20).await;

    let same_port = Tunnel::new(local.address().port(), HERE, 1);
    let result = LocalPort::open(Arc::new(Tcp::default()), &same_port).await;
    assert_fails(result, ErrorKind::Conflict, &local.address().to_string());
}

#[tokio::test]
async fn dropping_a_local_port_frees_it_and_resets_its_connections() {
    let (server, port) = listen().await;
    let local = offer(Tcp::default(), port).await;
    let address = local.address();
    let mut client = TcpStream::connect(address).await.unwrap();
    let _accepted = server.accept().await.unwrap();

    drop(local);
    TcpListener::bind(address).await.unwrap();
    let error = client.read_u8().await.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
}

#[tokio::test]
async fn a_local_port_tells_of_each_failed_dial_and_goes_on() {
    let local = offer(Socks5::builder().host(HERE).port(0).build(), 22).await;
    for _ in 0..2 {
        let _client = TcpStream::connect(local.address()).await;
        assert_eq!(local.next_failure().await.kind(), ErrorKind::InvalidInput);
    }
}

/// Fails each dial, with the dial's number as the message.
#[derive(Debug, Default)]
struct Refuses(AtomicU32);

#[async_trait]
impl Dialer for Refuses {
    async fn dial(&self, _: &str, _: u16) -> gcp_comm::Result<Box<dyn Duplex>> {
        let number = self.0.fetch_add(1, Ordering::Relaxed);
        Err(Error::new(ErrorKind::Unavailable, number.to_string()))
    }
}

#[tokio::test]
async fn a_local_port_keeps_the_first_16_unread_failures() {
    let local = offer(Refuses::default(), 22).await;
    let fail = async || {
        let visit = async { TcpStream::connect(local.address()).await?.read_u8().await };
        visit.await.unwrap_err();
    };
    let next_number = async || local.next_failure().await.message().parse::<u32>().unwrap();
    for _ in 0..20 {
        fail().await;
    }
    for number in 0..16 {
        assert_eq!(next_number().await, number);
    }
    fail().await;
    // Number 19 may have been reported only once there was room again.
    assert!(next_number().await >= 19);
}

#[tokio::test]
async fn each_answer_of_a_proxy_has_its_kind() {
    for (answer, kind, words) in [
        (&b"\x05\xff"[..], ErrorKind::Permission, "refused the login"),
        (b"\x05\x00\x05\x02\x00\x01", ErrorKind::Permission, "db:22"),
        (b"\x05\x00\x05\x05\x00\x01", ErrorKind::Unavailable, "db:22"),
        (b"HTTP/1.1 400", ErrorKind::Unsupported, "version"),
        (b"", ErrorKind::Timeout, "to reach db:22"),
    ] {
        let (listener, port) = listen().await;
        let limit = Duration::from_millis(if answer.is_empty() { 50 } else { 60_000 });
        let proxy = Socks5::builder()
            .host(HERE)
            .port(port)
            .timeout(limit)
            .build();
        let serve = async {
            let (mut client, _) = listener.accept().await.unwrap();
            client.write_all(answer).await.unwrap();
            client
        };
        let (result, _client) = tokio::join!(proxy.dial("db", 22), serve);
        assert_fails(result.map(drop), kind, words);
    }
}

#[tokio::test]
async fn a_proxy_password_is_checked_and_never_shown() {
    let proxy = Socks5::builder().host(HERE).login("", "hunter2").build();
    assert!(!format!("{proxy:?}").contains("hunter2"));
    let result = proxy.dial("db", 22).await.map(drop);
    assert_fails(result, ErrorKind::InvalidInput, "1 to 255 bytes");
}

fn anyone() -> Target {
    Target::new(HERE, Login::new(USER)).host_keys(HostKeys::unchecked())
}

#[tokio::test]
async fn tunnels_that_cannot_work_are_refused_before_dialling() {
    let tunnel = |port| Tunnel::new(port, "db", 80);
    let ssh = Ssh::builder()
        .port(listen().await.1)
        .local_tunnels([tunnel(0)])
        .remote_tunnels([tunnel(8080), tunnel(8080)])
        .build();
    for words in ["local_tunnels[0]", "remote_tunnels[1]"] {
        assert_fails(ssh.connect(&anyone()).await, ErrorKind::InvalidInput, words);
    }
    let result = Bastion::new(ssh, anyone()).dial("db", 22).await.map(drop);
    assert_fails(result, ErrorKind::InvalidInput, "no effect on a bastion");
}

/// A server that admits anyone, claims to listen wherever asked, and never answers a dial.
#[derive(Default)]
struct Obliging(Vec<server::ChannelOpenHandle>);

impl server::Handler for Obliging {
    type Error = russh::Error;

    async fn auth_none(&mut self, _: &str) -> Result<server::Auth, Self::Error> {
        Ok(server::Auth::Accept)
    }

    async fn tcpip_forward(
        &mut self,
        address: &str,
        _: &mut u32,
        _: &mut server::Session,
    ) -> Result<bool, Self::Error> {
        Ok(address == HERE)
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        _: russh::Channel<server::Msg>,
        _: &str,
        _: u32,
        _: &str,
        _: u32,
        reply: server::ChannelOpenHandle,
        _: &mut server::Session,
    ) -> Result<(), Self::Error> {
        self.0.push(reply);
        Ok(())
    }
}

async fn oblige(listener: TcpListener) -> server::RunningSession<Obliging> {
    let key = new_key().await.to_openssh().unwrap();
    let config = server::Config {
        keys: vec![russh::keys::decode_secret_key(key.expose(), None).unwrap()],
        ..server::Config::default()
    };
    let (socket, _) = listener.accept().await.unwrap();
    let running = server::run_stream(Arc::new(config), socket, Obliging::default());
    running.await.unwrap()
}

#[tokio::test]
async fn only_the_channels_that_we_asked_for_are_accepted() {
    let ((listener, port), echo) = (listen().await, start_echo().await);
    let tunnels = [Tunnel::new(8080, HERE, echo)];
    let ssh = Ssh::builder().port(port).remote_tunnels(tunnels).build();
    let target = anyone();
    let (guest, running) = tokio::join!(ssh.connect(&target), oblige(listener));
    let (_guest, server) = (guest.unwrap(), running.handle());

    let forwarded = |port| server.channel_open_forwarded_tcpip(HERE, port, HERE, 1);
    forwarded(8080).await.unwrap();
    for answer in [
        forwarded(echo.into()).await,
        forwarded(8080 + 65536).await,
        server
            .channel_open_direct_tcpip(HERE, echo.into(), HERE, 1)
            .await,
        server.channel_open_forwarded_streamlocal("/socket").await,
        server.channel_open_direct_streamlocal("/socket").await,
        server.channel_open_x11(HERE, 1).await,
        server.channel_open_session().await,
    ] {
        let is_refusal = matches!(answer, Err(russh::Error::ChannelOpenFailure(_)));
        assert!(is_refusal, "{answer:?}");
    }
}

#[tokio::test]
async fn a_bastion_that_cannot_reach_the_guest_is_not_awaited_for_ever() {
    let (listener, port) = listen().await;
    let bastion = Bastion::new(Ssh::builder().port(port).build(), anyone());
    let bastion = bastion.timeout(Duration::from_millis(50));
    let (result, _running) = tokio::join!(bastion.dial("db", 22), oblige(listener));
    assert_fails(result.map(drop), ErrorKind::Timeout, "to reach db:22");
}
