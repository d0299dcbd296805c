//! The table of fields: how each is compared, how it is changed, and what that does to nodes.

use serde_json::Value;

use super::compare::{self, Field, Verdict};
use super::effect::{keeps, recreates, recreates_unless_cleared, replaces};
use super::{ApiCall, Impact, size, taints};

/// The group whose request is one object, which GKE may take whole.
pub(super) const NETWORK: &str = "nodeNetworkConfig";

/// Steps of one stage keep this order, in which a feature follows those that it needs.
///
/// A field without a row has no key in an update, and is treated as [`Rule::fixed`].
#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    Rule::update("upgradeSettings", "upgradeSettings", keeps).compare(compare::upgrade_settings).first(),
    Rule::update("nodeDrainConfig", "nodeDrainConfig", keeps).first(),
    Rule::update("maintenancePolicy", "maintenancePolicy", keeps).first(),
    Rule::call("management", ApiCall::SetManagement, keeps).first(),
    Rule::call("autoscaling", ApiCall::SetAutoscaling, size::of_autoscaling).compare(size::autoscaling).first(),

    Rule::update("config.labels", "labels.labels", keeps).compare(compare::labels),
    Rule::update(taints::PATH, "taints.taints", taints::effect).compare(taints::compare),
    Rule::update("config.tags", "tags.tags", keeps),
    Rule::update("config.resourceManagerTags.tags", "resourceManagerTags.tags", keeps),

    Rule::update("locations", "locations", size::of_locations).resizes(),
    Rule::call(size::NODE_COUNT, ApiCall::SetSize, size::of_node_count).compare(size::node_count).resizes(),

    Rule::update("version", "nodeVersion", recreates).compare(compare::version),
    Rule::update("config.resourceLabels", "resourceLabels.labels", recreates).compare(compare::resource_labels).surges(),
    Rule::update("config.imageType", "imageType", recreates),
    Rule::update("config.machineType", "machineType", recreates).group("machine"),
    Rule::update("config.diskType", "diskType", recreates).group("machine"),
    Rule::update("config.diskSizeGb", "diskSizeGb", recreates).compare(compare::int64).group("machine"),
    Rule::update("config.bootDisk", "bootDisk", recreates).compare(compare::boot_disk).group("machine"),
    Rule::update("config.storagePools", "storagePools", recreates_unless_cleared).group("machine"),
    Rule::update("config.accelerators", "accelerators", recreates_unless_cleared).compare(compare::accelerators),
    Rule::update("config.confidentialNodes", "confidentialNodes", recreates).surges(),
    Rule::update("config.kubeletConfig", "kubeletConfig", recreates).surges(),
    Rule::update("config.linuxNodeConfig", "linuxNodeConfig", recreates).surges(),
    Rule::update("config.containerdConfig", "containerdConfig", recreates),
    Rule::update("config.windowsNodeConfig", "windowsNodeConfig", recreates),
    Rule::update("config.workloadMetadataConfig", "workloadMetadataConfig", recreates),
    Rule::update("config.loggingConfig", "loggingConfig", recreates),
    Rule::update("config.gcfsConfig", "gcfsConfig", recreates).surges(),
    Rule::update("config.gvnic", "gvnic", recreates).surges(),
    Rule::update("config.fastSocket", "fastSocket", recreates),
    Rule::update("networkConfig.enablePrivateNodes", "nodeNetworkConfig.enablePrivateNodes", recreates).group(NETWORK),
    Rule::update("networkConfig.networkPerformanceConfig", "nodeNetworkConfig.networkPerformanceConfig", recreates).group(NETWORK),
    Rule::update("config.flexStart", "flexStart", recreates),
    Rule::update("queuedProvisioning", "queuedProvisioning", recreates),
    Rule::update("config.maxRunDuration", "maxRunDuration", recreates),
    Rule::update("config.consolidationDelay", "consolidationDelay", recreates),
    Rule::update("config.taintConfig", "taintConfig", recreates),

    Rule::fixed("config.serviceAccount"),
    Rule::fixed("config.oauthScopes").compare(compare::scopes),
    Rule::fixed("config.spot"),
    Rule::fixed("config.metadata").compare(compare::metadata),
    Rule::fixed("config.ephemeralStorageLocalSsdConfig").compare(compare::ephemeral_storage),
    Rule::fixed("networkConfig.podIpv4CidrBlock").compare(compare::pod_block),

    Rule::fixed("initialNodeCount").compare(compare::never),
    Rule::fixed("kubeletCertInfo").compare(compare::never),
    Rule::fixed("config.effectiveCgroupMode").compare(compare::never),
    Rule::fixed("config.nodeImageConfig").compare(compare::never),
    Rule::fixed("networkConfig.createPodRange").compare(compare::never),
    Rule::fixed("networkConfig.networkTierConfig").compare(compare::never),
    Rule::fixed("networkConfig.podIpv4RangeUtilization").compare(compare::never),
];

type Compare = fn(&Field<'_>) -> Verdict;
type Effect = fn(&Field<'_>) -> Impact;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rule<'a> {
    /// Where the field is in the API's `NodePool`.
    pub(super) path: &'a str,
    pub(super) compare: Compare,
    /// Asked only of a field that differs.
    pub(super) effect: Effect,
    pub(super) call: Option<ApiCall>,
    /// Where the value goes in the call's body.
    pub(super) key: &'a str,
    /// Fields of one group share a request, and so a rollout. GKE is not known to take other mixes.
    pub(super) group: Option<&'a str>,
    /// The stage, if the change keeps nodes or is a setting.
    stage: Stage,
    /// Google documents that the rollout is a surge, also in a blue-green pool.
    always_surges: bool,
}

/// The order of steps. Settings precede the rollouts that they govern, and a pool shrinks before
/// a rollout and grows after it, so that no node is made only to be replaced or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Settings,
    InPlace,
    Shrink,
    /// Rollouts that turn a feature off, which a later one may be unable to keep.
    SwitchOff,
    Rollout,
    Grow,
    Replace,
}

impl<'a> Rule<'a> {
    /// A field that no call can change.
    pub(super) const fn fixed(path: &'a str) -> Self {
        Self {
            path,
            compare: compare::declared,
            effect: replaces,
            call: None,
            key: path,
            group: None,
            stage: Stage::InPlace,
            always_surges: false,
        }
    }

    /// A field with a call of its own.
    const fn call(path: &'a str, call: ApiCall, effect: Effect) -> Self {
        Self {
            call: Some(call),
            effect,
            ..Self::fixed(path)
        }
    }

    /// A field that `update` takes under `key`.
    const fn update(path: &'a str, key: &'a str, effect: Effect) -> Self {
        Self {
            key,
            ..Self::call(path, ApiCall::Update, effect)
        }
    }

    const fn compare(self, compare: Compare) -> Self {
        Self { compare, ..self }
    }

    const fn group(self, group: &'a str) -> Self {
        Self {
            group: Some(group),
            ..self
        }
    }

    const fn first(self) -> Self {
        Self {
            stage: Stage::Settings,
            ..self
        }
    }

    const fn resizes(self) -> Self {
        Self {
            stage: Stage::Grow,
            ..self
        }
    }

    const fn surges(self) -> Self {
        Self {
            always_surges: true,
            ..self
        }
    }

    pub(super) fn stage(&self, impact: Impact, new: &Value) -> Stage {
        match (self.stage, impact) {
            (_, Impact::ReplacePool) => Stage::Replace,
            (Stage::Settings, _) | (_, Impact::KeepNodes) => self.stage,
            (_, Impact::RemoveNodes) => Stage::Shrink,
            (_, Impact::RecreateNodes)
                if self.group.is_none() && (new == false || new["enabled"] == false) =>
            {
                Stage::SwitchOff
            }
            (_, Impact::RecreateNodes) => Stage::Rollout,
        }
    }
}

pub(super) fn always_surges(path: &str) -> bool {
    RULES
        .iter()
        .any(|rule| rule.path == path && rule.always_surges)
}

/// The sorted paths of the fields in `desired` that have no row.
pub(super) fn fields_without_rule(desired: &Value) -> Vec<String> {
    let mut paths = field_paths(desired);
    paths.retain(|path| RULES.iter().all(|rule| rule.path != path));
    paths
}

/// The sorted paths of the fields in `desired`. An object is opened only if a row lies within it.
pub(super) fn field_paths(desired: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    let mut objects = vec![(String::new(), desired)];
    while let Some((prefix, object)) = objects.pop() {
        for (key, value) in crate::json::entries(object) {
            let inner = format!("{prefix}{key}.");
            if value.is_object() && RULES.iter().any(|rule| rule.path.starts_with(&inner)) {
                objects.push((inner, value));
            } else {
                paths.push(format!("{prefix}{key}"));
            }
        }
    }
    paths.sort();
    paths
}
