//! The Secure Boot keys that an image carries.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use gcp_types::internal::{Validate, read_text};
use gcp_types::{Diagnostics, Error, ErrorKind, Result};
use serde_json::{Map, Value, json};

use crate::local_file;

const SEQUENCE: u8 = 0x30;
const BIT_STRING: u8 = 0x03;

/// Files with the keys that VMs of the new image trust when they boot.
///
/// Each holds a certificate, in PEM or DER, or a binary signature list. If any is set, the image
/// inherits none of its source's keys.
#[derive(Clone, Debug, Default, bon::Builder)]
pub struct SecureBootKeys {
    /// The platform key (PK).
    #[builder(into)]
    platform_key: Option<PathBuf>,
    /// The key exchange keys (KEK).
    #[builder(default, with = |files: impl IntoIterator<Item = impl Into<PathBuf>>| paths(files))]
    key_exchange_keys: Vec<PathBuf>,
    /// The database of allowed signatures (db).
    #[builder(default, with = |files: impl IntoIterator<Item = impl Into<PathBuf>>| paths(files))]
    signatures: Vec<PathBuf>,
    /// The database of forbidden signatures (dbx).
    #[builder(default, with = |files: impl IntoIterator<Item = impl Into<PathBuf>>| paths(files))]
    forbidden_signatures: Vec<PathBuf>,
}

impl SecureBootKeys {
    /// The API's `InitialStateConfig`. With no file there is none, since an empty one would wipe
    /// the inherited keys.
    pub(super) async fn read(&self) -> Result<Option<Value>> {
        let mut state = Map::new();
        if let Some(file) = &self.platform_key {
            state.insert("pk".into(), local_file::read(file, file_content).await?);
        }
        for (_, field, files) in self.lists() {
            let mut contents = Vec::new();
            for file in files {
                contents.push(local_file::read(file, file_content).await?);
            }
            if !contents.is_empty() {
                state.insert(field.into(), contents.into());
            }
        }
        Ok((!state.is_empty()).then(|| state.into()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.platform_key.is_none() && self.lists().iter().all(|(.., files)| files.is_empty())
    }

    /// Each list with its setter and its field in the API.
    fn lists(&self) -> [(&str, &str, &[PathBuf]); 3] {
        [
            ("key_exchange_keys", "keks", &self.key_exchange_keys),
            ("signatures", "dbs", &self.signatures),
            ("forbidden_signatures", "dbxs", &self.forbidden_signatures),
        ]
    }
}

impl Validate for SecureBootKeys {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Some(file) = &self.platform_key {
            local_file::check("platform_key", file, file_content, problems);
        }
        for (setter, _, files) in self.lists() {
            for (index, file) in files.iter().enumerate() {
                local_file::check(&format!("{setter}[{index}]"), file, file_content, problems);
            }
        }
    }
}

fn paths(files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Vec<PathBuf> {
    files.into_iter().map(Into::into).collect()
}

/// The API's `FileContentBuffer` for a file.
fn file_content(bytes: &[u8]) -> Result<Value> {
    let refuse = |flaw: &str| Err(Error::new(ErrorKind::InvalidInput, flaw.to_owned()));
    let text = read_text(bytes).unwrap_or_default().replace("\r\n", "\n");
    let (content, file_type) = if bytes.is_empty() {
        return refuse("it is empty");
    } else if text.contains("PRIVATE KEY-----") {
        return refuse("it holds a private key, which every user of the image could read");
    } else if text.contains("-----BEGIN ") {
        if !first_in_pem(&text).is_some_and(|der| is_certificate(&der)) {
            return refuse("it is PEM, but holds no whole certificate");
        }
        (text.as_bytes(), "X509")
    } else if is_certificate(bytes) {
        (bytes, "X509")
    } else {
        (bytes, "BIN")
    };
    // Google takes either alphabet, but its client takes only this one.
    Ok(json!({"content": BASE64_URL_SAFE.encode(content), "fileType": file_type}))
}

fn first_in_pem(text: &str) -> Option<Vec<u8>> {
    let (_, rest) = text.split_once("-----BEGIN CERTIFICATE-----")?;
    let (body, _) = rest.split_once("-----END CERTIFICATE-----")?;
    let body: String = body.split_whitespace().collect();
    BASE64_STANDARD.decode(body).ok()
}

/// Whether `der` has a certificate's outline: its content, an algorithm and a signature.
fn is_certificate(der: &[u8]) -> bool {
    let Some((parts, [])) = element(der, SEQUENCE) else {
        return false;
    };
    [SEQUENCE, SEQUENCE, BIT_STRING]
        .into_iter()
        .try_fold(parts, |rest, tag| Some(element(rest, tag)?.1))
        .is_some_and(<[u8]>::is_empty)
}

/// The content of the DER element with which `der` starts, and what follows it.
fn element(der: &[u8], tag: u8) -> Option<(&[u8], &[u8])> {
    let (length, rest) = match der.strip_prefix(&[tag])? {
        [short @ 0..=0x7f, rest @ ..] => (u16::from(*short), rest),
        [0x81, length, rest @ ..] => (u16::from(*length), rest),
        [0x82, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest),
        _ => return None,
    };
    rest.split_at_checked(length.into())
}
