//! The table through which new links and tests reach the sessions.

use std::collections::HashMap;
use std::sync::Mutex;

use axum::extract::ws::WebSocket;
use tokio::sync::mpsc::error::SendError;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use uuid::Uuid;

use super::closing::{self, Closing};
use crate::Emulator;
use crate::world::lock;

/// How [`Emulator::drop_iap_links`] cuts a tunnel's WebSocket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkDrop {
    /// The TCP connection ends without a WebSocket Close.
    Abrupt,
    /// The TCP connection stays open, and the relay neither reads nor writes it again.
    Silent,
    /// The relay sends a Close with this code, such as 4004 to ask for a new token. As in
    /// WebSocket itself, 1005 stands for a Close without a code, and 1006 for no Close.
    Close(u16),
}

impl Emulator {
    /// Cuts the WebSocket of every IAP tunnel that has one, and gives their number.
    ///
    /// The connections to the VMs stay open, and their clients can resume them for 15 minutes.
    #[doc(hidden)]
    pub fn drop_iap_links(&self, how: LinkDrop) -> usize {
        let mut dropped = 0;
        for entry in lock(&self.shared.iap.0).values_mut() {
            if std::mem::take(&mut entry.is_linked) && entry.orders.send(Order::Drop(how)).is_ok() {
                dropped += 1;
            }
        }
        dropped
    }

    /// How many IAP tunnels exist, with those that have lost their WebSocket and can be resumed.
    #[doc(hidden)]
    pub fn iap_sessions(&self) -> usize {
        lock(&self.shared.iap.0).len()
    }
}

pub(super) enum Order {
    Resume {
        socket: Box<WebSocket>,
        received: u64,
    },
    Drop(LinkDrop),
}

#[derive(Debug, Default)]
pub(crate) struct Sessions(Mutex<HashMap<String, Entry>>);

#[derive(Debug)]
struct Entry {
    zone: String,
    is_linked: bool,
    orders: UnboundedSender<Order>,
}

impl Sessions {
    /// Enters a session that has a link.
    pub(super) fn register(&self, zone: &str) -> Registration<'_> {
        let id = Uuid::new_v4().simple().to_string();
        let (sender, orders) = unbounded_channel();
        let entry = Entry {
            zone: zone.to_owned(),
            is_linked: true,
            orders: sender,
        };
        lock(&self.0).insert(id.clone(), entry);
        Registration {
            sessions: self,
            id,
            orders,
        }
    }

    pub(super) fn find(&self, id: &str, zone: &str) -> Result<SessionHandle, Closing> {
        match lock(&self.0).get(id) {
            Some(entry) if entry.zone == zone => Ok(SessionHandle(entry.orders.clone())),
            Some(_) => Err(Closing::new(
                closing::RECONNECT_LOOKUP_FAILED,
                "the session's VM is in another zone",
            )),
            None => Err(unknown_session()),
        }
    }
}

pub(super) fn unknown_session() -> Closing {
    Closing::new(closing::UNKNOWN_SESSION, "the session is unknown or over")
}

pub(super) struct SessionHandle(UnboundedSender<Order>);

impl SessionHandle {
    pub(super) async fn resume(self, socket: WebSocket, received: u64) {
        let socket = Box::new(socket);
        let sent = self.0.send(Order::Resume { socket, received });
        if let Err(SendError(Order::Resume { socket, .. })) = sent {
            unknown_session().end(*socket).await;
        }
    }
}

/// A session's own hold on its entry.
pub(super) struct Registration<'a> {
    sessions: &'a Sessions,
    id: String,
    orders: UnboundedReceiver<Order>,
}

impl Registration<'_> {
    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) async fn next_order(&mut self) -> Option<Order> {
        self.orders.recv().await
    }

    pub(super) fn set_linked(&self, is_linked: bool) {
        if let Some(entry) = lock(&self.sessions.0).get_mut(&self.id) {
            entry.is_linked = is_linked;
        }
    }

    /// Removes the entry, and gives the links that came too late.
    pub(super) fn end(mut self) -> Vec<WebSocket> {
        lock(&self.sessions.0).remove(&self.id);
        self.orders.close();
        std::iter::from_fn(|| self.orders.try_recv().ok())
            .filter_map(|order| match order {
                Order::Resume { socket, .. } => Some(*socket),
                Order::Drop(_) => None,
            })
            .collect()
    }
}
