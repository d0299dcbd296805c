//! Public keys, of users and of hosts.

use std::fmt;
use std::str::FromStr;

use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, HashAlg, ssh_key};

use crate::{Error, ErrorKind, Result};

/// An SSH public key.
///
/// It parses from a line of a `.pub` file, and displays as `TYPE BASE64` without the comment,
/// ready for `authorized_keys` or `ssh-keys` metadata.
#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey(pub(super) KeyData);

impl PublicKey {
    /// The key's type, such as `ssh-ed25519`.
    pub fn algorithm(&self) -> String {
        self.0.algorithm().to_string()
    }

    /// The fingerprint as `ssh-keygen -l` shows it: `SHA256:…`.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }

    pub(super) fn signs_with(&self, algorithm: &Algorithm) -> bool {
        match algorithm {
            Algorithm::Rsa { .. } => self.0.is_rsa(),
            other => self.0.algorithm() == *other,
        }
    }

    pub(super) fn describe(&self) -> String {
        format!("{} {}", self.algorithm(), self.fingerprint())
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        // The text stays out of the error: it may be a private key given by mistake.
        let key = ssh_key::PublicKey::from_openssh(&type_and_data(line)).map_err(|cause| {
            Error::new(ErrorKind::InvalidInput, "the text is not an SSH public key")
                .with_source(cause)
                .with_advice("give a line such as `ssh-ed25519 AAAAC3Nza…`")
        })?;
        Ok(Self(key.into()))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = ssh_key::PublicKey::from(self.0.clone()).to_openssh();
        f.write_str(&line.map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", self.describe())
    }
}

/// A line of a `.pub` file, without its comment and stray spaces.
pub(super) fn type_and_data(line: &str) -> String {
    let words = line.trim_start_matches('\u{feff}').split_whitespace();
    words.take(2).collect::<Vec<_>>().join(" ")
}
