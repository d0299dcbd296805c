//! A dialer whose links can be reset at will, and servers to dial.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use gcp_comm::{Dialer, Duplex, LocalPort, Result, Tcp, Tunnel, async_trait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::content;

pub(crate) const HERE: &str = "127.0.0.1";

#[derive(Debug)]
pub(crate) struct Wire {
    via: Arc<dyn Dialer>,
    links: Mutex<Vec<LocalPort>>,
    dials: AtomicUsize,
}

impl Wire {
    pub(crate) fn new() -> Arc<Self> {
        Self::via(Tcp::default())
    }

    pub(crate) fn via(dialer: impl Dialer + 'static) -> Arc<Self> {
        Arc::new(Self {
            via: Arc::new(dialer),
            links: Mutex::default(),
            dials: AtomicUsize::new(0),
        })
    }

    pub(crate) fn reset(&self) {
        self.links.lock().unwrap().clear();
    }

    pub(crate) fn dials(&self) -> usize {
        self.dials.load(Ordering::SeqCst)
    }
}

#[async_trait]
impl Dialer for Wire {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        self.dials.fetch_add(1, Ordering::SeqCst);
        let link = LocalPort::open(self.via.clone(), &Tunnel::new(0, host, port)).await?;
        let stream = Tcp::default().dial(HERE, link.address().port()).await;
        self.links.lock().unwrap().push(link);
        stream
    }
}

pub(crate) async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub(crate) async fn free_port() -> u16 {
    listen().await.1
}

/// Starts a server that answers only once the client has finished, so it needs half-closes.
pub(crate) async fn start_echo() -> u16 {
    let (listener, port) = listen().await;
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut heard = Vec::new();
                client.read_to_end(&mut heard).await?;
                client.write_all(&heard).await
            });
        }
    });
    port
}

pub(crate) async fn assert_echoes(port: u16, length: usize) {
    let mut stream = TcpStream::connect((HERE, port)).await.unwrap();
    let (said, mut heard) = (content(length), Vec::new());
    stream.write_all(&said).await.unwrap();
    stream.shutdown().await.unwrap();
    stream.read_to_end(&mut heard).await.unwrap();
    assert!(heard == said, "{} of {length} bytes", heard.len());
}
