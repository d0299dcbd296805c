//! What a [`Mutation`] would send.

use serde_json::{Value, json};

use super::Mutation;
use super::mutation::Change;
use crate::ResourceKind;

/// A request without its query, and with the body as the client writes it.
#[derive(Debug)]
pub(crate) struct Preview {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) body: Option<Value>,
}

impl Mutation {
    pub(crate) fn preview(&self) -> Preview {
        let target = self.target();
        let (action, body) = match self.change() {
            Change::InsertVm(body) => ("insert", Some(json!(body))),
            Change::InsertDisk(body) => ("insert", Some(json!(body))),
            Change::InsertImage(body) => ("insert", Some(json!(body))),
            Change::StartVm => ("start", None),
            Change::StartVmWithKeys(body) => ("startWithEncryptionKey", Some(json!(body))),
            Change::StopVm { .. } => ("stop", None),
            Change::SetMetadata(body) => ("setMetadata", Some(json!(body))),
            Change::SpareDisk { .. } => ("setDiskAutoDelete", None),
            Change::SetDiskLabels(body) => ("setLabels", Some(json!(body))),
            Change::SetImageLabels(body) => ("setLabels", Some(json!(body))),
            Change::PatchImage(body) => ("patch", Some(json!(body))),
            Change::Deprecate(body) => ("deprecate", Some(json!(body))),
            Change::Delete => ("delete", None),
        };
        let collection = match target.kind() {
            ResourceKind::Vm => "instances",
            ResourceKind::Disk if target.is_regional() => "regionDisks",
            ResourceKind::Disk => "disks",
            _ => "images",
        };
        let path = target.path();
        let path = match (action, path.rsplit_once('/')) {
            ("insert", Some((parent, _))) => parent.to_owned(),
            ("delete" | "patch", _) => path,
            _ => format!("{path}/{action}"),
        };
        Preview {
            method: format!("compute.{collection}.{action}"),
            path,
            body,
        }
    }
}
