use std::ops::RangeInclusive;

use gcp_types::internal::{check_rfc1035, open_enum};
use gcp_types::{Diagnostics, InvalidValue, Validate};
use serde_json::Value;

use super::Overlay;
use crate::google::Shape;

const SIZES_GB: RangeInclusive<u64> = 4..=65_536;

open_enum! {
    /// The storage behind a disk.
    pub enum DiskType {
        /// Hard disks.
        PdStandard = "pd-standard",
        /// SSDs, at a moderate price.
        PdBalanced = "pd-balanced",
        /// Faster SSDs.
        PdSsd = "pd-ssd",
        /// The boot disk of the newer machine series.
        HyperdiskBalanced = "hyperdisk-balanced",
    }
}

/// The VM's boot disk, which becomes the image.
#[derive(Clone, Debug, Default, bon::Builder)]
pub struct BootDisk {
    /// The size, and so the smallest disk that the new image fits. The default is 20, or the
    /// source image's size if that is more.
    pub(crate) size_gb: Option<u64>,
    /// The type, such as `pd-ssd`. By default Compute Engine picks one for the machine series.
    #[builder(into)]
    pub(crate) disk_type: Option<DiskType>,
    /// Fields of the API's `AttachedDisk` that have no setter, as a JSON merge patch.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl Validate for BootDisk {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Some(size) = self.size_gb.filter(|size| !SIZES_GB.contains(size)) {
            let (least, most) = SIZES_GB.into_inner();
            let message = format!("a disk has between {least} and {most} GB, not {size}");
            problems.invalid("size_gb", message);
        }
        if let Some(name) = self.disk_type.as_ref().map(DiskType::as_str)
            && let Err(rule) = check_rfc1035(name, 63)
        {
            problems.invalid("disk_type", InvalidValue::new("disk type", name, rule));
        }
        let reserved = [
            "autoDelete",
            "boot",
            "source",
            "initializeParams.diskName",
            "initializeParams.labels",
            "initializeParams.sourceImage",
        ];
        problems.within("overlay", |problems| {
            self.overlay.check(Shape::AttachedDisk, &reserved, problems);
        });
    }
}
