//! The frames of the subprotocol: one to a binary message, with big-endian numbers.

use axum::extract::ws::Message;

use super::closing::{BAD_ACK, BAD_DATA, BAD_TAG, Closing};

pub(super) const LARGEST_PAYLOAD: usize = 16_384;

const CONNECTED: u16 = 1;
const RECONNECTED: u16 = 2;
const DATA: u16 = 4;
const ACK: u16 = 7;

/// What a client may send.
pub(super) enum Frame<'a> {
    Data(&'a [u8]),
    Ack(u64),
}

impl<'a> Frame<'a> {
    pub(super) fn parse(message: &'a [u8]) -> Result<Self, Closing> {
        let Some((tag, body)) = message.split_first_chunk() else {
            return Err(Closing::new(BAD_TAG, "the message is shorter than a tag"));
        };
        match u16::from_be_bytes(*tag) {
            DATA => payload(body).map(Self::Data),
            ACK => match body.try_into() {
                Ok(count) => Ok(Self::Ack(u64::from_be_bytes(count))),
                Err(_) => Err(Closing::new(BAD_ACK, "an ack's count must have 8 bytes")),
            },
            tag => Err(Closing::new(
                BAD_TAG,
                format!("a client cannot send tag {tag}"),
            )),
        }
    }
}

fn payload(body: &[u8]) -> Result<&[u8], Closing> {
    let Some((stated, payload)) = body.split_first_chunk() else {
        return Err(Closing::new(BAD_DATA, "the data frame has no length"));
    };
    let (stated, actual) = (u32::from_be_bytes(*stated), payload.len());
    let flaw = if usize::try_from(stated) != Ok(actual) {
        format!("the data frame states {stated} bytes and has {actual}")
    } else if !(1..=LARGEST_PAYLOAD).contains(&actual) {
        format!("a data frame has from 1 to {LARGEST_PAYLOAD} bytes, not {actual}")
    } else {
        return Ok(payload);
    };
    Err(Closing::new(BAD_DATA, flaw))
}

pub(super) fn connected(session_id: &str) -> Message {
    with_length(CONNECTED, session_id.as_bytes())
}

pub(super) fn reconnected(received: u64) -> Message {
    with_count(RECONNECTED, received)
}

pub(super) fn data(payload: &[u8]) -> Message {
    with_length(DATA, payload)
}

pub(super) fn ack(received: u64) -> Message {
    with_count(ACK, received)
}

fn with_length(tag: u16, bytes: &[u8]) -> Message {
    let length = (bytes.len() as u32).to_be_bytes();
    Message::binary([&tag.to_be_bytes()[..], &length, bytes].concat())
}

fn with_count(tag: u16, count: u64) -> Message {
    Message::binary([&tag.to_be_bytes()[..], &count.to_be_bytes()].concat())
}
