//! Shows what a guest that does not answer has last printed.

use std::fmt::Display;
use std::time::Duration;

use gcp_types::Error;

use super::Job;

pub(super) const TAIL_LINES: usize = 20;
const TAIL_BYTES: i64 = 16 * 1024;
/// The build has failed already, and its clean-up should not wait for this.
const PATIENCE: Duration = Duration::from_secs(3);

impl Job {
    /// Adds the end of serial port 1 to `error`, if it can be read.
    pub(super) async fn with_serial_tail(&self, error: Error) -> Error {
        let vm = self.vm();
        let read = Box::pin(self.compute.serial_output(&vm, -TAIL_BYTES));
        let Ok(Ok(output)) = tokio::time::timeout(PATIENCE, read).await else {
            return error;
        };
        let masked = self.mask.text(&output.contents);
        let lines = last_lines(&masked, output.start > 0);
        with_lines(error, "the last of the serial port:", lines.iter())
    }
}

pub(super) fn with_lines(
    error: Error,
    heading: &str,
    lines: impl ExactSizeIterator<Item = impl Display>,
) -> Error {
    if lines.len() == 0 {
        return error;
    }
    let lines = lines.map(|line| format!("  | {line}"));
    lines.fold(error.with_detail(heading), Error::with_detail)
}

/// Only whole lines, since a part of one may hold a part of a secret, which no mask would know.
fn last_lines(text: &str, starts_midway: bool) -> Vec<String> {
    let lines = text.split_inclusive('\n').skip(starts_midway.into());
    let mut lines: Vec<_> = lines
        .filter(|line| line.ends_with('\n'))
        .map(printable)
        .filter(|line| !line.trim().is_empty())
        .collect();
    lines.split_off(lines.len().saturating_sub(TAIL_LINES))
}

/// Firmware and systemd write colours and clear the screen, which must not reach a terminal.
fn printable(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next();
    let is_final = |c: char| ('@'..='~').contains(&c);
    let others = pieces.filter_map(|piece| piece.split_once(is_final).map(|(_, text)| text));
    let characters = first.into_iter().chain(others).flat_map(str::chars);
    characters
        .filter(|c| *c == '\t' || !c.is_control())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_has_only_whole_lines_of_plain_text() {
        let text = "ter2\r\n\x1b[2J\r\n[\x1b[0;32m  OK  \x1b[0m] Started\x07\r\nhun";
        assert_eq!(last_lines(text, true), ["[  OK  ] Started"]);
    }
}
