//! What a pool should be.
//!
//! Each part serialises under the API's names and JSON types, and leaves out what is unset. So a
//! member needs no other code to reach the planner and the wire.

mod accelerator;
mod autoscaling;
mod capacity;
mod checks;
mod containerd;
mod kubelet;
mod kubernetes;
mod linux;
mod machine;
mod metadata;
mod name;
mod network;
mod node_config;
mod overlay;
mod replacement;
mod scopes;
mod size;
mod software;
mod sysctls;
mod taint;
mod upgrade;
mod upkeep;
mod version;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use gcp_types::internal::{FormatVersion, Validate};
use gcp_types::{
    Diagnostic, DiagnosticCode, Diagnostics, Input, Location, ProjectId, ResourceName, Severity,
    Zone,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

pub use accelerator::{GpuDriverVersion, GpuSharingStrategy, NodeAccelerator};
pub use autoscaling::{Autoscaling, LocationPolicy};
pub use capacity::{
    BestEffortProvisioning, MaintenanceInterval, PlacementPolicy, PlacementPolicyBuilder,
    PlacementType, ProvisioningModel, ReservationAffinity, ReservationType,
};
pub use containerd::{
    CertificateAuthority, ClientCertificate, ContainerdConfig, ContainerdConfigBuilder,
    HostCapability, PrivateRegistryAccess, Registry, RegistryHost, RegistryHostBuilder,
    SecretVersionName,
};
pub use kubelet::{CpuManagerPolicy, KubeletConfig, KubeletConfigBuilder};
pub(crate) use kubernetes::SANDBOX_KEY;
pub use linux::{CgroupMode, LinuxNodeConfig, LinuxNodeConfigBuilder, Swap, SwapSize};
pub use machine::{
    AdvancedMachineFeatures, AdvancedMachineFeaturesBuilder, ConfidentialInstanceType,
    ConfidentialNodes, EphemeralStorage, EphemeralStorageBuilder, ShieldedInstanceConfig,
    ShieldedInstanceConfigBuilder,
};
pub(crate) use name::{MARK_PREFIX, name_from, stem};
pub use network::{
    BandwidthTier, NetworkConfig, NetworkConfigBuilder, NodeNetwork, PodNetwork, PodRange,
};
pub use node_config::{NodeConfig, NodeConfigBuilder};
pub(crate) use overlay::OUTPUTS;
pub use replacement::Replacement;
pub(crate) use scopes::SCOPE_PREFIX;
pub use software::{LoggingVariant, SandboxType, WindowsOsVersion, WorkloadMetadata};
pub use taint::{Taint, TaintEffect};
pub use upgrade::{
    BatchSize, BlueGreenSettings, BlueGreenSettingsBuilder, UpgradeSettings, UpgradeStrategy,
};
pub use upkeep::{Management, ManagementBuilder, NodeDrainConfig, NodeDrainConfigBuilder};
pub(crate) use version::{is_version_alias, version_numbers};

use self::checks::check_unique;
use self::network::PodLimit;
use self::overlay::Overlay;
use self::wire::{Int64, Switch};
use crate::redacted::is_in_headers;
use crate::{PoolId, PoolName, json};

/// The members of [`Fields`] that the API's `NodePool` lacks.
const NOT_IN_THE_API: &[&str] = &[
    "formatVersion",
    "project",
    "location",
    "cluster",
    "namePrefix",
    "nodeCount",
    "overlay",
    "replacement",
];

/// A valid description of a node pool.
///
/// A field that is not set is left alone: GKE chooses it for a new pool, and no plan changes it.
/// `false`, zero and an empty list or map are values like any other, and are enforced.
///
/// It serialises with a `formatVersion`, and deserialises through the builder's validation.
#[derive(Clone, PartialEq)]
pub struct NodePoolSpec(Arc<Checked>);

#[derive(PartialEq)]
struct Checked {
    id: PoolId,
    fields: Fields,
    api: Value,
    warnings: Diagnostics,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(
    builder_type(name = NodePoolSpecBuilder, vis = "pub", doc {
        /// Builds a [`NodePoolSpec`]. Project, location, cluster and a name or its prefix are required.
    }),
    finish_fn(name = unchecked, vis = ""),
    derive(Clone, Debug),
)]
struct Fields {
    #[builder(skip)]
    format_version: FormatVersion,
    /// The cluster's project.
    #[builder(into)]
    project: Input<ProjectId>,
    /// The cluster's zone or region.
    #[builder(into)]
    location: Input<Location>,
    /// The cluster's name.
    #[builder(into)]
    cluster: Input<ResourceName>,
    #[builder(required, setters(name = exact_name, vis = ""))]
    name: Option<Input<PoolName>>,
    #[builder(setters(name = prefix, vis = ""))]
    name_prefix: Option<Input<name::NamePrefix>>,
    /// The number of nodes in each zone. It is kept up whenever autoscaling is off.
    node_count: Option<u32>,
    /// The number of nodes in each zone of a new pool. An existing pool is not resized to it.
    initial_node_count: Option<u32>,
    /// The zones that have nodes, all in the cluster's region.
    #[builder(with = |zones: impl IntoIterator<Item = impl Into<Input<Zone>>>| collect(zones))]
    locations: Option<Vec<Input<Zone>>>,
    /// The nodes' Kubernetes version: `1.33`, `1.33.4` or `1.33.4-gke.1200`.
    ///
    /// Any version that starts so is a match. `latest`, and `-` for the control plane's version,
    /// choose the version of a new pool and match every existing one.
    #[builder(into)]
    version: Option<String>,
    /// Whether, and between which limits, the cluster autoscaler sizes the pool.
    autoscaling: Option<Autoscaling>,
    /// Whether GKE repairs and upgrades nodes by itself.
    management: Option<Management>,
    /// How nodes are replaced in a rollout.
    #[builder(into)]
    upgrade_settings: Option<UpgradeSettings>,
    /// How pods are moved off a node that is about to be deleted.
    node_drain_config: Option<NodeDrainConfig>,
    /// The most pods that a node runs, from 8 to 512. The cluster must be VPC-native.
    #[builder(name = max_pods_per_node, with = |pods: u32| PodLimit::new(Int64(pods)))]
    max_pods_constraint: Option<PodLimit>,
    /// Where the pool's networking differs from the cluster's.
    network_config: Option<NetworkConfig>,
    /// Where the nodes stand in relation to each other.
    placement_policy: Option<PlacementPolicy>,
    /// Whether nodes come only through the autoscaler's queue of provisioning requests.
    #[builder(with = |enabled: bool| Switch::new(enabled))]
    queued_provisioning: Option<Switch>,
    /// Whether creating the pool succeeds although some of its machines are out of stock.
    best_effort_provisioning: Option<BestEffortProvisioning>,
    /// What each node is.
    config: Option<NodeConfig>,
    /// Whether the old or the new nodes come first if a change needs a new pool. It is no consent.
    replacement: Option<Replacement>,
    /// Further fields of the API's `NodePool`, as a JSON object with the API's camelCase names.
    ///
    /// They are sent and planned like the typed fields, and may not repeat one that is set.
    #[builder(with = |fields: Value| Overlay(fields))]
    overlay: Option<Overlay>,
}

impl NodePoolSpec {
    /// Starts a spec.
    pub fn builder() -> NodePoolSpecBuilder {
        Fields::builder()
    }

    /// The pool that this describes.
    pub fn id(&self) -> &PoolId {
        &self.0.id
    }

    /// The number of nodes per zone to keep up, if the spec has one.
    pub fn node_count(&self) -> Option<u32> {
        self.0.fields.node_count
    }

    /// How a change that needs a new pool is made.
    pub fn replacement(&self) -> Replacement {
        self.0.fields.replacement.unwrap_or_default()
    }

    /// The spec as the API's `NodePool`, with its overlay and without what is unset.
    pub fn as_json(&self) -> &Value {
        &self.0.api
    }

    /// What is allowed but may be a mistake, such as a kernel parameter that GKE does not list.
    pub fn warnings(&self) -> &Diagnostics {
        &self.0.warnings
    }

    /// Reads and checks the stored form. A value of the wrong shape hides the other problems.
    pub(crate) fn from_stored(stored: Value) -> Result<Self, Diagnostics> {
        let fields: Fields = serde_path_to_error::deserialize(stored).map_err(|error| {
            let (path, message) = (error.path().to_string(), error.inner().to_string());
            // Serde tells its errors apart only in words.
            let code = match &message {
                text if text.starts_with("unknown field") => DiagnosticCode::UnknownField,
                text if text.starts_with("missing field") => DiagnosticCode::MissingValue,
                _ => DiagnosticCode::InvalidValue,
            };
            let message = match code == DiagnosticCode::InvalidValue && is_in_headers(&path) {
                true => {
                    "expected a list of headers, each with a key and a list of values".to_owned()
                }
                false => message,
            };
            Diagnostic::new(Severity::Error, code, path.trim_start_matches('.'), message)
        })?;
        fields.into_spec()
    }
}

impl<S: node_pool_spec_builder::IsComplete> NodePoolSpecBuilder<S> {
    /// Checks the spec, offline.
    ///
    /// # Errors
    ///
    /// Every problem at once, each with its field's path in the API's spelling.
    pub fn build(self) -> Result<NodePoolSpec, Diagnostics> {
        self.unchecked().into_spec()
    }
}

impl Fields {
    fn into_spec(self) -> Result<NodePoolSpec, Diagnostics> {
        let mut problems = Diagnostics::new();
        self.validate(&mut problems);
        // Lowering fails only on a value that has just been reported.
        let mut api = self.lower();
        if let Some(Overlay(overlay)) = &self.overlay {
            problems.within("overlay", |problems| {
                overlay::lay_over(api.as_mut(), overlay, problems)
            });
        }
        let warnings = problems.clone();
        problems.finish(|| {
            let id = PoolId::new(
                self.project.get()?.clone(),
                self.location.get()?.clone(),
                self.cluster.get()?.clone(),
                self.pool_name()?,
            );
            Some(NodePoolSpec(Arc::new(Checked {
                id,
                api: api?,
                fields: self,
                warnings,
            })))
        })
    }

    fn lower(&self) -> Option<Value> {
        let stored = serde_json::to_value(self).ok()?;
        let mut api = json::without(&stored, |key| NOT_IN_THE_API.contains(&key));
        json::put(&mut api, "name", self.pool_name()?.as_str().into());
        if let Some(count) = self.node_count {
            json::put(&mut api, "initialNodeCount", count.into());
        }
        Some(api)
    }

    fn check_surroundings(&self, problems: &mut Diagnostics) {
        let region = self.location.get().map(Location::region);
        if let Some(network) = &self.network_config {
            problems.within("networkConfig", |problems| {
                network.check(region.as_ref(), problems)
            });
        }
        if let Some(policy) = &self.placement_policy {
            problems.within("placementPolicy", |problems| {
                policy.check(self.project.get(), region.as_ref(), problems)
            });
        }
    }

    fn check_zones(&self, zones: &[Input<Zone>], problems: &mut Diagnostics) {
        zones.validate(problems);
        if zones.is_empty() {
            problems.invalid(
                "",
                "a pool needs a zone; leave this unset for the cluster's zones",
            );
        }
        check_unique(zones.iter().map(Input::get), problems);
        let Some(region) = self.location.get().map(Location::region) else {
            return;
        };
        for (index, zone) in zones.iter().enumerate() {
            if let Some(zone) = zone.get().filter(|zone| zone.region() != region) {
                let message = format!("{zone} is outside the cluster's region, {region}");
                problems.invalid(&format!("[{index}]"), message);
            }
        }
    }
}

impl Validate for Fields {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("project", &self.project);
        problems.check("location", &self.location);
        problems.check("cluster", &self.cluster);
        self.check_name(problems);
        self.check_size(problems);
        if let Some(zones) = &self.locations {
            problems.within("locations", |problems| self.check_zones(zones, problems));
        }
        if let Some(Err(invalid)) = self.version.as_deref().map(version::check) {
            problems.invalid("version", invalid);
        }
        problems.check("autoscaling", &self.autoscaling);
        problems.check("upgradeSettings", &self.upgrade_settings);
        problems.check("nodeDrainConfig", &self.node_drain_config);
        problems.check("maxPodsConstraint", &self.max_pods_constraint);
        problems.check("bestEffortProvisioning", &self.best_effort_provisioning);
        self.check_surroundings(problems);
        problems.check("config", &self.config);
    }
}

// The API's form is left out: it repeats the fields, and shows registries' tokens.
impl fmt::Debug for NodePoolSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NodePoolSpec").field(&self.0.fields).finish()
    }
}

impl Serialize for NodePoolSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for NodePoolSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_stored(Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

fn collect<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

fn text_map(
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> BTreeMap<String, String> {
    pairs
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}
