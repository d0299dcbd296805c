//! The dialer against a scripted relay in memory, where a paused clock makes long waits free.

mod dialing;
mod streaming;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use gcp_types::{Cloud, Credentials, Secret};
use proptest::test_runner::{Config, RngSeed};
use tokio::io::DuplexStream;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};

use super::relay::{Query, Relay};
use super::{Iap, IapHosts};
use crate::{Duplex, Error, ErrorKind, Result, async_trait};

const SECOND: Duration = Duration::from_secs(1);

pub(super) fn seeded() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Bytes with a period that no frame or buffer size shares.
pub(super) fn content(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

async fn cloud() -> Cloud {
    let cloud = Cloud::builder().credentials(Credentials::access_token("unused"));
    cloud.endpoint("http://127.0.0.1:9").build().await.unwrap()
}

async fn scripted_for(hosts: IapHosts) -> (Iap, Script) {
    let cloud = cloud().await;
    let iap = Iap::builder()
        .cloud(&cloud)
        .project("acme-dev")
        .hosts(hosts);
    let (calls, script) = mpsc::unbounded_channel();
    let token = AtomicU32::new(1);
    let iap = Iap {
        relay: Arc::new(ScriptedRelay { calls, token }),
        ..iap.build().unwrap()
    };
    (iap, Script(script))
}

async fn scripted() -> (Iap, Script) {
    scripted_for(IapHosts::instances("us-central1-a")).await
}

#[derive(Debug)]
struct ScriptedRelay {
    calls: mpsc::UnboundedSender<Call>,
    token: AtomicU32,
}

#[async_trait]
impl Relay for ScriptedRelay {
    async fn open(&self, path: &str, query: &Query, token: &Secret) -> Result<Box<dyn Duplex>> {
        let pairs: Vec<_> = query.iter().map(|(k, v)| format!("{k}={v}")).collect();
        let (answer, answered) = oneshot::channel();
        let _ = self.calls.send(Call {
            url: format!("{path}?{}", pairs.join("&")),
            token: token.expose().into(),
            answer,
        });
        let unreachable = Error::new(ErrorKind::Unavailable, "cannot connect");
        Ok(Box::new(answered.await.map_err(|_| unreachable)??))
    }

    async fn token(&self) -> Result<Secret> {
        Ok(format!("token-{}", self.token.load(Ordering::SeqCst)).into())
    }

    async fn forget(&self, _: &Secret) -> bool {
        self.token.fetch_add(1, Ordering::SeqCst);
        true
    }
}

/// The requests that reach the relay. Once it is dropped, the relay cannot be reached.
struct Script(mpsc::UnboundedReceiver<Call>);

impl Script {
    async fn call(&mut self) -> Call {
        self.0.recv().await.unwrap()
    }

    async fn accept(&mut self) -> Peer {
        self.call().await.accept().await
    }
}

struct Call {
    url: String,
    token: String,
    answer: oneshot::Sender<Result<DuplexStream>>,
}

impl Call {
    async fn accept(self) -> Peer {
        let (ours, theirs) = tokio::io::duplex(64 * 1024);
        let _ = self.answer.send(Ok(theirs));
        Peer(WebSocketStream::from_raw_socket(ours, Role::Server, None).await)
    }

    fn refuse(self, status: u16) {
        let refusal = gcp_types::internal::api_error(Some(status), "", "no");
        self.answer.send(Err(refusal)).unwrap();
    }
}

/// The relay's end of one link.
struct Peer(WebSocketStream<DuplexStream>);

impl Peer {
    async fn send(&mut self, parts: &[&[u8]]) {
        self.0.send(Message::binary(parts.concat())).await.unwrap();
    }

    async fn greet(mut self) -> Self {
        self.send(&[b"\0\x01\0\0\0\x02s1"]).await;
        self
    }

    async fn greet_again(mut self, received: u64) -> Self {
        self.send(&[b"\0\x02", &received.to_be_bytes()]).await;
        self
    }

    async fn data(&mut self, payload: &[u8]) {
        let length = (payload.len() as u32).to_be_bytes();
        self.send(&[b"\0\x04", &length, payload]).await;
    }

    async fn ack(&mut self, count: u64) {
        self.send(&[b"\0\x07", &count.to_be_bytes()]).await;
    }

    async fn close(mut self, code: u16) {
        let (code, reason) = (code.into(), "why".into());
        let _ = self.0.close(Some(CloseFrame { code, reason })).await;
    }

    async fn message(&mut self) -> Message {
        self.0.next().await.unwrap().unwrap()
    }

    /// The payload of data frames, until there are `length` bytes of it.
    async fn take(&mut self, length: usize) -> Vec<u8> {
        let mut payload = Vec::new();
        while payload.len() < length {
            if let [0, 4, _, _, _, _, more @ ..] = &*self.message().await.into_data() {
                assert!((1..=16384).contains(&more.len()));
                payload.extend_from_slice(more);
            }
        }
        payload
    }
}
