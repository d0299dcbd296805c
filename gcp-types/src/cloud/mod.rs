//! The handle through which every call to Google goes.

pub(crate) mod call;
pub(crate) mod classify;
mod clients;
pub(crate) mod compute;
mod credentials;
mod endpoints;
mod google_auth;
pub(crate) mod grpc;
mod impersonation;
mod pacer;
mod rate_limit;
pub(crate) mod rest;
mod tokens;
pub(crate) mod upgrade;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use credentials::Credentials;
pub use endpoints::Service;
pub use rate_limit::RateLimit;
pub use tokens::{Token, TokenSource};

use crate::internal::Validate;
use crate::{Diagnostics, Input, ProjectId, Result, RetryPolicy, Secret};
use clients::Clients;
use endpoints::Endpoints;
use pacer::{Lane, Pacer};
use tokens::Authorizer;

/// Who calls Google Cloud, at which addresses, and how patiently.
///
/// Make one and clone it: clones are cheap, and share tokens, connections and the [`RateLimit`].
/// [`with_credentials`](Self::with_credentials) gives a tenant one of its own.
/// Making one sends nothing. Calls go through the proxy in `HTTPS_PROXY`, unless `NO_PROXY` names
/// their host. The manual has more, in the repository's `docs/credentials.md`.
///
/// ```
/// use gcp_types::{Cloud, Credentials};
///
/// # #[tokio::main] async fn main() -> gcp_types::Result<()> {
/// let cloud = Cloud::builder()
///     .credentials(Credentials::access_token("ya29.example"))
///     .quota_project("acme-billing")
///     .build()
///     .await?;
/// # assert_eq!(cloud.access_token().await?.expose(), "ya29.example");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Cloud(Arc<Shared>);

#[derive(Clone)]
struct Shared {
    authorizer: Arc<Authorizer>,
    endpoints: Endpoints,
    retry: RetryPolicy,
    pacer: Option<Arc<Pacer>>,
    lane: Lane,
    ssh_port: u16,
    winrm_http_port: u16,
    winrm_https_port: u16,
    clients: Arc<Clients>,
}

#[bon::bon]
impl Cloud {
    /// Settings for a `Cloud`. All are optional, and [`build`](CloudBuilder::build) checks them.
    #[builder(finish_fn(doc {
        /// Checks the settings and reads the key file, if there is one.
    }))]
    pub async fn new(
        #[builder(field)] service_endpoints: BTreeMap<Service, String>,
        /// Who the caller is. The default is [`Credentials::application_default`].
        #[builder(default = Credentials::application_default())]
        credentials: Credentials,
        /// The project whose API quota the calls use, in place of the one in the credentials.
        #[builder(into)]
        quota_project: Option<Input<ProjectId>>,
        /// One base URL for every service, such as an emulator's.
        #[builder(into)]
        endpoint: Option<String>,
        /// The API domain of a sovereign cloud. The default is `GOOGLE_CLOUD_UNIVERSE_DOMAIN`,
        /// or else `googleapis.com`.
        #[builder(into)]
        universe_domain: Option<String>,
        /// How calls that fail for a passing reason are tried again.
        #[builder(default)]
        retry: RetryPolicy,
        /// How many calls all of this cloud's users may make together. The default is no limit.
        rate_limit: Option<RateLimit>,
        /// The port on which this cloud's VMs take SSH, unless a build names another. The
        /// default is 22; an emulator without root cannot listen there.
        #[builder(default = 22)]
        ssh_port: u16,
        /// The same for WinRM over HTTP. The default is 5985.
        #[builder(default = 5985)]
        winrm_http_port: u16,
        /// The same for WinRM over HTTPS. The default is 5986.
        #[builder(default = 5986)]
        winrm_https_port: u16,
    ) -> Result<Self> {
        let mut problems = Diagnostics::new();
        let endpoints = Endpoints::new(endpoint, service_endpoints, universe_domain, &mut problems);
        let quota_project = quota_project.and_then(|id| problems.take("quota_project", id));
        problems.check("credentials", &credentials);
        problems.check("rate_limit", &rate_limit);
        problems.check("retry", &retry);
        for (path, port) in [
            ("ssh_port", ssh_port),
            ("winrm_http_port", winrm_http_port),
            ("winrm_https_port", winrm_https_port),
        ] {
            if port == 0 {
                problems.invalid(path, "a port is between 1 and 65535");
            }
        }
        let endpoints = problems.finish(|| Some(endpoints))?;

        let authorizer = credentials
            .into_authorizer(&endpoints, quota_project)
            .await?;
        Ok(Self(Arc::new(Shared {
            authorizer: Arc::new(authorizer),
            endpoints,
            retry,
            pacer: rate_limit.map(|limit| Arc::new(Pacer::new(limit))),
            lane: Lane::Work,
            ssh_port,
            winrm_http_port,
            winrm_https_port,
            clients: Arc::default(),
        })))
    }
}

impl<S: cloud_builder::State> CloudBuilder<S> {
    /// The base URL of one service, such as a Private Service Connect address.
    ///
    /// It wins over [`endpoint`](Self::endpoint). The API's own path, such as `/compute/v1/`, may
    /// be there or not.
    pub fn service_endpoint(mut self, service: Service, url: impl Into<String>) -> Self {
        self.service_endpoints.insert(service, url.into());
        self
    }
}

impl Cloud {
    /// Google Cloud with [application default credentials](Credentials::application_default).
    pub async fn from_env() -> Result<Self> {
        Self::builder().build().await
    }

    /// A current access token, for calls that you make yourself.
    pub async fn access_token(&self) -> Result<Secret> {
        Ok(self.0.authorizer.grant().await?.token)
    }

    /// The base URL of `service`, without the API's own path or a final slash.
    pub fn endpoint(&self, service: Service) -> String {
        self.0.endpoints.of(service)
    }

    /// The API domain: `googleapis.com` outside sovereign clouds.
    pub fn universe_domain(&self) -> &str {
        self.0.endpoints.universe_domain()
    }

    /// How calls that fail for a passing reason are tried again.
    pub fn retry(&self) -> &RetryPolicy {
        &self.0.retry
    }

    /// The port on which this cloud's VMs take SSH.
    pub fn ssh_port(&self) -> u16 {
        self.0.ssh_port
    }

    /// The port on which this cloud's VMs take WinRM over HTTP.
    pub fn winrm_http_port(&self) -> u16 {
        self.0.winrm_http_port
    }

    /// The port on which this cloud's VMs take WinRM over HTTPS.
    pub fn winrm_https_port(&self) -> u16 {
        self.0.winrm_https_port
    }

    /// The same cloud, tokens and connections under another retry policy. Fails if its
    /// `attempt_timeout` is zero.
    pub fn with_retry(&self, retry: RetryPolicy) -> Result<Self> {
        let retry = checked("retry", retry)?;
        Ok(self.changed(|shared| shared.retry = retry))
    }

    /// The same cloud, tokens and connections under a new rate limit, which only the result and
    /// what is made from it share. Fails if the limit is 0.
    pub fn with_rate_limit(&self, limit: RateLimit) -> Result<Self> {
        let pacer = Pacer::new(checked("rate_limit", limit)?);
        Ok(self.changed(|shared| shared.pacer = Some(Arc::new(pacer))))
    }

    /// The same endpoints, retry policy, rate limit and quota project under another identity, as
    /// for one tenant's build. The two share no token and no connection.
    ///
    /// Checks the credentials and reads the key file, if there is one.
    pub async fn with_credentials(&self, credentials: Credentials) -> Result<Self> {
        let quota_project = self.0.authorizer.quota_project().cloned();
        let authorizer = checked("credentials", credentials)?
            .into_authorizer(&self.0.endpoints, quota_project)
            .await?;
        Ok(self.changed(|shared| {
            shared.authorizer = Arc::new(authorizer);
            shared.clients = Arc::default();
        }))
    }

    fn changed(&self, change: impl FnOnce(&mut Shared)) -> Self {
        let mut shared = Shared::clone(&self.0);
        change(&mut shared);
        Self(Arc::new(shared))
    }
}

fn checked<T: Validate>(path: &str, setting: T) -> Result<T> {
    let mut problems = Diagnostics::new();
    problems.check(path, &setting);
    Ok(problems.finish(|| Some(setting))?)
}

/// The same cloud, whose calls do not queue behind other work for the rate limit.
pub fn for_clean_up(cloud: &Cloud) -> Cloud {
    cloud.changed(|shared| shared.lane = Lane::CleanUp)
}

/// The same cloud and retry policy but for its deadline. Zero turns retries off.
pub fn with_retry_deadline(cloud: &Cloud, deadline: Duration) -> Cloud {
    cloud.changed(|shared| shared.retry.deadline = deadline)
}

impl fmt::Debug for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cloud")
            .field("endpoints", &self.0.endpoints)
            .field("retry", &self.0.retry)
            .finish_non_exhaustive()
    }
}
