//! A VM's serial console.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::lock;

/// Compute Engine keeps this much of each port.
const KEPT_BYTES: usize = 1 << 20;

/// A stretch of a serial port's output. Positions count bytes since the VM was made.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct SerialOutput {
    pub(crate) contents: String,
    pub(crate) start: u64,
    pub(crate) next: u64,
}

#[derive(Clone, Default)]
pub(super) struct SerialPort(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    lost: u64,
    kept: VecDeque<u8>,
}

impl SerialPort {
    pub(super) fn write(&self, bytes: &[u8]) {
        let mut tail = lock(&self.0);
        tail.kept.extend(bytes);
        let excess = tail.kept.len().saturating_sub(KEPT_BYTES);
        tail.kept.drain(..excess);
        tail.lost += excess as u64;
    }

    /// A negative `start` counts from the end.
    pub(super) fn read(&self, start: i64) -> SerialOutput {
        let tail = lock(&self.0);
        let next = tail.lost + tail.kept.len() as u64;
        let start = u64::try_from(start)
            .unwrap_or_else(|_| next.saturating_add_signed(start))
            .clamp(tail.lost, next);
        let skipped = (start - tail.lost) as usize;
        let bytes: Vec<u8> = tail.kept.range(skipped..).copied().collect();
        SerialOutput {
            contents: String::from_utf8_lossy(&bytes).into_owned(),
            start,
            next,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_starts_from_either_end() {
        let port = SerialPort::default();
        port.write(b"abcdef");
        let read = |start| port.read(start).contents;
        assert_eq!(
            [0, 4, 6, i64::MAX, -1, i64::MIN].map(read),
            ["abcdef", "ef", "", "", "f", "abcdef"]
        );
    }

    #[test]
    fn a_later_start_than_asked_for_shows_that_output_was_lost() {
        let port = SerialPort::default();
        port.write(b"old");
        port.write(&vec![b'x'; KEPT_BYTES]);
        let output = port.read(0);
        assert_eq!((output.start, output.next), (3, KEPT_BYTES as u64 + 3));
        assert!(output.contents.starts_with('x'));
    }
}
