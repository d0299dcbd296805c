//! What a pass must know of earlier ones, and cannot read from the cloud.

use std::collections::BTreeMap;

use gcp_types::internal::FormatVersion;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::approval::Unspent;
use super::digest::Digest;
use crate::google::OperationName;
use crate::{
    ApiCall, DesiredPool, Impact, NodePoolSpec, ObservedPool, Plan, PlanStep, PoolId, replace,
};

/// A digest for each of some fields.
pub(super) type Fields = BTreeMap<String, Digest>;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Memory {
    format_version: FormatVersion,
    /// The pool that all the rest is about, and the name prefix that it was found by.
    pub(super) pool: Option<PoolId>,
    pub(super) prefix: Option<String>,
    /// Its instance groups, since names are reused. Absent until it is adopted, and empty while
    /// we create it.
    pub(super) groups: Option<Vec<Digest>>,
    /// Its etag when it was last seen at rest.
    pub(super) etag: Option<String>,
    /// The last of its operations that has been taken into account.
    pub(super) seen: Option<OperationName>,
    /// The disruptive differences found at adoption, with what the spec then asked for.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub(super) held_back: Fields,
    /// What is left of the last approval.
    pub(super) approval: Option<Box<Unspent>>,
    /// The write whose end has not been seen.
    pub(super) sent: Option<Box<Sent>>,
    /// The differences that a write has left as they were.
    pub(super) futile: Option<Futile>,
    /// The rollout that was cancelled or has failed.
    pub(super) halt: Option<Halt>,
    /// That rollout, for as long as it leaves the nodes part old and part new.
    pub(super) unfinished: Option<OperationName>,
    /// The spec that a new pool is being made from, by a creation or a replacement.
    pub(super) making: Option<Digest>,
    /// A replacement's write whose end has not been seen.
    pub(super) replacing: Option<OperationName>,
    /// Whether a replacement has begun, so that a pool with a successor's mark is ours.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) expects_successor: bool,
    /// A replacement's last write, unless it failed.
    pub(super) streak: Option<Streak>,
    /// What is known of a pool that is only observed.
    pub(super) watched: Option<Box<Watched>>,
}

/// One write for one spec, and how often in a row it was sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Streak {
    pub(super) spec: Digest,
    pub(super) write: Digest,
    pub(super) times: u32,
}

/// The stopped rollout, if any, that a pool had at this etag.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Watched {
    pub(super) etag: Option<String>,
    pub(super) unfinished: Option<OperationName>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sent {
    pub(super) spec: Digest,
    pub(super) call: ApiCall,
    pub(super) impact: Impact,
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub(super) changes: Fields,
    /// Absent if the write got no answer.
    pub(super) operation: Option<OperationName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Futile {
    pub(super) spec: Digest,
    pub(super) changes: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Halt {
    pub(super) spec: Digest,
    pub(super) why: String,
}

impl Memory {
    /// The pool that this is about, if the spec now means another.
    pub(super) fn other_pool(&self, spec: &NodePoolSpec) -> Option<&PoolId> {
        let has_prefix = self.prefix.is_some() && self.prefix.as_deref() == spec.name_prefix();
        // The prefix is all that leads to a successor under another name.
        let loses_successor = self.expects_successor && self.prefix.is_some() && !has_prefix;
        self.pool.as_ref().filter(|pool| {
            let is_in_cluster = pool.cluster_id() == spec.id().cluster_id();
            loses_successor || (*pool != spec.id() && !(has_prefix && is_in_cluster))
        })
    }

    pub(super) fn claim(&mut self, spec: &NodePoolSpec, pool: &PoolId) {
        self.pool = Some(pool.clone());
        self.prefix = spec.name_prefix().map(str::to_owned);
    }

    /// Whether `pool` is the one adopted or created, or has come from it by a write of ours.
    pub(super) fn knows(&self, pool: &ObservedPool) -> bool {
        let Some(known) = &self.groups else {
            return false;
        };
        known.is_empty()
            || pool.instance_group_urls().is_empty()
            || self.shares_a_group(pool)
            || (self.expects_successor && replace::is_successor(pool))
            // A blue-green rollout or a move to other zones leaves none of the old groups.
            || self.sent.as_ref().is_some_and(|sent| sent.call == ApiCall::Update)
    }

    pub(super) fn shares_a_group(&self, pool: &ObservedPool) -> bool {
        let groups = groups_of(pool);
        let mut known = self.groups.iter().flatten();
        known.any(|group| groups.contains(group))
    }

    /// Notes which pool the spec has found. One that is new to us is adopted.
    pub(super) fn meet(&mut self, spec: &NodePoolSpec, pool: &ObservedPool, plan: &Plan) {
        if !self.knows(pool) {
            (self.making, self.streak) = (None, None);
            self.end_approval();
            let disruptive = steps_from(plan, Impact::RemoveNodes).flat_map(PlanStep::fields);
            let with_wish = |field: &str| (field.to_owned(), Digest::of_wish(spec, field));
            self.held_back = disruptive.map(with_wish).collect();
            (self.futile, self.halt, self.unfinished) = (None, None, None);
        }
        if let Some(made_from) = self.making.take().filter(|_| !self.shares_a_group(pool)) {
            (self.halt, self.unfinished) = (None, None);
            // A new pool that still needs a new pool would be replaced for ever.
            self.give_up_on(made_from, changes_of(steps_from(plan, Impact::ReplacePool)));
        }
        (self.expects_successor, self.watched) = (false, None);
        self.claim(spec, pool.id());
        let groups = groups_of(pool);
        if !groups.is_empty() || self.groups.is_none() {
            self.groups = Some(groups);
        }
    }

    /// Drops what no longer holds, because the spec has changed or the difference is gone.
    pub(super) fn prune(&mut self, desired: &DesiredPool, plan: &Plan) {
        self.review_approval(desired, plan);
        let spec = &desired.spec;
        let changes = || plan.steps().iter().flat_map(PlanStep::changes);
        self.held_back.retain(|field, wish| {
            changes().any(|change| change.field() == field) && *wish == Digest::of_wish(spec, field)
        });
        self.futile.take_if(|futile| {
            futile.changes.retain(|field, digest| {
                changes().any(|it| it.field() == field && Digest::of_change(it) == *digest)
            });
            futile.changes.is_empty() || futile.spec != Digest::of_spec(spec)
        });
        self.streak.take_if(|_| plan.impact() < Impact::ReplacePool);
        let is_over = self.unfinished.is_none() && plan.impact() < Impact::RecreateNodes;
        self.halt
            .take_if(|halt| is_over || halt.spec != Digest::of_spec(spec));
    }

    pub(super) fn give_up_on(&mut self, spec: Digest, mut changes: Fields) {
        if let Some(earlier) = self.futile.take().filter(|futile| futile.spec == spec) {
            changes = earlier.changes.into_iter().chain(changes).collect();
        }
        self.futile = Some(Futile { spec, changes });
    }
}

impl Sent {
    pub(super) fn new(spec: &NodePoolSpec, call: ApiCall, step: Option<&PlanStep>) -> Self {
        Self {
            spec: Digest::of_spec(spec),
            call,
            impact: step.map_or(Impact::RemoveNodes, PlanStep::impact),
            changes: changes_of(step.filter(|_| call != ApiCall::Create)),
            operation: None,
        }
    }

    pub(super) fn doing(&self) -> String {
        match self.call {
            ApiCall::Create => "creating the pool".to_owned(),
            ApiCall::Delete => "deleting the pool".to_owned(),
            _ => {
                let fields: Vec<&str> = self.changes.keys().map(String::as_str).collect();
                format!("changing {}", fields.join(", "))
            }
        }
    }
}

/// The steps that do at least this much to nodes.
fn steps_from(plan: &Plan, least: Impact) -> impl Iterator<Item = &PlanStep> {
    let steps = plan.steps().iter();
    steps.filter(move |step| step.impact() >= least)
}

pub(super) fn changes_of<'a>(steps: impl IntoIterator<Item = &'a PlanStep>) -> Fields {
    let changes = steps.into_iter().flat_map(PlanStep::changes);
    changes
        .map(|change| (change.field().to_owned(), Digest::of_change(change)))
        .collect()
}

pub(super) fn groups_of(pool: &ObservedPool) -> Vec<Digest> {
    let mut names: Vec<&str> = pool.group_names().collect();
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(Digest::of_text).collect()
}
