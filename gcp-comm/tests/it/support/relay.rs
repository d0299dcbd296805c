//! A dialer whose link fails after a set amount of traffic.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use gcp_comm::{Dialer, Duplex, Result, Tcp, async_trait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Enough for a handshake and the start of some work, in either direction.
const BYTES_BEFORE_THE_CUT: u64 = 100_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cut {
    Close,
    Reset,
    Silence,
}

impl Cut {
    pub(crate) const ALL: [Self; 3] = [Self::Close, Self::Reset, Self::Silence];
}

#[async_trait]
impl Dialer for Cut {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        let server = Tcp::default().dial(host, port).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let ours = TcpStream::connect(listener.local_addr().unwrap()).await;
        let (client, _) = listener.accept().await.unwrap();
        tokio::spawn(relay(client, server, *self));
        Ok(Box::new(ours.unwrap()))
    }
}

async fn relay(mut client: TcpStream, server: Box<dyn Duplex>, cut: Cut) {
    let (from_client, mut to_client) = client.split();
    let (from_server, mut to_server) = tokio::io::split(server);
    let mut from_client = from_client.take(BYTES_BEFORE_THE_CUT);
    let mut from_server = from_server.take(BYTES_BEFORE_THE_CUT);
    tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
        _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
    }
    match cut {
        Cut::Close => {
            // Unread input would turn the close into a reset.
            let _ = client.shutdown().await;
            let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
        }
        Cut::Reset => client.set_zero_linger().unwrap(),
        Cut::Silence => std::future::pending().await,
    }
}

/// Sends every dial to the port that it currently holds, as when an address changes hands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Redirect(Arc<AtomicU16>);

impl Redirect {
    pub(crate) fn to(&self, port: u16) {
        self.0.store(port, Ordering::SeqCst);
    }
}

#[async_trait]
impl Dialer for Redirect {
    async fn dial(&self, host: &str, _: u16) -> Result<Box<dyn Duplex>> {
        let port = self.0.load(Ordering::SeqCst);
        Tcp::default().dial(host, port).await
    }
}
