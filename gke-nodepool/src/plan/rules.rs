//! The table of fields: how each is compared, how it is changed, and what that does to nodes.

use serde_json::Value;

use super::compare::{self, Field, Verdict};
use super::effect::{self, keeps, recreates, replaces};
use super::{ApiCall, Impact, size};

/// Steps of one stage keep this order. A field without a row is treated as [`Rule::fixed`].
#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    Rule::update("upgradeSettings", "upgradeSettings", keeps).compare(compare::upgrade_settings).first(),
    Rule::call("management", ApiCall::SetManagement, keeps).first(),
    Rule::call("autoscaling", ApiCall::SetAutoscaling, size::of_autoscaling).compare(size::autoscaling).first(),

    Rule::update("config.labels", "labels.labels", keeps).compare(compare::labels),
    Rule::update("config.taints", "taints.taints", effect::of_taints).compare(compare::taints),
    Rule::update("config.tags", "tags.tags", keeps).compare(compare::set),
    Rule::update("config.resourceManagerTags.tags", "resourceManagerTags.tags", keeps).compare(compare::map),

    Rule::update("locations", "locations", size::of_locations).compare(compare::set).resizes(),
    Rule::call(size::NODE_COUNT, ApiCall::SetSize, size::of_node_count).compare(size::node_count).resizes(),

    Rule::update("version", "nodeVersion", recreates).compare(compare::version),
    Rule::update("config.resourceLabels", "resourceLabels.labels", recreates).compare(compare::resource_labels),
    Rule::update("config.imageType", "imageType", recreates).compare(compare::any_case),
    Rule::update("config.machineType", "machineType", recreates).group("machine"),
    Rule::update("config.diskType", "diskType", recreates).group("machine"),
    Rule::update("config.diskSizeGb", "diskSizeGb", recreates).compare(compare::int64).group("machine"),
    Rule::update("config.accelerators", "accelerators", effect::of_accelerators).compare(compare::accelerators),
    Rule::update("config.kubeletConfig", "kubeletConfig", recreates),
    Rule::update("config.linuxNodeConfig", "linuxNodeConfig", recreates),
    Rule::update("config.containerdConfig", "containerdConfig", recreates),
    Rule::update("config.windowsNodeConfig", "windowsNodeConfig", recreates),
    Rule::update("config.workloadMetadataConfig", "workloadMetadataConfig", recreates),
    Rule::update("config.loggingConfig", "loggingConfig", recreates),
    Rule::update("config.gcfsConfig", "gcfsConfig", recreates),
    Rule::update("config.gvnic", "gvnic", recreates),
    Rule::update("config.fastSocket", "fastSocket", recreates),
    Rule::update("networkConfig.enablePrivateNodes", "nodeNetworkConfig.enablePrivateNodes", recreates),

    Rule::fixed("config.serviceAccount"),
    Rule::fixed("config.oauthScopes").compare(compare::scopes),
    Rule::fixed("config.spot"),

    Rule::fixed("initialNodeCount").compare(compare::never),
    Rule::fixed("networkConfig.createPodRange").compare(compare::never),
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
}

/// The order of steps. Settings precede the rollouts that they govern, and a pool shrinks before
/// a rollout and grows after it, so that no node is made only to be replaced or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Settings,
    InPlace,
    Shrink,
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

    pub(super) fn stage(&self, impact: Impact) -> Stage {
        match (self.stage, impact) {
            (_, Impact::ReplacePool) => Stage::Replace,
            (Stage::Settings, _) | (_, Impact::KeepNodes) => self.stage,
            (_, Impact::RemoveNodes) => Stage::Shrink,
            (_, Impact::RecreateNodes) => Stage::Rollout,
        }
    }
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
