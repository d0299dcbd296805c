//! What a service's handler is given.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use bytes::Bytes;
use gcp_types::Secret;
use serde_json::Value;

use super::error::{ApiError, status_name};
use super::routes::PathParameters;
use crate::fault::{Effect, Strike};
use crate::world::Shared;

pub(crate) type Reply = Result<Value, ApiError>;

/// Query parameters that every Google API takes, with or without a leading `$`.
const STANDARD_PARAMETERS: [&str; 7] = [
    "alt",
    "apiVersion",
    "prettyPrint",
    "quotaUser",
    "userIp",
    "key",
    ".xgafv",
];

/// One authenticated request to a known method.
#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) shared: Arc<Shared>,
    pub(crate) token: Secret,
    /// Always an object.
    pub(crate) body: Value,
    /// The body as it came, which for an upload is not JSON.
    pub(crate) media: Bytes,
    pub(crate) headers: HeaderMap,
    pub(crate) course: OperationCourse,
    path: PathParameters,
    query: Vec<(String, String)>,
}

impl Call {
    pub(super) fn new(
        shared: Arc<Shared>,
        token: Secret,
        path: PathParameters,
        query: Vec<(String, String)>,
        (body, media): (Value, Bytes),
        headers: HeaderMap,
        course: OperationCourse,
    ) -> Self {
        Self {
            shared,
            token,
            body,
            media,
            headers,
            course,
            path,
            query,
        }
    }

    /// The value of a placeholder of the route; empty if the route has no such placeholder.
    pub(crate) fn path(&self, name: &str) -> &str {
        value_of(&self.path, name).unwrap_or_default()
    }

    pub(crate) fn query(&self, name: &str) -> Option<&str> {
        value_of(&self.query, name)
    }

    /// Refuses query parameters other than `known` and the standard ones.
    pub(crate) fn accept_query(&self, known: &[&str]) -> Result<(), ApiError> {
        let is_known = |name: &str| {
            known.contains(&name) || STANDARD_PARAMETERS.contains(&name.trim_start_matches('$'))
        };
        match self.query.iter().find(|(name, _)| !is_known(name)) {
            None => Ok(()),
            Some((name, _)) => {
                let message = format!(
                    "Invalid JSON payload received. Unknown name \"{name}\": Cannot bind query parameter."
                );
                Err(ApiError::new(400, "invalid", message).status("INVALID_ARGUMENT"))
            }
        }
    }
}

fn value_of<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let (_, value) = pairs.iter().find(|(key, _)| key == name)?;
    Some(value)
}

/// How the operation that a call starts will go.
#[derive(Clone, Debug)]
pub(crate) struct OperationCourse {
    pub(crate) time: Duration,
    strike: Option<Strike>,
}

impl OperationCourse {
    pub(super) fn new(time: Duration, strike: Option<Strike>) -> Self {
        Self { time, strike }
    }

    /// Lasts as long as the operation does, and says whether it must fail.
    pub(crate) async fn run(&self) -> Result<(), OperationFailure> {
        if !self.time.is_zero() {
            tokio::time::sleep(self.time).await;
        }
        let Some(strike) = &self.strike else {
            return Ok(());
        };
        match strike.effect() {
            Effect::FailOperation { code } => {
                return Err(OperationFailure::new(code, strike.message()));
            }
            Effect::StallOperation => strike.lifted().await,
            _ => {}
        }
        Ok(())
    }
}

/// Why an operation ended without its effect.
#[derive(Clone, Debug)]
pub(crate) struct OperationFailure {
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) http_status: u16,
}

impl OperationFailure {
    pub(crate) const STOCKOUT: &str = "ZONE_RESOURCE_POOL_EXHAUSTED";

    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        let http_status = match code {
            "QUOTA_EXCEEDED" | "RESOURCE_OPERATION_RATE_EXCEEDED" | "PERMISSION_DENIED" => 403,
            "RESOURCE_NOT_FOUND" | "NOT_FOUND" => 404,
            "RESOURCE_ALREADY_EXISTS" | "ALREADY_EXISTS" => 409,
            "CONDITION_NOT_MET" | "FAILED_PRECONDITION" => 412,
            "RESOURCE_EXHAUSTED" => 429,
            "INTERNAL_ERROR" | "INTERNAL" => 500,
            "UNAVAILABLE" => 503,
            "DEADLINE_EXCEEDED" => 504,
            _ if code.starts_with(Self::STOCKOUT) => 503,
            _ => 400,
        };
        Self {
            code: code.to_owned(),
            message: message.into(),
            http_status,
        }
    }

    pub(crate) fn is_stockout(&self) -> bool {
        self.code.starts_with(Self::STOCKOUT)
    }

    /// The name of the nearest `google.rpc.Code`.
    pub(crate) fn status_name(&self) -> &'static str {
        if self.is_stockout() || self.code == "QUOTA_EXCEEDED" {
            return "RESOURCE_EXHAUSTED";
        }
        status_name(self.http_status)
    }
}
