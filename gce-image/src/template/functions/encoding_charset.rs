//! Character encodings by their IANA names.

use encoding_rs::{Encoding, REPLACEMENT, UTF_16BE, UTF_16LE, WINDOWS_1252, WINDOWS_1254};

use crate::template::fault::Fault;

/// `encoding_rs` follows browsers, which take several names for a larger encoding than IANA does.
pub(super) enum Charset {
    Ascii,
    /// A Windows code page, with control characters in place of its bytes from 0x80 to 0x9f.
    Latin(&'static Encoding),
    /// UTF-16 with a byte order mark.
    Marked,
    Other(&'static Encoding),
}

impl Charset {
    pub(super) fn named(name: &str) -> Result<Self, Fault> {
        let label = name.trim().to_ascii_lowercase();
        let known = Encoding::for_label(label.as_bytes()).filter(|known| *known != REPLACEMENT);
        match (label.as_str(), known) {
            ("us-ascii" | "ansi_x3.4-1968" | "us", _) => Ok(Self::Ascii),
            ("utf-16", _) => Ok(Self::Marked),
            (_, Some(known)) if known.name().eq_ignore_ascii_case(&label) => Ok(Self::Other(known)),
            (_, Some(known)) if label.starts_with("cp125") => Ok(Self::Other(known)),
            ("ascii", _) => Ok(Self::Ascii),
            (_, Some(known)) if [WINDOWS_1252, WINDOWS_1254].contains(&known) => {
                Ok(Self::Latin(known))
            }
            (_, Some(known)) if known.name().starts_with("ISO-") => Ok(Self::Other(known)),
            _ => Err(Fault::invalid(format!(
                "{name:?} is not a supported encoding; use an IANA name such as UTF-16LE"
            ))),
        }
    }

    pub(super) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let units = text.encode_utf16();
        match *self {
            Self::Ascii => text.is_ascii().then(|| text.into()),
            Self::Latin(page) => {
                let table: Vec<_> = (0..=u8::MAX).map(|byte| latin(page, byte)).collect();
                let byte = |c| table.iter().position(|known| *known == Some(c));
                text.chars().map(|c| byte(c)?.try_into().ok()).collect()
            }
            Self::Marked => Self::Other(UTF_16BE).encode(&format!("\u{feff}{text}")),
            Self::Other(it) if it == UTF_16BE => Some(units.flat_map(u16::to_be_bytes).collect()),
            Self::Other(it) if it == UTF_16LE => Some(units.flat_map(u16::to_le_bytes).collect()),
            Self::Other(encoding) => {
                let (bytes, _, is_lossy) = encoding.encode(text);
                (!is_lossy && !has_gap(encoding, text)).then(|| bytes.into())
            }
        }
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Option<String> {
        match *self {
            Self::Ascii => (bytes.is_ascii()).then(|| String::from_utf8_lossy(bytes).into()),
            Self::Latin(page) => bytes.iter().map(|byte| latin(page, *byte)).collect(),
            Self::Marked => match bytes {
                [0xff, 0xfe, rest @ ..] => Self::Other(UTF_16LE).decode(rest),
                [0xfe, 0xff, rest @ ..] | rest => Self::Other(UTF_16BE).decode(rest),
            },
            Self::Other(encoding) => {
                let (text, _) = encoding.decode_without_bom_handling(bytes);
                let is_whole = !text.contains(char::REPLACEMENT_CHARACTER);
                (is_whole && !has_gap(encoding, &text)).then(|| text.into())
            }
        }
    }
}

fn latin(page: &'static Encoding, byte: u8) -> Option<char> {
    match byte {
        ..0xa0 => Some(byte.into()),
        _ => page.decode_without_bom_handling(&[byte]).0.chars().next(),
    }
}

/// Browsers fill the gaps of Windows code pages with control characters.
fn has_gap(encoding: &'static Encoding, text: &str) -> bool {
    encoding.name().starts_with("windows-") && text.contains(|c| ('\u{80}'..'\u{a0}').contains(&c))
}
