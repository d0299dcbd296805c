//! SOCKS5 proxies and bastions, alone and stacked.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use gcp_comm::{
    Bastion, Command, CommunicatorExt, Connector, Dialer, ErrorKind, HostKeys, Socks5, Ssh,
    Streams, Tcp,
};
use tokio::process::Child;

use super::sshd::Sshd;
use crate::support::relay::Cut;
use crate::support::wire::{HERE, Wire, free_port};
use crate::support::{LONG, Server, USER, assert_fails, content, new_key, sh};

struct Microsocks {
    port: u16,
    _process: Child,
}

impl Microsocks {
    async fn start(arguments: &[&str]) -> Self {
        let port = free_port().await;
        let mut process = tokio::process::Command::new("microsocks")
            .args(["-i", HERE, "-p", &port.to_string()])
            .args(arguments)
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        while Tcp::default().dial(HERE, port).await.is_err() {
            assert_eq!(process.try_wait().unwrap(), None);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Self {
            port,
            _process: process,
        }
    }

    fn via(&self, route: Arc<dyn Dialer>) -> Arc<dyn Dialer> {
        Arc::new(
            Socks5::builder()
                .host(HERE)
                .port(self.port)
                .via(route)
                .build(),
        )
    }
}

fn bastion(server: &Server, route: Arc<dyn Dialer>) -> Arc<dyn Dialer> {
    Arc::new(Bastion::new(server.ssh(), server.target().via(route)))
}

#[tokio::test]
#[ignore = "needs sshd and microsocks: run scripts/interop"]
async fn a_proxy_wants_its_login() {
    let server = Sshd::start("").await.server;
    let proxy = Microsocks::start(&["-u", "me", "-P", "open sesame"]).await;
    let socks = || Socks5::builder().host(HERE).port(proxy.port);
    for wrong in [socks().build(), socks().login("me", "hunter2").build()] {
        let result = server
            .connect_to(&server.target().via(Arc::new(wrong)))
            .await;
        let error = assert_fails(result, ErrorKind::Permission, "refused the login");
        assert!(!format!("{error:?}").contains("hunter2"));
    }

    let right = Arc::new(socks().login("me", "open sesame").build());
    let result = right.dial(HERE, free_port().await).await.map(drop);
    assert_fails(result, ErrorKind::Unavailable, "Connection refused");
    let guest = server
        .connect_to(&server.target().via(right))
        .await
        .unwrap();
    assert_eq!(sh(&*guest, "id -un").await, USER);
}

#[tokio::test]
#[ignore = "needs sshd and microsocks: run scripts/interop"]
async fn routes_stack_and_carry_more_than_a_window_both_ways() {
    let (server, jump) = (Sshd::start("").await.server, Sshd::start("").await.server);
    let (proxy, wire) = (Microsocks::start(&[]).await, Wire::new());
    let route = bastion(&jump, proxy.via(bastion(&jump, wire.clone())));
    // The route is dropped here, and has to last as long as the guest does.
    let guest = server
        .connect_to(&server.target().via(route))
        .await
        .unwrap();

    let (input, mut output) = (content(20 << 20), Vec::new());
    let streams = Streams::new().stdin(&input[..]).stdout(&mut output);
    let exit = guest
        .execute(&Command::new("cat").timeout(LONG), streams)
        .await;
    assert!(exit.unwrap().success());
    assert!(output == input);
    assert_eq!(wire.dials(), 1);
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn dials_share_one_login_to_the_bastion_until_it_dies() {
    let (server, jump) = (Sshd::start("").await.server, Sshd::start("").await);
    let wire = Wire::new();
    let target = server.target().via(bastion(&jump.server, wire.clone()));
    let ssh = server.ssh();
    for logins in [1, 2] {
        let guests = try_join_all([(); 3].map(|()| ssh.connect(&target))).await;
        for guest in guests.unwrap() {
            assert_eq!(sh(&*guest, "id -un").await, USER);
        }
        assert_eq!(
            jump.read("log").matches("Accepted publickey").count(),
            logins
        );
        wire.reset();
    }
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_bastion_with_the_wrong_host_key_never_learns_the_user() {
    let (server, jump) = (
        Sshd::start("").await.server,
        Sshd::start("LogLevel DEBUG1").await,
    );
    let connect = async |key| {
        let hop = jump.server.target().host_keys(HostKeys::pinned([key]));
        let route = Arc::new(Bastion::new(jump.server.ssh(), hop));
        server.connect_to(&server.target().via(route)).await
    };
    assert_fails(
        connect(new_key().await.public_key()).await,
        ErrorKind::HostKey,
        "bastion",
    );
    assert!(!jump.read("log").contains(USER));
    connect(jump.host_key("ed25519")).await.unwrap();
    assert!(jump.read("log").contains(USER));
}

#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_bastion_that_will_not_differs_from_one_that_cannot() {
    for (settings, kind, words) in [
        (
            "AllowTcpForwarding no",
            ErrorKind::Permission,
            "AllowTcpForwarding",
        ),
        ("", ErrorKind::Unavailable, "cannot connect to"),
    ] {
        let jump = Sshd::start(settings).await.server;
        let route = bastion(&jump, Wire::new());
        assert_fails(
            route.dial(HERE, free_port().await).await.map(drop),
            kind,
            words,
        );
    }
}

#[tokio::test]
#[ignore = "needs sshd and microsocks: run scripts/interop"]
async fn a_link_cut_on_any_route_is_never_an_exit_code() {
    let (server, jump) = (Sshd::start("").await.server, Sshd::start("").await.server);
    let proxy = Microsocks::start(&[]).await;
    let ssh = Ssh::builder()
        .port(server.port)
        .keep_alive_interval(Duration::from_millis(100))
        .keep_alive_deadline(Duration::from_secs(3))
        .build();
    let routes = Cut::ALL.into_iter().flat_map(|cut| {
        let cut = Arc::new(cut);
        let stacked = bastion(&jump, proxy.via(cut.clone()));
        [
            proxy.via(cut.clone()),
            bastion(&jump, cut.clone()),
            stacked,
            Wire::via(*cut),
        ]
    });
    join_all(routes.map(async |route| {
        let guest = ssh.connect(&server.target().via(route)).await.unwrap();
        let command = Command::raw("head -c 500000 /dev/zero").timeout(LONG);
        assert_fails(
            guest.run(&command).await,
            ErrorKind::Disconnected,
            "was lost",
        );
    }))
    .await;
}
