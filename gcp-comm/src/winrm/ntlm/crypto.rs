//! The primitives that NTLM is made of.

use hmac::{Hmac, KeyInit, Mac};
use md4::Md4;
use md5::{Digest, Md5};
use rc4::{Rc4, StreamCipher};

use crate::{Error, ErrorKind, Result};

/// Every key and hash in NTLM has this size.
pub(super) type Key = [u8; 16];

pub(super) fn md4(data: &[u8]) -> Key {
    Md4::digest(data).into()
}

pub(super) fn md5(parts: &[&[u8]]) -> Key {
    Md5::digest(parts.concat()).into()
}

pub(super) fn hmac_md5(key: &Key, parts: &[&[u8]]) -> Result<Key> {
    let mut mac = Hmac::<Md5>::new_from_slice(key).map_err(|_| failed("HMAC-MD5"))?;
    for part in parts {
        mac.update(part);
    }
    Ok(mac.finalize().into_bytes().into())
}

pub(super) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| failed("the random generator"))?;
    Ok(bytes)
}

pub(super) fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// RC4, which goes on where it left off.
pub(super) struct Keystream(Box<Rc4>);

impl Keystream {
    pub(super) fn new(key: &Key) -> Result<Self> {
        let cipher = Rc4::new_from_slice(key).map_err(|_| failed("RC4"))?;
        Ok(Self(Box::new(cipher)))
    }

    pub(super) fn apply(&mut self, data: &mut [u8]) {
        self.0.apply_keystream(data);
    }
}

fn failed(primitive: &str) -> Error {
    Error::new(ErrorKind::Other, format!("NTLM cannot use {primitive}"))
}
