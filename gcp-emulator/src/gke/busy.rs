//! Keeping a cluster busy from a test.

use std::sync::Arc;

use gcp_types::Result;

use super::operation::{Ending, Operation, Work};
use super::path::ClusterPath;
use crate::Emulator;
use crate::world::Shared;

impl Emulator {
    /// Starts a control plane upgrade, as GKE may at any time. Until it is finished, every change
    /// to the cluster's pools is refused with `message`.
    ///
    /// # Errors
    /// If the cluster is missing.
    #[doc(hidden)]
    pub fn start_cluster_operation(
        &self,
        cluster: &str,
        message: BusyMessage,
    ) -> Result<ClusterOperation> {
        let cluster = ClusterPath::parse(cluster)?;
        let operation = Operation::new(&cluster, None, "UPGRADE_MASTER", Work::Cluster(message));
        let name = operation.name.clone();
        self.shared
            .world()
            .gke
            .cluster(&cluster)?
            .running
            .push(operation);
        Ok(ClusterOperation {
            shared: self.shared.clone(),
            cluster,
            name,
        })
    }

    /// Sets how many operations may run in a cluster at once; one more gets a 429. The default is 100.
    ///
    /// # Errors
    /// If the cluster is missing.
    #[doc(hidden)]
    pub fn limit_cluster_operations(&self, cluster: &str, limit: usize) -> Result<()> {
        self.shared
            .world()
            .gke
            .cluster(&ClusterPath::parse(cluster)?)?
            .operation_limit = limit;
        Ok(())
    }
}

/// How GKE words its refusal while a cluster is busy. Both are a 400 `FAILED_PRECONDITION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BusyMessage {
    /// "Cluster is running incompatible operation …", with the reason `CLUSTER_ALREADY_HAS_OPERATION`.
    IncompatibleOperation,
    /// The older "Operation … is currently upgrading cluster …", with no details.
    CurrentlyUpgrading,
}

/// An operation that keeps a cluster busy. Dropping this handle leaves it running.
#[must_use = "the cluster stays busy until `finish` is called"]
pub struct ClusterOperation {
    shared: Arc<Shared>,
    cluster: ClusterPath,
    name: String,
}

impl ClusterOperation {
    /// The name that refusals quote and `operations.get` takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Ends the operation successfully.
    pub fn finish(self) {
        self.shared
            .world()
            .end_gke_operation(&self.cluster, &self.name, &Ending::Done);
    }
}

impl std::fmt::Debug for ClusterOperation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClusterOperation")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
