//! Where in which file something stands.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode, Severity};

const LONGEST_EXCERPT: usize = 160;
/// Comparing two names takes the product of their lengths.
const LONGEST_HINTED_NAME: usize = 100;
/// The most of a template's own names to seek a hint among, so that many mistakes take linear time.
pub(crate) const MOST_CANDIDATES: usize = 1000;

/// A file of a template as clean text: UTF-8, with no byte order mark and with LF line ends.
pub(crate) struct SourceFile {
    path: PathBuf,
    text: String,
    line_starts: Vec<usize>,
}

impl SourceFile {
    pub(crate) fn new(path: impl Into<PathBuf>, text: &str) -> Arc<Self> {
        Self::verbatim(path, text.replace("\r\n", "\n"))
    }

    /// For a file whose line ends are part of what it renders.
    pub(crate) fn verbatim(path: impl Into<PathBuf>, text: String) -> Arc<Self> {
        let later_lines = text.match_indices('\n').map(|(at, _)| at + 1);
        Arc::new(Self {
            path: path.into(),
            line_starts: std::iter::once(0).chain(later_lines).collect(),
            text,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The place of these bytes of the text.
    pub(crate) fn at(self: &Arc<Self>, span: Range<usize>) -> Place {
        Place {
            file: Arc::clone(self),
            span,
        }
    }
}

// The text may hold secrets.
impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) file: Arc<SourceFile>,
    pub(crate) span: Range<usize>,
}

impl Place {
    /// Counted from 1.
    pub(crate) fn line(&self) -> usize {
        let starts = &self.file.line_starts;
        starts.partition_point(|start| *start <= self.span.start)
    }

    pub(crate) fn error(&self, code: DiagnosticCode, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::new(Severity::Error, code, "", message))
    }

    pub(crate) fn warning(&self, code: DiagnosticCode, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::new(Severity::Warning, code, "", message))
    }

    /// Gives `problem` this file, line and excerpt.
    pub(crate) fn locate(&self, problem: Diagnostic) -> Diagnostic {
        let line = self.line();
        let start = self.file.line_starts.get(line - 1).copied();
        let rest = start.and_then(|start| self.file.text.get(start..));
        let characters = rest.unwrap_or_default().chars().take_while(|c| *c != '\n');
        // A line that had to be cut could end in half a secret, which no mask would recognise.
        let excerpt: String = characters.take(LONGEST_EXCERPT + 1).collect();
        let problem = problem.in_file(&self.file.path, Some(line as u64));
        match excerpt.chars().count() {
            1..=LONGEST_EXCERPT => problem.with_excerpt(excerpt.trim()),
            _ => problem,
        }
    }
}

/// `; did you mean "x"?` if one of `known` is close to `name`, and otherwise nothing.
pub(crate) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    if name.len() > LONGEST_HINTED_NAME {
        return String::new();
    }
    let name = name.to_lowercase();
    let allowed = (name.len() / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|known| known.len().abs_diff(name.len()) <= allowed)
        .map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, known)| format!("; did you mean {known:?}?"))
        .unwrap_or_default()
}
