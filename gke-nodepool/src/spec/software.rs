//! The one-word choices of what runs on a node.

use super::wire::{words, wrapper};

words! {
    /// The logging agent's size.
    pub enum LoggingVariant {
        /// The usual one.
        Default = "DEFAULT",
        /// One that takes more CPU and memory to ship more logs.
        MaxThroughput = "MAX_THROUGHPUT",
    }

    /// What isolates the pods that ask for a sandbox.
    pub enum SandboxType {
        /// gVisor, which needs the `COS_CONTAINERD` image.
        Gvisor = "GVISOR",
    }

    /// Which metadata server the pods see.
    pub enum WorkloadMetadata {
        /// Compute Engine's, and with it the node's service account.
        GceMetadata = "GCE_METADATA",
        /// GKE's. The cluster needs Workload Identity.
        GkeMetadata = "GKE_METADATA",
    }

    /// The release of Windows Server.
    pub enum WindowsOsVersion {
        /// Windows Server 2019.
        Ltsc2019 = "OS_VERSION_LTSC2019",
        /// Windows Server 2022.
        Ltsc2022 = "OS_VERSION_LTSC2022",
    }
}

wrapper!(Logging { "variantConfig": LoggingAgent });
wrapper!(LoggingAgent { "variant": LoggingVariant });
wrapper!(Sandbox { "type": SandboxType });
wrapper!(MetadataServer { "mode": WorkloadMetadata });
wrapper!(Windows { "osVersion": WindowsOsVersion });
