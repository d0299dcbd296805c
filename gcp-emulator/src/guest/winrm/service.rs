//! What WinRM keeps from one boot to the next: its certificate, its settings and the accounts.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::guest::lock;

/// One VM's WinRM configuration. Clones share it, and changes apply to the next request.
#[derive(Clone)]
pub(in crate::guest) struct Service(Arc<Configuration>);

struct Configuration {
    host_name: String,
    certificate: CertificateDer<'static>,
    tls: TlsAcceptor,
    settings: Mutex<Settings>,
    /// By name in lower case, since Windows ignores the case of account names.
    accounts: Mutex<HashMap<String, Account>>,
}

/// Both are off on stock Windows.
#[derive(Clone, Copy, Default)]
pub(super) struct Settings {
    pub(super) basic: bool,
    pub(super) unencrypted: bool,
}

#[derive(Clone)]
pub(super) struct Account {
    pub(super) name: String,
    pub(super) password: String,
}

impl Service {
    /// Makes a self-signed certificate for `host_name`.
    pub(in crate::guest) fn new(host_name: &str) -> io::Result<Self> {
        // The signature's hash is the one that channel bindings use.
        let key =
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)?;
        let mut request =
            CertificateParams::new([host_name.to_owned()]).map_err(io::Error::other)?;
        request.distinguished_name = DistinguishedName::new();
        request
            .distinguished_name
            .push(DnType::CommonName, host_name);
        let certificate = request.self_signed(&key).map_err(io::Error::other)?;
        let certificate = certificate.der().clone();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let tls = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.clone()], key.into())
            .map_err(io::Error::other)?;
        Ok(Self(Arc::new(Configuration {
            host_name: host_name.to_owned(),
            certificate,
            tls: Arc::new(tls).into(),
            settings: Mutex::default(),
            accounts: Mutex::default(),
        })))
    }

    /// The SHA-1 of the certificate in upper-case hex, as Windows shows it.
    pub(in crate::guest) fn thumbprint(&self) -> String {
        let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, self.certificate());
        let digits = hash.as_ref().iter().map(|byte| format!("{byte:02X}"));
        digits.collect()
    }

    /// Makes the account if there is none of that name.
    pub(in crate::guest) fn set_password(&self, user: &str, password: &str) {
        let new = || Account {
            name: user.to_owned(),
            password: String::new(),
        };
        let mut accounts = lock(&self.0.accounts);
        let account = accounts.entry(user.to_lowercase()).or_insert_with(new);
        password.clone_into(&mut account.password);
    }

    pub(in crate::guest) fn allow_basic(&self, allowed: bool) {
        lock(&self.0.settings).basic = allowed;
    }

    pub(in crate::guest) fn allow_unencrypted(&self, allowed: bool) {
        lock(&self.0.settings).unencrypted = allowed;
    }

    pub(super) fn settings(&self) -> Settings {
        *lock(&self.0.settings)
    }

    pub(super) fn account(&self, user: &str) -> Option<Account> {
        lock(&self.0.accounts).get(&user.to_lowercase()).cloned()
    }

    pub(super) fn host_name(&self) -> &str {
        &self.0.host_name
    }

    pub(super) fn certificate(&self) -> &[u8] {
        &self.0.certificate
    }

    pub(super) fn tls(&self) -> &TlsAcceptor {
        &self.0.tls
    }
}
