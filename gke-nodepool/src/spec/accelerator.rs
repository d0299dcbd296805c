//! GPUs.

use gcp_types::internal::Validate;
use gcp_types::{Accelerator, Diagnostics, Input, InvalidValue, ResourceName};
use serde::{Deserialize, Serialize};

use super::checks::{INT32_MAX, check_range};
use super::wire::{Int64, words, wrapper};

words! {
    /// How containers share a GPU.
    pub enum GpuSharingStrategy {
        /// They take turns.
        TimeSharing = "TIME_SHARING",
        /// They run at once, through NVIDIA's Multi-Process Service.
        Mps = "MPS",
    }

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
    accelerator_count: Int64,
    gpu_driver_installation_config: Option<DriverInstallation>,
    gpu_partition_size: Option<String>,
    gpu_sharing_config: Option<Sharing>,
}

wrapper!(DriverInstallation { "gpuDriverVersion": GpuDriverVersion });

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Sharing {
    gpu_sharing_strategy: Option<GpuSharingStrategy>,
    max_shared_clients_per_gpu: Option<Int64>,
}

impl NodeAccelerator {
    /// `count` cards of a type given by name, such as `nvidia-l4`, or by link.
    pub fn new(accelerator_type: impl AsRef<str>, count: u32) -> Self {
        let text = accelerator_type.as_ref();
        Self {
            accelerator_type: Accelerator::new(text, count)
                .type_name()
                .map_or_else(|| text.into(), Input::from),
            accelerator_count: Int64(count),
            gpu_driver_installation_config: None,
            gpu_partition_size: None,
            gpu_sharing_config: None,
        }
    }

    /// Chooses the driver.
    #[must_use]
    pub fn driver(mut self, version: impl Into<GpuDriverVersion>) -> Self {
        self.gpu_driver_installation_config = Some(DriverInstallation::new(version));
        self
    }

    /// Splits each card into multi-instance GPUs of one size, such as `1g.5gb`.
    #[must_use]
    pub fn partition_size(mut self, size: impl Into<String>) -> Self {
        self.gpu_partition_size = Some(size.into());
        self
    }

    /// Lets up to `max_clients` containers share each GPU.
    #[must_use]
    pub fn shared(mut self, strategy: impl Into<GpuSharingStrategy>, max_clients: u32) -> Self {
        self.gpu_sharing_config = Some(Sharing {
            gpu_sharing_strategy: Some(strategy.into()),
            max_shared_clients_per_gpu: Some(Int64(max_clients)),
        });
        self
    }

    pub(super) fn type_name(&self) -> Option<&ResourceName> {
        self.accelerator_type.get()
    }
}

impl Validate for NodeAccelerator {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("acceleratorType", &self.accelerator_type);
        if self.accelerator_count.0 == 0 {
            problems.invalid("acceleratorCount", "it is 0; for no cards, drop the entry");
        }
        problems.check(
            "gpuDriverInstallationConfig",
            &self.gpu_driver_installation_config,
        );
        if let Some(size) = self
            .gpu_partition_size
            .as_deref()
            .filter(|size| !is_partition_size(size))
        {
            let rule = "expected a form such as 1g.5gb";
            problems.invalid(
                "gpuPartitionSize",
                InvalidValue::new("partition size", size, rule),
            );
        }
        problems.check("gpuSharingConfig", &self.gpu_sharing_config);
    }
}

impl Validate for Sharing {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("gpuSharingStrategy", &self.gpu_sharing_strategy);
        let clients = self.max_shared_clients_per_gpu;
        check_range("maxSharedClientsPerGpu", clients, 1..=INT32_MAX, problems);
    }
}

/// NVIDIA's profiles may have a suffix, as in `1g.10gb+me`. The empty size means whole cards.
fn is_partition_size(size: &str) -> bool {
    let is_count = |(count, _): &(&str, &str)| count.parse::<u32>().is_ok();
    let memory = size.split_once("g.").filter(is_count);
    size.is_empty()
        || memory
            .and_then(|(_, rest)| rest.split_once("gb"))
            .filter(is_count)
            .is_some()
}
