//! Private keys: the user's own, and temporary ones.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use gcp_types::Secret;
use gcp_types::internal::read_text;
use russh::keys;
use russh::keys::ssh_key::LineEnding;

use super::key_kind::cannot_generate;
use super::key_text::{self, LARGEST_KEY_FILE, read_file};
use super::{KeyKind, PublicKey};
use crate::{Error, ErrorKind, Result};

const REWRITE: &str = "`ssh-keygen -p -f FILE` rewrites it in OpenSSH's form";

/// An SSH private key. `Debug` shows only its fingerprint, and clones share one copy.
#[derive(Clone)]
pub struct PrivateKey(pub(super) Arc<keys::PrivateKey>);

impl PrivateKey {
    /// Makes a new key, in memory only and off the async runtime's threads.
    pub async fn generate(kind: KeyKind) -> Result<Self> {
        let key = tokio::task::spawn_blocking(move || kind.generate()).await;
        Ok(Self(Arc::new(key.map_err(cannot_generate)??)))
    }

    /// Reads a key file, in any of the forms that [`from_text`](Self::from_text) takes. It may
    /// have up to 1 MiB, and its path may start with `~`.
    pub async fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), None).await
    }

    /// Reads a key file and decrypts it. A key without a passphrase is read as it is.
    pub async fn from_file_with_passphrase(
        path: impl AsRef<Path>,
        passphrase: impl Into<Secret>,
    ) -> Result<Self> {
        Self::read(path.as_ref(), Some(passphrase.into())).await
    }

    /// Parses a key without a passphrase, in OpenSSH's, PEM (PKCS #1, PKCS #8, SEC 1) or
    /// PuTTY's form.
    pub fn from_text(text: &str) -> Result<Self> {
        Self::decode(text, None).map_err(|cause| unusable(text, cause))
    }

    /// Parses a key and decrypts it, which is slow by design and so runs off the async runtime's
    /// threads. A key without a passphrase is read as it is.
    pub async fn from_text_with_passphrase(
        text: &str,
        passphrase: impl Into<Secret>,
    ) -> Result<Self> {
        match Self::decode(text, None) {
            Err(cause) if is_encrypted(text, &cause) && damage(text).is_none() => {}
            plain => return plain.map_err(|cause| unusable(text, cause)),
        }
        refuse_old_encryption(text)?;
        let (text, passphrase) = (Secret::new(text), passphrase.into());
        let decrypt = move || Self::decode(text.expose(), Some(passphrase.expose()));
        let decrypted = tokio::task::spawn_blocking(decrypt)
            .await
            .map_err(|cause| {
                Error::new(ErrorKind::Other, "cannot decrypt the key").with_source(cause)
            })?;
        decrypted.map_err(undecrypted)
    }

    async fn read(path: &Path, passphrase: Option<Secret>) -> Result<Self> {
        let bytes = read_file("key file", path, LARGEST_KEY_FILE).await?;
        let key = match (read_text(&bytes).map(Secret::new), passphrase) {
            (Ok(text), Some(phrase)) => {
                Self::from_text_with_passphrase(text.expose(), phrase).await
            }
            (Ok(text), None) => Self::from_text(text.expose()),
            (Err(error), _) => Err(error.with_advice(
                "save the file as UTF-8; `openssl pkey -inform DER` converts a binary key",
            )),
        };
        key.map_err(|error| error.context(format!("reading {}", path.display())))
    }

    fn decode(text: &str, passphrase: Option<&str>) -> Result<Self, keys::Error> {
        let body = text.trim_start_matches('\u{feff}').trim();
        // In PuTTY's form a space at the end of a line counts.
        let is_putty = body.starts_with("PuTTY");
        let trim = if is_putty { str::trim_start } else { str::trim };
        let lines = key_text::lines(body)
            .map(trim)
            .filter(|line| !line.is_empty());
        let tidy = Secret::new(lines.collect::<Vec<_>>().join("\n"));
        keys::decode_secret_key(tidy.expose(), passphrase).map(|key| Self(Arc::new(key)))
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

fn is_encrypted(text: &str, cause: &keys::Error) -> bool {
    matches!(cause, keys::Error::KeyIsEncrypted)
        || text.contains("ENCRYPTED")
        || text.contains("Encryption: aes")
}

/// Of OpenSSL's old PEM encryption, russh reads only what `ssh-keygen` wrote for RSA. For the
/// rest it would blame the passphrase.
fn refuse_old_encryption(text: &str) -> Result<()> {
    let is_readable = text.contains("BEGIN RSA") && text.contains("DEK-Info: AES-128-CBC,");
    if is_readable || !text.contains("DEK-Info:") {
        return Ok(());
    }
    let message = "the key has an old PEM encryption that cannot be read";
    Err(Error::new(ErrorKind::Unsupported, message).with_advice(REWRITE))
}

fn undecrypted(cause: keys::Error) -> Error {
    let error = match cause {
        // The envelope of PKCS #8 is parsed before the passphrase is used.
        keys::Error::Der(_) | keys::Error::Decode(_) => {
            let message = "the key is damaged, or has an encryption that cannot be read";
            Error::new(ErrorKind::InvalidInput, message).with_advice(REWRITE)
        }
        _ => Error::new(
            ErrorKind::InvalidInput,
            "the passphrase does not open the key",
        ),
    };
    error.with_source(cause)
}

/// What copying and pasting did to a key between `BEGIN` and `END` lines.
fn damage(text: &str) -> Option<&'static str> {
    let is_start = |line: &&str| line.contains("-----BEGIN") && line.contains("PRIVATE KEY");
    let mut lines = key_text::lines(text).skip_while(|line| !is_start(line));
    if lines.next()?.contains("-----END") {
        Some("the key has lost its line breaks")
    } else if !lines.any(|line| line.contains("-----END")) {
        Some("the key is cut short: it has no END line")
    } else {
        None
    }
}

fn unusable(text: &str, cause: keys::Error) -> Error {
    let invalid = |message: &str| Error::new(ErrorKind::InvalidInput, message);
    if let Some(damage) = damage(text) {
        invalid(damage).with_advice("copy the whole file again, line for line")
    } else if is_encrypted(text, &cause) {
        invalid("the key is protected by a passphrase")
            .with_advice("give the passphrase as well, or load the key into an SSH agent")
    } else if let Some(other) = key_text::identify(text) {
        invalid(&format!(
            "the text is not an SSH private key: it is {other}"
        ))
        .with_advice("give the private key: the file without .pub")
    } else if text.contains("BEGIN DSA PRIVATE KEY") {
        Error::new(
            ErrorKind::Unsupported,
            "a DSA key in PEM form cannot be read",
        )
        .with_advice(REWRITE)
    } else if text.contains("PRIVATE KEY-----") {
        invalid("the key is damaged, or of a type that SSH does not use").with_source(cause)
    } else {
        invalid("the text is not an SSH private key").with_source(cause)
    }
}
