//! Protocols and routes.

use std::net::{Ipv4Addr, TcpListener};

use gce_image::{
    Build, Cloud, Credentials, Dialer, Duplex, ErrorKind, IapOptions, Network, Provisioner, Route,
    Socks5, StepContext, Tcp,
};
use gcp_emulator::Fault;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::support::{assert_nothing_remains, config, recorder};

const TUNNEL: &str = "iap.connect";

fn through(route: impl Into<Route>) -> Access {
    Access::builder().route(route).build()
}

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Notes what it is asked for, and dials nothing.
#[derive(Debug, Default)]
struct DeadEnd(Mutex<Vec<(String, u16)>>);

#[async_trait]
impl Dialer for DeadEnd {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        self.0.lock().unwrap().push((host.to_owned(), port));
        Err(gce_image::Error::new(ErrorKind::Permission, "no way"))
    }
}

#[tokio::test]
async fn a_chosen_host_and_port_go_to_the_callers_dialer() {
    let (emulator, dialer) = (recorder().await, Arc::new(DeadEnd::default()));
    let access = Access::builder()
        .protocol(Ssh::builder().port(22).build())
        .route(Route::custom(dialer.clone()))
        .host("build.invalid");
    let run = try_access(&emulator, access.build()).await;

    assert_says(&run.error_text(), &["no way"]);
    assert_eq!(destination(&run), ("builder", "build.invalid", 22));
    assert_eq!(*dialer.0.lock().unwrap(), [("build.invalid".into(), 22)]);
}

#[tokio::test]
async fn the_callers_ssh_keeps_its_options_and_takes_the_clouds_port() {
    let emulator = recorder().await;
    let ssh = Ssh::builder().ciphers(["3des-cbc"]).build();
    let run = try_access(&emulator, Access::builder().protocol(ssh).build()).await;

    assert_eq!(destination(&run).2, emulator.ssh_port());
    assert_says(&run.error_text(), &["3des-cbc"]);
}

#[tokio::test]
async fn a_socks_proxy_is_asked_for_the_vms_address() {
    let proxy = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let proxy = proxy.await.unwrap();
    let port = proxy.local_addr().unwrap().port();
    let served = tokio::spawn(async move {
        let (mut client, _) = proxy.accept().await.unwrap();
        client.read_exact(&mut [0; 3]).await.unwrap();
        client.write_all(&[5, 0]).await.unwrap();
        client.read_exact(&mut [0; 4]).await.unwrap();
        let host = Ipv4Addr::from(client.read_u32().await.unwrap());
        let port = client.read_u16().await.unwrap();
        assert!(host.is_loopback());
        let mut vm = Tcp::default().dial(&host.to_string(), port).await.unwrap();
        let granted = [5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        client.write_all(&granted).await.unwrap();
        tokio::io::copy_bidirectional(&mut client, &mut vm)
            .await
            .ok();
        host.to_string()
    });
    let socks = Socks5::builder().host("127.0.0.1").port(port).build();
    let run = try_access(&recorder().await, through(socks)).await;

    run.outcome();
    assert_eq!(served.await.unwrap(), destination(&run).1);
}

#[tokio::test]
async fn a_bastion_is_dialled_in_place_of_the_vm() {
    let dialer = Arc::new(DeadEnd::default());
    let login = gce_image::Login::new("ada").with_password("hunter2");
    let target = Target::new("bastion.invalid", login)
        .host_keys(gce_image::HostKeys::unchecked())
        .via(dialer.clone());
    let bastion = gce_image::Bastion::new(Ssh::default(), target);
    let run = try_access(&recorder().await, through(bastion)).await;

    assert_says(&run.error_text(), &["going through the bastion", "no way"]);
    assert_eq!(*dialer.0.lock().unwrap(), [("bastion.invalid".into(), 22)]);
}

#[tokio::test]
async fn iap_reaches_a_private_vm_with_the_builds_own_credentials() {
    let emulator = recorder().await;
    let cloud = Cloud::builder()
        .endpoint(emulator.endpoint())
        .credentials(Credentials::access_token("this-build"));
    let config = config!()
        .network(Network::builder().external_ip(false).build())
        .access(through(Route::iap()))
        .provision(Shell::inline(["true"]));
    let cloud = cloud.build().await.unwrap();
    let run = Run::of(Build::start(&cloud, config.build().unwrap())).await;

    assert!(run.outcome().image().is_some());
    assert_eq!(destination(&run), ("builder", &*run.vm_name(), 22));
    assert_eq!(calls(&emulator, TUNNEL).len(), 1);
    for request in emulator.requests() {
        assert_eq!(request.bearer_token(), Some("this-build"), "{request:?}");
    }
}

#[tokio::test]
async fn the_tunnel_goes_to_the_zone_in_which_the_vm_found_room() {
    let emulator = recorder().await;
    let stockout = Fault::stockout("compute.instances.insert");
    emulator.inject(stockout).unwrap();
    let config = trial!()
        .fallback_zones(["us-central1-b"])
        .access(through(Route::iap()));
    run(&emulator, config.build().unwrap()).await.outcome();

    let tunnels = calls(&emulator, TUNNEL);
    assert_eq!(tunnels[0].query("zone"), Some("us-central1-b"));
}

#[tokio::test]
async fn a_slow_guest_does_not_use_up_the_tries_at_a_tunnel() {
    let emulator = recorder().await;
    for code in [4047, 4003] {
        emulator
            .inject(Fault::close(TUNNEL, code).times(6))
            .unwrap();
    }
    try_access(&emulator, through(Route::iap())).await.outcome();

    assert_eq!(calls(&emulator, TUNNEL).len(), 13);
}

#[tokio::test]
async fn a_port_that_iap_never_reaches_is_named_with_the_code_and_the_firewall() {
    let emulator = recorder().await;
    emulator
        .inject(Fault::close(TUNNEL, 4003).always())
        .unwrap();
    let run = try_access_for(&emulator, through(Route::iap()), "2s").await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    let port = format!("port {}", emulator.ssh_port());
    assert_says(&run.error_text(), &["4003", &port, "35.235.240.0/20"]);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_silent_relay_is_tried_again_after_the_launch_timeout() {
    let emulator = recorder().await;
    emulator.inject(Fault::stall(TUNNEL)).unwrap();
    let iap = IapOptions::builder().launch_timeout("500ms").build();
    try_access_for(&emulator, through(iap), "30s")
        .await
        .outcome();

    assert!(calls(&emulator, TUNNEL).len() >= 2);
}

#[tokio::test]
async fn the_local_port_leads_to_the_guest_until_the_build_ends() {
    #[derive(Debug)]
    struct Listens(u16);

    #[async_trait]
    impl Provisioner for Listens {
        fn name(&self) -> String {
            "listens".into()
        }

        async fn provision(&self, context: &mut StepContext) -> Result<()> {
            let mut greeting = [0; 8];
            let mut stream = Tcp::default().dial("127.0.0.1", self.0).await?;
            stream.read_exact(&mut greeting).await.unwrap();
            context.say(&String::from_utf8_lossy(&greeting));
            Ok(())
        }
    }

    let (emulator, port) = (recorder().await, listen().1);
    let config = trial!()
        .access(through(IapOptions::builder().local_port(port).build()))
        .provision(Listens(port));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["SSH-2.0-"]);
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
}

#[tokio::test]
async fn a_local_port_that_is_taken_fails_the_build_before_it_makes_anything() {
    let (emulator, (_taken, port)) = (recorder().await, listen());
    let iap = IapOptions::builder().local_port(port).build();
    let run = try_access(&emulator, through(iap)).await;

    assert_eq!(run.error().kind(), ErrorKind::Conflict);
    assert_says(&run.error_text(), &["local_port", &port.to_string()]);
    assert!(calls(&emulator, "compute.instances.insert").is_empty());
}
