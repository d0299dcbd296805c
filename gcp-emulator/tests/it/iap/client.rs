//! A WebSocket client that knows the frames' layout and nothing of their rules.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use gcp_emulator::Emulator;
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::fixtures::{Compute, INSTANCES, vm, with};

pub(super) const CONNECT: &str = "connect?project=demo-project&port=22&newWebsocket=True\
                                  &zone=us-central1-a&instance=vm&interface=nic0";

/// What an SSH client says first. The guest answers it with its list of algorithms.
pub(super) const GREETING: &[u8] = b"SSH-2.0-test\r\n";

/// An emulator with the VM `vm`, which has no external address.
pub(super) async fn with_vm() -> Compute {
    let compute = Compute::start().await;
    add_vm(&compute).await;
    compute
}

pub(super) async fn add_vm(compute: &Compute) {
    let body = with(vm("vm"), "networkInterfaces.0", serde_json::json!({}));
    compute.change(INSTANCES, body).await;
}

pub(super) fn reconnect(id: &str, received: usize) -> String {
    format!("reconnect?sid={id}&ack={received}&newWebsocket=True&zone=us-central1-a")
}

pub(super) fn request(emulator: &Emulator, path: &str) -> Request {
    let url = format!("{}/v4/{path}", emulator.endpoint().replace("http", "ws"));
    let mut request = url.into_client_request().unwrap();
    for (name, value) in [
        ("authorization", "Bearer any"),
        ("origin", "bot:iap-tunneler"),
        ("sec-websocket-protocol", "relay.tunnel.cloudproxy.app"),
    ] {
        request.headers_mut().insert(name, value.parse().unwrap());
    }
    request
}

pub(super) fn data(payload: &[u8]) -> Message {
    let length = u32::try_from(payload.len()).unwrap().to_be_bytes();
    Message::binary([&[0, 4], &length[..], payload].concat())
}

pub(super) fn ack(count: usize) -> Message {
    Message::binary([&[0, 7], &(count as u64).to_be_bytes()[..]].concat())
}

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    Connected(String),
    Reconnected(usize),
    Data(Vec<u8>),
    Ack(usize),
    Pong,
    Closed(Option<u16>),
    Broken,
}

#[derive(Debug)]
pub(super) struct Link(WebSocketStream<TcpStream>);

impl Link {
    /// The error is the HTTP status of a refusal.
    pub(super) async fn upgrade(request: Request) -> Result<Self, u16> {
        let address = request.uri().authority().unwrap().to_string();
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        match tokio_tungstenite::client_async(request, stream).await {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub(super) async fn open(emulator: &Emulator, path: &str) -> Self {
        Self::upgrade(request(emulator, path)).await.unwrap()
    }

    pub(super) async fn send(&mut self, message: Message) {
        self.0.send(message).await.unwrap();
    }

    pub(super) async fn next(&mut self) -> Event {
        let bytes = match self.0.next().await {
            Some(Ok(Message::Binary(bytes))) => bytes,
            Some(Ok(Message::Pong(_))) => return Event::Pong,
            Some(Ok(Message::Close(close))) => {
                let _ = self.0.flush().await;
                return Event::Closed(close.map(|close| close.code.into()));
            }
            Some(Ok(other)) => panic!("{other:?}"),
            Some(Err(_)) | None => return Event::Broken,
        };
        let count = || u64::from_be_bytes(bytes[2..].try_into().unwrap()) as usize;
        let payload = || {
            let length = u32::from_be_bytes(bytes[2..6].try_into().unwrap()) as usize;
            assert_eq!(length, bytes.len() - 6);
            assert!((1..=16_384).contains(&length));
            bytes[6..].to_vec()
        };
        match bytes[..2] {
            [0, 1] => Event::Connected(String::from_utf8(payload()).unwrap()),
            [0, 2] => Event::Reconnected(count()),
            [0, 4] => Event::Data(payload()),
            [0, 7] => Event::Ack(count()),
            _ => panic!("{bytes:?}"),
        }
    }

    /// Skips data and acks.
    pub(super) async fn end(&mut self) -> Event {
        loop {
            match self.next().await {
                Event::Data(_) | Event::Ack(_) => {}
                other => return other,
            }
        }
    }

    pub(super) async fn is_quiet(&mut self) -> bool {
        let next = tokio::time::timeout(Duration::from_millis(50), self.next());
        next.await.is_err()
    }
}

/// A new session, whose guest has sent its banner and waits for the client's.
pub(super) struct Session {
    pub(super) link: Link,
    pub(super) id: String,
    pub(super) banner: Vec<u8>,
}

impl Session {
    pub(super) async fn open(emulator: &Emulator) -> Self {
        Self::on(Link::open(emulator, CONNECT).await).await
    }

    pub(super) async fn on(mut link: Link) -> Self {
        match (link.next().await, link.next().await) {
            (Event::Connected(id), Event::Data(banner)) => Self { link, id, banner },
            other => panic!("{other:?}"),
        }
    }
}

/// The first thing that the relay says to a request for `path`.
pub(super) async fn first_event(emulator: &Emulator, path: &str) -> Event {
    Link::open(emulator, path).await.next().await
}

pub(super) fn closed(code: u16) -> Event {
    Event::Closed(Some(code))
}
