//! GKE's refusals.

use std::fmt::Display;

use crate::server::ApiError;

pub(super) fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new(400, "badRequest", message)
}

/// Refuses the request as invalid unless `holds`.
pub(super) fn require(holds: bool, message: impl Display) -> Result<(), ApiError> {
    if holds {
        Ok(())
    } else {
        Err(invalid(message.to_string()))
    }
}

pub(super) fn failed_precondition(message: impl Into<String>) -> ApiError {
    ApiError::new(400, "failedPrecondition", message).status("FAILED_PRECONDITION")
}

pub(super) fn not_found(what: impl Display) -> ApiError {
    ApiError::new(404, "notFound", format!("Not found: {what}."))
}

pub(super) fn pool_not_found(name: &str) -> ApiError {
    not_found(format_args!("node pool \"{name}\" not found"))
}
