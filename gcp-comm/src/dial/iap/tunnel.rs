//! One TCP connection through the relay: a session that outlives the links that carry it.

use std::time::Duration;

use futures_util::StreamExt;
use gcp_types::Secret;
use gcp_types::internal::Wait;
use tokio::time::Instant;
use tracing::Instrument;

use super::Iap;
use super::failure::{Failure, Remedy, firewall_advice, recast};
use super::frame::Frame;
use super::link::{Link, frame_of};
use super::relay::{Query, Socket, speak_websocket};
use super::stream::{FarEnd, Pipe, Stream};
use crate::dial::address;
use crate::{Error, ErrorKind, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A link that moved no byte and ended sooner than this did not end the outage.
const STEADY_AFTER: Duration = Duration::from_secs(5);

/// How long the bytes of a dropped stream may take to go out.
const LINGER: Duration = Duration::from_secs(30);

pub(super) async fn open(iap: &Iap, host: &str, port: u16) -> Result<Stream> {
    let mut query = iap.hosts.name(host)?;
    query.extend([
        ("project", iap.project.to_string()),
        ("port", port.to_string()),
    ]);
    let caller = Caller {
        iap: iap.clone(),
        port,
    };
    let greeted = Wait::new("the relay's greeting", iap.timeout)
        .run(caller.call("/v4/connect", query))
        .await
        .map_err(|timeout| timeout.with_advice(firewall_advice(port)))?
        .map_err(|failure| failure.error)?;
    let Greeting::Connected(session_id) = greeted.greeting else {
        return Err(Failure::violation("the greeting of an old session").error);
    };

    let (stream, far_end) = Pipe::open();
    let tunnel = Tunnel {
        caller,
        address: address(host, port),
        session_id,
        token: greeted.token,
    };
    tokio::spawn(tunnel.serve(greeted.socket, far_end).in_current_span());
    Ok(stream)
}

/// Makes the links of one tunnel.
struct Caller {
    iap: Iap,
    port: u16,
}

/// A link on which the relay's first frame has arrived.
struct Greeted {
    socket: Socket,
    greeting: Greeting,
    token: Secret,
}

enum Greeting {
    Connected(String),
    Reconnected(u64),
}

impl Caller {
    /// One try, and a second if the token is refused and another can be had.
    async fn call(&self, path: &str, mut query: Query) -> Result<Greeted, Failure> {
        query.extend([self.iap.hosts.place(), ("newWebsocket", "True".into())]);
        let relay = &self.iap.relay;
        let mut may_renew = true;
        loop {
            let token = relay.token().await.map_err(Failure::not_opened)?;
            let failure = match self.call_with(path, &query, &token).await {
                Err(failure) if failure.remedy == Remedy::NewToken => failure,
                outcome => return outcome,
            };
            if !(relay.forget(&token).await && std::mem::take(&mut may_renew)) {
                let remedy = Remedy::None;
                return Err(Failure { remedy, ..failure });
            }
        }
    }

    async fn call_with(
        &self,
        path: &str,
        query: &Query,
        token: &Secret,
    ) -> Result<Greeted, Failure> {
        let stream = self.iap.relay.open(path, query, token).await;
        let mut socket = speak_websocket(stream.map_err(Failure::not_opened)?).await;
        let greeting = loop {
            match frame_of(&socket.next().await)? {
                Frame::Connected(id) => match str::from_utf8(id) {
                    Ok(id) => break Greeting::Connected(id.into()),
                    Err(_) => return Err(Failure::violation("a session id that is not text")),
                },
                Frame::Reconnected(count) => break Greeting::Reconnected(count),
                Frame::Close(code, reason) => {
                    let reason = String::from_utf8_lossy(reason);
                    return Err(Failure::closed(code, &reason, self.port));
                }
                Frame::Data(_) | Frame::Ack(_) => {
                    return Err(Failure::violation("a frame before its greeting"));
                }
                Frame::Unknown => {}
            }
        };
        Ok(Greeted {
            socket,
            greeting,
            token: token.clone(),
        })
    }
}

struct Tunnel {
    caller: Caller,
    address: String,
    session_id: String,
    /// The one that the latest link showed.
    token: Secret,
}

impl Tunnel {
    async fn serve(mut self, socket: Socket, far_end: FarEnd) {
        let pipe = &far_end.0;
        let linger = async {
            pipe.abandoned.cancelled().await;
            tokio::time::sleep(LINGER).await;
        };
        tokio::select! {
            outcome = self.carry(socket, pipe) => {
                pipe.end(outcome.map_err(|error| self.lost(&error)));
            }
            () = linger => {}
        }
    }

    async fn carry(&mut self, mut socket: Socket, pipe: &Pipe) -> Result<()> {
        let progress = || {
            let state = pipe.lock();
            (state.inbox.received(), state.outbox.confirmed())
        };
        let (port, silence) = (self.caller.port, self.caller.iap.silence_timeout);
        let mut outage: Option<Wait> = None;
        loop {
            let (began, before) = (Instant::now(), progress());
            let Err(failure) = Link::new(socket, pipe, port, silence).run().await else {
                return Ok(());
            };
            if pipe.abandoned.is_cancelled() && pipe.lock().outbox.is_empty() {
                return Ok(());
            }
            if began.elapsed() >= STEADY_AFTER || progress() != before {
                outage = None;
            }
            socket = self.resume(failure, &mut outage, pipe).await?;
        }
    }

    /// The first try of an outage follows at once.
    async fn resume(
        &mut self,
        mut failure: Failure,
        outage: &mut Option<Wait>,
        pipe: &Pipe,
    ) -> Result<Socket> {
        let limit = self.caller.iap.resume_timeout;
        let mut must_pause = outage.is_some();
        let wait = outage.get_or_insert_with(|| {
            Wait::new("a new link", limit).pauses(FIRST_PAUSE, LONGEST_PAUSE)
        });
        while failure.remedy != Remedy::None && !limit.is_zero() {
            tracing::debug!(self.address, "resuming an IAP tunnel: {:#}", failure.error);
            let give_up = |timeout: Error| failure.error.clone().context(timeout.message());
            if std::mem::replace(&mut must_pause, true) {
                wait.pause().await.map_err(give_up)?;
            }
            let attempt = self.reconnect(failure.remedy, pipe);
            match wait.run(attempt).await.map_err(give_up)? {
                Ok(socket) => return Ok(socket),
                Err(next) => failure = next,
            }
        }
        Err(failure.error)
    }

    async fn reconnect(&mut self, remedy: Remedy, pipe: &Pipe) -> Result<Socket, Failure> {
        let iap = &self.caller.iap;
        if remedy == Remedy::NewToken {
            // Even a token that cannot be replaced gets one more try: it may still be valid.
            iap.relay.forget(&self.token).await;
        }
        let received = pipe.lock().inbox.report_received();
        let query = vec![
            ("sid", self.session_id.clone()),
            ("ack", received.to_string()),
        ];
        let greeted = Wait::new("the relay's greeting", iap.silence_timeout)
            .run(self.caller.call("/v4/reconnect", query))
            .await
            .map_err(Failure::not_opened)??;
        let Greeting::Reconnected(count) = greeted.greeting else {
            return Err(Failure::violation("the greeting of a new session"));
        };
        let mut state = pipe.lock();
        state
            .outbox
            .resume_from(count)
            .map_err(Failure::violation)?;
        state.writer.wake();
        self.token = greeted.token;
        Ok(greeted.socket)
    }

    fn lost(&self, error: &Error) -> Error {
        recast(error, ErrorKind::Disconnected)
            .context(format!("lost the IAP tunnel to {}", self.address))
    }
}
