//! Close codes, and the end of a link.

use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket};

pub(super) const NORMAL: u16 = 1000;
pub(super) const UNKNOWN_SESSION: u16 = 4001;
pub(super) const SESSION_IN_USE: u16 = 4002;
pub(super) const NO_BACKEND: u16 = 4003;
pub(super) const BAD_ACK: u16 = 4005;
pub(super) const INVALID_ACK: u16 = 4006;
pub(super) const BAD_OPCODE: u16 = 4007;
pub(super) const BAD_TAG: u16 = 4008;
pub(super) const WRITE_FAILED: u16 = 4009;
pub(super) const READ_FAILED: u16 = 4010;
pub(super) const BAD_DATA: u16 = 4013;
pub(super) const LOOKUP_FAILED: u16 = 4047;
pub(super) const RECONNECT_LOOKUP_FAILED: u16 = 4051;
pub(super) const CANNOT_REWIND: u16 = 4074;

// WebSocket never sends these two: they are a client's names for what it saw instead of a code.
const NO_CODE: u16 = 1005;
const NO_CLOSE: u16 = 1006;

/// What fits in a control frame beside the code.
const LONGEST_REASON: usize = 123;

/// How long the other side has to take its last bytes and hang up.
pub(super) const FAREWELL_TIME: Duration = Duration::from_secs(30);

/// Why the relay closes a link.
#[derive(Clone, Debug)]
pub(super) struct Closing {
    code: u16,
    reason: String,
}

impl Closing {
    pub(super) fn new(code: u16, reason: impl Into<String>) -> Self {
        let mut reason = reason.into();
        reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
        Self { code, reason }
    }

    pub(super) fn message(&self) -> Message {
        Message::Close((self.code != NO_CODE).then(|| CloseFrame {
            code: self.code,
            reason: self.reason.as_str().into(),
        }))
    }

    pub(super) async fn end(self, mut socket: WebSocket) {
        tracing::debug!(self.code, self.reason, "closing an IAP link");
        if self.code == NO_CLOSE {
            return;
        }
        let sent = tokio::time::timeout(FAREWELL_TIME, socket.send(self.message()));
        if let Ok(Ok(())) = sent.await {
            drain(socket).await;
        }
    }
}

/// Finishes the closing handshake. Hanging up with bytes unread would reset the connection, and
/// the client could lose the close code.
pub(super) async fn drain(mut socket: WebSocket) {
    let drained = async { while let Some(Ok(_)) = socket.recv().await {} };
    let _ = tokio::time::timeout(FAREWELL_TIME, drained).await;
}
