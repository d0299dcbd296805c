//! Linux's kernel parameters, cgroups and swap.

use std::collections::BTreeMap;

use gcp_types::Diagnostics;
use gcp_types::internal::Validate;
use serde::{Deserialize, Serialize};

use super::checks::{INT32_MAX, check_exclusive, check_range};
use super::wire::{Int64, words, wrapper};
use super::{sysctls, text_map};

words! {
    /// The version of control groups.
    pub enum CgroupMode {
        /// Version 1.
        V1 = "CGROUP_MODE_V1",
        /// Version 2.
        V2 = "CGROUP_MODE_V2",
    }
}

/// The settings of Linux nodes.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct LinuxNodeConfig {
    /// Kernel parameters, such as `net.core.somaxconn`. One that GKE does not list gives a warning.
    #[builder(with = |sysctls: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| text_map(sysctls))]
    sysctls: Option<BTreeMap<String, String>>,
    /// The version of control groups.
    #[builder(into)]
    cgroup_mode: Option<CgroupMode>,
    /// Whether and where the nodes swap.
    #[builder(name = swap)]
    swap_config: Option<Swap>,
}

impl Validate for LinuxNodeConfig {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Some(parameters) = &self.sysctls {
            problems.within("sysctls", |problems| sysctls::check(parameters, problems));
        }
        problems.check("cgroupMode", &self.cgroup_mode);
        problems.check("swapConfig", &self.swap_config);
    }
}

/// How much of a disk is swap space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SwapSize {
    /// GKE chooses, by the node's memory.
    Automatic,
    /// So many GiB.
    Gib(u32),
    /// This share of the disk, from 1 to 100.
    Percent(u32),
}

/// Whether and where the nodes swap.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Swap {
    enabled: Option<bool>,
    encryption_config: Option<Encryption>,
    boot_disk_profile: Option<SharedDisk>,
    ephemeral_local_ssd_profile: Option<SharedDisk>,
    dedicated_local_ssd_profile: Option<DedicatedDisks>,
}

wrapper!(unchecked Encryption { "disabled": bool });
wrapper!(unchecked DedicatedDisks { "diskCount": Int64 });

impl Swap {
    fn switched(enabled: bool) -> Self {
        Self {
            enabled: Some(enabled),
            encryption_config: None,
            boot_disk_profile: None,
            ephemeral_local_ssd_profile: None,
            dedicated_local_ssd_profile: None,
        }
    }

    /// No swap.
    pub fn off() -> Self {
        Self::switched(false)
    }

    /// Swaps to the boot disk.
    pub fn on_boot_disk(size: SwapSize) -> Self {
        Self {
            boot_disk_profile: Some(SharedDisk::new(size)),
            ..Self::switched(true)
        }
    }

    /// Swaps to the local SSDs that hold the pods' ephemeral storage.
    pub fn on_ephemeral_local_ssds(size: SwapSize) -> Self {
        Self {
            ephemeral_local_ssd_profile: Some(SharedDisk::new(size)),
            ..Self::switched(true)
        }
    }

    /// Swaps to `count` local SSDs that serve nothing else.
    pub fn on_dedicated_local_ssds(count: u32) -> Self {
        Self {
            dedicated_local_ssd_profile: Some(DedicatedDisks::new(Int64(count))),
            ..Self::switched(true)
        }
    }

    /// Whether the swap space is encrypted. GKE's default is `true`.
    #[must_use]
    pub fn encrypted(mut self, encrypted: bool) -> Self {
        self.encryption_config = Some(Encryption::new(!encrypted));
        self
    }
}

impl Validate for Swap {
    fn validate(&self, problems: &mut Diagnostics) {
        let dedicated = self.dedicated_local_ssd_profile.as_ref();
        let profiles = [
            ("bootDiskProfile", self.boot_disk_profile.is_some()),
            (
                "ephemeralLocalSsdProfile",
                self.ephemeral_local_ssd_profile.is_some(),
            ),
            ("dedicatedLocalSsdProfile", dedicated.is_some()),
        ];
        check_exclusive(&profiles, problems);
        problems.check("bootDiskProfile", &self.boot_disk_profile);
        problems.check(
            "ephemeralLocalSsdProfile",
            &self.ephemeral_local_ssd_profile,
        );
        let count = dedicated.and_then(|disks| disks.member);
        check_range(
            "dedicatedLocalSsdProfile.diskCount",
            count,
            1..=INT32_MAX,
            problems,
        );
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SharedDisk {
    swap_size_gib: Option<Int64>,
    swap_size_percent: Option<u32>,
}

impl SharedDisk {
    fn new(size: SwapSize) -> Self {
        let (swap_size_gib, swap_size_percent) = match size {
            SwapSize::Automatic => (None, None),
            SwapSize::Gib(gib) => (Some(Int64(gib)), None),
            SwapSize::Percent(percent) => (None, Some(percent)),
        };
        Self {
            swap_size_gib,
            swap_size_percent,
        }
    }
}

impl Validate for SharedDisk {
    fn validate(&self, problems: &mut Diagnostics) {
        let sizes = [
            ("swapSizeGib", self.swap_size_gib.is_some()),
            ("swapSizePercent", self.swap_size_percent.is_some()),
        ];
        check_exclusive(&sizes, problems);
        check_range("swapSizeGib", self.swap_size_gib, 1..=INT32_MAX, problems);
        check_range("swapSizePercent", self.swap_size_percent, 1..=100, problems);
    }
}
