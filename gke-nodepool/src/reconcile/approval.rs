//! Consent to one plan, and how much of it is left.
//!
//! An approval opens only for the very plan that it was made for, etag included. From then on what
//! is left of it can only shrink, so a lost or forgotten memory errs towards holding a change.

use std::collections::BTreeSet;

use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::memory::{Memory, Sent};
use crate::google::Operation;
use crate::plan::NODE_COUNT;
use crate::{ApiCall, DesiredPool, Impact, Plan, PlanStep, json};

/// Consent to the changes of one [`Plan`], once. Give it to a [`DesiredPool`].
///
/// The next pass that finds the pool at rest takes it up, if [`apply`](crate::NodePools::apply) would
/// accept the plan and the spec is the same. The plan's steps then go ahead whatever
/// [`allow`](crate::DesiredPoolBuilder::allow) says, also those held since adoption, through any number of
/// passes and retries. It lapses for good once they are done, or the spec changes, or the pool needs a step
/// that disturbs nodes and is not the plan's. So there is no need to take it back.
///
/// The [`Status`](crate::Status) records what is left of it. It serialises with a `formatVersion` and
/// the plan, so keep it where only those who may give consent can write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approval {
    format_version: FormatVersion,
    /// A resize from outside leaves the etag, so the same plan can need approving twice.
    id: String,
    plan: Box<Plan>,
}

impl Approval {
    /// Approves `plan`. Each call is a new consent, so make one when a person agrees, and store it.
    pub fn new(plan: Plan) -> Self {
        Self {
            format_version: FormatVersion,
            id: format!("{:016x}", fastrand::u64(..)),
            plan: Box::new(plan),
        }
    }

    /// The plan that was approved.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }
}

/// What is left of the last approval that a pass has seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Unspent {
    id: String,
    /// The fields that may still be changed. There are none once it has lapsed.
    fields: BTreeSet<String>,
}

impl Memory {
    /// Holds the approval against the `plan` of a pool at rest, with no replacement under way.
    pub(super) fn review_approval(&mut self, desired: &DesiredPool, plan: &Plan) {
        self.take_up_approval(desired, plan);
        if !disruptive(plan).all(|step| self.is_approved(desired, step)) {
            self.end_approval();
        }
        self.keep_approval_of(|field| fields_of(plan).any(|it| it == field));
    }

    /// Opens an approval that is new to us, if it is for `plan`. One that was withdrawn lapses.
    pub(super) fn take_up_approval(&mut self, desired: &DesiredPool, plan: &Plan) {
        let Some(approval) = &desired.approval else {
            return self.end_approval();
        };
        if self.approval.as_ref().is_none_or(|it| it.id != approval.id) {
            let fields = fields_of(plan).filter(|_| plan.agrees_with(&approval.plan));
            self.approval = Some(Box::new(Unspent {
                id: approval.id.clone(),
                fields: fields.map(str::to_owned).collect(),
            }));
        }
        if *approval.plan.spec() != desired.spec {
            self.end_approval();
        }
    }

    pub(super) fn is_approved(&self, desired: &DesiredPool, step: &PlanStep) -> bool {
        self.open_approval(desired).is_some_and(|(plan, left)| {
            step.fields().all(|field| left.contains(field))
                && (plan.steps().iter()).any(|shown| announces(plan, shown, step))
        })
    }

    /// Whether a replacement that is under way may go on. Its plan differs from write to write.
    pub(super) fn is_replacement_approved(&self, desired: &DesiredPool) -> bool {
        let open = self.open_approval(desired);
        open.is_some_and(|(plan, _)| plan.impact() == Impact::ReplacePool)
    }

    /// Takes out each step that may have been done: if someone has undone it, doing it again needs
    /// consent again. `own` is the operation of `sent`, if that is known.
    pub(super) fn spend_approval(
        &mut self,
        sent: Option<&Sent>,
        own: Option<&Operation>,
        news: &[Operation],
    ) {
        let successes = || news.iter().filter(|it| !it.has_failed());
        let may_be_done = |sent: &&Sent| match own {
            Some(own) => !own.has_failed(),
            None if sent.operation.is_some() => true,
            // A resize's operation has a type of its own, and is looked for below.
            None => sent.call != ApiCall::SetSize && successes().next().is_some(),
        };
        if let Some(sent) = sent.filter(may_be_done) {
            self.keep_approval_of(|field| !sent.changes.contains_key(field));
        }
        // A successor's first operations are the replacement's own.
        if news.iter().any(Operation::is_creation) {
            return;
        }
        if successes().any(Operation::is_resize) {
            self.keep_approval_of(|field| field != NODE_COUNT);
        }
        // One may be a write of ours whose status was never stored, and the other its undoing.
        let is_unexplained = |it: &&Operation| own.is_none_or(|own| own.name() != it.name());
        if successes().filter(is_unexplained).count() > 1 {
            self.end_approval();
        }
    }

    fn keep_approval_of(&mut self, is_kept: impl Fn(&str) -> bool) {
        if let Some(unspent) = &mut self.approval {
            unspent.fields.retain(|field| is_kept(field));
        }
    }

    pub(super) fn end_approval(&mut self) {
        self.keep_approval_of(|_| false);
    }

    fn open_approval<'a>(
        &'a self,
        desired: &'a DesiredPool,
    ) -> Option<(&'a Plan, &'a BTreeSet<String>)> {
        let (approval, unspent) = desired.approval.as_ref().zip(self.approval.as_deref())?;
        let is_open = unspent.id == approval.id && !unspent.fields.is_empty();
        is_open.then_some((&approval.plan, &unspent.fields))
    }
}

/// Whether `step` does no more than the one that `plan` has `shown`.
fn announces(plan: &Plan, shown: &PlanStep, step: &PlanStep) -> bool {
    match (shown.call(), step.call()) {
        // A successor is no smaller than the old pool, so a lower count comes after the hand-over.
        (None, Some(ApiCall::SetSize)) => {
            let starts = size_before_resize(step).zip(size_before_resize(shown));
            starts.is_some_and(|(now, then)| now <= then.max(share_of_a_zone(plan, shown)))
        }
        // `covers` takes a resize from any size.
        (_, Some(ApiCall::SetSize)) => shown.covers(step) && step.nodes() <= shown.nodes(),
        _ => shown.covers(step),
    }
}

/// The largest zone's size, if `step` changes the node count.
fn size_before_resize(step: &PlanStep) -> Option<u64> {
    let resize = step.changes().iter().find(|it| it.field() == NODE_COUNT)?;
    match resize.old_value() {
        Value::Object(by_zone) => by_zone.values().filter_map(json::count).max(),
        size => json::count(size),
    }
}

/// What each zone gets when a `replacement` moves all the old nodes to the spec's zones.
fn share_of_a_zone(plan: &Plan, replacement: &PlanStep) -> u64 {
    match json::items(&plan.spec().as_json()["locations"]).len() as u64 {
        0 => 0,
        zones => replacement.nodes().unwrap_or(0).div_ceil(zones),
    }
}

fn disruptive(plan: &Plan) -> impl Iterator<Item = &PlanStep> {
    let steps = plan.steps().iter();
    steps.filter(|step| step.impact() > Impact::KeepNodes)
}

/// The fields that need consent.
fn fields_of(plan: &Plan) -> impl Iterator<Item = &str> {
    disruptive(plan).flat_map(PlanStep::fields)
}
