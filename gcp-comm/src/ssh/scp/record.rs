//! The control records of SCP, from bytes and to bytes. No I/O.

use crate::transfer::paths::shown;
use crate::{Error, ErrorKind, Result};

/// Far more than a name or a message needs.
const LONGEST_LINE: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Record {
    /// Answers a record, or closes a file's content.
    Fine,
    Problem(String),
    /// Followed by so many bytes of content.
    File {
        mode: u32,
        length: u64,
        name: Vec<u8>,
    },
    Enter {
        mode: u32,
        name: Vec<u8>,
    },
    Leave,
    /// The times of the next file or folder.
    Times,
}

impl Record {
    /// The record that `bytes` start with, and its length. `None` if more bytes are needed.
    ///
    /// Names come back as they were sent, and are not safe to use as paths.
    pub(super) fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        let (kind, rest) = match bytes.split_first() {
            None => return Ok(None),
            Some((0, _)) => return Ok(Some((Self::Fine, 1))),
            Some((kind, rest)) => (*kind, rest),
        };
        let line = rest
            .split_inclusive(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        let record = match (kind, line.strip_suffix(b"\n")) {
            _ if line.len() > LONGEST_LINE => None,
            // Anything else, such as a login script's escape codes, may never end its line.
            (1 | 2 | b'C' | b'D' | b'E' | b'T', None) => return Ok(None),
            (1 | 2, Some(words)) => Some(Self::Problem(String::from_utf8_lossy(words).into())),
            (b'C', Some(rest)) => {
                fields(rest).map(|(mode, length, name)| Self::File { mode, length, name })
            }
            (b'D', Some(rest)) => fields(rest).map(|(mode, _, name)| Self::Enter { mode, name }),
            (b'E', Some(b"")) => Some(Self::Leave),
            (b'T', Some([b'0'..=b'9', ..])) => Some(Self::Times),
            _ => None,
        };
        match record {
            Some(record) => Ok(Some((record, 1 + line.len()))),
            None => {
                let start = shown(bytes.get(..80).unwrap_or(bytes));
                let message = format!("the guest sent {start}, which is not SCP");
                let advice = "check that login scripts print nothing";
                Err(Error::new(ErrorKind::Io, message).with_advice(advice))
            }
        }
    }
}

fn fields(line: &[u8]) -> Option<(u32, u64, Vec<u8>)> {
    let mut fields = line.splitn(3, |byte| *byte == b' ');
    let mut number = |radix| {
        let digits = fields.next()?;
        let digits = str::from_utf8(digits).ok()?;
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))
    };
    let mode = number(8).filter(|mode| *mode <= 0o7777)? as u32;
    Some((mode, number(10)?, fields.next()?.to_vec()))
}

/// The line that announces a file of this length, or else a folder. `name` has no line break.
pub(super) fn header(mode: u32, length: Option<u64>, name: &[u8]) -> Vec<u8> {
    let start = match length {
        Some(length) => format!("C{mode:04o} {length} "),
        None => format!("D{mode:04o} 0 "),
    };
    [start.as_bytes(), name, b"\n"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_once_it_is_whole_and_no_further() {
        let (mode, length, name) = (0o4750, u64::MAX, b" a \xff\r".to_vec());
        let (file, folder) = (header(mode, Some(length), &name), header(0, None, b"-"));
        let enter = Record::Enter {
            mode: 0,
            name: b"-".into(),
        };
        for (bytes, record) in [
            (&file[..], Record::File { mode, length, name }),
            (&folder[..], enter),
            (b"E\n", Record::Leave),
            (b"T1 0 2 0\n", Record::Times),
            (b"\0", Record::Fine),
            (b"\x01scp: no\n", Record::Problem("scp: no".into())),
            (b"\x02\n", Record::Problem(String::new())),
        ] {
            for length in 0..bytes.len() {
                assert_eq!(Record::parse(&bytes[..length]).unwrap(), None);
            }
            let parsed = Record::parse(&[bytes, b"E\n"].concat()).unwrap();
            assert_eq!(parsed, Some((record, bytes.len())));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for line in [
            "Welcome!\n",
            "\x1b]0;a title\x07\0",
            "Today\n",
            "Exit\n",
            "C0644 1\n",
            "C0648 1 a\n",
            "C10644 1 a\n",
            "C0644 -1 a\n",
            "C0644 +1 a\n",
            "C0644  1 a\n",
            "C0644 18446744073709551616 a\n",
            &"C".repeat(LONGEST_LINE + 2),
        ] {
            let error = Record::parse(line.as_bytes()).unwrap_err();
            assert!(error.message().ends_with("which is not SCP"), "{line}");
        }
    }
}
