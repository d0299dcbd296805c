//! What Google has done to a VM by itself.

use gcp_types::Result;
use gcp_types::internal::ComputeRequest;
use google_cloud_compute_v1::model::Operation;

use super::{Compute, operations_beside};
use crate::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interruption {
    Preempted,
    /// Its host failed, or was taken down for maintenance.
    HostEvent,
}

impl Compute {
    /// The first interruption of the latest VM of this name, which may be gone.
    pub(crate) async fn interruption(&self, vm: &Resource) -> Result<Option<Interruption>> {
        let operations = self.operations_on_latest(vm).await?;
        Ok(operations
            .iter()
            .find_map(|operation| match operation.operation_type.as_deref()? {
                "compute.instances.preempted" => Some(Interruption::Preempted),
                "compute.instances.hostError" | "compute.instances.terminateOnHostMaintenance" => {
                    Some(Interruption::HostEvent)
                }
                _ => None,
            }))
    }

    /// Whether a caller or its run limit has stopped that VM, as opposed to its own guest, since
    /// it was last started.
    pub(crate) async fn was_told_to_stop(&self, vm: &Resource) -> Result<bool> {
        let operations = self.operations_on_latest(vm).await?;
        let last = |kinds: &[&str]| {
            let is_meant = |operation: &&Operation| {
                kinds.contains(&operation.operation_type.as_deref().unwrap_or_default())
            };
            operations.iter().filter(is_meant).map(begun).max()
        };
        Ok(last(&["stop", "compute.instances.deferredStop"])
            > last(&["start", "startWithEncryptionKey"]))
    }

    async fn operations_on_latest(&self, vm: &Resource) -> Result<Vec<Operation>> {
        let mut operations = self.operations_on(vm).await?;
        let is_insert =
            |operation: &&Operation| operation.operation_type.as_deref() == Some("insert");
        let inserts = operations.iter().filter(is_insert);
        let latest = inserts.max_by_key(|operation| begun(operation));
        let id = latest.and_then(|operation| operation.target_id);
        operations.retain(|operation| id.is_none() || operation.target_id == id);
        Ok(operations)
    }

    async fn operations_on(&self, vm: &Resource) -> Result<Vec<Operation>> {
        // A valid name holds nothing that a pattern would read as more than text.
        let filter = format!("targetLink eq \".*/instances/{}\"", vm.name());
        let request = ComputeRequest::get(operations_beside(vm)).query("filter", filter);
        let action = format!("listing the operations on {vm}");
        request.list(&self.cloud, &action).await
    }
}

fn begun(operation: &Operation) -> Option<jiff::Timestamp> {
    operation.insert_time.as_deref()?.parse().ok()
}
