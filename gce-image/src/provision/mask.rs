//! Keeps secrets out of text.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use gcp_types::{Error, Secret};

const PLACEHOLDER: &[u8] = b"<secret>";

/// The secrets of a build.
///
/// Each line of a secret is masked on its own, so a key stays hidden when a tool indents it or
/// changes its line ends.
#[derive(Debug, Default)]
pub(crate) struct Mask(RwLock<Vec<Secret>>);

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
            let lines = lines.filter(|line| !line.is_empty()).filter(tells);
            pieces.extend(lines.map(Secret::new));
        }
        pieces.sort_by(|one, other| one.expose().cmp(other.expose()));
        pieces.dedup_by(|one, other| one.expose() == other.expose());
    }

    fn pieces(&self) -> RwLockReadGuard<'_, Vec<Secret>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn longest(&self) -> usize {
        self.pieces()
            .iter()
            .map(|secret| secret.expose().len())
            .max()
            .unwrap_or(0)
    }

    /// For each byte, whether it is part of a secret. Secrets may overlap.
    pub(super) fn find(&self, bytes: &[u8]) -> Vec<bool> {
        let mut hidden = vec![false; bytes.len()];
        for secret in self
            .pieces()
            .iter()
            .map(|secret| secret.expose().as_bytes())
        {
            for (start, window) in bytes.windows(secret.len()).enumerate() {
                if window == secret {
                    hidden[start..start + secret.len()].fill(true);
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
    fn a_secret_in_a_cause_is_masked() {
        let error = Error::new(ErrorKind::Io, "login failed").with_source("bad token hunter2");
        let masked = mask(["hunter2"]).error(error);
        assert_eq!(
            format!("{masked:?}"),
            "[Io] login failed: bad token <secret>"
        );
    }
}
