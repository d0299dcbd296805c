use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use gcp_types::internal::Validate;
use gcp_types::{
    Accelerator, Diagnostics, Input, InvalidValue, Labels, ResourceName, Result, Secret,
};
use serde_json::Value;

use super::series::Series;
use super::words::{check_form, upper_case};
use super::{
    ConfidentialVm, DiskInterface, HostMaintenance, Overlay, Scheduling, ServiceAccount,
    ShieldedVm, labels, metadata, texts,
};
use crate::google::Shape;
use crate::{Inputs, local_file};

const DEFAULT_TYPE: &str = "e2-standard-2";
const SCOPE_PREFIX: &str = "https://www.googleapis.com/auth/";
const DEFAULT_SCOPES: [&str; 3] = ["userinfo.email", "compute", "devstorage.full_control"];

const RESERVED_FIELDS: [&str; 11] = [
    "deletionProtection",
    "disks",
    "labels",
    "metadata",
    "name",
    "networkInterfaces",
    "scheduling.instanceTerminationAction",
    "scheduling.maxRunDuration",
    "scheduling.preemptible",
    "scheduling.provisioningModel",
    "scheduling.terminationTime",
];

/// The temporary VM.
#[derive(Clone, Debug, bon::Builder)]
pub struct Machine {
    /// The machine type. The default is `e2-standard-2`.
    #[builder(into)]
    machine_type: Option<Input<ResourceName>>,
    /// The VM's name, which must be free. The default is `gce-image-` and the build's id.
    #[builder(into)]
    pub(crate) name: Option<Input<ResourceName>>,
    /// The oldest processor that will do, such as `Intel Ice Lake`. E2 offers no choice.
    #[builder(into)]
    pub(crate) min_cpu_platform: Option<String>,
    /// Lets the guest run VMs of its own. It has no effect on E2, the default series.
    pub(crate) nested_virtualization: Option<bool>,
    /// GPUs to attach.
    pub(crate) accelerator: Option<Accelerator>,
    /// Secure Boot, the vTPM and integrity monitoring.
    #[builder(default)]
    pub(crate) shielded: ShieldedVm,
    /// Makes it a Confidential VM. The machine type and the source image must support the kind.
    #[builder(with = |word: impl Into<ConfidentialVm>| upper_case(word))]
    pub(crate) confidential: Option<ConfidentialVm>,
    /// Spot, host maintenance, the run limit, sole tenancy and reservations.
    #[builder(default)]
    pub(crate) scheduling: Scheduling,
    /// Metadata keys and values. Lines in `ssh-keys` are kept beside the build's own.
    // Values such as startup scripts often hold secrets, so `Debug` shows none.
    #[builder(default, with = |pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| {
        pairs.into_iter().map(|(key, value)| (key.into(), Secret::new(value))).collect()
    })]
    pub(crate) metadata: BTreeMap<String, Secret>,
    /// Metadata keys, each with the text file that holds its value. They win over `metadata`.
    #[builder(default, with = |pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<PathBuf>)>| {
        pairs.into_iter().map(|(key, file)| (key.into(), file.into())).collect()
    })]
    pub(crate) metadata_files: BTreeMap<String, PathBuf>,
    /// Resource Manager tags, from `tagKeys/ID` to `tagValues/ID`.
    #[builder(default, with = |pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| {
        pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
    })]
    pub(crate) resource_manager_tags: BTreeMap<String, String>,
    /// Labels of the VM and of the disks that the build makes.
    #[builder(into, default)]
    pub(crate) labels: Labels,
    /// Who programs on the VM act as. The default is the project's default service account.
    #[builder(into)]
    service_account: Option<ServiceAccount>,
    /// That account's OAuth scopes, as URLs or as their last part, such as `cloud-platform`. The
    /// default is `userinfo.email`, `compute` and `devstorage.full_control`.
    #[builder(with = |scopes: impl IntoIterator<Item = impl Into<String>>| texts(scopes))]
    scopes: Option<Vec<String>>,
    /// Further fields of the API's `Instance`, as a JSON merge patch. It may replace a default, but
    /// not what a setter was given.
    #[builder(default, with = |patch: Value| Overlay::new(patch))]
    pub(crate) overlay: Overlay,
}

impl Machine {
    pub(crate) fn machine_type(&self) -> Option<&str> {
        match &self.machine_type {
            Some(name) => name.get().map(ResourceName::as_str),
            None => Some(DEFAULT_TYPE),
        }
    }

    /// The API's word for the VM's service account, if it has one.
    pub(crate) fn account_email(&self) -> Option<&str> {
        let chosen = self.service_account.as_ref();
        chosen.map_or(Some(ServiceAccount::PROJECT_DEFAULT), ServiceAccount::email)
    }

    pub(crate) fn series(&self) -> Series<'_> {
        Series::of(self.machine_type().unwrap_or_default())
    }

    pub(crate) fn wants_secure_boot(&self) -> bool {
        self.shielded.secure_boot == Some(true)
    }

    /// The caller's metadata, with its files as they are now.
    pub(crate) async fn read_metadata(&self) -> Result<BTreeMap<String, String>> {
        let mut items = BTreeMap::new();
        for (key, value) in &self.metadata {
            items.insert(key.clone(), value.expose().to_owned());
        }
        for (key, file) in &self.metadata_files {
            let value = local_file::read(file, |bytes| metadata::from_file(key, bytes)).await?;
            items.insert(key.clone(), value);
        }
        Ok(items)
    }

    /// How a disk is attached unless the caller says otherwise.
    pub(crate) fn disk_interface(&self) -> DiskInterface {
        match self.series().has_scsi() && self.confidential.is_none() {
            true => DiskInterface::Scsi,
            false => DiskInterface::Nvme,
        }
    }

    /// `None` leaves it to Compute Engine, which migrates where it can.
    pub(crate) fn on_host_maintenance(&self) -> Option<HostMaintenance> {
        // Some Confidential VMs can migrate, so the caller may ask for that.
        let terminates = self.obstacle_to_migration().is_some() || self.confidential.is_some();
        let chosen = self.scheduling.on_host_maintenance.clone();
        chosen.or(terminates.then_some(HostMaintenance::Terminate))
    }

    fn obstacle_to_migration(&self) -> Option<&'static str> {
        if self.is_interruptible() {
            Some("a Spot or preemptible VM")
        } else if self.accelerator.is_some() {
            Some("a VM with GPUs")
        } else {
            self.series()
                .never_migrates()
                .then_some("this machine type")
        }
    }

    pub(crate) fn scope_urls(&self) -> Vec<String> {
        let as_url = |scope: &str| match scope.starts_with("https://") {
            true => scope.to_owned(),
            false => format!("{SCOPE_PREFIX}{scope}"),
        };
        match &self.scopes {
            Some(scopes) => scopes.iter().map(|scope| as_url(scope)).collect(),
            None => DEFAULT_SCOPES.map(as_url).into(),
        }
    }

    /// Whether Google may take the VM away at any time.
    pub(crate) fn is_interruptible(&self) -> bool {
        self.scheduling.is_interruptible()
    }

    /// How many new VMs a build may start after preemptions.
    pub(crate) fn preemption_retries(&self) -> u32 {
        self.scheduling.preemption_retries
    }

    fn check_hardware(&self, problems: &mut Diagnostics) {
        problems.check("accelerator", &self.accelerator);
        problems.check("shielded", &self.shielded);
        check_form("confidential", self.confidential.as_ref(), problems);
        if (self.min_cpu_platform.as_ref()).is_some_and(|name| name.trim().is_empty()) {
            problems.invalid("min_cpu_platform", "name a platform, or leave it unset");
        }

        const MAINTENANCE: &str = "scheduling.on_host_maintenance";
        let maintenance = &self.scheduling.on_host_maintenance;
        if let Some(vm) = self.obstacle_to_migration()
            && *maintenance == Some(HostMaintenance::Migrate)
        {
            problems.invalid(MAINTENANCE, format!("{vm} cannot migrate"));
        }
        let terminates = *maintenance == Some(HostMaintenance::Terminate);
        for (path, is_set, what) in [
            ("accelerator", self.accelerator.is_some(), "have GPUs"),
            (
                "confidential",
                self.confidential.is_some(),
                "be confidential",
            ),
            (
                MAINTENANCE,
                terminates && !self.is_interruptible(),
                "terminate, unless it is Spot or preemptible",
            ),
        ] {
            if is_set && self.series().is_e2() {
                let message = format!("an E2 VM cannot {what}; choose another machine_type");
                problems.invalid(path, message);
            }
        }
    }

    fn check_metadata(&self, problems: &mut Diagnostics) {
        let mut sizes = BTreeMap::new();
        problems.within("metadata", |problems| {
            for (key, value) in &self.metadata {
                metadata::check_item(key, value.expose(), problems);
                sizes.insert(key, key.len() + value.expose().len());
            }
        });
        problems.within("metadata_files", |problems| {
            for (key, file) in &self.metadata_files {
                let decode = |bytes: &[u8]| metadata::from_file(key, bytes);
                let value = local_file::check(key, file, decode, problems).unwrap_or_default();
                metadata::check_item(key, &value, problems);
                sizes.insert(key, key.len() + value.len());
            }
        });
        problems.within("metadata", |problems| {
            metadata::check_total(sizes.values().sum(), problems);
        });
    }

    fn check_resource_manager_tags(&self, problems: &mut Diagnostics) {
        let is_id = |text: &str, prefix: &str| {
            let id = text.strip_prefix(prefix).unwrap_or_default();
            !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit())
        };
        for (key, value) in &self.resource_manager_tags {
            let is_valid = match key.starts_with("tagKeys/") {
                true => is_id(key, "tagKeys/") && is_id(value, "tagValues/"),
                false => key.contains('/') && !value.is_empty(),
            };
            if !is_valid {
                let rule = "expected tagKeys/ID with tagValues/ID, or PARENT/KEY with a value";
                problems.invalid(&format!("resource_manager_tags.{key}"), rule);
            }
        }
    }

    fn check_identity(&self, problems: &mut Diagnostics) {
        problems.check("service_account", &self.service_account);
        if self.scopes.is_some()
            && self
                .service_account
                .as_ref()
                .is_some_and(ServiceAccount::is_none)
        {
            problems.invalid("scopes", "a VM with no service account has no scopes");
        }
        for (index, scope) in self.scopes.iter().flatten().enumerate() {
            if scope.is_empty() || scope.contains(|c: char| c.is_whitespace() || c == ',') {
                let rule = "expected one URL, or one name such as cloud-platform";
                let invalid = InvalidValue::new("scope", scope, rule);
                problems.invalid(&format!("scopes[{index}]"), invalid);
            }
        }
    }

    fn check_overlay(&self, problems: &mut Diagnostics) {
        let (shielded, scheduling) = (&self.shielded, &self.scheduling);
        let is_confidential = self.confidential.is_some();
        let has_identity = self.service_account.is_some() || self.scopes.is_some();
        let typed = [
            ("machineType", self.machine_type.is_some()),
            ("minCpuPlatform", self.min_cpu_platform.is_some()),
            (
                "advancedMachineFeatures.enableNestedVirtualization",
                self.nested_virtualization.is_some(),
            ),
            ("guestAccelerators", self.accelerator.is_some()),
            (
                "shieldedInstanceConfig.enableSecureBoot",
                shielded.secure_boot.is_some(),
            ),
            (
                "shieldedInstanceConfig.enableVtpm",
                shielded.vtpm().is_some(),
            ),
            (
                "shieldedInstanceConfig.enableIntegrityMonitoring",
                shielded.integrity_monitoring().is_some(),
            ),
            (
                "confidentialInstanceConfig.confidentialInstanceType",
                is_confidential,
            ),
            (
                "confidentialInstanceConfig.enableConfidentialCompute",
                is_confidential,
            ),
            (
                "scheduling.onHostMaintenance",
                scheduling.on_host_maintenance.is_some(),
            ),
            (
                "scheduling.nodeAffinities",
                !scheduling.node_affinities.is_empty(),
            ),
            ("reservationAffinity", scheduling.reservation.is_some()),
            (
                "params.resourceManagerTags",
                !self.resource_manager_tags.is_empty(),
            ),
            ("serviceAccounts", has_identity),
        ];
        self.overlay
            .check(Shape::Instance, &RESERVED_FIELDS, &typed, problems);
    }

    /// For a VM whose networks have tags.
    pub(super) fn check_leaves_tags(&self, problems: &mut Diagnostics) {
        problems.within("overlay", |problems| {
            self.overlay
                .check_clashes(&[("tags.items", true)], problems);
        });
    }

    /// Its part of a cache key. The metadata is added once its files have been read.
    pub(super) fn inputs(&self) -> Inputs {
        let Self {
            min_cpu_platform,
            nested_virtualization,
            accelerator,
            shielded,
            confidential,
            resource_manager_tags,
            overlay,
            // These count with their defaults filled in.
            machine_type: _,
            service_account: _,
            scopes: _,
            // These do not count here.
            metadata: _,
            metadata_files: _,
            name: _,
            labels: _,
            scheduling: _,
        } = self;
        let cards = accelerator.as_ref();
        let tags = resource_manager_tags.iter();
        Inputs::new("machine")
            .each("type", self.machine_type())
            .each("min_cpu_platform", min_cpu_platform)
            .flag(
                "nested_virtualization",
                *nested_virtualization == Some(true),
            )
            .each("accelerator", cards.and_then(Accelerator::type_name))
            .each("accelerator_count", cards.map(Accelerator::count))
            .parts("shielded", [shielded.inputs()])
            .each("confidential", confidential)
            .each("tag", tags.flat_map(|(key, value)| [key, value]))
            .each("service_account", self.account_email())
            .each("scope", BTreeSet::from_iter(self.scope_urls()))
            .secrets("overlay", &overlay.as_secret())
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Machine {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("machine_type", &self.machine_type);
        problems.check("name", &self.name);
        problems.check("scheduling", &self.scheduling);
        self.check_hardware(problems);
        self.check_metadata(problems);
        self.check_resource_manager_tags(problems);
        problems.within("labels", |problems| labels::check(&self.labels, problems));
        self.check_identity(problems);
        problems.within("overlay", |problems| self.check_overlay(problems));
    }
}
