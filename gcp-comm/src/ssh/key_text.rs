//! The text of key files: its lines, and what it holds when it is not what was asked for.

use std::path::Path;

use gcp_types::internal::read_file_async;
use russh::keys::ssh_key;

use super::PublicKey;
use super::public_key::type_and_data;
use crate::{Error, ErrorKind, Result, home};

/// Of a private key or a certificate. Real ones have a few KiB.
pub(super) const LARGEST_KEY_FILE: u64 = 1 << 20;

pub(super) async fn read_file(what: &str, path: &Path, limit: u64) -> Result<Vec<u8>> {
    let path = home::expand(path)?;
    read_file_async(&path, limit).await.map_err(|cause| {
        let message = format!("cannot read the {what} {}", path.display());
        Error::new(ErrorKind::Io, message).with_source(cause)
    })
}

/// The lines, whichever system ended them. Files that were joined have a byte order mark each.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    lines.map(|line| line.trim_start_matches('\u{feff}'))
}

/// Completes "it is …" for a text that holds no private key, if it is anything that we know.
pub(super) fn identify(text: &str) -> Option<&'static str> {
    if text.contains("PRIVATE KEY-----") {
        None
    } else if lines(text).all(|line| line.trim().is_empty()) {
        Some("empty")
    } else if ssh_key::Certificate::from_openssh(&type_and_data(text)).is_ok() {
        Some("a certificate")
    } else if text.contains("PUBLIC KEY") || text.parse::<PublicKey>().is_ok() {
        Some("a public key")
    } else if text.contains("BEGIN CERTIFICATE") {
        Some("an X.509 certificate")
    } else {
        None
    }
}
