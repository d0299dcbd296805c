//! The request bodies, field by field as in Compute's discovery document.

use super::shape::Shape::{
    self, Bytes, Flag, Int32, Int64, List, NotEmulated, Object, OutputOnly, Text, TextMap, Word,
};

const TEXTS: Shape = List(&Text);
const DURATION: Shape = Object(&[("seconds", Int64), ("nanos", Int32)]);
const ARCHITECTURE: Shape = Word("ARCHITECTURE_UNSPECIFIED ARM64 X86_64");
const PARAMS: Shape = Object(&[
    ("resourceManagerTags", TextMap),
    ("requestValidForDuration", NotEmulated),
]);

const KEY: Shape = Object(&[
    ("kmsKeyName kmsKeyServiceAccount rawKey", Text),
    ("sha256", OutputOnly),
    ("rsaEncryptedKey", NotEmulated),
]);

const GUEST_OS_FEATURES: Shape = List(&Object(&[(
    "type",
    Word(
        "BARE_METAL_LINUX_COMPATIBLE BMSAI_CAPABLE CCA_CAPABLE GVNIC IDPF MULTI_IP_SUBNET \
         SECURE_BOOT SEV_CAPABLE SEV_LIVE_MIGRATABLE SEV_LIVE_MIGRATABLE_V2 SEV_SNP_CAPABLE \
         SNP_SVSM_CAPABLE SUSPEND_SAFE_FPR TDX_CAPABLE UEFI_COMPATIBLE VIRTIO_SCSI_MULTIQUEUE WINDOWS",
    ),
)]));

const KEY_FILE: Shape = Object(&[("content", Bytes), ("fileType", Word("BIN UNDEFINED X509"))]);

pub(super) const SET_LABELS: Shape = Object(&[("labels", TextMap), ("labelFingerprint", Text)]);

pub(super) const START_WITH_KEYS: Shape = Object(&[(
    "disks",
    List(&Object(&[("source", Text), ("diskEncryptionKey", KEY)])),
)]);

pub(super) const DEPRECATION: Shape = Object(&[
    ("state", Word("ACTIVE DELETED DEPRECATED OBSOLETE")),
    ("deleted deprecated obsolete replacement", Text),
]);

const BINDING: Shape = Object(&[
    ("role", Text),
    ("members", TEXTS),
    (
        "condition",
        Object(&[("description expression location title", Text)]),
    ),
]);

pub(super) const SET_POLICY: Shape = Object(&[
    (
        "policy",
        Object(&[
            ("bindings", List(&BINDING)),
            ("etag", Bytes),
            ("version", Int32),
            ("auditConfigs", NotEmulated),
        ]),
    ),
    ("bindings etag", NotEmulated),
]);

pub(super) const METADATA: Shape = Object(&[
    ("items", List(&Object(&[("key value", Text)]))),
    ("fingerprint", Text),
    ("kind", OutputOnly),
]);

pub(super) const IMAGE: Shape = Object(&[
    ("name description family sourceDisk sourceImage", Text),
    ("architecture", ARCHITECTURE),
    ("diskSizeGb", Int64),
    ("guestOsFeatures", GUEST_OS_FEATURES),
    (
        "imageEncryptionKey sourceDiskEncryptionKey sourceImageEncryptionKey",
        KEY,
    ),
    ("labels", TextMap),
    ("licenses storageLocations", TEXTS),
    ("params", PARAMS),
    (
        "shieldedInstanceInitialState",
        Object(&[("pk", KEY_FILE), ("dbs dbxs keks", List(&KEY_FILE))]),
    ),
    ("sourceType", Word("RAW")),
    (
        "rawDisk",
        Object(&[
            ("source", Text),
            ("containerType", Word("TAR")),
            ("sha1Checksum", NotEmulated),
        ]),
    ),
    (
        "licenseCodes sourceSnapshot sourceSnapshotEncryptionKey",
        NotEmulated,
    ),
    (
        "archiveSizeBytes creationTimestamp deprecated enableConfidentialCompute id kind \
         labelFingerprint satisfiesPzi satisfiesPzs selfLink sourceDiskId sourceImageId \
         sourceSnapshotId status",
        OutputOnly,
    ),
]);

pub(super) const DISK: Shape = Object(&[
    ("name description sourceImage type", Text),
    ("architecture", ARCHITECTURE),
    ("diskEncryptionKey sourceImageEncryptionKey", KEY),
    ("guestOsFeatures", GUEST_OS_FEATURES),
    ("labels", TextMap),
    ("licenses replicaZones", TEXTS),
    ("params", PARAMS),
    (
        "physicalBlockSizeBytes provisionedIops provisionedThroughput sizeGb",
        Int64,
    ),
    (
        "accessMode asyncPrimaryDisk enableConfidentialCompute licenseCodes locationHint options \
         resourcePolicies sourceDisk sourceInstantSnapshot sourceMachineImage \
         sourceMachineImageDiskDeviceName sourceMachineImageEncryptionKey sourceSnapshot \
         sourceSnapshotEncryptionKey sourceStorageObject storagePool",
        NotEmulated,
    ),
    (
        "asyncSecondaryDisks creationTimestamp id kind labelFingerprint lastAttachTimestamp \
         lastDetachTimestamp region resourceStatus satisfiesPzi satisfiesPzs selfLink \
         sourceConsistencyGroupPolicy sourceConsistencyGroupPolicyId sourceDiskId sourceImageId \
         sourceInstantSnapshotId sourceMachineImageId sourceSnapshotId status users zone",
        OutputOnly,
    ),
]);

const INITIALIZE_PARAMS: Shape = Object(&[
    ("description diskName diskType sourceImage", Text),
    ("architecture", ARCHITECTURE),
    ("diskSizeGb provisionedIops provisionedThroughput", Int64),
    ("labels resourceManagerTags", TextMap),
    ("licenses", TEXTS),
    ("sourceImageEncryptionKey", KEY),
    (
        "enableConfidentialCompute onUpdateAction replicaZones resourcePolicies sourceSnapshot \
         sourceSnapshotEncryptionKey storagePool",
        NotEmulated,
    ),
]);

const ATTACHED_DISK: Shape = Object(&[
    ("autoDelete boot", Flag),
    ("deviceName source", Text),
    ("diskEncryptionKey", KEY),
    ("diskSizeGb", Int64),
    ("guestOsFeatures", GUEST_OS_FEATURES),
    ("initializeParams", INITIALIZE_PARAMS),
    ("interface", Word("NVME SCSI")),
    ("mode", Word("READ_ONLY READ_WRITE")),
    ("type", Word("PERSISTENT SCRATCH")),
    ("forceAttach", NotEmulated),
    (
        "architecture index kind licenses savedState shieldedInstanceInitialState",
        OutputOnly,
    ),
]);

const ACCESS_CONFIG: Shape = Object(&[
    ("name natIP", Text),
    ("networkTier", Word("FIXED_STANDARD PREMIUM STANDARD")),
    ("type", Word("ONE_TO_ONE_NAT")),
    (
        "externalIpv6 externalIpv6PrefixLength ipCollection publicPtrDomainName \
         securityPolicy setPublicPtr",
        NotEmulated,
    ),
    ("kind", OutputOnly),
]);

const NETWORK_INTERFACE: Shape = Object(&[
    ("network networkIP subnetwork", Text),
    ("accessConfigs", List(&ACCESS_CONFIG)),
    (
        "nicType",
        Word("GVNIC IDPF IRDMA MRDMA UNSPECIFIED_NIC_TYPE VIRTIO_NET"),
    ),
    ("queueCount", Int32),
    ("stackType", Word("IPV4_IPV6 IPV4_ONLY IPV6_ONLY")),
    (
        "aliasIpRanges aliasIpv6Ranges enableVpcScopedDns igmpQuery internalIpv6PrefixLength \
         ipv6AccessConfigs ipv6Address networkAttachment parentNicName serviceClassId vlan",
        NotEmulated,
    ),
    ("fingerprint ipv6AccessType kind name", OutputOnly),
]);

const NODE_AFFINITY: Shape = Object(&[
    ("key", Text),
    ("operator", Word("IN NOT_IN")),
    ("values", TEXTS),
]);

const SCHEDULING: Shape = Object(&[
    ("automaticRestart preemptible", Flag),
    ("hostErrorTimeoutSeconds minNodeCpus", Int32),
    (
        "instanceTerminationAction",
        Word("DELETE INSTANCE_TERMINATION_ACTION_UNSPECIFIED STOP"),
    ),
    ("localSsdRecoveryTimeout maxRunDuration", DURATION),
    ("nodeAffinities", List(&NODE_AFFINITY)),
    ("onHostMaintenance", Word("MIGRATE TERMINATE")),
    ("onInstanceStopAction", Object(&[("discardLocalSsd", Flag)])),
    (
        "provisioningModel",
        Word("FLEX_START RESERVATION_BOUND SPOT STANDARD"),
    ),
    (
        "availabilityDomain exposeHostTopology gracefulShutdown locationHint \
         preemptionNoticeDuration protectionTier skipGuestOsShutdown terminationTime",
        NotEmulated,
    ),
]);

const MACHINE_FEATURES: Shape = Object(&[
    ("enableNestedVirtualization enableUefiNetworking", Flag),
    ("threadsPerCore visibleCoreCount", Int32),
    ("performanceMonitoringUnit turboMode", Text),
]);

const RESERVATION_AFFINITY: Shape = Object(&[
    (
        "consumeReservationType",
        Word("ANY_RESERVATION NO_RESERVATION SPECIFIC_RESERVATION UNSPECIFIED"),
    ),
    ("key", Text),
    ("values", TEXTS),
]);

const CONFIDENTIAL_CONFIG: Shape = Object(&[
    (
        "confidentialInstanceType",
        Word("BMSAI CCA CONFIDENTIAL_INSTANCE_TYPE_UNSPECIFIED SEV SEV_SNP TDX"),
    ),
    ("enableConfidentialCompute", Flag),
    ("confidentialParavisorConfig", NotEmulated),
]);

pub(super) const INSTANCE: Shape = Object(&[
    ("name description hostname machineType minCpuPlatform", Text),
    ("canIpForward deletionProtection", Flag),
    ("advancedMachineFeatures", MACHINE_FEATURES),
    ("confidentialInstanceConfig", CONFIDENTIAL_CONFIG),
    ("disks", List(&ATTACHED_DISK)),
    ("displayDevice", Object(&[("enableDisplay", Flag)])),
    (
        "guestAccelerators",
        List(&Object(&[
            ("acceleratorCount", Int32),
            ("acceleratorType", Text),
        ])),
    ),
    (
        "keyRevocationActionType",
        Word("KEY_REVOCATION_ACTION_TYPE_UNSPECIFIED NONE STOP"),
    ),
    ("labels", TextMap),
    ("metadata", METADATA),
    ("networkInterfaces", List(&NETWORK_INTERFACE)),
    (
        "networkPerformanceConfig",
        Object(&[("totalEgressBandwidthTier", Word("DEFAULT TIER_1"))]),
    ),
    ("params", PARAMS),
    ("reservationAffinity", RESERVATION_AFFINITY),
    ("scheduling", SCHEDULING),
    (
        "serviceAccounts",
        List(&Object(&[("email", Text), ("scopes", TEXTS)])),
    ),
    (
        "shieldedInstanceConfig",
        Object(&[(
            "enableIntegrityMonitoring enableSecureBoot enableVtpm",
            Flag,
        )]),
    ),
    (
        "shieldedInstanceIntegrityPolicy",
        Object(&[("updateAutoLearnPolicy", Flag)]),
    ),
    (
        "tags",
        Object(&[("items", TEXTS), ("fingerprint", OutputOnly)]),
    ),
    (
        "instanceEncryptionKey localSsdEncryptionMode privateIpv6GoogleAccess resourcePolicies \
         sourceMachineImage sourceMachineImageEncryptionKey workloadIdentityConfig",
        NotEmulated,
    ),
    (
        "cpuPlatform creationTimestamp fingerprint id kind labelFingerprint lastStartTimestamp \
         lastStopTimestamp lastSuspendedTimestamp resourceStatus satisfiesPzi satisfiesPzs \
         selfLink startRestricted status statusMessage zone",
        OutputOnly,
    ),
]);
