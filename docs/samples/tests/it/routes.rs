//! Proxies, tunnels and IAP.

use std::sync::{Arc, Mutex};

use gcp_comm::{Connector, Dialer, Duplex, ErrorKind, Result, Ssh, Tcp, async_trait};
use gcp_emulator::GuestAnswer;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::folder::in_folder;
use crate::guests::trust;
use crate::pages;
use crate::printed::printed;
use crate::support::{KEY, admitting, assert_holds, key, recorder, run_until};

/// Leads to one port of an emulated VM whatever it is asked for, and notes what that was.
#[derive(Debug)]
pub(crate) struct ToEmulator {
    host: String,
    port: u16,
    asked: Mutex<Vec<String>>,
}

impl ToEmulator {
    pub(crate) fn new(host: &str, port: u16) -> Arc<Self> {
        let (host, asked) = (host.to_owned(), Mutex::default());
        Arc::new(Self { host, port, asked })
    }
}

#[async_trait]
impl Dialer for ToEmulator {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        self.asked.lock().unwrap().push(format!("{host}:{port}"));
        Tcp::default().dial(&self.host, self.port).await
    }
}

/// A field of SOCKS5, which has its length in front.
async fn field(client: &mut TcpStream) -> String {
    let mut bytes = vec![0; client.read_u8().await.unwrap().into()];
    client.read_exact(&mut bytes).await.unwrap();
    String::from_utf8(bytes).unwrap()
}

/// A SOCKS5 proxy for one client, who must log in as `me` and ask for a host by name.
async fn serve_socks(listener: TcpListener, route: Arc<ToEmulator>) {
    let (mut client, _) = listener.accept().await.unwrap();
    client.read_u8().await.unwrap();
    field(&mut client).await;
    client.write_all(&[5, 2]).await.unwrap();

    client.read_u8().await.unwrap();
    let login = [field(&mut client).await, field(&mut client).await];
    assert_eq!(login, ["me", "hunter2"]);
    client.write_all(&[1, 0]).await.unwrap();

    assert_eq!(client.read_u32().await.unwrap().to_be_bytes(), [5, 1, 0, 3]);
    let (host, port) = (field(&mut client).await, client.read_u16().await.unwrap());
    let mut server = route.dial(&host, port).await.unwrap();
    let granted = [5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    client.write_all(&granted).await.unwrap();
    copy_bidirectional(&mut client, &mut server).await.ok();
}

/// The emulator's guests forward nothing, so the route ends with the bastion's refusal.
#[test]
fn a_route_leads_through_the_proxy_and_logs_in_to_the_bastion() {
    in_folder(&[("id_ed25519", KEY)], async {
        let emulator = recorder().await;
        let host = emulator.add_vm("bastion", &admitting("me")).await.unwrap();
        trust(&emulator, &host, "me", "bastion.example.com".into()).await;
        let route = ToEmulator::new(&host, emulator.ssh_port());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(serve_socks(listener, route.clone()));

        let target = pages::routes::private_guest("127.0.0.1", port, "hunter2").await;
        let refusal = Ssh::default().connect(&target.unwrap()).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Permission, "{refusal:#}");
        assert_holds(&format!("{refusal:#}"), &["10.0.0.2:22"]);
        assert_eq!(*route.asked.lock().unwrap(), ["bastion.example.com:22"]);
    });
}

/// Nothing connects, since that would take a fixed port.
#[tokio::test]
async fn tunnels_are_read_from_text() {
    let ssh = pages::routes::with_tunnels().await.unwrap();
    assert_holds(&format!("{ssh:?}"), &["15432", "apt-cache.example.com"]);
}

#[tokio::test]
async fn a_local_port_leads_along_the_route() {
    let emulator = recorder().await;
    let host = emulator.add_vm("vm", &admitting("admin")).await.unwrap();
    let route = ToEmulator::new(&host, emulator.ssh_port());
    let mut offer = Box::pin(pages::routes::offer_database(route.clone()));
    let address = || Some(printed().trim().strip_prefix("listening on ")?.to_owned());
    let address = run_until(&mut offer, address).await;

    let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
    let mut greeting = String::new();
    stream.read_line(&mut greeting).await.unwrap();
    assert_holds(&greeting, &["SSH-2.0"]);
    assert_eq!(*route.asked.lock().unwrap(), ["10.0.0.3:5432"]);
}

#[tokio::test]
async fn iap_reaches_a_vm_by_its_name() {
    let emulator = recorder().await;
    emulator.add_vm("web-1", &admitting("admin")).await.unwrap();
    let answer = GuestAnswer::to("uptime").stdout("up 3 days");
    emulator.add_answer(answer).unwrap();
    let output = pages::iap::uptime(&emulator.cloud(), key()).await;
    assert_eq!(output.unwrap(), "up 3 days");
}
