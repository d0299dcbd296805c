//! Shielded VM and Confidential VM.

use gcp_types::Diagnostics;
use gcp_types::internal::{Validate, open_enum};

use crate::Inputs;

open_enum! {
    /// How a Confidential VM's memory is protected. Each works on certain machine series only.
    pub enum ConfidentialVm {
        /// AMD's Secure Encrypted Virtualization.
        Sev = "SEV",
        /// The same with Secure Nested Paging.
        SevSnp = "SEV_SNP",
        /// Intel's Trust Domain Extensions.
        Tdx = "TDX",
    }
}

/// The Shielded VM settings, which need a source image that is `UEFI_COMPATIBLE`.
///
/// For such an image, Compute Engine's defaults are a vTPM and integrity monitoring, and no
/// Secure Boot.
#[derive(Clone, Debug, Default, bon::Builder)]
pub struct ShieldedVm {
    /// Boots only signed software.
    pub(crate) secure_boot: Option<bool>,
    /// Gives the VM a virtual Trusted Platform Module.
    vtpm: Option<bool>,
    /// Compares each boot's measurements with the first one's. It needs the vTPM.
    integrity_monitoring: Option<bool>,
}

impl ShieldedVm {
    pub(crate) fn vtpm(&self) -> Option<bool> {
        self.vtpm.or(self.integrity_monitoring.filter(|on| *on))
    }

    pub(crate) fn integrity_monitoring(&self) -> Option<bool> {
        self.integrity_monitoring.or(self.vtpm.filter(|on| !on))
    }

    pub(super) fn inputs(&self) -> Inputs {
        let Self {
            secure_boot,
            vtpm,
            integrity_monitoring,
        } = self;
        Inputs::new("shielded")
            .each("secure_boot", secure_boot)
            .each("vtpm", vtpm)
            .each("integrity_monitoring", integrity_monitoring)
    }
}

impl Validate for ShieldedVm {
    fn validate(&self, problems: &mut Diagnostics) {
        if (self.vtpm, self.integrity_monitoring) == (Some(false), Some(true)) {
            problems.invalid("integrity_monitoring", "it needs the vTPM, which is off");
        }
    }
}
