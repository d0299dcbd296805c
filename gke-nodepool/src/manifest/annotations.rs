//! Config Connector's annotations.

use std::time::Duration;

use gcp_types::Diagnostics;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::convert::{EXTRA_FIELDS, PROJECT_ID};
use super::kinds::{is_slip_for, unknown_field};
use crate::{DeletionPolicy, json};

pub(super) const STATE_INTO_SPEC: &str = "cnrm.cloud.google.com/state-into-spec";
const DELETION_POLICY: &str = "cnrm.cloud.google.com/deletion-policy";
const INTERVAL: &str = "cnrm.cloud.google.com/reconcile-interval-in-seconds";
const CONFLICT_POLICY: &str = "cnrm.cloud.google.com/management-conflict-prevention-policy";
const KNOWN: &[&str] = &[
    PROJECT_ID,
    STATE_INTO_SPEC,
    DELETION_POLICY,
    INTERVAL,
    CONFLICT_POLICY,
    EXTRA_FIELDS,
];

const DEFAULT_INTERVAL: Duration = Duration::from_secs(600);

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
}

impl Default for Annotations {
    fn default() -> Self {
        Self {
            deletion_policy: DeletionPolicy::default(),
            state_into_spec: StateIntoSpec::default(),
            interval: DEFAULT_INTERVAL,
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
                if !KNOWN.contains(&key) && KNOWN.iter().any(|known| is_slip_for(key, known)) {
                    unknown_field(key, KNOWN, problems);
                }
            }
        });
        read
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
        ]
        .into_iter()
        .flatten()
    }
}

pub(super) fn get<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub(super) fn path(key: &str) -> String {
    format!("metadata.annotations.{key}")
}

pub(super) fn is_known_path(path: &str) -> bool {
    let key = path.strip_prefix("metadata.annotations.");
    key.is_some_and(|key| key != EXTRA_FIELDS && KNOWN.contains(&key))
}
