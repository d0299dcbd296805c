//! The options that say who calls Google Cloud, and at which addresses.

use std::collections::BTreeMap;

use gcp_types::{Cloud, Credentials, DiagnosticCode, Result, Service, ServiceAccountEmail};

use crate::template::Settings;
use crate::template::fault::Fault;
use crate::template::place::suggestion;

const IMPERSONATE: &str = "impersonate_service_account";
const VAULT: &str = "vault_gcp_oauth_engine";
const ENDPOINTS: &str = "custom_endpoints";

const SERVICES: [(&str, Service); 6] = [
    ("compute", Service::Compute),
    ("oauth2", Service::OAuth2),
    ("oslogin", Service::OsLogin),
    ("parametermanager", Service::ParameterManager),
    ("secretmanager", Service::SecretManager),
    ("storage", Service::Storage),
];

/// The `Cloud` that a block asks for. Its key file is not read until it connects, since a caller
/// who brings a `Cloud` need not have that file.
#[derive(Clone, Debug, Default)]
pub(crate) struct CloudSettings {
    credentials: Option<Credentials>,
    universe_domain: Option<String>,
    endpoints: BTreeMap<Service, String>,
}

impl CloudSettings {
    pub(crate) fn read(settings: &mut Settings<'_>) -> Self {
        let own = credentials(settings);
        let credentials = match impersonated(settings) {
            Some(account) => {
                let caller = own.unwrap_or_else(Credentials::application_default);
                Some(caller.impersonate(account))
            }
            None => own,
        };
        Self {
            credentials,
            universe_domain: allowed(settings, "universe_domain", "choose endpoints")
                .then(|| settings.text("universe_domain"))
                .flatten(),
            endpoints: endpoints(settings),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.credentials.is_none() && self.universe_domain.is_none() && self.endpoints.is_empty()
    }

    pub(crate) async fn connect(&self) -> Result<Cloud> {
        let mut cloud = Cloud::builder()
            .maybe_credentials(self.credentials.clone())
            .maybe_universe_domain(self.universe_domain.clone());
        for (service, url) in &self.endpoints {
            cloud = cloud.service_endpoint(*service, url);
        }
        cloud.build().await
    }
}

/// Whether the setting is there and may be used. Restricted mode refuses it.
fn allowed(settings: &mut Settings<'_>, name: &str, what: &str) -> bool {
    settings.refuse_if_restricted(name, what);
    settings.has(name) && !settings.host.is_restricted()
}

fn credentials(settings: &mut Settings<'_>) -> Option<Credentials> {
    let mut first = None;
    let mut credentials = None;
    for name in [
        "access_token",
        "credentials_json",
        "credentials_file",
        "account_file",
        VAULT,
    ] {
        // Read before any refusal, so that the refusal's excerpt is masked.
        let given = given_by(settings, name);
        if !allowed(settings, name, "bring credentials") {
            continue;
        }
        if let Some(first) = first {
            settings.invalid(name, format!("{first} gives credentials already"));
        } else if name == VAULT {
            let message = "Vault is not supported; pass a Cloud whose token source asks it";
            settings.report(name, Fault::new(DiagnosticCode::Unsupported, message));
        }
        first = first.or(Some(name));
        credentials = credentials.or(given);
    }
    credentials
}

fn given_by(settings: &mut Settings<'_>, name: &str) -> Option<Credentials> {
    let text = settings.text(name)?;
    let is_json = text.trim_start().starts_with('{');
    match name {
        VAULT => None,
        "access_token" => settings.secret(name).map(Credentials::access_token),
        "credentials_json" => settings.secret(name).map(Credentials::key_json),
        _ if is_json => settings.secret(name).map(Credentials::key_json),
        _ if settings.host.is_restricted() => None,
        _ => settings.path(name).map(Credentials::key_file),
    }
}

fn impersonated(settings: &mut Settings<'_>) -> Option<ServiceAccountEmail> {
    if !allowed(settings, IMPERSONATE, "bring credentials") {
        return None;
    }
    let account = settings.text(IMPERSONATE)?;
    settings.parsed(IMPERSONATE, &account)
}

fn endpoints(settings: &mut Settings<'_>) -> BTreeMap<Service, String> {
    let mut urls = settings.text_map(ENDPOINTS).unwrap_or_default();
    urls.retain(|_, url| !url.is_empty());
    let mut endpoints = BTreeMap::new();
    if urls.is_empty() || !allowed(settings, ENDPOINTS, "choose endpoints") {
        return endpoints;
    }
    for (name, url) in urls {
        match SERVICES.iter().find(|(known, _)| *known == name) {
            None => {
                let hint = suggestion(&name, SERVICES.map(|(known, _)| known));
                settings.warn(ENDPOINTS, format!("no service is called {name:?}{hint}"));
            }
            Some((_, service)) if url.starts_with("https://") || url.starts_with("http://") => {
                endpoints.insert(*service, url);
            }
            Some(_) => {
                let message = format!("{name}: expected https://HOST or http://HOST:PORT");
                settings.invalid(ENDPOINTS, message);
            }
        }
    }
    endpoints
}
