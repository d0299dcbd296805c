//! Plain JSON calls, for the few APIs that have no generated client.
//!
//! They fail with the generated clients' error type, so that one classifier serves both.

use google_cloud_gax::error::{Error as ClientError, rpc::Status};
use http::Method;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::clients::{as_credentials_error, off_the_runtime};
use super::tokens::Grant;
use super::{Cloud, Service};
use crate::{Error, ErrorKind, Result};

/// Sends one request. `path` starts with `/` and must already be escaped.
pub async fn send_json(
    cloud: &Cloud,
    service: Service,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Result<Value, ClientError> {
    let grant = cloud.0.authorizer.grant().await.map_err(not_sent)?;
    let url = format!("{}{path}", cloud.endpoint(service));
    cloud.0.clients.http.send(&grant, method, &url, body).await
}

/// The same for a POST whose body is not JSON. Its answer is.
pub async fn post_media(
    cloud: &Cloud,
    service: Service,
    path: &str,
    media_type: &str,
    media: &[u8],
) -> Result<Value, ClientError> {
    let grant = cloud.0.authorizer.grant().await.map_err(not_sent)?;
    let url = format!("{}{path}", cloud.endpoint(service));
    let http = &cloud.0.clients.http;
    let request = http.request(&grant, Method::POST, &url).await?;
    let request = request
        .header(CONTENT_TYPE, media_type)
        .header(CONTENT_LENGTH, media.len());
    Http::exchange(request.body(media.to_vec())).await
}

/// An HTTP client that is made on first use, since that reads the system's certificates.
#[derive(Default)]
pub(super) struct Http(OnceCell<reqwest::Client>);

impl Http {
    pub(super) async fn send(
        &self,
        grant: &Grant,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Value, ClientError> {
        let mut request = self.request(grant, method, url).await?;
        if let Some(body) = body {
            request = request.json(body);
        }
        Self::exchange(request).await
    }

    async fn request(
        &self,
        grant: &Grant,
        method: Method,
        url: &str,
    ) -> Result<RequestBuilder, ClientError> {
        let client = self
            .0
            .get_or_try_init(|| new_client(reqwest::Client::builder()))
            .await;
        let request = client.map_err(not_sent)?.request(method, url);
        Ok(request.headers(grant.headers().map_err(not_sent)?))
    }

    async fn exchange(request: RequestBuilder) -> Result<Value, ClientError> {
        let answer = request.send().await.map_err(unanswered)?;

        let (status, headers) = (answer.status(), answer.headers().clone());
        let body = answer.bytes().await.map_err(ClientError::io)?;
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(ClientError::deser);
        }
        Err(match Status::try_from(&body) {
            Ok(error) => {
                ClientError::service_with_http_metadata(error, Some(status.as_u16()), None)
            }
            Err(_) => ClientError::http(status.as_u16(), headers, body),
        })
    }
}

pub(super) async fn new_client(settings: reqwest::ClientBuilder) -> Result<reqwest::Client> {
    off_the_runtime(|| {
        settings.build().map_err(|cause| {
            Error::new(ErrorKind::Other, "cannot set up an HTTP client").with_source(cause)
        })
    })
    .await
}

pub(super) fn unanswered(cause: reqwest::Error) -> ClientError {
    match cause.is_connect() {
        true => ClientError::connect(cause),
        false => ClientError::io(cause),
    }
}

fn not_sent(error: Error) -> ClientError {
    ClientError::authentication(as_credentials_error(error))
}
