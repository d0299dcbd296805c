//! The HTTP clients that all users of a [`Cloud`](super::Cloud) share.

use std::net::IpAddr;
use std::time::Duration;

use google_cloud_gax::error::CredentialsError;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Url};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::{Error, ErrorKind, Result};

/// All gRPC calls share one connection, so a dead one must be noticed.
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// Each read in flight has a connection of its own. This many are far beyond Google's quota.
const READS_AT_ONCE: usize = 64;

pub(super) struct Clients {
    http: ByRoute,
    grpc: ByRoute,
    reads: Semaphore,
}

impl Default for Clients {
    fn default() -> Self {
        Self {
            http: ByRoute::default(),
            grpc: ByRoute::default(),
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
    pub(super) async fn http(&self, url: &str) -> Result<&Client> {
        self.http.get(url, || Client::builder().http1_only()).await
    }

    pub(super) async fn grpc(&self, url: &str) -> Result<&Client> {
        let settings = || {
            Client::builder()
                .http2_prior_knowledge()
                .http2_keep_alive_interval(PING_INTERVAL)
        };
        self.grpc.get(url, settings).await
    }
}

/// Each is made on first use, since that reads the system's certificates.
#[derive(Default)]
struct ByRoute {
    direct: OnceCell<Client>,
    by_environment: OnceCell<Client>,
}

impl ByRoute {
    async fn get(&self, url: &str, settings: fn() -> ClientBuilder) -> Result<&Client> {
        if is_plain_loopback(url) {
            made(&self.direct, move || settings().no_proxy()).await
        } else {
            made(&self.by_environment, settings).await
        }
    }
}

/// As the emulator's endpoint is. A proxy could not reach it, and would read the token.
fn is_plain_loopback(url: &str) -> bool {
    let is_loopback = |host: &str| match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host == "localhost",
    };
    url.starts_with("http://")
        && Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(is_loopback))
}

async fn made(
    slot: &OnceCell<Client>,
    settings: impl FnOnce() -> ClientBuilder + Send + 'static,
) -> Result<&Client> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_http_to_this_machine_avoids_the_proxy() {
        for (url, is_direct) in [
            ("http://127.0.0.1:8080", true),
            ("http://127.4.0.2/v1/projects", true),
            ("http://[::1]:8080", true),
            ("http://localhost:8080", true),
            ("http://localhost.example", false),
            ("http://127.0.0.1.example", false),
            ("http://10.0.0.1", false),
            ("https://127.0.0.1", false),
        ] {
            assert_eq!(is_plain_loopback(url), is_direct, "{url}");
        }
    }
}
