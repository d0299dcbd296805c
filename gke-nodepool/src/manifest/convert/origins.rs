//! The way back from a place in a spec's stored form to the place in the manifest.

use std::collections::BTreeMap;

use gcp_types::Diagnostic;

use super::EXTRA_FIELDS;

/// One place, as the manifest and the stored form spell it.
#[derive(Clone)]
pub(super) struct Spot {
    pub(super) manifest: String,
    pub(super) stored: String,
}

impl Spot {
    pub(super) fn root() -> Self {
        Self {
            manifest: "spec".into(),
            stored: String::new(),
        }
    }

    pub(super) fn member(&self, manifest: &str, stored: &str) -> Self {
        Self {
            manifest: join(&self.manifest, manifest),
            stored: join(&self.stored, stored),
        }
    }

    /// The indices differ after an item that was left out.
    pub(super) fn item(&self, manifest: usize, stored: usize) -> Self {
        Self {
            manifest: format!("{}[{manifest}]", self.manifest),
            stored: format!("{}[{stored}]", self.stored),
        }
    }
}

pub(super) fn join(parent: &str, key: &str) -> String {
    match parent {
        "" => key.to_owned(),
        _ => format!("{parent}.{key}"),
    }
}

pub(super) fn annotation_path(name: &str) -> String {
    format!("metadata.annotations.{name}")
}

/// The manifest's path for each stored path that has been read.
#[derive(Default)]
pub(super) struct Origins(BTreeMap<String, String>);

impl Origins {
    pub(super) fn record(&mut self, stored: &str, manifest: &str) {
        self.0.insert(stored.to_owned(), manifest.to_owned());
    }

    /// The manifest's path of the field that is stored at exactly this path.
    pub(super) fn of(&self, stored: &str) -> Option<&str> {
        self.0.get(stored).map(String::as_str)
    }

    /// Moves one of a spec's problems to its place in the manifest.
    pub(super) fn trace(&self, problem: &Diagnostic) -> Diagnostic {
        let stored = problem.path();
        let ends = stored.rmatch_indices(['.', '[']).map(|(end, _)| end);
        let nearest = [stored.len()].into_iter().chain(ends).find_map(|end| {
            let (known, rest) = stored.split_at_checked(end)?;
            Some((self.of(known)?, rest))
        });
        let (path, message) = match nearest {
            Some((origin, _)) if origin == annotation_path(EXTRA_FIELDS) => (
                origin.to_owned(),
                format!("{stored}: {}", problem.message()),
            ),
            Some((origin, rest)) => (format!("{origin}{rest}"), problem.message().to_owned()),
            None if stored.is_empty() => ("spec".into(), problem.message().to_owned()),
            None => (join("spec", stored), problem.message().to_owned()),
        };
        Diagnostic::new(problem.severity(), problem.code(), path, message)
    }
}
