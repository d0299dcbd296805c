use gcp_types::Diagnostics;
use gcp_types::internal::Validate;

use super::DiskInterface;
use crate::config::words::{check_among, upper_case};

const SIZE_GB: u64 = 375;

/// A local SSD, whose data is lost when the VM stops. Not every machine type takes one.
#[derive(Clone, Debug, bon::Builder)]
pub struct ScratchDisk {
    /// The size, which can only be the default of 375. For more room, attach several.
    #[builder(default = SIZE_GB)]
    pub(crate) size_gb: u64,
    /// The default is SCSI where the VM has it, and otherwise NVMe.
    #[builder(with = |word: impl Into<DiskInterface>| upper_case(word))]
    pub(crate) interface: Option<DiskInterface>,
}

impl Default for ScratchDisk {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for ScratchDisk {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.size_gb != SIZE_GB {
            let message = format!("a local SSD has {SIZE_GB} GB; for more, attach several");
            problems.invalid("size_gb", message);
        }
        let interface = self.interface.as_ref();
        check_among("interface", interface, DiskInterface::KNOWN, problems);
    }
}
