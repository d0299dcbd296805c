//! Refusals, in the shape that Google gives them.

use std::fmt;

use axum::http::StatusCode;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    pub(crate) http_status: u16,
    pub(crate) message: String,
    reason: String,
    status: Option<&'static str>,
    details: Option<Box<Value>>,
}

impl ApiError {
    pub(crate) fn new(
        http_status: u16,
        reason: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            http_status,
            message: message.into(),
            reason: reason.into(),
            status: None,
            details: None,
        }
    }

    pub(crate) fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(400, "badRequest", message)
    }

    pub(crate) fn unimplemented(what: impl fmt::Display) -> Self {
        let message = format!("gcp-emulator does not implement {what}.");
        Self::new(501, "notImplemented", message)
    }

    /// Sets the `google.rpc.Code` name, where the HTTP status alone does not give it.
    pub(crate) fn status(mut self, status: &'static str) -> Self {
        self.status = Some(status);
        self
    }

    pub(crate) fn details(mut self, details: Value) -> Self {
        self.details = Some(Box::new(details));
        self
    }

    pub(super) fn into_answer(self, path: &str) -> (StatusCode, Value) {
        let is_rate_limit = self.reason.ends_with("ateLimitExceeded");
        let domain = if is_rate_limit {
            "usageLimits"
        } else {
            "global"
        };
        let mut error = json!({
            "code": self.http_status,
            "message": self.message,
            "errors": [{"message": self.message, "domain": domain, "reason": self.reason}],
        });
        // Compute's own errors carry no status name; those of Google's front end do.
        let is_named = !path.starts_with("/compute/") || self.http_status == 401;
        let default = is_named.then(|| match self.reason.as_str() {
            "aborted" | "ABORTED" => "ABORTED",
            _ => status_name(self.http_status),
        });
        if let Some(status) = self.status.or(default) {
            error["status"] = status.into();
        }
        if let Some(details) = self.details {
            error["details"] = *details;
        }
        let status = StatusCode::from_u16(self.http_status);
        (
            status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
            json!({"error": error}),
        )
    }
}

/// What seeding and the other calls of the Rust API report.
impl From<ApiError> for gcp_types::Error {
    fn from(error: ApiError) -> Self {
        let kind = match error.http_status {
            404 => gcp_types::ErrorKind::NotFound,
            409 => gcp_types::ErrorKind::Conflict,
            501 => gcp_types::ErrorKind::Unsupported,
            _ => gcp_types::ErrorKind::InvalidInput,
        };
        Self::new(kind, error.message)
    }
}

pub(super) fn status_name(http_status: u16) -> &'static str {
    match http_status {
        400 => "INVALID_ARGUMENT",
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        409 => "ALREADY_EXISTS",
        412 => "FAILED_PRECONDITION",
        429 => "RESOURCE_EXHAUSTED",
        500 => "INTERNAL",
        501 => "UNIMPLEMENTED",
        502 | 503 => "UNAVAILABLE",
        504 => "DEADLINE_EXCEEDED",
        _ => "UNKNOWN",
    }
}
