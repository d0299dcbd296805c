//! The HTTP clients that all users of a [`Cloud`](super::Cloud) share.

use std::time::Duration;

use google_cloud_gax::error::CredentialsError;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::{Error, ErrorKind, Result};

/// All gRPC calls share one connection, so a dead one must be noticed.
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// Each read in flight has a connection of its own. This many are far beyond Google's quota.
const READS_AT_ONCE: usize = 64;

/// Each is made on first use, since that reads the system's certificates.
pub(super) struct Clients {
    http: OnceCell<Client>,
    grpc: OnceCell<Client>,
    reads: Semaphore,
}

impl Default for Clients {
    fn default() -> Self {
        Self {
            http: OnceCell::new(),
            grpc: OnceCell::new(),
            reads: Semaphore::new(READS_AT_ONCE),
        }
    }
}

impl Clients {
    /// Keeps a thousand builds that start together from opening five thousand connections.
    pub(super) async fn turn_to_read(&self) -> Option<SemaphorePermit<'_>> {
        self.reads.acquire().await.ok()
    }

    /// HTTP/2 has no upgrades, and a hundred long polls would take all the streams of its one
    /// connection.
    pub(super) async fn http(&self) -> Result<&Client> {
        made(&self.http, || Client::builder().http1_only()).await
    }

    pub(super) async fn grpc(&self) -> Result<&Client> {
        let settings = || {
            Client::builder()
                .http2_prior_knowledge()
                .http2_keep_alive_interval(PING_INTERVAL)
        };
        made(&self.grpc, settings).await
    }
}

async fn made(slot: &OnceCell<Client>, settings: fn() -> ClientBuilder) -> Result<&Client> {
    let make = move || {
        let settings = settings()
            .user_agent(concat!("gcp-types/", env!("CARGO_PKG_VERSION")))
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
