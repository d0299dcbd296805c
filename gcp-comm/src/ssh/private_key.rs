//! Private keys: the user's own, and temporary ones.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use gcp_types::Secret;
use gcp_types::internal::read_text;
use russh::keys::ssh_key::LineEnding;
use russh::keys::{self, Algorithm, EcdsaCurve};

use super::{PublicKey, read_file};
use crate::{Error, ErrorKind, Result};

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
        /// 2048, 3072, 4096 or 8192.
        bits: u32,
    },
}

/// An SSH private key. `Debug` shows only its fingerprint, and clones share one copy.
#[derive(Clone)]
pub struct PrivateKey(pub(super) Arc<keys::PrivateKey>);

impl PrivateKey {
    /// Makes a new key, in memory only and off the async runtime's threads.
    pub async fn generate(kind: KeyKind) -> Result<Self> {
        let key = tokio::task::spawn_blocking(move || generate(kind)).await;
        Ok(Self(Arc::new(key.map_err(cannot_generate)??)))
    }

    /// Reads a key file, in any of the forms that [`from_text`](Self::from_text) takes.
    pub async fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read_text(&read_file("key file", path).await?)
            .and_then(|text| Self::from_text(Secret::new(text).expose()))
            .map_err(|error| error.context(format!("reading {}", path.display())))
    }

    /// Parses a key without a passphrase, in OpenSSH's, PEM (PKCS #1, PKCS #8, SEC 1) or
    /// PuTTY's form.
    pub fn from_text(text: &str) -> Result<Self> {
        let body = text.trim_start_matches('\u{feff}').trim();
        // In PuTTY's form a space at the end of a line counts.
        let is_putty = body.starts_with("PuTTY");
        let trim = if is_putty { str::trim_start } else { str::trim };
        let tidy = Secret::new(body.lines().map(trim).collect::<Vec<_>>().join("\n"));
        match keys::decode_secret_key(tidy.expose(), None) {
            Ok(key) => Ok(Self(Arc::new(key))),
            Err(cause) => Err(unusable(text, cause)),
        }
    }

    /// The half that the guest needs.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.public_key().key_data().clone())
    }

    /// The key as a file that `ssh -i` reads.
    pub fn to_openssh(&self) -> Result<Secret> {
        let text = self.0.to_openssh(LineEnding::LF).map_err(|cause| {
            Error::new(ErrorKind::Other, "cannot encode the SSH key").with_source(cause)
        })?;
        Ok(Secret::new(text.as_str()))
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey({})", self.public_key().describe())
    }
}

fn generate(kind: KeyKind) -> Result<keys::PrivateKey> {
    let ecdsa = |curve| Algorithm::Ecdsa { curve };
    let algorithm = match kind {
        KeyKind::EcdsaP256 => ecdsa(EcdsaCurve::NistP256),
        KeyKind::EcdsaP384 => ecdsa(EcdsaCurve::NistP384),
        KeyKind::EcdsaP521 => ecdsa(EcdsaCurve::NistP521),
        KeyKind::Ed25519 => Algorithm::Ed25519,
        KeyKind::Rsa { bits } => return generate_rsa(bits),
    };
    keys::PrivateKey::random(&mut rand::rng(), algorithm).map_err(cannot_generate)
}

/// AWS-LC, because the search for primes in pure Rust takes minutes in a debug build.
fn generate_rsa(bits: u32) -> Result<keys::PrivateKey> {
    let size = match bits {
        2048 => KeySize::Rsa2048,
        3072 => KeySize::Rsa3072,
        4096 => KeySize::Rsa4096,
        8192 => KeySize::Rsa8192,
        _ => {
            let message = format!("cannot make an RSA key of {bits} bits");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_advice("choose 2048, 3072, 4096 or 8192"));
        }
    };
    let der = KeyPair::generate(size).and_then(|pair| pair.as_der());
    keys::pkcs8::decode_pkcs8(der.map_err(cannot_generate)?.as_ref(), None).map_err(cannot_generate)
}

fn cannot_generate(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Other, "cannot make an SSH key").with_source(cause)
}

fn unusable(text: &str, cause: keys::Error) -> Error {
    let invalid = |message| Error::new(ErrorKind::InvalidInput, message);
    if matches!(cause, keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") {
        invalid("the key is protected by a passphrase")
            .with_advice("give a copy without one, which `ssh-keygen -p` makes")
    } else if text.parse::<PublicKey>().is_ok() {
        invalid("this is a public key").with_advice("give the private key: the file without .pub")
    } else {
        invalid("the text is not an SSH private key").with_source(cause)
    }
}
