//! Calls to REST APIs. They fail with the error type of Google's crates, as gRPC calls do, so that
//! one classifier serves all.

use google_cloud_gax::error::{Error as ClientError, rpc::Status};
use http::Method;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST};
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::classify::CHECK_THE_ROUTE;
use super::clients::as_credentials_error;
use super::{Cloud, Service};
use crate::{Error, ErrorKind, Result};

/// Many times a full page of any list that we ask for.
const MAX_ANSWER_MIB: usize = 64;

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
    start_request(cloud, service, &cloud.endpoint(service), method, path).await
}

/// A request with the cloud's token and quota project, at an endpoint such as a regional one.
pub async fn start_request(
    cloud: &Cloud,
    service: Service,
    endpoint: &str,
    method: Method,
    path: &str,
) -> Result<RequestBuilder, ClientError> {
    let grant = cloud.0.authorizer.grant().await;
    let headers = grant.and_then(|grant| grant.headers()).map_err(not_sent)?;
    let client = cloud.0.clients.http(endpoint).await.map_err(not_sent)?;
    let request = client.request(method, format!("{endpoint}{path}"));
    Ok(match service.host_behind(endpoint) {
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
    read_answer(request.send().await.map_err(unanswered)?).await
}

/// The JSON of a success, or the refusal.
pub async fn read_answer<T: DeserializeOwned>(mut answer: Response) -> Result<T, ClientError> {
    let (status, headers) = (answer.status(), std::mem::take(answer.headers_mut()));
    let body = read_body(answer).await?;
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(ClientError::deser);
    }
    let body = body.into();
    Err(match Status::try_from(&body) {
        Ok(error) => ClientError::service_with_http_metadata(error, Some(status.as_u16()), None),
        Err(_) => ClientError::http(status.as_u16(), headers, body),
    })
}

async fn read_body(mut answer: Response) -> Result<Vec<u8>, ClientError> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(unanswered)? {
        if body.len() + chunk.len() > MAX_ANSWER_MIB << 20 {
            let message = format!("the answer is larger than {MAX_ANSWER_MIB} MiB");
            let error = Error::new(ErrorKind::Other, message).with_advice(CHECK_THE_ROUTE);
            return Err(ClientError::deser(error.with_unknown_outcome()));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// A failure to send a request or to read its answer.
pub fn unanswered(cause: reqwest::Error) -> ClientError {
    // An upload's URL is itself a credential.
    let cause = cause.without_url();
    match cause.is_connect() {
        true => ClientError::connect(cause),
        false => ClientError::io(cause),
    }
}

fn not_sent(error: Error) -> ClientError {
    ClientError::authentication(as_credentials_error(error))
}
