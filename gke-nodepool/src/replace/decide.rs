//! From the pools as they are to the next write. No I/O, clock or randomness.

use std::collections::BTreeMap;

use gcp_types::{Error, ErrorKind, Result, Zone};

use super::mark::{Mark, stands_in_for};
use super::note::{Note, as_it_was, has_note};
use super::successor::{self, nodes_for};
use super::write::Write;
use crate::google::coded_failure;
use crate::observe::BUDGETS;
use crate::plan::{self, NODE_COUNT};
use crate::{Impact, NodePoolSpec, ObservedPool, PlanStep, PoolStatus, Replacement, json};

/// Fields that do not decide where pods run, so a successor may get them after the hand-over.
const SETTINGS: &[&str] = &[
    NODE_COUNT,
    "autoscaling",
    "maintenancePolicy",
    "management",
    "nodeDrainConfig",
    "upgradeSettings",
];

/// The instances that are really running, in each zone.
pub(super) type Up = BTreeMap<Zone, u32>;

#[derive(Debug)]
pub(super) enum Next {
    Send(Write),
    Wait(String),
    Done,
}

/// For a pool that has no other beside it. Here and below, pools come with their sizes.
pub(super) fn alone(spec: &NodePoolSpec, pool: &ObservedPool) -> Result<Next> {
    let must_go = must_go(spec, pool)?;
    if !must_go && !has_note(pool) {
        return Ok(Next::Done);
    }
    if let Some(wait) = unsettled(pool)? {
        return Ok(wait);
    }
    // An interim pool has all the pods for as long as its successor takes, which may be days.
    if must_go
        && spec.replacement() == Replacement::CreateFirst
        && let Some(write) = resume_autoscaling(pool)?
    {
        return Ok(Next::Send(write));
    }
    Ok(Next::Send(match must_go {
        true => successor::create(spec, pool)?,
        false => put_right(spec, pool)?,
    }))
}

/// Whether the spec has changed so that the successor is to go, and the old pool to stay for now.
pub(super) fn is_unwanted(
    spec: &NodePoolSpec,
    old: &ObservedPool,
    new: &ObservedPool,
) -> Result<bool> {
    // Made again from the same spec it would be the same, and so on for ever.
    if Mark::on(new).is_some_and(|mark| mark.is_from(spec)) {
        return Ok(false);
    }
    let steps = plan::differences(spec, &as_it_was(new)?)?;
    let mut fields = steps.iter().flat_map(PlanStep::fields);
    Ok(has_failed(new) || !must_go(spec, old)? || fields.any(|it| !SETTINGS.contains(&it)))
}

/// Removes a successor that is no longer wanted. Pods may have come to it.
pub(super) fn discard(
    (old, old_up): (&ObservedPool, &Up),
    (new, new_up): (&ObservedPool, &Up),
) -> Result<Next> {
    if let Some(wait) = unsettled(new)? {
        return Ok(wait);
    }
    if new_up.values().all(|up| *up == 0) {
        return Ok(Next::Send(Write::delete(new)));
    }
    if has_failed(old)
        || old
            .counts_by_zone()
            .is_some_and(|it| it.len() < old.locations().len())
    {
        let (old, new) = (old.name(), new.name());
        let message =
            format!("{new} no longer fits the spec, but {old} is too broken to take its pods");
        return Err(Error::new(ErrorKind::Conflict, message)
            .with_advice(format!("repair {old}, or delete it")));
    }
    let sizes = old.counts_by_zone().into_iter().flatten();
    let sizes = sizes.map(|(zone, size)| (zone.clone(), *size));
    if let Some(wait) = unsettled(old)?.or_else(|| shortfall(old, old_up, sizes)) {
        return Ok(wait);
    }
    let write = resume_autoscaling(old)?.or_else(|| Write::budgets(new, true));
    Ok(Next::Send(write.unwrap_or_else(|| Write::delete(new))))
}

/// Lets a pool that has to serve on grow again. It keeps its note.
fn resume_autoscaling(pool: &ObservedPool) -> Result<Option<Write>> {
    let own = as_it_was(pool)?;
    let is_set_aside = own.autoscaling().enabled() && !pool.autoscaling().enabled();
    Ok(is_set_aside.then(|| Write::restore_autoscaling(pool, &own.as_json()["autoscaling"])))
}

/// Moves on from the old pool to its successor, of which `up` is running.
pub(super) fn hand_over(
    spec: &NodePoolSpec,
    old: &ObservedPool,
    new: &ObservedPool,
    up: &Up,
) -> Result<Next> {
    if let Some(wait) = unsettled(new)?.or(unsettled(old)?) {
        return Ok(wait);
    }
    if let Some(error) = fault_of(spec, old, new)? {
        // A successor can fail late, and the old pool then serves on as it did before.
        let write = match has_note(old) && !stands_in_for(old, spec) {
            true => Some(put_right(spec, old)?),
            false => resume_autoscaling(old)?,
        };
        return write.map(Next::Send).ok_or(error);
    }
    if let Some(write) = successor::add_held_taints(spec, old, new) {
        return Ok(Next::Send(write));
    }
    // This is asked anew before each write, since the old pool can grow until it stops autoscaling.
    let nodes = nodes_for(spec, old, new.locations().len())?;
    if spec.replacement() == Replacement::CreateFirst {
        if let Some(write) = Write::stop_autoscaling(new).or_else(|| Write::grow(new, nodes)) {
            return Ok(Next::Send(write));
        }
        let needs = new.locations().into_iter().map(|zone| (zone, nodes));
        if let Some(wait) = shortfall(new, up, needs) {
            return Ok(wait);
        }
    }
    let note = Note::of(old)?;
    let write = Write::note(old, &note)
        .or_else(|| Write::stop_autoscaling(old))
        .or_else(|| Write::budgets(old, true))
        .or_else(|| Write::note(new, &note.owing(nodes)))
        .unwrap_or_else(|| Write::delete(old));
    Ok(Next::Send(write))
}

/// The next of the writes that settle a pool's note. Removing the note comes last.
fn put_right(spec: &NodePoolSpec, pool: &ObservedPool) -> Result<Write> {
    let wanted = plan::merged(spec, &as_it_was(pool)?)?;
    // Once autoscaling is back, the size is the autoscaler's.
    if !pool.autoscaling().enabled() {
        if let Some(write) = Write::grow(pool, Note::of(pool)?.nodes) {
            return Ok(write);
        }
        if wanted["autoscaling"]["enabled"] == true {
            return Ok(Write::restore_autoscaling(pool, &wanted["autoscaling"]));
        }
    }
    let budgets = Write::budgets(pool, json::at(&wanted, BUDGETS) == true);
    Ok(budgets.unwrap_or_else(|| Write::remove_note(pool)))
}

fn must_go(spec: &NodePoolSpec, pool: &ObservedPool) -> Result<bool> {
    Ok(stands_in_for(pool, spec) || !fixed_differences(spec, pool)?.is_empty())
}

/// The fields in which only a new pool could match the spec.
fn fixed_differences(spec: &NodePoolSpec, pool: &ObservedPool) -> Result<Vec<String>> {
    let mut steps = plan::differences(spec, &as_it_was(pool)?)?;
    steps.retain(|step| step.impact() == Impact::ReplacePool);
    Ok(steps
        .iter()
        .flat_map(PlanStep::fields)
        .map(Into::into)
        .collect())
}

fn has_failed(pool: &ObservedPool) -> bool {
    use PoolStatus::{Error, RunningWithError};
    matches!(pool.status(), Some(Error | RunningWithError))
}

/// Why the successor cannot take over, however long we wait.
fn fault_of(spec: &NodePoolSpec, old: &ObservedPool, new: &ObservedPool) -> Result<Option<Error>> {
    let differences = fixed_differences(spec, new)?.join(", ");
    let error = if has_failed(new) {
        let conditions = json::items(&new.as_json()["conditions"]);
        let code = conditions.first().map_or("", |it| json::text(&it["code"]));
        let messages = conditions.iter().map(|it| json::text(&it["message"]));
        let mut details = vec![json::text(&new.as_json()["status"])];
        details.extend(messages);
        details.extend(new.status_message().filter(|_| conditions.is_empty()));
        coded_failure(code, &format!("it is {}", details.join("; ")))
    } else if !differences.is_empty() {
        let message = format!("GKE did not give it the spec's {differences}");
        Error::new(ErrorKind::Conflict, message)
    } else {
        return Ok(None);
    };
    let advice = format!(
        "{} is kept; change the spec, or delete {} to try again",
        old.name(),
        new.name()
    );
    let context = format!("the successor {} cannot take over", new.name());
    Ok(Some(error.context(context).with_advice(advice)))
}

/// The wait for a pool that GKE is at work on, and the error for one whose size means nothing.
fn unsettled(pool: &ObservedPool) -> Result<Option<Next>> {
    let name = pool.name();
    if pool.status() != Some(PoolStatus::Running) && !has_failed(pool) {
        let status = json::text(&pool.as_json()["status"]);
        return Ok(Some(Next::Wait(format!("{name} is {status}"))));
    }
    if pool.counts_by_zone().is_none() {
        let message = format!("the size of {name} is not known, and a replacement must keep it");
        return Err(Error::new(ErrorKind::Permission, message)
            .with_advice("grant compute.instanceGroupManagers.get and .list"));
    }
    if pool.has_both_colours() {
        let message = format!("a blue-green upgrade of {name} has stopped half-way");
        return Err(Error::new(ErrorKind::Conflict, message)
            .with_advice("finish the upgrade or roll it back first"));
    }
    Ok(None)
}

/// The wait for the first zone in which fewer instances run than it needs.
fn shortfall(
    pool: &ObservedPool,
    up: &Up,
    mut needs: impl Iterator<Item = (Zone, u32)>,
) -> Option<Next> {
    needs.find_map(|(zone, need)| {
        let (name, up) = (pool.name(), up.get(&zone).copied().unwrap_or(0));
        (up < need)
            .then(|| Next::Wait(format!("{name} has {up} of {need} nodes running in {zone}")))
    })
}
