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
    let (encoding, mark_length) =
        encoding_rs::Encoding::for_bom(bytes).unwrap_or((encoding_rs::UTF_8, 0));
    let body = bytes.get(mark_length..).unwrap_or_default();
    encoding
        .decode_without_bom_handling_and_without_replacement(body)
        .map(Cow::into_owned)
        .ok_or_else(|| {
            let message = format!("the text is not valid {}", encoding.name());
            Error::new(ErrorKind::InvalidInput, message).with_advice("save the file as UTF-8")
        })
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
    }
}
