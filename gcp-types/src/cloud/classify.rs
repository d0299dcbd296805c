//! Turns Google's many shapes of failure into one [`Error`] with a kind.

use google_cloud_gax::error::Error as ClientError;
use google_cloud_gax::error::rpc::{Code, Status, StatusDetails};

use crate::{Error, ErrorKind};

/// The kind of a refused request or a failed operation.
///
/// `reason` is Google's code in either spelling (`quotaExceeded`, `QUOTA_EXCEEDED`), or empty.
pub fn classify(http_status: Option<u16>, reason: &str, message: &str) -> ErrorKind {
    let reason = reason.replace('_', "").to_ascii_lowercase();
    kind_from_message(&reason, message)
        .or_else(|| kind_from_reason(&reason))
        .or_else(|| http_status.map(kind_from_status))
        .unwrap_or(ErrorKind::Other)
}

/// The cases in which Google gives one code to different troubles, and only the text tells.
fn kind_from_message(reason: &str, message: &str) -> Option<ErrorKind> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    match reason {
        "failedprecondition" if says(&["incompatible operation", "is currently"]) => {
            Some(ErrorKind::Busy)
        }
        "conditionnotmet" | "failedprecondition" if says(&["constraints/"]) => {
            Some(ErrorKind::Permission)
        }
        "forbidden" | "permissiondenied" | "resourceexhausted"
            if says(&["Insufficient regional quota", "Insufficient project quota"]) =>
        {
            Some(ErrorKind::Quota)
        }
        _ if says(&["GCE_STOCKOUT", "ZONE_RESOURCE_POOL_EXHAUSTED"]) => Some(ErrorKind::Stockout),
        _ if says(&["GCE_QUOTA_EXCEEDED"]) => Some(ErrorKind::Quota),
        _ => None,
    }
}

fn kind_from_reason(reason: &str) -> Option<ErrorKind> {
    Some(match reason {
        "ratelimitexceeded" | "userratelimitexceeded" | "resourceoperationrateexceeded" => {
            ErrorKind::RateLimit
        }
        "quotaexceeded" | "gcequotaexceeded" => ErrorKind::Quota,
        "zoneresourcepoolexhausted" | "zoneresourcepoolexhaustedwithdetails" | "gcestockout" => {
            ErrorKind::Stockout
        }
        "resourceinusebyanotherresource" | "resourcenotready" | "clusteralreadyhasoperation" => {
            ErrorKind::Busy
        }
        "notfound" | "resourcenotfound" => ErrorKind::NotFound,
        "alreadyexists" | "resourcealreadyexists" | "conditionnotmet" | "aborted" => {
            ErrorKind::Conflict
        }
        "permissiondenied" => ErrorKind::Permission,
        "invalidargument" => ErrorKind::InvalidInput,
        "internalerror" | "internal" | "unavailable" => ErrorKind::Unavailable,
        _ => return None,
    })
}

pub(super) fn kind_from_status(status: u16) -> ErrorKind {
    match status {
        400 => ErrorKind::InvalidInput,
        401 => ErrorKind::Unauthenticated,
        403 => ErrorKind::Permission,
        404 => ErrorKind::NotFound,
        409 | 412 => ErrorKind::Conflict,
        429 => ErrorKind::RateLimit,
        501 => ErrorKind::Unsupported,
        408 | 500..=599 => ErrorKind::Unavailable,
        _ => ErrorKind::Other,
    }
}

/// The error for a refused request or a failed operation, with its kind, code and advice.
pub fn api_error(http_status: Option<u16>, reason: &str, message: &str) -> Error {
    let kind = classify(http_status, reason, message);
    let text = match (http_status, reason) {
        (None, "") => message.to_owned(),
        (None, reason) => format!("{message} ({reason})"),
        (Some(status), "") => format!("{message} ({status})"),
        (Some(status), reason) => format!("{message} ({status} {reason})"),
    };
    let mut error = Error::new(kind, text.trim_start());
    if let Some(status) = http_status {
        error = error.with_http_status(status);
    }
    if !reason.is_empty() {
        error = error.with_reason(reason);
    }
    match advice(kind) {
        Some(advice) => error.with_advice(advice),
        None => error,
    }
}

fn advice(kind: ErrorKind) -> Option<&'static str> {
    Some(match kind {
        ErrorKind::Unauthenticated => "renew the credentials; a fixed access token lasts an hour",
        ErrorKind::Permission => {
            "check the caller's IAM roles, the organisation's policies, and that the API is enabled"
        }
        ErrorKind::Quota => "free some of that quota or ask for more; zones of a region share it",
        ErrorKind::Stockout => "try another zone or machine type, or try later",
        ErrorKind::RateLimit => {
            "make fewer calls at once, or give the retry policy a later deadline"
        }
        _ => return None,
    })
}

pub(super) fn from_client_error(error: ClientError) -> Error {
    if let Some(ours) = cause::<Error>(&error) {
        return ours.clone();
    }
    let http_status = error.http_status_code();
    let answer = match (error.status(), http_status) {
        (Some(status), _) => api_error(http_status, reason(status), &status.message),
        (None, Some(status)) => {
            foreign_answer(status, error.http_payload().map_or(&[], |body| body))
        }
        (None, None) => return no_answer(error),
    };
    // A server error may come after the work was done.
    match answer.kind() {
        ErrorKind::Unavailable => answer.with_unknown_outcome(),
        _ => answer,
    }
}

fn reason(status: &Status) -> &str {
    let detailed = status.details.iter().find_map(|detail| match detail {
        StatusDetails::ErrorInfo(info) if !info.reason.is_empty() => Some(info.reason.as_str()),
        _ => None,
    });
    match detailed {
        Some(reason) => reason,
        None if status.code == Code::Unknown => "",
        None => status.code.name(),
    }
}

pub(super) const CHECK_THE_ROUTE: &str = "check the endpoint, and any proxy on the way to it";

/// An error that is not in Google's format, such as a proxy's HTML page.
fn foreign_answer(status: u16, body: &[u8]) -> Error {
    let kind = match kind_from_status(status) {
        // It says nothing of the resource, which a caller would take to be gone.
        ErrorKind::NotFound | ErrorKind::Conflict => ErrorKind::Other,
        kind => kind,
    };
    let message = format!(
        "HTTP {status} with a body that is no API error: {:?}",
        excerpt(body)
    );
    Error::new(kind, message)
        .with_http_status(status)
        .with_advice(CHECK_THE_ROUTE)
}

pub(super) fn excerpt(body: &[u8]) -> String {
    let start = String::from_utf8_lossy(body.get(..1024).unwrap_or(body));
    start
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(200)
        .collect()
}

fn no_answer(error: ClientError) -> Error {
    let is_cut_off = cause::<serde_json::Error>(&error).is_some_and(serde_json::Error::is_eof);
    let failure = if error.is_connect() {
        Error::new(ErrorKind::Unavailable, "cannot connect").with_advice(CHECK_THE_ROUTE)
    } else if error.is_binding() || error.is_serialization() {
        Error::new(ErrorKind::InvalidInput, "the request cannot be written")
    } else if error.is_deserialization() && !is_cut_off {
        Error::new(ErrorKind::Other, "the answer is not the API's JSON")
            .with_advice(CHECK_THE_ROUTE)
            .with_unknown_outcome()
    } else {
        Error::new(ErrorKind::Unavailable, "the answer was lost or cut off").with_unknown_outcome()
    };
    // The client's own text repeats that of its cause, so only the innermost one is kept.
    match causes(&error).last() {
        Some(root) => failure.with_source(root.to_string()),
        None => failure,
    }
}

fn causes(error: &ClientError) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(std::error::Error::source(error), |cause| cause.source())
}

fn cause<T: std::error::Error + 'static>(error: &ClientError) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;
    use super::*;

    #[test]
    fn each_known_failure_has_its_kind() {
        let cases = [
            (404, "notFound", "", NotFound),
            (409, "alreadyExists", "", Conflict),
            (409, "ABORTED", "", Conflict),
            (
                412,
                "conditionNotMet",
                "Supplied fingerprint does not match",
                Conflict,
            ),
            (
                412,
                "conditionNotMet",
                "Constraint constraints/compute.x violated",
                Permission,
            ),
            (
                403,
                "forbidden",
                "Required 'compute.images.get' permission",
                Permission,
            ),
            (
                403,
                "forbidden",
                "Insufficient regional quota to satisfy request",
                Quota,
            ),
            (403, "quotaExceeded", "", Quota),
            (403, "QUOTA_EXCEEDED", "", Quota),
            (
                403,
                "rateLimitExceeded",
                "Quota exceeded for quota metric",
                RateLimit,
            ),
            (403, "RESOURCE_OPERATION_RATE_EXCEEDED", "", RateLimit),
            (
                429,
                "RESOURCE_EXHAUSTED",
                "concurrent operations quota",
                RateLimit,
            ),
            (
                503,
                "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS",
                "",
                Stockout,
            ),
            (400, "resourceInUseByAnotherResource", "", Busy),
            (400, "CLUSTER_ALREADY_HAS_OPERATION", "", Busy),
            (
                400,
                "failedPrecondition",
                "running incompatible operation op-1",
                Busy,
            ),
            (
                400,
                "FAILED_PRECONDITION",
                "Operation op-1 is currently upgrading",
                Busy,
            ),
            (
                400,
                "failedPrecondition",
                "Workload Identity is not enabled",
                InvalidInput,
            ),
            (401, "authError", "", Unauthenticated),
            (501, "", "", Unsupported),
            (503, "backendError", "", Unavailable),
        ];
        for (status, reason, message, kind) in cases {
            assert_eq!(
                classify(Some(status), reason, message),
                kind,
                "{reason}: {message}"
            );
        }
    }
}
