//! Moves frames between one WebSocket and a session's pipe.

use std::task::{Context, Poll, ready};

use axum::extract::ws::{Message, WebSocket};
use futures_util::{SinkExt, StreamExt};

use super::closing::{BAD_OPCODE, Closing};
use super::frame::{self, Frame, LARGEST_PAYLOAD};
use super::pipe::{BATCH, Pipe};

/// Why a link carries no more.
pub(super) enum LinkEnd {
    /// The client may come back.
    Lost,
    /// The client has ended the session, or has seen the guest end it.
    Finished,
    /// The client has broken the protocol.
    Violation(Closing),
}

pub(super) struct Link {
    pub(super) socket: WebSocket,
    first_frame: Option<Message>,
    /// The highest count that the client has been given.
    acknowledged: u64,
    sent_close: bool,
}

impl Link {
    pub(super) fn new(socket: WebSocket, first_frame: Message, acknowledged: u64) -> Self {
        Self {
            socket,
            first_frame: Some(first_frame),
            acknowledged,
            sent_close: false,
        }
    }

    /// Neither direction waits for the other, and all state is in `self` and `pipe`, so the
    /// session can stop polling at any moment without losing a byte.
    pub(super) fn poll_carry(&mut self, cx: &mut Context<'_>, pipe: &mut Pipe) -> Poll<LinkEnd> {
        loop {
            let received = match self.receive(cx, pipe) {
                Ok(received) => received,
                Err(end) => return Poll::Ready(end),
            };
            let exchanged = pipe.exchange(cx);
            // A client may hang up straight after its Close, so only reading tells how a link ended.
            let broken = matches!(self.poll_send(cx, pipe), Poll::Ready(Err(_)));
            if !received && !exchanged {
                return if broken && !pipe.has_room() {
                    Poll::Ready(LinkEnd::Lost)
                } else {
                    Poll::Pending
                };
            }
        }
    }

    /// Takes a batch of the client's messages. Says whether there were any.
    fn receive(&mut self, cx: &mut Context<'_>, pipe: &mut Pipe) -> Result<bool, LinkEnd> {
        let mut messages = 0;
        while messages < BATCH / LARGEST_PAYLOAD && pipe.has_room() {
            match self.socket.poll_next_unpin(cx) {
                Poll::Pending => break,
                Poll::Ready(Some(Ok(Message::Close(_)))) => return Err(LinkEnd::Finished),
                Poll::Ready(Some(Ok(message))) => {
                    obey(&message, pipe).map_err(LinkEnd::Violation)?
                }
                Poll::Ready(_) if self.sent_close && pipe.is_all_acknowledged() => {
                    return Err(LinkEnd::Finished);
                }
                Poll::Ready(_) => return Err(LinkEnd::Lost),
            }
            messages += 1;
        }
        Ok(messages > 0)
    }

    /// Queues every message that is due, and then flushes once.
    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        pipe: &mut Pipe,
    ) -> Poll<Result<(), axum::Error>> {
        loop {
            ready!(self.socket.poll_ready_unpin(cx))?;
            match self.next_message(pipe) {
                Some(message) => self.socket.start_send_unpin(message)?,
                None => return self.socket.poll_flush_unpin(cx),
            }
        }
    }

    fn next_message(&mut self, pipe: &mut Pipe) -> Option<Message> {
        if self.sent_close {
            return None;
        }
        if let Some(first) = self.first_frame.take() {
            return Some(first);
        }
        if pipe.delivered() > self.acknowledged {
            self.acknowledged = pipe.delivered();
            return Some(frame::ack(self.acknowledged));
        }
        if let Some(payload) = pipe.next_payload() {
            return Some(frame::data(payload));
        }
        let close = pipe.end()?.message();
        self.sent_close = true;
        Some(close)
    }
}

fn obey(message: &Message, pipe: &mut Pipe) -> Result<(), Closing> {
    match message {
        Message::Binary(bytes) => match Frame::parse(bytes)? {
            Frame::Data(payload) => pipe.receive(payload),
            Frame::Ack(count) => pipe.acknowledge(count)?,
        },
        Message::Text(_) => return Err(Closing::new(BAD_OPCODE, "messages must be binary")),
        // The socket answers pings itself.
        _ => {}
    }
    Ok(())
}
