//! Where each service is.

use std::collections::BTreeMap;

use reqwest::Url;

use crate::names::rules::check_domain;
use crate::{Diagnostics, InvalidValue};

pub(super) const DEFAULT_UNIVERSE: &str = "googleapis.com";

/// A Google API that the crates call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Service {
    /// Compute Engine.
    Compute,
    /// Google Kubernetes Engine.
    Container,
    /// IAM Credentials, which makes the tokens for impersonation.
    IamCredentials,
    /// The relay of Identity-Aware Proxy's TCP tunnels.
    IapTunnel,
    /// Cloud KMS, by gRPC.
    Kms,
    /// OAuth's token information, which tells whose a token is.
    OAuth2,
    /// OS Login, by gRPC.
    OsLogin,
    /// Parameter Manager.
    ParameterManager,
    /// Secret Manager, by gRPC.
    SecretManager,
    /// Cloud Storage.
    Storage,
}

impl Service {
    fn host_label(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Container => "container",
            Self::IamCredentials => "iamcredentials",
            Self::IapTunnel => "tunnel-cloudproxy",
            Self::Kms => "cloudkms",
            Self::OAuth2 => "oauth2",
            Self::OsLogin => "oslogin",
            Self::ParameterManager => "parametermanager",
            Self::SecretManager => "secretmanager",
            Self::Storage => "storage",
        }
    }

    /// The `Host` that picks this service at an endpoint of Private Google Access or Private
    /// Service Connect, each of which serves all APIs.
    pub(super) fn host_behind(self, endpoint: &str) -> Option<String> {
        let host = endpoint
            .strip_prefix("https://")?
            .split([':', '/'])
            .next()?;
        let name = host.strip_suffix(".googleapis.com")?;
        (matches!(name, "private" | "restricted") || name.ends_with(".p"))
            .then(|| format!("{}.googleapis.com", self.host_label()))
    }

    /// What the clients put behind the base URL, and other tools' settings include.
    fn api_path(self) -> &'static str {
        match self {
            Self::Compute => "/compute/v1",
            Self::Container
            | Self::IamCredentials
            | Self::Kms
            | Self::OsLogin
            | Self::ParameterManager
            | Self::SecretManager => "/v1",
            Self::OAuth2 => "",
            Self::IapTunnel => "/v4",
            Self::Storage => "/storage/v1",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Endpoints {
    for_all: Option<String>,
    by_service: BTreeMap<Service, String>,
    universe_domain: String,
}

impl Endpoints {
    pub(super) fn new(
        for_all: Option<String>,
        by_service: BTreeMap<Service, String>,
        universe_domain: Option<String>,
        problems: &mut Diagnostics,
    ) -> Self {
        let mut checked = |path: &str, url: &str| {
            base_url(url)
                .map_err(|invalid| problems.invalid(path, invalid))
                .ok()
        };
        let for_all = for_all.and_then(|url| checked("endpoint", &url));
        let by_service = by_service
            .into_iter()
            .filter_map(|(service, url)| {
                let url = checked(&format!("service_endpoint.{}", service.host_label()), &url)?;
                let base = url.strip_suffix(service.api_path()).unwrap_or(&url);
                Some((service, base.to_owned()))
            })
            .collect();

        let universe_domain = universe_domain
            .or_else(|| std::env::var("GOOGLE_CLOUD_UNIVERSE_DOMAIN").ok())
            .unwrap_or_else(|| DEFAULT_UNIVERSE.to_owned());
        if let Err(rule) = check_domain(&universe_domain) {
            let invalid = InvalidValue::new("universe domain", &universe_domain, rule);
            problems.invalid("universe_domain", invalid);
        }
        Self {
            for_all,
            by_service,
            universe_domain,
        }
    }

    pub(super) fn of(&self, service: Service) -> String {
        match self.by_service.get(&service).or(self.for_all.as_ref()) {
            Some(url) => url.clone(),
            None if service == Service::IapTunnel && self.universe_domain == DEFAULT_UNIVERSE => {
                "https://tunnel.cloudproxy.app".to_owned()
            }
            None => format!("https://{}.{}", service.host_label(), self.universe_domain),
        }
    }

    pub(super) fn universe_domain(&self) -> &str {
        &self.universe_domain
    }
}

fn base_url(text: &str) -> Result<String, InvalidValue> {
    const WHAT: &str = "endpoint";
    if text.contains(['@', '?', '#']) {
        // Not shown, since these parts are where a URL carries a password or a key.
        return Err(InvalidValue::secret(
            WHAT,
            "it must have no login, query or fragment",
        ));
    }
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            Ok(url.as_str().trim_end_matches('/').to_owned())
        }
        _ => Err(InvalidValue::new(
            WHAT,
            text,
            "expected https://HOST or http://HOST:PORT",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_for_all_apis_is_told_which_one_is_meant() {
        for (endpoint, is_shared) in [
            ("https://restricted.googleapis.com", true),
            ("https://private.googleapis.com:443", true),
            ("https://www-acme.p.googleapis.com", true),
            ("https://compute.googleapis.com", false),
            ("https://compute.us-east1.rep.googleapis.com", false),
            ("https://private.googleapis.com.example", false),
            ("http://127.0.0.1:8080", false),
        ] {
            let expected = is_shared.then_some("compute.googleapis.com");
            assert_eq!(Service::Compute.host_behind(endpoint).as_deref(), expected);
        }
    }
}
