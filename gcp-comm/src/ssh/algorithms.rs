//! Which algorithms we offer, and in which order.

use russh::keys::Algorithm;
use russh::{Preferred, cipher};

use super::PublicKey;

/// AES-GCM leads because processors do it in hardware, and guests in FIPS mode take it.
const CIPHERS: &[cipher::Name] = &[
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_128_CTR,
    cipher::AES_192_CTR,
    cipher::AES_256_CTR,
];

/// A server has several host keys and shows the first kind that we ask for, so the kinds of
/// the `trusted` keys come first.
pub(super) fn offer(trusted: &[PublicKey]) -> Preferred {
    const RSA_WITH_SHA1: Algorithm = Algorithm::Rsa { hash: None };

    let mut host_key_kinds = Preferred::DEFAULT.key.into_owned();
    host_key_kinds.retain(|kind| *kind != RSA_WITH_SHA1);
    host_key_kinds.sort_by_key(|kind| !trusted.iter().any(|key| key.signs_with(kind)));
    Preferred {
        key: host_key_kinds.into(),
        cipher: CIPHERS.into(),
        ..Preferred::DEFAULT
    }
}
