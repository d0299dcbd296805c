//! The software on a live pool's nodes: kubelet, kernel and container runtime.

use std::collections::BTreeMap;
use std::time::Duration;

use super::view::view;
use crate::{CgroupMode, CpuManagerPolicy, HostCapability};

view! {
    /// The kubelet's settings in a live pool. `None` stands for GKE's default.
    pub struct ObservedKubelet<'a> {
        /// `static` if guaranteed pods get CPUs of their own, or `none`.
        cpu_manager_policy: Option<CpuManagerPolicy> = "cpuManagerPolicy",
        /// Whether CPU limits are enforced. By default they are.
        cpu_cfs_quota: Option<bool> = "cpuCfsQuota",
        /// The period over which CPU limits are enforced.
        cpu_cfs_quota_period: Option<Duration> = "cpuCfsQuotaPeriod",
        /// The most processes in a pod.
        pod_pids_limit: Option<u32> = "podPidsLimit",
        /// Whether the kubelet serves its read-only port, which has no authentication.
        insecure_kubelet_readonly_port_enabled: Option<bool> = "insecureKubeletReadonlyPortEnabled",
        /// The disk use down to which unused images are removed.
        image_gc_low_threshold_percent: Option<u32> = "imageGcLowThresholdPercent",
        /// The disk use from which unused images are removed.
        image_gc_high_threshold_percent: Option<u32> = "imageGcHighThresholdPercent",
        /// How long an unused image is kept at least.
        image_minimum_gc_age: Option<Duration> = "imageMinimumGcAge",
        /// How long an unused image is kept at most. Zero is no limit.
        image_maximum_gc_age: Option<Duration> = "imageMaximumGcAge",
    }
}

view! {
    /// The Linux kernel's settings in a live pool.
    pub struct ObservedLinux<'a> {
        /// The kernel parameters that are set.
        sysctls: BTreeMap<&'a str, &'a str> = "sysctls",
        /// The version of cgroups that was asked for.
        cgroup_mode: Option<CgroupMode> = "cgroupMode",
        /// The swap space.
        swap: ObservedSwap<'a> = "swapConfig",
    }
}

view! {
    /// The swap space of a live pool's nodes. At most one of its places is set.
    pub struct ObservedSwap<'a> {
        /// Whether the nodes swap.
        enabled: bool = "enabled",
        /// Its size, if it is on the boot disk.
        boot_disk: Option<ObservedSwapSize<'a>> = "bootDiskProfile",
        /// Its size, if it shares local SSDs with the pods' ephemeral storage.
        ephemeral_local_ssd: Option<ObservedSwapSize<'a>> = "ephemeralLocalSsdProfile",
        /// The number of local SSDs, if it has some to itself.
        dedicated_local_ssd_count: Option<u32> = "dedicatedLocalSsdProfile.diskCount",
    }
}

impl ObservedSwap<'_> {
    /// Whether the swap space, if there is any, is encrypted.
    pub fn encrypted(&self) -> bool {
        self.as_json()["encryptionConfig"]["disabled"] != true
    }
}

view! {
    /// How much of a disk a live pool's swap space takes.
    pub struct ObservedSwapSize<'a> {
        /// The size in GiB, if it is given so.
        gib: Option<u32> = "swapSizeGib",
        /// The size as a share of the disk, if it is given so.
        percent: Option<u32> = "swapSizePercent",
    }
}

view! {
    /// The container runtime's settings in a live pool.
    pub struct ObservedContainerd<'a> {
        /// Whether containers may write to their cgroups.
        writable_cgroups: bool = "writableCgroups.enabled",
        /// Whether registries with private certificate authorities are trusted.
        private_registry_access: bool = "privateRegistryAccessConfig.enabled",
        /// Those authorities.
        certificate_authorities: Vec<ObservedCertificateAuthority<'a>> = "privateRegistryAccessConfig.certificateAuthorityDomainConfig",
        /// The registries that have hosts or mirrors set.
        registries: Vec<ObservedRegistry<'a>> = "registryHosts",
    }
}

view! {
    /// A private certificate authority that a live pool trusts for some registries.
    pub struct ObservedCertificateAuthority<'a> {
        /// The registries' domain names.
        fqdns: Vec<&'a str> = "fqdns",
        /// The Secret Manager version that holds the certificate.
        secret_uri: &'a str = "gcpSecretManagerCertificateConfig.secretUri",
    }
}

view! {
    /// A registry, and the hosts that a live pool reaches it through.
    pub struct ObservedRegistry<'a> {
        /// The registry's name, as images have it.
        server: &'a str = "server",
        /// The hosts, in the order in which they are tried.
        hosts: Vec<ObservedRegistryHost<'a>> = "hosts",
    }
}

view! {
    /// A host or mirror of a registry in a live pool.
    pub struct ObservedRegistryHost<'a> {
        /// Its name or URL.
        host: &'a str = "host",
        /// What it is used for.
        capabilities: Vec<HostCapability> = "capabilities",
        /// Whether the URL's path is the root of the registry's API.
        override_path: bool = "overridePath",
        /// How long a connection may take to open.
        dial_timeout: Option<Duration> = "dialTimeout",
        /// The headers that are sent to it.
        headers: Vec<ObservedRegistryHeader<'a>> = "header",
        /// The authorities that its certificate is checked against.
        ca_certificates: Vec<ObservedSecret<'a>> = "ca",
        /// The certificates that the nodes show to it.
        client_certificates: Vec<ObservedClientCertificate<'a>> = "client",
    }
}

view! {
    /// An HTTP header that a live pool sends to a registry.
    pub struct ObservedRegistryHeader<'a> {
        /// The header's name.
        key: &'a str = "key",
        /// Its values.
        values: Vec<&'a str> = "value",
    }
}

view! {
    /// A certificate that a live pool shows to a registry.
    pub struct ObservedClientCertificate<'a> {
        /// Where the certificate is kept.
        cert: ObservedSecret<'a> = "cert",
        /// Where its private key is kept.
        key: ObservedSecret<'a> = "key",
    }
}

view! {
    /// Where a certificate or key of a live pool is kept.
    pub struct ObservedSecret<'a> {
        /// The Secret Manager version.
        secret_uri: Option<&'a str> = "gcpSecretManagerSecretUri",
    }
}
