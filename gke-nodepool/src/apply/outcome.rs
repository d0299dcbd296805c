//! How applying a plan ended.

use std::fmt;
use std::ops::Deref;

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use super::InProgress;
use crate::{ObservedPool, Plan, PlanStep};

/// What became of each step of a plan. It prints as one line for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    format_version: FormatVersion,
    done: Vec<PlanStep>,
    failed: Option<PlanStep>,
    unfinished: Option<PlanStep>,
    not_started: Vec<PlanStep>,
}

impl StepReport {
    fn empty() -> Self {
        Self {
            format_version: FormatVersion,
            done: Vec::new(),
            failed: None,
            unfinished: None,
            not_started: Vec::new(),
        }
    }

    pub(super) fn new(plan: &Plan, done: usize) -> Self {
        let mut steps = plan.steps().iter().cloned();
        Self {
            done: steps.by_ref().take(done).collect(),
            not_started: steps.collect(),
            ..Self::empty()
        }
    }

    pub(super) fn with_next_failed(mut self) -> Self {
        self.failed = self.take_next();
        self
    }

    pub(super) fn with_next_unfinished(mut self) -> Self {
        self.unfinished = self.take_next();
        self
    }

    fn take_next(&mut self) -> Option<PlanStep> {
        (!self.not_started.is_empty()).then(|| self.not_started.remove(0))
    }

    /// The steps that succeeded, in their order.
    pub fn done(&self) -> &[PlanStep] {
        &self.done
    }

    /// The step that was refused, or whose operation ended with an error.
    pub fn failed(&self) -> Option<&PlanStep> {
        self.failed.as_ref()
    }

    /// The step that was sent and whose end was not seen. GKE may still be at work on it.
    pub fn unfinished(&self) -> Option<&PlanStep> {
        self.unfinished.as_ref()
    }

    /// The steps that GKE has not taken on, in their order.
    pub fn not_started(&self) -> &[PlanStep] {
        &self.not_started
    }
}

impl fmt::Display for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = [
            ("done", self.done.as_slice()),
            ("failed", self.failed.as_slice()),
            ("unfinished", self.unfinished.as_slice()),
            ("not started", self.not_started.as_slice()),
        ];
        let lines = groups
            .iter()
            .flat_map(|(state, steps)| steps.iter().map(move |step| format!("{state}: {step}")));
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// A plan that was carried out to its end. It dereferences to the pool as it then was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    format_version: FormatVersion,
    pool: ObservedPool,
    steps: StepReport,
}

impl Applied {
    pub(super) fn new(pool: ObservedPool, steps: StepReport) -> Self {
        Self {
            format_version: FormatVersion,
            pool,
            steps,
        }
    }

    /// The pool, read after the last step.
    pub fn pool(&self) -> &ObservedPool {
        &self.pool
    }

    /// The same, without the steps.
    pub fn into_pool(self) -> ObservedPool {
        self.pool
    }

    /// The plan's steps, all of them done.
    pub fn steps(&self) -> &StepReport {
        &self.steps
    }
}

impl Deref for Applied {
    type Target = ObservedPool;

    fn deref(&self) -> &ObservedPool {
        &self.pool
    }
}

/// What [`Action::return_after`](crate::Action::return_after) and
/// [`Action::return_at_soak`](crate::Action::return_at_soak) end with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[must_use = "the plan may not have been carried out to its end"]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "one is made per rollout, and a box would burden each match"
)]
pub enum ApplyOutcome {
    /// Every step is done.
    Done(Applied),
    /// GKE finishes the step that it has. The others wait for [`NodePools::attach`](crate::NodePools::attach).
    InProgress(InProgress),
}

impl From<Applied> for ApplyOutcome {
    fn from(applied: Applied) -> Self {
        Self::Done(applied)
    }
}

/// Why a plan was not carried out to its end, and how far it got.
///
/// It converts into an [`Error`] whose text lists the steps too, if any was begun.
/// It serialises with a `formatVersion`, as `error`, `steps` and `inProgress`. The last two have
/// the values of any registry headers.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplyError {
    format_version: FormatVersion,
    error: Error,
    steps: Box<StepReport>,
    in_progress: Option<Box<InProgress>>,
}

impl ApplyError {
    pub(super) fn new(error: Error, steps: StepReport, in_progress: Option<InProgress>) -> Self {
        let begun = steps.done.len() + steps.failed.iter().chain(&steps.unfinished).count();
        // The message already names the only step of a plan.
        let is_news = begun > 0 && begun + steps.not_started.len() > 1;
        Self {
            format_version: FormatVersion,
            error: if is_news {
                error.with_detail(&steps)
            } else {
                error
            },
            steps: Box::new(steps),
            in_progress: in_progress.map(Box::new),
        }
    }

    pub(super) fn unless_out_of_time(self) -> Result<ApplyOutcome, Self> {
        match self.in_progress {
            Some(handle) if self.error.kind() == ErrorKind::Timeout => {
                Ok(ApplyOutcome::InProgress(*handle))
            }
            _ => Err(self),
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// The failure, with Google's code and our advice.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The steps that are done, the one that failed or is unfinished, and those not started.
    pub fn steps(&self) -> &StepReport {
        &self.steps
    }

    /// The handle to go on with, if only the wait has ended: by cancellation, by the time limit, or
    /// because GKE could not be asked about a step that was sent.
    pub fn in_progress(&self) -> Option<&InProgress> {
        self.in_progress.as_deref()
    }
}

impl fmt::Display for ApplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl fmt::Debug for ApplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl std::error::Error for ApplyError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl From<Error> for ApplyError {
    fn from(error: Error) -> Self {
        Self::new(error, StepReport::empty(), None)
    }
}

impl From<ApplyError> for Error {
    fn from(failure: ApplyError) -> Self {
        failure.error
    }
}
