//! The transport under generated gRPC clients, with the proxy and TLS settings of every other call.
//!
//! Failures take the REST clients' error type, so that one classifier serves both.

use google_cloud_gax::error::Error as ClientError;
use google_cloud_gax::error::rpc::{Code, Status};
use http::header::{CONTENT_TYPE, HeaderMap};

use super::classify::from_client_error;
use super::rest::unanswered;
use super::{Cloud, Service};
use crate::Result;

/// An answer whose messages and trailers are still to be read.
pub type GrpcAnswer = http::Response<reqwest::Body>;

/// Sends one request, and connects first if need be. `frames` are its length-prefixed messages.
pub async fn send_grpc(
    cloud: &Cloud,
    service: Service,
    path: &str,
    headers: HeaderMap,
    frames: Vec<u8>,
) -> Result<GrpcAnswer> {
    let endpoint = cloud.endpoint(service);
    let client = cloud.0.clients.grpc(&endpoint).await?;
    let request = client
        .post(format!("{endpoint}{path}"))
        .headers(headers)
        .headers(cloud.0.authorizer.grant().await?.headers()?)
        .body(frames);
    let sent = request.send().await;
    let mut answer = sent.map_err(|cause| from_client_error(unanswered(cause)))?;

    let content_type = answer.headers().get(CONTENT_TYPE);
    if content_type.is_some_and(|name| name.as_bytes().starts_with(b"application/grpc")) {
        return Ok(answer.into());
    }
    let (status, headers) = (answer.status().as_u16(), answer.headers().clone());
    let start = answer.chunk().await.ok().flatten().unwrap_or_default();
    Err(from_client_error(ClientError::http(status, headers, start)))
}

/// A gRPC status, as the same API would have given it by REST.
pub fn grpc_refusal(code: i32, message: &str) -> ClientError {
    let code = Code::from(code);
    let http_status = match code {
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => 400,
        Code::Unauthenticated => 401,
        Code::PermissionDenied => 403,
        Code::NotFound => 404,
        Code::AlreadyExists | Code::Aborted => 409,
        Code::ResourceExhausted => 429,
        Code::Unimplemented => 501,
        // Our own cancelling drops the call, so this one comes from a server that is going away.
        Code::Unavailable | Code::Cancelled => 503,
        Code::DeadlineExceeded => 504,
        _ => 500,
    };
    let status = Status::default().set_code(code).set_message(message);
    ClientError::service_with_http_metadata(status, Some(http_status), None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind::*;

    #[test]
    fn each_status_has_its_kind_and_says_whether_the_call_may_have_worked() {
        let cases = [
            (1, Unavailable),
            (2, Unavailable),
            (3, InvalidInput),
            (4, Unavailable),
            (5, NotFound),
            (6, Conflict),
            (7, Permission),
            (8, RateLimit),
            (9, InvalidInput),
            (10, Conflict),
            (12, Unsupported),
            (13, Unavailable),
            (14, Unavailable),
            (16, Unauthenticated),
            (99, Unavailable),
        ];
        for (code, kind) in cases {
            let error = from_client_error(grpc_refusal(code, "no"));
            assert_eq!(error.kind(), kind, "{code}");
            assert_eq!(error.outcome_is_unknown(), kind == Unavailable, "{code}");
        }
    }
}
