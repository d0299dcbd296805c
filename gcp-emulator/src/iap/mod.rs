//! The relay of Identity-Aware Proxy, which carries a TCP connection to a VM over WebSocket.
//!
//! A *session* is one connection to a guest. A *link* is the WebSocket that carries it at the
//! moment: a client whose link breaks opens another, and both sides send again what was lost.

mod closing;
mod frame;
mod link;
mod pipe;
mod request;
mod session;
mod sessions;

use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket};
use axum::http::request::Parts;
use axum::response::Response;
use tokio::net::TcpStream;

use self::closing::Closing;
use self::request::{Target, Wish};
pub use self::sessions::LinkDrop;
pub(crate) use self::sessions::Sessions;
use crate::fault::{Effect, Strike};
use crate::server::ApiError;
use crate::world::Shared;

const CONNECT: &str = "iap.connect";
const RECONNECT: &str = "iap.reconnect";

pub(crate) fn has_method(method: &str) -> bool {
    matches!(method, CONNECT | RECONNECT)
}

pub(crate) fn method_at(path: &str) -> Option<&'static str> {
    match path {
        "/v4/connect" => Some(CONNECT),
        "/v4/reconnect" => Some(RECONNECT),
        _ => None,
    }
}

/// Answers an authenticated request for a link, and serves the link in the background.
pub(crate) async fn upgrade(
    shared: Arc<Shared>,
    method: &str,
    head: &mut Parts,
    query: &[(String, String)],
) -> Result<Response, ApiError> {
    let upgrade = request::handshake(head).await?;
    let wish = Wish::parse(method, query)?;
    let strike = shared.faults.strike(method, head.uri.path(), false);
    if let Some(strike) = &strike {
        match strike.effect() {
            Effect::Refuse { status, reason } => {
                strike.announce();
                return Err(ApiError::new(*status, reason, strike.message()));
            }
            Effect::Stall => {
                strike.announce();
                strike.lifted().await;
            }
            _ => {}
        }
    }
    Ok(upgrade.on_upgrade(move |socket| async move {
        let served = serve(&shared, socket, wish, strike);
        shared.stop.run_until_cancelled(served).await;
    }))
}

async fn serve(shared: &Shared, socket: WebSocket, wish: Wish, strike: Option<Strike>) {
    let Some(socket) = survive(strike, socket).await else {
        return;
    };
    match wish {
        Wish::Connect(target) => match dial(shared, &target).await {
            Ok(guest) => session::run(shared, &target.zone, guest, socket).await,
            Err(closing) => closing.end(socket).await,
        },
        Wish::Reconnect { id, zone, received } => match shared.iap.find(&id, &zone) {
            Ok(session) => session.resume(socket, received).await,
            Err(closing) => closing.end(socket).await,
        },
    }
}

/// Plays the faults that come between the upgrade and the first frame.
async fn survive(strike: Option<Strike>, mut socket: WebSocket) -> Option<WebSocket> {
    let Some(strike) = strike else {
        return Some(socket);
    };
    let closing = match strike.effect() {
        Effect::Close { code } => {
            strike.announce();
            Closing::new(*code, strike.message())
        }
        Effect::LoseReply => {
            strike.announce();
            return None;
        }
        Effect::StallReply => {
            strike.announce();
            loop {
                // A link that its client has given up must not take a session over later.
                let message = tokio::select! {
                    biased;
                    message = socket.recv() => message?.ok()?,
                    () = strike.lifted() => return Some(socket),
                };
                if let Message::Binary(_) | Message::Text(_) = message {
                    break Closing::new(closing::BAD_TAG, "a frame came before the relay's first");
                }
            }
        }
        _ => return Some(socket),
    };
    closing.end(socket).await;
    None
}

/// Connects to SSH or WinRM on one of this emulator's VMs, and never to anything else.
async fn dial(shared: &Shared, target: &Target) -> Result<TcpStream, Closing> {
    let address = shared
        .world()
        .compute
        .instance_address(&target.path(), &target.interface);
    let address =
        address.ok_or_else(|| Closing::new(closing::LOOKUP_FAILED, "Failed to lookup instance"))?;
    let unreachable = || Closing::new(closing::NO_BACKEND, "failed to connect to backend");
    let port = shared.hypervisor.ports().resolve(target.port);
    let guest = TcpStream::connect((address, port.ok_or_else(unreachable)?)).await;
    guest
        .and_then(|guest| guest.set_nodelay(true).map(|()| guest))
        .map_err(|_| unreachable())
}
