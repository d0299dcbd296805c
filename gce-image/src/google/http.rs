//! Requests whose headers matter, or whose host is not the service's usual one.

use gcp_types::{Cloud, Error, ErrorKind, Result};
use google_cloud_gax::error::Error as ClientError;
use google_cloud_gax::error::rpc::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// `text` as one part of a path, or as a value in a query.
pub(super) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Making one reads the system's certificates, which blocks.
pub(super) async fn new_client() -> Result<Client> {
    let failure = || Error::new(ErrorKind::Other, "cannot set up an HTTP client");
    let made = tokio::task::spawn_blocking(|| Client::builder().redirect(Policy::none()).build());
    let made = made.await.map_err(|cause| failure().with_source(cause))?;
    made.map_err(|cause| failure().with_source(cause))
}

/// One try. It takes a 308, by which Cloud Storage asks for more, as a success.
pub(super) async fn send(cloud: &Cloud, request: RequestBuilder) -> Result<Response, ClientError> {
    let token = cloud.access_token().await.map_err(ClientError::io)?;
    let answer = request.bearer_auth(token.expose()).send().await;
    // An upload's URL is itself a credential.
    let answer = answer.map_err(|cause| match cause.is_connect() {
        true => ClientError::connect(cause.without_url()),
        false => ClientError::io(cause.without_url()),
    })?;
    let status = answer.status();
    if status.is_success() || status == StatusCode::PERMANENT_REDIRECT {
        return Ok(answer);
    }
    let headers = answer.headers().clone();
    let body = answer.bytes().await.map_err(broken)?;
    Err(match Status::try_from(&body) {
        Ok(error) => ClientError::service_with_http_metadata(error, Some(status.as_u16()), None),
        Err(_) => ClientError::http(status.as_u16(), headers, body),
    })
}

pub(super) async fn json(answer: Response) -> Result<Value, ClientError> {
    let body = answer.bytes().await.map_err(broken)?;
    serde_json::from_slice(&body).map_err(ClientError::deser)
}

fn broken(cause: reqwest::Error) -> ClientError {
    ClientError::io(cause.without_url())
}
