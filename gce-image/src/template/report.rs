//! What the caller gets to see: each problem once, and no sensitive value.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Error, Severity};
use serde_json::Value;

use super::TemplateBuild;
use super::description::VariableInput;
use super::host::Host;
use crate::provision::Mask;

const MOST_PROBLEMS: usize = 200;

#[derive(Debug)]
pub(super) struct Reporter {
    host: Arc<Host>,
    var_files: Vec<PathBuf>,
}

impl Reporter {
    pub(super) fn new(host: &Arc<Host>, inputs: &[VariableInput]) -> Self {
        let file = |input: &VariableInput| match input {
            VariableInput::File(path) => Some(path.clone()),
            VariableInput::Text { .. } => None,
        };
        Self {
            host: Arc::clone(host),
            var_files: inputs.iter().filter_map(file).collect(),
        }
    }

    /// A step's mistake is found once for each source that it serves, and is told once.
    pub(super) fn tidy(&self, problems: Diagnostics) -> Diagnostics {
        let mask = Mask::new(self.host.secrets());
        let mut seen = HashSet::new();
        let mut all: Vec<_> = problems.into_iter().collect();
        all.retain(|problem| seen.insert(problem.to_string()));
        let unshown = all.len().saturating_sub(MOST_PROBLEMS);
        if unshown > 0 {
            all.sort_by_key(|problem| problem.severity() != Severity::Error);
            all.truncate(MOST_PROBLEMS);
        }
        let mut shown: Diagnostics = all.iter().map(|one| self.masked(one, &mask)).collect();
        if unshown > 0 {
            let message = format!("{unshown} more problems are not shown");
            shown.warning("", DiagnosticCode::Limit, message);
        }
        shown
    }

    /// Hides the secrets that are known by now. One serves all builds, since making it sorts them.
    pub(super) fn build_masker(&self) -> impl Fn(TemplateBuild) -> TemplateBuild + use<> {
        let mask = Mask::new(self.host.secrets());
        move |mut build| {
            build.name = mask.text(&build.name);
            build.options = masked_json(build.options, &mask);
            build
        }
    }

    pub(super) fn mask_error(&self, error: Error) -> Error {
        Mask::new(self.host.secrets()).error(error)
    }

    fn masked(&self, problem: &Diagnostic, mask: &Mask) -> Diagnostic {
        let (path, message) = (mask.text(problem.path()), mask.text(problem.message()));
        let masked = Diagnostic::new(problem.severity(), problem.code(), path, message);
        let Some(file) = problem.file() else {
            return masked;
        };
        let masked = masked.in_file(file, problem.line());
        // A var file's line may hold a secret that was never read, or is spelt with escapes.
        let is_var_file = self.var_files.iter().any(|known| known == file)
            || file.to_string_lossy().contains(".pkrvars.");
        let is_safe = !is_var_file && !self.host.has_refused_secret();
        match problem.excerpt().filter(|_| is_safe) {
            Some(excerpt) => masked.with_excerpt(mask.text(excerpt)),
            None => masked,
        }
    }
}

fn masked_json(value: Value, mask: &Mask) -> Value {
    match value {
        Value::String(text) => mask.text(&text).into(),
        Value::Array(items) => items
            .into_iter()
            .map(|item| masked_json(item, mask))
            .collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, value)| (mask.text(&name), masked_json(value, mask)))
            .collect(),
        Value::Number(number) => match mask.text(&number.to_string()) {
            shown if shown == number.to_string() => number.into(),
            masked => masked.into(),
        },
        other => other,
    }
}
