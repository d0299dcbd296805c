//! HTTP requests that turn their connection into another protocol, such as WebSocket.

use google_cloud_gax::error::Error as ClientError;
use http::StatusCode;
use http::header::{AUTHORIZATION, CONNECTION, HeaderMap};
use reqwest::{Response, Upgraded};

use super::classify::{CHECK_THE_ROUTE, excerpt, from_client_error, kind_from_status};
use super::tokens::bearer_header;
use super::{Cloud, Service};
use crate::{Error, Result, Secret};

/// Sends one request, by the same proxy and TLS settings as every other call, and returns the
/// answer's headers and the bare connection.
pub async fn upgrade(
    cloud: &Cloud,
    service: Service,
    path: &str,
    query: &[(&str, String)],
    headers: &[(&str, &str)],
    token: &Secret,
) -> Result<(HeaderMap, Upgraded)> {
    let endpoint = cloud.endpoint(service);
    let client = cloud.0.clients.http(&endpoint).await?;
    let mut request = client
        .get(format!("{endpoint}{path}"))
        .query(query)
        .header(CONNECTION, "Upgrade")
        .header(AUTHORIZATION, bearer_header(token)?);
    for &(name, value) in headers {
        request = request.header(name, value);
    }

    let answer = request.send().await.map_err(no_answer)?;
    if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(refusal(answer).await);
    }
    let headers = answer.headers().clone();
    Ok((headers, answer.upgrade().await.map_err(no_answer)?))
}

/// Drops a token that Google refused, and says whether another can be had.
pub async fn forget_token(cloud: &Cloud, refused: &Secret) -> bool {
    cloud.0.authorizer.forget(refused).await
}

fn no_answer(cause: reqwest::Error) -> Error {
    // The query may hold a session's id.
    from_client_error(ClientError::connect(cause.without_url()))
}

async fn refusal(mut answer: Response) -> Error {
    let status = answer.status().as_u16();
    let start = answer.chunk().await.ok().flatten().unwrap_or_default();
    let message = match excerpt(&start).as_str() {
        "" => format!("HTTP {status}"),
        words => format!("HTTP {status}: {words:?}"),
    };
    Error::new(kind_from_status(status), message)
        .with_http_status(status)
        .with_advice(CHECK_THE_ROUTE)
}
