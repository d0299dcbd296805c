//! Which algorithms we offer, and in which order.

use gcp_types::Diagnostics;
use russh::keys::Algorithm;
use russh::{AlgorithmKind, Preferred, cipher, kex, mac};

use super::{PublicKey, Ssh};
use crate::{Error, ErrorKind};

/// The algorithms that one option of [`Ssh`] chooses from.
struct Menu {
    option: &'static str,
    noun: &'static str,
    usual: &'static [&'static str],
    on_request: &'static [&'static str],
}

/// AES-GCM leads because processors do it in hardware, and guests in FIPS mode take it.
const CIPHERS: Menu = Menu {
    option: "ciphers",
    noun: "cipher",
    usual: &[
        "aes128-gcm@openssh.com",
        "aes256-gcm@openssh.com",
        "chacha20-poly1305@openssh.com",
        "aes128-ctr",
        "aes192-ctr",
        "aes256-ctr",
    ],
    on_request: &["aes128-cbc", "aes192-cbc", "aes256-cbc", "3des-cbc"],
};

const KEY_EXCHANGES: Menu = Menu {
    option: "key_exchanges",
    noun: "key exchange",
    usual: &[
        "mlkem768x25519-sha256",
        "curve25519-sha256",
        "curve25519-sha256@libssh.org",
        "ecdh-sha2-nistp256",
        "ecdh-sha2-nistp384",
        "ecdh-sha2-nistp521",
        "diffie-hellman-group14-sha256",
        "diffie-hellman-group16-sha512",
        "diffie-hellman-group18-sha512",
        "diffie-hellman-group-exchange-sha256",
    ],
    on_request: &[
        "diffie-hellman-group14-sha1",
        "diffie-hellman-group1-sha1",
        "diffie-hellman-group-exchange-sha1",
    ],
};

const HOST_KEY_ALGORITHMS: Menu = Menu {
    option: "host_key_algorithms",
    noun: "host key algorithm",
    usual: &[
        "ssh-ed25519",
        "ecdsa-sha2-nistp256",
        "ecdsa-sha2-nistp384",
        "ecdsa-sha2-nistp521",
        "rsa-sha2-512",
        "rsa-sha2-256",
    ],
    on_request: &["ssh-rsa", "ssh-dss"],
};

const MACS: Menu = Menu {
    option: "macs",
    noun: "MAC",
    usual: &[
        "hmac-sha2-256-etm@openssh.com",
        "hmac-sha2-512-etm@openssh.com",
        "hmac-sha2-256",
        "hmac-sha2-512",
    ],
    on_request: &["hmac-sha1-etm@openssh.com", "hmac-sha1"],
};

/// Not algorithms, but flags that travel in their list. The second defeats the Terrapin attack.
const KEX_FLAGS: [kex::Name; 2] = [
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];

impl Menu {
    fn validate(&self, chosen: Option<&[String]>, problems: &mut Diagnostics) {
        let Some(chosen) = chosen else { return };
        let (option, noun) = (self.option, self.noun);
        if chosen.is_empty() {
            problems.invalid(option, format!("must name a {noun}, or be left unset"));
        }
        let known = [self.usual, self.on_request].concat();
        for name in chosen.iter().filter(|name| !known.contains(&name.as_str())) {
            let fault = if name.starts_with("arcfour") {
                "is RC4, which is broken and never offered".into()
            } else {
                format!("is not a supported {noun}")
            };
            let known = known.join(", ");
            problems.invalid(option, format!("{name:?} {fault}; choose from {known}"));
        }
    }

    fn pick<T>(&self, chosen: Option<&[String]>, parse: impl Fn(&str) -> Option<T>) -> Vec<T> {
        match chosen {
            Some(names) => names.iter().filter_map(|name| parse(name)).collect(),
            None => self.usual.iter().filter_map(|name| parse(name)).collect(),
        }
    }
}

pub(super) fn validate(ssh: &Ssh, problems: &mut Diagnostics) {
    CIPHERS.validate(ssh.ciphers.as_deref(), problems);
    KEY_EXCHANGES.validate(ssh.key_exchanges.as_deref(), problems);
    HOST_KEY_ALGORITHMS.validate(ssh.host_key_algorithms.as_deref(), problems);
    MACS.validate(ssh.macs.as_deref(), problems);
}

pub(super) fn offer(ssh: &Ssh, trusted: &[PublicKey]) -> Preferred {
    let ciphers = CIPHERS.pick(ssh.ciphers.as_deref(), |name| {
        cipher::Name::try_from(name).ok()
    });
    let macs = MACS.pick(ssh.macs.as_deref(), |name| mac::Name::try_from(name).ok());
    let mut exchanges = KEY_EXCHANGES.pick(ssh.key_exchanges.as_deref(), |name| {
        kex::Name::try_from(name).ok()
    });
    exchanges.extend(KEX_FLAGS);
    let mut host_keys = HOST_KEY_ALGORITHMS.pick(ssh.host_key_algorithms.as_deref(), |name| {
        Algorithm::new(name).ok()
    });
    // A server has several host keys, and shows the first kind that we ask for.
    host_keys.sort_by_key(|kind| !trusted.iter().any(|key| key.signs_with(kind)));
    Preferred {
        kex: exchanges.into(),
        key: host_keys.into(),
        cipher: ciphers.into(),
        mac: macs.into(),
        ..Preferred::DEFAULT
    }
}

/// The error for a server with which we have no algorithm of one kind in common.
pub(super) fn mismatch(
    address: &str,
    kind: &AlgorithmKind,
    ours: &[String],
    theirs: &[String],
) -> Error {
    let menu = match kind {
        AlgorithmKind::Cipher => Some(&CIPHERS),
        AlgorithmKind::Kex => Some(&KEY_EXCHANGES),
        AlgorithmKind::Key => Some(&HOST_KEY_ALGORITHMS),
        AlgorithmKind::Mac => Some(&MACS),
        AlgorithmKind::Compression => None,
    };
    let message = format!(
        "{address} has no {} in common with us: it offers {}; we offer {}",
        menu.map_or("compression", |menu| menu.noun),
        without_flags(theirs),
        without_flags(ours),
    );
    let error = Error::new(ErrorKind::Unsupported, message);
    let remedy = menu.and_then(|menu| {
        let mut known = menu.usual.iter().chain(menu.on_request);
        let name = known.find(|name| theirs.iter().any(|offered| offered == *name))?;
        Some(format!("to allow it, name {name:?} in `{}`", menu.option))
    });
    match remedy {
        Some(remedy) => error.with_advice(remedy),
        None => error,
    }
}

fn without_flags(names: &[String]) -> String {
    let is_flag = |name: &str| name.starts_with("ext-info-") || name.starts_with("kex-strict-");
    let algorithms = names.iter().filter(|name| !is_flag(name));
    let algorithms = algorithms.map(|name| name.escape_debug().to_string());
    algorithms.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_on_a_menu_is_offered_when_chosen() {
        let all = |menu: &Menu| [menu.usual, menu.on_request].concat();
        let ssh = Ssh::builder()
            .ciphers(all(&CIPHERS))
            .key_exchanges(all(&KEY_EXCHANGES))
            .host_key_algorithms(all(&HOST_KEY_ALGORITHMS))
            .macs(all(&MACS));
        let offer = offer(&ssh.build(), &[]);
        assert_eq!(offer.cipher.len(), all(&CIPHERS).len());
        assert_eq!(offer.key.len(), all(&HOST_KEY_ALGORITHMS).len());
        assert_eq!(offer.mac.len(), all(&MACS).len());
        assert_eq!(offer.kex[all(&KEY_EXCHANGES).len()..], KEX_FLAGS);
    }
}
