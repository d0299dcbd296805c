//! What a step does to running nodes, and the consent to it.

use std::fmt;
use std::str::FromStr;

use gcp_types::InvalidValue;
use serde::{Deserialize, Serialize};

/// What a step does to running nodes, from the mildest to the worst.
///
/// Where Google does not say, a plan assumes the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Impact {
    /// Every node and pod keeps running. Nodes may be added.
    KeepNodes,
    /// Some nodes are removed, or pods are evicted from them.
    RemoveNodes,
    /// Every node is drained and replaced at once, whatever the maintenance window.
    RecreateNodes,
    /// GKE cannot make the change in this pool.
    ReplacePool,
}

/// The worst [`Impact`] that a caller accepts. Each level includes those before it.
///
/// It parses from and prints as `keep-nodes`, `remove-nodes`, `recreate-nodes` or `replace-pool`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Allow {
    /// Only what disturbs no node and no pod.
    #[default]
    KeepNodes,
    /// Also removing nodes and evicting pods.
    RemoveNodes,
    /// Also replacing every node.
    RecreateNodes,
    /// Also replacing the pool.
    ReplacePool,
}

impl Allow {
    /// Whether this consent covers `impact`.
    pub fn permits(self, impact: Impact) -> bool {
        Self::from(impact) <= self
    }

    fn word(self) -> &'static str {
        match self {
            Self::KeepNodes => "keep-nodes",
            Self::RemoveNodes => "remove-nodes",
            Self::RecreateNodes => "recreate-nodes",
            Self::ReplacePool => "replace-pool",
        }
    }
}

/// The least consent that covers an impact.
impl From<Impact> for Allow {
    fn from(impact: Impact) -> Self {
        match impact {
            Impact::KeepNodes => Self::KeepNodes,
            Impact::RemoveNodes => Self::RemoveNodes,
            Impact::RecreateNodes => Self::RecreateNodes,
            Impact::ReplacePool => Self::ReplacePool,
        }
    }
}

impl FromStr for Allow {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let all = [
            Self::KeepNodes,
            Self::RemoveNodes,
            Self::RecreateNodes,
            Self::ReplacePool,
        ];
        all.into_iter()
            .find(|allow| allow.word() == text)
            .ok_or_else(|| {
                let words = all.map(Self::word).join(", ");
                InvalidValue::new("consent", text, format!("expected one of {words}"))
            })
    }
}

impl fmt::Display for Allow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Allow::from(*self).fmt(f)
    }
}
