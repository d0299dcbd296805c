//! Taints, of which GKE keeps its own in the same list as the user's.

use std::collections::BTreeSet;

use serde_json::Value;

use super::compare::{Field, Verdict};
use super::effect::removes_if;
use super::{Impact, machine};
use crate::json;
use crate::spec::SANDBOX_KEY;

pub(crate) const PATH: &str = "config.taints";

pub(crate) const GPU: &str = "nvidia.com/gpu";
const TPU: &str = "google.com/tpu";
const ARM: &str = "kubernetes.io/arch";

/// The key of a taint that has the effect which GKE gives its own.
fn key_if_unschedulable(taint: &Value) -> Option<&str> {
    (taint["effect"] == "NO_SCHEDULE").then(|| json::text(&taint["key"]))
}

fn is_gkes(taint: &Value) -> bool {
    matches!(
        key_if_unschedulable(taint),
        Some(GPU | TPU | ARM | SANDBOX_KEY)
    )
}

/// Whether GKE may add a taint of this key and effect to a new pool with this `config`.
pub(crate) fn may_come_with(config: &Value, taint: &Value) -> bool {
    match key_if_unschedulable(taint) {
        Some(GPU) => machine::gpus(config) > 0,
        Some(TPU) => machine::is_tpu(config),
        Some(ARM) => machine::is_arm(config),
        _ => false,
    }
}

/// A set, in which GKE's own taints count only if the spec declares them.
pub(super) fn compare(field: &Field<'_>) -> Verdict {
    let want = json::items(field.want);
    let (gkes, ours): (Vec<&Value>, Vec<&Value>) = json::items(field.live)
        .iter()
        .partition(|taint| is_gkes(taint) && !want.iter().any(|ours| is_twin(ours, taint)));
    if ours.len() == want.len() && set_of(field.want).is_subset(&set_of(field.live)) {
        return Verdict::Same;
    }
    // An update replaces the list, and GKE does not promise to put its own taints back.
    let kept = gkes.into_iter().filter(|taint| taint["key"] != SANDBOX_KEY);
    field.differs(
        ours.into_iter().cloned().collect(),
        want.iter().chain(kept).cloned().collect(),
    )
}

/// A new `NO_EXECUTE` taint evicts the pods that do not tolerate it.
pub(super) fn effect(field: &Field<'_>) -> Impact {
    let (want, live) = (set_of(field.want), set_of(field.live));
    let mut added = want.difference(&live);
    removes_if(added.any(|[.., effect]| *effect == "NO_EXECUTE"))
}

/// Whether two lists have the same taints.
pub(super) fn are_same(a: &Value, b: &Value) -> bool {
    set_of(a) == set_of(b)
}

pub(crate) fn is_twin(a: &Value, b: &Value) -> bool {
    a["key"] == b["key"] && a["effect"] == b["effect"]
}

/// The key, value and effect of each taint.
fn set_of(list: &Value) -> BTreeSet<[&str; 3]> {
    let taints = json::items(list).iter();
    taints
        .map(|taint| ["key", "value", "effect"].map(|part| json::text(&taint[part])))
        .collect()
}
