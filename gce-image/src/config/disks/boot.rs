use gcp_types::{Diagnostics, EncryptionKey, Input, Labels, ResourceName};
use serde_json::Value;

use super::{DiskType, check_key, check_size, check_type};
use crate::Inputs;
use crate::config::reference::Zones;
use crate::config::{Machine, Overlay, labels};
use crate::google::Shape;

const RESERVED_FIELDS: [&str; 11] = [
    "autoDelete",
    "boot",
    "diskEncryptionKey",
    "mode",
    "source",
    "type",
    "initializeParams.diskName",
    "initializeParams.diskSizeGb",
    "initializeParams.labels",
    "initializeParams.replicaZones",
    "initializeParams.sourceImage",
];

/// The VM's boot disk, which becomes the image unless another disk is chosen for that.
#[derive(Clone, Debug, Default, bon::Builder)]
pub struct BootDisk {
    /// The disk's name, which must be free. The default is the VM's.
    #[builder(into)]
    pub(crate) name: Option<Input<ResourceName>>,
    /// The size, and so the smallest disk that the new image fits. The default is 20, or the
    /// source image's size if that is more.
    pub(crate) size_gb: Option<u64>,
    /// The type, such as `pd-ssd`. The default is the first of `pd-standard`, `pd-balanced` and
    /// `hyperdisk-balanced` that the machine series takes.
    #[builder(into)]
    pub(crate) disk_type: Option<DiskType>,
    /// The key that encrypts it. The default is one that Google manages.
    pub(crate) encryption_key: Option<EncryptionKey>,
    /// Labels to add to the machine's.
    #[builder(into, default)]
    pub(crate) labels: Labels,
    /// Further fields of the API's `AttachedDisk`, as a JSON merge patch. It may replace a default,
    /// but not what a setter was given.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl BootDisk {
    /// Its key, if that is a raw one. Compute Engine remembers only a KMS key.
    pub(crate) fn supplied_key(&self) -> Option<&EncryptionKey> {
        (self.encryption_key.as_ref()).filter(|key| key.raw_key().is_some())
    }

    pub(super) fn check(&self, machine: &Machine, zones: Zones<'_>, problems: &mut Diagnostics) {
        problems.check("name", &self.name);
        check_size(self.size_gb, problems);
        check_type(self.disk_type.as_ref(), machine, problems);
        if let Some(
            name @ (DiskType::HyperdiskExtreme
            | DiskType::HyperdiskMl
            | DiskType::HyperdiskThroughput),
        ) = &self.disk_type
        {
            problems.invalid("disk_type", format!("no VM can boot from {name}"));
        }
        check_key(self.encryption_key.as_ref(), zones, problems);
        problems.within("labels", |problems| {
            labels::check_disk(&machine.labels, &self.labels, problems);
        });
        problems.within("overlay", |problems| {
            let typed = [("initializeParams.diskType", self.disk_type.is_some())];
            (self.overlay).check(Shape::AttachedDisk, &RESERVED_FIELDS, &typed, problems);
        });
    }

    /// Its part of a cache key.
    pub(in crate::config) fn inputs(&self) -> Inputs {
        let Self {
            size_gb,
            encryption_key,
            overlay,
            name: _,
            disk_type: _,
            labels: _,
        } = self;
        Inputs::new("boot")
            .each("size_gb", size_gb)
            .encryption_key(encryption_key.as_ref())
            .secrets("overlay", &overlay.as_secret())
    }
}
