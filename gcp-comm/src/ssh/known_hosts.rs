//! OpenSSH's `known_hosts` format.

use std::path::Path;

use aws_lc_rs::hmac;
use gcp_types::internal::read_text;
use russh::keys::ssh_key::known_hosts::{HostPatterns, KnownHosts, Marker};

use super::{PublicKey, key_text};
use crate::Result;

/// Room for 100,000 hosts with RSA keys.
const LARGEST_FILE: u64 = 64 << 20;

/// What a file says about one host.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Listed {
    pub(super) trusted: Vec<PublicKey>,
    pub(super) revoked: Vec<PublicKey>,
    /// The number of the first line that makes no sense, whichever host it is about.
    pub(super) broken_line: Option<usize>,
}

pub(super) async fn look_up(path: &Path, host: &str, port: u16) -> Result<Listed> {
    let bytes = key_text::read_file("known_hosts file", path, LARGEST_FILE).await?;
    // A comment in another encoding does not spoil the keys.
    let text = read_text(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    Ok(search(&text, host, port))
}

fn search(text: &str, host: &str, port: u16) -> Listed {
    let name = match port {
        22 => host.to_lowercase(),
        _ => format!("[{}]:{port}", host.to_lowercase()),
    };
    let mut listed = Listed::default();
    for (number, line) in (1..).zip(key_text::lines(text)) {
        let entry = match KnownHosts::new(line).next() {
            Some(Ok(entry)) => entry,
            // Like OpenSSH, pass over it: it may hold a newer kind of key.
            Some(Err(_)) => {
                listed.broken_line.get_or_insert(number);
                continue;
            }
            None => continue,
        };
        if !covers(entry.host_patterns(), &name) {
            continue;
        }
        let key = PublicKey(entry.public_key().key_data().clone());
        match entry.marker() {
            None => listed.trusted.push(key),
            Some(Marker::Revoked) => listed.revoked.push(key),
            Some(Marker::CertAuthority) => {}
        }
    }
    listed
}

fn covers(hosts: &HostPatterns, name: &str) -> bool {
    match hosts {
        HostPatterns::HashedName { salt, hash } => {
            let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
            hmac::verify(&key, name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            let mut exclusions = patterns.iter().filter_map(|text| text.strip_prefix('!'));
            patterns.iter().any(|pattern| matches(pattern, name))
                && !exclusions.any(|pattern| matches(pattern, name))
        }
    }
}

/// `*` and `?` are the only wildcards. Glob crates would misread the brackets in `[host]:port`.
fn matches(pattern: &str, name: &str) -> bool {
    let name = name.as_bytes();
    // The lengths of the starts of `name` that the pattern so far can match, in rising order.
    let mut lengths = vec![0];
    for symbol in pattern.to_lowercase().bytes() {
        let fits = |byte: &u8| symbol == b'?' || symbol == *byte;
        lengths = match (symbol, lengths.first()) {
            (_, None) => return false,
            (b'*', Some(&shortest)) => (shortest..=name.len()).collect(),
            _ => lengths
                .into_iter()
                .filter_map(|length| name.get(length).is_some_and(fits).then_some(length + 1))
                .collect(),
        };
    }
    lengths.last() == Some(&name.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{KeyKind, PrivateKey};

    async fn key() -> PublicKey {
        let key = PrivateKey::generate(KeyKind::Ed25519).await;
        key.unwrap().public_key()
    }

    #[tokio::test]
    async fn hosts_match_as_in_openssh() {
        let key = key().await;
        for (hosts, host, port, expected) in [
            ("web", "web", 22, true),
            ("web", "web-1", 22, false),
            ("web", "web", 2222, false),
            ("[web]:2222", "web", 2222, true),
            ("[web]:2222", "web", 22, false),
            ("db,Web", "wEB", 22, true),
            ("*.internal", "a.b.internal", 22, true),
            ("*.internal", "a.internal.example", 22, false),
            ("10.0.0.?", "10.0.0.7", 22, true),
            ("10.0.0.?", "10.0.0.77", 22, false),
            ("w*b*,!web-2", "web-1", 22, true),
            ("w*b*,!web-2", "web-2", 22, false),
            ("!db", "web", 22, false),
            ("@cert-authority web", "web", 22, false),
        ] {
            let listed = search(&format!("{hosts} {key}"), host, port);
            assert_eq!(listed.trusted.contains(&key), expected, "{hosts} {host}");
        }
    }

    #[tokio::test]
    async fn comments_and_broken_lines_hide_no_key() {
        let (old, new) = (key().await, key().await);
        let text = format!("# ours\r\nweb ssh-x AAAA\r\n\r\n@revoked * {old}\r\nweb\t{new} me\r\n");
        let expected = Listed {
            trusted: vec![new],
            revoked: vec![old],
            broken_line: Some(2),
        };
        let joined = text.replace('\n', "\n\u{feff}");
        for text in [text.replace('\n', ""), text.replace('\r', ""), joined, text] {
            assert_eq!(search(&text, "web", 22), expected, "{text:?}");
        }
    }

    #[tokio::test]
    async fn a_file_of_over_64_mib_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len((64 << 20) + 1).unwrap();
        let error = look_up(file.path(), "web", 22).await.unwrap_err();
        assert!(format!("{error:#}").contains("64 MiB"), "{error:#}");
    }
}
