//! A change that is under way, as data that outlives the process.

use std::fmt;

use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};

use super::pending::Pending;
use super::steps::require_consent;
use super::{BlueGreenPhase, StepReport};
use crate::google::OperationName;
use crate::{Allow, Plan, PoolId};

/// A plan that is partly carried out. [`NodePools::attach`](crate::NodePools::attach) goes on with it.
///
/// It prints as one line, and serialises with a `formatVersion` for another process to read. It
/// holds the consent that was given, so keep it where only those who may give that can write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "Stored")]
pub struct InProgress {
    format_version: FormatVersion,
    pub(super) plan: Plan,
    pub(super) allow: Allow,
    pub(super) steps_done: usize,
    pub(super) pending: Pending,
}

impl InProgress {
    pub(super) fn new(plan: Plan, allow: Allow) -> Self {
        Self {
            format_version: FormatVersion,
            plan,
            allow,
            steps_done: 0,
            pending: Pending::default(),
        }
    }

    pub(super) fn at(self, steps_done: usize, pending: Pending) -> Self {
        Self {
            steps_done,
            pending,
            ..self
        }
    }

    /// The pool that is being changed.
    pub fn pool(&self) -> &PoolId {
        self.plan.pool()
    }

    /// The whole plan, with the steps that are done.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The consent that the remaining steps run under.
    pub fn allow(&self) -> Allow {
        self.allow
    }

    /// The steps that are done, under way and not started.
    pub fn steps(&self) -> StepReport {
        let steps = StepReport::new(&self.plan, self.steps_done);
        match self.pending.is_nothing() {
            true => steps,
            false => steps.with_next_unfinished(),
        }
    }

    /// The id of GKE's operation. There is none between steps, or while the cluster is busy.
    pub fn operation(&self) -> Option<&str> {
        self.pending.operation.as_ref().map(OperationName::as_str)
    }

    /// The phase last seen, if the operation is a blue-green upgrade.
    pub fn phase(&self) -> Option<&BlueGreenPhase> {
        self.pending.phase.as_ref()
    }

    /// The nodes that the operation had dealt with when last seen, if it counts any.
    pub fn nodes_done(&self) -> Option<u64> {
        self.pending.nodes_done
    }

    /// The nodes that the operation has to deal with, if it counts any.
    pub fn nodes_total(&self) -> Option<u64> {
        self.pending.nodes_total
    }
}

impl fmt::Display for InProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (done, total) = (self.steps_done, self.plan.steps().len());
        write!(
            f,
            "{}: in progress, {done} of {total} steps done",
            self.pool()
        )?;
        if let Some(operation) = self.operation() {
            write!(f, ", {operation}")?;
        }
        if let Some(phase) = self.phase() {
            write!(f, ", phase {}", phase.as_str().escape_debug())?;
        }
        match self.nodes_done().zip(self.nodes_total()) {
            Some((done, total)) => write!(f, ", {done} of {total} nodes done"),
            None => Ok(()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    format_version: FormatVersion,
    plan: Plan,
    allow: Allow,
    steps_done: usize,
    pending: Pending,
}

impl TryFrom<Stored> for InProgress {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        let Stored {
            format_version,
            plan,
            allow,
            steps_done,
            pending,
        } = stored;
        let total = plan.steps().len();
        if steps_done > total {
            return Err(format!(
                "stepsDone is {steps_done}, but the plan has only {total}"
            ));
        }
        if steps_done == total && !pending.is_nothing() {
            return Err("pending names a write, but every step of the plan is done".to_owned());
        }
        require_consent(&plan, allow).map_err(|refusal| refusal.message().to_owned())?;
        Ok(Self {
            format_version,
            plan,
            allow,
            steps_done,
            pending,
        })
    }
}
