//! What a server proves itself with.

use std::fmt;

use gcp_comm::{PublicKey, Thumbprint};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Identity {
    HostKey(PublicKey),
    Certificate(Thumbprint),
}

impl Identity {
    /// Reads an attribute under `hostkeys`, if it is of the same kind as this.
    pub(super) fn parse_alike(&self, (name, value): &(String, String)) -> Option<Self> {
        let value = value.split_whitespace().next()?;
        match self {
            Self::HostKey(_) => format!("{name} {value}").parse().ok().map(Self::HostKey),
            Self::Certificate(_) if name == "winrm" => value.parse().ok().map(Self::Certificate),
            Self::Certificate(_) => None,
        }
    }

    pub(super) fn noun(&self) -> &'static str {
        match self {
            Self::HostKey(_) => "host key",
            Self::Certificate(_) => "certificate",
        }
    }

    pub(super) fn fingerprint(&self) -> String {
        match self {
            Self::HostKey(key) => key.fingerprint(),
            Self::Certificate(thumbprint) => thumbprint.to_string(),
        }
    }

    pub(super) fn host_key(&self) -> Option<&PublicKey> {
        match self {
            Self::HostKey(key) => Some(key),
            Self::Certificate(_) => None,
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.noun(), self.fingerprint())
    }
}
