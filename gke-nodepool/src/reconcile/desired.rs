//! A spec, and how far a reconciler may go to reach it.

use std::time::Duration;

use gcp_types::GoDuration;
use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};
use serde_with::{As, FromInto};

use crate::{Allow, Approval, NodePoolSpec};

pub(crate) const DEFAULT_INTERVAL: Duration = Duration::from_secs(600);

/// A pool as it should be, with the consent that keeping it so may draw on.
///
/// A bare [`NodePoolSpec`] converts into one that disturbs no node.
///
/// It serialises with a `formatVersion`, under its setters' names in camel case. That form holds
/// the consent, so keep it where only those who may give that can write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DesiredPool {
    #[builder(start_fn)]
    pub(crate) spec: NodePoolSpec,
    #[builder(skip)]
    format_version: FormatVersion,
    /// Your own count of the spec's versions, which comes back as the status's observed generation.
    pub(crate) generation: Option<i64>,
    /// The worst that a pass may do to running nodes. The default keeps them all.
    #[builder(default)]
    #[serde(default)]
    pub(crate) allow: Allow,
    /// Extends [`allow`](Self::allow) to the differences that an existing pool already has when it
    /// is first seen. Without it, those that would disturb nodes are only reported.
    #[builder(default)]
    #[serde(default)]
    pub(crate) disrupt_on_adoption: bool,
    /// Consent to one plan, beyond [`allow`](Self::allow). It lapses by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approval: Option<Approval>,
    /// Reports drift, and writes nothing.
    #[builder(default)]
    #[serde(default)]
    pub(crate) observe_only: bool,
    /// What becomes of the pool once it is no longer wanted. The default is to delete it.
    #[builder(default)]
    #[serde(default)]
    pub(crate) deletion_policy: DeletionPolicy,
    /// How long a settled pool goes unread, on average. The default is 10 minutes. With zero, it
    /// is not read again until it is changed.
    #[builder(default = DEFAULT_INTERVAL)]
    #[serde(default = "default_interval", with = "As::<FromInto<GoDuration>>")]
    pub(crate) interval: Duration,
}

fn default_interval() -> Duration {
    DEFAULT_INTERVAL
}

impl DesiredPool {
    /// The pool's spec.
    pub fn spec(&self) -> &NodePoolSpec {
        &self.spec
    }

    /// Your own count of the spec's versions.
    pub fn generation(&self) -> Option<i64> {
        self.generation
    }

    /// The worst that a pass may do to running nodes.
    pub fn allow(&self) -> Allow {
        self.allow
    }

    /// Whether that consent covers the differences found at adoption.
    pub fn disrupts_on_adoption(&self) -> bool {
        self.disrupt_on_adoption
    }

    /// The consent to one plan, which may have lapsed.
    pub fn approval(&self) -> Option<&Approval> {
        self.approval.as_ref()
    }

    /// Whether drift is only reported.
    pub fn is_observe_only(&self) -> bool {
        self.observe_only
    }

    /// What becomes of the pool once it is no longer wanted.
    pub fn deletion_policy(&self) -> DeletionPolicy {
        self.deletion_policy
    }

    /// How long a settled pool goes unread, on average.
    pub fn interval(&self) -> Duration {
        self.interval
    }
}

impl From<NodePoolSpec> for DesiredPool {
    fn from(spec: NodePoolSpec) -> Self {
        Self::builder(spec).build()
    }
}

/// What becomes of a pool that is no longer wanted: Config Connector's `deletion-policy`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DeletionPolicy {
    /// The pool is deleted.
    #[default]
    Delete,
    /// The pool stays.
    Abandon,
}
