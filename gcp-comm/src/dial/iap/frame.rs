//! The relay's frames. Each fills one binary WebSocket message: a tag, then a body, big-endian.

/// The most payload that a data frame may hold.
pub(super) const LONGEST_PAYLOAD: usize = 16 * 1024;

const CONNECTED: u16 = 1;
const RECONNECTED: u16 = 2;
const DATA: u16 = 4;
const ACK: u16 = 7;
const CLOSE: u16 = 10;

/// A frame from the relay.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Frame<'a> {
    /// The VM has accepted the connection. It holds the session's id.
    Connected(&'a [u8]),
    /// The session goes on, and this many of our bytes had arrived.
    Reconnected(u64),
    Data(&'a [u8]),
    /// This many of our bytes have arrived since the session began.
    Ack(u64),
    /// A close whose reason is too long for WebSocket's own.
    Close(u32, &'a [u8]),
    /// A tag of a newer protocol, which is skipped.
    Unknown,
}

impl<'a> Frame<'a> {
    /// `None` if the message is cut short. Bytes after the body are skipped.
    pub(super) fn decode(mut message: &'a [u8]) -> Option<Self> {
        let rest = &mut message;
        Some(match u16::from_be_bytes(take(rest)?) {
            CONNECTED => Self::Connected(counted(rest)?),
            RECONNECTED => Self::Reconnected(u64::from_be_bytes(take(rest)?)),
            DATA => Self::Data(counted(rest)?),
            ACK => Self::Ack(u64::from_be_bytes(take(rest)?)),
            CLOSE => Self::Close(u32::from_be_bytes(take(rest)?), counted(rest)?),
            _ => Self::Unknown,
        })
    }
}

pub(super) fn data(payload: &[u8]) -> Vec<u8> {
    let length = payload.len() as u32;
    [&DATA.to_be_bytes()[..], &length.to_be_bytes(), payload].concat()
}

pub(super) fn ack(count: u64) -> Vec<u8> {
    [&ACK.to_be_bytes()[..], &count.to_be_bytes()].concat()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(take(bytes)?);
    bytes.split_off(..usize::try_from(length).ok()?)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::tests::seeded;
    use super::*;

    #[test]
    fn each_frame_has_its_bytes_and_is_refused_when_cut_short() {
        let cases: [(&[u8], Frame); 6] = [
            (b"\0\x01\0\0\0\x03sid", Frame::Connected(b"sid")),
            (b"\0\x02\0\0\0\x01\0\0\0\0", Frame::Reconnected(1 << 32)),
            (b"\0\x04\0\0\0\x02hi", Frame::Data(b"hi")),
            (b"\0\x07\0\0\0\0\0\0\x01\x02", Frame::Ack(258)),
            (b"\0\x0a\0\0\x0f\xa3\0\0\0\x02no", Frame::Close(4003, b"no")),
            (b"\x01\x04", Frame::Unknown),
        ];
        for (bytes, frame) in cases {
            assert_eq!(Frame::decode(bytes), Some(frame));
            for length in 0..bytes.len() {
                assert_eq!(Frame::decode(&bytes[..length]), None);
            }
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_we_write_reads_back_whatever_follows_it(
            payload in vec(any::<u8>(), 1..300),
            count: u64,
            tail in vec(any::<u8>(), 0..9),
        ) {
            let message = [data(&payload), tail.clone()].concat();
            prop_assert_eq!(Frame::decode(&message), Some(Frame::Data(&payload)));
            let message = [ack(count), tail].concat();
            prop_assert_eq!(Frame::decode(&message), Some(Frame::Ack(count)));
        }

        #[test]
        fn a_length_is_believed_only_if_the_bytes_are_there(
            length in prop_oneof![0..40u32, any::<u32>()],
            body in vec(any::<u8>(), 0..40),
        ) {
            let message = [&[0, 4][..], &length.to_be_bytes(), &body].concat();
            let expected = body.get(..length as usize).map(Frame::Data);
            prop_assert_eq!(Frame::decode(&message), expected);
        }
    }
}
