//! Picks a pass's move from the plan, the consent and the memory. No I/O, clock or randomness.

use gcp_types::{Error, ErrorKind};

use super::memory::Memory;
use super::pass::Ending;
use crate::{ApiCall, DesiredPool, Impact, ObservedPool, Plan, PlanStep, PoolStatus, json};

pub(super) enum Move<'a> {
    Send(&'a PlanStep),
    Replace,
    Rest(Ending),
}

/// The move for a pool that exists, and that no operation is at work on.
pub(super) fn next_move<'a>(
    desired: &DesiredPool,
    memory: &Memory,
    pool: &ObservedPool,
    plan: &'a Plan,
) -> Move<'a> {
    let held = |error| Move::Rest(Ending::Held(error));
    // An operator has stepped in, and any write could get in the way of their rollback.
    if let (Some(halt), Some(_)) = (&memory.halt, &memory.unfinished) {
        return held(part_way(&halt.why));
    }
    let obstacle = |step: &PlanStep| obstacle(desired, memory, step);
    if plan.impact() == Impact::ReplacePool {
        let mut worst_first: Vec<&PlanStep> = plan.steps().iter().collect();
        worst_first.sort_by_key(|step| std::cmp::Reverse(step.impact()));
        let first = worst_first.into_iter().find_map(obstacle);
        return first.map_or(Move::Replace, held);
    }
    let (mut first_obstacle, mut are_zones_held) = (None, false);
    for step in plan.steps() {
        if let Some(error) = obstacle(step) {
            first_obstacle.get_or_insert(error);
            are_zones_held |= step.fields().any(|field| field == "locations");
            continue;
        }
        // A step's impact is worked out as if those before it were done.
        let needs_those_before = step.impact() > Impact::KeepNodes
            || (are_zones_held && step.call() == Some(ApiCall::SetSize));
        if first_obstacle.is_none() || !needs_those_before {
            return Move::Send(step);
        }
    }
    match (first_obstacle, &memory.unfinished) {
        (Some(error), _) => held(error),
        (None, Some(rollout)) => held(part_way(&format!("{rollout} did not finish"))),
        (None, None) => Move::Rest(health(pool)),
    }
}

/// Why a step may not be sent.
fn obstacle(desired: &DesiredPool, memory: &Memory, step: &PlanStep) -> Option<Error> {
    let (impact, fields) = (step.impact(), fields_of([step]));
    let refuse =
        |kind, message: String, advice: &str| Some(Error::new(kind, message).with_advice(advice));
    let is_approved = memory.is_approved(desired, step);
    let is_held_since_adoption = impact > Impact::KeepNodes
        && !desired.disrupt_on_adoption
        && step.fields().any(|it| memory.held_back.contains_key(it));
    if !is_approved && !desired.allow.permits(impact) {
        let message = format!("{} does not allow changing {fields}", desired.allow);
        let advice = match (&desired.approval, is_held_since_adoption) {
            (Some(_), _) => "the last approval does not cover it; approve this plan".to_owned(),
            (None, true) => {
                format!("to accept it, allow {impact} and consent to disruption on adoption")
            }
            (None, false) => format!("to accept it, allow {impact}"),
        };
        return refuse(ErrorKind::ConsentRequired, message, &advice);
    }
    if let Some(halt) = &memory.halt
        && impact >= Impact::RecreateNodes
    {
        let message = format!("the rollout of {fields} is held, because {}", halt.why);
        return refuse(ErrorKind::Conflict, message, "change the spec to go on");
    }
    if !is_approved && is_held_since_adoption {
        let message =
            format!("changing {fields} disturbs nodes, and the pool differed when it was adopted");
        let advice = "make the spec match the pool, or consent to disruption on adoption";
        return refuse(ErrorKind::ConsentRequired, message, advice);
    }
    let futile = memory.futile.as_ref()?;
    if step.fields().any(|it| futile.changes.contains_key(it)) {
        let message = format!("the pool still differs in {fields} after a write that succeeded");
        let advice = "it is not sent again until the spec changes";
        return refuse(ErrorKind::Conflict, message, advice);
    }
    None
}

fn part_way(why: &str) -> Error {
    let message = format!("{why}, so nodes may be part old and part new");
    Error::new(ErrorKind::Conflict, message).with_advice("roll the upgrade back, or finish it")
}

/// The end of a pass that may only look.
pub(super) fn report(memory: &Memory, pool: Option<&ObservedPool>, plan: &Plan) -> Ending {
    let drift = match pool {
        Some(pool) if plan.is_empty() => {
            return match memory.stopped_rollout(pool) {
                Some(name) => Ending::Unhealthy(part_way(&format!("{name} did not finish"))),
                None => health(pool),
            };
        }
        Some(_) if fields_of(plan.steps()).is_empty() => "is being replaced".to_owned(),
        Some(_) => format!("differs in {}", fields_of(plan.steps())),
        None => "does not exist".to_owned(),
    };
    Ending::Drifted(format!("the pool is only observed, and {drift}"))
}

/// The end for a pool that matches its spec.
fn health(pool: &ObservedPool) -> Ending {
    if let Some(ending) = in_motion(pool) {
        return ending;
    }
    let (groups, zones) = (pool.instance_group_urls().len(), pool.locations().len());

    let trouble = if pool.status() != Some(PoolStatus::Running) {
        let status = json::text(&pool.as_json()["status"]);
        let conditions = pool.conditions();
        let mut details: Vec<&str> = conditions.iter().map(|it| it.message()).collect();
        if details.is_empty() {
            details.extend(pool.status_message());
        }
        details.insert(0, status);
        format!("the pool is {}", details.join("; "))
    } else if pool.upgrades_blue_green() && groups >= 2 * zones.max(1) {
        "a blue-green upgrade has stopped half-way".to_owned()
    } else if lacks_a_group(pool) {
        "an instance group of the pool does not exist".to_owned()
    } else {
        return Ending::Ready;
    };
    Ending::Unhealthy(Error::new(ErrorKind::Other, trouble))
}

/// The end for a pool whose status says that GKE is at work on it.
pub(super) fn in_motion(pool: &ObservedPool) -> Option<Ending> {
    use PoolStatus::{Provisioning, Reconciling, Stopping};
    let status = pool.status()?;
    matches!(status, Provisioning | Reconciling | Stopping)
        .then(|| Ending::Waiting(format!("the pool is {status}")))
}

pub(super) fn lacks_a_group(pool: &ObservedPool) -> bool {
    let urls = pool.instance_group_urls();
    urls.into_iter().any(|url| !has_group(pool, url))
}

/// Whether a group was found. Without the right to read Compute Engine, GKE is believed.
pub(super) fn has_group(pool: &ObservedPool, url: &str) -> bool {
    pool.counts_by_zone().is_none_or(|counts| {
        let mut zones = counts.keys();
        zones.any(|zone| url.split('/').any(|part| part == zone.as_str()))
    })
}

/// Values stay out of messages, since a spec can hold a registry's token.
fn fields_of<'a>(steps: impl IntoIterator<Item = &'a PlanStep>) -> String {
    let fields: Vec<&str> = steps.into_iter().flat_map(PlanStep::fields).collect();
    fields.join(", ")
}
