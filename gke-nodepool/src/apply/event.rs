//! Progress, as data.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that happened while a pool was being changed. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PoolEvent {
    /// A step is about to be sent.
    #[non_exhaustive]
    StepStarted {
        /// Its place in the plan, from 1.
        number: usize,
        /// The number of steps in the plan.
        total: usize,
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
    /// A step has succeeded.
    #[non_exhaustive]
    StepFinished {
        /// Its place in the plan, from 1.
        number: usize,
        /// The number of steps in the plan.
        total: usize,
    },
}

impl fmt::Display for PoolEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StepStarted {
                number,
                total,
                summary,
            } => write!(f, "step {number} of {total}: {summary}"),
            Self::Waiting {
                operation: Some(operation),
            } => write!(f, "the cluster is busy with {operation}; waiting"),
            Self::Waiting { operation: None } => f.write_str("the cluster is busy; waiting"),
            Self::ReplyLost { cause } => write!(f, "{cause}; checking whether it arrived"),
            Self::OperationStarted { operation } => write!(f, "GKE is running {operation}"),
            Self::NodesDone { done, total } => write!(f, "{done} of {total} nodes done"),
            Self::StepFinished { number, total } => write!(f, "step {number} of {total} is done"),
        }
    }
}
