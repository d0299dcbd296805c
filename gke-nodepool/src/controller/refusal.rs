//! Why a pass does not reach the cloud.

use gcp_types::{Diagnostics, Error, Severity};

use crate::Reason;

#[derive(Debug)]
pub(super) enum Stop {
    /// For the object's status.
    Refused(Reason, String),
    /// Says nothing about the object, so its status stays as it is.
    Interrupted(Error),
}

impl Stop {
    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self::Refused(Reason::UpdateFailed, message.into())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        use gcp_types::ErrorKind::{Cancelled, Conflict, RateLimit, Timeout, Unavailable};
        match error.kind() {
            Cancelled | Conflict | RateLimit | Timeout | Unavailable => Self::Interrupted(error),
            _ => Self::failed(format!("{error:#}")),
        }
    }
}

impl From<Diagnostics> for Stop {
    fn from(problems: Diagnostics) -> Self {
        let errors = problems.iter().filter(|p| p.severity() == Severity::Error);
        let errors: Vec<String> = errors.map(ToString::to_string).collect();
        Self::failed(errors.join("; "))
    }
}
