//! Hashes, decryption and UUIDs.

use aws_lc_rs::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, Pkcs1PrivateDecryptingKey, PrivateDecryptingKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use uuid::Uuid;

use super::{Call, Function};
use crate::template::fault::Fault;
use crate::template::value::Value;

const DEFAULT_COST: i64 = 10;
const LOWEST_COST: i64 = 4;
/// About a second.
const HIGHEST_COST: i64 = 14;
const LONGEST_PASSWORD: usize = 72;
/// Slow work is charged to the template's budget, so that a loop cannot go on for hours.
const BCRYPT_ROUND_CHARGE: u64 = 4 << 10;
const DECRYPTION_CHARGE: u64 = 1 << 20;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("bcrypt", 1..=2, bcrypt),
    Function::new("md5", 1..=1, |call| Ok(hex(&md5::compute(call.text(0)?).0))),
    Function::new("rsadecrypt", 2..=2, rsadecrypt),
    Function::new("sha1", 1..=1, |call| hash(call, &SHA1_FOR_LEGACY_USE_ONLY)),
    Function::new("sha256", 1..=1, |call| hash(call, &SHA256)),
    Function::new("sha512", 1..=1, |call| hash(call, &SHA512)),
    Function::new("uuidv4", 0..=0, |_| Ok(Uuid::new_v4().to_string().into())),
    Function::new("uuidv5", 2..=2, uuidv5),
];

fn hex(bytes: &[u8]) -> Value {
    let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    pairs.concat().into()
}

fn hash(call: &Call<'_>, algorithm: &'static Algorithm) -> Result<Value, Fault> {
    Ok(hex(digest(algorithm, call.text(0)?.as_bytes()).as_ref()))
}

fn bcrypt(call: &Call<'_>) -> Result<Value, Fault> {
    let password = call.text(0)?;
    if password.len() > LONGEST_PASSWORD {
        let message = format!("the password is longer than {LONGEST_PASSWORD} bytes");
        return Err(Fault::invalid(message));
    }
    let asked = call.arguments.get(1).map(|_| call.integer(1)).transpose()?;
    let cost = asked.filter(|cost| *cost >= LOWEST_COST);
    let cost = cost.unwrap_or(DEFAULT_COST);
    if cost > HIGHEST_COST {
        let message = format!("the cost must be at most {HIGHEST_COST}; it is {cost}");
        return Err(Fault::limit(message));
    }
    call.host.spend(BCRYPT_ROUND_CHARGE << cost)?;
    let parts = bcrypt::hash_with_result(password, cost as u32)
        .map_err(|error| Fault::invalid(format!("cannot hash the password: {error}")))?;
    Ok(parts.format_for_version(bcrypt::Version::TwoA).into())
}

/// PKCS #1 v1.5.
fn rsadecrypt(call: &Call<'_>) -> Result<Value, Fault> {
    call.host.spend(DECRYPTION_CHARGE)?;
    let ciphertext = STANDARD
        .decode(call.text(0)?.replace(['\r', '\n'], ""))
        .map_err(|_| Fault::invalid("argument 1 is not Base64"))?;
    let key = private_key(&call.text(1)?).ok_or_else(|| {
        Fault::invalid(
            "argument 2 must be an RSA key of 2048 to 8192 bits without a passphrase, \
             in the form that starts with BEGIN RSA PRIVATE KEY",
        )
    })?;
    let mut buffer = vec![0; key.min_output_size()];
    let plain = key
        .decrypt(&ciphertext, &mut buffer)
        .map_err(|_| Fault::invalid("the text was not encrypted for this key"))?;
    let text = str::from_utf8(plain).map_err(|_| Fault::invalid("the result is not UTF-8"))?;
    Ok(text.into())
}

fn private_key(pem: &str) -> Option<Pkcs1PrivateDecryptingKey> {
    let (_, rest) = pem.split_once("-----BEGIN RSA PRIVATE KEY-----")?;
    let (body, _) = rest.split_once("-----END")?;
    let body: String = body.split_whitespace().collect();
    let pair = KeyPair::from_der(&STANDARD.decode(body).ok()?).ok()?;
    let key = PrivateDecryptingKey::from_pkcs8(pair.as_der().ok()?.as_ref()).ok()?;
    Pkcs1PrivateDecryptingKey::new(key).ok()
}

fn uuidv5(call: &Call<'_>) -> Result<Value, Fault> {
    let namespace = match call.text(0)?.as_str() {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::try_parse(other).map_err(|_| {
            Fault::invalid(format!(
                "the namespace must be dns, url, oid, x500 or a UUID; it is {other:?}"
            ))
        })?,
    };
    let input = [namespace.as_bytes().as_slice(), call.text(1)?.as_bytes()].concat();
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, &input);
    let mut bytes = [0; 16];
    for (byte, hashed) in bytes.iter_mut().zip(hash.as_ref()) {
        *byte = *hashed;
    }
    let uuid = uuid::Builder::from_sha1_bytes(bytes).into_uuid();
    Ok(uuid.to_string().into())
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::rsa::{KeySize, Pkcs1PublicEncryptingKey};

    use super::*;
    use crate::template::functions::testing::Folder;

    #[test]
    fn bcrypt_gives_a_salted_hash_of_the_password() {
        let folder = Folder::new();
        let hash = folder.text(r#"bcrypt("pässword", 4)"#);
        assert!(bcrypt::verify("pässword", &hash).unwrap());
        assert_ne!(hash, folder.text(r#"bcrypt("pässword", 4)"#));
        folder.assert_refuses(r#"bcrypt("a", 15)"#, "at most 14");
    }

    #[test]
    fn uuidv4_is_a_random_uuid() {
        let uuid: Uuid = Folder::new().text("uuidv4()").parse().unwrap();
        assert_eq!(uuid.get_version_num(), 4);
    }

    #[test]
    fn rsadecrypt_reads_what_was_encrypted_for_its_key() {
        const PKCS8_HEADER: usize = 26;
        let key = PrivateDecryptingKey::generate(KeySize::Rsa2048).unwrap();
        let body = STANDARD.encode(&key.as_der().unwrap().as_ref()[PKCS8_HEADER..]);
        let pem = format!(
            "-----BEGIN RSA PRIVATE KEY-----\r\n{body}\r\n-----END RSA PRIVATE KEY-----\r\n"
        );
        let public = Pkcs1PublicEncryptingKey::new(key.public_key()).unwrap();
        let mut buffer = [0; 256];
        let sealed = public.encrypt("héllo".as_bytes(), &mut buffer).unwrap();
        let sealed = STANDARD.encode(sealed);

        let folder = Folder::new();
        folder.write("key.pem", pem);
        let opened = folder.text(&format!(r#"rsadecrypt("{sealed}\n", file("key.pem"))"#));
        assert_eq!(opened, "héllo");
        folder.assert_refuses(r#"rsadecrypt("AAAA", file("key.pem"))"#, "for this key");
        folder.assert_refuses(r#"rsadecrypt("AAAA", "key")"#, "must be an RSA key");
    }
}
