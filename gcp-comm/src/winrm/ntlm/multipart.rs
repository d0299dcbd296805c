//! How a sealed message travels in an HTTP body.
//!
//! It looks like MIME but is not: no blank line ends the headers and no line break comes before
//! the last boundary. The stated length, not a boundary, says where the ciphertext ends.

use super::{Session, malformed};
use crate::Result;

pub(crate) const CONTENT_TYPE: &str = "multipart/encrypted;\
    protocol=\"application/HTTP-SPNEGO-session-encrypted\";boundary=\"Encrypted Boundary\"";

const SIGNATURE_SIZE: u8 = 16;
const LAST_HEADER: &[u8] = b"application/octet-stream\r\n";
const LAST_BOUNDARY: &[u8] = b"--Encrypted Boundary--";

pub(crate) fn seal(session: &mut Session, envelope: &[u8]) -> Result<Vec<u8>> {
    let head = format!(
        "--Encrypted Boundary\r\n\
         \tContent-Type: application/HTTP-SPNEGO-session-encrypted\r\n\
         \tOriginalContent: type=application/soap+xml;charset=UTF-8;Length={}\r\n\
         --Encrypted Boundary\r\n\
         \tContent-Type: ",
        envelope.len()
    );
    let mut sealed = envelope.to_vec();
    let signature = session.seal(&mut sealed)?;
    let size = u32::from(SIGNATURE_SIZE).to_le_bytes();
    let head = head.as_bytes();
    Ok([
        head,
        LAST_HEADER,
        &size,
        &signature,
        &sealed,
        LAST_BOUNDARY,
        b"\r\n",
    ]
    .concat())
}

pub(crate) fn unseal(session: &mut Session, body: &[u8]) -> Result<Vec<u8>> {
    let broken = |fault| malformed("encrypted reply", fault);
    let (head, data) = split_around(body, LAST_HEADER).ok_or_else(|| broken("has no data part"))?;
    let length = stated_length(head).ok_or_else(|| broken("states no length"))?;
    let (signature, data) = data
        .strip_prefix(&u32::from(SIGNATURE_SIZE).to_le_bytes())
        .and_then(|data| data.split_at_checked(SIGNATURE_SIZE.into()))
        .ok_or_else(|| broken("has no NTLM signature"))?;
    match data.split_at_checked(length) {
        Some((sealed, end)) if end.trim_ascii() == LAST_BOUNDARY => {
            session.unseal(signature, sealed)
        }
        _ => Err(broken("is not as long as it states")),
    }
}

fn stated_length(head: &[u8]) -> Option<usize> {
    let (_, rest) = split_around(head, b"Length=")?;
    let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

fn split_around<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut windows = bytes.windows(mark.len());
    let start = windows.position(|window| window.eq_ignore_ascii_case(mark))?;
    Some((bytes.get(..start)?, bytes.get(start + mark.len()..)?))
}
