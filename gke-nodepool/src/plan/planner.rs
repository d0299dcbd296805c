//! Runs the table of rules, and gathers what differs into steps.

use gcp_types::internal::FormatVersion;
use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::compare::{Field, Verdict};
use super::matching::specified;
use super::rules::{NETWORK, RULES, Rule, Stage, fields_without_rule};
use super::{Change, Impact, Notice, Plan, PlanStep, creation, peak, replacement, size};
use crate::{NodePoolSpec, ObservedPool, PoolStatus, json, replace};

/// Works out how to make `pool` match `spec`, or how to create it if there is none.
///
/// This is pure: it makes no call, and the same input gives the same plan.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] if `pool` is not the spec's or if it and its successor would both
/// have to create one pod range, and [`ErrorKind::Permission`] if the
/// spec's node count applies and `pool` has no [`node_counts`](ObservedPool::node_counts).
/// [`ErrorKind::Conflict`] if `pool` has a replacement's mark in a format that this release cannot read.
pub fn plan(spec: &NodePoolSpec, pool: Option<&ObservedPool>) -> Result<Plan> {
    let is_under_way = pool.is_some_and(|pool| replace::is_unfinished(spec, pool));
    plan_amid(spec, pool, is_under_way)
}

/// The steps that would be needed if there were no such thing as a successor.
pub(crate) fn differences(spec: &NodePoolSpec, pool: &ObservedPool) -> Result<Vec<PlanStep>> {
    Ok(updates(spec, &specified("", spec.as_json()), pool)?.0)
}

/// Like [`plan`], for a caller who knows whether the cluster has a half-done replacement.
pub(crate) fn plan_amid(
    spec: &NodePoolSpec,
    pool: Option<&ObservedPool>,
    is_under_way: bool,
) -> Result<Plan> {
    let wanted = specified("", spec.as_json());
    let (mut steps, notices) = match pool {
        None => (
            creation::steps(&wanted, specified("", &spec.as_new_pool())),
            Vec::new(),
        ),
        Some(pool) => changes(spec, &wanted, pool, is_under_way)
            .map_err(|error| error.context(format!("planning {}", spec.id())))?,
    };
    let peak = match pool {
        None => peak::measure_creation(&mut steps, &wanted),
        Some(pool) => peak::measure(&mut steps, spec, pool),
    };
    Ok(Plan {
        format_version: FormatVersion,
        pool: pool.map_or(spec.id(), ObservedPool::id).clone(),
        spec: spec.clone(),
        etag: pool.and_then(ObservedPool::etag).map(str::to_owned),
        steps,
        peak,
        notices,
    })
}

fn changes(
    spec: &NodePoolSpec,
    declared: &Value,
    pool: &ObservedPool,
    is_under_way: bool,
) -> Result<(Vec<PlanStep>, Vec<Notice>)> {
    replace::require_known_format(pool)?;
    let (mut steps, mut notices) = match is_under_way {
        true => updates(spec, declared, &replace::as_it_was(pool)?)?,
        false => updates(spec, declared, pool)?,
    };
    replacement::fold(spec, pool, is_under_way, &mut steps, &mut notices)?;
    Ok((steps, notices))
}

fn updates(
    spec: &NodePoolSpec,
    declared: &Value,
    pool: &ObservedPool,
) -> Result<(Vec<PlanStep>, Vec<Notice>)> {
    if !spec.describes(pool) {
        let message = format!("the observed pool is another one, {}", pool.id());
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let mut desired = json::without(declared, |key| key == "name");
    if let Some(count) = spec.node_count() {
        json::put(&mut desired, size::NODE_COUNT, count.into());
    }
    let others = fields_without_rule(&desired);
    let rules = RULES
        .iter()
        .copied()
        .chain(others.iter().map(|path| Rule::fixed(path)));

    let mut drafts = Drafts::default();
    let mut notices = Vec::from_iter(health(pool));
    for rule in rules {
        let field = Field::at(rule.path, &desired, pool);
        if field.want.is_null() {
            continue;
        }
        match (rule.compare)(&field) {
            Verdict::Same => {}
            Verdict::Differs { old, new, send } => {
                let change = Change {
                    field: rule.path.to_owned(),
                    old,
                    new,
                };
                drafts.add(&rule, (rule.effect)(&field), change, send);
            }
            Verdict::Held(message) => notices.push(Notice {
                field: rule.path.to_owned(),
                message,
            }),
            Verdict::Unknown(error) => return Err(error),
        }
    }
    let mut steps = drafts.into_steps();
    for step in &mut steps {
        complete_network(&mut step.request, pool);
    }
    Ok((steps, notices))
}

/// Repeats the network settings that could change and do not, lest GKE reset them.
fn complete_network(request: &mut Value, pool: &ObservedPool) {
    for rule in RULES.iter().filter(|rule| rule.group == Some(NETWORK)) {
        let live = json::at(pool.as_json(), rule.path);
        if request[NETWORK].is_object() && json::at(request, rule.key).is_null() && !live.is_null()
        {
            json::put(request, rule.key, live.clone());
        }
    }
}

/// A pool can match its spec and still be broken.
fn health(pool: &ObservedPool) -> Option<Notice> {
    let status = pool
        .status()
        .filter(|status| *status != PoolStatus::Running)?;
    let mut message = format!("the pool is {status}");
    for condition in pool.conditions() {
        message = format!("{message}; {}", condition.message());
    }
    Some(Notice {
        field: "status".to_owned(),
        message,
    })
}

/// The steps so far, each under its stage and the name of the group or field that it is for.
#[derive(Default)]
struct Drafts<'a>(Vec<((Stage, &'a str), PlanStep)>);

impl<'a> Drafts<'a> {
    fn add(&mut self, rule: &Rule<'a>, impact: Impact, change: Change, send: Value) {
        let (call, group) = match impact {
            Impact::ReplacePool => (None, ""),
            _ => (rule.call, rule.group.unwrap_or(rule.path)),
        };
        let place = (rule.stage(impact, &change.new), group);
        if self.0.iter().all(|(other, _)| *other != place) {
            self.0.push((place, PlanStep::new(call, impact)));
        }
        if let Some((_, step)) = self.0.iter_mut().find(|(other, _)| *other == place) {
            step.changes.push(change);
            if call.is_some() {
                json::put(&mut step.request, rule.key, send);
            }
        }
    }

    fn into_steps(mut self) -> Vec<PlanStep> {
        self.0.sort_by_key(|((stage, _), _)| *stage);
        // A feature is switched off before those that it needs.
        let stages = self.0.chunk_by_mut(|((a, _), _), ((b, _), _)| a == b);
        stages
            .filter(|steps| matches!(steps, [((Stage::SwitchOff, _), _), ..]))
            .for_each(<[_]>::reverse);
        self.0.into_iter().map(|(_, step)| step).collect()
    }
}
