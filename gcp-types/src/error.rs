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

impl ErrorKind {
    /// Whether the same work may succeed later with nothing changed: `RateLimit`, `Busy`,
    /// `Unavailable`, `Disconnected`, `Stockout` and `Preempted`.
    ///
    /// Look at [`Error::outcome_is_unknown`] too before you repeat a write.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::RateLimit
                | Self::Busy
                | Self::Unavailable
                | Self::Disconnected
                | Self::Stockout
                | Self::Preempted
        )
    }
}

/// Writes the word that it serialises as.
impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A failure: what was tried, why it failed and, where we know, what to do next.
///
/// Match on [`kind`](Self::kind); the text is for people and may change. An underlying error is
/// in [`source`](std::error::Error::source), and the alternate form `{:#}` prints it too.
///
/// It serialises as `kind`, `message`, `advice`, `reason`, `http_status`, `outcome_is_unknown` and
/// `diagnostics`, without the underlying error.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    advice: Option<String>,
    reason: Option<String>,
    http_status: Option<u16>,
    outcome_is_unknown: bool,
    diagnostics: Option<Diagnostics>,
    #[serde(skip)]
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

    /// Turns any error, or a text, into one of kind `Other`, as in `.map_err(Error::other)?`.
    ///
    /// The message is its text with that of its causes. An `Error` stays as it is.
    pub fn other(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        match cause.into().downcast() {
            Ok(ours) => *ours,
            Err(cause) => Self::saying(ErrorKind::Other, &*cause),
        }
    }

    fn saying(kind: ErrorKind, cause: &dyn std::error::Error) -> Self {
        let chain = std::iter::successors(Some(cause), |cause| cause.source());
        let texts: Vec<_> = chain.map(ToString::to_string).collect();
        Self::new(kind, texts.join(": "))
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

/// Of kind `Io`, unless it only carries an `Error`. Name the file with [`Error::context`].
impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        cause
            .downcast()
            .unwrap_or_else(|cause| Self::saying(ErrorKind::Io, &cause))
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
    fn foreign_errors_keep_their_words_and_ours_their_kind() {
        #[derive(Debug, thiserror::Error)]
        #[error("bad settings")]
        struct Outer(#[source] std::io::Error);
        let io = || std::io::Error::other("disk full");
        let ours = || Error::new(ErrorKind::Quota, "no CPUs");

        for (error, shown) in [
            (Error::from(io()), "[Io] disk full"),
            (Error::other(Outer(io())), "[Other] bad settings: disk full"),
            (Error::other("plain"), "[Other] plain"),
            (Error::other(ours()), "[Quota] no CPUs"),
            (std::io::Error::other(ours()).into(), "[Quota] no CPUs"),
        ] {
            assert_eq!(format!("{error:?}"), shown);
        }
    }

    #[test]
    fn all_but_the_source_serialises() {
        let error = Error::new(ErrorKind::RateLimit, "refused")
            .with_advice("wait")
            .with_reason("rateLimitExceeded")
            .with_http_status(403)
            .with_unknown_outcome()
            .with_source("a cause");
        assert_eq!(
            serde_json::to_value(error).unwrap(),
            serde_json::json!({
                "kind": "rate-limit", "message": "refused", "advice": "wait",
                "reason": "rateLimitExceeded", "http_status": 403, "outcome_is_unknown": true,
                "diagnostics": null,
            })
        );

        let mut problems = Diagnostics::new();
        problems.invalid("zone", "no such zone");
        let json = serde_json::to_value(Error::from(problems)).unwrap();
        assert_eq!(json["diagnostics"][0]["path"], "zone");
    }

    #[test]
    fn kinds_and_codes_print_as_they_serialise() {
        assert_eq!(ErrorKind::InvalidInput.to_string(), "invalid-input");
        assert_eq!(format!("{:<4}|", ErrorKind::Io), "io  |");
        assert_eq!(crate::Severity::Warning.to_string(), "warning");
        assert_eq!(
            crate::DiagnosticCode::MissingFile.to_string(),
            "missing-file"
        );
    }

    #[test]
    fn a_kind_from_a_newer_release_reads_as_other() {
        let kind: ErrorKind = serde_json::from_str(r#""eclipse""#).unwrap();
        assert_eq!(kind, ErrorKind::Other);
    }
}
