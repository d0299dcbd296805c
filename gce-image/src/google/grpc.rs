//! A channel for gcloud-sdk's clients. Its own would connect at once, and ignore proxies.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use gcloud_sdk::tonic::codegen::{self, Body as _, BoxFuture, StdError, http};
use gcloud_sdk::tonic::{Request, Response, Status, body::Body};
use gcp_types::internal::{GrpcAnswer, grpc_refusal, send_grpc};
use gcp_types::{Cloud, Service};
use google_cloud_gax::error::Error as ClientError;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Carries unary calls to one service. It costs nothing to make: the cloud has the connection.
#[derive(Clone, Debug)]
pub(super) struct Channel {
    cloud: Cloud,
    service: Service,
}

impl Channel {
    pub(super) fn new(cloud: &Cloud, service: Service) -> Self {
        let cloud = cloud.clone();
        Self { cloud, service }
    }
}

impl codegen::Service<http::Request<Body>> for Channel {
    type Response = GrpcAnswer;
    type Error = StdError;
    type Future = BoxFuture<GrpcAnswer, StdError>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), StdError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let Self { cloud, service } = self.clone();
        Box::pin(async move {
            let (head, mut body) = request.into_parts();
            let mut frames = Vec::new();
            while let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
                frames.extend(frame?.into_data().unwrap_or_default());
            }
            Ok(send_grpc(&cloud, service, head.uri.path(), head.headers, frames).await?)
        })
    }
}

/// A request with the header that tells Google's front end which resource `field` names.
pub(super) fn routed<T>(field: &str, name: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    let routing = format!("{field}={}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    if let Ok(routing) = routing.parse() {
        let headers = request.metadata_mut();
        headers.insert("x-goog-request-params", routing);
    }
    request
}

/// A generated client's result, as the retry loop takes it.
pub(super) fn answer<T>(result: Result<Response<T>, Status>) -> Result<T, ClientError> {
    result.map(Response::into_inner).map_err(|status| {
        // A status that the server sent has no cause; tonic makes the others from a broken link.
        match std::error::Error::source(&status) {
            None => grpc_refusal(status.code().into(), status.message()),
            Some(_) => ClientError::io(status),
        }
    })
}
