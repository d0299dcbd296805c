//! Gathers the failures of the checks before a build into one error.

use gcp_types::{Error, ErrorKind, Result};

#[derive(Debug, Default)]
pub(super) struct Mistakes(Vec<Error>);

impl Mistakes {
    pub(super) fn note<T>(&mut self, checked: Result<T>) -> Option<T> {
        checked.map_err(|error| self.0.push(error)).ok()
    }

    pub(super) fn note_all<T>(&mut self, checks: impl IntoIterator<Item = Result<T>>) -> Vec<T> {
        let checks = checks.into_iter();
        checks.filter_map(|checked| self.note(checked)).collect()
    }

    /// Lists every mistake. Any other trouble tends to hit all look-ups alike, and is told once.
    pub(super) fn into_result(self) -> Result<()> {
        let (mut errors, troubles): (Vec<_>, Vec<_>) = self.0.into_iter().partition(is_mistake);
        errors.extend(troubles.into_iter().next());
        let kind = match errors.as_slice() {
            [] => return Ok(()),
            [only] => return Err(only.clone()),
            [first, ..] => first.kind(),
        };
        let lines: Vec<_> = errors.iter().flat_map(problems_in).collect();
        let heading = Error::new(kind, format!("{} problems:", lines.len()));
        Err(lines.iter().fold(heading, |all, line| {
            all.with_detail(format!("  {line}").replace('\n', "\n    "))
        }))
    }
}

fn problems_in(error: &Error) -> Vec<String> {
    match error.diagnostics() {
        Some(problems) => problems.iter().map(ToString::to_string).collect(),
        None => vec![error.to_string()],
    }
}

/// Whether the caller has to change something before another try can succeed.
pub(super) fn is_mistake(error: &Error) -> bool {
    use ErrorKind::{Conflict, InvalidInput, NotFound, Permission};
    matches!(
        error.kind(),
        Conflict | InvalidInput | NotFound | Permission
    )
}
