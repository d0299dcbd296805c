//! Consent to one plan, and how much of it is left.
//!
//! An approval opens only for the very plan that it was made for, etag included. From then on what
//! is left of it can only shrink, so a lost or forgotten memory errs towards holding a change.

use std::collections::BTreeSet;

use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};

use super::memory::Memory;
use crate::plan::NODE_COUNT;
use crate::{ApiCall, DesiredPool, Impact, Plan, PlanStep};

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
                && plan.steps().iter().any(|shown| announces(shown, step))
        })
    }

    /// Whether a replacement that is under way may go on. Its plan differs from write to write.
    pub(super) fn is_replacement_approved(&self, desired: &DesiredPool) -> bool {
        let open = self.open_approval(desired);
        open.is_some_and(|(plan, _)| plan.impact() == Impact::ReplacePool)
    }

    pub(super) fn keep_approval_of(&mut self, is_kept: impl Fn(&str) -> bool) {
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

/// Whether `step` does no more than the one that was `shown`.
fn announces(shown: &PlanStep, step: &PlanStep) -> bool {
    let resizes = |it: &PlanStep| it.fields().any(|field| field == NODE_COUNT);
    match (shown.call(), step.call()) {
        // A successor is no smaller than the old pool, so a lower count comes after the hand-over.
        (None, Some(ApiCall::SetSize)) => resizes(shown) && step.nodes() <= shown.nodes(),
        // `covers` takes a resize from any size.
        (_, Some(ApiCall::SetSize)) => shown.covers(step) && step.nodes() <= shown.nodes(),
        _ => shown.covers(step),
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
