//! Turns the bytes that a step prints into masked lines.

use std::collections::VecDeque;
use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use gcp_types::internal::EventSender;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWrite;

use super::launcher::START_MARKER;
use super::mask::{LONGEST_PIECE, Mask, render};
use crate::Event;

/// Longer lines are reported in pieces, so that memory stays bounded.
const MAX_LINE_BYTES: usize = 8 * 1024;
/// Leaves room to see the end of whatever the mask matches within a piece.
const CAPACITY: usize = MAX_LINE_BYTES + LONGEST_PIECE;
const TAIL_LINES: usize = 20;
/// A burst of output pauses this often, so that a listener on the same thread keeps up.
const LINES_PER_TURN: usize = 64;

/// Where a command wrote a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OutputStream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Reports one step's lines, and keeps the last of them for its error.
#[derive(Clone, Debug)]
pub(crate) struct StepLog {
    step: usize,
    mask: Arc<Mask>,
    events: EventSender<Event>,
    tail: Arc<Mutex<VecDeque<String>>>,
}

impl StepLog {
    pub(crate) fn new(step: usize, mask: &Arc<Mask>, events: &EventSender<Event>) -> Self {
        Self {
            step,
            mask: Arc::clone(mask),
            events: events.clone(),
            tail: Arc::default(),
        }
    }

    pub(crate) fn tail(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn warn(&self, message: &str) {
        self.events.send(Event::warning(self.mask.text(message)));
    }

    /// The mask of the whole build.
    #[cfg(feature = "template")]
    pub(crate) fn mask(&self) -> &Mask {
        &self.mask
    }

    pub(super) fn holds_secret(&self, text: &str) -> bool {
        self.mask.is_in(text)
    }

    pub(crate) fn writer(&self, stream: OutputStream) -> LineWriter {
        LineWriter {
            log: self.clone(),
            stream,
            line: Vec::new(),
            hidden_prefix: 0,
            follows_carriage_return: false,
            lines_this_turn: 0,
            has_started: None,
        }
    }

    fn report(&self, stream: OutputStream, line: String) {
        let mut tail = self.tail();
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(line.clone());
        self.events.send(Event::Output {
            step: self.step,
            stream,
            line,
        });
    }
}

/// Masks whole lines, so it does not matter where the chunks of the stream end.
pub(crate) struct LineWriter {
    log: StepLog,
    stream: OutputStream,
    line: Vec<u8>,
    /// How much of `line` is the rest of a secret that began in the previous piece.
    hidden_prefix: usize,
    follows_carriage_return: bool,
    lines_this_turn: usize,
    /// Present until the launcher's marker has come.
    has_started: Option<Arc<AtomicBool>>,
}

impl LineWriter {
    /// Takes the launcher's marker out of the stream, and sets `has_started` when it comes.
    pub(super) fn watch_for_start(&mut self, has_started: &Arc<AtomicBool>) {
        self.has_started = Some(Arc::clone(has_started));
    }

    fn take_start_marker(&mut self) {
        let ends_in_marker = |_: &mut _| self.line.ends_with(START_MARKER.as_bytes());
        if let Some(has_started) = self.has_started.take_if(ends_in_marker) {
            has_started.store(true, Ordering::Relaxed);
            self.line.truncate(self.line.len() - START_MARKER.len());
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                // Progress bars redraw after a bare CR, and each drawing counts as a line.
                b'\r' if self.line.is_empty() => continue,
                b'\n' if self.follows_carriage_return => {}
                b'\r' | b'\n' => self.report(self.line.len()),
                _ => self.line.push(byte),
            }
            self.take_start_marker();
            self.follows_carriage_return = byte == b'\r';
            if self.line.len() > CAPACITY {
                self.report(self.end_of_piece());
            }
        }
    }

    /// The longest piece that splits no UTF-8 character.
    fn end_of_piece(&self) -> usize {
        let starts_character =
            |at: &usize| self.line.get(*at).is_some_and(|byte| byte >> 6 != 0b10);
        (MAX_LINE_BYTES - 3..=MAX_LINE_BYTES)
            .rfind(starts_character)
            .unwrap_or(MAX_LINE_BYTES)
    }

    fn report(&mut self, length: usize) {
        let mut hidden = self.log.mask.find(&self.line);
        hidden
            .iter_mut()
            .take(self.hidden_prefix)
            .for_each(|byte| *byte = true);
        self.hidden_prefix = hidden.iter().skip(length).take_while(|byte| **byte).count();
        let piece: Vec<u8> = self.line.drain(..length).collect();
        self.log.report(self.stream, render(&piece, &hidden));
        self.lines_this_turn += 1;
    }
}

impl Drop for LineWriter {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            self.report(self.line.len());
        }
    }
}

impl AsyncWrite for LineWriter {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.lines_this_turn >= LINES_PER_TURN {
            self.lines_this_turn = 0;
            ready!(pin!(tokio::task::yield_now()).poll(context));
        }
        let line = bytes
            .split_inclusive(|byte| b"\r\n".contains(byte))
            .next()
            .unwrap_or_default();
        self.push(line);
        Poll::Ready(Ok(line.len()))
    }

    // A flush may fall in the middle of a secret, so it reports nothing.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use gcp_types::internal::events;

    use super::*;

    fn lines_of<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
        let mask = Arc::new(Mask::new(["hünter2".into()]));
        let log = StepLog::new(1, &mask, &events().0);
        let mut writer = log.writer(OutputStream::Stdout);
        chunks.into_iter().for_each(|chunk| writer.push(chunk));
        drop(writer);
        log.tail().iter().cloned().collect()
    }

    #[test]
    fn lines_and_masks_are_the_same_wherever_chunks_end() {
        let text = "a hünter2 b\r\n\r\n10%\r20%\n\nlast hünter2".as_bytes();
        for size in 1..=text.len() {
            assert_eq!(
                lines_of(text.chunks(size)),
                ["a <secret> b", "", "10%", "20%", "", "last <secret>"]
            );
        }
    }

    #[test]
    fn an_endless_line_comes_in_pieces_that_split_no_secret_or_character() {
        for padding in MAX_LINE_BYTES - 12..MAX_LINE_BYTES + 12 {
            let text = format!("{}hünter2{}", "x".repeat(padding), "€".repeat(60));
            let pieces = lines_of([text.as_bytes()]);
            assert_eq!(pieces.len(), 2);
            let shown = pieces.concat().replace("<secret><secret>", "<secret>");
            assert_eq!(shown, text.replace("hünter2", "<secret>"));
        }
    }

    #[test]
    fn a_writer_that_is_open_masks_a_secret_that_is_added() {
        let mask = Arc::new(Mask::default());
        let log = StepLog::new(1, &mask, &events().0);
        let mut writer = log.writer(OutputStream::Stdout);
        mask.add(["hunter2".into()]);
        writer.push(format!("{}hunter2\n", "x".repeat(MAX_LINE_BYTES - 3)).as_bytes());
        assert_eq!(log.tail()[0].trim_start_matches('x'), "<secret>");
    }

    #[test]
    fn only_the_last_lines_are_kept() {
        let text: String = (1..=100).map(|number| format!("{number}\n")).collect();
        let tail = lines_of([text.as_bytes()]);
        assert_eq!((tail.len(), tail[0].as_str()), (TAIL_LINES, "81"));
    }
}
