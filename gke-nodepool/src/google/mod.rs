//! The calls to Google. No other module knows a URL.

mod clusters;
mod compute;
mod container;
mod gate;
mod operation;
mod polling;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use gcp_types::{Cloud, RetryPolicy};

pub(crate) use compute::{Group, Hardware, Place};
pub(crate) use gate::Gate;
pub(crate) use operation::{Operation, OperationName};
use polling::PollBudget;
pub(crate) use polling::poll_pause;
pub(crate) use writes::Signal;

use crate::NodePoolSpec;

/// GKE and Compute Engine, as far as node pools need them.
#[derive(Clone, Debug)]
pub(crate) struct Google {
    cloud: Cloud,
    polls: Arc<PollBudget>,
    api_version: &'static str,
    gates: Vec<Arc<dyn Gate>>,
}

impl Google {
    pub(crate) fn new(cloud: &Cloud) -> Self {
        Self {
            cloud: cloud.clone(),
            polls: Arc::default(),
            api_version: "v1",
            gates: Vec::new(),
        }
    }

    /// A handle whose writes ask `gate` after the gates that this one has.
    pub(crate) fn gated(&self, gate: Arc<dyn Gate>) -> Self {
        let mut google = self.clone();
        google.gates.push(gate);
        google
    }

    /// A handle that does not try a refused call again.
    pub(crate) fn without_retries(&self) -> Self {
        let policy = RetryPolicy::builder()
            .deadline(Duration::ZERO)
            .attempt_timeout(self.cloud.retry().attempt_timeout());
        Self {
            cloud: self.cloud.with_retry(policy.build()),
            ..self.clone()
        }
    }

    /// A handle whose calls to GKE go to v1beta1.
    pub(crate) fn beta(&self) -> Self {
        Self {
            api_version: "v1beta1",
            ..self.clone()
        }
    }

    /// A handle for the version of GKE's API that has all the spec's fields.
    pub(crate) fn for_spec(&self, spec: &NodePoolSpec) -> Self {
        match spec.needs_beta() {
            true => self.beta(),
            false => self.clone(),
        }
    }

    pub(crate) fn cloud(&self) -> &Cloud {
        &self.cloud
    }
}
