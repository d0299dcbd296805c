//! A spec, and how far a reconciler may go to reach it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Allow, NodePoolSpec};

pub(crate) const DEFAULT_INTERVAL: Duration = Duration::from_secs(600);

/// A pool as it should be, with the consent that keeping it so may draw on.
///
/// A bare [`NodePoolSpec`] converts into one that disturbs no node.
#[derive(Clone, Debug, PartialEq, bon::Builder)]
pub struct DesiredPool {
    #[builder(start_fn)]
    pub(crate) spec: NodePoolSpec,
    /// Your own count of the spec's versions, which comes back as the status's observed generation.
    pub(crate) generation: Option<i64>,
    /// The worst that a pass may do to running nodes. The default keeps them all.
    #[builder(default)]
    pub(crate) allow: Allow,
    /// Extends [`allow`](Self::allow) to the differences that an existing pool already has when it
    /// is first seen. Without it, those that would disturb nodes are only reported.
    #[builder(default)]
    pub(crate) disrupt_on_adoption: bool,
    /// Reports drift, and writes nothing.
    #[builder(default)]
    pub(crate) observe_only: bool,
    /// What becomes of the pool once it is no longer wanted. The default is to delete it.
    #[builder(default)]
    pub(crate) deletion_policy: DeletionPolicy,
    /// How long a settled pool goes unread, on average. The default is 10 minutes. With zero, it
    /// is not read again until it is changed.
    #[builder(default = DEFAULT_INTERVAL)]
    pub(crate) interval: Duration,
}

impl DesiredPool {
    /// The pool's spec.
    pub fn spec(&self) -> &NodePoolSpec {
        &self.spec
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
