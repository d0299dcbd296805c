//! The least of an IAP relay that reaches a port of this machine, which the emulator's never does.
//!
//! It resumes no session, and sends as fast as TCP lets it, whatever has been acknowledged.
//! As on most lines, the way up is the slower one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use gcp_comm::{Cloud, Credentials, Dialer, Duplex, Iap, IapHosts};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{Message, Result};

use crate::support::wire::{HERE, listen};

const NORMAL: u16 = 1000;
const UNKNOWN_SESSION: u16 = 4001;
const READ_FAILED: u16 = 4010;

/// Starts a relay that reaches guests by `onward`, and returns its port.
pub(super) async fn start(onward: Arc<dyn Dialer>) -> u16 {
    let (listener, port) = listen().await;
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client, Arc::clone(&onward)));
        }
    });
    port
}

/// Our dialer, for the relay at `port`.
pub(super) async fn dialer(port: u16) -> Arc<dyn Dialer> {
    let cloud = Cloud::builder()
        .credentials(Credentials::access_token("token"))
        .endpoint(format!("http://{HERE}:{port}"));
    let cloud = cloud.build().await.unwrap();
    let iap = Iap::builder().cloud(&cloud).project("acme-dev");
    let hosts = IapHosts::group("us-central1", "default", "peers");
    Arc::new(iap.hosts(hosts).build().unwrap())
}

async fn serve(client: TcpStream, onward: Arc<dyn Dialer>) -> Result<()> {
    client.set_nodelay(true)?;
    let mut port = None;
    #[allow(clippy::result_large_err, reason = "tungstenite sets the type")]
    let note_port = |request: &Request, response: Response| {
        let mut pairs = request.uri().query().unwrap().split('&');
        port = pairs.find_map(|pair| pair.strip_prefix("port=")?.parse().ok());
        Ok(response)
    };
    let mut socket = tokio_tungstenite::accept_hdr_async(client, note_port).await?;
    let code = match port {
        Some(port) => carry(&mut socket, onward.dial(HERE, port).await.unwrap()).await?,
        None => UNKNOWN_SESSION,
    };
    let (code, reason) = (code.into(), "".into());
    socket.close(Some(CloseFrame { code, reason })).await?;
    // Unread input would turn the close into a reset.
    while let Some(Ok(_)) = socket.next().await {}
    Ok(())
}

/// Ends with the code to close with.
async fn carry(socket: &mut WebSocketStream<TcpStream>, guest: Box<dyn Duplex>) -> Result<u16> {
    socket.send(frame(&[b"\0\x01\0\0\0\x02s1"])).await?;
    let (mut to_client, mut from_client) = socket.split();
    let (mut from_guest, mut to_guest) = tokio::io::split(guest);
    let (delivered, mut to_acknowledge) = watch::channel(0_u64);
    let up = async {
        while let Some(message) = from_client.next().await {
            if let [0, 4, _, _, _, _, payload @ ..] = &*message?.into_data()
                && to_guest.write_all(payload).await.is_ok()
            {
                delivered.send_modify(|count| *count += payload.len() as u64);
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
        Ok(NORMAL)
    };
    let down = async {
        let mut buffer = vec![0; 16 << 10];
        loop {
            let message = tokio::select! {
                _ = to_acknowledge.changed() => {
                    frame(&[b"\0\x07", &to_acknowledge.borrow().to_be_bytes()])
                }
                read = from_guest.read(&mut buffer) => match read {
                    Ok(0) => return Ok(NORMAL),
                    Ok(n) => frame(&[b"\0\x04", &(n as u32).to_be_bytes(), &buffer[..n]]),
                    Err(_) => return Ok(READ_FAILED),
                },
            };
            to_client.send(message).await?;
        }
    };
    tokio::select! {
        code = up => code,
        code = down => code,
    }
}

fn frame(parts: &[&[u8]]) -> Message {
    Message::binary(parts.concat())
}
