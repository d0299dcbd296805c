//! GPUs.

use gcp_types::internal::open_enum;
use gcp_types::{Accelerator, Diagnostics, Input, ResourceName, Validate};
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr, PickFirst, Same};

open_enum! {
    /// Which GPU driver GKE installs.
    pub enum GpuDriverVersion {
        /// None: you install it yourself.
        InstallationDisabled = "INSTALLATION_DISABLED",
        /// The default for the nodes' version.
        Default = "DEFAULT",
        /// The newest for the nodes' version.
        Latest = "LATEST",
    }
}

/// The cards of one type that each node has, and how GKE sets them up.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeAccelerator {
    accelerator_type: Input<ResourceName>,
    #[serde(with = "As::<PickFirst<(DisplayFromStr, Same)>>")]
    accelerator_count: u32,
    gpu_driver_installation_config: Option<DriverInstallation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DriverInstallation {
    gpu_driver_version: GpuDriverVersion,
}

impl NodeAccelerator {
    /// `count` cards of a type given by name, such as `nvidia-l4`, or by link.
    pub fn new(accelerator_type: impl AsRef<str>, count: u32) -> Self {
        let text = accelerator_type.as_ref();
        Self {
            accelerator_type: Accelerator::new(text, count)
                .type_name()
                .map_or_else(|| text.into(), Input::from),
            accelerator_count: count,
            gpu_driver_installation_config: None,
        }
    }

    /// Chooses the driver.
    #[must_use]
    pub fn driver(mut self, version: impl Into<GpuDriverVersion>) -> Self {
        let gpu_driver_version = version.into();
        self.gpu_driver_installation_config = Some(DriverInstallation { gpu_driver_version });
        self
    }

    pub(super) fn type_name(&self) -> Option<&ResourceName> {
        self.accelerator_type.get()
    }
}

impl Validate for NodeAccelerator {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("acceleratorType", &self.accelerator_type);
        if self.accelerator_count == 0 {
            problems.invalid("acceleratorCount", "it is 0; for no cards, drop the entry");
        }
        if let Some(driver) = &self.gpu_driver_installation_config {
            super::check_word(
                "gpuDriverInstallationConfig.gpuDriverVersion",
                driver.gpu_driver_version.as_str(),
                GpuDriverVersion::KNOWN,
                problems,
            );
        }
    }
}
