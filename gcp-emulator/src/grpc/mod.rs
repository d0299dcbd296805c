//! Unary gRPC. A call is turned into its REST form, so that both share handlers, faults and the log.

mod kms;
mod os_login;
mod secrets;

use std::convert::Infallible;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use serde_json::{Value, json};

use crate::json::text;
use crate::server::ApiError;

const CONTENT_TYPE: &str = "application/grpc";
const LARGEST_MESSAGE: usize = 4 << 20;
const ESCAPED_IN_MESSAGES: &AsciiSet = &CONTROLS.add(b'%');
const ESCAPED_IN_NAMES: &AsciiSet = &ESCAPED_IN_MESSAGES.add(b' ').add(b':').add(b'?').add(b'#');

/// The names of `google.rpc.Code`, in the order of their numbers.
const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// Writes a method's JSON answer as its message.
pub(crate) type Encoder = fn(&Value) -> Vec<u8>;

/// A gRPC call as its method's HTTP rule maps it.
pub(crate) struct RestForm {
    pub(crate) method: &'static str,
    pub(crate) verb: Method,
    pub(crate) path: String,
    pub(crate) query: Vec<(String, String)>,
    pub(crate) body: Value,
    pub(crate) encoder: Encoder,
}

impl RestForm {
    fn new(method: &'static str, verb: Method, name: &str, encoder: Encoder) -> Self {
        Self {
            method,
            verb,
            path: format!("/v1/{}", utf8_percent_encode(name, ESCAPED_IN_NAMES)),
            query: Vec::new(),
            body: json!({}),
            encoder,
        }
    }

    fn suffix(mut self, suffix: &str) -> Self {
        self.path.push_str(suffix);
        self
    }

    /// An empty field is an absent one.
    fn query(mut self, name: &str, value: String) -> Self {
        if !value.is_empty() {
            self.query.push((name.to_owned(), value));
        }
        self
    }
}

pub(crate) fn is_grpc(head: &Parts) -> bool {
    let content_type = head.headers.get(header::CONTENT_TYPE);
    content_type.is_some_and(|name| name.as_bytes().starts_with(CONTENT_TYPE.as_bytes()))
}

pub(crate) async fn read(head: &Parts, body: Body) -> Result<RestForm, ApiError> {
    let frames = axum::body::to_bytes(body, LARGEST_MESSAGE).await;
    let frames = frames.map_err(|error| ApiError::invalid_argument(error.to_string()))?;
    let message = match frames.split_first_chunk::<5>() {
        Some(([0, length @ ..], rest)) if u32::from_be_bytes(*length) as usize == rest.len() => {
            rest
        }
        Some(([1, ..], _)) => return Err(ApiError::unimplemented("compressed gRPC messages")),
        _ => return Err(ApiError::invalid_argument("Expected exactly one message.")),
    };
    let path = head.uri.path();
    let form = match path.rsplit_once('/') {
        Some((os_login::SERVICE, rpc)) => os_login::rest_form(rpc, message)?,
        Some((kms::SERVICE, rpc)) => kms::rest_form(rpc, message, &routing(head))?,
        Some((secrets::SERVICE, rpc)) => secrets::rest_form(rpc, message)?,
        _ => None,
    };
    form.ok_or_else(|| ApiError::unimplemented(format!("the gRPC method {path}")))
}

/// The decoded header by which Google's front end finds a resource's region.
fn routing(head: &Parts) -> String {
    let header = head.headers.get("x-goog-request-params");
    let header = header.map(HeaderValue::as_bytes).unwrap_or_default();
    percent_decode(header).decode_utf8_lossy().into_owned()
}

fn decode<M: prost::Message + Default>(message: &[u8]) -> Result<M, ApiError> {
    M::decode(message).map_err(|error| ApiError::invalid_argument(error.to_string()))
}

/// The response for a REST answer, which may be an error.
pub(crate) fn respond(answer: &Value, encoder: Option<Encoder>) -> Response {
    let content_type = [(header::CONTENT_TYPE, CONTENT_TYPE)];
    let error = &answer["error"];
    let Some(encoder) = encoder.filter(|_| error.is_null()) else {
        let code = CODES.iter().position(|name| error["status"] == *name);
        let message = utf8_percent_encode(text(&error["message"]), ESCAPED_IN_MESSAGES);
        let status = [
            ("grpc-status", code.unwrap_or(2).to_string()),
            ("grpc-message", message.to_string()),
        ];
        return (content_type, status, Body::empty()).into_response();
    };
    let message = encoder(answer);
    let length = u32::try_from(message.len()).unwrap_or(u32::MAX);
    let frame = [&[0][..], &length.to_be_bytes(), &message].concat();
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from_static("0"));
    let trailers = std::future::ready(Some(Ok::<_, Infallible>(trailers)));
    let body = Full::new(Bytes::from(frame)).with_trailers(trailers);
    (content_type, Body::new(body)).into_response()
}
