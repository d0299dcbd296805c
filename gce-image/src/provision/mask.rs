//! Keeps secrets out of text.

use std::error::Error as _;
use std::fmt;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use gcp_types::{Error, Secret};

const PLACEHOLDER: &[u8] = b"<secret>";
/// A longer line is masked in pieces, which bounds the work for each byte of a text.
pub(super) const LONGEST_PIECE: usize = 128;

/// The secrets of a build.
///
/// Each line of a secret is masked on its own, so a key stays hidden when a tool indents it or
/// changes its line ends.
#[derive(Default)]
pub(crate) struct Mask(RwLock<Vec<Vec<u8>>>);

impl Mask {
    pub(crate) fn new(secrets: impl IntoIterator<Item = Secret>) -> Self {
        let mask = Self::default();
        mask.add(secrets);
        mask
    }

    /// For secrets that are learnt during a build. All who share the mask hide them from now on.
    pub(crate) fn add(&self, secrets: impl IntoIterator<Item = Secret>) {
        let mut pieces = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for secret in secrets {
            for line in telling_lines(&secret) {
                // From both ends, so that no short rest is masked wherever it occurs.
                let (line, length) = (line.as_bytes(), line.len().min(LONGEST_PIECE));
                let cut = line
                    .chunks_exact(length)
                    .chain(line.rchunks(length).take(1));
                pieces.extend(cut.map(<[u8]>::to_vec));
            }
        }
        pieces.sort();
        pieces.dedup();
    }

    /// Sorted.
    fn pieces(&self) -> RwLockReadGuard<'_, Vec<Vec<u8>>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// For each byte, whether it is part of a secret. Secrets may overlap.
    pub(super) fn find(&self, bytes: &[u8]) -> Vec<bool> {
        let mut hidden = vec![false; bytes.len()];
        let pieces = self.pieces();
        for start in 0..bytes.len() {
            let mut matching = pieces.as_slice();
            for (at, byte) in bytes[start..].iter().enumerate() {
                matching =
                    &matching[matching.partition_point(|piece| piece.get(at) < Some(byte))..];
                matching =
                    &matching[..matching.partition_point(|piece| piece.get(at) == Some(byte))];
                match matching.first() {
                    None => break,
                    Some(piece) if piece.len() == at + 1 => hidden[start..=start + at].fill(true),
                    Some(_) => {}
                }
            }
        }
        hidden
    }

    pub(crate) fn text(&self, text: &str) -> String {
        render(text.as_bytes(), &self.find(text.as_bytes()))
    }

    /// The same for the first `length` bytes. A secret that the cut splits stays hidden.
    pub(crate) fn start_of(&self, text: &str, length: usize) -> String {
        let start = &text[..text.floor_char_boundary(length)];
        render(start.as_bytes(), &self.find(text.as_bytes()))
    }

    /// The same error if it shows no secret, and otherwise a masked copy with its causes as text.
    pub(crate) fn error(&self, error: Error) -> Error {
        let shown = format!("{error:#}");
        if !self.is_in(&shown) && !error.reason().is_some_and(|reason| self.is_in(reason)) {
            return error;
        }
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let message = causes.fold(error.message().to_owned(), |text, cause| {
            format!("{text}: {cause}")
        });
        let mut masked = Error::new(error.kind(), self.text(&message));
        if let Some(advice) = error.advice() {
            masked = masked.with_advice(self.text(advice));
        }
        if let Some(reason) = error.reason() {
            masked = masked.with_reason(self.text(reason));
        }
        if let Some(status) = error.http_status() {
            masked = masked.with_http_status(status);
        }
        match error.outcome_is_unknown() {
            true => masked.with_unknown_outcome(),
            false => masked,
        }
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.find(text.as_bytes()).contains(&true)
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mask").finish_non_exhaustive()
    }
}

/// The lines of a secret that would give it away.
pub(crate) fn telling_lines(secret: &Secret) -> impl Iterator<Item = &str> {
    let whole = secret.expose().trim();
    let lines = whole.split(['\r', '\n']).map(str::trim);
    // A lone brace in a JSON key gives nothing away, and masking it would garble the log.
    let tells = move |line: &&str| *line == whole || line.contains(char::is_alphanumeric);
    lines.filter(|line| !line.is_empty()).filter(tells)
}

/// `bytes` as text, with a placeholder for each hidden stretch.
pub(super) fn render(bytes: &[u8], hidden: &[bool]) -> String {
    let mut shown = Vec::with_capacity(bytes.len());
    let mut is_in_secret = false;
    for (&byte, &is_hidden) in bytes.iter().zip(hidden) {
        if !is_hidden {
            shown.push(byte);
        } else if !is_in_secret {
            shown.extend(PLACEHOLDER);
        }
        is_in_secret = is_hidden;
    }
    String::from_utf8_lossy(&shown).into_owned()
}

#[cfg(test)]
mod tests {
    use gcp_types::ErrorKind;

    use super::*;

    fn mask<const N: usize>(secrets: [&str; N]) -> Mask {
        Mask::new(secrets.map(Secret::from))
    }

    #[test]
    fn overlapping_secrets_leave_no_part_showing() {
        assert_eq!(mask(["abcd", "cdef"]).text("<abcdef>"), "<<secret>>");
        assert_eq!(mask(["aba"]).text("ababa!"), "<secret>!");
    }

    #[test]
    fn each_line_of_a_secret_is_masked_but_not_its_punctuation() {
        let mask = mask(["{\r\n  \"key\": \"k1\"\r\n}\r\n", "", "!?"]);
        assert_eq!(mask.text("{ \"key\": \"k1\" } !?"), "{ <secret> } <secret>");
    }

    #[test]
    fn a_long_secret_and_one_that_starts_another_are_masked_whole() {
        let long: String = (0..200).map(|number| format!("{number}é")).collect();
        let mask = mask([&long, "ab", "abcd"]);
        assert_eq!(
            mask.text(&format!("{long} 199é abc abcd")),
            "<secret> 199é <secret>c <secret>"
        );
    }

    #[test]
    fn a_secret_in_a_cause_is_masked() {
        let error = Error::new(ErrorKind::Io, "login failed").with_source("bad token hunter2");
        let masked = mask(["hunter2"]).error(error);
        assert_eq!(
            format!("{masked:?}"),
            "[Io] login failed: bad token <secret>"
        );
    }

    #[test]
    fn a_masked_error_keeps_what_a_caller_acts_on() {
        let error = Error::new(ErrorKind::Unavailable, "no answer for hunter2")
            .with_advice("try hunter2 again")
            .with_reason("backendError")
            .with_http_status(503)
            .with_unknown_outcome();
        let masked = mask(["hunter2"]).error(error);
        assert_eq!(masked.message(), "no answer for <secret>");
        assert_eq!(masked.advice(), Some("try <secret> again"));
        assert_eq!(masked.reason(), Some("backendError"));
        assert_eq!(masked.http_status(), Some(503));
        assert!(masked.outcome_is_unknown());
    }
}
