//! Config Connector's annotations, and ours.

use std::time::Duration;

use gcp_types::Diagnostics;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::convert::{EXTRA_FIELDS, PROJECT_ID, REPLACEMENT};
use super::kinds::{is_slip_for, unknown_field};
use crate::reconcile::DEFAULT_INTERVAL;
use crate::{Allow, DeletionPolicy, json};

pub(super) const STATE_INTO_SPEC: &str = "cnrm.cloud.google.com/state-into-spec";
const DELETION_POLICY: &str = "cnrm.cloud.google.com/deletion-policy";
const INTERVAL: &str = "cnrm.cloud.google.com/reconcile-interval-in-seconds";
const CONFLICT_POLICY: &str = "cnrm.cloud.google.com/management-conflict-prevention-policy";
const OUR_PREFIX: &str = "gke-nodepool/";
const ALLOW: &str = "gke-nodepool/allow";
const DISRUPT_ON_ADOPTION: &str = "gke-nodepool/disrupt-on-adoption";
const OBSERVE_ONLY: &str = "gke-nodepool/observe-only";
/// Written by the controller: which pool the object holds.
pub(crate) const CLAIM: &str = "gke-nodepool/claim";
/// Written by the controller: what a status has beyond Config Connector's fields.
pub(crate) const MEMORY: &str = "gke-nodepool/memory";
const KNOWN: &[&str] = &[
    PROJECT_ID,
    STATE_INTO_SPEC,
    DELETION_POLICY,
    INTERVAL,
    CONFLICT_POLICY,
    EXTRA_FIELDS,
    ALLOW,
    REPLACEMENT,
    DISRUPT_ON_ADOPTION,
    OBSERVE_ONLY,
    CLAIM,
    MEMORY,
];

/// As far as Config Connector goes.
const DEFAULT_ALLOW: Allow = Allow::RecreateNodes;

/// Whether Config Connector copies live values into the spec: the annotation `state-into-spec`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StateIntoSpec {
    /// The spec holds only what its author wrote.
    #[default]
    Absent,
    /// It copies them. Loading leaves those values out again.
    Merge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Annotations {
    pub(super) deletion_policy: DeletionPolicy,
    pub(super) state_into_spec: StateIntoSpec,
    pub(super) interval: Duration,
    pub(super) allow: Allow,
    pub(super) disrupt_on_adoption: bool,
    pub(super) observe_only: bool,
}

impl Default for Annotations {
    fn default() -> Self {
        Self {
            deletion_policy: DeletionPolicy::default(),
            state_into_spec: StateIntoSpec::default(),
            interval: DEFAULT_INTERVAL,
            allow: DEFAULT_ALLOW,
            disrupt_on_adoption: false,
            observe_only: false,
        }
    }
}

impl Annotations {
    pub(super) fn read(pool: &Value, problems: &mut Diagnostics) -> Self {
        let mut read = Self::default();
        problems.within("metadata.annotations", |problems| {
            for (key, value) in json::entries(&pool["metadata"]["annotations"]) {
                if let Err(expected) = read.take(key, value) {
                    problems.invalid(key, format!("expected {expected}, not {value}"));
                }
                // Passing over a misspelt `deletion-policy: abandon` would cost the pool.
                let is_meant_for_us = key.starts_with(OUR_PREFIX)
                    || KNOWN.iter().any(|known| is_slip_for(key, known));
                if is_meant_for_us && !KNOWN.contains(&key) {
                    unknown_field(key, KNOWN, problems);
                }
            }
        });
        read
    }

    /// What becomes of the pool when its manifest goes.
    pub(super) fn fate(&self) -> DeletionPolicy {
        if self.observe_only {
            DeletionPolicy::Abandon
        } else {
            self.deletion_policy
        }
    }

    /// The error is what was expected.
    fn take(&mut self, key: &str, value: &Value) -> Result<(), &'static str> {
        match (key, json::text(value)) {
            (PROJECT_ID, "") => return Err("a project's id"),
            (DELETION_POLICY, "abandon") => self.deletion_policy = DeletionPolicy::Abandon,
            (DELETION_POLICY, "delete" | "none") => {}
            (DELETION_POLICY, _) => return Err("abandon or delete"),
            (STATE_INTO_SPEC, "merge") => self.state_into_spec = StateIntoSpec::Merge,
            (STATE_INTO_SPEC, "absent") | (CONFLICT_POLICY, "none") => {}
            (STATE_INTO_SPEC, _) => return Err("absent or merge"),
            (CONFLICT_POLICY, _) => return Err("none (a node pool has no labels to hold a lease)"),
            (INTERVAL, _) => {
                let seconds = json::count(value).filter(|&n| i32::try_from(n).is_ok());
                let seconds = seconds.ok_or("a whole number of seconds from 0 to 2147483647")?;
                self.interval = Duration::from_secs(seconds);
            }
            (ALLOW, word) => {
                let words = "keep-nodes, remove-nodes, recreate-nodes or replace-pool";
                self.allow = word.parse().map_err(|_| words)?;
            }
            (DISRUPT_ON_ADOPTION, _) => self.disrupt_on_adoption = flag(value)?,
            (OBSERVE_ONLY, _) => self.observe_only = flag(value)?,
            _ => {}
        }
        Ok(())
    }

    /// The annotations whose values are not the defaults.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&'static str, String)> {
        let abandons = self.deletion_policy == DeletionPolicy::Abandon;
        let merges = self.state_into_spec == StateIntoSpec::Merge;
        let seconds = self.interval.as_secs();
        [
            abandons.then(|| (DELETION_POLICY, "abandon".to_owned())),
            merges.then(|| (STATE_INTO_SPEC, "merge".to_owned())),
            (self.interval != DEFAULT_INTERVAL).then(|| (INTERVAL, seconds.to_string())),
            (self.allow != DEFAULT_ALLOW).then(|| (ALLOW, self.allow.to_string())),
            (self.disrupt_on_adoption).then(|| (DISRUPT_ON_ADOPTION, "true".to_owned())),
            (self.observe_only).then(|| (OBSERVE_ONLY, "true".to_owned())),
        ]
        .into_iter()
        .flatten()
    }
}

fn flag(value: &Value) -> Result<bool, &'static str> {
    let parsed = value.as_bool().or_else(|| json::text(value).parse().ok());
    parsed.ok_or("true or false")
}

/// Whether a problem at `path` may be a failed attempt to keep the pool from being deleted.
#[cfg(feature = "controller")]
pub(super) fn bears_on_deletion(path: &str) -> bool {
    let key = path.trim_start_matches("metadata.annotations.");
    let is_unknown = !KNOWN.contains(&key);
    is_unknown || [DELETION_POLICY, OBSERVE_ONLY].contains(&key)
}

pub(super) fn get<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub(super) fn path(key: &str) -> String {
    format!("metadata.annotations.{key}")
}

pub(super) fn is_known_path(path: &str) -> bool {
    let key = path.strip_prefix("metadata.annotations.");
    key.is_some_and(|key| ![EXTRA_FIELDS, CLAIM, MEMORY].contains(&key) && KNOWN.contains(&key))
}
