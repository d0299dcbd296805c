//! The hash by which a certificate is known.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256, digest};

use crate::InvalidValue;

/// The SHA-1 or SHA-256 hash of a certificate.
///
/// It is read from 40 or 64 hexadecimal digits in either case, with or without colons and spaces,
/// and is shown as Windows shows it: in capitals, with nothing between.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Thumbprint(Vec<u8>);

impl Thumbprint {
    pub(super) fn sha1(certificate: &[u8]) -> Self {
        Self::of(certificate, &SHA1)
    }

    pub(super) fn sha256(certificate: &[u8]) -> Self {
        Self::of(certificate, &SHA256)
    }

    /// The thumbprint of `certificate` that can be compared with this one.
    pub(super) fn counterpart(&self, certificate: &[u8]) -> Self {
        if self.0.len() == SHA1.output_len() {
            Self::sha1(certificate)
        } else {
            Self::sha256(certificate)
        }
    }

    fn of(certificate: &[u8], algorithm: &'static Algorithm) -> Self {
        Self(digest(algorithm, certificate).as_ref().to_vec())
    }
}

impl FromStr for Thumbprint {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        // Text copied from Windows' certificate dialog starts with an invisible direction mark.
        let is_filler = |c: char| c.is_whitespace() || matches!(c, ':' | '\u{200e}' | '\u{feff}');
        let digits: Option<Vec<u8>> = text
            .chars()
            .filter(|&c| !is_filler(c))
            .map(|c| u8::try_from(c.to_digit(16)?).ok())
            .collect();
        let Some(digits) = digits.filter(|digits| matches!(digits.len(), 40 | 64)) else {
            let rule = "expected 40 (SHA-1) or 64 (SHA-256) hexadecimal digits";
            return Err(InvalidValue::new("thumbprint", text, rule));
        };
        let pairs = digits.as_chunks::<2>().0.iter();
        Ok(Self(pairs.map(|&[high, low]| (high << 4) | low).collect()))
    }
}

impl fmt::Display for Thumbprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02X}"))
    }
}

impl fmt::Debug for Thumbprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Thumbprint({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "A9993E364706816ABA3E25717850C26C9CD0D89D";

    #[test]
    fn a_thumbprint_is_read_as_people_copy_it() {
        let copied = "\u{200e}a9 99 3e 36 47 06 81 6a ba 3e:25:71:78:50:c2:6c:9c:d0:d8:9d\r\n";
        assert_eq!(copied.parse::<Thumbprint>().unwrap().to_string(), ABC);
        assert_eq!(Thumbprint::sha1(b"abc").to_string(), ABC);
    }

    #[test]
    fn other_text_is_no_thumbprint() {
        for text in ["", &ABC[1..], &ABC.replace('A', "G"), &format!("{ABC}00")] {
            let error = text.parse::<Thumbprint>().unwrap_err();
            assert!(error.to_string().contains("hexadecimal digits"), "{text}");
        }
    }
}
