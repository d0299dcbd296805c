//! Compute Engine's refusals, in its own words.

use std::fmt::Display;

use crate::server::ApiError;

pub(super) fn not_found(path: &str) -> ApiError {
    ApiError::new(
        404,
        "notFound",
        format!("The resource '{path}' was not found"),
    )
}

pub(super) fn already_exists(path: &str) -> ApiError {
    ApiError::new(
        409,
        "alreadyExists",
        format!("The resource '{path}' already exists"),
    )
}

pub(super) fn not_ready(path: &str) -> ApiError {
    ApiError::new(
        400,
        "resourceNotReady",
        format!("The resource '{path}' is not ready"),
    )
}

pub(super) fn disk_in_use(disk: &str, user: &str) -> ApiError {
    let message = format!("The disk resource '{disk}' is already being used by '{user}'");
    ApiError::new(400, "resourceInUseByAnotherResource", message)
}

pub(super) fn invalid(field: &str, value: impl Display, rule: impl Display) -> ApiError {
    let message = format!("Invalid value for field '{field}': '{value}'. {rule}");
    ApiError::new(400, "invalid", message)
}

pub(super) fn required(field: &str) -> ApiError {
    ApiError::new(
        400,
        "required",
        format!("Required field '{field}' not specified"),
    )
}

pub(super) fn bad_request(message: impl Into<String>) -> ApiError {
    ApiError::new(400, "badRequest", message)
}

pub(super) fn stale_fingerprint(of: &str) -> ApiError {
    let message = format!("Supplied fingerprint does not match current {of} fingerprint.");
    ApiError::new(412, "conditionNotMet", message)
}
