//! The calls to Google. No other module knows a URL.

mod clusters;
mod compute;
mod container;
mod gate;
mod operation;
mod polling;
mod writes;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use gcp_types::internal::with_retry_deadline;
use gcp_types::{Cloud, Error, ErrorKind, ProjectId, Result};

pub(crate) use compute::{Group, Hardware, Place};
pub(crate) use gate::Gate;
pub(crate) use operation::{Operation, OperationName, coded_failure};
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
    /// The only projects that GKE is called for, if there is such a list.
    projects: Option<Arc<BTreeSet<ProjectId>>>,
}

impl Google {
    pub(crate) fn new(cloud: &Cloud) -> Self {
        Self {
            cloud: cloud.clone(),
            polls: Arc::default(),
            api_version: "v1",
            gates: Vec::new(),
            projects: None,
        }
    }

    pub(crate) fn confined_to(self, projects: BTreeSet<ProjectId>) -> Self {
        Self {
            projects: Some(Arc::new(projects)),
            ..self
        }
    }

    /// Refuses a resource, given as `projects/P/…`, that is outside this handle's projects.
    pub(crate) fn require_allowed(&self, resource: &str) -> Result<()> {
        let project = resource.split('/').nth(1).unwrap_or_default();
        match &self.projects {
            Some(allowed) if !allowed.iter().any(|it| it.as_str() == project) => {
                let message = format!("this tenant may not use the project {project}");
                Err(Error::new(ErrorKind::Permission, message))
            }
            _ => Ok(()),
        }
    }

    /// Every call to GKE gets its path here, so none gets past the list of projects.
    fn path_to(&self, resource: &str) -> Result<String> {
        self.require_allowed(resource)?;
        Ok(format!("/{}/{resource}", self.api_version))
    }

    /// A handle whose writes ask `gate` after the gates that this one has.
    pub(crate) fn gated(&self, gate: Arc<dyn Gate>) -> Self {
        let mut google = self.clone();
        google.gates.push(gate);
        google
    }

    /// A handle that does not try a refused call again.
    pub(crate) fn without_retries(&self) -> Self {
        Self {
            cloud: with_retry_deadline(&self.cloud, Duration::ZERO),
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
