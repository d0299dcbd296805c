//! Users' text on its way in from files and out to shells.

use std::borrow::Cow;

use crate::{Error, ErrorKind, Result};

/// Quotes `text` so that a POSIX shell reads it as one literal word.
pub fn shell_quote(text: &str) -> Cow<'_, str> {
    // `=` is left out, since a bare `a=b` in front of a command is an assignment.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:@%+,".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(format!("'{}'", text.replace('\'', r"'\''")))
    }
}

/// Decodes a file as editors save it: UTF-8, or UTF-16 with a byte order mark. Drops the mark.
pub fn read_text(bytes: &[u8]) -> Result<String> {
    let utf8 = |body: &[u8]| String::from_utf8(body.to_vec()).ok();
    let (encoding, text) = match bytes {
        [0xff, 0xfe, body @ ..] => ("UTF-16LE", utf16(body, u16::from_le_bytes)),
        [0xfe, 0xff, body @ ..] => ("UTF-16BE", utf16(body, u16::from_be_bytes)),
        [0xef, 0xbb, 0xbf, body @ ..] | body => ("UTF-8", utf8(body)),
    };
    text.ok_or_else(|| {
        let message = format!("the text is not valid {encoding}");
        Error::new(ErrorKind::InvalidInput, message).with_advice("save the file as UTF-8")
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let units = pairs.iter().copied().map(unit);
    char::decode_utf16(units).map(Result::ok).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_words_stay_unquoted() {
        assert_eq!(shell_quote("/tmp/a-b.sh"), "/tmp/a-b.sh");
        assert_eq!(shell_quote(""), "''");
        assert_eq!(shell_quote("a=b"), "'a=b'");
        assert_eq!(shell_quote("~"), "'~'");
        assert_eq!(shell_quote("it's $(x)"), r"'it'\''s $(x)'");
    }

    #[test]
    fn marked_files_read_like_plain_ones() {
        assert_eq!(read_text("é\n".as_bytes()).unwrap(), "é\n");
        assert_eq!(read_text("\u{feff}é\n".as_bytes()).unwrap(), "é\n");
        assert_eq!(read_text(b"\xff\xfe\xe9\0\n\0").unwrap(), "é\n");
        assert_eq!(read_text(b"\xfe\xff\0\xe9\0\n").unwrap(), "é\n");
    }

    #[test]
    fn another_encoding_is_refused_not_garbled() {
        let error = read_text(b"caf\xe9").unwrap_err();
        assert_eq!(error.message(), "the text is not valid UTF-8");
        for cut_short in [&b"\xff\xfea\0b"[..], b"\xff\xfe\x3d\xd8"] {
            let error = read_text(cut_short).unwrap_err();
            assert_eq!(error.message(), "the text is not valid UTF-16LE");
        }
    }
}
