//! What a [`Mutation`](super::Mutation) asks for, and the one request that says so.

use gcp_types::internal::ComputeRequest;
use reqwest::Method;
use serde_json::Value;

use crate::{Resource, ResourceKind};

#[derive(Debug)]
pub(super) enum Change {
    Insert(Value),
    StartVm,
    StartVmWithKeys(Value),
    StopVm { has_local_ssd: bool },
    SetMetadata(Value),
    SpareDisk { device: String },
    SetLabels(Value),
    PatchImage(Value),
    Deprecate(Value),
    Delete,
}

/// A request without its query.
#[derive(Debug)]
pub(crate) struct Preview {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) body: Option<Value>,
}

impl Change {
    /// How a message names it, before the resource.
    pub(super) fn verb(&self) -> &'static str {
        match self {
            Self::Insert(_) => "creating",
            Self::StartVm | Self::StartVmWithKeys(_) => "starting",
            Self::StopVm { .. } => "stopping",
            Self::SetMetadata(_) => "setting the metadata of",
            Self::SpareDisk { .. } => "turning off auto-delete for a disk of",
            Self::SetLabels(_) => "labelling",
            Self::PatchImage(_) => "updating",
            Self::Deprecate(_) => "setting the deprecation status of",
            Self::Delete => "deleting",
        }
    }

    pub(super) fn preview(&self, target: &Resource) -> Preview {
        let (action, body) = match self {
            Self::Insert(body) => ("insert", Some(body)),
            Self::StartVm => ("start", None),
            Self::StartVmWithKeys(body) => ("startWithEncryptionKey", Some(body)),
            Self::StopVm { .. } => ("stop", None),
            Self::SetMetadata(body) => ("setMetadata", Some(body)),
            Self::SpareDisk { .. } => ("setDiskAutoDelete", None),
            Self::SetLabels(body) => ("setLabels", Some(body)),
            Self::PatchImage(body) => ("patch", Some(body)),
            Self::Deprecate(body) => ("deprecate", Some(body)),
            Self::Delete => ("delete", None),
        };
        let collection = match target.kind() {
            ResourceKind::Vm => "instances",
            ResourceKind::Disk if target.is_regional() => "regionDisks",
            ResourceKind::Disk => "disks",
            _ => "images",
        };
        let path = target.path();
        let path = match (self, path.rsplit_once('/')) {
            (Self::Insert(_), Some((parent, _))) => parent.to_owned(),
            (Self::Delete | Self::PatchImage(_), _) => path,
            _ => format!("{path}/{action}"),
        };
        Preview {
            method: format!("compute.{collection}.{action}"),
            path,
            body: body.cloned(),
        }
    }

    pub(super) fn request(&self, target: &Resource, id: &str) -> ComputeRequest {
        let Preview { path, body, .. } = self.preview(target);
        let method = match self {
            Self::Delete => Method::DELETE,
            Self::PatchImage(_) => Method::PATCH,
            _ => Method::POST,
        };
        let request = ComputeRequest::new(method, path).body(body);
        let request = match self {
            // It takes no request id. The fingerprint keeps a second copy from taking effect.
            Self::SetLabels(_) if target.kind() == ResourceKind::Image => return request,
            Self::StopVm {
                has_local_ssd: true,
            } => request.query("discardLocalSsd", true),
            Self::SpareDisk { device } => request
                .query("autoDelete", false)
                .query("deviceName", device),
            _ => request,
        };
        request.query("requestId", id)
    }
}
