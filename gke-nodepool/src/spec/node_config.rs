//! The machine and the Kubernetes node that each of a pool's members is.

use std::collections::BTreeMap;

use gcp_types::internal::Validate;
use gcp_types::{
    DiagnosticCode, Diagnostics, GoDuration, Input, InvalidValue, KmsKeyName, Labels, NodeAffinity,
    ResourceName, ServiceAccountEmail,
};
use serde::{Deserialize, Serialize};

use super::capacity::{HostMaintenance, SoleTenancy};
use super::checks::{INT32_MAX, check_exclusive, check_range, check_unique, is_word, warn};
use super::machine::BlockSsds;
use super::metadata::{self, ManagerTags};
use super::scopes::Scope;
use super::software::{Logging, LoggingAgent, MetadataServer, Sandbox, Windows};
use super::wire::{Seconds, Switch};
use super::{
    AdvancedMachineFeatures, ConfidentialNodes, ContainerdConfig, EphemeralStorage, KubeletConfig,
    LinuxNodeConfig, LoggingVariant, MaintenanceInterval, NodeAccelerator, ProvisioningModel,
    ReservationAffinity, SandboxType, ShieldedInstanceConfig, Taint, WindowsOsVersion,
    WorkloadMetadata, collect, kubernetes, text_map,
};

const BOOT_DISK_SIZES_GB: std::ops::RangeInclusive<u32> = 10..=65_536;

/// What each node of a pool is.
///
/// A list or map that is set is the whole of it, apart from the entries that GKE adds itself: an
/// empty one removes what the pool has.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct NodeConfig {
    #[builder(field)]
    spot: Option<bool>,
    #[builder(field)]
    preemptible: Option<bool>,
    #[builder(field)]
    flex_start: Option<bool>,
    /// The Compute Engine machine type, such as `e2-standard-4`.
    #[builder(into)]
    machine_type: Option<Input<ResourceName>>,
    /// The boot disk's type, such as `pd-balanced`.
    #[builder(into)]
    disk_type: Option<Input<ResourceName>>,
    /// The boot disk's size in GB, at least 10.
    disk_size_gb: Option<u32>,
    /// The node image, such as `COS_CONTAINERD`, in upper or lower case.
    #[builder(into)]
    image_type: Option<String>,
    /// Kubernetes labels of the nodes.
    #[builder(with = |labels: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| text_map(labels))]
    labels: Option<BTreeMap<String, String>>,
    /// Kubernetes taints of the nodes.
    #[builder(with = |taints: impl IntoIterator<Item = Taint>| collect(taints))]
    taints: Option<Vec<Taint>>,
    /// Network tags, which firewall rules and routes select.
    #[builder(with = |tags: impl IntoIterator<Item = impl Into<Input<ResourceName>>>| collect(tags))]
    tags: Option<Vec<Input<ResourceName>>>,
    /// Google Cloud labels of the VMs. Changing them recreates every node.
    #[builder(into)]
    resource_labels: Option<Labels>,
    /// The address of the nodes' service account, or `default` for Compute Engine's.
    #[builder(with = |account: impl AsRef<str>| account.as_ref().to_owned())]
    service_account: Option<String>,
    /// OAuth scopes, as URLs or as gcloud's short names such as `cloud-platform` and `storage-ro`.
    #[builder(with = |scopes: impl IntoIterator<Item = impl Into<String>>| {
        scopes.into_iter().map(|scope| Scope::from(scope.into())).collect()
    })]
    oauth_scopes: Option<Vec<Scope>>,
    /// The GPUs of each node.
    #[builder(with = |cards: impl IntoIterator<Item = NodeAccelerator>| collect(cards))]
    accelerators: Option<Vec<NodeAccelerator>>,
    /// Metadata of the VMs. GKE reserves keys such as `startup-script` and `user-data`.
    #[builder(with = |entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| text_map(entries))]
    metadata: Option<BTreeMap<String, String>>,
    /// Resource Manager tags of the VMs: `("tagKeys/1", "tagValues/2")` or `("acme/env", "prod")`.
    #[builder(with = |tags: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| ManagerTags::new(text_map(tags)))]
    resource_manager_tags: Option<ManagerTags>,
    /// The oldest processor that will do, such as `Intel Haswell`.
    #[builder(into)]
    min_cpu_platform: Option<String>,
    /// Threads per core and nested virtualization.
    advanced_machine_features: Option<AdvancedMachineFeatures>,
    /// Whether memory is encrypted: a `bool`, or the hardware that does it.
    #[builder(into)]
    confidential_nodes: Option<ConfidentialNodes>,
    /// Secure boot and integrity monitoring.
    shielded_instance_config: Option<ShieldedInstanceConfig>,
    /// The Cloud KMS key that encrypts the boot disks.
    #[builder(into)]
    boot_disk_kms_key: Option<Input<KmsKeyName>>,
    /// The number of local SSDs that are attached by SCSI.
    local_ssd_count: Option<u32>,
    /// The local SSDs that back the pods' ephemeral storage and GKE Data Cache.
    #[builder(name = ephemeral_storage)]
    ephemeral_storage_local_ssd_config: Option<EphemeralStorage>,
    /// The number of NVMe local SSDs that are left as raw block devices.
    #[builder(name = local_nvme_ssd_block_count, with = |count: u32| BlockSsds::new(count))]
    local_nvme_ssd_block_config: Option<BlockSsds>,
    /// Whether the nodes use Google's virtual network card.
    #[builder(with = |enabled: bool| Switch::new(enabled))]
    gvnic: Option<Switch>,
    /// Whether NCCL Fast Socket speeds up traffic between GPUs. It needs gVNIC.
    #[builder(with = |enabled: bool| Switch::new(enabled))]
    fast_socket: Option<Switch>,
    /// Whether containers start while their images still load. The API calls this `gcfsConfig`.
    #[builder(name = image_streaming, with = |enabled: bool| Switch::new(enabled))]
    gcfs_config: Option<Switch>,
    /// How long a node lives at most.
    #[builder(with = |lifetime: impl Into<Input<GoDuration>>| Seconds::new(lifetime))]
    max_run_duration: Option<Seconds>,
    /// Which reservations the nodes use: a [`ReservationType`](crate::ReservationType), or specific ones.
    #[builder(into)]
    reservation_affinity: Option<ReservationAffinity>,
    /// The name of the sole-tenant node group that hosts the VMs.
    #[builder(into)]
    node_group: Option<Input<ResourceName>>,
    /// The rules that select sole-tenant hosts, also of a group that another project shares.
    #[builder(name = sole_tenant_affinities, with = |rules: impl IntoIterator<Item = NodeAffinity>| SoleTenancy::new(Vec::from_iter(rules)))]
    sole_tenant_config: Option<SoleTenancy>,
    /// How often the VMs' hosts are maintained. Such a pool is managed through GKE's v1beta1 API.
    #[builder(name = host_maintenance_interval, with = |interval: impl Into<MaintenanceInterval>| HostMaintenance::new(interval))]
    host_maintenance_policy: Option<HostMaintenance>,
    /// The kubelet's settings.
    kubelet_config: Option<KubeletConfig>,
    /// Kernel parameters, control groups and swap.
    linux_node_config: Option<LinuxNodeConfig>,
    /// The container runtime's settings.
    containerd_config: Option<ContainerdConfig>,
    /// The release of Windows Server, for a Windows image type.
    #[builder(name = windows_os_version, with = |version: impl Into<WindowsOsVersion>| Windows::new(version))]
    windows_node_config: Option<Windows>,
    /// The logging agent's size.
    #[builder(name = logging_variant, with = |variant: impl Into<LoggingVariant>| Logging::new(LoggingAgent::new(variant)))]
    logging_config: Option<Logging>,
    /// What isolates the pods that ask for a sandbox.
    #[builder(name = sandbox, with = |kind: impl Into<SandboxType>| Sandbox::new(kind))]
    sandbox_config: Option<Sandbox>,
    /// Which metadata server the pods see.
    #[builder(name = workload_metadata, with = |mode: impl Into<WorkloadMetadata>| MetadataServer::new(mode))]
    workload_metadata_config: Option<MetadataServer>,
}

impl<S: node_config_builder::State> NodeConfigBuilder<S> {
    /// The terms on which the VMs are rented: the API's `spot`, `preemptible` and `flexStart`.
    pub fn provisioning_model(mut self, model: ProvisioningModel) -> Self {
        // GKE can turn flex-start on in place, so that model rules the others out in so many words.
        (self.spot, self.preemptible, self.flex_start) = match model {
            ProvisioningModel::OnDemand => (Some(false), Some(false), Some(false)),
            ProvisioningModel::Spot => (Some(true), None, None),
            ProvisioningModel::Preemptible => (None, Some(true), None),
            ProvisioningModel::FlexStart => (Some(false), Some(false), Some(true)),
        };
        self
    }
}

impl NodeConfig {
    /// Unknown without a machine type.
    pub(super) fn has_tpus(&self) -> Option<bool> {
        let machine_type = self.machine_type.as_ref()?.get()?.as_str();
        Some(machine_type.starts_with("ct") || machine_type.starts_with("tpu"))
    }

    fn check_machine(&self, problems: &mut Diagnostics) {
        problems.check("machineType", &self.machine_type);
        problems.check("diskType", &self.disk_type);
        if let Some(size) = self
            .disk_size_gb
            .filter(|size| !BOOT_DISK_SIZES_GB.contains(size))
        {
            let (least, most) = BOOT_DISK_SIZES_GB.into_inner();
            let message = format!("a boot disk has {least} to {most} GB, not {size}");
            problems.error("diskSizeGb", DiagnosticCode::Limit, message);
        }
        problems.check("bootDiskKmsKey", &self.boot_disk_kms_key);
        check_range(
            "localSsdCount",
            self.local_ssd_count,
            0..=INT32_MAX,
            problems,
        );
        problems.check(
            "ephemeralStorageLocalSsdConfig",
            &self.ephemeral_storage_local_ssd_config,
        );
        problems.check("localNvmeSsdBlockConfig", &self.local_nvme_ssd_block_config);
        problems.check("confidentialNodes", &self.confidential_nodes);
        let [gvnic, fast_socket] =
            [&self.gvnic, &self.fast_socket].map(|switch| switch.as_ref()?.member);
        if (gvnic, fast_socket) == (Some(false), Some(true)) {
            warn("fastSocket", "it needs gVNIC, which is off", problems);
        }
        problems.within("accelerators", |problems| {
            self.accelerators.validate(problems);
            let cards = self.accelerators.iter().flatten();
            check_unique(cards.map(NodeAccelerator::type_name), problems);
        });
    }

    fn check_capacity(&self, problems: &mut Diagnostics) {
        let models = [
            ("spot", self.spot == Some(true)),
            ("preemptible", self.preemptible == Some(true)),
            ("flexStart", self.flex_start == Some(true)),
        ];
        check_exclusive(&models, problems);
        problems.check("maxRunDuration", &self.max_run_duration);
        if self
            .max_run_duration
            .as_ref()
            .and_then(Seconds::get)
            .is_some_and(|length| length.is_zero())
        {
            problems.invalid("maxRunDuration", "it is 0; for no limit, leave it unset");
        }
        problems.check("reservationAffinity", &self.reservation_affinity);
        problems.check("nodeGroup", &self.node_group);
        problems.check("soleTenantConfig", &self.sole_tenant_config);
        problems.check("hostMaintenancePolicy", &self.host_maintenance_policy);
    }

    fn check_software(&self, problems: &mut Diagnostics) {
        if let Some(image_type) = &self.image_type {
            self.check_image(image_type, problems);
        }
        problems.check("kubeletConfig", &self.kubelet_config);
        problems.check("linuxNodeConfig", &self.linux_node_config);
        problems.check("containerdConfig", &self.containerd_config);
        problems.check("windowsNodeConfig", &self.windows_node_config);
        problems.check("loggingConfig", &self.logging_config);
        problems.check("sandboxConfig", &self.sandbox_config);
        problems.check("workloadMetadataConfig", &self.workload_metadata_config);
    }

    fn check_image(&self, image_type: &str, problems: &mut Diagnostics) {
        let image = image_type.to_ascii_uppercase();
        if !is_word(&image) {
            let rule = "expected a name such as COS_CONTAINERD";
            return problems.invalid(
                "imageType",
                InvalidValue::new("image type", image_type, rule),
            );
        }
        let is_windows = image.starts_with("WINDOWS");
        let has_gvisor = self.sandbox_config == Some(Sandbox::new(SandboxType::Gvisor));
        let has_windows = self
            .windows_node_config
            .as_ref()
            .is_some_and(|windows| windows.member.is_some());
        let misfits = [
            (
                "sandboxConfig",
                has_gvisor && image != "COS_CONTAINERD",
                "COS_CONTAINERD",
            ),
            (
                "windowsNodeConfig",
                has_windows && !is_windows,
                "a Windows image",
            ),
            (
                "linuxNodeConfig",
                self.linux_node_config.is_some() && is_windows,
                "a Linux image",
            ),
        ];
        for (path, is_misfit, needed) in misfits {
            if is_misfit {
                warn(
                    path,
                    format!("it is meant for {needed}, not {image}"),
                    problems,
                );
            }
        }
    }

    fn check_marks(&self, problems: &mut Diagnostics) {
        if let Some(labels) = &self.labels {
            problems.within("labels", |problems| {
                kubernetes::check_labels(labels, problems)
            });
        }
        problems.within("taints", |problems| {
            self.taints.validate(problems);
            let taints = self.taints.iter().flatten();
            check_unique(taints.map(|taint| Some(taint.identity())), problems);
        });
        problems.within("tags", |problems| {
            self.tags.validate(problems);
            check_unique(self.tags.iter().flatten().map(Input::get), problems);
        });
        problems.check("resourceLabels", &self.resource_labels);
        problems.check("resourceManagerTags", &self.resource_manager_tags);
        if let Some(entries) = &self.metadata {
            problems.within("metadata", |problems| metadata::check(entries, problems));
        }
    }

    fn check_identity(&self, problems: &mut Diagnostics) {
        if let Some(account) = self
            .service_account
            .as_ref()
            .filter(|name| *name != "default")
        {
            problems.check(
                "serviceAccount",
                &Input::<ServiceAccountEmail>::from(account),
            );
        }
        problems.check("oauthScopes", &self.oauth_scopes);
        if self.oauth_scopes.as_ref().is_some_and(Vec::is_empty) {
            let message =
                "GKE gives its default scopes for an empty list; name some or leave it unset";
            problems.invalid("oauthScopes", message);
        }
    }
}

impl Validate for NodeConfig {
    fn validate(&self, problems: &mut Diagnostics) {
        self.check_machine(problems);
        self.check_capacity(problems);
        self.check_software(problems);
        self.check_marks(problems);
        self.check_identity(problems);
    }
}
