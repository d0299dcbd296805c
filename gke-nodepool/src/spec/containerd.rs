//! How containerd reaches registries.

use std::fmt;
use std::time::Duration;

use gcp_types::internal::{Validate, checked_string};
use gcp_types::{DiagnosticCode, Diagnostics, GoDuration, Input, InvalidValue};
use serde::{Deserialize, Serialize};

use super::checks::{check_duration, check_unique, missing};
use super::collect;
use super::wire::{Seconds, Switch, words, wrapper};

const MAX_HOSTS: usize = 10;
const LONGEST_DIAL: Duration = Duration::from_secs(180);

checked_string! {
    /// A version of a Secret Manager secret: `projects/P/secrets/S/versions/V`.
    pub struct SecretVersionName("secret version", check_secret_version);
}

fn check_secret_version(text: &str) -> Result<(), &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(is_allowed);
    match text.split('/').collect::<Vec<_>>()[..] {
        ["projects", project, "secrets", secret, "versions", version]
            if [project, secret, version].iter().all(is_name) =>
        {
            Ok(())
        }
        _ => Err("expected projects/P/secrets/S/versions/V, where V is a number or latest"),
    }
}

words! {
    /// What containerd may ask of a registry's host.
    pub enum HostCapability {
        /// To fetch an image by its digest.
        Pull = "HOST_CAPABILITY_PULL",
        /// To turn a tag into a digest.
        Resolve = "HOST_CAPABILITY_RESOLVE",
        /// To store an image.
        Push = "HOST_CAPABILITY_PUSH",
    }
}

/// The settings of the nodes' container runtime.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct ContainerdConfig {
    /// The private certificate authorities that are trusted for registries.
    #[builder(name = private_registry_access)]
    private_registry_access_config: Option<PrivateRegistryAccess>,
    /// Registries with mirrors or other settings of their own.
    #[builder(name = registries, with = |registries: impl IntoIterator<Item = Registry>| collect(registries))]
    registry_hosts: Option<Vec<Registry>>,
    /// Whether containers may write to their control groups.
    #[builder(with = |enabled: bool| Switch::new(enabled))]
    writable_cgroups: Option<Switch>,
}

impl Validate for ContainerdConfig {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check(
            "privateRegistryAccessConfig",
            &self.private_registry_access_config,
        );
        problems.within("registryHosts", |problems| {
            self.registry_hosts.validate(problems);
            let registries = self.registry_hosts.iter().flatten();
            check_unique(registries.map(|registry| Some(&registry.server)), problems);
        });
    }
}

/// The private certificate authorities that containerd trusts for registries.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PrivateRegistryAccess {
    enabled: Option<bool>,
    certificate_authority_domain_config: Option<Vec<CertificateAuthority>>,
}

impl PrivateRegistryAccess {
    /// Trusts none.
    pub fn off() -> Self {
        Self {
            enabled: Some(false),
            certificate_authority_domain_config: Some(Vec::new()),
        }
    }

    /// Trusts each of `authorities` for its domains.
    pub fn trusting(authorities: impl IntoIterator<Item = CertificateAuthority>) -> Self {
        Self {
            enabled: Some(true),
            certificate_authority_domain_config: Some(collect(authorities)),
        }
    }
}

impl Validate for PrivateRegistryAccess {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check(
            "certificateAuthorityDomainConfig",
            &self.certificate_authority_domain_config,
        );
    }
}

/// A certificate authority, and the registries for which it is trusted.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CertificateAuthority {
    fqdns: Option<Vec<String>>,
    gcp_secret_manager_certificate_config: Option<AuthoritySecret>,
}

wrapper!(AuthoritySecret { "secretUri": Input<SecretVersionName> });
wrapper!(HostSecret { "gcpSecretManagerSecretUri": Input<SecretVersionName> });

impl CertificateAuthority {
    /// The authority whose certificate is in a secret. Domains may have a port, but no wildcard.
    pub fn new(
        certificate: impl Into<Input<SecretVersionName>>,
        domains: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            fqdns: Some(collect(domains)),
            gcp_secret_manager_certificate_config: Some(AuthoritySecret::new(certificate)),
        }
    }
}

impl Validate for CertificateAuthority {
    fn validate(&self, problems: &mut Diagnostics) {
        for (index, domain) in self.fqdns.iter().flatten().enumerate() {
            check_server(&format!("fqdns[{index}]"), domain, problems);
        }
        problems.check(
            "gcpSecretManagerCertificateConfig",
            &self.gcp_secret_manager_certificate_config,
        );
    }
}

/// A registry as image names spell it, and the hosts that serve it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    #[serde(default)]
    server: String,
    hosts: Option<Vec<RegistryHost>>,
}

impl Registry {
    /// Fetches the images of `server`, such as `docker.io`, from up to 10 `hosts`.
    pub fn new(server: impl Into<String>, hosts: impl IntoIterator<Item = RegistryHost>) -> Self {
        Self {
            server: server.into(),
            hosts: Some(collect(hosts)),
        }
    }
}

impl Validate for Registry {
    fn validate(&self, problems: &mut Diagnostics) {
        check_server("server", &self.server, problems);
        problems.check("hosts", &self.hosts);
        if let Some(count) = self
            .hosts
            .as_ref()
            .map(Vec::len)
            .filter(|count| *count > MAX_HOSTS)
        {
            let message = format!("there are {count} hosts; the limit is {MAX_HOSTS}");
            problems.error("hosts", DiagnosticCode::Limit, message);
        }
    }
}

/// A host or mirror of a [`Registry`].
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct RegistryHost {
    /// The address, with an optional scheme, port and path: `https://mirror.example.com/v2`.
    #[builder(into)]
    #[serde(default)]
    host: String,
    /// What containerd may ask of it. The default is everything.
    #[builder(with = |capabilities: impl IntoIterator<Item = impl Into<HostCapability>>| collect(capabilities))]
    capabilities: Option<Vec<HostCapability>>,
    /// Whether the address's path is the API's root, so that `/v2` is not added.
    override_path: Option<bool>,
    /// HTTP headers, each with its values. They are part of the pool, and so of a stored spec.
    #[builder(name = headers, with = |headers: impl IntoIterator<Item = (impl Into<String>, impl IntoIterator<Item = impl Into<String>>)>| {
        headers.into_iter().map(Header::new).collect()
    })]
    header: Option<Vec<Header>>,
    /// The secrets that hold the certificates of the authorities to trust.
    #[builder(name = ca_certificates, with = |secrets: impl IntoIterator<Item = impl Into<Input<SecretVersionName>>>| {
        secrets.into_iter().map(HostSecret::new).collect()
    })]
    ca: Option<Vec<HostSecret>>,
    /// The certificates with which the nodes identify themselves.
    #[builder(name = client_certificates, with = |certificates: impl IntoIterator<Item = ClientCertificate>| collect(certificates))]
    client: Option<Vec<ClientCertificate>>,
    /// How long to wait for a connection, up to 3 minutes.
    #[builder(with = |timeout: impl Into<Input<GoDuration>>| Seconds::new(timeout))]
    dial_timeout: Option<Seconds>,
}

impl Validate for RegistryHost {
    fn validate(&self, problems: &mut Diagnostics) {
        let address = match self.host.split_once("://") {
            Some(("http" | "https", address)) => address,
            _ => &self.host,
        };
        if !address.split('/').next().is_some_and(is_server) {
            let rule = "expected a form such as mirror.example.com or https://10.0.1.2:5000/path";
            problems.invalid("host", InvalidValue::new("registry host", &self.host, rule));
        }
        problems.check("capabilities", &self.capabilities);
        problems.check("header", &self.header);
        problems.check("ca", &self.ca);
        problems.check("client", &self.client);
        problems.check("dialTimeout", &self.dial_timeout);
        let timeout = self.dial_timeout.as_ref().and_then(Seconds::get);
        check_duration(
            "dialTimeout",
            timeout,
            Duration::ZERO..=LONGEST_DIAL,
            problems,
        );
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    #[serde(default)]
    key: String,
    value: Option<Vec<String>>,
}

impl Header {
    fn new(
        (key, values): (
            impl Into<String>,
            impl IntoIterator<Item = impl Into<String>>,
        ),
    ) -> Self {
        Self {
            key: key.into(),
            value: Some(collect(values)),
        }
    }
}

// The value is often a token.
impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Header")
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}

impl Validate for Header {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.key.is_empty() {
            missing("key", "name the header", problems);
        }
    }
}

/// A certificate with which the nodes identify themselves to a [`RegistryHost`].
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientCertificate {
    cert: Option<HostSecret>,
    key: Option<HostSecret>,
}

impl ClientCertificate {
    /// The certificate in a secret.
    pub fn new(certificate: impl Into<Input<SecretVersionName>>) -> Self {
        Self {
            cert: Some(HostSecret::new(certificate)),
            key: None,
        }
    }

    /// The secret with the private key, if the certificate's does not hold it.
    #[must_use]
    pub fn key(mut self, key: impl Into<Input<SecretVersionName>>) -> Self {
        self.key = Some(HostSecret::new(key));
        self
    }
}

impl Validate for ClientCertificate {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("cert", &self.cert);
        problems.check("key", &self.key);
    }
}

fn is_server(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:[]".contains(c);
    !text.is_empty() && !text.ends_with(':') && text.chars().all(is_allowed)
}

fn check_server(path: &str, text: &str, problems: &mut Diagnostics) {
    if !is_server(text) {
        let rule =
            "expected a domain or address and an optional port, with no scheme, path or wildcard";
        problems.invalid(path, InvalidValue::new("registry", text, rule));
    }
}
