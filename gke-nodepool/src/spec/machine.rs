//! The features and local disks of a node's VM.

use gcp_types::Diagnostics;
use gcp_types::internal::Validate;
use serde::{Deserialize, Serialize};

use super::checks::{INT32_MAX, check_range};
use super::wire::{Int64, words, wrapper};

words! {
    /// The hardware that encrypts a confidential node's memory.
    pub enum ConfidentialInstanceType {
        /// AMD Secure Encrypted Virtualization.
        Sev = "SEV",
        /// The same with Secure Nested Paging.
        SevSnp = "SEV_SNP",
        /// Intel Trust Domain Extensions.
        Tdx = "TDX",
    }
}

/// How the nodes' processors are presented.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct AdvancedMachineFeatures {
    /// The threads of each physical core. 1 turns simultaneous multithreading off.
    #[builder(with = |threads: u32| Int64(threads))]
    threads_per_core: Option<Int64>,
    /// Whether a node can run VMs itself.
    #[builder(name = nested_virtualization)]
    enable_nested_virtualization: Option<bool>,
}

/// The nodes' Shielded VM options.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct ShieldedInstanceConfig {
    /// Whether a node boots only signed software. GKE's default is `false`.
    #[builder(name = secure_boot)]
    enable_secure_boot: Option<bool>,
    /// Whether each boot is compared with the first. GKE's default is `true`.
    #[builder(name = integrity_monitoring)]
    enable_integrity_monitoring: Option<bool>,
}

/// Whether the nodes' memory is encrypted. Make one from a `bool` or a [`ConfidentialInstanceType`].
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConfidentialNodes {
    enabled: Option<bool>,
    confidential_instance_type: Option<ConfidentialInstanceType>,
}

impl From<bool> for ConfidentialNodes {
    fn from(enabled: bool) -> Self {
        Self {
            enabled: Some(enabled),
            confidential_instance_type: None,
        }
    }
}

impl From<ConfidentialInstanceType> for ConfidentialNodes {
    fn from(hardware: ConfidentialInstanceType) -> Self {
        Self {
            enabled: Some(true),
            confidential_instance_type: Some(hardware),
        }
    }
}

impl Validate for ConfidentialNodes {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("confidentialInstanceType", &self.confidential_instance_type);
    }
}

/// The local SSDs that GKE formats and manages.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct EphemeralStorage {
    /// How many hold the pods' ephemeral storage. 0 means those that come with the machine type.
    local_ssd_count: Option<u32>,
    /// How many serve as GKE Data Cache.
    data_cache_count: Option<u32>,
}

impl Validate for EphemeralStorage {
    fn validate(&self, problems: &mut Diagnostics) {
        check_range(
            "localSsdCount",
            self.local_ssd_count,
            0..=INT32_MAX,
            problems,
        );
        check_range(
            "dataCacheCount",
            self.data_cache_count,
            0..=INT32_MAX,
            problems,
        );
    }
}

wrapper!(unchecked BlockSsds { "localSsdCount": u32 });

impl Validate for BlockSsds {
    fn validate(&self, problems: &mut Diagnostics) {
        check_range("localSsdCount", self.member, 0..=INT32_MAX, problems);
    }
}
