//! What went wrong, before it is known where.

use std::path::Path;

use gcp_types::{Diagnostic, DiagnosticCode, Severity};

/// A problem that has no place yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) code: DiagnosticCode,
    pub(crate) message: String,
}

impl Fault {
    pub(crate) fn new(code: DiagnosticCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, message }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(DiagnosticCode::InvalidValue, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(DiagnosticCode::Limit, message)
    }

    /// For a problem with a file as a whole.
    pub(crate) fn in_file(self, path: &Path) -> Diagnostic {
        Diagnostic::new(Severity::Error, self.code, "", self.message).in_file(path, None)
    }
}
