//! Opening a WebSocket to the relay, as the cloud's identity.

use std::fmt::Debug;

use gcp_types::internal::{forget_token, upgrade};
use gcp_types::{Cloud, Secret, Service};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::failure::Failure;
use crate::{Duplex, Result, async_trait};

/// Far above any frame, and a bound on what a broken relay can make us hold.
const LONGEST_MESSAGE: usize = 1024 * 1024;
/// Frames gather up to this size before they are written, unless flushed sooner.
const WRITE_BATCH: usize = 256 * 1024;

pub(super) type Socket = WebSocketStream<Box<dyn Duplex>>;
pub(super) type Query = Vec<(&'static str, String)>;

/// All that a tunnel needs from outside.
#[async_trait]
pub(super) trait Relay: Debug + Send + Sync {
    /// A connection that speaks WebSocket from here on.
    async fn open(&self, path: &str, query: &Query, token: &Secret) -> Result<Box<dyn Duplex>>;

    async fn token(&self) -> Result<Secret>;

    /// Drops a refused token, and says whether another can be had.
    async fn forget(&self, refused: &Secret) -> bool;
}

#[async_trait]
impl Relay for Cloud {
    async fn open(&self, path: &str, query: &Query, token: &Secret) -> Result<Box<dyn Duplex>> {
        let key = generate_key();
        let headers = [
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", &key),
            ("sec-websocket-protocol", "relay.tunnel.cloudproxy.app"),
            ("origin", "bot:iap-tunneler"),
            (
                "user-agent",
                concat!("gcp-comm/", env!("CARGO_PKG_VERSION")),
            ),
        ];
        let (answer, stream) =
            upgrade(self, Service::IapTunnel, path, query, &headers, token).await?;
        match answer.get("sec-websocket-accept") {
            Some(proof) if *proof == derive_accept_key(key.as_bytes()) => Ok(Box::new(stream)),
            _ => Err(Failure::violation("a wrong WebSocket handshake").error),
        }
    }

    async fn token(&self) -> Result<Secret> {
        self.access_token().await
    }

    async fn forget(&self, refused: &Secret) -> bool {
        forget_token(self, refused).await
    }
}

pub(super) async fn speak_websocket(stream: Box<dyn Duplex>) -> Socket {
    let config = WebSocketConfig::default()
        .write_buffer_size(WRITE_BATCH)
        .max_frame_size(Some(LONGEST_MESSAGE))
        .max_message_size(Some(LONGEST_MESSAGE));
    Socket::from_raw_socket(stream, Role::Client, Some(config)).await
}
