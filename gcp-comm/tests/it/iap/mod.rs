//! SSH through the emulator's IAP relay.

mod credentials;
mod drops;
#[cfg(target_os = "linux")]
mod environment;

use std::sync::Arc;

use gcp_comm::{
    Cloud, Communicator, ConnectorExt, Dialer, ErrorKind, HostKeys, Iap, IapHosts, Login, Patience,
    PrivateKey, Result, Ssh, Target,
};
use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator, Fault};
use tokio::io::AsyncReadExt;

use crate::support::{LONG, USER, assert_busy_commands_echo, assert_fails, new_key, sh};

/// An emulator with a VM named `vm`, which has no external address.
struct Site {
    emulator: Emulator,
    key: PrivateKey,
}

impl Site {
    async fn start() -> Self {
        let (emulator, key) = (Emulator::start().await.unwrap(), new_key().await);
        let ssh_keys = format!("{USER}:{}", key.public_key());
        emulator.add_vm("vm", &ssh_keys).await.unwrap();
        Self { emulator, key }
    }

    async fn connect(&self, iap: Iap) -> Result<Box<dyn Communicator>> {
        let target = Target::new("vm", Login::key(USER, self.key.clone()))
            .host_keys(HostKeys::unchecked())
            .via(Arc::new(iap));
        let patience = Patience::builder().timeout(LONG).build();
        Ssh::default().connect_when_ready(&target, &patience).await
    }

    /// The token of each request for `method`, in order.
    fn tokens_shown_to(&self, method: &str) -> Vec<String> {
        let requests = self.emulator.requests();
        let calls = requests.iter().filter(|call| call.method() == method);
        calls
            .map(|call| call.bearer_token().unwrap().into())
            .collect()
    }
}

pub(crate) fn dialer(cloud: &Cloud) -> Iap {
    let iap = Iap::builder().cloud(cloud).project(DEMO_PROJECT);
    iap.hosts(IapHosts::instances(DEMO_ZONE)).build().unwrap()
}

async fn hear_the_ssh_server(cloud: &Cloud) {
    let mut stream = dialer(cloud).dial("vm", 22).await.unwrap();
    let mut greeting = [0; 8];
    stream.read_exact(&mut greeting).await.unwrap();
    assert_eq!(&greeting, b"SSH-2.0-");
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_new_vm_is_reached_as_soon_as_the_relay_allows() {
    let site = Site::start().await;
    for code in [4047, 4033, 4003] {
        let fault = Fault::close("iap.connect", code);
        site.emulator.inject(fault).unwrap();
    }

    let guest = site.connect(dialer(&site.emulator.cloud())).await.unwrap();

    assert_eq!(sh(&*guest, "echo hello").await, "hello");
    assert_eq!(site.tokens_shown_to("iap.connect").len(), 4);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn busy_commands_do_not_block_each_other() {
    let site = Site::start().await;
    let guest = site.connect(dialer(&site.emulator.cloud())).await.unwrap();
    assert_busy_commands_echo(&*guest).await;
}

#[tokio::test]
async fn what_the_relay_cannot_reach_is_named() {
    let site = Site::start().await;
    let iap = dialer(&site.emulator.cloud());
    for (host, port, words) in [("vm", 81, "port 81"), ("other", 22, "cannot find the VM")] {
        let stream = iap.dial(host, port).await;
        assert_fails(stream.map(drop), ErrorKind::Unavailable, words);
    }
}

#[tokio::test]
async fn a_caller_without_the_role_is_told_at_once() {
    let site = Site::start().await;
    let fault = Fault::refuse("iap.connect", 403, "forbidden").always();
    let fault = site.emulator.inject(fault).unwrap();

    let guest = site.connect(dialer(&site.emulator.cloud())).await;

    assert_fails(guest, ErrorKind::Permission, "iap.tunnelResourceAccessor");
    assert_eq!(fault.strikes(), 1);
}

#[cfg(feature = "conformance")]
#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn ssh_conforms_through_the_relay() {
    use gcp_comm::conformance;

    let site = Site::start().await;
    let guest = site.connect(dialer(&site.emulator.cloud())).await.unwrap();
    conformance::run(&*guest, "/tmp")
        .await
        .into_result()
        .unwrap();
}
