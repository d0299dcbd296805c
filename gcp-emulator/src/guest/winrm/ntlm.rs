//! The server's side of an NTLMv2 login, after MS-NLMP.

use aws_lc_rs::digest::{SHA256, digest};
use md4::Md4;
use md5::{Digest, Md5};

use super::Service;
use super::sealing::{Key, Keystream, Session, hmac_md5};

const SIGNATURE: &[u8] = b"NTLMSSP\0";
const NEGOTIATE: u32 = 1;
const CHALLENGE: u32 = 2;
const AUTHENTICATE: u32 = 3;

mod flag {
    pub(super) const UNICODE: u32 = 0x1;
    pub(super) const REQUEST_TARGET: u32 = 0x4;
    pub(super) const SIGN: u32 = 0x10;
    pub(super) const SEAL: u32 = 0x20;
    pub(super) const NTLM: u32 = 0x200;
    pub(super) const ALWAYS_SIGN: u32 = 0x8000;
    pub(super) const TARGET_IS_SERVER: u32 = 0x2_0000;
    pub(super) const EXTENDED_SECURITY: u32 = 0x8_0000;
    pub(super) const TARGET_INFO: u32 = 0x80_0000;
    pub(super) const VERSION: u32 = 0x200_0000;
    pub(super) const BITS_128: u32 = 0x2000_0000;
    pub(super) const KEY_EXCHANGE: u32 = 0x4000_0000;
    pub(super) const BITS_56: u32 = 0x8000_0000;

    pub(super) const ALWAYS: u32 = UNICODE | REQUEST_TARGET | NTLM | TARGET_IS_SERVER | TARGET_INFO;
    pub(super) const ON_REQUEST: u32 =
        SIGN | SEAL | ALWAYS_SIGN | EXTENDED_SECURITY | VERSION | BITS_128 | KEY_EXCHANGE | BITS_56;
    pub(super) const SEALING: u32 = SEAL | EXTENDED_SECURITY | BITS_128;
}

/// The ids of the pairs in target information.
mod pair {
    pub(super) const END: u16 = 0;
    /// The NetBIOS and DNS names of the domain and the computer, which are one outside a domain.
    pub(super) const NAMES: [u16; 4] = [2, 1, 4, 3];
    pub(super) const FLAGS: u16 = 6;
    pub(super) const TIMESTAMP: u16 = 7;
    pub(super) const CHANNEL_BINDING: u16 = 10;
}

const HAS_MIC: u32 = 0x2;
const MIC: std::ops::Range<usize> = 72..88;
/// Windows 10.0, build 20348, NTLM revision 15.
const VERSION: [u8; 8] = [10, 0, 0x7c, 0x4f, 0, 0, 0, 15];
const CHALLENGE_HEADER: usize = 56;
/// Where the pairs start in the client's blob: after its version, its time and its nonce.
const BLOB_HEADER: usize = 28;
const NETBIOS_LENGTH: usize = 15;
const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Malformed,
    UnknownUser,
    WrongPassword,
    WrongMic,
    WrongChannel,
}

/// A login whose challenge has been made.
pub(super) struct Handshake {
    negotiate: Vec<u8>,
    challenge: Vec<u8>,
    nonce: [u8; 8],
    flags: u32,
}

impl Handshake {
    /// `None` unless `negotiate` is the first message of a login.
    pub(super) fn begin(negotiate: &[u8], host_name: &str) -> Option<Self> {
        if message_type(negotiate)? != NEGOTIATE {
            return None;
        }
        let flags = flag::ALWAYS | (u32_at(negotiate, 12)? & flag::ON_REQUEST);
        let name: String = host_name.chars().take(NETBIOS_LENGTH).collect();
        let name = utf16(&name.to_uppercase());
        let now = (jiff::Timestamp::now().as_second() + SECONDS_FROM_1601_TO_1970) * 10_000_000;
        let mut info = Vec::new();
        for id in pair::NAMES {
            info.extend(encode_pair(id, &name)?);
        }
        info.extend(encode_pair(pair::TIMESTAMP, &now.to_le_bytes())?);
        info.extend(encode_pair(pair::END, &[])?);

        let nonce: [u8; 8] = rand::random();
        let challenge = [
            SIGNATURE,
            &CHALLENGE.to_le_bytes(),
            &encode_field(name.len(), CHALLENGE_HEADER)?,
            &flags.to_le_bytes(),
            &nonce,
            &[0; 8],
            &encode_field(info.len(), CHALLENGE_HEADER + name.len())?,
            &VERSION,
            &name,
            &info,
        ];
        Some(Self {
            negotiate: negotiate.to_vec(),
            challenge: challenge.concat(),
            nonce,
            flags,
        })
    }

    pub(super) fn challenge_message(&self) -> &[u8] {
        &self.challenge
    }

    /// Gives the account's name, and a session if the client can seal. `certificate` is that of
    /// the TLS connection, if there is one.
    pub(super) fn finish(
        self,
        message: &[u8],
        service: &Service,
        certificate: Option<&[u8]>,
    ) -> Result<(String, Option<Session>), Refusal> {
        let claim = Claim::parse(message).ok_or(Refusal::Malformed)?;
        // A computer outside a domain tries its own accounts, whichever domain is named.
        let local_name = claim.user.split('@').next().unwrap_or_default();
        let account = service.account(local_name).ok_or(Refusal::UnknownUser)?;
        let password_hash: Key = Md4::digest(utf16(&account.password)).into();
        let identity = utf16(&claim.user.chars().map(capital).collect::<String>());
        let key = hmac_md5(&password_hash, &[&identity, claim.domain]);
        if hmac_md5(&key, &[&self.nonce, claim.blob]) != claim.proof {
            return Err(Refusal::WrongPassword);
        }

        let flags = self.flags & claim.flags;
        let exchanged = flags & flag::KEY_EXCHANGE != 0 && flags & (flag::SIGN | flag::SEAL) != 0;
        let mut session_key = hmac_md5(&key, &[claim.proof]);
        if exchanged {
            let mut keystream = Keystream::new(&session_key);
            session_key = Key::try_from(claim.sealed_key).map_err(|_| Refusal::Malformed)?;
            keystream.apply(&mut session_key);
        }

        let client_flags = claim.pair(pair::FLAGS).and_then(|value| u32_at(value, 0));
        if client_flags.unwrap_or(0) & HAS_MIC != 0 && !self.mic_is_right(message, &session_key) {
            return Err(Refusal::WrongMic);
        }
        // As with Windows' default, `CbtHardeningLevel` Relaxed, only a binding that is given counts.
        if let Some(certificate) = certificate
            && let Some(binding) = claim.pair(pair::CHANNEL_BINDING)
            && binding != [0; 16]
            && binding != channel_binding(certificate)
        {
            return Err(Refusal::WrongChannel);
        }
        let seals = flags & flag::SEALING == flag::SEALING;
        let session = seals.then(|| Session::new(&session_key, exchanged));
        Ok((account.name, session))
    }

    fn mic_is_right(&self, message: &[u8], session_key: &Key) -> bool {
        let (Some(before), Some(mic), Some(after)) = (
            message.get(..MIC.start),
            message.get(MIC),
            message.get(MIC.end..),
        ) else {
            return false;
        };
        let (first, second) = (&self.negotiate, &self.challenge);
        hmac_md5(session_key, &[first, second, before, &[0; 16], after]) == mic
    }
}

/// The client's last message.
struct Claim<'a> {
    user: String,
    domain: &'a [u8],
    proof: &'a [u8],
    blob: &'a [u8],
    pairs: Vec<(u16, &'a [u8])>,
    sealed_key: &'a [u8],
    flags: u32,
}

impl<'a> Claim<'a> {
    /// The response of NTLMv1 is too short to hold a blob, and so is refused here.
    fn parse(message: &'a [u8]) -> Option<Self> {
        if message_type(message)? != AUTHENTICATE {
            return None;
        }
        let (proof, blob) = field(message, 20)?.split_at_checked(16)?;
        let (units, _) = field(message, 36)?.as_chunks::<2>();
        let units: Vec<_> = units.iter().copied().map(u16::from_le_bytes).collect();
        Some(Self {
            user: String::from_utf16(&units).ok()?,
            domain: field(message, 28)?,
            proof,
            blob,
            pairs: parse_pairs(blob.get(BLOB_HEADER..)?)?,
            sealed_key: field(message, 52)?,
            flags: u32_at(message, 60)?,
        })
    }

    fn pair(&self, wanted: u16) -> Option<&'a [u8]> {
        let found = self.pairs.iter().find(|(id, _)| *id == wanted);
        found.map(|(_, value)| *value)
    }
}

/// The hash of GSS-API channel bindings that hold only RFC 5929's `tls-server-end-point`.
fn channel_binding(certificate: &[u8]) -> Key {
    const PREFIX: &[u8] = b"tls-server-end-point:";
    const LENGTH: u32 = PREFIX.len() as u32 + 32;
    let hash = digest(&SHA256, certificate);
    let no_addresses: &[u8] = &[0; 16];
    Md5::digest([no_addresses, &LENGTH.to_le_bytes(), PREFIX, hash.as_ref()].concat()).into()
}

/// Windows maps one UTF-16 unit to one, so `ß` stays as it is.
fn capital(letter: char) -> char {
    let mut capitals = letter.to_uppercase();
    let maps = capitals.len() == 1 && letter.len_utf16() == 1;
    capitals.next().filter(|_| maps).unwrap_or(letter)
}

fn message_type(message: &[u8]) -> Option<u32> {
    u32_at(message.strip_prefix(SIGNATURE)?, 0)
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The bytes that the length and the offset at `at` point to.
fn field(message: &[u8], at: usize) -> Option<&[u8]> {
    let offset = usize::try_from(u32_at(message, at + 4)?).ok()?;
    message
        .get(offset..)?
        .get(..usize::from(u16_at(message, at)?))
}

fn encode_field(length: usize, offset: usize) -> Option<Vec<u8>> {
    let length = u16::try_from(length).ok()?.to_le_bytes();
    Some(
        [
            &length[..],
            &length,
            &u32::try_from(offset).ok()?.to_le_bytes(),
        ]
        .concat(),
    )
}

fn parse_pairs(mut bytes: &[u8]) -> Option<Vec<(u16, &[u8])>> {
    let mut pairs = Vec::new();
    loop {
        let (id, length) = (u16_at(bytes, 0)?, u16_at(bytes, 2)?);
        if id == pair::END {
            return Some(pairs);
        }
        let (value, rest) = bytes.get(4..)?.split_at_checked(length.into())?;
        pairs.push((id, value));
        bytes = rest;
    }
}

fn encode_pair(id: u16, value: &[u8]) -> Option<Vec<u8>> {
    let length = u16::try_from(value.len()).ok()?;
    Some([&id.to_le_bytes()[..], &length.to_le_bytes(), value].concat())
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAGS: u32 = flag::ALWAYS | flag::ON_REQUEST;

    /// The third message of the example in MS-NLMP 4.2.4.
    fn example() -> Vec<u8> {
        let response = [
            &0x68cd0ab851e51c96aabc927bebef6a1c_u128.to_be_bytes()[..],
            &[1, 1, 0, 0, 0, 0, 0, 0],
            &[0; 8],
            &[0xaa; 8],
            &[0; 4],
            &encode_pair(2, &utf16("Domain")).unwrap(),
            &encode_pair(1, &utf16("Server")).unwrap(),
            &[0; 8],
        ];
        let key = 0xc5dad2544fc9799094ce1ce90bc9d03e_u128.to_be_bytes();
        let (domain, user) = (utf16("Domain"), utf16("User"));
        let mut message = [SIGNATURE, &AUTHENTICATE.to_le_bytes()].concat();
        let mut payload = Vec::new();
        for value in [
            vec![],
            response.concat(),
            domain,
            user,
            vec![],
            key.to_vec(),
        ] {
            message.extend(encode_field(value.len(), 64 + payload.len()).unwrap());
            payload.extend(value);
        }
        [message, FLAGS.to_le_bytes().to_vec(), payload].concat()
    }

    fn log_in(message: &[u8], service: &Service) -> Result<String, Refusal> {
        let handshake = Handshake {
            negotiate: Vec::new(),
            challenge: Vec::new(),
            nonce: 0x0123456789abcdef_u64.to_be_bytes(),
            flags: FLAGS,
        };
        handshake
            .finish(message, service, None)
            .map(|(user, _)| user)
    }

    #[test]
    fn the_example_of_the_specification_logs_in_with_its_password_only() {
        let service = Service::new("server").unwrap();
        assert_eq!(log_in(&example(), &service), Err(Refusal::UnknownUser));
        service.set_password("USER", "password");
        assert_eq!(log_in(&example(), &service), Err(Refusal::WrongPassword));
        service.set_password("user", "Password");
        assert_eq!(log_in(&example(), &service).unwrap(), "USER");
    }

    #[test]
    fn a_message_that_is_cut_short_is_refused() {
        let service = Service::new("server").unwrap();
        service.set_password("User", "Password");
        let message = example();
        for length in 0..message.len() {
            assert_eq!(
                log_in(&message[..length], &service),
                Err(Refusal::Malformed)
            );
        }
    }
}
