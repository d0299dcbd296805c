//! The layout of NTLM's three messages.

use super::crypto::{Key, utf16};
use super::malformed;
use crate::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"NTLMSSP\0";
/// Only the last byte, NTLM's revision, has a meaning. Servers expect the field before a MIC.
const VERSION: [u8; 8] = [10, 0, 0, 0, 0, 0, 0, 15];

pub(super) mod flag {
    pub(crate) const UNICODE: u32 = 0x1;
    const REQUEST_TARGET: u32 = 0x4;
    const SIGN: u32 = 0x10;
    const SEAL: u32 = 0x20;
    const NTLM: u32 = 0x200;
    const ALWAYS_SIGN: u32 = 0x8000;
    const EXTENDED_SECURITY: u32 = 0x8_0000;
    const TARGET_INFO: u32 = 0x80_0000;
    const VERSION: u32 = 0x200_0000;
    const BITS_128: u32 = 0x2000_0000;
    pub(crate) const KEY_EXCHANGE: u32 = 0x4000_0000;
    const BITS_56: u32 = 0x8000_0000;

    pub(crate) const STRONG_SEALING: u32 = SEAL | EXTENDED_SECURITY | BITS_128 | KEY_EXCHANGE;
    pub(crate) const OFFERED: u32 = UNICODE
        | REQUEST_TARGET
        | SIGN
        | NTLM
        | ALWAYS_SIGN
        | TARGET_INFO
        | VERSION
        | BITS_56
        | STRONG_SEALING;
}

pub(super) mod attribute {
    pub(super) const END: u16 = 0;
    pub(crate) const FLAGS: u16 = 6;
    pub(super) const TIME: u16 = 7;
    pub(crate) const SERVICE: u16 = 9;
    pub(crate) const CHANNEL_BINDING: u16 = 10;
}

/// The first message, which names neither the user nor this machine.
pub(crate) fn negotiate() -> Vec<u8> {
    let (kind, flags) = (1u32.to_le_bytes(), flag::OFFERED.to_le_bytes());
    let empty_field = [0, 0, 0, 0, 40, 0, 0, 0];
    [MAGIC, &kind, &flags, &empty_field, &empty_field, &VERSION].concat()
}

/// The second message.
pub(super) struct Challenge<'a> {
    pub(super) flags: u32,
    pub(super) nonce: [u8; 8],
    pub(super) attributes: Vec<(u16, &'a [u8])>,
}

impl<'a> Challenge<'a> {
    pub(super) fn parse(message: &'a [u8]) -> Result<Self> {
        if !message.starts_with(MAGIC) || u32::from_le_bytes(bytes_at(message, 8)?) != 2 {
            return Err(broken("is some other message"));
        }
        let length = u16::from_le_bytes(bytes_at(message, 40)?);
        let offset = u32::from_le_bytes(bytes_at(message, 44)?);
        let target_info = usize::try_from(offset)
            .ok()
            .and_then(|offset| message.get(offset..)?.get(..length.into()))
            .ok_or_else(|| broken("points past its own end"))?;
        Ok(Self {
            flags: u32::from_le_bytes(bytes_at(message, 20)?),
            nonce: bytes_at(message, 24)?,
            attributes: parse_attributes(target_info)?,
        })
    }

    pub(super) fn time(&self) -> Result<Option<u64>> {
        Ok(self.attribute(attribute::TIME)?.map(u64::from_le_bytes))
    }

    pub(super) fn attribute_flags(&self) -> Result<u32> {
        let flags = self.attribute(attribute::FLAGS)?;
        Ok(flags.map_or(0, u32::from_le_bytes))
    }

    fn attribute<const N: usize>(&self, wanted: u16) -> Result<Option<[u8; N]>> {
        let found = self.attributes.iter().find(|(id, _)| *id == wanted);
        let value = found.map(|&(_, value)| <[u8; N]>::try_from(value));
        let wrong_size = |_| broken("has an attribute of the wrong size");
        value.transpose().map_err(wrong_size)
    }
}

fn parse_attributes(mut list: &[u8]) -> Result<Vec<(u16, &[u8])>> {
    let mut attributes = Vec::new();
    while !list.is_empty() {
        let id = u16::from_le_bytes(bytes_at(list, 0)?);
        let length = u16::from_le_bytes(bytes_at(list, 2)?);
        if id == attribute::END {
            break;
        }
        let split = list
            .get(4..)
            .and_then(|rest| rest.split_at_checked(length.into()));
        let (value, rest) = split.ok_or_else(cut_short)?;
        attributes.push((id, value));
        list = rest;
    }
    Ok(attributes)
}

pub(super) fn encode_attributes<'a>(
    attributes: impl IntoIterator<Item = (u16, &'a [u8])>,
) -> Result<Vec<u8>> {
    let mut list = Vec::new();
    for (id, value) in attributes.into_iter().chain([(attribute::END, &[][..])]) {
        list.extend(id.to_le_bytes());
        list.extend(length(value.len())?.to_le_bytes());
        list.extend(value);
    }
    Ok(list)
}

/// The third message.
pub(super) struct Authenticate<'a> {
    pub(super) response: &'a [u8],
    pub(super) domain: &'a str,
    pub(super) user: &'a str,
    pub(super) wrapped_key: &'a [u8],
    pub(super) flags: u32,
}

impl Authenticate<'_> {
    pub(super) fn encode(&self, mic: &Key) -> Result<Vec<u8>> {
        const HEADER_SIZE: u32 = 88;
        let (no_lm_response, no_workstation) = ([0; 24], []);
        let fields: [&[u8]; 6] = [
            &no_lm_response,
            self.response,
            &utf16(self.domain),
            &utf16(self.user),
            &no_workstation,
            self.wrapped_key,
        ];
        let mut message = [MAGIC, &3u32.to_le_bytes()].concat();
        let mut offset = HEADER_SIZE;
        for field in fields {
            let length = length(field.len())?;
            message.extend(length.to_le_bytes().repeat(2));
            message.extend(offset.to_le_bytes());
            offset += u32::from(length);
        }
        message.extend(self.flags.to_le_bytes());
        message.extend(VERSION);
        message.extend(mic);
        message.extend(fields.concat());
        Ok(message)
    }
}

pub(super) fn length(length: usize) -> Result<u16> {
    u16::try_from(length).map_err(|_| {
        let message = "the account's name or the server's challenge is too long for NTLM";
        Error::new(ErrorKind::Other, message)
    })
}

fn bytes_at<const N: usize>(message: &[u8], offset: usize) -> Result<[u8; N]> {
    let bytes = message.get(offset..).and_then(<[u8]>::first_chunk);
    bytes.copied().ok_or_else(cut_short)
}

fn cut_short() -> Error {
    broken("is cut short")
}

fn broken(fault: &str) -> Error {
    malformed("NTLM challenge", fault)
}
