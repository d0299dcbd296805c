//! Keeps secrets out of text.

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
            let whole = secret.expose().trim();
            let lines = whole.split(['\r', '\n']).map(str::trim);
            // A lone brace in a JSON key gives nothing away, and masking it would garble the log.
            let tells = |line: &&str| *line == whole || line.contains(char::is_alphanumeric);
            for line in lines.filter(|line| !line.is_empty()).filter(tells) {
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

    /// The same error if it shows no secret, and otherwise a masked copy with its causes as text.
    pub(crate) fn error(&self, error: Error) -> Error {
        let shown = format!("{error:#}");
        match self.text(&shown) {
            masked if masked == shown => error,
            masked => Error::new(error.kind(), masked),
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mask").finish_non_exhaustive()
    }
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
}
