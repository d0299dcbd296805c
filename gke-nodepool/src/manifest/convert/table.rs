//! Every field of a `ContainerNodePool`'s `spec`, and its place in a spec's stored form.
//!
//! Reading, writing, the JSON Schema and the advice on unknown fields all follow this table.

use super::field::Kind::{
    Autoscaling, Count, Flag, Fraction, Link, List, LongCount, LowerCaseWord, NodeMetadata, Object,
    Text, TextList, TextMap, Word,
};
use super::field::{Field, Kind, LinkForm, field};

const SECRET: Kind = Link("SecretManagerSecretVersion", LinkForm::Path);
const EXTRA_SUBNETWORK: Kind = Link("ComputeSubnetwork", LinkForm::Name);
const SWITCH: Kind = Object(&[field("enabled", Flag, "Whether it is on.").required()]);
const SSD_COUNT: Field = field("localSsdCount", Count, "The number of local SSDs.");

#[rustfmt::skip]
pub(super) const REFERENCE: &[Field] = &[
    field("external", Text, "The resource's name, path or URL in Google Cloud."),
    field("name", Text, "The name of the Kubernetes object that stands for the resource."),
    field("namespace", Text, "That object's namespace, if it is not the pool's."),
];

#[rustfmt::skip]
pub(super) const SPEC: &[Field] = &[
    // First, because its path can change the project in which the other references are sought.
    field("clusterRef", Link("ContainerCluster", LinkForm::Path), "The cluster. A full path also gives the project and location.").at("cluster").required(),
    field("location", Text, "The cluster's zone or region.").required_by_the_crd(),
    field("resourceID", Text, "The pool's name, if it is not metadata.name.").at("name"),
    field("namePrefix", Text, "The start of a generated name, in place of a name."),
    field("nodeCount", Count, "Nodes per zone, kept up while autoscaling is off."),
    field("initialNodeCount", Count, "Nodes per zone of a new pool. An existing pool is not resized to it."),
    field("nodeLocations", TextList, "The zones that have nodes.").at("locations"),
    field("version", Text, "The nodes' Kubernetes version or its first numbers, in quotes."),
    field("maxPodsPerNode", LongCount, "The most pods on one node.").at("maxPodsConstraint.maxPodsPerNode"),
    field("autoscaling", Autoscaling(AUTOSCALING), "The cluster autoscaler's limits. Limits of 0 turn it off."),
    field("management", Object(&[
        field("autoRepair", Flag, "Whether unhealthy nodes are recreated."),
        field("autoUpgrade", Flag, "Whether nodes follow the control plane's version."),
    ]), "What GKE does to the nodes by itself."),
    field("upgradeSettings", Object(UPGRADE_SETTINGS), "How nodes are replaced in a rollout."),
    field("placementPolicy", Object(&[
        field("type", Word(&["COMPACT"]), "COMPACT puts the nodes near each other.").required_by_the_crd().or_blank(),
        field("tpuTopology", Text, "The shape of a TPU slice, such as 2x2x2."),
        field("policyNameRef", Link("ComputeResourcePolicy", LinkForm::Name), "A placement policy of your own.").at("policyName"),
    ]), "Where the VMs stand relative to each other."),
    field("queuedProvisioning", Object(&[field("enabled", Flag, "Whether it is on.")]), "Nodes come all at once, through provisioning requests."),
    field("networkConfig", Object(NETWORK), "The pool's networks, where they differ from the cluster's."),
    field("nodeConfig", Object(NODE), "What each node is.").at("config"),
];

#[rustfmt::skip]
const AUTOSCALING: &[Field] = &[
    field("minNodeCount", Count, "The fewest nodes in each zone."),
    field("maxNodeCount", Count, "The most nodes in each zone."),
    field("totalMinNodeCount", Count, "The fewest nodes in the whole pool."),
    field("totalMaxNodeCount", Count, "The most nodes in the whole pool."),
    field("locationPolicy", Word(&["BALANCED", "ANY"]), "Whether to grow evenly over the zones, or wherever there is room."),
];

#[rustfmt::skip]
const UPGRADE_SETTINGS: &[Field] = &[
    field("strategy", Word(&["SURGE", "BLUE_GREEN", "SHORT_LIVED"]), "The way in which nodes are replaced."),
    field("maxSurge", Count, "Extra nodes per zone during a surge rollout."),
    field("maxUnavailable", Count, "Nodes per zone that a surge rollout may take away at a time."),
    field("blueGreenSettings", Object(&[
        field("nodePoolSoakDuration", Text, "How long the drained old nodes are kept, such as 3600s."),
        field("standardRolloutPolicy", Object(&[
            field("batchNodeCount", Count, "Nodes in a batch."),
            field("batchPercentage", Fraction, "A batch's share of the nodes, above 0 and up to 1."),
            field("batchSoakDuration", Text, "The pause after each batch, such as 60s."),
        ]), "How the old nodes are drained in batches.").required_by_the_crd(),
    ]), "The pace of a blue-green rollout."),
];

#[rustfmt::skip]
const NETWORK: &[Field] = &[
    field("createPodRange", Flag, "Whether GKE makes a new range for this pool's pods."),
    field("podRange", Text, "The name of the secondary range for pods."),
    field("podIpv4CidrBlock", Text, "A new pod range's addresses, or only its size, such as /14.").or_blank(),
    field("enablePrivateNodes", Flag, "Whether the nodes go without external addresses."),
    field("subnetworkRef", Link("ComputeSubnetwork", LinkForm::Path), "The nodes' subnetwork.").at("subnetwork"),
    field("podCidrOverprovisionConfig", Object(&[
        field("disabled", Flag, "Whether a node gets no spare pod addresses.").at("disable").required(),
    ]), "Whether a node's range is twice as large as its pods need."),
    field("additionalNodeNetworkConfigs", List(&[
        field("networkRef", Link("ComputeNetwork", LinkForm::Name), "The interface's network.").at("network"),
        field("subnetworkRef", EXTRA_SUBNETWORK, "The interface's subnetwork.").at("subnetwork"),
    ]), "Further network interfaces of each node."),
    field("additionalPodNetworkConfigs", List(&[
        field("subnetworkRef", EXTRA_SUBNETWORK, "The subnetwork that has the range.").at("subnetwork"),
        field("secondaryPodRange", Text, "The name of the secondary range."),
        field("maxPodsPerNode", LongCount, "The most pods of one node in this network.").at("maxPodsPerNode.maxPodsPerNode"),
    ]), "Further address ranges for pods."),
];

#[rustfmt::skip]
const NODE: &[Field] = &[
    field("machineType", Text, "The machine type, such as e2-standard-4."),
    field("minCpuPlatform", Text, "The oldest CPU platform that will do, such as Intel Ice Lake."),
    field("imageType", Text, "The node image, such as COS_CONTAINERD."),
    field("spot", Flag, "Whether the nodes are Spot VMs."),
    field("preemptible", Flag, "Whether the nodes are preemptible VMs."),
    field("guestAccelerator", List(ACCELERATOR), "The GPUs of each node.").at("accelerators"),
    field("advancedMachineFeatures", Object(&[
        field("threadsPerCore", LongCount, "1 turns simultaneous multithreading off."),
        field("enableNestedVirtualization", Flag, "Whether the nodes can run VMs."),
    ]), "Settings of the processor."),
    field("hostMaintenancePolicy", Object(&[
        field("maintenanceInterval", Word(&["AS_NEEDED", "PERIODIC"]), "How often hosts are maintained.").required(),
    ]), "Maintenance of the VMs' hosts. A pool that has it uses GKE's beta API."),
    field("reservationAffinity", Object(&[
        field("consumeReservationType", Word(&["NO_RESERVATION", "ANY_RESERVATION", "SPECIFIC_RESERVATION", "ANY_RESERVATION_THEN_FAIL"]), "Which reservations may be used.").required(),
        field("key", Text, "The label that selects a specific reservation."),
        field("values", TextList, "The values of that label."),
    ]), "The use of Compute Engine reservations."),
    field("nodeGroupRef", Link("ComputeNodeGroup", LinkForm::Name), "The sole-tenant node group to run on.").at("nodeGroup"),
    field("soleTenantConfig", Object(&[
        field("nodeAffinity", List(&[
            field("key", Text, "A label of sole-tenant nodes.").required(),
            field("operator", Word(&["IN", "NOT_IN"]), "Whether the label must or must not have one of the values.").required(),
            field("values", TextList, "The values.").required(),
        ]), "Conditions that a host must meet.").at("nodeAffinities").required(),
    ]), "The choice of sole-tenant hosts."),

    field("diskType", Text, "The boot disk's type, such as pd-balanced."),
    field("diskSizeGb", Count, "The boot disk's size in GB, at least 10."),
    field("bootDiskKMSCryptoKeyRef", Link("KMSCryptoKey", LinkForm::Path), "The key that encrypts the boot disk.").at("bootDiskKmsKey"),
    SSD_COUNT,
    field("localNvmeSsdBlockConfig", Object(&[SSD_COUNT.required()]), "Local NVMe SSDs as raw block devices."),
    field("ephemeralStorageLocalSsdConfig", Object(&[
        SSD_COUNT.required_by_the_crd(),
        field("dataCacheCount", Count, "The number of local SSDs that cache persistent disks."),
    ]), "Local SSDs for pods' ephemeral storage."),
    field("ephemeralStorageConfig", Object(&[SSD_COUNT.required()]), "The older name of ephemeralStorageLocalSsdConfig.").superseded_by("ephemeralStorageLocalSsdConfig"),
    field("gcfsConfig", SWITCH, "Image streaming."),

    field("labels", TextMap, "Kubernetes labels of the nodes."),
    field("taint", List(&[
        field("key", Text, "The taint's key.").required(),
        field("value", Text, "The taint's value, which may be empty.").required_by_the_crd(),
        field("effect", Word(&["NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE"]), "What becomes of pods that do not tolerate it.").required(),
    ]), "Kubernetes taints of the nodes.").at("taints"),
    field("tags", TextList, "Network tags, which firewall rules and routes select."),
    field("resourceLabels", TextMap, "Google Cloud labels of the VMs. Changing them recreates every node."),
    field("resourceManagerTags", TextMap, "Resource Manager tags of the VMs.").at("resourceManagerTags.tags"),
    field("metadata", TextMap, "Compute Engine metadata of the VMs."),

    field("serviceAccountRef", Link("IAMServiceAccount", LinkForm::Email), "The nodes' service account.").at("serviceAccount"),
    field("oauthScopes", TextList, "OAuth scopes, as URLs or as short names such as cloud-platform."),
    field("workloadMetadataConfig", Object(&[
        field("mode", Word(&["GCE_METADATA", "GKE_METADATA"]), "GKE_METADATA is for Workload Identity."),
        field("nodeMetadata", NodeMetadata, "The older form of mode.").superseded_by("mode"),
    ]), "Which metadata server pods see."),
    field("shieldedInstanceConfig", Object(&[
        field("enableSecureBoot", Flag, "Whether only signed boot components run."),
        field("enableIntegrityMonitoring", Flag, "Whether each boot is measured against a baseline."),
    ]), "Shielded VM settings."),
    field("confidentialNodes", Object(&[
        field("enabled", Flag, "Whether it is on.").required(),
        field("confidentialInstanceType", Word(&["SEV", "SEV_SNP", "TDX"]), "The technology that encrypts memory."),
    ]), "Confidential VMs."),
    field("sandboxConfig", Object(&[
        field("sandboxType", LowerCaseWord(&["gvisor"]), "The sandbox.").at("type").required(),
    ]), "GKE Sandbox."),

    field("gvnic", SWITCH, "Google's virtual network interface."),
    field("fastSocket", SWITCH, "NCCL Fast Socket."),
    field("loggingVariant", Word(&["DEFAULT", "MAX_THROUGHPUT"]), "The logging agent.").at("loggingConfig.variantConfig.variant"),
    field("kubeletConfig", Object(KUBELET), "Settings of the kubelet."),
    field("linuxNodeConfig", Object(LINUX), "Settings of Linux nodes."),
    field("windowsNodeConfig", Object(&[
        field("osVersion", Word(&["OS_VERSION_LTSC2019", "OS_VERSION_LTSC2022"]), "The release of Windows Server."),
    ]), "Settings of Windows nodes."),
    field("containerdConfig", Object(CONTAINERD), "Settings of containerd."),
];

#[rustfmt::skip]
const ACCELERATOR: &[Field] = &[
    field("type", Text, "The card, such as nvidia-l4.").at("acceleratorType").required(),
    field("count", LongCount, "Cards per node. An entry with 0 is left out.").at("acceleratorCount").required(),
    field("gpuPartitionSize", Text, "The size of a multi-instance GPU's parts, such as 1g.5gb.").or_blank(),
    field("gpuDriverInstallationConfig", Object(&[
        field("gpuDriverVersion", Word(&["INSTALLATION_DISABLED", "DEFAULT", "LATEST"]), "Which driver GKE installs.").required(),
    ]), "The GPU driver."),
    field("gpuSharingConfig", Object(&[
        field("gpuSharingStrategy", Word(&["TIME_SHARING", "MPS"]), "How a card is shared.").required(),
        field("maxSharedClientsPerGpu", LongCount, "The most containers on one card.").required(),
    ]), "The sharing of a card between containers."),
];

#[rustfmt::skip]
const KUBELET: &[Field] = &[
    field("cpuManagerPolicy", Word(&["none", "static"]), "static gives guaranteed pods cores of their own.").required_by_the_crd().or_blank(),
    field("cpuCfsQuota", Flag, "Whether CPU limits are enforced."),
    field("cpuCfsQuotaPeriod", Text, "The period over which they are, such as 100ms.").or_blank(),
    field("podPidsLimit", LongCount, "The most processes in one pod."),
    field("imageGcLowThresholdPercent", Count, "The disk use down to which unused images are deleted."),
    field("imageGcHighThresholdPercent", Count, "The disk use at which that starts."),
    field("imageMinimumGcAge", Text, "How long an unused image is kept at least, such as 2m."),
    field("imageMaximumGcAge", Text, "How long an unused image is kept at most, such as 24h."),
];

#[rustfmt::skip]
const SWAP_SIZE: Kind = Object(&[
    field("swapSizeGib", LongCount, "The size in GiB."),
    field("swapSizePercent", Count, "The size as a percentage of the storage."),
]);

#[rustfmt::skip]
const LINUX: &[Field] = &[
    field("sysctls", TextMap, "Kernel parameters, with their values in quotes."),
    field("cgroupMode", Word(&["CGROUP_MODE_V1", "CGROUP_MODE_V2"]), "The version of cgroups."),
    field("swapConfig", Object(&[
        field("enabled", Flag, "Whether it is on."),
        field("encryptionConfig", Object(&[field("disabled", Flag, "Whether swap is left unencrypted.")]), "The encryption of swap."),
        field("bootDiskProfile", SWAP_SIZE, "Swap on the boot disk."),
        field("ephemeralLocalSsdProfile", SWAP_SIZE, "Swap on the local SSDs of ephemeral storage."),
        field("dedicatedLocalSsdProfile", Object(&[field("diskCount", LongCount, "The number of SSDs.")]), "Swap on local SSDs of its own."),
    ]), "Swap space."),
];

#[rustfmt::skip]
const CONTAINERD: &[Field] = &[
    field("privateRegistryAccessConfig", Object(&[
        field("enabled", Flag, "Whether it is on."),
        field("certificateAuthorityDomainConfig", List(&[
            field("fqdns", TextList, "The registries' domain names."),
            field("gcpSecretManagerCertificateConfig", Object(&[
                field("secretRef", SECRET, "The secret version that holds it.").at("secretUri"),
            ]), "The authority's certificate."),
        ]), "The authorities to trust, and for which registries."),
    ]), "Access to registries whose certificates a private authority signs."),
    field("registryHosts", List(&[
        field("server", Text, "The registry, as image names have it."),
        field("hosts", List(REGISTRY_HOST), "The hosts that serve it, in the order tried."),
    ]), "Mirrors and connection settings of registries."),
    field("writableCgroups", Object(&[field("enabled", Flag, "Whether it is on.")]), "Containers may write to their cgroups."),
];

#[rustfmt::skip]
const PEM: &[Field] = &[
    field("secretRef", SECRET, "The secret version that holds it.").at("gcpSecretManagerSecretUri"),
];

#[rustfmt::skip]
const REGISTRY_HOST: &[Field] = &[
    field("host", Text, "The host's name or URL."),
    field("capabilities", TextList, "What it is used for, such as HOST_CAPABILITY_PULL."),
    field("overridePath", Flag, "Whether the URL's path is the root of the registry API."),
    field("dialTimeout", Text, "How long to wait for a connection, such as 30s."),
    field("header", List(&[
        field("key", Text, "The header's name."),
        field("value", TextList, "Its values."),
    ]), "HTTP headers to send."),
    field("ca", List(PEM), "The certificates of authorities to trust."),
    field("client", List(&[
        field("cert", Object(PEM), "The certificate."),
        field("key", Object(PEM), "Its private key."),
    ]), "Client certificates."),
];
