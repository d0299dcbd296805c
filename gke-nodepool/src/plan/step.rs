//! One call of a plan.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Impact, Peak, taints};
use crate::redacted::Redacted;

/// A method of GKE's `nodePools` that writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ApiCall {
    /// Makes the pool.
    Create,
    /// Changes the nodes' configuration, version, zones or upgrade settings.
    Update,
    /// Changes the autoscaler's settings.
    SetAutoscaling,
    /// Changes auto-repair and auto-upgrade.
    SetManagement,
    /// Changes the number of nodes in each zone.
    SetSize,
    /// Removes the pool.
    Delete,
    /// Undoes an upgrade that was cancelled or has failed.
    Rollback,
}

/// Prints the method's name, such as `setSize`.
impl fmt::Display for ApiCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::SetAutoscaling => "setAutoscaling",
            Self::SetManagement => "setManagement",
            Self::SetSize => "setSize",
            Self::Delete => "delete",
            Self::Rollback => "rollback",
        })
    }
}

/// One field's old and new value, without the entries that GKE or others manage.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub(super) field: String,
    pub(super) old: Value,
    pub(super) new: Value,
}

impl Change {
    /// The field's path in the API's `NodePool`, such as `config.machineType`, or `nodeCount`.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// What the pool has, or null.
    pub fn old_value(&self) -> &Value {
        &self.old
    }

    /// What it is to have.
    pub fn new_value(&self) -> &Value {
        &self.new
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Change")
            .field("field", &self.field)
            .field("old", &Redacted(&self.old))
            .field("new", &Redacted(&self.new))
            .finish()
    }
}

/// One call to GKE, the fields that it changes, and what that does to running nodes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    pub(super) call: Option<ApiCall>,
    pub(super) changes: Vec<Change>,
    pub(super) impact: Impact,
    pub(super) nodes: Option<u64>,
    pub(super) peak: Option<Peak>,
    pub(super) request: Value,
}

impl PlanStep {
    pub(super) fn new(call: Option<ApiCall>, impact: Impact) -> Self {
        Self {
            call,
            changes: Vec::new(),
            impact,
            nodes: None,
            peak: None,
            request: Value::Null,
        }
    }

    /// The call to make. There is none for a replacement, which takes several.
    pub fn call(&self) -> Option<ApiCall> {
        self.call
    }

    /// The paths of the fields that change.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().map(Change::field)
    }

    /// The fields that change, with their values.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// What it does to running nodes.
    pub fn impact(&self) -> Impact {
        self.impact
    }

    /// How many nodes it removes or recreates, where that is known.
    pub fn nodes(&self) -> Option<u64> {
        self.nodes
    }

    /// What it needs beyond the nodes that exist when it starts, unless the size is not known.
    pub fn peak(&self) -> Option<&Peak> {
        self.peak.as_ref()
    }

    /// The call's body, without the etag. What it repeats of the live pool is read anew for sending.
    pub fn request(&self) -> &Value {
        &self.request
    }

    /// The number of nodes does not count, since the autoscaler moves it at any time.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (self.call, self.impact, &self.changes) == (other.call, other.impact, &other.changes)
    }

    /// Whether `fresh`, planned after earlier steps have run, is no more than this one announced.
    pub(crate) fn covers(&self, fresh: &Self) -> bool {
        // Earlier steps add and drop zones, and so change the sizes that a resize starts from.
        let is_resize = self.call == Some(ApiCall::SetSize);
        let has_same_start = |ours: &Change, change: &Change| match ours.field.as_str() {
            taints::PATH => taints::are_same(&ours.old, &change.old),
            _ => is_resize || ours.old == change.old,
        };
        let is_announced = |change: &Change| {
            self.changes.iter().any(|ours| {
                (&ours.field, &ours.new) == (&change.field, &change.new)
                    && has_same_start(ours, change)
            })
        };
        fresh.call == self.call
            && fresh.impact <= self.impact
            && fresh.changes.iter().all(is_announced)
    }
}

impl fmt::Debug for PlanStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlanStep")
            .field("call", &self.call)
            .field("changes", &self.changes)
            .field("impact", &self.impact)
            .field("nodes", &self.nodes)
            .field("peak", &self.peak)
            .field("request", &Redacted(&self.request))
            .finish()
    }
}
