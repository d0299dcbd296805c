//! The kinds of temporary key, and how each is made.

use std::ops::RangeInclusive;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use russh::keys::ssh_key::private::RsaKeypair;
use russh::keys::{self, Algorithm, EcdsaCurve};

use crate::{Error, ErrorKind, Result};

const RSA_BITS: RangeInclusive<u32> = 1024..=8192;

/// The type and size of a key to generate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyKind {
    /// ECDSA on P-256, which is made in an instant and which guests in FIPS mode accept.
    #[default]
    EcdsaP256,
    /// ECDSA on P-384.
    EcdsaP384,
    /// ECDSA on P-521.
    EcdsaP521,
    /// Ed25519.
    Ed25519,
    /// RSA, which can take seconds to make.
    Rsa {
        /// From 1024 to 8192. Sizes other than 2048, 3072, 4096 and 8192 are far slower to make.
        bits: u32,
    },
    /// DSA of 1024 bits, the only size that SSH defines. It is weak: OpenSSH refuses it by
    /// default since 7.0, and altogether since 10.0.
    Dsa,
}

impl KeyKind {
    /// The kind that `ssh-keygen -t NAME -b BITS` means: `ecdsa`, `ed25519`, `rsa` or `dsa`.
    ///
    /// Without a size, ECDSA has 256 bits and RSA 4096. Ed25519 has one size, whatever is asked.
    pub fn from_type(name: &str, bits: Option<u32>) -> Result<Self> {
        match (name, bits) {
            ("ecdsa", None | Some(256)) => Ok(Self::EcdsaP256),
            ("ecdsa", Some(384)) => Ok(Self::EcdsaP384),
            ("ecdsa", Some(521)) => Ok(Self::EcdsaP521),
            ("ecdsa", Some(bits)) => Err(bad_size("an ECDSA", bits, "256, 384 or 521")),
            ("ed25519", _) => Ok(Self::Ed25519),
            ("rsa", bits) => rsa_size(bits.unwrap_or(4096)).map(|bits| Self::Rsa { bits }),
            ("dsa", None | Some(1024)) => Ok(Self::Dsa),
            ("dsa", Some(bits)) => Err(bad_size(
                "a DSA",
                bits,
                "1024, the only size that SSH defines for DSA, or better another type",
            )),
            _ => {
                let message = format!("{name:?} is not a type of SSH key");
                Err(Error::new(ErrorKind::InvalidInput, message)
                    .with_advice("choose ecdsa, ed25519, rsa or dsa"))
            }
        }
    }

    pub(super) fn generate(self) -> Result<keys::PrivateKey> {
        let ecdsa = |curve| Algorithm::Ecdsa { curve };
        let algorithm = match self {
            Self::EcdsaP256 => ecdsa(EcdsaCurve::NistP256),
            Self::EcdsaP384 => ecdsa(EcdsaCurve::NistP384),
            Self::EcdsaP521 => ecdsa(EcdsaCurve::NistP521),
            Self::Ed25519 => Algorithm::Ed25519,
            Self::Dsa => Algorithm::Dsa,
            Self::Rsa { bits } => return generate_rsa(rsa_size(bits)?),
        };
        keys::PrivateKey::random(&mut rand::rng(), algorithm).map_err(cannot_generate)
    }
}

fn rsa_size(bits: u32) -> Result<u32> {
    if RSA_BITS.contains(&bits) {
        return Ok(bits);
    }
    Err(bad_size("an RSA", bits, "from 1024 to 8192, such as 3072"))
}

/// AWS-LC for the sizes that it has, because the search for primes in pure Rust takes minutes in
/// a debug build.
fn generate_rsa(bits: u32) -> Result<keys::PrivateKey> {
    let size = match bits {
        2048 => KeySize::Rsa2048,
        3072 => KeySize::Rsa3072,
        4096 => KeySize::Rsa4096,
        8192 => KeySize::Rsa8192,
        _ => {
            let pair = RsaKeypair::random(&mut rand::rng(), bits as usize);
            return pair.map(Into::into).map_err(cannot_generate);
        }
    };
    let der = KeyPair::generate(size).and_then(|pair| pair.as_der());
    keys::pkcs8::decode_pkcs8(der.map_err(cannot_generate)?.as_ref(), None).map_err(cannot_generate)
}

fn bad_size(a_type: &str, bits: u32, sizes: &str) -> Error {
    let message = format!("cannot make {a_type} key of {bits} bits");
    Error::new(ErrorKind::InvalidInput, message).with_advice(format!("choose {sizes}"))
}

pub(super) fn cannot_generate(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Other, "cannot make an SSH key").with_source(cause)
}
