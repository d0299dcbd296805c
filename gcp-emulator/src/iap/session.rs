//! The life of one session, through any number of links.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use axum::extract::ws::WebSocket;
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::closing::{self, Closing};
use super::link::{Link, LinkEnd};
use super::pipe::Pipe;
use super::sessions::{Order, Registration};
use super::{LinkDrop, frame};
use crate::world::Shared;

/// How long a session waits for a new link. gcloud tries for as long.
const RESUME_TIME: Duration = Duration::from_secs(15 * 60);

struct Session<'a> {
    shared: &'a Shared,
    registration: Registration<'a>,
    pipe: Pipe,
    link: Option<Link>,
    /// Counts only while there is no link.
    expiry: Instant,
}

pub(super) async fn run(shared: &Shared, zone: &str, guest: TcpStream, socket: WebSocket) {
    let registration = shared.iap.register(zone);
    let link = Link::new(socket, frame::connected(registration.id()), 0);
    let mut session = Session {
        shared,
        registration,
        pipe: Pipe::new(guest),
        link: Some(link),
        expiry: Instant::now(),
    };
    let violation = session.live().await;

    let last_link = session.detach();
    for socket in session.registration.end() {
        shared.spawn(super::sessions::unknown_session().end(socket));
    }
    match (last_link, violation) {
        (Some(socket), Some(closing)) => shared.spawn(closing.end(socket)),
        (Some(socket), None) => shared.spawn(closing::drain(socket)),
        (None, _) => {}
    }
    session.pipe.finish().await;
}

impl Session<'_> {
    /// Lasts as long as the session, and gives the client's offence if that ended it.
    async fn live(&mut self) -> Option<Closing> {
        loop {
            let is_linked = self.link.is_some();
            let carried = poll_fn(|cx| match &mut self.link {
                Some(link) => link.poll_carry(cx, &mut self.pipe),
                None => {
                    while self.pipe.exchange(cx) {}
                    Poll::Pending
                }
            });
            tokio::select! {
                biased;
                Some(order) = self.registration.next_order() => match order {
                    Order::Resume { socket, received } => self.resume(*socket, received),
                    Order::Drop(how) => self.drop_link(how),
                },
                () = tokio::time::sleep_until(self.expiry), if !is_linked => return None,
                end = carried => match end {
                    LinkEnd::Lost => self.drop_link(LinkDrop::Abrupt),
                    LinkEnd::Finished => return None,
                    LinkEnd::Violation(closing) => return Some(closing),
                },
            }
        }
    }

    fn resume(&mut self, socket: WebSocket, received_by_client: u64) {
        if let Err(closing) = self.pipe.rewind(received_by_client) {
            return self.shared.spawn(closing.end(socket));
        }
        // A client can know that a link is dead long before the relay does.
        if let Some(old) = self.detach() {
            let closing = Closing::new(closing::SESSION_IN_USE, "another link has the session");
            self.shared.spawn(closing.end(old));
        }
        let received = self.pipe.received();
        self.link = Some(Link::new(socket, frame::reconnected(received), received));
        self.registration.set_linked(true);
    }

    fn drop_link(&mut self, how: LinkDrop) {
        let Some(socket) = self.detach() else {
            return;
        };
        match how {
            LinkDrop::Abrupt => drop(socket),
            LinkDrop::Silent => self.shared.spawn(async move {
                tokio::time::sleep(RESUME_TIME).await;
                drop(socket);
            }),
            LinkDrop::Close(code) => {
                let closing = Closing::new(code, "the emulator dropped the link");
                self.shared.spawn(closing.end(socket));
            }
        }
    }

    fn detach(&mut self) -> Option<WebSocket> {
        let link = self.link.take()?;
        self.registration.set_linked(false);
        self.expiry = Instant::now() + RESUME_TIME;
        Some(link.socket)
    }
}
