//! What a pool should be.
//!
//! Each part serialises under the API's names and JSON types, and leaves out what is unset. So a
//! member needs no other code to reach the planner and the wire.

mod accelerator;
mod autoscaling;
mod kubernetes;
mod name;
mod node_config;
mod raw;
mod scopes;
mod taint;
mod upkeep;
mod version;

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;

use gcp_types::{
    DiagnosticCode, Diagnostics, Input, Location, ProjectId, ResourceName, Validate, Zone,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

pub use accelerator::{GpuDriverVersion, NodeAccelerator};
pub use autoscaling::{Autoscaling, LocationPolicy};
pub(crate) use kubernetes::SANDBOX_KEY;
pub use node_config::{NodeConfig, NodeConfigBuilder};
pub(crate) use scopes::SCOPE_PREFIX;
pub use taint::{Taint, TaintEffect};
pub use upkeep::{Management, ManagementBuilder, UpgradeSettings, UpgradeStrategy};
pub(crate) use version::{is_version_alias, version_numbers};

use crate::format::FormatVersion;
use crate::{PoolId, PoolName, json};

/// GKE's limit for TPU pools. It allows other pools half as many, and tells them apart itself.
const MAX_NODES_PER_ZONE: u32 = 2_000;

/// The members of [`Fields`] that the API's `NodePool` lacks.
const NOT_IN_THE_API: &[&str] = &[
    "formatVersion",
    "project",
    "location",
    "cluster",
    "namePrefix",
    "nodeCount",
    "raw",
];

/// A valid description of a node pool.
///
/// A field that is not set is left alone: GKE chooses it for a new pool, and no plan changes it.
/// `false`, zero and an empty list or map are values like any other, and are enforced.
///
/// It serialises with a `formatVersion`, and deserialises through the builder's validation.
#[derive(Clone, Debug, PartialEq)]
pub struct NodePoolSpec(Arc<Checked>);

#[derive(Debug, PartialEq)]
struct Checked {
    id: PoolId,
    fields: Fields,
    api: Value,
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
    upgrade_settings: Option<UpgradeSettings>,
    /// What each node is.
    config: Option<NodeConfig>,
    /// Further fields of the API's `NodePool`, as a JSON object with the API's camelCase names.
    ///
    /// They are sent and planned like the typed fields, and may not repeat one that is set.
    raw: Option<Value>,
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

    /// The spec as the API's `NodePool`, with the raw overlay and without what is unset.
    pub fn as_json(&self) -> &Value {
        &self.0.api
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
        if let Some(overlay) = &self.raw {
            problems.within("raw", |problems| {
                raw::lay_over(api.as_mut(), overlay, problems)
            });
        }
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

    fn check_size(&self, problems: &mut Diagnostics) {
        check_nodes_per_zone("nodeCount", self.node_count, problems);
        check_nodes_per_zone("initialNodeCount", self.initial_node_count, problems);
        if self.node_count.is_some() && self.initial_node_count.is_some() {
            problems.invalid(
                "initialNodeCount",
                "nodeCount also sizes a new pool; set only one",
            );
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
        problems.check("config", &self.config);
    }
}

impl Serialize for NodePoolSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for NodePoolSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Fields::deserialize(deserializer)?
            .into_spec()
            .map_err(de::Error::custom)
    }
}

fn collect<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

fn check_nodes_per_zone(path: &str, count: Option<u32>, problems: &mut Diagnostics) {
    if let Some(count) = count.filter(|count| *count > MAX_NODES_PER_ZONE) {
        let message = format!(
            "{count} nodes in a zone are too many; GKE allows 1000, or {MAX_NODES_PER_ZONE} with TPUs"
        );
        problems.error(path, DiagnosticCode::Limit, message);
    }
}

/// Reports each list item whose key an earlier one has. An invalid item has no key.
fn check_unique<K: Display + Eq + Hash>(
    keys: impl Iterator<Item = Option<K>>,
    problems: &mut Diagnostics,
) {
    let mut seen = HashSet::new();
    for (index, key) in keys.enumerate() {
        if let Some(twin) = key.and_then(|key| seen.replace(key)) {
            problems.invalid(&format!("[{index}]"), format!("{twin} is listed twice"));
        }
    }
}

/// Google adds words to its enums, so any word that is spelt like one passes.
fn check_word(path: &str, word: &str, known: &[&str], problems: &mut Diagnostics) {
    let is_allowed = |c: char| matches!(c, 'A'..='Z' | '0'..='9' | '_');
    if word.is_empty() || !word.chars().all(is_allowed) {
        let known = known.join(", ");
        problems.invalid(
            path,
            format!("{word:?} is not one of the API's words, such as {known}"),
        );
    }
}
