//! Short stand-ins for values, which keep a status small and free of a spec's secrets.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Change, NodePoolSpec, json};

/// Statuses are stored, so this is FNV-1a, where the standard hasher is free to change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Digest(Box<str>);

impl Digest {
    pub(super) fn of_text(text: &str) -> Self {
        let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        });
        Self(format!("{hash:016x}").into())
    }

    pub(super) fn of_spec(spec: &NodePoolSpec) -> Self {
        Self::of(json!([spec.as_json(), spec.node_count()]))
    }

    /// What the spec declares for one of a plan's fields.
    pub(super) fn of_wish(spec: &NodePoolSpec, field: &str) -> Self {
        match field {
            "nodeCount" => Self::of(json!(spec.node_count())),
            _ => Self::of(json::at(spec.as_json(), field).clone()),
        }
    }

    pub(super) fn of_change(change: &Change) -> Self {
        Self::of(json!([change.old_value(), change.new_value()]))
    }

    fn of(mut value: Value) -> Self {
        // Another crate in the build may have made objects keep their order.
        value.sort_all_objects();
        Self::of_text(&value.to_string())
    }
}
