//! Progress, as data.

use std::fmt;

use gcp_types::internal::open_enum;
use serde::{Deserialize, Serialize};

open_enum! {
    /// How far a blue-green upgrade is. The old nodes are blue, and the new ones green.
    pub enum BlueGreenPhase {
        /// GKE has taken the upgrade on.
        UpdateStarted = "UPDATE_STARTED",
        /// The new nodes are being made.
        CreatingGreenPool = "CREATING_GREEN_POOL",
        /// The old nodes are being closed to new pods.
        CordoningBluePool = "CORDONING_BLUE_POOL",
        /// Pods are being moved off the old nodes.
        DrainingBluePool = "DRAINING_BLUE_POOL",
        /// The pods run on the new nodes, and the old ones are kept for a rollback.
        Soaking = "NODE_POOL_SOAKING",
        /// The old nodes are being deleted. The upgrade can no longer be cancelled.
        DeletingBluePool = "DELETING_BLUE_POOL",
        /// The upgrade is being undone.
        RollbackStarted = "ROLLBACK_STARTED",
    }
}

/// Something that happened while a pool was being changed. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PoolEvent {
    /// A step is about to be sent, or to be taken up again after `attach`.
    #[non_exhaustive]
    StepStarted {
        /// Its place in the plan, from 1.
        step: usize,
        /// The number of steps in the plan.
        steps: usize,
        /// What it does.
        summary: String,
    },
    /// The cluster is busy. The step is sent again once it is free.
    #[non_exhaustive]
    Waiting {
        /// The operation in the way, if GKE named it.
        operation: Option<String>,
    },
    /// A write got no usable answer. The pool is read to find out whether it arrived.
    #[non_exhaustive]
    ReplyLost {
        /// What came in place of an answer.
        cause: String,
    },
    /// GKE has taken the step on.
    #[non_exhaustive]
    OperationStarted {
        /// The operation's id, as `gcloud container operations` takes it.
        operation: String,
    },
    /// A rollout has moved on.
    #[non_exhaustive]
    NodesDone {
        /// The nodes that it has dealt with.
        done: u64,
        /// The nodes that it has to deal with.
        total: u64,
    },
    /// A blue-green upgrade is in another phase. One that is shorter than a poll is missed.
    #[non_exhaustive]
    PhaseReached {
        /// The phase that it is now in.
        phase: BlueGreenPhase,
    },
    /// A replacement has begun its next write, or waits for something else than before.
    #[non_exhaustive]
    Replacing {
        /// What is going on, such as `deleting web`.
        doing: String,
    },
    /// A step has succeeded.
    #[non_exhaustive]
    StepFinished {
        /// Its place in the plan, from 1.
        step: usize,
        /// The number of steps in the plan.
        steps: usize,
    },
}

impl fmt::Display for PoolEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StepStarted {
                step,
                steps,
                summary,
            } => write!(f, "step {step} of {steps}: {summary}"),
            Self::Waiting {
                operation: Some(operation),
            } => write!(f, "the cluster is busy with {operation}; waiting"),
            Self::Waiting { operation: None } => f.write_str("the cluster is busy; waiting"),
            Self::ReplyLost { cause } => write!(f, "{cause}; checking whether it arrived"),
            Self::OperationStarted { operation } => write!(f, "GKE is running {operation}"),
            Self::NodesDone { done, total } => write!(f, "{done} of {total} nodes done"),
            Self::PhaseReached { phase } => write!(f, "blue-green phase {phase}"),
            Self::Replacing { doing } => f.write_str(doing),
            Self::StepFinished { step, steps } => write!(f, "step {step} of {steps} is done"),
        }
    }
}
