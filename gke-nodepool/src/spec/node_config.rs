//! The machine and the Kubernetes node that each of a pool's members is.

use std::collections::BTreeMap;

use gcp_types::{
    DiagnosticCode, Diagnostics, Input, Labels, ResourceName, ServiceAccountEmail, Validate,
};
use serde::{Deserialize, Serialize};

use super::scopes::Scope;
use super::{NodeAccelerator, Taint, check_unique, collect, kubernetes};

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
    #[builder(with = |labels: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| {
        labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
    })]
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
    /// Whether the nodes are Spot VMs.
    spot: Option<bool>,
    /// The GPUs of each node.
    #[builder(with = |cards: impl IntoIterator<Item = NodeAccelerator>| collect(cards))]
    accelerators: Option<Vec<NodeAccelerator>>,
}

impl NodeConfig {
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
        if let Some(image_type) = &self.image_type {
            let word = image_type.to_ascii_uppercase();
            super::check_word("imageType", &word, &["COS_CONTAINERD"], problems);
        }
        problems.within("accelerators", |problems| {
            self.accelerators.validate(problems);
            let cards = self.accelerators.iter().flatten();
            check_unique(cards.map(NodeAccelerator::type_name), problems);
        });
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
        self.check_marks(problems);
        self.check_identity(problems);
    }
}
