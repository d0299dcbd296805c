//! The HTTP clients that all users of a [`Cloud`](super::Cloud) share.

use std::time::Duration;

use google_cloud_gax::error::CredentialsError;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use tokio::sync::OnceCell;

use crate::{Error, ErrorKind, Result};

/// Without pings, every retry would go to a connection that has died in silence.
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// Each is made on first use, since that reads the system's certificates.
#[derive(Default)]
pub(super) struct Clients {
    plain: OnceCell<Client>,
    unshared: OnceCell<Client>,
    grpc: OnceCell<Client>,
}

impl Clients {
    pub(super) async fn plain(&self) -> Result<&Client> {
        made(&self.plain, Client::builder).await
    }

    /// Gives each request a connection of its own. HTTP/2 has no upgrades, and a hundred long
    /// polls would take all the streams of its one connection.
    pub(super) async fn unshared(&self) -> Result<&Client> {
        made(&self.unshared, || Client::builder().http1_only()).await
    }

    pub(super) async fn grpc(&self) -> Result<&Client> {
        made(&self.grpc, || Client::builder().http2_prior_knowledge()).await
    }
}

async fn made(slot: &OnceCell<Client>, settings: fn() -> ClientBuilder) -> Result<&Client> {
    let make = move || {
        let settings = settings()
            .user_agent(concat!("gcp-types/", env!("CARGO_PKG_VERSION")))
            .http2_keep_alive_interval(PING_INTERVAL)
            .redirect(Policy::none());
        settings.build().map_err(|cause| {
            Error::new(ErrorKind::Other, "cannot set up an HTTP client").with_source(cause)
        })
    };
    slot.get_or_try_init(|| off_the_runtime(make)).await
}

/// Runs set-up work that reads files, such as certificates and keys, on a blocking thread.
pub(super) async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| {
        Error::new(ErrorKind::Other, "set-up was interrupted").with_source(cause)
    })?
}

/// Carries our error in Google's error type; the classifier takes it out again.
pub(super) fn as_credentials_error(error: Error) -> CredentialsError {
    CredentialsError::from_source(false, error)
}
