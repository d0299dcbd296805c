//! What Google has done to a VM by itself.

use gcp_types::Result;
use gcp_types::internal::Call;
use google_cloud_compute_v1::model::Operation;

use super::{Compute, address};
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
        let operations = self.operations_on(vm).await?;
        let is_insert =
            |operation: &&Operation| operation.operation_type.as_deref() == Some("insert");
        let inserts = operations.iter().filter(is_insert);
        let latest = inserts.max_by_key(|operation| {
            let time = operation.insert_time.as_deref();
            time.and_then(|time| time.parse::<jiff::Timestamp>().ok())
        });
        let id = latest.and_then(|operation| operation.target_id);
        Ok(operations
            .iter()
            .filter(|operation| id.is_none() || operation.target_id == id)
            .find_map(|operation| match operation.operation_type.as_deref()? {
                "compute.instances.preempted" => Some(Interruption::Preempted),
                "compute.instances.hostError" | "compute.instances.terminateOnHostMaintenance" => {
                    Some(Interruption::HostEvent)
                }
                _ => None,
            }))
    }

    async fn operations_on(&self, vm: &Resource) -> Result<Vec<Operation>> {
        let (project, zone, name) = address(vm);
        // A valid name holds nothing that a pattern would read as more than text.
        let filter = format!("targetLink eq \".*/instances/{name}\"");
        let request = self.zone_operations.list().set_filter(filter);
        let mut request = request.set_project(project).set_zone(zone);
        let mut operations = Vec::new();
        loop {
            let call = Call::new(&self.cloud, format!("listing the operations on {vm}"));
            let page = call.send(|| request.clone().send()).await?;
            operations.extend(page.items);
            match page.next_page_token.filter(|token| !token.is_empty()) {
                Some(token) => request = request.set_page_token(token),
                None => return Ok(operations),
            }
        }
    }
}
