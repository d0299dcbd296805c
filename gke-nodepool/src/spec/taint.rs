//! Kubernetes taints.

use gcp_types::Diagnostics;
use gcp_types::internal::{Validate, open_enum};
use serde::{Deserialize, Serialize};

use super::kubernetes;

open_enum! {
    /// What a taint does to the pods that do not tolerate it.
    pub enum TaintEffect {
        /// They are not scheduled on the node.
        NoSchedule = "NO_SCHEDULE",
        /// They are scheduled elsewhere if possible.
        PreferNoSchedule = "PREFER_NO_SCHEDULE",
        /// They are not scheduled on the node, and those that run there are evicted.
        NoExecute = "NO_EXECUTE",
    }
}

/// A Kubernetes taint of every node in a pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Taint {
    key: String,
    #[serde(default)]
    value: String,
    effect: TaintEffect,
}

impl Taint {
    /// The taint that Kubernetes writes `key=value:effect`. The value may be empty.
    pub fn new(
        key: impl Into<String>,
        value: impl Into<String>,
        effect: impl Into<TaintEffect>,
    ) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            effect: effect.into(),
        }
    }

    /// What no two taints of a pool may share.
    pub(super) fn identity(&self) -> String {
        format!("{}:{}", self.key, self.effect)
    }
}

impl Validate for Taint {
    fn validate(&self, problems: &mut Diagnostics) {
        kubernetes::check_key("key", &self.key, problems);
        kubernetes::check_value("value", &self.value, problems);
        if let TaintEffect::Other(word) = &self.effect {
            let mut known = TaintEffect::KNOWN.iter();
            let message = match known.find(|api| api.replace('_', "").eq_ignore_ascii_case(word)) {
                Some(api) => format!("{word:?} is Kubernetes' spelling; GKE's is {api}"),
                None => format!("{word:?} is none of {}", TaintEffect::KNOWN.join(", ")),
            };
            problems.invalid("effect", message);
        }
    }
}
