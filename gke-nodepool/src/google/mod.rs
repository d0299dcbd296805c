//! The calls to Google. No other module knows a URL or a generated client.

mod compute;
mod container;
mod operation;
mod polling;

use std::sync::Arc;

use gcp_types::Cloud;

pub(crate) use operation::Operation;
use polling::PollBudget;
pub(crate) use polling::poll_pause;

/// GKE and Compute Engine, as far as node pools need them.
#[derive(Clone, Debug)]
pub(crate) struct Google {
    cloud: Cloud,
    polls: Arc<PollBudget>,
}

impl Google {
    pub(crate) fn new(cloud: &Cloud) -> Self {
        Self {
            cloud: cloud.clone(),
            polls: Arc::default(),
        }
    }

    pub(crate) fn cloud(&self) -> &Cloud {
        &self.cloud
    }
}
