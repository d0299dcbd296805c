//! The single calls that a replacement is made of.

use serde_json::{Value, json};

use super::note::{NOTE_LABEL, Note};
use crate::spec::SANDBOX_KEY;
use crate::{ApiCall, ObservedPool, PoolId, json};

#[derive(Debug)]
pub(super) struct Write {
    pub(super) pool: PoolId,
    pub(super) call: ApiCall,
    pub(super) body: Value,
    /// Such as `deleting web`.
    pub(super) doing: String,
}

impl Write {
    fn to(pool: &ObservedPool, call: ApiCall, body: Value, doing: String) -> Self {
        Self {
            pool: pool.id().clone(),
            call,
            body: pool.with_etag(call, body),
            doing,
        }
    }

    pub(super) fn delete(pool: &ObservedPool) -> Self {
        let doing = format!("deleting {}", pool.name());
        Self::to(pool, ApiCall::Delete, Value::Null, doing)
    }

    /// Brings each zone to at least `nodes`, if one has fewer. No zone shrinks.
    pub(super) fn grow(pool: &ObservedPool, nodes: u32) -> Option<Self> {
        let sizes = pool.counts_by_zone()?.values().copied();
        sizes.clone().any(|size| size < nodes).then(|| {
            let nodes = sizes.fold(nodes, u32::max);
            let doing = format!("growing {} to a size of {nodes} per zone", pool.name());
            Self::to(pool, ApiCall::SetSize, json!({"nodeCount": nodes}), doing)
        })
    }

    /// Stops autoscaling, if it is on.
    pub(super) fn stop_autoscaling(pool: &ObservedPool) -> Option<Self> {
        pool.autoscaling().enabled().then(|| {
            let doing = format!("stopping the autoscaling of {}", pool.name());
            let body = json!({"autoscaling": {"enabled": false}});
            Self::to(pool, ApiCall::SetAutoscaling, body, doing)
        })
    }

    pub(super) fn restore_autoscaling(pool: &ObservedPool, autoscaling: &Value) -> Self {
        let doing = format!("restoring the autoscaling of {}", pool.name());
        let body = json!({"autoscaling": autoscaling});
        Self::to(pool, ApiCall::SetAutoscaling, body, doing)
    }

    /// Sets whether a deletion respects disruption budgets, if that is a change.
    pub(super) fn budgets(pool: &ObservedPool, respected: bool) -> Option<Self> {
        (pool.respects_budgets() != respected).then(|| {
            let body = pool.budgets_request(respected);
            let doing = match respected {
                true => format!("making {} respect disruption budgets", pool.name()),
                false => format!("restoring the drain settings of {}", pool.name()),
            };
            Self::to(pool, ApiCall::Update, body, doing)
        })
    }

    pub(super) fn taints(pool: &ObservedPool, taints: Value) -> Self {
        let doing = format!("tainting {}", pool.name());
        Self::to(
            pool,
            ApiCall::Update,
            json!({"taints": {"taints": taints}}),
            doing,
        )
    }

    /// Writes the note, unless the pool has it.
    pub(super) fn note(pool: &ObservedPool, note: &Note) -> Option<Self> {
        let doing = format!("noting on {} the settings to restore", pool.name());
        (!note.is_written_on(pool)).then(|| Self::relabel(pool, Some(note), doing))
    }

    pub(super) fn remove_note(pool: &ObservedPool) -> Self {
        Self::relabel(pool, None, format!("marking {} as finished", pool.name()))
    }

    fn relabel(pool: &ObservedPool, note: Option<&Note>, doing: String) -> Self {
        let live = json::at(pool.as_json(), "config.labels");
        let mut labels = json::without(live, |key| [NOTE_LABEL, SANDBOX_KEY].contains(&key));
        if let Some(note) = note {
            labels[NOTE_LABEL] = note.to_string().into();
        }
        let body = json!({"labels": {"labels": labels}});
        Self::to(pool, ApiCall::Update, body, doing)
    }
}
