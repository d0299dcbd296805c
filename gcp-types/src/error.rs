//! The error type that every crate of the family returns.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Diagnostics, InvalidValue};

/// A result whose error is this family's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms that a caller acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value was refused, by us or by Google. Sending it again will not help.
    InvalidInput,
    /// The resource does not exist.
    NotFound,
    /// Something that the resource needs does not exist, such as a node pool's cluster.
    MissingDependency,
    /// The name is taken, or the resource changed since it was read.
    Conflict,
    /// The credentials or the login were not accepted.
    Unauthenticated,
    /// The caller may not do this, by IAM or by an organisation policy.
    Permission,
    /// A quota on resources is used up.
    Quota,
    /// The zone has no capacity. Another zone may have.
    Stockout,
    /// Google took a Spot or preemptible VM away.
    Preempted,
    /// Too many requests, for longer than the retry policy allows.
    RateLimit,
    /// Another operation holds the resource.
    Busy,
    /// A deadline passed. Work that Google had accepted may still finish.
    Timeout,
    /// The caller cancelled.
    Cancelled,
    /// The other side could not be reached, or failed in a way that may pass.
    Unavailable,
    /// The connection to a guest was lost.
    Disconnected,
    /// A guest showed a host key that is not the expected one.
    HostKey,
    /// A command ran and reported failure.
    CommandFailed,
    /// A plan would do more to running nodes than the caller allowed.
    ConsentRequired,
    /// The request is valid, but this library or the other side cannot do it.
    Unsupported,
    /// A file could not be read or written.
    Io,
    /// None of the above.
    #[serde(other)]
    Other,
}

/// A failure: what was tried, why it failed and, where we know, what to do next.
///
/// Match on [`kind`](Self::kind); the text is for people and may change. An underlying error is
/// in [`source`](std::error::Error::source), and the alternate form `{:#}` prints it too.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    advice: Option<String>,
    reason: Option<String>,
    http_status: Option<u16>,
    outcome_is_unknown: bool,
    diagnostics: Option<Diagnostics>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Makes an error, for instance in your own provisioner or token source.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            advice: None,
            reason: None,
            http_status: None,
            outcome_is_unknown: false,
            diagnostics: None,
            source: None,
        }))
    }

    /// Puts what was being done, such as `creating VM web-1`, in front of the message.
    #[must_use]
    pub fn context(mut self, action: impl fmt::Display) -> Self {
        self.0.message = format!("{action}: {}", self.0.message);
        self
    }

    /// Adds a line, such as a command's last output, below the message.
    #[must_use]
    pub fn with_detail(mut self, line: impl fmt::Display) -> Self {
        self.0.message = format!("{}\n{line}", self.0.message);
        self
    }

    /// Says what to do next, in place of any earlier advice.
    #[must_use]
    pub fn with_advice(mut self, advice: impl Into<String>) -> Self {
        self.0.advice = Some(advice.into());
        self
    }

    /// Attaches the underlying error.
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(Arc::from(source.into()));
        self
    }

    /// Attaches the other side's own code for the failure.
    #[must_use]
    pub fn with_reason(mut self, reason: impl Into<String>) -> Self {
        self.0.reason = Some(reason.into());
        self
    }

    /// Attaches the HTTP status of the answer.
    #[must_use]
    pub fn with_http_status(mut self, status: u16) -> Self {
        self.0.http_status = Some(status);
        self
    }

    /// Records that the request may have taken effect in spite of this error.
    #[must_use]
    pub fn with_unknown_outcome(mut self) -> Self {
        self.0.outcome_is_unknown = true;
        self
    }

    /// Turns a failure to get a token into the failure of a request that was never sent.
    ///
    /// Its kind and status must not pass for the resource's: a vault's "not found" would read as
    /// "the VM is gone".
    #[cfg(feature = "cloud")]
    pub(crate) fn into_token_failure(mut self) -> Self {
        if !matches!(self.0.kind, ErrorKind::Unavailable | ErrorKind::RateLimit) {
            self.0.kind = ErrorKind::Unauthenticated;
        }
        self.0.http_status = None;
        self.0.outcome_is_unknown = false;
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What was tried and why it failed, without the advice.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do next, where we know.
    pub fn advice(&self) -> Option<&str> {
        self.0.advice.as_deref()
    }

    /// Google's own code, such as `rateLimitExceeded` or `ZONE_RESOURCE_POOL_EXHAUSTED`.
    pub fn reason(&self) -> Option<&str> {
        self.0.reason.as_deref()
    }

    /// The HTTP status, if the error is an answer from Google.
    pub fn http_status(&self) -> Option<u16> {
        self.0.http_status
    }

    /// Whether the request may have taken effect, as when its answer was lost.
    pub fn outcome_is_unknown(&self) -> bool {
        self.0.outcome_is_unknown
    }

    /// The problems one by one, if the error comes from validation.
    pub fn diagnostics(&self) -> Option<&Diagnostics> {
        self.0.diagnostics.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        if f.alternate() {
            let causes = std::iter::successors(std::error::Error::source(self), |e| e.source());
            for cause in causes {
                write!(f, ": {cause}")?;
            }
        }
        match &self.0.advice {
            Some(advice) => write!(f, "\nhelp: {advice}"),
            None => Ok(()),
        }
    }
}

// `main` and `unwrap` print this form, so it is the readable one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{:?}] {self:#}", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

impl From<Diagnostics> for Error {
    fn from(diagnostics: Diagnostics) -> Self {
        let mut error = Self::new(ErrorKind::InvalidInput, diagnostics.to_string());
        error.0.diagnostics = Some(diagnostics);
        error
    }
}

impl From<InvalidValue> for Error {
    fn from(invalid: InvalidValue) -> Self {
        Self::new(ErrorKind::InvalidInput, invalid.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_reads_from_action_to_cause_to_advice() {
        let error = Error::new(ErrorKind::Io, "cannot open setup.sh")
            .with_source(std::io::Error::other("no such file"))
            .with_advice("check the path")
            .context("step 2");

        assert_eq!(
            error.to_string(),
            "step 2: cannot open setup.sh\nhelp: check the path"
        );
        assert_eq!(
            format!("{error:?}"),
            "[Io] step 2: cannot open setup.sh: no such file\nhelp: check the path"
        );
    }

    #[test]
    fn a_kind_from_a_newer_release_reads_as_other() {
        let kind: ErrorKind = serde_json::from_str(r#""eclipse""#).unwrap();
        assert_eq!(kind, ErrorKind::Other);
    }
}
