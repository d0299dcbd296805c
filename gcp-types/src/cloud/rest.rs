//! Calls to REST APIs. They fail with the error type of Google's crates, as gRPC calls do, so that
//! one classifier serves all.

use google_cloud_gax::error::{Error as ClientError, rpc::Status};
use http::Method;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::clients::as_credentials_error;
use super::{Cloud, Service};
use crate::{Error, Result};

/// Sends one request. `path` starts with `/` and must already be escaped.
pub async fn send_json(
    cloud: &Cloud,
    service: Service,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Result<Value, ClientError> {
    let request = start(cloud, service, method.clone(), path).await?;
    answer_to(with_json(request, &method, body)).await
}

/// The same for a POST whose body is not JSON. Its answer is.
pub async fn post_media(
    cloud: &Cloud,
    service: Service,
    path: &str,
    media_type: &str,
    media: &[u8],
) -> Result<Value, ClientError> {
    let request = start(cloud, service, Method::POST, path).await?;
    let request = request
        .header(CONTENT_TYPE, media_type)
        .header(CONTENT_LENGTH, media.len());
    answer_to(request.body(media.to_vec())).await
}

pub(super) async fn start(
    cloud: &Cloud,
    service: Service,
    method: Method,
    path: &str,
) -> Result<RequestBuilder, ClientError> {
    let grant = cloud.0.authorizer.grant().await;
    let headers = grant.and_then(|grant| grant.headers()).map_err(not_sent)?;
    let client = cloud.0.clients.http().await.map_err(not_sent)?;
    let endpoint = cloud.endpoint(service);
    let request = client.request(method, format!("{endpoint}{path}"));
    Ok(match service.host_behind(&endpoint) {
        Some(host) => request.headers(headers).header(HOST, host),
        None => request.headers(headers),
    })
}

pub(super) fn with_json(
    request: RequestBuilder,
    method: &Method,
    body: Option<&Value>,
) -> RequestBuilder {
    match body {
        Some(body) => request.json(body),
        // Google answers 411 to a POST that states no length.
        None if method == Method::POST => request.header(CONTENT_LENGTH, 0),
        None => request,
    }
}

pub(super) async fn answer_to<T: DeserializeOwned>(
    request: RequestBuilder,
) -> Result<T, ClientError> {
    let body = body_of_success(request).await?;
    serde_json::from_slice(body.as_ref()).map_err(ClientError::deser)
}

async fn body_of_success(request: RequestBuilder) -> Result<impl AsRef<[u8]>, ClientError> {
    let mut answer = request.send().await.map_err(unanswered)?;
    let (status, headers) = (answer.status(), std::mem::take(answer.headers_mut()));
    let body = answer.bytes().await.map_err(ClientError::io)?;
    if status.is_success() {
        return Ok(body);
    }
    Err(match Status::try_from(&body) {
        Ok(error) => ClientError::service_with_http_metadata(error, Some(status.as_u16()), None),
        Err(_) => ClientError::http(status.as_u16(), headers, body),
    })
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
