//! The one request behind each [`Mutation`], and the long poll for its operation.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gcp_types::Result;
use gcp_types::internal::Call;
use google_cloud_compute_v1::model::{Operation, RegionSetLabelsRequest};

use super::mutation::Change;
use super::{Compute, Mutation, address};
use crate::ResourceKind;

/// `operations.wait` answers after about two minutes at the latest.
const LONG_POLL: Duration = Duration::from_secs(150);

impl Compute {
    /// Sets `is_sent` when the first request leaves.
    pub(super) async fn send(
        &self,
        mutation: &Mutation,
        is_sent: &AtomicBool,
    ) -> Result<Operation> {
        let target = mutation.target();
        let (project, place, name) = address(target);
        let call = Call::new(&self.cloud, mutation.action());
        // The builders share their setters' names, but no trait.
        macro_rules! send {
            ($request:expr) => {{
                let request = $request.set_project(project);
                let request = request.set_request_id(mutation.request_id());
                call.send(|| noting(is_sent, request.clone().send())).await
            }};
        }
        let (instances, images) = (&self.instances, &self.images);
        match mutation.change() {
            Change::InsertVm(body) => {
                send!(instances.insert().set_zone(place).set_body(*body.clone()))
            }
            Change::InsertDisk(body) if target.is_regional() => {
                let disks = self.region_disks().await?;
                send!(disks.insert().set_region(place).set_body(*body.clone()))
            }
            Change::InsertDisk(body) => {
                let disks = self.disks().await?;
                send!(disks.insert().set_zone(place).set_body(*body.clone()))
            }
            Change::InsertImage(body) => send!(images.insert().set_body(*body.clone())),
            Change::StartVm => send!(instances.start().set_zone(place).set_instance(name)),
            Change::StartVmWithKeys(body) => {
                let request = instances.start_with_encryption_key().set_zone(place);
                send!(request.set_instance(name).set_body(*body.clone()))
            }
            Change::StopVm { has_local_ssd } => {
                let request = instances.stop().set_zone(place).set_instance(name);
                send!(request.set_or_clear_discard_local_ssd(has_local_ssd.then_some(true)))
            }
            Change::SetMetadata(body) => {
                let request = instances.set_metadata().set_zone(place).set_instance(name);
                send!(request.set_body(*body.clone()))
            }
            Change::SpareDisk { device } => {
                let request = instances.set_disk_auto_delete().set_zone(place);
                let request = request.set_instance(name).set_device_name(device);
                send!(request.set_auto_delete(false))
            }
            Change::SetDiskLabels(body) if target.is_regional() => {
                let body = RegionSetLabelsRequest::new()
                    .set_labels(body.labels.clone())
                    .set_or_clear_label_fingerprint(body.label_fingerprint.clone());
                let disks = self.region_disks().await?;
                let request = disks.set_labels().set_region(place).set_resource(name);
                send!(request.set_body(body))
            }
            Change::SetDiskLabels(body) => {
                let disks = self.disks().await?;
                let request = disks.set_labels().set_zone(place).set_resource(name);
                send!(request.set_body(*body.clone()))
            }
            // It takes no request id. The fingerprint keeps a second copy from taking effect.
            Change::SetImageLabels(body) => {
                let request = images.set_labels().set_project(project).set_resource(name);
                let request = request.set_body(*body.clone());
                call.send(|| noting(is_sent, request.clone().send())).await
            }
            Change::PatchImage(body) => {
                send!(images.patch().set_image(name).set_body(*body.clone()))
            }
            Change::Deprecate(body) => {
                send!(images.deprecate().set_image(name).set_body(*body.clone()))
            }
            Change::Delete => match target.kind() {
                ResourceKind::Vm => send!(instances.delete().set_zone(place).set_instance(name)),
                ResourceKind::Disk if target.is_regional() => {
                    let disks = self.region_disks().await?;
                    send!(disks.delete().set_region(place).set_disk(name))
                }
                ResourceKind::Disk => {
                    let disks = self.disks().await?;
                    send!(disks.delete().set_zone(place).set_disk(name))
                }
                ResourceKind::Image => send!(images.delete().set_image(name)),
                ResourceKind::LoginKey => Err(super::not_in_compute(target)),
            },
        }
    }

    pub(super) async fn wait_for(&self, mutation: &Mutation, operation: &str) -> Result<Operation> {
        let target = mutation.target();
        let (project, place, _) = address(target);
        let action = format!("{}: waiting for {operation}", mutation.action());
        let call = Call::new(&self.cloud, action).attempt_timeout(LONG_POLL);
        macro_rules! wait {
            ($request:expr) => {{
                let request = $request.set_project(project).set_operation(operation);
                call.send(|| request.clone().send()).await
            }};
        }
        match target.location() {
            Some(_) if target.is_regional() => {
                wait!(self.region_operations().await?.wait().set_region(place))
            }
            Some(_) => wait!(self.zone_operations.wait().set_zone(place)),
            None => wait!(self.global_operations.wait()),
        }
    }
}

fn noting<Request>(is_sent: &AtomicBool, request: Request) -> Request {
    is_sent.store(true, Ordering::Relaxed);
    request
}
