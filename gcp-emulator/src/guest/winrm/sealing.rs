//! NTLM's encryption of messages, and the MIME body in which MS-WSMV carries them.

use hmac::{Hmac, Mac};
use md5::{Digest, Md5};
use rc4::{Rc4, StreamCipher};

use super::soap;

pub(super) const CONTENT_TYPE: &str = "multipart/encrypted;\
    protocol=\"application/HTTP-SPNEGO-session-encrypted\";boundary=\"Encrypted Boundary\"";
const PROTOCOL: &str = "application/HTTP-SPNEGO-session-encrypted";
const BOUNDARY: &str = "--Encrypted Boundary";
const SIGNATURE_LENGTH: [u8; 4] = 16_u32.to_le_bytes();
const SIGNATURE_VERSION: [u8; 4] = 1_u32.to_le_bytes();

pub(super) type Key = [u8; 16];

pub(super) fn hmac_md5(key: &Key, parts: &[&[u8]]) -> Key {
    // HMAC pads a key with zeros to the size of a block.
    let block: [u8; 64] = std::array::from_fn(|at| key.get(at).copied().unwrap_or(0));
    let mut mac = <Hmac<Md5> as hmac::KeyInit>::new(&block.into());
    for part in parts {
        mac.update(part);
    }
    mac.finalize().into_bytes().into()
}

pub(super) struct Keystream(Rc4);

impl Keystream {
    pub(super) fn new(key: &Key) -> Self {
        // RC4 repeats its key, so this is the same key at the size that cannot fail.
        let twice: [u8; 32] = std::array::from_fn(|at| key[at % key.len()]);
        Self(<Rc4 as rc4::KeyInit>::new(&twice.into()))
    }

    pub(super) fn apply(&mut self, bytes: &mut [u8]) {
        self.0.apply_keystream(bytes);
    }
}

/// The keys of one connection. Messages must pass in order, and none twice.
pub(super) struct Session {
    incoming: Direction,
    outgoing: Direction,
}

impl Session {
    pub(super) fn new(key: &Key, key_was_exchanged: bool) -> Self {
        Self {
            incoming: Direction::new(key, "client-to-server", key_was_exchanged),
            outgoing: Direction::new(key, "server-to-client", key_was_exchanged),
        }
    }

    /// The envelope in `body`, if the framing, the length and the signature are all right.
    pub(super) fn unwrap(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        let mut lines = body.splitn(6, |&byte| byte == b'\n');
        let mut line = || {
            let line = str::from_utf8(lines.next()?).ok()?.strip_suffix('\r')?;
            Some(line.strip_prefix('\t').unwrap_or(line))
        };
        let head = [line()?, line()?, line()?, line()?, line()?];
        let (signature, sealed) = lines
            .next()?
            .strip_suffix(format!("{BOUNDARY}--\r\n").as_bytes())?
            .strip_prefix(&SIGNATURE_LENGTH)?
            .split_at_checked(16)?;
        let expected = mime_head(sealed.len());
        let mut pairs = head.iter().zip(expected.lines());
        if !pairs.all(|(given, expected)| given.eq_ignore_ascii_case(expected.trim_start())) {
            return None;
        }
        let mut envelope = sealed.to_vec();
        self.incoming.keystream.apply(&mut envelope);
        let checksum = self.incoming.checksum(&envelope);
        (self.incoming.sign(checksum) == signature).then_some(envelope)
    }

    pub(super) fn wrap(&mut self, mut envelope: Vec<u8>) -> Vec<u8> {
        let checksum = self.outgoing.checksum(&envelope);
        self.outgoing.keystream.apply(&mut envelope);
        [
            mime_head(envelope.len()).as_bytes(),
            &SIGNATURE_LENGTH,
            &self.outgoing.sign(checksum),
            &envelope,
            format!("{BOUNDARY}--\r\n").as_bytes(),
        ]
        .concat()
    }
}

fn mime_head(length: usize) -> String {
    format!(
        "{BOUNDARY}\r\n\tContent-Type: {PROTOCOL}\r\n\tOriginalContent: type={};Length={length}\r\n\
         {BOUNDARY}\r\n\tContent-Type: application/octet-stream\r\n",
        soap::CONTENT_TYPE
    )
}

struct Direction {
    signing_key: Key,
    keystream: Keystream,
    seals_checksums: bool,
    sequence: u32,
}

impl Direction {
    fn new(key: &Key, direction: &str, seals_checksums: bool) -> Self {
        let derive = |purpose: &str| -> Key {
            let constant = format!("session key to {direction} {purpose} key magic constant\0");
            Md5::digest([&key[..], constant.as_bytes()].concat()).into()
        };
        Self {
            signing_key: derive("signing"),
            keystream: Keystream::new(&derive("sealing")),
            seals_checksums,
            sequence: 0,
        }
    }

    fn checksum(&self, plain: &[u8]) -> [u8; 8] {
        let mac = hmac_md5(&self.signing_key, &[&self.sequence.to_le_bytes(), plain]);
        std::array::from_fn(|at| mac[at])
    }

    /// Comes after the message's own turn on the keystream.
    fn sign(&mut self, mut checksum: [u8; 8]) -> Vec<u8> {
        if self.seals_checksums {
            self.keystream.apply(&mut checksum);
        }
        let sequence = self.sequence.to_le_bytes();
        self.sequence = self.sequence.wrapping_add(1);
        [&SIGNATURE_VERSION[..], &checksum, &sequence].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `Plaintext` as the client seals it in MS-NLMP 4.2.4.4.
    fn example() -> Vec<u8> {
        [
            mime_head(18).as_bytes(),
            &SIGNATURE_LENGTH,
            &0x010000007fb38ec5c55d497600000000_u128.to_be_bytes(),
            &0x54e50165bf1936dc996020c1811b0f06_u128.to_be_bytes(),
            b"\xfb\x5f--Encrypted Boundary--\r\n",
        ]
        .concat()
    }

    #[test]
    fn the_example_of_the_specification_opens_once() {
        let mut session = Session::new(&[0x55; 16], true);
        assert_eq!(
            session.unwrap(&example()).unwrap(),
            b"P\0l\0a\0i\0n\0t\0e\0x\0t\0"
        );
        assert_eq!(session.unwrap(&example()), None);
    }

    #[test]
    fn a_change_to_any_byte_is_noticed() {
        for at in 0..example().len() {
            let mut body = example();
            body[at] ^= 1;
            assert_eq!(Session::new(&[0x55; 16], true).unwrap(&body), None, "{at}");
        }
    }
}
