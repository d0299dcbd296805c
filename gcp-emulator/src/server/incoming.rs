//! A request as the routes take it, whichever protocol brought it.

use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::Method;
use axum::http::request::Parts;
use serde_json::{Value, json};

use super::{ApiError, Routes};
use crate::grpc::{self, Encoder};

const LARGEST_BODY: usize = 10 << 20;

pub(super) struct Incoming {
    pub(super) verb: Method,
    pub(super) path: String,
    pub(super) query: Vec<(String, String)>,
    /// As JSON, and as it came.
    pub(super) body: Result<(Value, Bytes), ApiError>,
    /// Set for a gRPC call that could be read.
    pub(super) encoder: Option<Encoder>,
}

impl Incoming {
    pub(super) async fn read(head: &Parts, body: Body, routes: &Routes) -> Self {
        if !grpc::is_grpc(head) {
            return Self::as_sent(head, read_body(body, head.uri.path()).await);
        }
        let form = match grpc::read(head, body).await {
            Ok(form) => form,
            Err(error) => return Self::as_sent(head, Err(error)),
        };
        let found = routes.find(&form.verb, &form.path);
        if found.is_none_or(|(route, _)| route.name != form.method) {
            let error = ApiError::invalid_argument("The resource's name is malformed.");
            return Self::as_sent(head, Err(error));
        }
        Self {
            verb: form.verb,
            path: form.path,
            query: form.query,
            body: Ok((form.body, Bytes::new())),
            encoder: Some(form.encoder),
        }
    }

    fn as_sent(head: &Parts, body: Result<(Value, Bytes), ApiError>) -> Self {
        let query = Query::try_from_uri(&head.uri).map(|Query(pairs)| pairs);
        Self {
            verb: head.method.clone(),
            path: head.uri.path().to_owned(),
            query: query.unwrap_or_default(),
            body,
            encoder: None,
        }
    }
}

async fn read_body(body: Body, path: &str) -> Result<(Value, Bytes), ApiError> {
    let invalid = |cause: String| {
        let message = format!("Invalid JSON payload received. {cause}");
        ApiError::new(400, "parseError", message).status("INVALID_ARGUMENT")
    };
    let bytes = axum::body::to_bytes(body, LARGEST_BODY)
        .await
        .map_err(|error| invalid(error.to_string()))?;
    if path.starts_with("/upload/") || bytes.trim_ascii().is_empty() {
        return Ok((json!({}), bytes));
    }
    match serde_json::from_slice(&bytes) {
        Ok(object @ Value::Object(_)) => Ok((object, bytes)),
        Ok(_) => Err(invalid("Root element must be a message.".into())),
        Err(error) => Err(invalid(error.to_string())),
    }
}
