//! Short stand-ins for values, which keep a status small and free of a spec's secrets.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::plan::NODE_COUNT;
use crate::{Change, NodePoolSpec, json, stable_hash};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Digest(Box<str>);

impl Digest {
    pub(super) fn of_text(text: &str) -> Self {
        Self::of_hash(stable_hash::of_text(text))
    }

    pub(super) fn of_spec(spec: &NodePoolSpec) -> Self {
        Self::of(json!([spec.as_json(), spec.node_count()]))
    }

    /// What the spec declares for one of a plan's fields.
    pub(super) fn of_wish(spec: &NodePoolSpec, field: &str) -> Self {
        match field {
            NODE_COUNT => Self::of(json!(spec.node_count())),
            _ => Self::of(json::at(spec.as_json(), field).clone()),
        }
    }

    pub(super) fn of_change(change: &Change) -> Self {
        Self::of(json!([change.old_value(), change.new_value()]))
    }

    fn of(value: Value) -> Self {
        Self::of_hash(stable_hash::of_json(value))
    }

    fn of_hash(hash: u64) -> Self {
        Self(format!("{hash:016x}").into())
    }
}
