//! Problems found in a configuration, collected so that all are reported at once.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use crate::Input;
use crate::internal::Validate;

/// Whether a problem stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// The work cannot go on.
    Error,
    /// The work goes on, perhaps not as the author meant.
    Warning,
}

/// Writes the word that it serialises as.
impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The kind of a problem, for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DiagnosticCode {
    /// The file cannot be parsed.
    Syntax,
    /// No field has this name.
    UnknownField,
    /// Valid elsewhere, but this library cannot do it.
    Unsupported,
    /// A required value is absent.
    MissingValue,
    /// A file cannot be read.
    MissingFile,
    /// A value breaks a rule, alone or together with another.
    InvalidValue,
    /// The input is larger than a stated limit.
    Limit,
    /// None of the above.
    #[serde(other)]
    Other,
}

/// Writes the word that it serialises as.
impl fmt::Display for DiagnosticCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One problem and its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    severity: Severity,
    code: DiagnosticCode,
    message: String,
    #[serde(default)]
    path: String,
    #[serde(serialize_with = "as_shown")]
    file: Option<PathBuf>,
    line: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    excerpt: Option<Box<str>>,
}

/// Serde refuses a path that is not Unicode, and the whole report with it.
fn as_shown<S: Serializer>(file: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    let shown = file.as_deref().map(Path::to_string_lossy);
    shown.serialize(serializer)
}

impl Diagnostic {
    /// A problem with the field at `path`, which is empty for the value as a whole.
    pub fn new(
        severity: Severity,
        code: DiagnosticCode,
        path: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            severity,
            code,
            message: message.into(),
            path: path.into(),
            file: None,
            line: None,
            excerpt: None,
        }
    }

    /// Places the problem in a file. Lines count from 1.
    #[must_use]
    pub fn in_file(mut self, file: impl Into<PathBuf>, line: Option<u64>) -> Self {
        self.file = Some(file.into());
        self.line = line;
        self
    }

    /// Adds the text of that line.
    #[must_use]
    pub fn with_excerpt(mut self, excerpt: impl Into<String>) -> Self {
        self.excerpt = Some(excerpt.into().into_boxed_str());
        self
    }

    /// Whether the problem stops the work.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The kind of problem.
    pub fn code(&self) -> DiagnosticCode {
        self.code
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The field, such as `disks[1].size_gb`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The file, if the value came from one.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line in that file, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The text of that line.
    pub fn excerpt(&self) -> Option<&str> {
        self.excerpt.as_deref()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        if self.severity == Severity::Warning {
            f.write_str("warning: ")?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        let mut excerpt = self.excerpt.iter();
        excerpt.try_for_each(|line| write!(f, "\n    | {line}"))
    }
}

/// Every problem found in a configuration, in the order found.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// No problems.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a problem.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Adds an error at `path`.
    pub fn error(&mut self, path: &str, code: DiagnosticCode, message: impl fmt::Display) {
        self.push(Diagnostic::new(
            Severity::Error,
            code,
            path,
            message.to_string(),
        ));
    }

    /// Adds a warning at `path`.
    pub fn warning(&mut self, path: &str, code: DiagnosticCode, message: impl fmt::Display) {
        self.push(Diagnostic::new(
            Severity::Warning,
            code,
            path,
            message.to_string(),
        ));
    }

    /// Adds an [`InvalidValue`](DiagnosticCode::InvalidValue) error at `path`.
    pub fn invalid(&mut self, path: &str, message: impl fmt::Display) {
        self.error(path, DiagnosticCode::InvalidValue, message);
    }

    /// Gives an input's value, or adds its parse error at `path`.
    pub fn take<T>(&mut self, path: &str, input: Input<T>) -> Option<T> {
        self.check(path, &input);
        input.into_result().ok()
    }

    /// Adds the problems of the part at `path`.
    #[doc(hidden)]
    pub fn check(&mut self, path: &str, part: &(impl Validate + ?Sized)) {
        self.within(path, |problems| part.validate(problems));
    }

    /// Runs `checks`, and puts `path` in front of the path of each problem that they add.
    pub fn within<T>(&mut self, path: &str, checks: impl FnOnce(&mut Self) -> T) -> T {
        let earlier = self.0.len();
        let value = checks(self);
        for diagnostic in self.0.iter_mut().skip(earlier) {
            diagnostic.path = join_paths(path, &diagnostic.path);
        }
        value
    }

    /// Builds the value if there is no error, and gives all problems otherwise.
    ///
    /// `build` may use `?` on what [`take`](Self::take) returned. Warnings are dropped with
    /// `self` on success, so a value that keeps them clones them first.
    pub fn finish<T>(mut self, build: impl FnOnce() -> Option<T>) -> Result<T, Self> {
        if self.has_errors() {
            return Err(self);
        }
        build().ok_or_else(|| {
            self.error(
                "",
                DiagnosticCode::MissingValue,
                "a required value is missing",
            );
            self
        })
    }

    /// Whether any problem stops the work.
    pub fn has_errors(&self) -> bool {
        self.iter()
            .any(|problem| problem.severity == Severity::Error)
    }

    /// Whether there is neither an error nor a warning.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of errors and warnings.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The problems, in the order found.
    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.0.iter()
    }
}

fn join_paths(outer: &str, inner: &str) -> String {
    if outer.is_empty() || inner.is_empty() || inner.starts_with('[') {
        format!("{outer}{inner}")
    } else {
        format!("{outer}.{inner}")
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_slice() {
            [] => f.write_str("no problems"),
            [only] => only.fmt(f),
            all => {
                write!(f, "{} problems:", all.len())?;
                all.iter()
                    .try_for_each(|problem| write!(f, "\n  {problem}"))
            }
        }
    }
}

// `main` and `unwrap` print this form, so it is the readable one.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostics {}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, problems: I) {
        self.0.extend(problems);
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(problems: I) -> Self {
        Self(problems.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Diagnostics {
    type Item = &'a Diagnostic;
    type IntoIter = std::slice::Iter<'a, Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
