//! Deciding whether an HTTPS server is the one that we meant to reach.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{self, RootCertStore};

use super::Thumbprint;
use crate::callback::Callback;
use crate::dial::address;
use crate::{Error, ErrorKind, Result};

/// Which certificate to trust when WinRM runs over HTTPS.
///
/// The check comes before the login, so a server that fails it learns nothing of the user or the
/// password. Its error has the kind [`HostKey`](ErrorKind::HostKey).
#[derive(Clone, Debug)]
pub struct ServerTrust(Policy);

#[derive(Clone, Debug)]
enum Policy {
    Authority(Arc<Authority>),
    Pinned(Thumbprint),
    FirstUse(Arc<Mutex<HashMap<String, Thumbprint>>>),
    Callback(Callback<Thumbprint, ()>),
    Unchecked,
}

/// What a server showed, and proved that it holds the key of.
pub(super) struct Chain {
    pub(super) leaf: CertificateDer<'static>,
    pub(super) issuers: Vec<CertificateDer<'static>>,
}

impl ServerTrust {
    /// Trusts a certificate that one of those in `pem` has issued for the target's host, while it
    /// is valid. The host must be among its subject alternative names.
    ///
    /// A certificate that is itself in `pem`, such as a guest's self-signed one, is trusted
    /// whatever its names and dates.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput) if `pem` holds no certificate, or a broken one.
    pub fn authority(pem: impl AsRef<[u8]>) -> Result<Self> {
        let authority = Authority::read(pem.as_ref())?;
        Ok(Self(Policy::Authority(Arc::new(authority))))
    }

    /// Trusts the certificate with this thumbprint, whatever its names and dates.
    pub fn thumbprint(thumbprint: Thumbprint) -> Self {
        Self(Policy::Pinned(thumbprint))
    }

    /// Trusts the certificate that a host shows at the first successful login, and only that one
    /// after.
    ///
    /// Attempts before then pin nothing, since a guest replaces its certificate during its first
    /// boot. The thumbprints are kept in memory, shared by this value's clones.
    pub fn trust_on_first_use() -> Self {
        Self(Policy::FirstUse(Arc::default()))
    }

    /// Asks `check` about the SHA-1 thumbprint of the server's certificate. One communicator asks
    /// again only if the certificate changes.
    ///
    /// An error refuses the server and is passed on unchanged. Give it the kind
    /// [`HostKey`](ErrorKind::HostKey) to stop, or [`Unavailable`](ErrorKind::Unavailable) to
    /// have [`connect_when_ready`](crate::ConnectorExt::connect_when_ready) try again.
    pub fn verify_with<F>(check: impl Fn(Thumbprint) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self(Policy::Callback(Callback::new(check)))
    }

    /// Trusts any server. Whoever can divert the connection can then pose as the guest.
    pub fn unchecked() -> Self {
        Self(Policy::Unchecked)
    }

    pub(super) async fn check(&self, host: &str, port: u16, chain: &Chain) -> Result<()> {
        let (address, leaf) = (address(host, port), &chain.leaf);
        match &self.0 {
            Policy::Authority(authority) => authority.check(host, chain).map_err(|cause| {
                let fault = "one that the trusted authority vouches for";
                refusal(&address, &Thumbprint::sha1(leaf), fault).with_source(cause)
            }),
            Policy::Pinned(pinned) => compare(&address, leaf, pinned, "the pinned one"),
            Policy::FirstUse(first) => {
                let first = first.lock().unwrap_or_else(PoisonError::into_inner);
                let pinned = first.get(&address);
                pinned.map_or(Ok(()), |pinned| compare(&address, leaf, pinned, FIRST))
            }
            Policy::Callback(check) => check.call(Thumbprint::sha1(leaf)).await,
            Policy::Unchecked => Ok(()),
        }
    }

    /// Notes a successful login. Another one, side by side with it, may have been the first.
    pub(super) fn remember(&self, host: &str, port: u16, leaf: &[u8]) -> Result<()> {
        let Policy::FirstUse(first) = &self.0 else {
            return Ok(());
        };
        let address = address(host, port);
        let mut first = first.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = first.entry(address.clone());
        let pinned = entry.or_insert_with(|| Thumbprint::sha256(leaf));
        compare(&address, leaf, pinned, FIRST)
    }
}

const FIRST: &str = "the one from the first login";

fn compare(address: &str, leaf: &[u8], pinned: &Thumbprint, origin: &str) -> Result<()> {
    let shown = pinned.counterpart(leaf);
    if shown == *pinned {
        return Ok(());
    }
    Err(refusal(address, &shown, &format!("{origin}, {pinned}")))
}

fn refusal(address: &str, shown: &Thumbprint, expected: &str) -> Error {
    let message = format!("{address} showed the certificate {shown}, which is not {expected}");
    Error::new(ErrorKind::HostKey, message).with_advice(
        "this may be another machine; trust the certificate only once the guest itself confirms it",
    )
}

#[derive(Debug)]
struct Authority {
    roots: RootCertStore,
    listed: Vec<Thumbprint>,
}

impl Authority {
    fn read(pem: &[u8]) -> Result<Self> {
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        let (mut roots, mut listed) = (RootCertStore::empty(), Vec::new());
        for (index, certificate) in CertificateDer::pem_slice_iter(pem).enumerate() {
            let broken = || {
                let message = format!("certificate {} of the authority is broken", index + 1);
                Error::new(ErrorKind::InvalidInput, message)
            };
            let certificate = certificate.map_err(|cause| broken().with_source(cause))?;
            listed.push(Thumbprint::sha256(&certificate));
            let added = roots.add(certificate);
            added.map_err(|cause| broken().with_source(cause))?;
        }
        if listed.is_empty() {
            let message = "the authority's text holds no certificate";
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_advice("give PEM in UTF-8, with a line -----BEGIN CERTIFICATE-----"));
        }
        Ok(Self { roots, listed })
    }

    fn check(&self, host: &str, chain: &Chain) -> std::result::Result<(), rustls::Error> {
        if self.listed.contains(&Thumbprint::sha256(&chain.leaf)) {
            return Ok(());
        }
        let leaf = ParsedCertificate::try_from(&chain.leaf)?;
        verify_server_cert_signed_by_trust_anchor(
            &leaf,
            &self.roots,
            &chain.issuers,
            UnixTime::now(),
            default_provider().signature_verification_algorithms.all,
        )?;
        let name = ServerName::try_from(host).map_err(|_| rustls::Error::UnsupportedNameType)?;
        verify_server_name(&leaf, &name)
    }
}
