//! Which bytes each side has, so that a session can go on over a new link. No I/O, no clock.

use std::collections::VecDeque;

use super::frame::LONGEST_PAYLOAD;

/// The bytes that the caller has written and the relay has not confirmed.
pub(super) struct Outbox {
    kept: VecDeque<u8>,
    capacity: usize,
    /// How many of `kept` have gone out on the present link.
    in_flight: usize,
    confirmed: u64,
    /// The furthest that any link got.
    ever_sent: u64,
}

impl Outbox {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            kept: VecDeque::new(),
            capacity,
            in_flight: 0,
            confirmed: 0,
            ever_sent: 0,
        }
    }

    /// Keeps as much of `bytes` as there is room for, and says how much that was.
    pub(super) fn accept(&mut self, bytes: &[u8]) -> usize {
        let length = bytes.len().min(self.capacity - self.kept.len());
        self.kept.extend(&bytes[..length]);
        length
    }

    /// The payload of the next frame, which from now on counts as sent.
    pub(super) fn next_payload(&mut self) -> Option<&[u8]> {
        let (front, back) = self.kept.as_slices();
        let unsent = match self.in_flight.checked_sub(front.len()) {
            None => &front[self.in_flight..],
            Some(start) => &back[start..],
        };
        let payload = unsent.chunks(LONGEST_PAYLOAD).next()?;
        self.in_flight += payload.len();
        self.ever_sent = self.ever_sent.max(self.confirmed + self.in_flight as u64);
        Some(payload)
    }

    /// Lets go of the session's first `count` bytes, or says why the count cannot be true.
    pub(super) fn confirm(&mut self, count: u64) -> Result<(), String> {
        let (confirmed, sent) = (self.confirmed, self.ever_sent);
        if !(confirmed..=sent).contains(&count) {
            return Err(format!(
                "an ack of {count} bytes, with {sent} sent and {confirmed} acknowledged"
            ));
        }
        let fresh = (count - confirmed) as usize;
        self.kept.drain(..fresh);
        self.in_flight = self.in_flight.saturating_sub(fresh);
        self.confirmed = count;
        Ok(())
    }

    /// Starts a new link, to a relay that has the first `count` bytes.
    pub(super) fn resume_from(&mut self, count: u64) -> Result<(), String> {
        self.in_flight = 0;
        self.confirm(count)
    }

    pub(super) fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.in_flight < self.kept.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }
}

/// The bytes that the relay has sent and the caller has not read.
///
/// Only bytes that were read are acknowledged, so a slow reader holds the relay back while the
/// link stays clear for the acks of the other direction.
pub(super) struct Inbox {
    unread: VecDeque<u8>,
    capacity: usize,
    received: u64,
    reported: u64,
}

impl Inbox {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            unread: VecDeque::new(),
            capacity,
            received: 0,
            reported: 0,
        }
    }

    /// Whether to take another frame. A buffer that is just full still does, since the frames
    /// that follow a relay's full window are acks.
    pub(super) fn has_room(&self) -> bool {
        self.unread.len() <= self.capacity
    }

    pub(super) fn receive(&mut self, payload: &[u8]) {
        self.unread.extend(payload);
        self.received += payload.len() as u64;
    }

    /// The next bytes to read. Empty only if there are none.
    pub(super) fn unread(&self) -> &[u8] {
        self.unread.as_slices().0
    }

    pub(super) fn consume(&mut self, length: usize) {
        self.unread.drain(..length);
    }

    pub(super) fn discard(&mut self) {
        self.unread.clear();
    }

    /// How many bytes an ack would add to what the relay knows.
    pub(super) fn owed(&self) -> u64 {
        (self.received - self.unread.len() as u64).saturating_sub(self.reported)
    }

    /// The count for an ack.
    pub(super) fn report_read(&mut self) -> u64 {
        self.reported += self.owed();
        self.reported
    }

    /// The count for a new link, on which the relay sends what follows it.
    pub(super) fn report_received(&mut self) -> u64 {
        self.reported = self.received;
        self.reported
    }

    pub(super) fn received(&self) -> u64 {
        self.received
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::tests::{content, seeded};
    use super::*;

    const CAPACITY: usize = 3 * LONGEST_PAYLOAD + 5;

    #[test]
    fn an_ack_may_fall_inside_a_frame_but_neither_shrink_nor_run_ahead() {
        let mut outbox = Outbox::new(8);
        assert_eq!(outbox.accept(b"0123456789"), 8);
        assert!(outbox.confirm(1).is_err());
        assert_eq!(outbox.next_payload().unwrap(), b"01234567");
        outbox.confirm(3).unwrap();
        assert!(outbox.confirm(2).is_err());
        assert!(outbox.confirm(9).is_err());
        outbox.resume_from(5).unwrap();
        assert_eq!(outbox.next_payload().unwrap(), b"567");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_relay_gets_each_byte_once_however_links_drop(
            steps in vec((0..5u8, 0..2 * LONGEST_PAYLOAD), 0..80),
        ) {
            let source = content(160 * LONGEST_PAYLOAD);
            let mut outbox = Outbox::new(CAPACITY);
            let (mut written, mut on_the_wire, mut arrived) = (0, Vec::new(), Vec::new());
            for (step, size) in steps {
                match step {
                    0 => written += outbox.accept(&source[written..][..size]),
                    1 => {
                        let payload = outbox.next_payload().unwrap_or_default();
                        prop_assert!(payload.len() <= LONGEST_PAYLOAD);
                        on_the_wire.extend_from_slice(payload);
                    }
                    2 => {
                        let later = on_the_wire.split_off(size.min(on_the_wire.len()));
                        arrived.append(&mut std::mem::replace(&mut on_the_wire, later));
                    }
                    3 => {
                        let count = outbox.confirmed() + size as u64;
                        outbox.confirm(count.min(arrived.len() as u64)).unwrap();
                    }
                    _ => {
                        on_the_wire.clear();
                        outbox.resume_from(arrived.len() as u64).unwrap();
                    }
                }
                prop_assert!(written - outbox.confirmed() as usize <= CAPACITY);
            }
            arrived.append(&mut on_the_wire);
            while let Some(payload) = outbox.next_payload() {
                arrived.extend_from_slice(payload);
            }
            prop_assert!(arrived == source[..written]);
        }

        #[test]
        fn reports_never_shrink_and_never_pass_what_arrived(
            steps in vec((0..4u8, 1..=LONGEST_PAYLOAD), 0..80),
        ) {
            let source = content(80 * LONGEST_PAYLOAD);
            let mut inbox = Inbox::new(CAPACITY);
            let (mut sent, mut read, mut reported) = (0, 0, 0);
            for (step, size) in steps {
                match step {
                    0 if inbox.has_room() => {
                        inbox.receive(&source[sent..][..size]);
                        sent += size;
                    }
                    0 | 1 => {
                        let length = size.min(inbox.unread().len());
                        prop_assert_eq!(length == 0, read == sent);
                        prop_assert!(inbox.unread()[..length] == source[read..][..length]);
                        inbox.consume(length);
                        read += length;
                    }
                    2 => {
                        reported = reported.max(read);
                        prop_assert_eq!(inbox.report_read(), reported as u64);
                    }
                    _ => {
                        reported = sent;
                        prop_assert_eq!(inbox.report_received(), sent as u64);
                    }
                }
                prop_assert!(sent - read <= CAPACITY + LONGEST_PAYLOAD);
            }
        }
    }
}
