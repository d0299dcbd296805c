use std::fmt;

use gcp_types::internal::FormatVersion;
use gcp_types::{ResourceName, Result};
use serde::{Serialize, Serializer};

use super::event::first_line;
use crate::engine::with_leftovers;
use crate::{BuildError, Leftover, Outcome};

pub(super) type BuildResult = Result<Outcome, BuildError>;

/// How each build of a set ended. It prints as a line for each, then the leftovers.
///
/// A build that was never started has an error too: `MissingDependency` if the build that it starts
/// from gave no image, or `Cancelled` if the set was cancelled or failed fast.
///
/// As JSON it has `format_version` and `builds`, each with a `name` and an `outcome` or an `error`.
#[derive(Clone, Debug)]
#[must_use = "builds may have failed"]
pub struct SetReport {
    results: Vec<(ResourceName, BuildResult)>,
    first_failure: Option<ResourceName>,
}

impl SetReport {
    pub(super) fn new(
        results: Vec<(ResourceName, BuildResult)>,
        first_failure: Option<ResourceName>,
    ) -> Self {
        Self {
            results,
            first_failure,
        }
    }

    /// Every build's name and result, in the order in which they were added.
    pub fn results(&self) -> impl Iterator<Item = (&ResourceName, Result<&Outcome, &BuildError>)> {
        let results = self.results.iter();
        results.map(|(name, result)| (name, result.as_ref()))
    }

    /// One build's result, or `None` if the set has no build of that name.
    pub fn get(&self, name: &str) -> Option<Result<&Outcome, &BuildError>> {
        let mut results = self.results();
        results.find_map(|(own, result)| (own.as_str() == name).then_some(result))
    }

    /// What clean-up could not delete, over all builds.
    pub fn leftovers(&self) -> impl Iterator<Item = &Leftover> {
        self.results.iter().flat_map(|(_, result)| match result {
            Ok(outcome) => outcome.leftovers(),
            Err(failure) => failure.leftovers(),
        })
    }

    /// Succeeds if every build did.
    ///
    /// # Errors
    ///
    /// That of the build which failed first, rather than of one that it stopped. The text names all
    /// builds' leftovers.
    pub fn check(&self) -> Result<()> {
        let failures = || (self.results()).filter_map(|(name, result)| Some((name, result.err()?)));
        let first = failures().find(|(name, _)| self.first_failure.as_ref() == Some(*name));
        let Some((name, failure)) = first.or_else(|| failures().next()) else {
            return Ok(());
        };
        let (failed, all) = (failures().count(), self.results.len());
        let context = format!("{failed} of {all} builds did not succeed: {name}");
        let error = failure.error().clone().context(context);
        Err(self
            .results()
            .fold(error, |error, (_, result)| match result {
                Ok(outcome) => with_leftovers(error, Some(outcome.build_id()), outcome.leftovers()),
                Err(failure) => with_leftovers(error, failure.build_id(), failure.leftovers()),
            }))
    }
}

impl Serialize for SetReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let builds = self.results().map(|(name, result)| StoredBuild {
            name,
            outcome: result.ok(),
            error: result.err(),
        });
        let stored = StoredReport {
            format_version: FormatVersion,
            builds: builds.collect(),
        };
        stored.serialize(serializer)
    }
}

#[derive(Serialize)]
struct StoredReport<'a> {
    format_version: FormatVersion,
    builds: Vec<StoredBuild<'a>>,
}

#[derive(Serialize)]
struct StoredBuild<'a> {
    name: &'a ResourceName,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'a Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a BuildError>,
}

impl fmt::Display for SetReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let builds = self.results().map(|(name, result)| match result {
            Ok(outcome) => format!("{name}: {}", first_line(&outcome.to_string())),
            Err(failure) => format!("{name}: {}", first_line(failure.error().message())),
        });
        let leftovers = self.leftovers().map(Leftover::to_string);
        f.write_str(&builds.chain(leftovers).collect::<Vec<_>>().join("\n"))
    }
}
