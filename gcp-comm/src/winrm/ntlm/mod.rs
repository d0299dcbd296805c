//! The client's side of NTLMv2, as MS-NLMP describes it. No I/O happens here.

mod crypto;
mod message;
pub(super) mod multipart;
mod seal;
#[cfg(test)]
mod tests;

use std::time::{SystemTime, UNIX_EPOCH};

use crate::{Error, ErrorKind, Result};
use crypto::{Key, hmac_md5, md5, utf16};
use message::{Authenticate, Challenge, attribute, flag};

pub(super) use message::negotiate;
pub(super) use seal::Session;

/// Who logs in, and to what.
pub(super) struct Claim<'a> {
    /// `user`, `DOMAIN\user` or `user@domain`.
    pub(super) account: &'a str,
    pub(super) password: &'a str,
    pub(super) host: &'a str,
    /// The hash of the TLS server's certificate. Without TLS the session has to seal.
    pub(super) end_point: Option<&'a [u8]>,
}

/// Answers the server's challenge to [`negotiate`].
pub(super) fn authenticate(claim: &Claim<'_>, challenge: &[u8]) -> Result<(Vec<u8>, Session)> {
    let parsed = Challenge::parse(challenge)?;
    let needed = match claim.end_point {
        Some(_) => flag::UNICODE,
        None => flag::UNICODE | flag::STRONG_SEALING,
    };
    if parsed.flags & needed != needed {
        let message = "the server's NTLM lacks Unicode or 128-bit NTLMv2 session security";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }

    let (domain, user) = split(claim.account);
    let key = response_key(user, domain, claim.password)?;
    let time = parsed.time()?.unwrap_or_else(now);
    let blob = blob(time, crypto::random()?, &target_info(&parsed, claim)?);
    let (proof, base_key) = prove(&key, &parsed.nonce, &blob)?;

    let flags = parsed.flags & flag::OFFERED;
    let (session_key, wrapped_key) = if flags & flag::KEY_EXCHANGE == 0 {
        (base_key, Vec::new())
    } else {
        let session_key = crypto::random()?;
        (session_key, wrap(&base_key, &session_key)?)
    };
    let answer = Authenticate {
        response: &[&proof[..], &blob].concat(),
        domain,
        user,
        wrapped_key: &wrapped_key,
        flags,
    };
    let unsigned = answer.encode(&Key::default())?;
    let mic = hmac_md5(&session_key, &[&negotiate(), challenge, &unsigned])?;
    Ok((answer.encode(&mic)?, Session::client(&session_key)?))
}

/// `user@domain` travels whole, with an empty domain, as does a local account.
fn split(account: &str) -> (&str, &str) {
    match account.split_once('\\') {
        Some((".", user)) => ("", user),
        Some(parts) => parts,
        None => ("", account),
    }
}

fn response_key(user: &str, domain: &str, password: &str) -> Result<Key> {
    // Windows maps one UTF-16 unit to one, so `ß` stays as it is.
    let capital = |letter: char| {
        let mut capitals = letter.to_uppercase();
        match (capitals.next(), capitals.next()) {
            (Some(capital), None) if letter.len_utf16() == 1 => capital,
            _ => letter,
        }
    };
    let user: String = user.chars().map(capital).collect();
    let hash = crypto::md4(&utf16(password));
    hmac_md5(&hash, &[&utf16(&user), &utf16(domain)])
}

/// The server's attributes, and ours: that there is a MIC, and what the login is meant for.
fn target_info(challenge: &Challenge<'_>, claim: &Claim<'_>) -> Result<Vec<u8>> {
    const HAS_MIC: u32 = 2;
    let flags = (challenge.attribute_flags()? | HAS_MIC).to_le_bytes();
    let service = utf16(&format!("HTTP/{}", claim.host));
    let binding = match claim.end_point {
        Some(hash) => channel_binding(hash)?,
        None => Key::default(),
    };
    let ours: [(u16, &[u8]); 3] = [
        (attribute::FLAGS, &flags),
        (attribute::SERVICE, &service),
        (attribute::CHANNEL_BINDING, &binding),
    ];
    // Signing a binding that the server chose would let it relay the login.
    let theirs = challenge.attributes.iter().copied();
    let theirs = theirs.filter(|(id, _)| ours.iter().all(|(own, _)| own != id));
    message::encode_attributes(theirs.chain(ours))
}

/// The hash of GSS-API's channel bindings: no addresses, and RFC 5929's server end point.
fn channel_binding(end_point: &[u8]) -> Result<Key> {
    let data = [b"tls-server-end-point:", end_point].concat();
    let length = u32::from(message::length(data.len())?).to_le_bytes();
    Ok(md5(&[&[0; 16], &length, &data]))
}

fn blob(time: u64, nonce: [u8; 8], target_info: &[u8]) -> Vec<u8> {
    let versions: &[u8] = &[1, 1, 0, 0, 0, 0, 0, 0];
    let (time, reserved) = (time.to_le_bytes(), [0; 4]);
    [versions, &time, &nonce, &reserved, target_info, &reserved].concat()
}

/// Returns the proof of the password, and the key that both sides derive from it.
fn prove(key: &Key, server_nonce: &[u8; 8], blob: &[u8]) -> Result<(Key, Key)> {
    let proof = hmac_md5(key, &[server_nonce, blob])?;
    Ok((proof, hmac_md5(key, &[&proof])?))
}

fn wrap(base_key: &Key, session_key: &Key) -> Result<Vec<u8>> {
    let mut wrapped = session_key.to_vec();
    crypto::Keystream::new(base_key)?.apply(&mut wrapped);
    Ok(wrapped)
}

/// Tenths of a microsecond since 1601.
fn now() -> u64 {
    const SECONDS_BEFORE_1970: u64 = 11_644_473_600;
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH);
    (since_1970.unwrap_or_default().as_secs() + SECONDS_BEFORE_1970).saturating_mul(10_000_000)
}

fn malformed(what: &str, fault: &str) -> Error {
    Error::new(ErrorKind::Other, format!("the server's {what} {fault}"))
}
