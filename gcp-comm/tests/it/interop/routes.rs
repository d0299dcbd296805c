//! SOCKS5 proxies, bastions and IAP, alone and stacked.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use gcp_comm::{
    Bastion, Command, CommunicatorExt, Connector, Dialer, ErrorKind, HostKeys, Socks5, Ssh,
    Streams, Tcp,
};
use tokio::process::Child;

#[cfg(feature = "iap")]
use super::iap_relay;
use super::sshd::Sshd;
use crate::support::relay::Cut;
use crate::support::wire::{HERE, Wire, free_port};
use crate::support::{
    LONG, Server, USER, assert_busy_commands_echo, assert_fails, content, new_key, sh,
};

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
#[ignore = "needs sshd: run scripts/interop"]
async fn busy_commands_do_not_block_each_other_through_a_bastion() {
    let server = Sshd::start("").await.server;
    let route = bastion(&server, Arc::new(Tcp::default()));
    let guest = server.connect_to(&server.target().via(route)).await;
    assert_busy_commands_echo(&*guest.unwrap()).await;
}

#[cfg(feature = "iap")]
async fn iap() -> Arc<dyn Dialer> {
    iap_relay::dialer(iap_relay::start(Arc::new(Tcp::default())).await).await
}

#[cfg(feature = "iap")]
#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn busy_commands_do_not_block_each_other_through_iap() {
    let server = Sshd::start("").await.server;
    let guest = server.connect_to(&server.target().via(iap().await)).await;
    let (guest, input) = (guest.unwrap(), content(3 << 20));
    // Output that does not wait for the input fills the way down while the way up is full.
    let command = Command::raw("head -c 12000000 /dev/zero & wc -c >&2; wait").timeout(LONG / 3);
    join_all([(); 6].map(async |()| {
        let (mut output, mut count) = (Vec::new(), Vec::new());
        let streams = Streams::new().stdin(&input[..]).stdout(&mut output);
        let exit = guest.execute(&command, streams.stderr(&mut count)).await;
        assert!(exit.unwrap().success());
        assert_eq!(output.len(), 12_000_000);
        assert_eq!(count, format!("{}\n", input.len()).as_bytes());
    }))
    .await;
}

#[cfg(feature = "iap")]
#[tokio::test]
#[ignore = "needs sshd and microsocks: run scripts/interop"]
async fn iap_reaches_sshd_alone_and_under_a_bastion_or_a_proxy() {
    let (server, jump) = (Sshd::start("").await.server, Sshd::start("").await);
    let (proxy, iap) = (Microsocks::start(&[]).await, iap().await);
    let file = content(5 << 20);
    for route in [
        iap.clone(),
        bastion(&jump.server, iap.clone()),
        proxy.via(iap.clone()),
        bastion(&jump.server, proxy.via(iap)),
    ] {
        let guest = server.connect_to(&server.target().via(route)).await;
        let (guest, mut copy) = (guest.unwrap(), Vec::new());
        let remote = sh(&*guest, r#"mktemp "$HOME/test.XXXXXX""#).await;
        guest.upload(&mut &file[..], &remote, 0o600).await.unwrap();
        guest.download(&remote, &mut copy).await.unwrap();
        assert!(copy == file);
        let exit = guest.execute(&Command::raw("exit 3"), Streams::new()).await;
        assert_eq!(exit.unwrap(), gcp_comm::Exit::Code(3));
    }
    assert_eq!(jump.read("log").matches("Accepted publickey").count(), 2);
}

/// Each of `routes` must be cut in the middle of the command's output.
async fn assert_cut_commands_fail(
    server: &Server,
    routes: impl IntoIterator<Item = Arc<dyn Dialer>>,
) {
    let ssh = Ssh::builder()
        .port(server.port)
        .keep_alive_interval(Duration::from_millis(100))
        .keep_alive_timeout(Duration::from_secs(3))
        .build();
    join_all(routes.into_iter().map(async |route| {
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

#[tokio::test]
#[ignore = "needs sshd and microsocks: run scripts/interop"]
async fn a_link_cut_on_any_route_is_never_an_exit_code() {
    let (server, jump) = (Sshd::start("").await.server, Sshd::start("").await.server);
    let proxy = Microsocks::start(&[]).await;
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
    assert_cut_commands_fail(&server, routes).await;
}

#[cfg(feature = "iap")]
#[tokio::test]
#[ignore = "needs sshd: run scripts/interop"]
async fn a_link_cut_before_or_behind_the_iap_relay_is_never_an_exit_code() {
    use gcp_comm::{LocalPort, Tunnel};

    let server = Sshd::start("").await.server;
    let to_relay = Tunnel::new(0, HERE, iap_relay::start(Arc::new(Tcp::default())).await);
    let (mut routes, mut fronts) = (Vec::new(), Vec::new());
    for cut in Cut::ALL {
        let front = LocalPort::open(Arc::new(cut), &to_relay).await.unwrap();
        for port in [
            front.address().port(),
            iap_relay::start(Arc::new(cut)).await,
        ] {
            let iap = iap_relay::dialer(port).await;
            routes.extend([iap.clone(), bastion(&server, iap)]);
        }
        fronts.push(front);
    }
    assert_cut_commands_fail(&server, routes).await;
}
