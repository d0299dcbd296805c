//! Wires Google's generated clients to a [`Cloud`].

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use google_cloud_auth::credentials::{
    CacheableResource, Credentials, CredentialsProvider, EntityTag,
};
use google_cloud_gax::client_builder::{ClientBuilder, internal::ClientFactory};
use google_cloud_gax::error::CredentialsError;
use google_cloud_gax::retry_policy::NeverRetry;
use tokio::sync::OnceCell;

use super::rest::Http;
use super::tokens::Authorizer;
use super::{Cloud, Service};
use crate::{Error, ErrorKind, Result};

/// One client of each type, so that all users of a `Cloud` share its connections.
#[derive(Default)]
pub(super) struct ClientCache {
    generated: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    pub(super) http: Http,
    pub(super) grpc: OnceCell<reqwest::Client>,
    pub(super) upgrades: OnceCell<reqwest::Client>,
}

impl ClientCache {
    fn slot<C: Send + Sync + 'static>(&self) -> Arc<OnceCell<C>> {
        let mut slots = self
            .generated
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let slot = slots
            .entry(TypeId::of::<C>())
            .or_insert_with(|| Arc::new(OnceCell::<C>::new()));
        Arc::clone(slot).downcast().unwrap_or_default()
    }
}

/// The cloud's client of one type, as in `client(&cloud, Service::Compute, Images::builder)`.
///
/// Its own retries are off: send through [`Call`](super::call::Call).
pub async fn client<F, C>(
    cloud: &Cloud,
    service: Service,
    builder: fn() -> ClientBuilder<F, Credentials>,
) -> Result<C>
where
    F: ClientFactory<Client = C, Credentials = Credentials> + 'static,
    C: Clone + Send + Sync + 'static,
{
    let make = || {
        let endpoint = cloud.endpoint(service);
        let credentials = CloudCredentials {
            authorizer: Arc::clone(&cloud.0.authorizer),
            universe_domain: cloud.universe_domain().to_owned(),
        };
        let runtime = tokio::runtime::Handle::current();
        off_the_runtime(move || {
            let configured = builder()
                .with_endpoint(endpoint)
                .with_universe_domain(&credentials.universe_domain)
                .with_credentials(credentials)
                .with_retry_policy(NeverRetry);
            runtime.block_on(configured.build()).map_err(|cause| {
                Error::new(
                    ErrorKind::Other,
                    format!("cannot set up a {service:?} client"),
                )
                .with_source(cause)
            })
        })
    };
    cloud
        .0
        .clients
        .slot::<C>()
        .get_or_try_init(make)
        .await
        .cloned()
}

/// Runs set-up work that reads files, such as certificates and keys, on a blocking thread.
pub(super) async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| {
        Error::new(ErrorKind::Other, "set-up was interrupted").with_source(cause)
    })?
}

/// Carries our error through a generated client; the classifier takes it out again.
pub(super) fn as_credentials_error(error: Error) -> CredentialsError {
    CredentialsError::from_source(false, error)
}

struct CloudCredentials {
    authorizer: Arc<Authorizer>,
    universe_domain: String,
}

impl CredentialsProvider for CloudCredentials {
    async fn headers(
        &self,
        _: http::Extensions,
    ) -> Result<CacheableResource<http::HeaderMap>, CredentialsError> {
        let headers = self
            .authorizer
            .grant()
            .await
            .and_then(|grant| grant.headers());
        Ok(CacheableResource::New {
            entity_tag: EntityTag::new(),
            data: headers.map_err(as_credentials_error)?,
        })
    }

    async fn universe_domain(&self) -> Option<String> {
        Some(self.universe_domain.clone())
    }
}

impl fmt::Debug for CloudCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CloudCredentials").finish_non_exhaustive()
    }
}
