//! OpenSSH's user certificates.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::SystemTime;

use gcp_types::internal::read_text;
use russh::keys::ssh_key;

use super::PublicKey;
use super::key_text::{self, LARGEST_KEY_FILE, read_file};
use super::public_key::type_and_data;
use crate::{Error, ErrorKind, Result};

const NO_CERTIFICATE: &str = "the text is not an SSH certificate";

/// A user's key, signed by an authority that the server trusts.
///
/// It parses from the line in a `-cert.pub` file, which `ssh-keygen -s` writes.
#[derive(Clone)]
pub struct Certificate(pub(super) Arc<ssh_key::Certificate>);

impl Certificate {
    /// Reads a `-cert.pub` file of up to 1 MiB. The path may start with `~`.
    pub async fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read_text(&read_file("certificate file", path, LARGEST_KEY_FILE).await?)
            .and_then(|text| text.parse())
            .map_err(|error| error.context(format!("reading {}", path.display())))
    }

    /// The key that it certifies.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.public_key().clone())
    }

    /// Says what a server may hold against it. The server's clock decides, so we still offer it.
    pub(super) fn describe(&self) -> String {
        let now = SystemTime::now();
        let fault = match (self.0.valid_after_time(), self.0.valid_before_time()) {
            (Some(start), _) if now < start => " (not valid yet)",
            (_, Some(end)) if end <= now => " (expired)",
            _ => "",
        };
        let (id, users) = (self.0.key_id(), self.0.valid_principals());
        format!("certificate {id:?} for {users:?}{fault}")
    }
}

impl FromStr for Certificate {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let invalid = |message: &str| {
            Error::new(ErrorKind::InvalidInput, message)
                .with_advice("give the -cert.pub file that `ssh-keygen -s` writes for a user's key")
        };
        match ssh_key::Certificate::from_openssh(&type_and_data(line)) {
            Ok(parsed) if parsed.cert_type().is_user() => Ok(Self(Arc::new(parsed))),
            Ok(_) => Err(invalid("this is a host's certificate")),
            Err(cause) => Err(match key_text::identify(line) {
                Some(other) => invalid(&format!("{NO_CERTIFICATE}: it is {other}")),
                None if line.contains("PRIVATE KEY") => {
                    invalid(&format!("{NO_CERTIFICATE}: it is a private key"))
                }
                None if line.contains("-cert-v01@") => {
                    invalid("the certificate is cut short, damaged or not on one line")
                        .with_source(cause)
                }
                None => invalid(NO_CERTIFICATE).with_source(cause),
            }),
        }
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Certificate({:?})", self.0.key_id())
    }
}
